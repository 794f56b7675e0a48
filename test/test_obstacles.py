"""The local map, on exact depth."""

from dataclasses import replace

import numpy as np
import pytest
from exact_world import (
    AHEAD,
    FAR_WALL,
    FLOOR,
    box,
    estimate_of,
    heights_of,
    mapped,
    mount,
    points_of,
)

from vmde_ros.geometry.pose import transform
from vmde_ros.mapping.local_map import LocalMap
from vmde_ros.mapping.obstacles import BLOCKED, FREE, UNKNOWN
from vmde_ros.settings import Settings

ROOM = [FLOOR, FAR_WALL]
LANE = (-0.2, 0.2)
CRATE = box((1.5, 1.8), LANE, (0, 0.5))
TABLE_TOP = box((1.6, 2.6), (-1, 1), (0.72, 0.75))
LOW_BOX = box((1.0, 1.08), (-0.04, 0.04), (0, 0.08))


def obstacles(*estimates, **settings):
    return mapped(*estimates, **settings)[-1].obstacles


def cell_at(grid, x, y):
    column, row = np.floor(np.array([x, y]) / grid.resolution).astype(int) - grid.corner
    return grid.cells[row, column]


@pytest.mark.parametrize(
    ("world", "distance"),
    [
        pytest.param([*ROOM, CRATE], 1.5, id="crate"),
        pytest.param([*ROOM, LOW_BOX], 1.0, id="8 cm box"),
        pytest.param([*ROOM, box((1.5, 1.53), (-0.015, 0.015), (0, 0.45))], 1.5, id="chair leg"),
        pytest.param([*ROOM, box((1.2, 2), (-1, 1), (0.28, 0.32))], 1.2, id="top at camera height"),
        pytest.param([*ROOM, box((1.2, 9), (-9, 9), (0, 0.08))], 1.2, id="kerb"),
        pytest.param(
            [box((-9, 1.2), (-9, 9), (-1, 0)), box((-9, 9), (-9, 9), (-1, -0.15)), FAR_WALL],
            1.2,
            id="step down",
        ),
    ],
)
def test_free_space_ends_just_before_what_blocks(world, distance):
    result = obstacles(estimate_of(world))
    assert result.scan[AHEAD] == pytest.approx(distance, abs=0.07)
    assert 0.85 * distance < result.free[AHEAD] <= distance


@pytest.mark.parametrize(
    "thing", [box((1, 2), (-1, 1), (0, 0.02)), box((1, 4), (-1, 1), (1.15, 1.2))]
)
def test_a_rug_and_a_high_shelf_do_not_block(thing):
    result = obstacles(estimate_of([*ROOM, thing]))
    assert np.isinf(result.scan).all() and result.free[AHEAD] > 2.5


@pytest.mark.parametrize("slope", [1 / 12, -1 / 12])
def test_a_ramp_is_no_obstacle_but_a_box_on_it_is(slope):
    world = [box((-9, 0.6), (-9, 9), (-1, 0)), box((0.6, 9), (-9, 9), (-1, 0), slope), FAR_WALL]
    result = obstacles(estimate_of(world))
    assert np.isinf(result.scan).all() and result.free[AHEAD] > 1.0
    on_it = box((1.6, 1.8), LANE, (-1, slope + 0.12))
    assert obstacles(estimate_of([*world, on_it])).scan[AHEAD] == pytest.approx(1.6, abs=0.07)


@pytest.mark.parametrize(
    "camera", [mount(roll=np.pi / 2), mount(0.8, pitch=0.6), mount(yaw=np.pi), mount(yaw=-1.0)]
)
def test_the_camera_may_be_mounted_any_way(camera):
    turn = np.arctan2(camera[1, 2], camera[0, 2])
    result = obstacles(estimate_of([*ROOM, CRATE], yaw=-turn, body_from_camera=camera))
    ray = (AHEAD + round(np.degrees(turn))) % 360
    assert result.scan[ray] == pytest.approx(1.5, abs=0.05) and 1.3 < result.free[ray] < 1.5


def test_nothing_is_free_that_was_not_seen():
    result = obstacles(estimate_of([*ROOM, box((1.51, 1.8), LANE, (0, 0.5))]))
    assert not result.free[:130].any() and not result.free[230:].any()
    states = [cell_at(result.grid, x, 0) for x in (-1, 0.3, 1.0, 1.515, 2.5)]
    assert states == [UNKNOWN, UNKNOWN, FREE, BLOCKED, UNKNOWN]


def test_a_vague_obstacle_is_seen_and_a_vague_floor_is_not_free():
    sure = estimate_of([*ROOM, CRATE])
    on_crate = (heights_of(sure) > 0.01) & (sure.depth < 2)
    vague = obstacles(replace(sure, stddev=np.where(on_crate, 0.25 * sure.depth, sure.stddev)))
    assert vague.scan[AHEAD] == pytest.approx(1.5, abs=0.05) and 0.6 < vague.free[AHEAD] < 1.2
    for stddev in (0.2, np.nan):
        assert not obstacles(estimate_of(ROOM, stddev=stddev)).free.any()


def test_the_same_evidence_repeated_adds_nothing():
    results = mapped(*[estimate_of([*ROOM, CRATE], stddev=0.08)] * 12)
    first, last = results[0].obstacles, results[-1].obstacles
    assert first.free[AHEAD] > 0
    np.testing.assert_array_equal(first.free, last.free)
    np.testing.assert_allclose(np.sort(first.points[:, 3]), np.sort(last.points[:, 3]))


def test_what_slips_below_the_view_or_behind_the_robot_is_remembered():
    world = [*ROOM, LOW_BOX]
    approach = [estimate_of(world, x) for x in np.linspace(0, 0.75, 6)]
    assert (heights_of(approach[-1])[approach[-1].depth < 5] < 0.001).all()
    turn = [estimate_of(world, 0.75, yaw) for yaw in np.linspace(0, np.pi, 12)]
    results = mapped(*approach, *turn)
    for result, ray in ((results[5].obstacles, AHEAD), (results[-1].obstacles, 0)):
        assert result.scan[ray] == pytest.approx(0.25, abs=0.04) and result.free[ray] < 0.25


def test_seen_free_never_passes_over_the_floor_around_the_start():
    first, *_, last = mapped(*(estimate_of(ROOM, x) for x in np.linspace(0, 0.7, 8)))
    assert first.obstacles.free[AHEAD] > 2.5 and first.obstacles.seen_free.max() < 0.2
    assert last.obstacles.seen_free[AHEAD] == last.obstacles.free[AHEAD] > 2.5


def test_the_way_to_sure_floor_stays_free_when_that_floor_is_hidden():
    hidden = [*ROOM, box((0.45, 1), (-9, 9), (0, 1))]
    free = obstacles(estimate_of(ROOM), estimate_of(hidden, 0.01)).free
    assert 0.3 < free[AHEAD] < 0.44 and free[AHEAD + 60] == 0
    assert not obstacles(estimate_of(hidden)).free.any()


def test_a_table_top_stays_while_the_scale_is_in_dispute():
    views = (estimate_of([*ROOM, TABLE_TOP], x, stddev=0.12) for x in np.linspace(0, 1.1, 10))
    result = obstacles(*(replace(each, scale_stddev=0.118) for each in views))
    assert 0.3 < result.scan[AHEAD] < 0.52 and result.free[AHEAD] < 0.52


def test_a_table_top_stays_though_its_last_views_put_it_a_little_too_far():
    farther = box((1.75, 2.8), (-1, 1), (0.6, 0.9))
    first = [estimate_of([*ROOM, TABLE_TOP])]
    last = [estimate_of([*ROOM, farther], x, stddev=0.05) for x in (0.05, 0.1, 0.15, 0.2)]
    assert obstacles(*first, *last).scan[AHEAD] == pytest.approx(1.4, abs=0.06)
    assert obstacles(*first, *[estimate_of(ROOM)] * 3).scan[AHEAD] == np.inf


@pytest.mark.parametrize(("width", "bars_the_way"), [(2.0, True), (0.1, False)])
def test_a_bar_too_vague_to_be_an_obstacle_leaves_the_floor_below_it_unknown(width, bars_the_way):
    def view_from(x):
        sure = estimate_of([*ROOM, box((2, 2.05), (-width / 2, width / 2), (0.7, 0.75))], x)
        on_bar = (heights_of(sure) > 0.5) & (sure.depth < 3)
        return replace(sure, stddev=np.where(on_bar, 0.45 * sure.depth, sure.stddev))

    views = [view_from(x) for x in np.linspace(0, 1.1, 12)]
    result = obstacles(*views)
    assert result.scan[AHEAD] == np.inf and (result.free[AHEAD] < 0.9) == bars_the_way
    backing_off = [estimate_of(ROOM, x) for x in np.linspace(1.0, 0, 11)]
    assert obstacles(*views, *backing_off).free[AHEAD] > 2.5


def test_a_table_top_that_has_left_the_top_of_the_view_stays():
    world = [*ROOM, TABLE_TOP]
    result = obstacles(*(estimate_of(world, x) for x in np.linspace(0, 1.3, 10)))
    assert result.scan[AHEAD] == pytest.approx(0.3, abs=0.06) and result.free[AHEAD] < 0.33


def test_what_has_gone_is_forgotten():
    result = obstacles(estimate_of([*ROOM, CRATE]), *[estimate_of(ROOM)] * 4)
    assert np.isinf(result.scan).all() and result.free[AHEAD] > 2.5


@pytest.mark.parametrize("distance", [0.3, 0.65, 1.5])
def test_someone_who_steps_in_is_blocked_before_there_is_depth(distance):
    before = estimate_of(ROOM)
    changed = estimate_of([*ROOM, box((distance, 2), LANE, (0, 1.7))]).depth < before.depth
    now = replace(before, depth=np.where(changed, np.nan, before.depth), changed=changed)
    result = obstacles(before, now)
    assert result.scan[AHEAD] < max(1.1 * distance, 0.6) and result.free[AHEAD] < distance


def test_a_change_on_the_floor_is_not_free():
    before = estimate_of(ROOM)
    changed = estimate_of([*ROOM, box((1, 1.6), LANE, (0, 0.01))]).depth < before.depth
    assert obstacles(before, replace(before, changed=changed)).free[AHEAD] < 1.05


def test_free_space_ends_where_the_picture_does_not_look_like_floor():
    estimate = estimate_of(ROOM)
    looks = ((estimate.depth < 1.4) & (heights_of(estimate) < 0.01)).astype(np.float32)
    assert 1.2 < obstacles(replace(estimate, floor_probability=looks)).free[AHEAD] < 1.55


def test_a_jump_in_pose_starts_the_map_afresh():
    steady = [estimate_of([*ROOM, CRATE], x) for x in (0, 0.05, 0.1)]
    *_, before, after = mapped(*steady, estimate_of(ROOM, 0.9, yaw=2))
    assert len(before.obstacles.points) and not before.obstacles.after_jump
    assert after.obstacles.after_jump and not len(after.obstacles.points)


def test_a_dispute_about_scale_takes_the_nearer():
    result = obstacles(replace(estimate_of([*ROOM, CRATE]), scale_dispute=np.log(0.8)))
    assert result.scan[AHEAD] == pytest.approx(0.1 + 0.8 * 1.4, abs=0.04)


def test_a_bonnet_in_view_is_no_obstacle():
    estimate = estimate_of([*ROOM, CRATE])
    ignored = np.indices(estimate.depth.shape)[0] > 160
    depth, frame = (
        np.where(ignored, np.nan, estimate.depth),
        replace(estimate.frame, ignored=ignored),
    )
    assert 1.3 < obstacles(replace(estimate, frame=frame, depth=depth)).free[AHEAD] < 1.5


def test_without_a_floor_there_are_no_obstacles():
    assert obstacles(replace(estimate_of(ROOM), floor=None)) is None


def test_a_floor_that_an_error_of_scale_lifts_is_still_floor():
    estimate = estimate_of([*ROOM, CRATE])
    looks = (heights_of(estimate) < 0.01).astype(np.float32)
    short = replace(estimate, depth=0.8 * estimate.depth, stddev=0.1 * estimate.depth)
    result = obstacles(replace(short, scale_stddev=0.12, floor_probability=looks))
    assert result.scan[AHEAD] > 1.15 and result.free[AHEAD] > 0.8


def test_a_moving_robot_finds_no_free_space_behind_an_upright_change():
    drive = [estimate_of(ROOM, x) for x in (0, 0.04, 0.08)]
    changed = estimate_of([*ROOM, box((1, 1.2), LANE, (0, 1.7))], 0.08).depth < drive[-1].depth
    assert 0.7 < obstacles(*drive[:2], replace(drive[-1], changed=changed)).free[AHEAD] < 0.92


def test_free_space_keeps_aside_of_what_moves():
    drive = [estimate_of(ROOM, x) for x in (0, 0.04, 0.08)]
    crossing = box((2, 2.2), (0.09, 0.5), (0, 1.7))
    changed = estimate_of([*ROOM, crossing], 0.08).depth < drive[-1].depth
    free = obstacles(*drive[:2], replace(drive[-1], changed=changed)).free
    assert free[AHEAD] < 2 and free[AHEAD - 5] > 2.5


def test_a_box_that_the_depth_flattens_is_blocked_if_it_does_not_look_like_floor():
    flat = estimate_of([*ROOM, box((1.0, 1.08), (-0.04, 0.04), (0, 0.04))])
    looks = (heights_of(estimate_of([*ROOM, LOW_BOX])) < 0.001).astype(np.float32)
    assert np.isinf(obstacles(flat).scan[AHEAD])
    missed = replace(estimate_of(ROOM), floor_probability=looks)
    result = obstacles(estimate_of(ROOM), replace(flat, floor_probability=looks), *[missed] * 4)
    assert result.scan[AHEAD] == pytest.approx(1, abs=0.06) and result.free[AHEAD] < 1


def test_a_hole_is_blocked_from_rim_to_rim_and_remembered_though_its_depth_is_vague():
    def seen_from(x):
        estimate = estimate_of(ROOM, x)
        ahead, left, _ = np.moveaxis(
            transform(estimate.odom_from_camera, points_of(estimate)), -1, 0
        )
        hole, middle = ((np.abs(ahead - 1.5) < 0.4) & (np.abs(left) < w) for w in (0.5, 0.15))
        depth = np.where(middle, 1.5 * estimate.depth, estimate.depth)
        looks = ((heights_of(estimate) < 0.01) & ~hole).astype(np.float32)
        stddev = np.where(hole, 0.2, 0.02) * depth
        return replace(estimate, depth=depth, stddev=stddev, floor_probability=looks)

    turned_away = [
        estimate_of(ROOM, 0.1, yaw, stddev=np.nan) for yaw in np.radians([8, 25, 50, 80])
    ]
    first, *_, last = mapped(seen_from(0.0), seen_from(0.1), *turned_away)
    assert (first.obstacles.scan[AHEAD - 20 : AHEAD + 21] < 1.3).all()
    assert last.obstacles.scan[AHEAD - 80] == pytest.approx(1.0, abs=0.08)


def test_a_table_top_that_the_depth_misses_is_not_free_between_its_legs():
    legs = [box((1.5, 1.55), (y, y + 0.05), (0, 0.32)) for y in (-0.6, 0.55)]
    seen = estimate_of([*ROOM, *legs])
    table = estimate_of([*ROOM, *legs, box((1.5, 2), (-0.6, 0.6), (0.28, 0.32))])
    stddev = np.where(table.depth < seen.depth, 0.3 * seen.depth, seen.stddev)
    stddev = np.maximum(stddev, np.roll(stddev, 3, axis=1) * (stddev < 0.1))
    assert obstacles(replace(seen, stddev=stddev)).free[AHEAD] < 1.5


def test_a_vague_horizon_with_nothing_to_carry_an_edge_leaves_the_way_free():
    estimate = estimate_of([*ROOM, box((1.5, 1.6), (0, 0.7), (0, 0.6))])
    vague = replace(
        estimate, stddev=np.where(heights_of(estimate) > 0.1, 0.25, 0.02) * estimate.depth
    )
    assert obstacles(vague).free[AHEAD - 10] > 2.5


def test_a_rail_that_only_lowers_the_look_of_the_floor_ends_what_was_free():
    estimate = estimate_of(ROOM)
    looks = (heights_of(estimate) < 0.01).astype(np.float32)
    rail = np.where(np.abs(estimate.depth - 1.2) < 0.1, np.float32(0.6), looks)
    far, near = mapped(*(replace(estimate, floor_probability=each) for each in (looks, rail)))
    assert far.obstacles.free[AHEAD] > 2.5 and 1.0 < near.obstacles.free[AHEAD] < 1.3


@pytest.mark.parametrize(("slope", "blocks"), [(0.0, False), (0.08, True)])
def test_a_verge_is_free_to_a_vehicle_that_climbs_it_and_a_bank_is_not(slope, blocks):
    world = [FLOOR, box((6, 20), (-20, 20), (-1, 0.12), slope)]
    estimate = estimate_of(world, body_from_camera=mount(1.6))
    looks = ((heights_of(estimate) < 0.01) & (estimate.depth < 7)).astype(np.float32)
    result = obstacles(
        replace(estimate, floor_probability=looks), obstacle_range=15, min_obstacle_height=0.3
    )
    assert (result.scan[AHEAD] < 9) == blocks and (result.free[AHEAD] > 12) != blocks


@pytest.mark.parametrize(("probability", "is_free"), [(0.15, True), (0.01, False)])
def test_a_level_verge_is_free_unless_it_may_be_a_flattened_hole(probability, is_free):
    estimate = estimate_of([FLOOR, box((18, 19), (-20, 20), (0, 9))], body_from_camera=mount(1.6))
    looks = np.where(estimate.depth < 7, 1.0, probability).astype(np.float32)
    result = obstacles(
        replace(estimate, floor_probability=looks), obstacle_range=15, min_obstacle_height=0.3
    )
    assert (result.free[AHEAD] > 12) == is_free


def test_what_is_measured_too_far_stands_at_its_foot():
    estimate = estimate_of([*ROOM, CRATE])
    on_it = (heights_of(estimate) > 0.001) & (estimate.depth < 2)
    depth = np.where(on_it, 1.3 * estimate.depth, estimate.depth)
    wrong = replace(estimate, depth=depth, stddev=np.where(on_it, 0.2, 0.02) * depth)
    looks = (heights_of(estimate) <= 0.001).astype(np.float32)
    result = obstacles(replace(wrong, floor_probability=looks))
    assert 1.4 < result.scan[AHEAD] < 1.55


def test_a_vague_shelf_over_open_floor_is_placed_nearer_than_its_depth():
    sure = estimate_of([*ROOM, box((2, 2.5), (-1, 1), (0.7, 0.8))])
    on_shelf = (heights_of(sure) > 0.5) & (sure.depth < 3)
    vague = replace(sure, stddev=np.where(on_shelf, 0.15 * sure.depth, sure.stddev))
    assert obstacles(sure).scan[AHEAD] == pytest.approx(2, abs=0.07)
    assert obstacles(vague).scan[AHEAD] == pytest.approx(1.8, abs=0.07)


def test_a_vague_wall_that_seems_to_lean_out_is_not_taken_for_a_shelf():
    sure = estimate_of([FLOOR, box((2, 2.5), (-9, 9), (0, 3))])
    above = heights_of(sure) > 0.35
    depth = np.where(above, 0.85 * sure.depth, sure.depth)
    leaning = replace(sure, depth=depth, stddev=np.where(above, 0.25, 0.02) * depth)
    assert obstacles(leaning).scan[AHEAD] == pytest.approx(1.72, abs=0.07)


def test_free_space_keeps_aside_of_an_overhang_but_not_of_a_low_thing():
    def free_just_beside(height):
        return obstacles(estimate_of([*ROOM, box((1.1, 1.2), (0.065, 0.5), height)])).free[AHEAD]

    assert free_just_beside((0.55, 0.6)) < 1.2
    assert free_just_beside((0, 0.2)) > 2


def test_a_speck_just_before_the_lens_is_no_obstacle_and_is_not_free():
    estimate = estimate_of(ROOM[:1], body_from_camera=mount(1.6))
    estimate.depth[60:70, 120:136], estimate.stddev[60:70, 120:136] = 0.4, 0.02
    result = obstacles(estimate, obstacle_range=15, min_obstacle_height=0.3, max_obstacle_height=2)
    assert np.isinf(result.scan).all() and result.free[AHEAD] < 0.5  # the speck's range


def test_a_floor_that_an_error_of_scale_lifts_is_known_by_being_level():
    estimate = estimate_of([*ROOM, CRATE])
    short = replace(estimate, depth=0.7 * estimate.depth, stddev=0.115 * estimate.depth)
    assert obstacles(replace(short, scale_stddev=0.16)).scan[AHEAD] > 1.0


def test_a_glint_that_has_slipped_below_the_view_does_not_bar_the_way():
    drive = [estimate_of(ROOM, x) for x in np.arange(0, 0.61, 0.1)]
    for estimate in drive[2:5]:
        estimate.depth[-30:, 100:156] *= 1.3
    looks = (heights_of(estimate_of(ROOM)) < 0.01).astype(np.float32)
    results = mapped(*(replace(each, floor_probability=looks) for each in drive))
    assert results[4].obstacles.free[AHEAD] < 0.7 and results[-1].obstacles.free[AHEAD] > 2.5


def test_what_a_turn_measures_badly_blocks_for_its_own_frame_only():
    wrong = estimate_of([*ROOM, CRATE], yaw=0.1, stddev=0.2)
    turned_away = [estimate_of(ROOM, yaw=yaw, stddev=np.nan) for yaw in np.arange(0.3, 1.2, 0.2)]
    _, during, *_, after = mapped(estimate_of(ROOM), wrong, *turned_away)
    assert during.obstacles.free[AHEAD - 6] < 1.5 and after.obstacles.free[AHEAD - 63] > 2.5


def test_a_vague_island_in_the_floor_takes_back_what_was_free():
    estimate = estimate_of(ROOM)
    hole = (np.abs(estimate.depth - 1.3) < 0.3) & (heights_of(estimate) < 0.01)
    vague = replace(estimate, stddev=np.where(hole, 0.15, 0.02) * estimate.depth)
    assert 0.9 < obstacles(estimate, vague).free[AHEAD] < 1.2


def test_a_carried_estimate_moves_the_scans_and_leaves_the_map():
    def scan_after(is_carried):
        local_map = LocalMap(Settings())
        local_map.update(estimate_of([*ROOM, CRATE]))
        later = estimate_of([*ROOM, CRATE, LOW_BOX], x=0.1, seconds=0.033)
        return local_map.update(replace(later, is_carried=is_carried)).scan[AHEAD]

    assert [scan_after(True), scan_after(False)] == pytest.approx([1.4, 0.9], abs=0.05)
