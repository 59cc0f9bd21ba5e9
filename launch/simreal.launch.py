"""Runs pushing trials: ``ros2 launch simreal_ros simreal.launch.py backend:=gazebo``."""

import os
import posixpath
import shlex
import signal
from collections.abc import Callable
from functools import partial
from typing import TypeVar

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
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from simreal_ros.bringup import fleet, graph, isolation
from simreal_ros.bringup.settings import BACKENDS, TRACKERS, Settings
from simreal_ros.config import resources
from simreal_ros.config.rig import LANE_FRAME
from simreal_ros.errors import InputError, SimrealError
from simreal_ros.policies import catalog

Number = TypeVar("Number", int, float)

SWITCH = ["true", "false", "True", "False"]
# Name, default, choices, description.
ARGUMENTS = [
    ("backend", "builtin", list(BACKENDS), "What moves the box."),
    ("rig", "gym", None, "A bundled rig's name, or a rig file's path."),
    ("set", "", None, "Changes to the rig, such as 'world.friction=0.5 targets.max=1.5'."),
    ("trials", "", None, "How many trials; 30 if empty. With 0, targets come from the topic."),
    ("seed", "", None, "Seed of the targets and the world; a new one if empty."),
    ("calibration", "", None, "A saved calibration, or a run's folder, to start from."),
    ("source", "", None, "The table of frames that the replay backend plays."),
    ("tracker", "", ["", *TRACKERS], "What sees the box; if empty, aruco on an arm."),
    ("localiser", Settings.localiser, None, "The file of the learned tracker."),
    ("port", "", None, "The arm's serial port, for the hardware backend."),
    ("camera", "", None, "A USB camera's number or device; camera/image_raw if empty."),
    ("policy", catalog.DEFAULT, None, "A method, a saved policy, a run's folder or module:Class."),
    ("practice", "", None, "Pushes of the policy's own choice, before it aims."),
    ("frozen", "false", SWITCH, "Whether the policy stops learning once it aims."),
    ("min_chance", "0", None, "A strike that is less likely than this to hit is declined."),
    ("gate", "", None, "Freezes the policy, and ends the run once this success rate is settled."),
    ("explore", "false", SWITCH, "Whether the calibrator chooses pushes while that pays."),
    ("record", "true", SWITCH, "Whether to keep the bag, the calibration and the plot."),
    ("out", "", None, "The run's folder; a new one under runs/ if empty."),
    ("namespace", "", None, "The namespace of all nodes and topics."),
    ("robots", "", None, "Several robots side by side: a count, or names such as 'left,right'."),
    ("rviz", "false", SWITCH, "Whether to open RViz."),
    ("gui", "false", SWITCH, "Whether to open Gazebo's window."),
    ("rate", "", None, "Times real time; if empty, 1 with a window and otherwise flat out."),
]


def generate_launch_description() -> LaunchDescription:
    declared = [
        DeclareLaunchArgument(name, default_value=default, choices=choices, description=text)
        for name, default, choices, text in ARGUMENTS
    ]
    return LaunchDescription([*declared, OpaqueFunction(function=start)])


def start(context: LaunchContext) -> list[Action]:
    given = context.launch_configurations
    settings = read_settings(given)
    runs = (
        fleet.describe(settings, given["robots"]) if given["robots"] else [graph.describe(settings)]
    )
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
    if settings.backend == "ros2_control":  # the arm's own bring-up has a robot_state_publisher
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


def read_settings(given: dict[str, str]) -> Settings:
    def number(name: str, kind: Callable[[str], Number]) -> Number | None:
        try:
            return kind(given[name]) if given[name] else None
        except ValueError as error:
            wanted = "a whole number" if kind is int else "a number"
            raise InputError(f"'{name}' is '{given[name]}', not {wanted}") from error

    return Settings(
        backend=given["backend"],
        rig=given["rig"],
        overrides=tuple(shlex.split(given["set"])),
        trials=number("trials", int),
        seed=number("seed", int),
        calibration=given["calibration"],
        source=given["source"],
        tracker=given["tracker"],
        localiser=given["localiser"],
        port=given["port"],
        camera=given["camera"],
        policy=given["policy"],
        practice=number("practice", int),
        frozen=given["frozen"].lower() == "true",
        min_chance=number("min_chance", float) or 0.0,
        gate=number("gate", float),
        explore=given["explore"].lower() == "true",
        record=given["record"].lower() == "true",
        out=given["out"],
        namespace=given["namespace"],
        rate=number("rate", float),
        gui=given["gui"].lower() == "true",
        markers=given["rviz"].lower() == "true",
    )


class Ending:
    """A robot ends with its leader, and the launch with its last robot or its first dead node.

    Only an exception gives `ros2 launch` a failing status.
    """

    def __init__(self, runs: list[graph.Graph], gated: bool) -> None:
        self.nodes: dict[str, list[Action]] = {}
        self._running = {run.namespace for run in runs}
        self._verdicts = graph.VERDICT_STATUS.values() if gated else [0]
        self._unfit: list[str] = []

    def on_exit(
        self, run: graph.Graph, name: str, event: ProcessExited, context: LaunchContext
    ) -> Action | None:
        def fail(context: LaunchContext) -> None:
            expected = context.is_shutdown or run.namespace not in self._running
            if event.returncode > 0 or not expected:
                node = posixpath.join(run.namespace, name)[1:]
                raise SimrealError(f"the {node} node died (exit status {event.returncode})")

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
