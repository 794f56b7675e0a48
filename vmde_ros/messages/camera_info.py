"""CameraInfo to the lens that took a given picture."""

import re
from dataclasses import replace

import numpy as np

from vmde_ros.errors import VmdeError
from vmde_ros.geometry.camera import Pinhole
from vmde_ros.geometry.lens import Lens
from vmde_ros.messages.header import Message, frame_name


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


def lens_for(info: Message, width: int, height: int, rectified: bool) -> Lens:
    k, p, d = (_field(info, name) for name in "kpd")
    matrix = p.reshape(3, 4) if rectified and p[0] > 0 else k.reshape(3, 3)
    finite = np.isfinite(matrix).all() and np.isfinite(d).all()
    if not (finite and min(matrix[0, 0], matrix[1, 1], info.width, info.height) > 1):
        raise VmdeError(
            "The camera is not calibrated: its CameraInfo has no focal length or no size. "
            "Calibrate it with camera_calibration."
        )
    camera = Pinhole.from_matrix(info.width, info.height, matrix)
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
    camera = camera.resized(width, height)
    if not camera.contains(np.array([camera.cx, camera.cy]), margin=-max(width, height)):
        raise VmdeError("CameraInfo's principal point lies far outside the image.")
    return Lens(camera) if rectified else _distorted_lens(camera, info.distortion_model, d.tolist())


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
