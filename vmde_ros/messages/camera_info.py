"""CameraInfo to the lens that took a given picture."""

import re
from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from vmde_ros.errors import VmdeError
from vmde_ros.geometry.camera import Pinhole
from vmde_ros.geometry.lens import Lens
from vmde_ros.messages.header import Message, frame_name

_LEAST_FOCAL_LENGTH = 0.04  # of the width: a pinhole that sees 170 degrees
_LEAST_MODE_RATIO = 1.2  # between a camera's resolutions
_COMMON_SHAPES = np.array([4 / 3, 16 / 10, 16 / 9])
_MAX_RECTIFYING_TURN = np.radians(15)


def is_rectified(image_geometry: str, image_topic: str) -> bool:
    """CameraInfo describes both the raw and the rectified picture; only the topic tells which."""
    if image_geometry != "auto":
        return image_geometry == "rectified"
    return bool({"rect", "rectified"} & set(re.split("[/_]", image_topic.lower())))


def first_camera_position(info: Message, image_frame: str) -> np.ndarray:
    """(3,): where a stereo pair's first camera is, if that may be the one `image_frame` names."""
    p = _field(info, "p")
    has_own_frame = frame_name(info.header.frame_id) not in ("", image_frame)
    if has_own_frame or not (np.isfinite(p).all() and min(p[0], p[5]) > 0):
        return np.zeros(3)
    return np.array([p[3] / p[0], p[7] / p[5], 0.0])


def _field(info: Message, name: str) -> np.ndarray:
    # ROS 1 bags spell these in capitals.
    return np.array(getattr(info, name if hasattr(info, "k") else name.upper()))


def lens_for(
    info: Message, width: int, height: int, rectified: bool, cropped: bool = False
) -> Lens:
    k, p, d = (_field(info, name) for name in "kpd")
    matrix = p.reshape(3, 4) if rectified and p[0] > 0 else k.reshape(3, 3)
    finite = np.isfinite(matrix).all() and np.isfinite(d).all()
    if not (finite and min(matrix[0, 0], matrix[1, 1], info.width, info.height) > 1):
        raise VmdeError(
            "The camera is not calibrated: its CameraInfo has no focal length or no size. "
            "Calibrate it with camera_calibration."
        )
    camera = whole = Pinhole.from_matrix(info.width, info.height, matrix)
    roi = info.roi
    if roi.width and roi.height:
        cx, cy = camera.cx - roi.x_offset, camera.cy - roi.y_offset
        camera = replace(camera, width=roi.width, height=roi.height, cx=cx, cy=cy)
    binning_shape = max(info.binning_y, 1) / max(info.binning_x, 1)
    if abs(camera.width / camera.height * binning_shape / (width / height) - 1) > 0.02:
        raise VmdeError(
            f"CameraInfo is for {camera.width}x{camera.height}, but the image is "
            f"{width}x{height}, another shape. Calibrate the camera in the mode that it runs in."
        )
    _require_plausible(whole, cropped)
    camera = camera.resized(width, height)
    if not camera.contains(np.array([camera.cx, camera.cy]), margin=-max(width, height)):
        raise VmdeError("CameraInfo's principal point lies far outside the image.")
    if rectified:
        return Lens(camera, rotation=_rectifying_rotation(info) if p[0] > 0 else ())
    return _distorted_lens(camera, info.distortion_model, d.tolist())


def _require_plausible(camera: Pinhole, cropped: bool) -> None:
    if min(camera.fx, camera.fy) < _LEAST_FOCAL_LENGTH * camera.width:
        raise VmdeError(
            f"The calibration in CameraInfo has a focal length of {camera.fx:.3g}, which is too "
            "short to be in pixels. Calibrate the camera with camera_calibration."
        )
    if not cropped and _is_of_another_mode(camera):
        raise VmdeError(
            f"The calibration in CameraInfo seems to be for about {2 * camera.cx + 1:.0f}x"
            f"{2 * camera.cy + 1:.0f} pixels, not {camera.width}x{camera.height}: its principal "
            f"point is ({camera.cx:.0f}, {camera.cy:.0f}). Calibrate the camera in the mode that "
            "it runs in, or set image_cropped if the picture really is cropped to a corner."
        )


def _is_of_another_mode(camera: Pinhole) -> bool:
    """A lens is centred on its sensor, so the principal point tells the size it was found at.

    A crop moves it too, but seldom along both sides and to where another mode's would be.
    """
    ratios = (2 * np.array([camera.cx, camera.cy]) + 1) / camera.size
    larger, smaller = ratios.min() > _LEAST_MODE_RATIO, ratios.max() < 1 / _LEAST_MODE_RATIO
    if not (larger or smaller) or ratios.min() <= 0:
        return False
    stretch, shape = ratios[0] / ratios[1], camera.width / camera.height
    stated, implied = (np.abs(each / _COMMON_SHAPES - 1).min() for each in (shape, shape * stretch))
    return bool(abs(np.log(stretch)) < 0.1 or (stated < 0.01 and implied < 0.07))


def _rectifying_rotation(info: Message) -> tuple[float, ...]:
    """Stereo rectification turns the picture away from the optical frame, by R."""
    matrix = _field(info, "r").reshape(3, 3)
    if not matrix.any() or np.allclose(matrix, np.eye(3), atol=1e-5):
        return ()
    if np.allclose(matrix @ matrix.T, np.eye(3), atol=0.01) and np.linalg.det(matrix) > 0:
        rotation = Rotation.from_matrix(matrix)
        if rotation.magnitude() <= _MAX_RECTIFYING_TURN:
            return tuple(rotation.as_rotvec().tolist())
    raise VmdeError("CameraInfo's R is not a rotation of 15 degrees or less. Use the raw image.")


def _distorted_lens(camera: Pinhole, model: str, coefficients: list[float]) -> Lens:
    if model in ("equidistant", "fisheye") and not any(coefficients[4:]):
        return Lens(camera, tuple((coefficients + [0.0] * 4)[:4]), fisheye=True)
    if not any(coefficients):
        return Lens(camera)
    if model in ("plumb_bob", "rational_polynomial") and len(coefficients) <= 14:
        return Lens(camera, tuple((coefficients + [0.0] * 14)[:14]))
    raise VmdeError(
        f"The distortion model '{model}' with {len(coefficients)} coefficients is not supported. "
        "Use plumb_bob, rational_polynomial or equidistant, or a rectified image topic."
    )
