"""What goes wrong reaches ROS's log, and with it /rosout."""

import logging
import traceback
from collections.abc import Callable

from rclpy.lifecycle import TransitionCallbackReturn
from rclpy.node import Node

from vmde_ros.errors import VmdeError


class RosLogHandler(logging.Handler):
    """For the warnings of the modules that know nothing of ROS."""

    def __init__(self, node: Node) -> None:
        super().__init__(logging.WARNING)
        self._logger = node.get_logger()

    def emit(self, record: logging.LogRecord) -> None:
        self._logger.warning(record.getMessage())


def transition(node: Node, action: Callable[[], None]) -> TransitionCallbackReturn:
    """rclpy swallows whatever a lifecycle callback raises."""
    try:
        action()
    except VmdeError as error:
        node.get_logger().error(str(error))
    except Exception:
        node.get_logger().error(traceback.format_exc())
    else:
        return TransitionCallbackReturn.SUCCESS
    return TransitionCallbackReturn.FAILURE
