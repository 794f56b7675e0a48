"""Settings as ROS parameters."""

import difflib
from dataclasses import asdict
from typing import Any

from rcl_interfaces.msg import FloatingPointRange, IntegerRange, ParameterDescriptor
from rclpy.node import Node
from rclpy.parameter import Parameter

from vmde_ros.errors import VmdeError
from vmde_ros.settings import RULES, Settings

_ROS_OWN = ("use_sim_time", "start_type_description_service", "qos_overrides.")


def declare_settings(node: Node) -> Settings:
    """Check the overrides, which the node declared by itself, and declare every setting."""
    given = {}
    for name, parameter in node.get_parameters_by_prefix("").items():
        if name in RULES or difflib.get_close_matches(name, RULES, cutoff=0.8):
            given[name] = parameter.value
            node.undeclare_parameter(name)
        elif not name.startswith(_ROS_OWN):
            # A file with a /** section holds other nodes' parameters too.
            node.get_logger().warning(f"Ignoring '{name}', which is not one of vmde's parameters.")
    settings = Settings().updated(given)
    for name, value in asdict(settings).items():
        declared = list(value) if isinstance(value, tuple) else value
        node.declare_parameter(name, declared, _descriptor(name, value), ignore_override=True)
    return settings


def changed_settings(settings: Settings, parameters: list[Parameter], configured: bool) -> Settings:
    changes = {each.name: each.value for each in parameters if each.name in RULES}
    for name in changes:
        if configured and not RULES[name].live:
            raise VmdeError(f"{name} can change only while the node is unconfigured.")
    return settings.updated(changes)


def _descriptor(name: str, value: Any) -> ParameterDescriptor:
    rule = RULES[name]
    # An empty list has no element type, and 10 is as good a range as 10.0.
    descriptor = ParameterDescriptor(
        description=rule.description,
        dynamic_typing=isinstance(value, tuple | float) or name == "time_offset",
    )
    if rule.choices:
        descriptor.additional_constraints = " or ".join(rule.choices)
    elif rule.limits and isinstance(value, float):
        low, high = rule.limits
        descriptor.floating_point_range = [FloatingPointRange(from_value=low, to_value=high)]
    elif rule.limits:
        low, high = rule.limits
        descriptor.integer_range = [IntegerRange(from_value=low, to_value=high, step=1)]
    return descriptor
