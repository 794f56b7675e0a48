from dataclasses import replace

import cv2
import numpy as np
import pytest
import yaml
from conftest import SMALL, vmde
from exact_world import FAR_WALL, FLOOR, box, estimate_of, mapped

from vmde_ros.mapping.site_cloud import SiteCloud
from vmde_ros.mapping.site_files import write_nav2_map, write_ply
from vmde_ros.mapping.site_grid import SiteGrid

WALL = [FLOOR, box((1.5, 2), (-9, 9), (0, 9))]


def read_ply(path):
    header, _, data = path.read_bytes().partition(b"end_header\n")
    kinds = {"float": "<f4", "double": "<f8", "uchar": "u1"}
    lines = [line.split() for line in header.decode().splitlines()]
    vertices = np.frombuffer(data, [(line[2], kinds[line[1]]) for line in lines[3:]])
    assert lines[2] == ["element", "vertex", str(len(vertices))]
    return vertices


def test_the_cloud_grows_neither_larger_nor_surer_by_repetition(tmp_path):
    estimate, cloud = estimate_of(WALL), SiteCloud(0.02)
    cloud.add(estimate)
    once = cloud.fused()
    for _ in range(40):
        cloud.add(estimate)
    assert len(cloud) < 20 * estimate.depth.size / 4
    write_ply(tmp_path / "site.ply", cloud.fused())
    vertices = read_ply(tmp_path / "site.ply")
    np.testing.assert_allclose(vertices["stddev"], once.stddev, rtol=1e-6)
    assert np.minimum(np.abs(vertices["x"] - 1.5), np.abs(vertices["z"])).max() < 0.02
    assert vertices[["red", "green", "blue"]][0].item() == (200, 100, 50)


def test_a_near_view_replaces_a_vague_one():
    sure, cloud = estimate_of(WALL, stddev=0.01), SiteCloud(0.02)
    cloud.add(replace(sure, depth=1.04 * sure.depth, stddev=0.06 * sure.depth))
    cloud.add(sure)
    assert np.percentile(cloud.fused().positions[:, 0], 99) < 1.51


def test_the_nav2_map_keeps_what_the_local_map_has_left_behind(tmp_path):
    world = [FLOOR, FAR_WALL, box((1.5, 1.8), (0.5, 0.8), (0, 0.5))]
    site = SiteGrid()
    for estimate in mapped(*(estimate_of(world, x) for x in np.arange(0, 6.1, 0.5))):
        site.add(estimate.obstacles)
    write_nav2_map(tmp_path / "a #1.yaml", site.whole())
    description = yaml.safe_load((tmp_path / "a #1.yaml").read_text())
    occupancy = 1 - cv2.imread(str(tmp_path / description["image"]), 0)[::-1] / 255

    def at(x, y):
        cell = (np.array([x, y]) - description["origin"][:2]) / description["resolution"]
        return occupancy[int(cell[1]), int(cell[0])]

    free, occupied = description["free_thresh"], description["occupied_thresh"]
    assert max(at(x, 0.65) for x in (1.48, 1.51)) > occupied > at(1.7, 0.7) > free > at(1.5, -0.65)


def test_the_map_command_writes_a_cloud_and_overwrites_nothing(short_bag, tmp_path):
    path = tmp_path / "site.ply"
    assert vmde("map", short_bag, "-o", path, *SMALL) == 0
    vertices = read_ply(path)
    on_floor = np.abs(vertices["z"]) < 0.1
    assert on_floor.sum() > 1000 and np.median(vertices["z"][on_floor]) == pytest.approx(
        0, abs=0.03
    )
    assert vmde("map", short_bag, "-o", path) == 1
    assert vmde("map", short_bag, "-o", tmp_path / "b.ply", "--grid", tmp_path / "b.pgm") == 1
