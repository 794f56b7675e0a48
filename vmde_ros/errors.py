"""The one exception that users are meant to read."""


class VmdeError(Exception):
    """Something that the user can fix. The text names the cause, without a traceback."""
