"""Runs the vmde node on a camera and odometry."""

from pathlib import Path

from ament_index_python.packages import get_package_share_directory
from launch.actions import DeclareLaunchArgument, OpaqueFunction
from launch.conditions import IfCondition
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from launch import LaunchContext, LaunchDescription

CONFIG = Path(get_package_share_directory("vmde_ros"), "config")
# name: (default, description). An empty parameter leaves the value in params_file alone.
ARGUMENTS = {
    "image": ("image", "Image topic. One that ends in /compressed is read as JPEG or PNG."),
    "camera_info": ("", "CameraInfo topic; by default the one beside the image topic."),
    "odom": ("odom", "Odometry topic."),
    "scan": ("", "A 2-D LiDAR's LaserScan topic, as a witness of the scale."),
    "model": ("", "Model file from `vmde train`."),
    "image_transport": ("", "raw or compressed."),
    "params_file": (str(CONFIG / "vmde.yaml"), "The node's parameters."),
    "namespace": ("", "Give each camera's node its own."),
    "use_sim_time": ("", "true when a bag or a simulator publishes /clock."),
    "autostart": ("", "false leaves configuring and activating to a lifecycle manager."),
    "rviz": ("false", "Open RViz on the outputs."),
    "fixed_frame": ("base_link", "RViz's fixed frame. `odom` needs the odometry on /tf."),
    "respawn": ("false", "Start the node again if it exits."),
}
PARAMETER_TYPES = {"model": str, "image_transport": str, "use_sim_time": bool, "autostart": bool}


def nodes(context: LaunchContext) -> list[Node]:
    given = {name: context.launch_configurations[name] for name in ARGUMENTS}
    if not Path(given["params_file"]).is_file():
        raise FileNotFoundError(f"params_file {given['params_file']} does not exist.")
    camera, slash, _ = given["image"].removesuffix("/compressed").rpartition("/")
    parameters = {
        name: ParameterValue(given[name], value_type=str)
        if kind is str
        else IfCondition(given[name]).evaluate(context)
        for name, kind in PARAMETER_TYPES.items()
        if given[name]
    }
    if given["scan"]:
        parameters["use_scan"] = True
    vmde = Node(
        package="vmde_ros",
        executable="vmde_node",
        name="vmde",
        namespace=given["namespace"],
        parameters=[given["params_file"], parameters],
        remappings=[
            ("image", given["image"]),
            ("camera_info", given["camera_info"] or f"{camera}{slash}camera_info"),
            ("odom", given["odom"]),
            ("scan", given["scan"] or "scan"),
        ],
        respawn=IfCondition(given["respawn"]).evaluate(context),
        respawn_delay=2.0,
        output="screen",
    )
    rviz = Node(
        package="rviz2",
        executable="rviz2",
        namespace=given["namespace"],
        arguments=["-d", str(CONFIG / "vmde.rviz"), "-f", given["fixed_frame"]],
        parameters=[{"use_sim_time": parameters.get("use_sim_time", False)}],
        condition=IfCondition(given["rviz"]),
    )
    return [vmde, rviz]


def generate_launch_description() -> LaunchDescription:
    declarations = [
        DeclareLaunchArgument(name, default_value=default, description=description)
        for name, (default, description) in ARGUMENTS.items()
    ]
    return LaunchDescription([*declarations, OpaqueFunction(function=nodes)])
