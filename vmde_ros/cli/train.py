"""Adapt the single-image network to a site from bags, without labels."""

from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from dataclasses import fields
from pathlib import Path

from vmde_ros.backends.device import choose_device
from vmde_ros.bags.playback import Playback
from vmde_ros.bags.reader import Bag
from vmde_ros.cli import common
from vmde_ros.files import require_free
from vmde_ros.frame import Frame
from vmde_ros.training.adaptation import adapt
from vmde_ros.training.options import BUNDLED_NETWORK, TrainingOptions
from vmde_ros.training.process_group import joined_group
from vmde_ros.training.reconstruction import PHOTOMETRIC
from vmde_ros.training.site import train, unfinished_encoder


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("bags", metavar="BAG", nargs="+", type=Path)
    parser.add_argument("-o", "--output", metavar="MODEL", type=Path, required=True)
    parser.add_argument("--minutes", type=float, help="time spent optimising (%(default)s)")
    parser.add_argument("--steps", type=int, help="a budget in steps instead of minutes")
    parser.add_argument(
        "--transport-weight", type=float, help="0 leaves the transport term out (%(default)s)"
    )
    parser.add_argument("--reconstruction", choices=PHOTOMETRIC, help="(%(default)s)")
    parser.add_argument(
        "--encoder",
        help="train a ResNet-18 network instead, from `imagenet` (a 45 MB download), "
        "`random` or a safetensors file",
    )
    parser.add_argument("--width", type=int, help="channels of a random encoder (%(default)s)")
    parser.add_argument("--pixels", type=int, help="a ResNet-18 network's resolution (%(default)s)")
    parser.add_argument("--seed", type=int)
    parser.set_defaults(**vars(TrainingOptions(encoder="")))
    common.add_input_arguments(parser, with_model=False)
    common.add_force_argument(parser)
    parser.set_defaults(default_settings={"threads": 2})


def run(arguments: Namespace) -> None:
    arguments.encoder = arguments.encoder or unfinished_encoder(arguments.output) or BUNDLED_NETWORK
    options = TrainingOptions(
        **{f.name: getattr(arguments, f.name) for f in fields(TrainingOptions)}
    )
    settings = common.apply_settings(arguments)
    device = choose_device(settings.device)
    require_free(arguments.output, arguments.force)

    def frames(path: Path) -> Iterator[Frame]:
        with Bag(path) as bag:
            playback = Playback(bag, common.topic_choice(arguments), settings)
            print(f"Reading {', '.join(playback.topics.values())} from {path}")
            yield from common.frames_with_progress(playback)

    recordings = map(frames, arguments.bags)
    with joined_group(device) as group:
        if options.encoder == BUNDLED_NETWORK:
            summary = adapt(recordings, arguments.output, options, settings, group)
        else:
            model = train(recordings, arguments.output, options, group)
            summary = model.training if model else None
    if summary is None:
        return
    print(
        f"Wrote {arguments.output}: {summary['steps']} steps on {summary['views']} views. "
        f"On the stretch it did not train on, it is {summary['held_out_error']:.1%} "
        "from triangulated corners on average."
    )
    if "bundled_error" in summary:
        better = summary["held_out_error"] < summary["bundled_error"]
        advice = "" if better else " Keep using that, or record more and train for longer."
        print(f"The bundled network is {summary['bundled_error']:.1%} from them.{advice}")
