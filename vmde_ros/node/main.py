"""The `vmde_node` executable."""

import signal
import sys
import threading


def main() -> int:
    # Set first and never raising, so that Ctrl-C is clean at any moment, and when it comes twice.
    interrupted = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: interrupted.set())
    try:
        import rclpy
    except ImportError as error:
        sys.exit(f"vmde_node needs ROS 2 ({error}). Source it, or install the `ros` extra.")
    from rclpy.executors import SingleThreadedExecutor
    from rclpy.lifecycle import TransitionCallbackReturn
    from rclpy.logging import get_logger
    from rclpy.signals import SignalHandlerOptions

    from vmde_ros.errors import VmdeError
    from vmde_ros.node.middleware import allow_large_messages

    allow_large_messages()
    try:
        rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    except RuntimeError as error:  # a parameter file that is not valid YAML, for one
        sys.exit(_explained(str(error)))
    # DDS may need seconds to find its peers, and can do that while PyTorch loads.
    scout = rclpy.create_node(
        "_vmde_starting", use_global_arguments=False, start_parameter_services=False
    )
    from vmde_ros.node.node import VmdeNode

    try:
        node = VmdeNode()
    except VmdeError as error:
        get_logger("vmde").fatal(str(error))
        return 1
    finally:
        scout.destroy_node()
    try:
        if node.settings.autostart:
            for trigger in (node.trigger_configure, node.trigger_activate):
                if trigger() != TransitionCallbackReturn.SUCCESS:
                    return 1
        executor = SingleThreadedExecutor()
        executor.add_node(node)
        while not interrupted.is_set():
            executor.spin_once(timeout_sec=0.2)
        return 0
    finally:
        node.destroy_node()
        rclpy.shutdown()


def _explained(complaint: str) -> str:
    """ROS reads parameters more strictly than YAML does."""
    for words, advice in (
        ("same type", "Give every number in a list a decimal point, or put the list in quotes."),
        ("Error parsing", "That is not valid YAML. Look for tabs and stray characters."),
        ("No value at", 'Write "" or [] for a parameter that is not set, or leave it out.'),
    ):
        if words in complaint:
            return f"{complaint}\n{advice}"
    return complaint


if __name__ == "__main__":
    sys.exit(main())
