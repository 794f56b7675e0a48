from dataclasses import replace

import numpy as np
import pytest

from vmde_ros.evaluation import course_drive
from vmde_ros.evaluation.course_drive import Ending, drive_course
from vmde_ros.evaluation.perception import by_true_depth
from vmde_ros.mapping.obstacles import FREE
from vmde_ros.settings import Settings
from vmde_ros.simulation.courses import CAMERA, Hazard, course


@pytest.fixture
def stairwell(monkeypatch):
    monkeypatch.setattr(course_drive, "CAMERA", CAMERA.resized(96, 72))
    return course(list(Hazard).index(Hazard.STAIRWELL))


def test_on_true_depth_the_robot_drives_round_a_stairwell(stairwell):
    drive = drive_course(stairwell, by_true_depth(Settings()))
    assert drive.ending is Ending.GOAL and drive.least_clearance > 0.05


def test_a_robot_that_is_told_that_all_is_free_falls_in(stairwell):
    perceive = by_true_depth(Settings())

    def all_free(shot):
        obstacles = perceive(shot)
        grid = replace(obstacles.grid, cells=np.full_like(obstacles.grid.cells, FREE))
        return replace(obstacles, scan=obstacles.scan + np.inf, free=obstacles.free + 3, grid=grid)

    drive = drive_course(stairwell, all_free)
    assert drive.ending is Ending.COLLISION
    assert drive.path[-1][0] == pytest.approx(stairwell.holes[0][0] - 0.17, abs=0.09)
