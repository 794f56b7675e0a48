from dataclasses import replace
from unittest.mock import Mock

import numpy as np
import pytest

pytest.importorskip("rclpy")

from diagnostic_msgs.msg import DiagnosticStatus

from vmde_ros.estimate import DepthEstimate
from vmde_ros.mapping.obstacles import BEARINGS, Obstacles
from vmde_ros.node.health import Health


@pytest.fixture
def estimate(shots):
    frame, depth = shots[0].frame, shots[0].depth
    return DepthEstimate(frame, depth, 0.04 * depth, np.ones_like(depth), depth < 3, ("parallax",))


def statuses(estimate, scan_problem=""):
    health = Health()
    health.record(estimate, estimate.frame.stamp)
    return [
        (status.level, status.message, {pair.key: pair.value for pair in status.values})
        for status in health.statuses("/vmde", "cpu", "", scan_problem)
    ]


def test_missing_obstacles_are_explained_while_the_depth_is_good(estimate):
    depth, obstacles, _ = statuses(replace(estimate, no_floor="The camera is hand-held."))
    assert depth[0] == DiagnosticStatus.OK
    assert obstacles == (DiagnosticStatus.WARN, "The camera is hand-held.", {})


def test_the_nearest_obstacle_and_the_way_ahead(estimate):
    free = 1.5 * (BEARINGS == 0)
    known = Obstacles(2 + np.cos(BEARINGS), free, free, np.empty((0, 4)), None, 3.0)
    level, _, values = statuses(replace(estimate, obstacles=known))[1]
    assert level == DiagnosticStatus.OK
    assert values == {"nearest obstacle (m)": "1.00", "free ahead (m)": "1.50"}


def test_what_to_put_right_stands_beside_the_readings(estimate):
    readings = {"time offset (s)": "+0.12"}
    findings = Mock(readings=lambda: readings, notes=lambda: ["Calibrate again."])
    depth, _, calibration = statuses(replace(estimate, calibration=findings), "No scan.")
    assert depth[0] == DiagnosticStatus.OK
    text = "Calibrate again. The LiDAR is not used. No scan."
    assert calibration == (DiagnosticStatus.WARN, text, readings)


def test_an_empty_masks_cause_is_a_warning(estimate):
    level, text, _ = statuses(replace(estimate, warning="It has to travel."))[0]
    assert (level, text) == (DiagnosticStatus.WARN, "It has to travel.")
