"""Topic remappings that make config/perception.rviz display the first configured camera."""

from collections.abc import Mapping
from typing import Any

from dyolo_ros.messages.topics import NODE_NAME, build_camera_topics
from dyolo_ros.ros.parameters.schema import PARAMETER_SPECS, Settings


def build_rviz_remappings(params_document: Any, overrides: Mapping[str, Any]) -> list[tuple[str, str]]:
    """Return (from, to) pairs that remap the default camera's debug topics to the first camera's.

    Args:
        params_document: The parsed YAML of a parameter file.
        overrides: Parameter values by name, which take precedence over the file.
    """
    values = {**vars(Settings()), **_extract_node_parameters(params_document), **overrides}
    image_topics, output_prefixes = (
        PARAMETER_SPECS[name].parse_value(name, values[name]) for name in ("cameras", "output_prefixes")
    )
    default_topics = build_camera_topics(Settings().cameras)[0]
    configured_topics = build_camera_topics(image_topics, output_prefixes=output_prefixes)[0]
    return [
        (getattr(default_topics, field_name), getattr(configured_topics, field_name))
        for field_name in ("overlay", "dehazed", "markers")
    ]


def _extract_node_parameters(section: Any, section_key: str = "") -> dict[str, Any]:
    """Return the parameters in `section` that are under this node's name or a wildcard, in any namespace."""
    if not isinstance(section, dict):
        return {}
    if "ros__parameters" in section:
        return dict(section["ros__parameters"]) if section_key.endswith((NODE_NAME, "*")) else {}
    return {
        name: value
        for key, subsection in section.items()
        for name, value in _extract_node_parameters(subsection, key).items()
    }
