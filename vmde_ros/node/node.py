"""The lifecycle node: configure loads the networks, activate subscribes."""

import logging

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from rcl_interfaces.msg import SetParametersResult
from rclpy.clock import Clock, ClockType
from rclpy.lifecycle import LifecycleNode, LifecycleState, TransitionCallbackReturn
from rclpy.parameter import Parameter
from rclpy.publisher import Publisher
from rclpy.qos_overriding_options import QoSOverridingOptions

from vmde_ros.backends.threads import limit_threads
from vmde_ros.backends.warm_up import warmed_up_pipeline
from vmde_ros.errors import VmdeError
from vmde_ros.estimate import DepthEstimate
from vmde_ros.frame import Skipped
from vmde_ros.messages.assembler import FrameAssembler, Input
from vmde_ros.messages.outputs import OUTPUTS, outputs_of
from vmde_ros.messages.picture_maker import read_ignore_mask
from vmde_ros.node.health import Health
from vmde_ros.node.inputs import Inputs, input_topics
from vmde_ros.node.log import RosLogHandler, transition
from vmde_ros.node.parameters import changed_settings, declare_settings
from vmde_ros.node.ros_types import BUILDER, message_class
from vmde_ros.node.worker import Worker
from vmde_ros.pipeline import Pipeline
from vmde_ros.settings import RULES


class VmdeNode(LifecycleNode):
    def __init__(self) -> None:
        super().__init__("vmde")
        self._pipeline: Pipeline | None = None
        self._running: tuple[Inputs, Worker] | None = None
        self._log_handler = RosLogHandler(self)
        self.settings = declare_settings(self)
        logging.getLogger("vmde_ros").addHandler(self._log_handler)
        self.add_on_set_parameters_callback(self._on_set_parameters)
        self._health = Health()
        self._logged: dict[str, str] = {}
        options = QoSOverridingOptions.with_default_policies()
        self._outputs: dict[str, Publisher] = {
            topic: self.create_publisher(
                message_class(output.type), f"~/{topic}", 2, qos_overriding_options=options
            )
            for topic, output in OUTPUTS.items()
        }
        self._diagnostics = self.create_publisher(DiagnosticArray, "/diagnostics", 10)
        # These must tick while simulated time stands still.
        steady = Clock(clock_type=ClockType.STEADY_TIME)
        self.create_timer(0.2, self._supervise, clock=steady)
        self.create_timer(1.0, self._report, clock=steady)

    def on_configure(self, state: LifecycleState) -> TransitionCallbackReturn:
        return transition(self, self._configure)

    def on_activate(self, state: LifecycleState) -> TransitionCallbackReturn:
        return transition(self, self._activate)

    def on_deactivate(self, state: LifecycleState) -> TransitionCallbackReturn:
        self.stop()
        return TransitionCallbackReturn.SUCCESS

    def on_cleanup(self, state: LifecycleState) -> TransitionCallbackReturn:
        self.stop()
        self._pipeline = None
        return TransitionCallbackReturn.SUCCESS

    def on_shutdown(self, state: LifecycleState) -> TransitionCallbackReturn:
        return self.on_cleanup(state)

    def stop(self) -> None:
        if self._running:
            inputs, worker = self._running
            self._running = None
            worker.stop()
            inputs.close()

    def destroy_node(self) -> None:
        self.stop()
        logging.getLogger("vmde_ros").removeHandler(self._log_handler)
        super().destroy_node()

    def _configure(self) -> None:
        # Loading needs no team of threads, and the worker makes its own.
        limit_threads(1)
        input_topics(self, self.settings)
        self._ignore_mask = read_ignore_mask(self.settings)
        self._pipeline = warmed_up_pipeline(self.settings)

    def _activate(self) -> None:
        assert self._pipeline is not None
        image_topic, _ = input_topics(self, self.settings)[Input.IMAGE]
        worker = Worker(
            FrameAssembler(self.settings, image_topic, self._ignore_mask),
            self._pipeline,
            self._publish,
        )
        inputs = Inputs(self, self.settings, worker.receive)
        self._running = (inputs, worker)
        try:
            inputs.match_publishers(with_tf=False)
        except Exception:
            self.stop()
            raise
        topics = ", ".join(topic for topic, _ in inputs.topics.values())
        self.get_logger().info(f"Running on {self._pipeline.runs_on}, reading {topics}.")

    def _on_set_parameters(self, parameters: list[Parameter]) -> SetParametersResult:
        try:
            self.settings = changed_settings(self.settings, parameters, self._pipeline is not None)
        except VmdeError as error:
            return SetParametersResult(successful=False, reason=str(error))
        if self._pipeline:
            # The others stay as they are: the pipeline may have fallen back to another device.
            live = {name: getattr(self.settings, name) for name in RULES if RULES[name].live}
            self._pipeline.settings = self._pipeline.settings.updated(live)
        return SetParametersResult(successful=True)

    def _publish(self, result: DepthEstimate | Skipped) -> None:
        if isinstance(result, DepthEstimate):
            for topic, output in outputs_of(result).items():
                if (publisher := self._outputs[topic]).get_subscription_count():
                    publisher.publish(output.build(BUILDER, result, self.settings))
        self._health.record(result, self.get_clock().now().nanoseconds)

    def _supervise(self) -> None:
        if self._running:
            inputs, worker = self._running
            if worker.failure:
                raise worker.failure
            inputs.match_publishers(worker.assembler.locator.transforms.was_incomplete)

    def _report(self) -> None:
        waiting_for, scan_problem = "The node is not active.", ""
        if self._running:
            inputs, worker = self._running
            waiting_for = worker.assembler.waiting_for
            missing = inputs.unpublished()
            unpublished = f" Nobody publishes {', '.join(missing)}." if missing else ""
            waiting_for += unpublished
            if self.settings.use_scan and (problem := worker.assembler.scans.problem):
                scan_problem = problem + unpublished
        device = str(self._pipeline.device) if self._pipeline else "none"
        name = self.get_fully_qualified_name()
        statuses = self._health.statuses(name, device, waiting_for, scan_problem)
        header = BUILDER.header(self.get_clock().now().nanoseconds, "")
        self._diagnostics.publish(DiagnosticArray(header=header, status=statuses))
        for status in statuses:
            if status.message != self._logged.get(status.name):
                self._logged[status.name] = status.message
                if status.level == DiagnosticStatus.OK:
                    self.get_logger().info(status.message)
                else:
                    self.get_logger().warning(status.message)
            # With no depth, the rest goes without saying.
            if status.level == DiagnosticStatus.ERROR:
                break
