"""A robot's configuration: what an arm is, how it is wired, and where it may wait and lie.

It holds all that the drivers need, and nothing of any task. A task extends it with sections of its
own, as the box task's ``Rig`` does. Positions in space are in the table's frame, whose plane z = 0
is the surface that the arm must keep clear of.
"""

import json
import math
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar, TypeVar
from xml.etree import ElementTree

import numpy as np

from simreal_ros.common import documents, paths
from simreal_ros.common.arrays import Floats
from simreal_ros.common.documents import Document, number, section, vector
from simreal_ros.common.errors import InputError
from simreal_ros.common.keys import TEXT, by_name, integer, key, schema_of, values_of
from simreal_ros.common.text import read_text
from simreal_ros.robot import actuator, urdf
from simreal_ros.robot.actuator import Actuator
from simreal_ros.robot.kinematics import Chain, pose
from simreal_ros.robot.links import Links
from simreal_ros.robot.servo_protocols import PROTOCOLS

FORMAT = 1
JOINT_POSITIONS = by_name(number(-100, 100))
MOST_ZERO = 0.5  # rad: the largest offset of a joint that has been calibrated
TOUCHING = 0.001  # m. The table stops a link, so the encoders show it no lower than about this
REHEARSAL, JOGGED = "rehearsal", "pose"  # as `hardware.aligned_on`, besides a checksum of servos

_MAX_URDF_BYTES = 2**19
_OFF_THE_WRAP = 0.05  # rad that a joint keeps from where its encoder passes from 4095 to 0
_UR_JOINTS = ("shoulder_pan", "shoulder_lift", "elbow", "wrist_1", "wrist_2", "wrist_3")
_UR_TOOL_SPEED = 1.5  # m/s, in a UR's default safety configuration
_ROS_NAME = {"type": "string", "pattern": "^/?[A-Za-z_][A-Za-z0-9_]*(/[A-Za-z_][A-Za-z0-9_]*)*$"}
_ROD = section(
    {"length": number(0.005, 1), "diameter": number(0.005, 0.2), "mass": number(0.001, 20)},
    optional=["mass"],
)
_SERVO = section(
    {"id": integer(0, 252), "zero": integer(0, 4095), "reversed": {"type": "boolean"}},
    optional=["zero", "reversed"],
)

_Config = TypeVar("_Config", bound="RobotConfig")


@dataclass(frozen=True, kw_only=True)
class ArmSection:
    """The ``arm`` section: the URDF, which gives the joints' limits, and what it leaves unsaid."""

    urdf: str = key(TEXT, "The URDF: a path relative to this file, or `package://NAME/...`.")
    tip: str = key(TEXT, "The link at the arm's working end.")
    lag: float = key(number(0, 0.5), "How far the arm trails its command.", unit="s", default=0.0)
    actuator: Document = key(
        actuator.SCHEMA,
        "The file of the joints' measured actuator models. Their lag replaces `lag`.",
        default={},
    )
    hold: dict[str, float] = key(
        JOINT_POSITIONS,
        "Where to hold each joint that does not lead to the tip, such as a gripper's.",
        unit="rad or m",
        default={},
    )
    contact_point: list[float] = key(
        vector(number(-2, 2), 3),
        "The tool point in the tip's frame. Default: its origin, or the striker's ball's centre.",
        unit="m",
        default=[],
    )
    striker: dict[str, float] = key(
        _ROD,
        "A rod that ends in a ball, added to the URDF along the tip's z axis.",
        unit="m and kg",
        default={},
    )
    ignore: list[str] = key(
        {"type": "array", "items": TEXT},
        "Links whose collision shapes are dropped, and that are not checked against the table.",
        default=[],
    )


@dataclass(frozen=True, kw_only=True)
class HardwareSection:
    """The ``hardware`` section: how to reach the arm, on a servo bus or through ros2_control."""

    protocol: str = key({"enum": list(PROTOCOLS)}, "The servo bus's protocol.", default="")
    port: str = key(TEXT, "Its serial port.", default="")
    baud: int = key(integer(9600, 4_500_000), "Its baud rate.", unit="bit/s", default=1_000_000)
    rate: float = key(number(20, 500), "The control rate.", unit="Hz", default=100.0)
    servos: dict[str, dict[str, Any]] = key(
        by_name(_SERVO),
        "Each joint's servo: its `id`, its ticks at angle `zero`, and whether it is `reversed`.",
        default={},
    )
    lerobot: str = key(
        TEXT, "Instead of `servos`: a LeRobot calibration's path or id, or `auto`.", default=""
    )
    controller: str = key(
        _ROS_NAME, "The ros2_control trajectory controller.", default="joint_trajectory_controller"
    )
    zeros: dict[str, float] = key(
        by_name(number(-3.15, 3.15)),
        "What to add to each joint's encoder to get its true angle.",
        unit="rad",
        default={},
    )
    aligned_on: str = key(
        {"type": "string"},
        "What `simreal align` measured: a checksum of the servos, `pose` or `rehearsal`.",
        default="",
    )
    via: dict[str, float] = key(
        JOINT_POSITIONS, "A pose to pass through on long, slow moves.", unit="rad or m", default={}
    )
    max_temperature: float = key(
        number(30, 85), "The servo temperature above which it lies down.", unit="°C", default=65.0
    )
    max_tool_speed: float | None = key(
        number(0.01, 50), "The limit for the tip and the flange.", unit="m/s", default=None
    )
    supply: float | None = key(
        number(3, 60), "The servos' voltage. Default: as they report it.", unit="V", default=None
    )

    @property
    def uncalibrated(self) -> tuple[str, ...]:
        """The joints whose zero may be anywhere. LeRobot takes the roll's from where it was."""
        return ("wrist_roll",) if self.lerobot else ()


@dataclass(frozen=True, kw_only=True)
class TablePlane:
    """The ``table`` section: the table's frame, as placed in that of the URDF's root link."""

    origin: list[float] = key(vector(number(-100, 100), 3), "A point on the table.", unit="m")
    heading: float = key(number(-6.3, 6.3), "The yaw of its x axis.", unit="rad", default=0.0)


@dataclass(frozen=True, kw_only=True)
class JointPoses:
    """The ``poses`` section. A pose names every joint but those of ``arm.hold``, or is left out."""

    home: dict[str, float] = key(
        JOINT_POSITIONS, "Where the arm waits, and motions begin.", unit="rad or m", default={}
    )
    work: dict[str, float] = key(
        JOINT_POSITIONS,
        "A pose amid its work, from which the way home is clear. Default: home.",
        unit="rad or m",
        default={},
    )
    rest: dict[str, float] = key(
        JOINT_POSITIONS,
        "Where an arm of servos may lie limp on the table, if it was not found lying.",
        unit="rad or m",
        default={},
    )


@dataclass(frozen=True, eq=False, kw_only=True)
class RobotConfig:
    """An arm on a table, with the sections of its configuration file as attributes.

    Attributes:
        urdf: The URDF's text, with the changes that the ``arm`` section asks for.
        document: The file's checked contents, with the actuator file's in place of its name.
        folder: Where the file's relative paths start.

    Examples:
        >>> robot = RobotConfig.from_mapping({
        ...     "format": 1,
        ...     "name": "paddle",
        ...     "arm": {"urdf": "package://simreal_ros/urdf/paddle.urdf", "tip": "paddle_tip"},
        ...     "table": {"origin": [0, 0, 0]},
        ...     "poses": {"home": {"swing": -0.5}},
        ... })
        >>> robot.home
        array([-0.5])
    """

    name: str = key(TEXT, "What messages and stored files call this set-up.")
    arm: ArmSection = key(ArmSection, "The arm's model.")
    hardware: HardwareSection = key(HardwareSection, "Its drive.", default=HardwareSection())
    table: TablePlane = key(TablePlane, "The surface that it must keep clear of.")
    poses: JointPoses = key(JointPoses, "Where it waits and lies.", default=JointPoses())
    urdf: str = field(repr=False)
    document: Document = field(repr=False)
    folder: Path = Path()

    # Sections that the file may hold for other readers. They are never kept here.
    _UNREAD: ClassVar[tuple[str, ...]] = ()

    @classmethod
    def load(
        cls: type[_Config], file: str | os.PathLike[str], /, overrides: Iterable[str] = ()
    ) -> _Config:
        """Reads a YAML configuration file, and the URDF that it names.

        Args:
            file: The file's path.
            overrides: Changes to it, each written ``section.key=value``.

        Raises:
            InputError: If a file cannot be read, or a key is unknown, missing or out of range.
        """
        path = paths.user_path(file)
        return cls._read(
            documents.override(documents.load(path), overrides), str(path), path.parent
        )

    @classmethod
    def from_mapping(
        cls: type[_Config], mapping: Mapping[str, Any], folder: Path = Path()
    ) -> _Config:
        """As ``load``, from a file's contents. Relative paths start at ``folder``."""
        source = "the robot's configuration"
        # As text it passes the checks that a file does, such as that for NaN.
        document = documents.parse(json.dumps(dict(mapping), default=str), source)
        return cls._read(document, source, folder)

    @classmethod
    def from_document(
        cls: type[_Config], document: Document, urdf_text: str, source: str, folder: Path = Path()
    ) -> _Config:
        """Rebuilds one whose ``document`` and ``urdf`` were stored, as they are in a bag."""
        cls.check_document(document, source)
        return cls._build(document, urdf_text, source, folder)

    @classmethod
    def check_document(cls, document: Document, source: str) -> None:
        """Raises InputError, which names ``source``, for keys that are unknown or out of range."""
        documents.check_format(document, FORMAT, source)
        declared = schema_of(cls)
        unread: Document = {name: {} for name in cls._UNREAD}  # listed for the spelling hints
        schema = declared | {
            "properties": {"format": {"const": FORMAT}} | declared["properties"] | unread,
            "required": ["format", *declared["required"]],
        }
        documents.check(document, schema, source)

    @cached_property
    def chain(self) -> Chain:
        """The arm's kinematics and limits, with the tip's position in the table's frame."""
        robot, arm = urdf.parse(self.urdf), self.arm
        reach = math.pi - _OFF_THE_WRAP  # a servo cannot cross its encoder's wrap
        free = self.zeros.keys() & self.hardware.uncalibrated
        within = {name: (self.zeros[name] - reach, self.zeros[name] + reach) for name in free}
        chain = urdf.read_chain(robot, arm.tip, self.base_pose, arm.hold, self.contact_point)
        return chain.narrowed(within)

    @cached_property
    def links(self) -> Links:
        """The masses and collision shapes of the links that move."""
        robot = urdf.parse(self.urdf)
        return Links(robot, self.chain, lambda address: paths.resolve(address, self.meshes))

    @cached_property
    def base_link(self) -> str:
        """The name of the URDF's root."""
        return urdf.base_link(urdf.parse(self.urdf), self.arm.tip)

    @cached_property
    def base_pose(self) -> Floats:
        """The 4×4 pose of the URDF's root in the table's frame."""
        return np.linalg.inv(pose(self.table.origin, (0, 0, self.table.heading))).astype(float)

    @property
    def meshes(self) -> Path:
        """The folder where the URDF's relative paths start."""
        return paths.resolve(self.arm.urdf, self.folder).absolute().parent

    @property
    def contact_point(self) -> list[float]:
        """The tool point, which ``chain`` calls the tip, in the frame of the link ``arm.tip``."""
        striker = self.arm.striker
        return self.arm.contact_point or [0, 0, urdf.ball_centre(striker) if striker else 0]

    @property
    def home(self) -> Floats:
        """``poses.home``, in the chain's order. Raises InputError if there is none."""
        if not self.poses.home:
            raise InputError(f"'{self.name}' cannot be driven without a pose in 'poses.home'")
        return self._in_order(self.poses.home)

    @property
    def work_pose(self) -> Floats:
        """``poses.work``, or else home, in the chain's order."""
        return self._in_order(self.poses.work) if self.poses.work else self.home

    @property
    def rest(self) -> Floats | None:
        """``poses.rest``, in the chain's order, if there is one."""
        return self._in_order(self.poses.rest) if self.poses.rest else None

    @cached_property
    def actuators(self) -> dict[str, Actuator]:
        """The measured model of each joint that has one."""
        joints = self.arm.actuator.get("joints", {})
        return {name: actuator.to_actuator(model) for name, model in joints.items()}

    @cached_property
    def lag(self) -> float:
        """Seconds by which the ``main_joints`` trail their command: as measured, or as stated."""
        main = self.main_joints
        measured = [m.delay + m.lag for name, m in self.actuators.items() if name in main]
        return max(measured, default=self.arm.lag)

    @cached_property
    def zeros(self) -> dict[str, float]:
        """``hardware.zeros``. An uncalibrated joint's is within half a turn of its usual angle."""
        zeros = dict(self.hardware.zeros)
        for name in zeros.keys() & self.hardware.uncalibrated:
            turns = round((self._usual_pose.get(name, 0.0) - zeros[name]) / math.tau)
            zeros[name] += turns * math.tau
        return zeros

    @cached_property
    def as_encoded(self: _Config) -> _Config:
        """The same without ``hardware.zeros``, so that its angles are the encoders' own."""
        return replace(self, hardware=replace(self.hardware, zeros={}))

    @property
    def max_tool_speed(self) -> float:
        """The tool's speed limit in m/s: as stated, or a UR's default. Other arms have none."""
        names = " ".join(self.chain.names)
        is_ur = all(f"{joint}_joint" in names for joint in _UR_JOINTS)
        return self.hardware.max_tool_speed or (_UR_TOOL_SPEED if is_ur else math.inf)

    # What a task may know better.

    @property
    def main_joints(self) -> list[str]:
        """The joints that sweep the arm through space: unless a task says, all up to the tip."""
        return [joint.name for joint in self.chain.leading]

    @property
    def low_point(self) -> tuple[float, float] | None:
        """The x and y at which the tip's height matters most, on a motion out along x and back.

        Gravity compensation is tuned there. Without one, it is tuned where motions end.
        """
        return None

    def supply_shortfall(self, volts: float) -> str:
        """Why servos at this voltage are too slow for the task. Empty if they are not."""
        return ""

    @property
    def _usual_pose(self) -> dict[str, float]:
        return self.poses.work or self.poses.home

    def _keys_with_joints(self) -> dict[str, Iterable[str]]:
        return {
            "arm.actuator": self.actuators,
            "hardware.servos": self.hardware.servos,
            "hardware.via": self.hardware.via,
            "hardware.zeros": self.hardware.zeros,
            **{f"poses.{name}": joints for name, joints in vars(self.poses).items()},
        }

    @classmethod
    def _read(cls: type[_Config], document: Document, source: str, folder: Path) -> _Config:
        for name in cls._UNREAD:
            document.pop(name, None)
        inline_actuator(document, folder)
        cls.check_document(document, source)
        return cls._build(document, read_urdf(document, folder), source, folder.absolute())

    @classmethod
    def _build(
        cls: type[_Config], document: Document, urdf_text: str, source: str, folder: Path
    ) -> _Config:
        stated = cls(**values_of(cls, document), urdf=urdf_text, document=document, folder=folder)
        try:
            config = stated._completed()
            config._check_consistency()
        except InputError as error:
            raise InputError(f"{source}: {error}") from error
        return config

    def _completed(self: _Config) -> _Config:
        """With the changes that some keys make to others. Making them twice gives the same."""
        arm = self.arm
        if not (arm.striker or arm.ignore):
            return self
        robot = urdf.parse(self.urdf)
        urdf.drop_collisions(robot, arm.ignore)
        if arm.striker:
            urdf.mount_striker(robot, arm.tip, arm.striker)
        return replace(self, urdf=ElementTree.tostring(robot, encoding="unicode"))

    def _check_consistency(self) -> None:
        for name, zero in self.hardware.zeros.items():
            if abs(zero) > MOST_ZERO and name not in self.hardware.uncalibrated:
                raise InputError(
                    f"'hardware.zeros.{name}' is {zero:g}, and must be from -{MOST_ZERO} to "
                    f"{MOST_ZERO} rad"
                )
        known = self.chain.names
        for dotted, names in self._keys_with_joints().items():
            if unknown := [name for name in names if name not in known]:
                raise InputError(
                    f"'{dotted}' names the joint '{unknown[0]}'. "
                    f"The joints that lead to '{self.arm.tip}' or are held: {', '.join(known)}"
                )
        for name, positions in vars(self.poses).items():
            if positions:
                self._check_pose(f"poses.{name}", self.arm.hold | positions)

    def _check_pose(self, dotted: str, positions: dict[str, float]) -> None:
        for joint in self.chain.joints:
            if joint.name not in positions:
                raise InputError(f"'{dotted}' lacks the joint '{joint.name}'")
            if not joint.lower <= positions[joint.name] <= joint.upper:
                raise InputError(
                    f"'{dotted}' has '{joint.name}' at {positions[joint.name]:g}, outside its "
                    f"limits of {joint.lower:g} to {joint.upper:g}"
                )

    def _in_order(self, positions: dict[str, float]) -> Floats:
        whole = self.arm.hold | positions
        return np.array([whole[name] for name in self.chain.names], dtype=float)


def inline_actuator(document: Document, folder: Path) -> None:
    """Puts the actuator file's contents in place of its name, so that a bag holds them too."""
    arm = document.get("arm")
    if isinstance(arm, dict) and isinstance(arm.get("actuator"), str):
        file = paths.resolve(arm["actuator"], folder)
        arm["actuator"] = documents.load(file)
        documents.check_format(arm["actuator"], actuator.FORMAT, str(file))
        documents.check(arm["actuator"], actuator.SCHEMA, str(file))


def read_urdf(document: Document, folder: Path) -> str:
    """The text of the URDF that a checked ``document`` names, relative to ``folder``."""
    return read_text(paths.resolve(document["arm"]["urdf"], folder), _MAX_URDF_BYTES)
