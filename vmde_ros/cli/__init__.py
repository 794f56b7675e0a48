"""The `vmde` command."""
