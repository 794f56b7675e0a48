import numpy as np

from vmde_ros.bags.writer import BUILDER
from vmde_ros.estimate import DepthEstimate
from vmde_ros.messages.cloud import cloud_message


def as_records(cloud):
    layout = {
        "names": [field.name for field in cloud.fields],
        "offsets": [field.offset for field in cloud.fields],
        "formats": ["<f4"] * len(cloud.fields),
        "itemsize": cloud.point_step,
    }
    return np.frombuffer(cloud.data, np.dtype(layout))


def exact_estimate(shot, mask):
    return DepthEstimate(
        shot.frame, shot.depth, 0.05 * shot.depth, np.full(mask.shape, 0.93), mask, ()
    )


def test_points_lie_on_their_pixels_with_colour_and_covariance(shots):
    shot = shots[0]
    mask = np.zeros(shot.depth.shape, bool)
    mask[20, 150] = mask[21, 150] = True
    (point,) = as_records(cloud_message(BUILDER, exact_estimate(shot, mask), stride=2))
    position = np.array([point["x"], point["y"], point["z"]])
    np.testing.assert_allclose(shot.frame.camera.project(position), (150, 20), atol=1e-3)
    assert point["z"] == shot.depth[20, 150] and point["reliability"] == np.float32(0.93)
    packed = int(point["rgb"].view(np.uint32))
    assert [packed >> 16 & 255, packed >> 8 & 255, packed & 255] == shot.frame.image[
        20, 150
    ].tolist()

    covariance = np.array([[point["cov_" + "".join(sorted(a + b))] for b in "xyz"] for a in "xyz"])
    variances, axes = np.linalg.eigh(covariance)
    assert variances.min() > 0
    np.testing.assert_allclose(
        np.abs(axes[:, 2]) * np.sqrt(variances[2]), 0.05 * np.abs(position), rtol=0.02
    )


def test_an_empty_cloud_keeps_its_layout(shots):
    cloud = cloud_message(
        BUILDER, exact_estimate(shots[0], np.zeros(shots[0].depth.shape, bool)), 1
    )
    assert (cloud.width, cloud.point_step, len(cloud.fields), len(cloud.data)) == (0, 44, 11, 0)
