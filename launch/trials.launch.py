"""Runs trials of your own task: ``ros2 launch simreal_ros trials.launch.py gate:=0.9``."""

import os
from contextlib import ExitStack

from launch import Action, LaunchContext, LaunchDescription
from launch.actions import LogInfo

from simreal_ros.common import requirements

with requirements.explained():
    from simreal_ros.ros.bringup import isolation, task_graph
    from simreal_ros.ros.bringup.graph import Graph, launch_namespace
    from simreal_ros.ros.bringup.task_graph import TaskOptions
    from simreal_ros.ros.support import launch_actions


def generate_launch_description() -> LaunchDescription:
    """An argument for each option of ``simreal trials``, and the same nodes."""
    return launch_actions.description(TaskOptions, describe)


def describe(context: LaunchContext, held: ExitStack) -> dict[Graph, list[Action]]:
    """Checks the arguments, and returns the graph."""
    given = context.launch_configurations
    values = TaskOptions.from_launch(given) | {"namespace": launch_namespace(given)}
    run = task_graph.describe(TaskOptions(**values), verdict_as_status=True)
    held.enter_context(isolation.claim_namespace(os.getenv("ROS_DOMAIN_ID", ""), run.namespace))
    return {run: [LogInfo(msg=f"recording to {run.folder.path}")]}
