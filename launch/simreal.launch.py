"""Runs pushing trials: ``ros2 launch simreal_ros simreal.launch.py backend:=gazebo``.

It may be included. It never shuts a launch down, but stops its own processes, and launch ends by
itself once nothing is left.
"""

import os
import posixpath
from contextlib import ExitStack
from functools import partial

from ament_index_python.packages import get_packages_with_prefixes
from launch import Action, LaunchContext, LaunchDescription
from launch.actions import (
    DeclareLaunchArgument,
    EmitEvent,
    ExecuteProcess,
    GroupAction,
    IncludeLaunchDescription,
    LogInfo,
    OpaqueFunction,
    RegisterEventHandler,
    TimerAction,
)
from launch.event_handlers import OnShutdown
from launch.events.process import ProcessExited, ShutdownProcess
from launch.logging import get_logger
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from simreal_ros.common import paths, requirements
from simreal_ros.common.errors import SimrealError

with requirements.explained():
    from simreal_ros.pushing import options
    from simreal_ros.ros.bringup import graph, ros2_launch
    from simreal_ros.ros.bringup.ros2_launch import ShutdownRules

LOG = get_logger(paths.PACKAGE)


def generate_launch_description() -> LaunchDescription:
    """Declares an argument for each run option, and defers all else to ``start``."""
    declared = [
        DeclareLaunchArgument(name, default_value=default, choices=choices, description=text)
        for name, default, choices, text in options.launch_arguments()
    ]
    # The group keeps the defaults from the parent, and from `start`, which has its own.
    return LaunchDescription([GroupAction(declared), OpaqueFunction(function=start)])


def start(context: LaunchContext) -> list[Action]:
    """Checks the arguments, and returns the processes of every robot."""
    with ExitStack() as held:
        try:
            included = is_included(context)
            settings, notes = ros2_launch.read_arguments(context.launch_configurations, included)
            runs = ros2_launch.describe_robots(settings, included, held)
        except SimrealError as error:
            return fail(context, [str(error)])
        for note in (*notes, *(note for run in runs for note in run.notes)):
            LOG.warning(note)
        return Robots(runs, held.pop_all()).actions


def is_included(context: LaunchContext) -> bool:
    """Whether this file is part of a larger launch.

    ``ros2 launch`` runs a description that does nothing but include the file it was given.
    """
    root = getattr(context.locals.event, "launch_description", LaunchDescription())
    match root.entities:
        case [IncludeLaunchDescription(launch_description_source=source)]:
            return os.path.realpath(source.location) != os.path.realpath(__file__)
    return True


def fail(context: LaunchContext, failures: list[str]) -> list[Action]:
    """Logs the failures, and makes the launch end with a failing status.

    Only an exception does that, so one is raised when the launch ends anyway.
    """

    def throw(_: LaunchContext) -> None:
        raise SimrealError("; ".join(failures))

    for failure in failures:
        LOG.error(failure)
    # The timer lets every other handler hear of the shutdown first.
    last = after(0.0, OpaqueFunction(function=throw))
    return [last if context.is_shutdown else RegisterEventHandler(OnShutdown(on_shutdown=[last]))]


def after(seconds: float, action: Action) -> Action:
    """Delays an action, even through a shutdown."""
    return TimerAction(period=seconds, actions=[action], cancel_on_shutdown=False)


class Robots:
    """The processes of one launch's robots. What is ``held`` is let go when the last node ends."""

    def __init__(self, runs: list[graph.Graph], held: ExitStack) -> None:
        self._rules, self._held = ShutdownRules(runs), held
        self._actions = {run: [*self._nodes(run), *displays(run)] for run in runs}

    @property
    def actions(self) -> list[Action]:
        """The actions that start them all."""
        return [action for actions in self._actions.values() for action in actions]

    def _nodes(self, run: graph.Graph) -> list[Action]:
        return [
            Node(
                package=paths.PACKAGE,
                executable=name,
                name=name,
                namespace=run.namespace,
                parameters=[parameters],
                remappings=run.remappings,
                additional_env=run.environment,
                output="screen",
                output_format=f"[{posixpath.join(run.namespace, name)[1:]}] {{line}}",
                sigterm_timeout=str(graph.grace(name)),
                on_exit=partial(self._on_exit, run, name),
            )
            for name, parameters in run.nodes.items()
        ]

    def _on_exit(
        self, run: graph.Graph, name: str, event: ProcessExited, context: LaunchContext
    ) -> Action:
        status = event.returncode
        if warning := graph.warning_after(run.settings.chosen_backend, name, status):
            LOG.error(warning)
        judge = OpaqueFunction(function=self._judge, args=[run, name, status])
        # A terminal's Ctrl-C may end a node before launch has heard of it.
        return judge if status or context.is_shutdown else after(0.5, judge)

    def _judge(
        self, context: LaunchContext, run: graph.Graph, name: str, status: int
    ) -> list[Action]:
        known = len(self._rules.failures)
        stopped = self._rules.exited(run, name, status, context.is_shutdown)
        own = [action for one in stopped for action in self._actions[one]]
        actions: list[Action] = [EmitEvent(event=ShutdownProcess(process_matcher=own.__contains__))]
        if failures := self._rules.failures[known:]:
            actions += fail(context, failures)
        if self._rules.over:
            self._held.close()
        return actions


def displays(run: graph.Graph) -> list[Action]:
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
    run: graph.Graph, package: str, parameters: dict[str, object], arguments: list[str]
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
