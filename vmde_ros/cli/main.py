"""Metric depth with a reliability mask, from one camera and odometry."""

import signal
import sys
from argparse import ArgumentParser
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from vmde_ros.cli import bench, check, convert, demo, export, fetch, replay, train
from vmde_ros.cli import eval as evaluate
from vmde_ros.cli import map as site_map
from vmde_ros.errors import VmdeError

_COMMANDS = {
    "fetch": fetch,
    "demo": demo,
    "check": check,
    "train": train,
    "replay": replay,
    "eval": evaluate,
    "map": site_map,
    "bench": bench,
    "export": export,
    "convert": convert,
}


def main(argv: Sequence[str] | None = None) -> int:
    parser = ArgumentParser(prog="vmde", description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    for name, module in _COMMANDS.items():
        module.add_arguments(
            commands.add_parser(name, help=module.__doc__, description=module.__doc__)
        )
    arguments = parser.parse_args(argv)
    received: list[int] = [signal.SIGINT]
    try:
        with _terminated_as_by_ctrl_c(received):
            _COMMANDS[arguments.command].run(arguments)
    except (VmdeError, OSError) as error:
        print(f"vmde {arguments.command}: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 128 + received[-1]
    return 0


@contextmanager
def _terminated_as_by_ctrl_c(received: list[int]) -> Iterator[None]:
    """So that drafts are removed and training is saved when a scheduler or a terminal ends us."""
    named = [each for each in signal.Signals if each.name in ("SIGTERM", "SIGHUP")]
    fatal = [each for each in named if signal.getsignal(each) == signal.SIG_DFL]

    def interrupt(number: int, _: object) -> None:
        received.append(number)
        if sys.exc_info()[0] is not KeyboardInterrupt:  # a second one must not cut the saving short
            raise KeyboardInterrupt

    for each in fatal:
        signal.signal(each, interrupt)
    try:
        yield
    finally:
        for each in fatal:
            signal.signal(each, signal.SIG_DFL)
