"""Play a bag into the node, with simulated time from the bag, and start RViz.

This file also accepts the arguments of perception.launch.py, such as `cameras`.
"""

from launch.actions import DeclareLaunchArgument, ExecuteProcess, IncludeLaunchDescription
from launch.launch_description_sources import PythonLaunchDescriptionSource
from launch.substitutions import LaunchConfiguration

from dyolo_ros.resources import get_data_directory
from launch import LaunchDescription


def generate_launch_description() -> LaunchDescription:
    perception_source = PythonLaunchDescriptionSource(
        str(get_data_directory("launch") / "perception.launch.py")
    )
    bag, rate, delay = map(LaunchConfiguration, ("bag", "rate", "delay"))
    return LaunchDescription(
        [
            DeclareLaunchArgument("bag", description="The path of the bag to play."),
            DeclareLaunchArgument("rate", default_value="1.0", description="The playback rate."),
            DeclareLaunchArgument(
                "delay", default_value="5.0", description="The delay before playback, in seconds."
            ),
            DeclareLaunchArgument("rviz", default_value="true", description="Show the first camera in RViz."),
            IncludeLaunchDescription(perception_source, launch_arguments=[("use_sim_time", "true")]),
            ExecuteProcess(
                cmd=["ros2", "bag", "play", bag, "--clock", "--rate", rate, "--delay", delay], output="screen"
            ),
        ]
    )
