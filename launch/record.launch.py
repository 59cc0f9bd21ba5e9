"""Records a motion: ``ros2 launch simreal_ros record.launch.py model:=FILE table:=FILE``."""

import os
from contextlib import ExitStack

from launch import Action, LaunchContext, LaunchDescription
from launch.actions import LogInfo

from simreal_ros.common import requirements

with requirements.explained():
    from simreal_ros.drivers.playback.options import RecordOptions
    from simreal_ros.ros.bringup import isolation, record_graph
    from simreal_ros.ros.bringup.graph import Graph, launch_namespace
    from simreal_ros.ros.support import launch_actions


def generate_launch_description() -> LaunchDescription:
    """An argument for each option of ``simreal record``, and the nodes that follow from them."""
    return launch_actions.description(RecordOptions, describe)


def describe(context: LaunchContext, held: ExitStack) -> dict[Graph, list[Action]]:
    """Checks the arguments and the motion, and returns the graph."""
    given = {name: text for name, text in context.launch_configurations.items() if text != ""}
    options = RecordOptions(
        **RecordOptions.from_launch(given) | {"namespace": launch_namespace(given)}
    )
    # In a larger launch, an Enter may be meant for another arm. So it only ever stops this one.
    console = {"shared_keyboard": launch_actions.is_included(context, __file__)}
    graph = record_graph.describe(options, held, console)
    assert graph.folder is not None
    domain = (os.environ | graph.environment).get("ROS_DOMAIN_ID", "")
    held.enter_context(isolation.claim_namespace(domain, graph.namespace))
    return {graph: [LogInfo(msg=f"ROS_DOMAIN_ID={domain or 0}, recording to {graph.folder.path}")]}
