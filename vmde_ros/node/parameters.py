"""Settings as ROS parameters."""

from dataclasses import asdict
from typing import Any

from rcl_interfaces.msg import FloatingPointRange, IntegerRange, ParameterDescriptor
from rclpy.node import Node
from rclpy.parameter import Parameter

from vmde_ros.errors import VmdeError
from vmde_ros.settings import RULES, Settings, own_parameters


def declare_settings(node: Node) -> Settings:
    """Check the overrides, and declare every setting."""
    # rclpy's public way to list them declares them all, and crashes on any empty list.
    given = {name: each.value for name, each in node._parameter_overrides.items()}
    settings = Settings().updated(own_parameters(given, node.get_logger().warning))
    for name, value in asdict(settings).items():
        declared = list(value) if isinstance(value, tuple) else value
        node.declare_parameter(name, declared, _descriptor(name, value), ignore_override=True)
    return settings


def changed_settings(settings: Settings, parameters: list[Parameter], configured: bool) -> Settings:
    changes = {each.name: each.value for each in parameters if each.name in RULES}
    changed = settings.updated(changes)
    for name in changes:
        differs = getattr(changed, name) != getattr(settings, name)
        if configured and differs and not RULES[name].live:
            raise VmdeError(f"{name} can change only while the node is unconfigured.")
    return changed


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
