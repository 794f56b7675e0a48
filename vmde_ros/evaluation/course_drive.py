"""A simulated robot on a course, steered by whatever turns its pictures into obstacles."""

from collections.abc import Callable
from dataclasses import dataclass, field
from enum import Enum

import numpy as np
from scipy.spatial.transform import Rotation

from vmde_ros.evaluation.controller import Command, Controller
from vmde_ros.geometry.pose import rigid
from vmde_ros.mapping.obstacles import Obstacles
from vmde_ros.simulation.contact import Contact
from vmde_ros.simulation.courses import CAMERA, ROBOT_HEIGHT, ROBOT_RADIUS, Course
from vmde_ros.simulation.episode import Imager, Sensor, Shot

RATE = 5.0  # pictures and commands a second
TIME_LIMIT = 30.0  # seconds
_GOAL_RADIUS = 0.3
_ODOMETRY_ERRORS = (0.01, 0.02)  # standard deviations of the gains in distance and in turns
_SHAKE = 0.002  # radians of pitch and roll, while driving


class Ending(Enum):
    GOAL = "goal"
    COLLISION = "collision"
    OUT_OF_TIME = "out of time"


@dataclass
class Drive:
    ending: Ending = Ending.OUT_OF_TIME
    seconds: float = 0.0
    reversed_metres: float = 0.0
    least_clearance: float = np.inf
    path: list[tuple[float, float]] = field(default_factory=list)


def drive_course(
    course: Course, perceive: Callable[[Shot], Obstacles | None], seconds: float = TIME_LIMIT
) -> Drive:
    """A command takes effect with the next picture, which stands for the robot's latency."""
    random = np.random.default_rng(course.seed)
    imager = Imager(course.scene, CAMERA, Sensor(), course.body_from_camera)
    contact = Contact(course.scene, course.holes, ROBOT_HEIGHT)
    controller, drive = Controller(course.goal, ROBOT_RADIUS), Drive()
    gains = 1 + random.normal(0, _ODOMETRY_ERRORS)
    true = odometry = np.array([0.0, 0.0, course.start_yaw])  # x, y, yaw
    last = current = Command()
    for number in range(round(seconds * RATE)):
        drive.seconds = number / RATE
        drive.path.append((float(true[0]), float(true[1])))
        clearance = contact.distance(true[:2], drive.seconds, _direction(true, last)) - ROBOT_RADIUS
        drive.least_clearance = min(drive.least_clearance, clearance)
        # The robot knows the goal only in its odometry's frame, which drifts.
        to_goal = min(np.linalg.norm(each[:2] - course.goal) for each in (true, odometry))
        if clearance < 0 or to_goal < _GOAL_RADIUS:
            drive.ending = Ending.COLLISION if clearance < 0 else Ending.GOAL
            break
        shake = random.normal(0, _SHAKE, 2) * bool(last.speed)
        turning = course.body_from_camera[2, :3] * last.turn_rate
        shot = imager.shot(drive.seconds, _pose(true, *shake), _pose(odometry), turning)
        following = controller.command(perceive(shot), odometry[:2], odometry[2])
        step = np.array([current.speed, current.turn_rate]) / RATE
        true, odometry = _moved(true, *step), _moved(odometry, *(step * gains))
        drive.reversed_metres += max(-float(step[0]), 0)
        last, current = current, following
    return drive


def _direction(state: np.ndarray, command: Command) -> np.ndarray:
    return command.speed * np.array([np.cos(state[2]), np.sin(state[2])])


def _moved(state: np.ndarray, distance: float, turn: float) -> np.ndarray:
    heading = state[2] + turn / 2
    return state + np.array([distance * np.cos(heading), distance * np.sin(heading), turn])


def _pose(state: np.ndarray, pitch: float = 0.0, roll: float = 0.0) -> np.ndarray:
    rotation = Rotation.from_euler("ZYX", [state[2], pitch, roll]).as_matrix()
    return rigid(rotation, (state[0], state[1], 0))
