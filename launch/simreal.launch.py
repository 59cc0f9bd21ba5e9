"""Runs pushing trials: ``ros2 launch simreal_ros simreal.launch.py backend:=gazebo``."""

import os
import posixpath
import signal
from functools import partial

from ament_index_python.packages import get_packages_with_prefixes
from launch import Action, LaunchContext, LaunchDescription
from launch.actions import (
    DeclareLaunchArgument,
    EmitEvent,
    ExecuteProcess,
    LogInfo,
    OpaqueFunction,
    Shutdown,
    TimerAction,
)
from launch.events.process import ProcessExited, SignalProcess
from launch.logging import get_logger
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from simreal_ros.bringup import backend_nodes, fleet, graph, isolation
from simreal_ros.bringup.settings import Settings
from simreal_ros.config import options, resources
from simreal_ros.config.rig import LANE_FRAME
from simreal_ros.errors import SimrealError
from simreal_ros.evaluation.gate import EXIT_STATUS


def generate_launch_description() -> LaunchDescription:
    declared = [
        DeclareLaunchArgument(name, default_value=default, choices=choices, description=text)
        for name, default, choices, text in options.launch_arguments()
    ]
    return LaunchDescription([*declared, OpaqueFunction(function=start)])


def start(context: LaunchContext) -> list[Action]:
    settings = Settings(**options.from_launch(context.launch_configurations))
    runs = fleet.describe(settings) if settings.robots else [graph.describe(settings)]
    ending = Ending(runs, gated=settings.gate is not None)
    return [action for run in runs for action in start_robot(run, settings, ending)]


def start_robot(run: graph.Graph, settings: Settings, ending: "Ending") -> list[Action]:
    claim = isolation.claim_namespace(os.environ.get("ROS_DOMAIN_ID", ""), run.namespace)
    claim.detach()  # so it stays open for as long as this process lives
    actions: list[Action] = [
        Node(
            package=resources.PACKAGE,
            executable=name,
            name=name,
            namespace=run.namespace,
            parameters=[parameters],
            remappings=graph.REMAPPINGS,
            additional_env=run.environment,
            output="screen",
            output_format=f"[{posixpath.join(run.namespace, name)[1:]}] {{line}}",
            sigterm_timeout=str(graph.grace(name)),
            on_exit=partial(ending.on_exit, run, name),
        )
        for name, parameters in run.nodes.items()
    ]
    ending.nodes[run.namespace] = list(actions)
    actions += [
        ExecuteProcess(cmd=command, name=name, additional_env=run.environment, output="screen")
        for name, command in run.windows.items()
    ]
    if settings.chosen_backend.controller:  # its own bring-up has a robot_state_publisher
        lane = dict(zip("xyz", run.rig.lane.origin, strict=True)) | {"yaw": run.rig.lane.heading}
        frames = {"frame-id": run.rig.base_link, "child-frame-id": LANE_FRAME}
        arguments = [
            part for key, value in (lane | frames).items() for part in (f"--{key}", str(value))
        ]
        actions.append(helper(run, "tf2_ros/static_transform_publisher", {}, arguments))
    else:
        description = ParameterValue(run.rig.robot_description(), value_type=str)
        actions.append(helper(run, "robot_state_publisher", {"robot_description": description}, []))
    if settings.markers:
        actions.append(
            helper(run, "rviz2", {}, ["-d", str(resources.share() / "config/simreal.rviz")])
        )
    if run.folder:
        actions.append(LogInfo(msg=f"seed {run.seed}, recording to {run.folder.path}"))
    return actions


class Ending:
    """A robot ends with its leader, and the launch with its last robot or its first dead node.

    Only an exception gives `ros2 launch` a failing status.
    """

    def __init__(self, runs: list[graph.Graph], gated: bool) -> None:
        self.nodes: dict[str, list[Action]] = {}
        self._running = {run.namespace for run in runs}
        self._verdicts = [status.node for status in EXIT_STATUS.values()] if gated else [0]
        self._unfit: list[str] = []

    def on_exit(
        self, run: graph.Graph, name: str, event: ProcessExited, context: LaunchContext
    ) -> Action | None:
        def fail(context: LaunchContext) -> None:
            expected = context.is_shutdown or run.namespace not in self._running
            if event.returncode > 0 or not expected:
                node = posixpath.join(run.namespace, name)[1:]
                raise SimrealError(f"the {node} node died (exit status {event.returncode})")

        if warning := backend_nodes.warning_after(name, event.returncode):
            get_logger(posixpath.join(run.namespace, name)[1:]).error(warning)
        if name == run.leader and event.returncode in self._verdicts and not context.is_shutdown:
            return self._finish(run, passed=not event.returncode)
        if event.returncode or context.is_shutdown:
            return OpaqueFunction(function=fail)
        # A terminal's Ctrl-C may end a node before launch has heard of it.
        return TimerAction(period=0.5, actions=[OpaqueFunction(function=fail)])

    def _finish(self, run: graph.Graph, passed: bool) -> Action:
        def refuse(_: LaunchContext) -> None:
            raise SimrealError(f"the gate was not passed in {', '.join(self._unfit)}")

        self._running.remove(run.namespace)
        self._unfit += [] if passed else [run.namespace]
        if self._running:
            own = self.nodes[run.namespace].__contains__
            return EmitEvent(event=SignalProcess(signal_number=signal.SIGINT, process_matcher=own))
        if self._unfit:
            return OpaqueFunction(function=refuse)
        return Shutdown(reason="the trials are done")


def helper(
    run: graph.Graph, program: str, parameters: dict[str, object], arguments: list[str]
) -> Action:
    """A node of another package that only shows the run, so that the trials can do without it."""
    package, _, executable = program.partition("/")
    if package not in get_packages_with_prefixes():
        return LogInfo(msg=f"{package} is not installed, so the run goes on without it")
    return Node(
        package=package,
        executable=executable or package,
        namespace=run.namespace,
        arguments=arguments,
        parameters=[{"use_sim_time": run.use_sim_time, **parameters}],
        remappings=graph.REMAPPINGS,
    )
