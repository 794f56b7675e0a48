"""The renderer against geometry with a known answer, and what the worlds contain."""

from dataclasses import replace

import numpy as np
import pytest

from vmde_ros.geometry.camera import Pinhole
from vmde_ros.geometry.pose import transform
from vmde_ros.simulation import furniture
from vmde_ros.simulation.paths import camera_mount, manoeuvres
from vmde_ros.simulation.render import render
from vmde_ros.simulation.scenarios import KINDS, random_episode
from vmde_ros.simulation.scene import GLASS, MIRROR, Lighting, Material, Solid
from vmde_ros.simulation.scene_builder import SceneBuilder
from vmde_ros.simulation.stills import stills
from vmde_ros.simulation.thing import Thing

CAMERA = Pinhole(65, 49, 60.0, 60.0, 32.0, 24.0)
LEVEL = camera_mount(0, 0.5)
GREY, RED = Material((0.5, 0.5, 0.5)), Material((1.0, 0.0, 0.0))


def new_builder(hole=None):
    builder = SceneBuilder(np.random.default_rng(0), np.array([[0, 0, 0, 0.5]]), 0.3)
    builder.ground(GREY, hole)
    return builder


def seen_points(scene, pose):
    _, depth, index = render(scene, 0, pose, CAMERA)
    hit = np.isfinite(depth)
    return transform(pose, (CAMERA.rays().numpy()[:, hit] * depth[hit]).T), index[hit]


@pytest.mark.parametrize(
    ("solid", "taper", "front"),
    [*((solid, 1.0, 2.5) for solid in Solid), (Solid.BOX, 0.0, 2.75), (Solid.CYLINDER, 0.2, 2.7)],
)
def test_each_solid_is_where_it_was_put_and_moves_as_told(solid, taper, front):
    builder, thing = new_builder(), Thing()
    thing.box((0, 0, 0), (1, 1, 1), RED, solid, taper=(taper, taper))
    builder.place(thing, 3, 0, velocity=(1, 0, 0))
    scene = builder.finish(outdoors=True)
    for time in (0, 2):
        _, depth, index = render(scene, time, LEVEL, CAMERA)
        assert depth[24, 32] == pytest.approx(front + time, abs=0.005) and index[24, 32] == 1
    assert np.isinf(depth[0, 0]) and depth[48, 0] == pytest.approx(0.5 * 60 / 24)


def test_among_many_shapes_each_ray_finds_the_nearest():
    builder = new_builder()
    centres = builder.random.uniform((2, -2, 0.2), (6, 2, 2), (300, 3))
    for x, y, z in centres:
        builder.add((x, y, z - 0.1), (0.2, 0.2, 0.2), RED, solid=Solid.ELLIPSOID)
    depth = render(builder.finish(outdoors=True), 0, LEVEL, CAMERA)[1][:24].ravel()
    rays = CAMERA.rays().numpy()[:, :24].reshape(3, -1).T.astype(float)
    centres, squared = transform(np.linalg.inv(LEVEL), centres), (rays**2).sum(1, keepdims=True)
    closest = rays @ centres.T / squared
    chord = closest**2 - ((centres**2).sum(1) - 0.01) / squared
    expected = np.where(chord > 0, closest - np.sqrt(np.abs(chord)), np.inf).min(axis=1)
    np.testing.assert_allclose(depth, expected, rtol=1e-4)


@pytest.mark.parametrize(("pane", "x"), [(MIRROR, -2), (GLASS, 4)], ids=["mirror", "glass"])
def test_a_pane_shows_what_is_elsewhere_but_has_its_own_depth(pane, x):
    builder = new_builder()
    builder.add((2.01, 0, 0), (0.02, 2, 2), pane)
    builder.add((x, 0, 0), (0.1, 3, 3), replace(RED, glow=2))
    picture, depth, _ = render(builder.finish(outdoors=False), 0, LEVEL, CAMERA)
    assert depth[24, 32] == pytest.approx(2) and picture[24, 32, 0] > 10 * picture[24, 32, 1]


def test_a_stairwell_goes_down_and_a_ramp_goes_up():
    hole = (1, 0.1, 4, 2)
    builder = new_builder(hole)
    builder.stairwell(GREY, hole)
    builder.ramp(1, -1, (2, 1, 0.2), GREY)
    scene = builder.finish(outdoors=False)
    points, index = seen_points(scene, camera_mount(0, 2, pitch=0.7))
    x, y, z = points.T
    drivable = np.array([shape.drivable for shape in scene.shapes])[index]
    in_hole = (x > 1.01) & (x < 3.99) & (y > 0.11) & (y < 1.99)
    on_ramp = (x > 1.01) & (x < 2.99) & (np.abs(y + 1) < 0.49)
    assert in_hole.any() and (z[in_hole] < -0.16).all() and not drivable[in_hole].any()
    assert on_ramp.any() and drivable[on_ramp].all()
    np.testing.assert_allclose(z[on_ramp], 0.1 * (x[on_ramp] - 1), atol=1e-3)


def test_a_table_top_casts_its_shadow_along_the_sunlight():
    builder = new_builder()
    builder.add((2, 1, 1), (1, 1, 0.05), GREY)
    scene = replace(
        builder.finish(outdoors=True),
        sun=np.array([0, 1, 1]) / np.sqrt(2),
        ambient=0.2,
        shadow_strength=0,
        lighting=Lighting(shadows=True),
    )
    row = render(scene, 0, LEVEL, CAMERA)[0][39, :, 0]  # the floor 2 m ahead
    assert row[32] < 0.3 * row[2] and row[2] == pytest.approx(row[62])


def test_things_keep_clear_of_the_path_and_of_each_other():
    builder = new_builder()
    sofa = furniture.sofa(builder)
    assert [builder.place(sofa, x, 0) for x in (0, 3, 3.2)] == [False, True, False]


def test_robots_stop_turn_on_the_spot_and_reverse():
    speeds, heading = manoeuvres(np.random.default_rng(0), np.arange(600) / 10, 0.5)
    standing, turning = np.abs(speeds[1:]) < 1e-9, np.abs(np.diff(heading)) > 0.02
    assert speeds.min() < -0.2 and (standing & turning).any() and (standing & ~turning).any()


@pytest.mark.parametrize("kind", KINDS)
def test_a_seed_gives_the_same_episode(kind):
    episodes = (random_episode(5, 2, kind) for _ in range(2))
    first, second = (next(replace(each, camera=CAMERA).shots()) for each in episodes)
    np.testing.assert_array_equal(first.frame.image, second.frame.image)
    assert (first.frame.footprint_height > 0) == (kind not in ("hand-held", "drone"))


def test_what_a_still_calls_floor_lies_at_its_height_below_the_camera():
    errors = []
    for still in (still for seed in range(4) for still in stills(seed, 1)):
        rays = still.camera.rays().numpy()[:, still.floor]
        errors.append(still.up @ rays * still.depth[still.floor] + still.height)
    assert np.quantile(np.abs(np.concatenate(errors)), 0.9) < 0.02
