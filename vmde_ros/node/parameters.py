"""Settings as ROS parameters."""

import difflib
from dataclasses import asdict
from typing import Any

from rcl_interfaces.msg import FloatingPointRange, IntegerRange, ParameterDescriptor
from rclpy.node import Node
from rclpy.parameter import Parameter

from vmde_ros.errors import VmdeError
from vmde_ros.settings import RULES, Settings, is_misspelt

_ROS_OWN = ("use_sim_time", "start_type_description_service", "qos_overrides.")


def declare_settings(node: Node) -> Settings:
    """Check the overrides, and declare every setting."""
    given = {}
    # rclpy's public way to list them declares them all, and crashes on any empty list.
    for name, parameter in node._parameter_overrides.items():
        if name in RULES or is_misspelt(name):
            given[name] = parameter.value
        elif not name.startswith(_ROS_OWN):
            # A file with a /** section holds other nodes' parameters too.
            alike = difflib.get_close_matches(name, RULES, n=1, cutoff=0.7)
            node.get_logger().warning(
                f"Ignoring '{name}', which is not one of vmde's parameters."
                + (f" Did you mean {alike[0]}?" if alike else "")
            )
    settings = Settings().updated(given)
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
