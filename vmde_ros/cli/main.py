"""Metric depth with a reliability mask, from one camera and odometry."""

import sys
from argparse import ArgumentParser
from collections.abc import Sequence

from vmde_ros.cli import bench, check, convert, demo, export, replay, train
from vmde_ros.cli import eval as evaluate
from vmde_ros.cli import map as site_map
from vmde_ros.errors import VmdeError

_COMMANDS = {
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
    try:
        _COMMANDS[arguments.command].run(arguments)
    except (VmdeError, OSError) as error:
        print(f"vmde {arguments.command}: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0
