"""The one table of run options, and how an option is declared, parsed and checked.

The flags of ``simreal run``, the launch arguments and the nodes' parameters all come from
``RunOptions``. A new field there gives all three, with their range check, and a node that it names
reads it from ``self.options``.
"""

import shlex
import typing
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields
from typing import Any, NamedTuple

from simreal_ros.common.errors import InputError
from simreal_ros.pushing.backends import BACKENDS, TRACKERS

_EVERY_NODE = "*"
_ORCHESTRATORS = ("trials", "player")
_TRUTHS = ("true", "false", "True", "False", "1", "0")  # those that launch's conditions take


@dataclass(frozen=True)
class Option:
    """One run option, under its three names.

    Each of those follows from ``name`` unless it is given, and an empty one means that there is
    none.

    Attributes:
        name: The field of ``RunOptions``.
        kind: The type of its value.
        flag: Its name for ``simreal run``.
        argument: Its name for ``ros2 launch``.
        parameter: Its name for the nodes.
        limits: The least and the greatest value of a number.
        nodes: The nodes that get it as a parameter.
        alone: For any of those, another default for when that node is started by itself.
    """

    name: str
    kind: type
    default: Any
    help: str
    flag: str
    argument: str
    parameter: str
    limits: tuple[float, float] = (0, 0)
    choices: Iterable[str] = ()
    metavar: str | None = None
    nodes: tuple[str, ...] = ()
    alone: Mapping[str, Any] = field(default_factory=dict)

    def is_for(self, node: str) -> bool:
        """Whether ``node`` gets this option as a parameter."""
        return node in self.nodes or _EVERY_NODE in self.nodes

    def default_for(self, node: str) -> Any:
        """The default of the node's parameter. That cannot be unset, so None becomes a zero."""
        if self.kind is tuple:
            return [""]  # an empty list would have no type
        return self.alone.get(node, self.kind() if self.default is None else self.default)

    def check(self, value: Any) -> None:
        """Raises ``InputError`` if a number is outside the limits."""
        low, high = self.limits
        if self.kind in (int, float) and value is not None and not low <= value <= high:
            raise InputError(f"'{self.name}' is {value}, and must be from {low} to {high}")

    def to_text(self, value: Any) -> str:
        """The value as a launch argument. None is empty."""
        if value is None:
            return ""
        if self.kind is bool:
            return str(value).lower()
        return shlex.join(value) if self.kind is tuple else str(value)

    def from_text(self, text: str) -> Any:
        """The value in a launch argument. Raises ``InputError`` if it is of the wrong kind."""
        if self.kind is bool:
            return text.lower() in ("true", "1") if text else self.default
        if not text and self.kind is not str:
            return self.default
        try:
            return tuple(shlex.split(text)) if self.kind is tuple else self.kind(text)
        except ValueError as error:
            wanted = {int: "a whole number", float: "a number"}.get(self.kind, "properly quoted")
            raise InputError(f"'{self.argument}' is '{text}', not {wanted}") from error


def typed_like(default: Any, name: str, value: Any) -> Any:
    """A parameter's value in the type of its ``default``, or else an ``InputError``.

    YAML has its own idea of the type: 1 is no float, and one entry is no list.
    """
    if isinstance(default, list):
        value = [value] if isinstance(value, str) else value or default
        if isinstance(value, list) and all(isinstance(entry, str) for entry in value):
            return value
    elif type(value) is type(default) or (type(value), type(default)) == (int, float):
        return type(default)(value)
    wanted = {
        bool: "true or false",
        int: "a whole number",
        float: "a number",
        str: "text: put it in quotes",
        list: "a list of texts",
    }
    raise InputError(f"the parameter '{name}' is {value!r}, and must be {wanted[type(default)]}")


def option(default: Any, help: str, **details: Any) -> Any:
    """A dataclass field that is an option. ``details`` are fields of ``Option``."""
    return field(default=default, metadata={"help": help, **details})


def _options_of(table: type) -> dict[str, Option]:
    """The options of a dataclass by name. Each has its field's type, less any ``| None``."""
    hints, found = typing.get_type_hints(table), {}
    for entry in fields(table):
        name, hint = entry.name, hints[entry.name]
        kind = tuple if typing.get_origin(hint) is tuple else (*typing.get_args(hint), hint)[0]
        names = {"flag": "--" + name.replace("_", "-"), "argument": name, "parameter": name}
        found[name] = Option(name, kind, entry.default, **{**names, **entry.metadata})
    return found


@dataclass(frozen=True)
class RunOptions:
    """The values of all options of a run. Each field's help text says what it means."""

    backend: str = option(
        "builtin", "What moves the box.", choices=BACKENDS, nodes=(*_ORCHESTRATORS, "simulator")
    )
    rig: str = option(
        "gym",
        "The arm, the lane and the box: a bundled rig's name, or a rig file.",
        nodes=(_EVERY_NODE,),
    )
    overrides: tuple[str, ...] = option(
        (),
        "Changes to the rig, each as in world.friction=0.5.",
        flag="--set",
        argument="set",
        parameter="set",
        metavar="KEY=VALUE",
        nodes=(_EVERY_NODE,),
    )
    model: str = option(
        "", "Your own MJCF, SDF or URDF, as the world of a backend that runs it.", metavar="FILE"
    )
    trials: int | None = option(
        None,
        "How many trials: 30 by default, and more for a gate. With 0, targets come from the topic.",
        limits=(0, 10**9),
        nodes=_ORCHESTRATORS,
        alone={"trials": 30},
    )
    seed: int | None = option(
        None,
        "Seed of the targets and the simulated world. A run draws a new one by default.",
        limits=(0, 2**63 - 1),
        nodes=(*_ORCHESTRATORS, "policy", "simulator", "emulator"),
    )
    calibration: str = option(
        "",
        "A saved calibration, or a run's folder, to start from.",
        metavar="FILE",
        nodes=(*_ORCHESTRATORS, "calibrator", "policy", "recorder"),
    )
    source: str = option(
        "", "The table of frames that the replay backend plays.", flag="", nodes=("player",)
    )
    tracker: str | None = option(
        None, "What sees the box: aruco by default on an arm.", choices=TRACKERS, nodes=("tracker",)
    )
    localiser: str = option(
        "localiser.npz",
        "The learned tracker's file.",
        metavar="FILE",
        nodes=("tracker",),
        alone={"tracker": ""},
    )
    port: str = option("", "The arm's serial port, such as /dev/ttyACM0.")
    camera: str = option("", "A USB camera's number or device; camera/image_raw by default.")
    policy: str = option(
        "calibrated",
        "A method, a saved policy, a run's folder or module:Class.",
        nodes=(*_ORCHESTRATORS, "policy"),
        alone=dict.fromkeys(_ORCHESTRATORS, ""),
    )
    practice: int | None = option(
        None,
        "How many practice pushes the policy makes before it aims at targets.",
        limits=(0, 10**9),
        nodes=("policy",),
    )
    frozen: bool = option(False, "Stop the policy's learning once it aims.", nodes=("policy",))
    min_chance: float = option(
        0.0,
        "Decline a strike whose chance of hitting is below this.",
        limits=(0, 1),
        nodes=("policy",),
    )
    gate: float | None = option(
        None,
        "Freeze the policy, and run until its success rate is shown to be above or below this.",
        limits=(0, 1),
        nodes=_ORCHESTRATORS,
    )
    explore: bool = option(
        False, "Let the calibrator choose informative pushes while they help.", nodes=("policy",)
    )
    reset: str = option(
        "hand",
        "Who puts the box back: a hand, or the arm by slow pushing.",
        choices=("hand", "arm"),
        nodes=("trials", "driver", "simulator", "emulator", "tracker"),
    )
    resume: str = option("", "An interrupted run's folder, to carry that run on.", metavar="RUN")
    dashboard: bool = option(False, "Serve a live page of the run.")
    dashboard_address: str = option(
        "127.0.0.1", "Where that page listens.", metavar="HOST[:PORT]", nodes=("dashboard",)
    )
    record: bool = option(True, "Record the run into a folder.", flag="")
    no_report: bool = option(
        False,
        "Draw no plot and no report as the run ends. `simreal report` can make one later.",
        nodes=("recorder",),
    )
    out: str = option(
        "",
        "The run's folder; a new one under runs/ by default.",
        metavar="DIR",
        nodes=("recorder",),
    )
    namespace: str = option("", "The ROS namespace of all nodes and topics.")
    robots: str = option("", "Several robots: a count, or names such as 'left,right'.", flag="")
    markers: bool = option(
        False, "Publish markers for RViz, which launch also opens.", argument="rviz"
    )
    gui: bool = option(False, "Open the simulator's own window.", nodes=("simulator",))
    rate: float | None = option(
        None,
        "Simulated seconds a second, or 0 for as fast as possible. By default 1 if it is watched.",
        limits=(0, 1000),
        nodes=("simulator", "player"),
        alone={"simulator": 1.0, "player": 1.0},
    )
    peer_timeout: int = option(
        10, "Seconds of a node's silence that end the run.", limits=(2, 86400), nodes=(_EVERY_NODE,)
    )
    use_sim_time: bool | None = option(
        None, "Keep the time of /clock. By default a simulator publishes it, and an arm has none."
    )
    params_file: str = option(
        "", "A ROS parameter file. An argument that is given wins over it.", flag=""
    )
    domain: int | None = option(
        None,
        "The ROS domain, on loopback. By default an unused one, or yours for a real arm.",
        limits=(0, 232),
        argument="",
    )
    network: bool = option(False, "Let other computers reach the nodes of a real arm over ROS.")

    def check(self) -> None:
        """Raises ``InputError`` if a number is outside its limits."""
        for name, entry in OPTIONS.items():
            entry.check(getattr(self, name))

    def parameters_for(self, node: str) -> dict[str, Any]:
        """The options that ``node`` gets, as ROS parameters.

        What is unset is left out, as is an empty list: it has no type, so ROS refuses it.
        """
        return {
            entry.parameter: list(value) if entry.kind is tuple else entry.kind(value)
            for name, entry in OPTIONS.items()
            if entry.is_for(node) and (value := getattr(self, name)) not in (None, ())
        }


OPTIONS = _options_of(RunOptions)


class LaunchArgument(NamedTuple):
    """What ``DeclareLaunchArgument`` needs to know of an option."""

    name: str
    default: str
    choices: list[str] | None
    description: str


def launch_arguments() -> list[LaunchArgument]:
    """The launch file's arguments: one for each option that has a name there."""
    arguments = []
    for entry in (entry for entry in OPTIONS.values() if entry.argument):
        default = entry.to_text(entry.default)
        choices = list(_TRUTHS if entry.kind is bool else entry.choices)
        if choices and default not in choices:
            choices.append(default)
        arguments.append(LaunchArgument(entry.argument, default, choices or None, entry.help))
    return arguments


def from_launch(given: Mapping[str, str]) -> dict[str, Any]:
    """The values of those options that are among the launch arguments, from their text."""
    return {
        name: entry.from_text(given[entry.argument])
        for name, entry in OPTIONS.items()
        if entry.argument in given
    }
