"""Plays a bag into the vmde node on simulated time. Takes vmde.launch.py's arguments too."""

from pathlib import Path

from launch.actions import DeclareLaunchArgument, ExecuteProcess, IncludeLaunchDescription
from launch.launch_description_sources import PythonLaunchDescriptionSource
from launch.substitutions import LaunchConfiguration

from launch import LaunchDescription


def generate_launch_description() -> LaunchDescription:
    node = PythonLaunchDescriptionSource(str(Path(__file__).with_name("vmde.launch.py")))
    bag, rate = LaunchConfiguration("bag"), LaunchConfiguration("rate")
    # The delay lets the node load its networks and find the player's topics.
    play = ["ros2", "bag", "play", bag, "--rate", rate, "--delay", "5", "--clock", "100"]
    return LaunchDescription(
        [
            DeclareLaunchArgument("bag", description="The recording to play."),
            DeclareLaunchArgument("rate", default_value="1.0", description="Playback speed."),
            IncludeLaunchDescription(node, launch_arguments=[("use_sim_time", "true")]),
            ExecuteProcess(cmd=play, output="screen"),
        ]
    )
