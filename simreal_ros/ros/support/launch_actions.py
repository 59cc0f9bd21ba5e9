"""What the launch files share: their arguments, and the actions that start and stop a graph.

A launch file may be included. So it never shuts a launch down, but stops its own processes, and
launch ends by itself once nothing is left.
"""

import os
import posixpath
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from functools import partial

from launch import Action, LaunchContext, LaunchDescription
from launch.actions import (
    DeclareLaunchArgument,
    EmitEvent,
    GroupAction,
    IncludeLaunchDescription,
    OpaqueFunction,
    RegisterEventHandler,
    TimerAction,
)
from launch.event_handlers import OnShutdown
from launch.events.process import ProcessExited, ShutdownProcess
from launch.logging import get_logger
from launch_ros.actions import Node

from simreal_ros.common import paths
from simreal_ros.common.errors import SimrealError
from simreal_ros.common.options import OptionTable
from simreal_ros.ros.bringup.graph import Graph
from simreal_ros.ros.bringup.shutdown import ShutdownRules

LOG = get_logger(paths.PACKAGE)

Describe = Callable[[LaunchContext, ExitStack], Mapping[Graph, list[Action]]]


def description(table: type[OptionTable], describe: Describe) -> LaunchDescription:
    """Declares an argument for each option, and starts what ``describe`` makes of them.

    That returns each graph, with any other actions that end with it. The locks that it enters into
    the stack are held until the last node has ended.
    """

    def start(context: LaunchContext) -> list[Action]:
        with ExitStack() as held:
            try:
                runs = describe(context, held)
            except SimrealError as error:
                return fail(context, [str(error)])
            for note in (note for run in runs for note in run.notes):
                LOG.warning(note)
            return Robots(runs, held.pop_all()).actions

    declared = [
        DeclareLaunchArgument(name, default_value=default, choices=choices, description=text)
        for name, default, choices, text in table.launch_arguments()
    ]
    # The group keeps the defaults from the parent, and from `describe`, which has its own.
    return LaunchDescription([GroupAction(declared), OpaqueFunction(function=start)])


def is_included(context: LaunchContext, file: str) -> bool:
    """Whether the launch ``file`` is part of a larger launch.

    ``ros2 launch`` runs a description that does nothing but include the file it was given.
    """
    root = getattr(context.locals.event, "launch_description", LaunchDescription())
    match root.entities:
        case [IncludeLaunchDescription(launch_description_source=source)]:
            return os.path.realpath(str(source.location)) != os.path.realpath(file)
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

    def __init__(self, runs: Mapping[Graph, list[Action]], held: ExitStack) -> None:
        self._rules, self._held = ShutdownRules(list(runs)), held
        self._actions = {run: [*self._nodes(run), *others] for run, others in runs.items()}

    @property
    def actions(self) -> list[Action]:
        """The actions that start them all."""
        return [action for actions in self._actions.values() for action in actions]

    def _nodes(self, run: Graph) -> list[Action]:
        return [
            Node(
                package=paths.PACKAGE,
                executable=run.executable(name),
                name=name,
                namespace=run.namespace,
                parameters=[parameters],
                remappings=run.remappings,
                additional_env=run.environment,
                output="screen",
                output_format=f"[{posixpath.join(run.namespace, name)[1:]}] {{line}}",
                sigterm_timeout=str(run.grace(name)),
                on_exit=partial(self._on_exit, run, name),
            )
            for name, parameters in run.nodes.items()
        ]

    def _on_exit(
        self, run: Graph, name: str, event: ProcessExited, context: LaunchContext
    ) -> Action:
        status = event.returncode
        if warning := run.warning_after(name, status):
            LOG.error(warning)
        judge = OpaqueFunction(function=self._judge, args=[run, name, status])
        # A terminal's Ctrl-C may end a node before launch has heard of it.
        return judge if status or context.is_shutdown else after(0.5, judge)

    def _judge(self, context: LaunchContext, run: Graph, name: str, status: int) -> list[Action]:
        known = len(self._rules.failures)
        stopped = self._rules.exited(run, name, status, context.is_shutdown)
        own = [action for one in stopped for action in self._actions[one]]
        actions: list[Action] = [EmitEvent(event=ShutdownProcess(process_matcher=own.__contains__))]
        if failures := self._rules.failures[known:]:
            actions += fail(context, failures)
        if self._rules.over:
            self._held.close()
        return actions
