from dataclasses import replace

import numpy as np
import pytest

from vmde_ros.evaluation import course_drive
from vmde_ros.evaluation.controller import Controller
from vmde_ros.evaluation.course_drive import Ending, drive_course
from vmde_ros.evaluation.perception import by_true_depth
from vmde_ros.mapping.obstacles import BEARINGS, FREE, Grid, Obstacles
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


def test_a_robot_that_can_neither_go_on_nor_back_turns_to_the_open_way():
    def around(free):
        grid = Grid(np.full((201, 201), FREE, np.int8), (-100, -100), 0.03, 0.0)
        return Obstacles(free + np.inf, free, free, np.empty((0, 4)), grid, 3.0, False)

    controller, place = Controller(np.array([2.0, 0.0]), radius=0.15), np.zeros(2)
    assert controller.command(around(np.full_like(BEARINGS, 3)), place, 0.0).speed > 0
    boxed_in = around(np.where(np.abs(BEARINGS - 2.2) < 0.9, 3.0, 0.21))
    commands = [controller.command(boxed_in, place, 0.0) for _ in range(8)]
    assert all(each.speed == 0 for each in commands) and commands[-1].turn_rate > 0.5
