"""What a description's gz_ros2_control plugin runs with, and where a new gain is written for it.

The plugin reads its gain from its own element, and then as a parameter of the node
``gz_ros_control``, which holds over that. The rate is the controller manager's ``update_rate``.
"""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Real
from pathlib import Path
from xml.sax.saxutils import escape

import numpy as np

from simreal_ros.common import documents, paths
from simreal_ros.common.errors import InputError, listed
from simreal_ros.data.recording import Interface
from simreal_ros.engines.gazebo.controller import ControlLoop
from simreal_ros.engines.gazebo.ros_parameters import ParameterFiles
from simreal_ros.engines.gazebo.sdf import ModelInstance
from simreal_ros.engines.model_files import ModelEdits, ModelFiles
from simreal_ros.engines.parameters import Parameter, ParameterSet, Values
from simreal_ros.engines.xml_edits import XmlDocument, XmlNode

GAIN = "position_proportional_gain"
OVERLAY = "gz_ros2_control.yaml"
_DEFAULT_GAIN, _LEAST_GAIN = "0.1", 1e-4
_FASTEST = 100_000  # Hz
_PLUGINS = ("GazeboSimROS2ControlPlugin", "IgnitionROS2ControlPlugin")
_LIBRARY = re.compile("(gz|ign)_ros2_control-system")
_JOINT_LISTS = ("command_joints", "joints", "dof_names", "joint")  # as controllers name them
_TAKES_NO_POSITIONS = re.compile("Broadcaster|JointGroup(Velocity|Effort)")
_HARDWARE = ("gz_ros2_control/GazeboSimSystem", "ign_ros2_control/IgnitionSystem")
_FIND = re.compile(r"^(?:file://)?\$\(find(?:-pkg-share)? +([^\s)]+) *\)")
_NAME_THEM = "Name the controllers' YAML with --controllers, or give its rate with --update-rate"


@dataclass(frozen=True)
class LaunchArguments:
    """What a launch file would add to a description: the options of ``identify`` of these names.

    Raises:
        InputError: ``update_rate`` is no rate that a controller manager takes.
    """

    controllers: Sequence[Path] = ()
    update_rate: int | None = None
    xacro_args: Mapping[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        rate = self.update_rate
        if rate is not None and not (isinstance(rate, Real) and rate in range(1, _FASTEST + 1)):
            raise InputError(f"--update-rate is a whole number from 1 to {_FASTEST}, not {rate!r}")

    def __bool__(self) -> bool:
        return bool(self.controllers or self.update_rate or self.xacro_args)


def plugins_in(node: XmlNode) -> list[XmlNode]:
    """The gz_ros2_control plugins under an element."""
    return list(filter(_is_the_plugin, node.below("plugin")))


def plugins_of(model: ModelInstance) -> list[XmlNode]:
    """The gz_ros2_control plugins that drive a model's own joints."""
    return list(filter(_is_the_plugin, model.plugins))


def _is_the_plugin(node: XmlNode) -> bool:
    """Without a name, Gazebo takes the one system in the library."""
    library = _LIBRARY.search(node.attributes.get("filename", ""))
    return node.name.endswith(_PLUGINS) if node.name else bool(library)


def state_gain(document: XmlDocument, plugin: XmlNode, gain: float) -> None:
    """Write a gain into a plugin's element, ahead of any that xacro makes: the first holds."""
    markup = f"<{GAIN}>{gain_text(gain)}</{GAIN}>"
    for stated in plugin.below(GAIN):
        document.set_text(stated, gain_text(gain))
    makers = [one for one in plugin.children if one.tag == GAIN or one.tag.startswith("xacro:")]
    if not makers:
        document.add_line(plugin, markup)
    elif makers[0].tag != GAIN:
        before = document.content[: makers[0].start]
        document.replace(len(before), len(before), markup + before[len(before.rstrip()) :].decode())


def gain_text(gain: float) -> str:
    """A gain with a decimal point, without which ROS takes it for an integer, and drops it."""
    return np.format_float_positional(gain, 5, fractional=False, trim="0")


class ControlPlugin(ParameterSet):
    """A robot's gz_ros2_control plugin. Its one parameter is the gain that all joints share.

    Attributes:
        node: Its element.
        loop: Its law, with the description's own gain.
        stated_gain: The gain in the parameter files, if they have one.
        stated_rate: The rate in them, likewise.
        notes: For the user.

    Raises:
        InputError: Its gain or its rate cannot be read.
    """

    def __init__(
        self, files: ModelFiles, robot: XmlNode, node: XmlNode, launch: LaunchArguments
    ) -> None:
        self.node, self._robot, self._launch, self.notes = node, robot, launch, list[str]()
        self._source = files.owner(node)
        self._named = {one: self._found(one) for one in node.all("parameters")}
        self._files = [Path(file).absolute() for file in launch.controllers]
        read = self._files or [file for file in self._named.values() if file]
        self._stated = ParameterFiles(read)
        namespace = f"/{node.value('ros', 'namespace').strip('/')}".rstrip("/")
        name = f"{namespace}/{node.value('controller_manager_name', default='controller_manager')}"
        self._manager = manager = self._stated.of(name)
        self.stated_gain = self._stated.of(f"{namespace}/gz_ros_control").get(GAIN)
        self.stated_rate = manager.get("update_rate")
        self._rate_key = self.stated_rate.key if self.stated_rate else name
        limiter = manager.get("enforce_command_limits")
        self.loop = ControlLoop(
            self._gain(),
            int(launch.update_rate or self._rate(name, read)),
            bool(limiter and limiter.text.lower() in ("true", "yes", "on", "y")),
        )
        self.notes += self._unread_gains()

    def check(self, joint: str, interface: Interface) -> None:
        """Raise ``InputError`` unless such commands reach a joint by the plugin's own law."""
        way_out = "For the robot's own dynamics, use --engine mujoco"
        if not self.lists(joint):
            raise InputError(
                f"'{joint}' has commands, but {self._source.name} has it in no <ros2_control>, so "
                f"gz_ros2_control does not drive it. Add it there. {way_out}"
            )
        for system, entry in self._entries(joint):
            if (hardware := system.value("hardware", "plugin")) not in _HARDWARE:
                raise InputError(
                    f"the hardware of '{joint}' is '{hardware}', whose law in Gazebo is not known: "
                    f"only that of {_HARDWARE[0]} is. {way_out}"
                )
            if system.attributes.get("rw_rate", "0") not in ("0", str(self.loop.rate)):
                raise InputError(f"'{joint}' has an rw_rate, which is not replayed. {way_out}")
            taken = [one.name for one in entry.all("command_interface")]
            if interface is Interface.POSITION:
                taken = self._sent_by_controllers(joint) or taken
            if (kind := interface.value) not in taken:
                raise InputError(
                    f"the recorded commands of '{joint}' are of {kind}, but in Gazebo it gets "
                    f"{listed(taken) if taken else 'none'}. A controller's loop between the two "
                    f"is not replayed: give it the {kind} interface. {way_out}"
                )

    def lists(self, joint: str) -> bool:
        """Whether it drives a joint. An SDF may leave ``<ros2_control>`` to the robot's URDF."""
        return not self._robot.at("ros2_control") or any(self._entries(joint))

    def frees(self, mimic: str) -> bool:
        """Whether ``<ros2_control>`` keeps a joint from following its leader."""
        switches = (entry.attributes.get("mimic", "") for _, entry in self._entries(mimic))
        return "false" in map(str.lower, switches)

    def offer_gain(self, joint: str) -> None:
        """Make the gain a parameter, since this joint takes positions. Beyond 1 it overshoots."""
        gain = self.loop.gain
        found = Parameter(f"gz_ros2_control.{GAIN}", "gain", joint, gain, 0, 0)
        self.parameters = [found.within(min(_LEAST_GAIN, gain), 1.0)]

    def loop_with(self, values: Values) -> ControlLoop:
        """Its law with any gain among ``values``."""
        return self.loop._replace(gain=self.changed(values).get(GAIN, self.loop.gain))

    def write(self, edits: ModelEdits, values: Values) -> None:
        """Nothing: a rollout's world leaves the plugin out. See ``write_for_gazebo``."""

    def write_for_gazebo(self, edits: ModelEdits, values: Values, overlay: Path) -> None:
        """Write the gain, and name the parameter files in full, as Gazebo needs them.

        The file ``overlay`` comes last of those if one of them may state another gain or rate.
        """
        document, added = edits[self.node], list(self._files)
        for element, file in self._named.items():
            if self._files or not (file or element.text.strip()):
                document.remove(element)
            elif file:
                document.set_text(element, str(file))
        if values and (self.stated_gain or self._launch.update_rate):
            added.append(overlay.absolute())
        for file in added:
            document.add_line(self.node, f"<parameters>{escape(str(file))}</parameters>")
        for gain in self.changed(values).values():
            state_gain(document, self.node, gain)

    def overlay(self, values: Values) -> bytes:
        """A parameter file with the gain, and with the rate if the user gave that."""
        loop, key = self.loop_with(values), "/**/gz_ros_control"
        key = self.stated_gain.key if self.stated_gain else key
        nodes = {key: {GAIN: float(gain_text(loop.gain))}}
        if self._launch.update_rate:
            nodes.setdefault(self._rate_key, {})["update_rate"] = loop.rate
        heading = (  # on a line of its own, even if the file before it lacks a last newline
            "\n# Append this to the controllers' YAML, or name it in a last <parameters>.\n"
            f"# The gain holds at an update_rate of {loop.rate} Hz.\n"
        )
        sections = {key: {"ros__parameters": stated} for key, stated in nodes.items()}
        return (heading + documents.dump(sections)).encode()

    def _found(self, element: XmlNode) -> Path | None:
        """The file that a ``<parameters>`` names. It may be missing if the user stood in for it."""
        given = element.text.strip()
        try:
            file = paths.resolve(_FIND.sub(r"package://\1", given), self._source.parent)
            if found := next(filter(Path.is_file, (file, Path(given).absolute())), None):
                return found
            fault = f"'{given}' is not found" if given else "it is empty"
        except (InputError, OSError) as error:
            fault = str(error)
        fault = f"the <parameters> of gz_ros2_control in {self._source.name}: {fault}"
        if not (self._launch.controllers or self._launch.update_rate):
            raise InputError(f"{fault}. {_NAME_THEM}")
        if not self._launch.controllers:
            self.notes.append(f"{fault}. That file is taken to state no {GAIN}")
        return None

    def _gain(self) -> float:
        stated = self.stated_gain
        text = stated.text if stated else self.node.value(GAIN, default=_DEFAULT_GAIN)
        where = stated.file if stated else self._source
        try:
            gain = float(text)
        except ValueError:
            gain = math.nan
        if not 0 < gain < math.inf:
            raise InputError(f"{GAIN} is '{text}' in {where}: it must be a number above zero")
        if stated and text.isdigit():
            raise InputError(
                f"{GAIN} is the integer {text} in {where}, which the plugin drops: write {text}.0"
            )
        return gain

    def _rate(self, manager: str, files: Sequence[Path]) -> int:
        if not (stated := self.stated_rate):
            where = listed([str(file) for file in files]) if files else self._source
            raise InputError(f"no update_rate of {manager} is in {where}. {_NAME_THEM}")
        if not (re.fullmatch(r"[1-9]\d{0,5}", stated.text) and int(stated.text) <= _FASTEST):
            raise InputError(
                f"update_rate is '{stated.text}' in {stated.file}: it must be a whole number from "
                f"1 to {_FASTEST}"
            )
        return int(stated.text)

    def _unread_gains(self) -> Iterator[str]:
        """Notes on gains that are stated where the plugin does not look."""
        places = [key for key, stated in self._stated.by_key.items() if GAIN in stated]
        places = [] if self.stated_gain else places
        places += ["<ros2_control>" for one in self._robot.below("param") if one.name == GAIN]
        for place in dict.fromkeys(places):
            yield f"the {GAIN} under {place} has no effect: gz_ros2_control does not read it there"

    def _entries(self, joint: str) -> Iterator[tuple[XmlNode, XmlNode]]:
        for system in self._robot.all("ros2_control"):
            yield from ((system, one) for one in system.all("joint") if one.name == joint)

    def _sent_by_controllers(self, joint: str) -> list[str]:
        """The interfaces that a joint's controllers command, of those that take positions.

        It is empty unless that is known of each.
        """
        found = set[str]()
        for key, stated in self._stated.by_key.items():
            lists = [stated[one].words for one in _JOINT_LISTS if one in stated]
            if joint not in next(filter(None, lists), []):
                continue
            typed = stated.get("type") or self._manager.get(f"{key.rpartition('/')[2]}.type")
            kind, forwarded = typed.text if typed else "", stated.get("interface_name")
            if _TAKES_NO_POSITIONS.search(kind) or (forwarded and forwarded.words != ["position"]):
                continue
            if sent := stated.get("command_interfaces") or stated.get("command_interface"):
                found.update(sent.words)
            elif "effort_controllers/" in kind:
                found.add("effort")
            else:
                return []
        return sorted(found)
