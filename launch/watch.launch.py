"""Watches a working robot for drift: ``ros2 launch simreal_ros watch.launch.py model:=FOLDER``."""

from contextlib import ExitStack

from launch import Action, LaunchContext, LaunchDescription

from simreal_ros.common import requirements

with requirements.explained():
    from simreal_ros.ros.bringup import watch_graph
    from simreal_ros.ros.bringup.graph import Graph, launch_namespace
    from simreal_ros.ros.support import launch_actions
    from simreal_ros.sysid.drift.options import WatchOptions


def generate_launch_description() -> LaunchDescription:
    """An argument for each option of a watch, and its nodes."""
    return launch_actions.description(WatchOptions, describe)


def describe(context: LaunchContext, _: ExitStack) -> dict[Graph, list[Action]]:
    """Checks the arguments, and returns the graph."""
    given = WatchOptions.from_launch(context.launch_configurations)
    given["namespace"] = launch_namespace(context.launch_configurations)
    return {watch_graph.describe(WatchOptions(**given)): []}
