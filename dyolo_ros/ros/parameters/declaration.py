"""Declaration of the settings as ROS parameters."""

import difflib
import logging
from collections.abc import Callable, Sequence
from typing import Any

from rcl_interfaces.msg import FloatingPointRange, ParameterDescriptor, SetParametersResult
from rclpy.node import Node
from rclpy.parameter import Parameter

from dyolo_ros.choices import Choice
from dyolo_ros.errors import DyoloError
from dyolo_ros.ros.parameters.schema import PARAMETER_SPECS, ParameterSpec, Settings
from dyolo_ros.ros.rclpy_internals import get_parameter_overrides

logger = logging.getLogger(__name__)

_BUILTIN_PARAMETERS = ("use_sim_time", "start_type_description_service")


def declare_settings(node: Node, apply_changes: Callable[[dict[str, Any]], None]) -> Settings:
    """Declare all parameters on `node`.

    Args:
        node: The node, whose parameter overrides replace the defaults.
        apply_changes: Called with the new values by name before each parameter update. It rejects the
            update by raising DyoloError.

    Returns:
        The settings, which are updated in place when a parameter is set.

    Raises:
        InputError: An override has an invalid type or value.
    """
    overrides = get_parameter_overrides(node)
    _log_unknown_parameters(list(overrides))
    settings = Settings()
    for name, spec in PARAMETER_SPECS.items():
        if overrides.get(name) is not None:
            setattr(settings, name, spec.parse_value(name, overrides[name]))
        value = getattr(settings, name)
        if spec.is_array:  # ROS cannot infer the type of an empty list
            value = list(value) or [spec.get_unset_element()]
        node.declare_parameter(name, value, _build_descriptor(spec), ignore_override=True)

    def on_set_parameters(parameters: Sequence[Parameter]) -> SetParametersResult:
        try:
            changes = {
                parameter.name: PARAMETER_SPECS[parameter.name].parse_value(parameter.name, parameter.value)
                for parameter in parameters
                if parameter.name in PARAMETER_SPECS
            }
            apply_changes(changes)
        except DyoloError as error:
            return SetParametersResult(successful=False, reason=str(error))
        vars(settings).update(changes)
        return SetParametersResult(successful=True)

    node.add_on_set_parameters_callback(on_set_parameters)
    return settings


def _build_descriptor(spec: ParameterSpec) -> ParameterDescriptor:
    """Build a dynamically typed descriptor: static typing would reject 1 for 1.0. `spec` checks the type."""
    descriptor = ParameterDescriptor(
        description=spec.description, read_only=not spec.is_dynamic, dynamic_typing=True
    )
    if spec.value_range:
        minimum, maximum = map(float, spec.value_range)
        descriptor.floating_point_range = [FloatingPointRange(from_value=minimum, to_value=maximum)]
    if issubclass(spec.value_type, Choice):
        descriptor.additional_constraints = f"One of {', '.join(spec.value_type)}"
    return descriptor


def _log_unknown_parameters(names: Sequence[str]) -> None:
    """Log a warning for each unknown name. It is not an error: a /** section can configure other nodes."""
    for name in names:
        if name not in (*PARAMETER_SPECS, *_BUILTIN_PARAMETERS):
            close_matches = difflib.get_close_matches(name, PARAMETER_SPECS, n=1)
            hint = f". Did you mean {close_matches[0]}?" if close_matches else ""
            logger.warning("Ignoring the unknown parameter %s%s", name, hint)
