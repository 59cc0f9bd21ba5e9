"""Runs pushing trials: ``ros2 launch simreal_ros simreal.launch.py backend:=gazebo``."""

from contextlib import ExitStack

from ament_index_python.packages import get_packages_with_prefixes
from launch import Action, LaunchContext, LaunchDescription
from launch.actions import (
    ExecuteProcess,
    LogInfo,
)
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from simreal_ros.common import paths, requirements

with requirements.explained():
    from simreal_ros.pushing.options import RunOptions
    from simreal_ros.ros.bringup import ros2_launch
    from simreal_ros.ros.bringup.box_graph import BoxGraph
    from simreal_ros.ros.support import launch_actions


def generate_launch_description() -> LaunchDescription:
    """An argument for each run option, and the nodes that follow from them."""
    return launch_actions.description(RunOptions, describe)


def describe(context: LaunchContext, held: ExitStack) -> dict[BoxGraph, list[Action]]:
    """Checks the arguments, and returns the graph of every robot."""
    included = launch_actions.is_included(context, __file__)
    settings, notes = ros2_launch.read_arguments(context.launch_configurations, included)
    runs = ros2_launch.describe_robots(settings, included, held)
    for note in notes:
        launch_actions.LOG.warning(note)
    return {run: displays(run) for run in runs}


def displays(run: BoxGraph) -> list[Action]:
    """What only shows the run, so that the trials can do without it."""
    actions: list[Action] = [
        ExecuteProcess(cmd=command, name=name, additional_env=run.environment, output="screen")
        for name, command in run.windows.items()
    ]
    if not run.settings.chosen_backend.controller:  # whose own bring-up has one
        description = ParameterValue(run.rig.urdf, value_type=str)
        actions.append(helper(run, "robot_state_publisher", {"robot_description": description}, []))
    if run.settings.markers:
        actions.append(helper(run, "rviz2", {}, ["-d", str(paths.share() / "config/simreal.rviz")]))
    if run.keeps_to_loopback:
        actions.append(LogInfo(msg="only this computer can reach the arm: network:=true opens it"))
    if run.folder:
        actions.append(LogInfo(msg=f"seed {run.seed}, recording to {run.folder.path}"))
    return actions


def helper(
    run: BoxGraph, package: str, parameters: dict[str, object], arguments: list[str]
) -> Action:
    """A node of another package, if that is installed."""
    if package not in get_packages_with_prefixes():
        return LogInfo(msg=f"{package} is not installed, so the run goes on without it")
    return Node(
        package=package,
        executable=package,
        namespace=run.namespace,
        arguments=arguments,
        parameters=[{"use_sim_time": run.settings.on_sim_time, **parameters}],
        remappings=run.remappings,
    )
