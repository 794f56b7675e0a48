"""However a camera is described, a spot must end up on the ray that it was seen along."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from vmde_ros.bags.writer import BUILDER
from vmde_ros.errors import VmdeError
from vmde_ros.frame import Frame
from vmde_ros.geometry.camera import Pinhole
from vmde_ros.geometry.lens import Rectifier
from vmde_ros.geometry.pose import from_vector, relative, rigid, to_vector, transform
from vmde_ros.messages.camera_info import is_rectified, lens_for

CAMERA = Pinhole(640, 480, 400.0, 410.0, 325.0, 235.0)
INFO = BUILDER.camera_info(Frame(0, "camera", np.empty(0), CAMERA, np.eye(4)))
RAY = np.array([0.5, -0.35, 1.0])
SQUARED = RAY[0] ** 2 + RAY[1] ** 2
ANGLE = np.arctan(np.sqrt(SQUARED))


def recovered_ray(info, pixel, size=CAMERA.size, rectified=False):
    rows, columns = np.mgrid[: size[1], : size[0]]
    spot = 255 * np.exp(-((columns - pixel[0]) ** 2 + (rows - pixel[1]) ** 2) / 30)
    rectifier = Rectifier(lens_for(info, *size, rectified), 320 * 240)
    weights = rectifier(np.dstack([spot] * 3).astype(np.uint8))[..., 0]
    row, column = (np.indices(weights.shape) * weights).sum(axis=(1, 2)) / weights.sum()
    return rectifier.camera.unproject(np.array([column, row]))


@pytest.mark.parametrize(
    ("model", "coefficients", "stretch"),
    [
        ("", [], 1),
        ("plumb_bob", [-0.2, 0.05, 0, 0, 0], 1 - 0.2 * SQUARED + 0.05 * SQUARED**2),
        ("plumb_bob", [0.1, 0, 0, 0], 1 + 0.1 * SQUARED),
        (
            "rational_polynomial",
            [0.3, 0, 0, 0, 0, 0.5, 0, 0],
            (1 + 0.3 * SQUARED) / (1 + 0.5 * SQUARED),
        ),
        ("equidistant", [0.05, 0, 0, 0, 0], ANGLE * (1 + 0.05 * ANGLE**2) / np.sqrt(SQUARED)),
        ("equidistant", [0, 0, 0, 0], ANGLE / np.sqrt(SQUARED)),
    ],
)
def test_lenses(model, coefficients, stretch):
    info = replace(INFO, distortion_model=model, d=np.array(coefficients, float), p=np.zeros(12))
    pixel = CAMERA.project(RAY * (stretch, stretch, 1))
    np.testing.assert_allclose(recovered_ray(info, pixel), RAY, atol=1e-3)


def test_a_rectified_image_follows_p_alone():
    info = replace(INFO, k=INFO.k * 1.2, d=np.array([-0.3, 0, 0, 0, 0]))
    np.testing.assert_allclose(
        recovered_ray(info, CAMERA.project(RAY), rectified=True), RAY, atol=1e-3
    )
    assert is_rectified("auto", "/front/image_rect_color/compressed")
    assert not is_rectified("auto", "/direct/image_raw")


def test_another_resolution_binning_and_roi():
    halved = CAMERA.resized(320, 240).project(RAY)
    np.testing.assert_allclose(recovered_ray(INFO, halved, (320, 240)), RAY, atol=1e-3)
    roi = replace(INFO.roi, x_offset=200, y_offset=40, width=400, height=400)
    info = replace(INFO, roi=roi, binning_x=2, binning_y=2)
    pixel = (CAMERA.project(RAY) - (200, 40) + 0.5) / 2 - 0.5
    np.testing.assert_allclose(recovered_ray(info, pixel, (200, 200)), RAY, atol=1e-3)


@pytest.mark.parametrize(
    ("changes", "complaint"),
    [
        ({"k": np.zeros(9), "p": np.zeros(12)}, "not calibrated"),
        ({"width": 1280, "height": 720}, "another shape"),
        ({"distortion_model": "double_sphere", "d": np.ones(2)}, "'double_sphere'"),
    ],
)
def test_unusable_calibrations_are_named(changes, complaint):
    with pytest.raises(VmdeError, match=complaint):
        lens_for(replace(INFO, **changes), 640, 480, rectified=False)


@pytest.mark.parametrize("k1", [-0.25, -0.1, 0.1])
def test_undistortion_keeps_most_of_the_picture_and_invents_none(k1):
    lens = lens_for(replace(INFO, d=np.array([k1, 0.06, 0, 0, 0])), 640, 480, rectified=False)
    camera = Rectifier(lens, 320 * 240).camera
    recorded = np.mgrid[:640:8, :480:8].reshape(2, -1).T.astype(float)
    assert camera.contains(camera.project(lens.rays(recorded))).mean() > 0.88
    assert lens.camera.contains(lens.source_pixels(camera), margin=-0.5).all()


@given(
    st.tuples(*[st.floats(-50, 50)] * 3),
    st.tuples(*[st.floats(-1.5, 1.5)] * 3),
    st.integers(3072, 500_000),
)
def test_poses_and_projections_round_trip(position, turn, pixels):
    pose = rigid(Rotation.from_rotvec(turn).as_matrix(), position)
    np.testing.assert_allclose(from_vector(to_vector(pose)), pose, atol=1e-9)
    np.testing.assert_allclose(
        transform(relative(pose, np.eye(4)), transform(pose, RAY)), RAY, atol=1e-9
    )
    camera = CAMERA.with_pixels(pixels)
    np.testing.assert_allclose(camera.unproject(camera.project(3 * RAY)), RAY, atol=1e-9)
    np.testing.assert_allclose(
        (camera.project(RAY) + 0.5) / camera.size, (CAMERA.project(RAY) + 0.5) / CAMERA.size
    )


def info_of(camera):
    return BUILDER.camera_info(Frame(0, "camera", np.empty(0), camera, np.eye(4)))


@pytest.mark.parametrize(
    ("calibrated_at", "runs_at"),
    [
        ((1280, 960), (640, 480)),
        ((320, 240), (640, 480)),
        ((800, 600), (640, 480)),
        ((1920, 1080), (1280, 720)),
        ((1280, 720), (640, 480)),
        ((640, 480), (1280, 720)),
    ],
)
def test_intrinsics_of_another_mode_are_refused(calibrated_at, runs_at):
    camera = replace(CAMERA.resized(*calibrated_at), width=runs_at[0], height=runs_at[1])
    with pytest.raises(VmdeError, match="calibration in CameraInfo seems to be for about"):
        lens_for(info_of(camera), *runs_at, rectified=False)
    assert lens_for(info_of(camera), *runs_at, rectified=False, cropped=True).camera == camera


@pytest.mark.parametrize(
    "camera",
    [
        Pinhole(640, 280, 400, 400, 325, 35),
        Pinhole(640, 280, 400, 400, 325, -20),
        Pinhole(400, 480, 400, 400, 325, 235),
        Pinhole(440, 380, 400, 400, 125, 235),
        Pinhole(500, 260, 400, 400, 325, 235),
        Pinhole(640, 480, 400, 400, 360, 275),
        Pinhole(1920, 1080, 250, 250, 960, 540),
    ],
    ids=["no sky", "floor only", "left", "top right", "top left", "decentred", "150 degrees"],
)
def test_crops_and_wide_lenses_are_not_taken_for_another_mode(camera):
    assert lens_for(info_of(camera), *camera.size, rectified=False).camera == camera


def test_a_focal_length_in_millimetres_is_refused():
    with pytest.raises(VmdeError, match="too short to be in pixels"):
        lens_for(info_of(replace(CAMERA, fx=3.6, fy=3.6)), 640, 480, rectified=False)


def test_a_stereo_rectification_is_turned_back_into_the_optical_frame():
    turn = Rotation.from_rotvec([0.02, -0.05, 0.03]).as_matrix()
    info, seen = replace(INFO, r=turn.ravel()), turn @ (2 * RAY)
    pixel = CAMERA.project(seen)
    np.testing.assert_allclose(recovered_ray(info, pixel, rectified=True), RAY, atol=1e-3)
    lens = lens_for(info, 640, 480, rectified=True)
    np.testing.assert_allclose(lens.points(pixel[None], seen[2:]), [2 * RAY], atol=1e-9)
    np.testing.assert_allclose(recovered_ray(info, CAMERA.project(RAY)), RAY, atol=1e-3)
    with pytest.raises(VmdeError, match="R is not a rotation"):
        lens_for(replace(INFO, r=np.ones(9)), 640, 480, rectified=True)
