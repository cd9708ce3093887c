"""Start the node, and optionally RViz. Each parameter of the node is also a launch argument."""

from pathlib import Path
from typing import Any

import yaml
from launch.actions import DeclareLaunchArgument, OpaqueFunction
from launch.conditions import IfCondition
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node

from dyolo_ros.messages.topics import NODE_NAME
from dyolo_ros.resources import get_data_directory
from dyolo_ros.ros.parameters.rviz_remapping import build_rviz_remappings
from dyolo_ros.ros.parameters.schema import PARAMETER_SPECS
from launch import LaunchContext, LaunchDescription

CONFIG_DIRECTORY = get_data_directory("config")
PARAMETER_DESCRIPTIONS = {
    "use_sim_time": "Read the time from /clock.",
    **{name: spec.description for name, spec in PARAMETER_SPECS.items()},
}
LAUNCH_ARGUMENTS = [  # name, default value, description
    (
        "params_file",
        str(CONFIG_DIRECTORY / "perception.yaml"),
        "The parameter file. A launch argument overrides the parameter of the same name.",
    ),
    ("namespace", "", "The node's namespace."),
    ("rviz", "false", "Show the first camera in RViz."),
    ("fixed_frame", "base_link", "RViz's fixed frame. Without TF, set it to the images' frame_id."),
    *((name, "", description) for name, description in PARAMETER_DESCRIPTIONS.items()),
]


def generate_launch_description() -> LaunchDescription:
    declarations = [
        DeclareLaunchArgument(name, default_value=default_value, description=description)
        for name, default_value, description in LAUNCH_ARGUMENTS
    ]
    return LaunchDescription([*declarations, OpaqueFunction(function=create_node_actions)])


def create_node_actions(context: LaunchContext) -> list[Any]:
    """Return the actions that start the perception node and, if the `rviz` argument is true, RViz."""
    arguments = context.launch_configurations
    params_file = Path(arguments["params_file"]).expanduser()
    params_document = yaml.safe_load(params_file.read_bytes())  # launch only warns about a missing file
    substitutions = {name: LaunchConfiguration(name) for name in PARAMETER_DESCRIPTIONS if arguments[name]}
    perception_node = Node(
        package="dyolo_ros",
        executable="perception_node",
        name=NODE_NAME,
        namespace=arguments["namespace"],
        parameters=[str(params_file), substitutions] if substitutions else [str(params_file)],
        output="screen",
    )
    if not IfCondition(arguments["rviz"]).evaluate(context):
        return [perception_node]
    overrides = {name: yaml.safe_load(arguments[name]) for name in substitutions}
    rviz_node = Node(
        package="rviz2",
        executable="rviz2",
        namespace=arguments["namespace"],
        arguments=["-d", str(CONFIG_DIRECTORY / "perception.rviz"), "-f", arguments["fixed_frame"]],
        parameters=[{"use_sim_time": overrides.get("use_sim_time", False)}],
        remappings=build_rviz_remappings(params_document, overrides),
    )
    return [perception_node, rviz_node]
