"""When the single-image network runs, and what becomes of its result. An oracle stands in."""

import threading
import time
from dataclasses import replace
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
import torch

from vmde_ros.arrays import floats
from vmde_ros.backends.loading import Networks
from vmde_ros.depth.anchor import Anchor, Motion
from vmde_ros.depth.change import appearance
from vmde_ros.depth.evidence import halved
from vmde_ros.depth.memory import recall_single_image
from vmde_ros.errors import VmdeError
from vmde_ros.frame import NANOSECONDS
from vmde_ros.geometry.camera import Pinhole
from vmde_ros.networks.single_image import GUESSED_SCALE
from vmde_ros.pipeline import Pipeline
from vmde_ros.settings import Settings
from vmde_ros.tracking.flow import DenseFlow


class Oracle:
    """Gives the true depth of the shot that looks most like the image, times `scale`."""

    def __init__(self, shots, scale=1.0, before=lambda: None):
        self.shots, self.scale, self.before, self.calls = shots, scale, before, 0

    def __call__(self, image, camera, up=None, tilt_stddev=0.01, camera_height=0.0):
        self.before()
        self.calls += 1
        shot = min(self.shots, key=lambda each: np.abs(each.frame.image - 1.0 * image).sum())
        log_depth = torch.from_numpy(np.log(self.scale * shot.depth[::2, ::2])).float()[None, None]
        return SimpleNamespace(
            log_depth=log_depth,
            stddev=torch.full_like(log_depth, 0.05),
            shared_stddev=torch.tensor(0.4 if up is None else 0.03),
            floor=torch.from_numpy(shot.shape_index[::2, ::2] == 0).float()[None, None],
        )


def pipeline_with(oracle, live=False, **settings):
    networks = Networks.load(Settings(encoder="none"), torch.device("cpu"))
    return Pipeline(networks=replace(networks, single_image=oracle), live=live, **settings)


def standing(frame, count, start=0):
    return [
        replace(frame, stamp=frame.stamp + (start + n) * NANOSECONDS // 10) for n in range(count)
    ]


def with_intruder(frame):
    image = frame.image.copy()
    image[40:120, 70:110] = 255, 0, 255
    return replace(frame, image=image)


def error(estimate, shot):
    return np.nan_to_num(np.abs(estimate.depth / shot.depth - 1), nan=1.0)


def test_a_robot_that_never_moved_has_depth_and_asks_once(shots):
    oracle = Oracle(shots)
    estimates = list(map(pipeline_with(oracle).process_frame, standing(shots[0].frame, 20)))
    assert oracle.calls == 1
    for estimate in (estimates[0], estimates[-1]):
        assert estimate.sources == ("single_image",)
        assert np.median(error(estimate, shots[0])) < 0.02
        assert ((estimate.floor_probability > 0.5) == (shots[0].shape_index == 0)).mean() > 0.97


@pytest.mark.parametrize("has_encoder", [False, True])
def test_a_robot_that_never_moved_sees_what_changed(shots, has_encoder):
    pipeline, frame = pipeline_with(Oracle(shots) if has_encoder else None), shots[0].frame
    frames = standing(frame, 3) + standing(with_intruder(frame), 1, start=3)
    *_, quiet, entered = map(pipeline.process_frame, frames)
    assert not quiet.changed.any()
    assert entered.changed[40:120, 70:110].all() and not entered.changed[:, :50].any()


def test_a_replay_does_not_depend_on_how_long_the_network_takes(shots):
    oracles = Oracle(shots), Oracle(shots, before=lambda: time.sleep(0.2))
    quick, slow = (
        [pipeline.process_frame(shot.frame).depth for shot in shots[:10]]
        for pipeline in map(pipeline_with, oracles)
    )
    np.testing.assert_array_equal(quick, slow)
    seconds = (shots[9].frame.stamp - shots[0].frame.stamp) / NANOSECONDS
    assert 1 < oracles[0].calls <= 1 + seconds * 4


@pytest.mark.parametrize(
    ("rate", "columns", "calls"), [(0.0, 12, 3), (0.0, 80, 4), (2.0, 80, 3), (5.0, 12, 6)]
)
def test_by_default_it_runs_more_often_while_much_changes(shots, rate, columns, calls):
    oracle = Oracle(shots)
    pipeline = pipeline_with(oracle, single_image_rate=rate)
    for shot in shots[:6]:  # for the memory, without which each frame waits for its own result
        pipeline.process_frame(shot.frame)
    frames = standing(shots[5].frame, 25, start=1)
    for frame in frames[:13]:
        pipeline.process_frame(frame)
    oracle.calls = 0
    for number, frame in enumerate(frames[13:]):
        image = frame.image.copy()
        image[20:120, 40 : 40 + columns] = np.roll([20 * number, 255, 0], number)
        pipeline.process_frame(replace(frame, image=image))
    assert oracle.calls == calls


def test_live_no_frame_waits_and_a_late_result_is_carried_to_the_current_view(shots):
    go = threading.Event()
    pipeline = pipeline_with(Oracle(shots, before=lambda: go.wait(30)), live=True)
    for shot in shots[:6]:
        estimate = pipeline.process_frame(shot.frame)
        assert "single_image" not in estimate.sources
    assert estimate.mask.any()
    go.set()
    time.sleep(0.5)
    estimate = pipeline.process_frame(shots[6].frame)
    assert "single_image" in estimate.sources
    on_floor = shots[6].shape_index[estimate.floor_probability > 0.5] == 0
    assert len(on_floor) > 1000 and on_floor.mean() > 0.97


def test_without_a_floor_parallax_sets_the_scale(shots, monkeypatch):
    monkeypatch.setattr("vmde_ros.calibration.ground._USABLE_HEIGHT", 0.0)

    def errors(oracle):
        pipeline = pipeline_with(oracle)
        estimates = [
            pipeline.process_frame(replace(s.frame, footprint_height=0.0)) for s in shots[:8]
        ]
        assert estimates[-1].floor is None
        return error(estimates[-1], shots[7]), estimates[-1].mask

    (alone, _), (fused, mask) = errors(None), errors(Oracle(shots, scale=3.0))
    assert fused.mean() < alone.mean()
    assert mask.mean() > 0.2 and (fused[mask] < 0.1).mean() > 0.95


def test_a_network_that_knows_the_place_gives_metres_without_a_floor(shots):
    def scale(shared_stddev):
        def oracle(*given):
            return SimpleNamespace(**vars(Oracle(shots)(*given)) | {"shared_stddev": shared_stddev})

        pipeline = pipeline_with(oracle)
        for shot in shots[:3]:
            pose = shot.frame.odom_from_camera.copy()
            pose[:3, 3] *= 1.3
            estimate = pipeline.process_frame(
                replace(shot.frame, odom_from_camera=pose, footprint_height=0.0)
            )
        return np.nanmedian(estimate.depth / shots[2].depth)

    assert scale(0.04) < scale(GUESSED_SCALE) - 0.08


def test_the_floor_is_not_reliable_until_something_confirms_the_mount(shots):
    def kept(**settings):
        return pipeline_with(Oracle(shots), **settings).process_frame(shots[0].frame).mask.mean()

    assert kept() == 0 and kept(mount_correction=[0.0, 0.0, 0.0]) > 0.05


def test_a_bumper_that_looks_like_floor_is_not_drawn_to_it(shots):
    part = np.random.default_rng(0).integers(0, 255, (4, 32, 3), np.uint8).repeat(6, 0).repeat(6, 1)
    pipeline = pipeline_with(Oracle(shots))
    for shot in shots[:4]:
        image = np.vstack([shot.frame.image[:120], part])
        on_floor = pipeline.process_frame(replace(shot.frame, image=image)).floor_probability > 0.5
    assert on_floor[124:].mean() < 0.1 and on_floor[100:112].mean() > 0.3


def test_a_missing_encoder_is_named(shots, tmp_path, caplog):
    estimate = Pipeline(encoder=str(tmp_path)).process_frame(shots[0].frame)
    assert "vmde fetch" in estimate.warning and "vmde fetch" in caplog.text
    with pytest.raises(VmdeError, match="vmde fetch"):
        Pipeline(encoder=str(tmp_path), use_parallax=False)


def test_the_bundled_network_sees_from_the_first_frame(shots, encoder):
    estimate = Pipeline(encoder=encoder).process_frame(shots[0].frame)
    assert error(estimate, shots[0]).mean() < 0.15
    assert (np.abs(estimate.depth - shots[0].depth) < 1.96 * estimate.stddev).mean() > 0.9


def test_what_crosses_the_view_keeps_its_depth():
    random = np.random.default_rng(0)
    wall, crate = (
        cv2.resize(random.integers(256, size=(rows, columns, 3), dtype=np.uint8), None, fx=8, fy=8)
        for rows, columns in ((30, 40), (18, 16))
    )
    camera, flow, anchor = Pinhole(320, 240, 250, 250, 159.5, 119.5), DenseFlow(), None
    window = SimpleNamespace(camera=camera, frames=[SimpleNamespace(stamp=0)])
    for left in (100, 104, 108, 112):
        image, depth = wall.copy(), np.full((240, 320), 5.0)
        image[48:192, left : left + 128], depth[48:192, left : left + 128] = crate, 2.0
        motion = Motion(np.eye(4), np.eye(4), True, flow.follow(image))
        seen = appearance(torch.from_numpy(halved(image))[None])
        truth = floats(np.log(halved(depth)))[None, None]
        if anchor is None:
            maps = torch.cat([truth, 0 * truth + 0.05, seen, 0 * truth], dim=1)
        anchor = anchor.moved(motion) if anchor else Anchor(0, 0.2)

    def found(carry):
        log_depth, stddev = recall_single_image(maps, carry, seen).belief
        return (((log_depth - truth).abs() < 0.1) & (stddev < 0.2))[truth < 1].float().mean()

    assert found(anchor.carry(window)) > 0.6
    assert found(anchor.carry(window)._replace(flow=None)) < 0.1
