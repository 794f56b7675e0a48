"""Fuse a bag into one coloured cloud in the odometry's frame, and into a Nav2 map."""

import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from vmde_ros.bags.playback import Playback
from vmde_ros.bags.reader import Bag
from vmde_ros.cli import common
from vmde_ros.errors import VmdeError
from vmde_ros.files import require_free
from vmde_ros.mapping.site_cloud import SiteCloud
from vmde_ros.mapping.site_files import map_image_path, write_nav2_map, write_ply
from vmde_ros.mapping.site_grid import SiteGrid
from vmde_ros.pipeline import Pipeline


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("bag", metavar="BAG", type=Path)
    parser.add_argument("-o", "--output", metavar="FILE.ply", type=Path, required=True)
    parser.add_argument(
        "--grid", metavar="FILE.yaml", type=Path, help="write a Nav2 map, with FILE.pgm beside it"
    )
    parser.add_argument(
        "--voxel", type=float, default=0.02, help="the finest spacing in metres (%(default)s)"
    )
    common.add_input_arguments(parser)
    common.add_force_argument(parser)


def run(arguments: Namespace) -> None:
    settings = common.apply_settings(arguments)
    _check(arguments)
    pipeline, cloud, grid = Pipeline(settings=settings), SiteCloud(arguments.voxel), SiteGrid()
    with Bag(arguments.bag) as bag:
        playback = Playback(bag, common.topic_choice(arguments), settings)
        for estimate in pipeline.process_frames(common.frames_with_progress(playback)):
            if estimate.corrected:
                cloud.add(estimate.corrected)
            if estimate.obstacles:
                grid.add(estimate.obstacles)
    if grid.jumps:
        print(
            f"The odometry jumped {grid.jumps} times, so parts of the map do not fit together.",
            file=sys.stderr,
        )

    # Whichever of the two has something in it is written before the other is refused.
    if len(cloud):
        fused = cloud.fused()
        write_ply(arguments.output, fused)
        print(f"Wrote {len(fused.stddev)} points to {arguments.output}.")
    if arguments.grid:
        if not grid.tiles:
            raise VmdeError(f"There is no grid, as no floor was seen. {estimate.no_floor}")
        whole = grid.whole()
        write_nav2_map(arguments.grid, whole)
        rows, columns = whole.cells.shape
        print(f"Wrote {columns} x {rows} cells of {whole.resolution:g} m to {arguments.grid}.")
    if not len(cloud):
        raise VmdeError(f"There is no cloud, as no pixel was reliable. {estimate.warning}")


def _check(arguments: Namespace) -> None:
    if not 0.001 <= arguments.voxel <= 10:
        raise VmdeError("--voxel must be from 0.001 to 10 metres.")
    if arguments.output.suffix.lower() != ".ply":
        raise VmdeError(f"The cloud is a PLY file, so {arguments.output} should end in .ply.")
    require_free(arguments.output, arguments.force)
    if arguments.grid:
        if arguments.grid.suffix.lower() not in (".yaml", ".yml"):
            raise VmdeError(f"--grid names the map's YAML file, which {arguments.grid} is not.")
        for path in (arguments.grid, map_image_path(arguments.grid)):
            require_free(path, arguments.force)
