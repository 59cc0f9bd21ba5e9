"""The sections that the box task adds to a robot's configuration, or extends, in a rig file.

Each field declares a key. docs/box/rigs.md describes them for users.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from simreal_ros.common.arrays import Floats
from simreal_ros.common.documents import number, section, vector
from simreal_ros.common.keys import TEXT, by_name, key
from simreal_ros.robot.config import JOINT_POSITIONS, ArmSection, HardwareSection, TablePlane


@dataclass(frozen=True, kw_only=True)
class RigArm(ArmSection):
    """A rig's ``arm`` section, which also says how the arm strikes."""

    contact_pose: dict[str, float] = key(
        JOINT_POSITIONS, "A pose near contact, where inverse kinematics starts.", unit="rad or m"
    )
    swing: dict[str, float] = key(
        by_name(number(0.01, 10_000)) | {"minProperties": 1},
        "The joints that strike, each with its acceleration limit.",
        unit="rad/s² or m/s²",
    )
    follow_through: float = key(
        number(0, 0.5), "How far the tip keeps its speed after contact.", unit="m", default=0.0
    )
    steering: float = key(
        number(0, 0.6), "How far to either side of the lane it may aim.", unit="rad", default=0.0
    )
    probe: str = key(
        TEXT, "The link that is set on the marks in `simreal align`. Default: the tip.", default=""
    )


@dataclass(frozen=True, kw_only=True)
class RigHardware(HardwareSection):
    """A rig's ``hardware`` section, which also has the rules for trials on a real arm."""

    placement: float = key(
        number(0.001, 0.1), "How far the box may be from its mark.", unit="m", default=0.015
    )
    confirm: str = key(
        {"enum": ["each", "first"]}, "Which strikes need the operator's go.", default="each"
    )
    low_supply: dict[str, float] = key(
        section({"below": number(3, 60), "speed": number(0.01, 50), "target": number(0.001, 100)}),
        "On a supply `below` this, `speeds.max` shrinks to `speed` and `targets.max` to `target`.",
        unit="V, m/s and m",
        default={},
    )

    def is_low(self, volts: float | None) -> bool:
        """Whether this voltage calls for the shorter range of ``low_supply``."""
        return volts is not None and volts < self.low_supply.get("below", 0.0)


@dataclass(frozen=True, kw_only=True)
class Lane(TablePlane):
    """The strip of table down which the box slides. Its origin is under the waiting box."""

    length: float = key(number(0.01, 100), "A box further on has left the lane.", unit="m")
    width: float = key(number(0.01, 100), "Its whole width.", unit="m")


@dataclass(frozen=True)
class Box:
    """The box that is struck."""

    size: list[float] = key(vector(number(0.005, 2), 3), "Length, width and height.", unit="m")
    mass: float = key(number(0.001, 100), "Its mass.", unit="kg")


@dataclass(frozen=True)
class Targets:
    """Where the box is to stop, and how near counts as a hit."""

    min: float = key(number(0.001, 100), "The shortest slide to aim for.", unit="m")
    max: float = key(number(0.001, 100), "The longest slide to aim for.", unit="m")
    tolerance: float = key(number(1e-4, 1), "How far short or long a hit may be.", unit="m")
    width: float | None = key(
        number(2e-4, 100), "A target's width. Default: twice the tolerance.", unit="m", default=None
    )
    spread: float = key(
        number(0, 100), "How far to either side targets are drawn.", unit="m", default=0.0
    )

    @property
    def half_width(self) -> float:
        """How far to either side of its middle a target reaches."""
        return self.tolerance if self.width is None else self.width / 2

    @property
    def middle(self) -> float:
        """The distance halfway between the shortest and the longest."""
        return (self.min + self.max) / 2

    def evenly(self, count: int) -> Floats:
        """The middles of ``count`` equal parts of the range of distances."""
        return np.asarray(self.min + (self.max - self.min) * (np.arange(count) + 0.5) / count)

    def draw(self, rng: np.random.Generator, count: int | None = None) -> Floats:
        """Distances drawn uniformly from the range: ``count`` of them, or a single one."""
        return np.asarray(rng.uniform(self.min, self.max, count))


@dataclass(frozen=True)
class Speeds:
    """The tip speeds that may be commanded."""

    min: float = key(number(0.01, 50), "The slowest.", unit="m/s")
    max: float = key(number(0.01, 50), "The fastest.", unit="m/s")

    def clip(self, speed: ArrayLike) -> Floats:
        """The nearest speeds that are allowed."""
        return np.asarray(np.clip(speed, self.min, self.max), dtype=float)


@dataclass(frozen=True)
class Belief:
    """What the simulator assumes before any real push."""

    friction: float = key(number(0.005, 5), "The coefficient of sliding friction.")
    scatter: float = key(
        number(0, 0.25), "The relative standard deviation from push to push.", default=0.02
    )
    sensor_noise: float | None = key(
        number(0, 0.2),
        "The standard deviation of a measured distance. Default: a fifth of the tolerance.",
        unit="m",
        default=None,
    )


@dataclass(frozen=True)
class Tracking:
    """The thresholds that tell a moving box from one at rest."""

    moved: float = key(
        number(1e-4, 0.1), "A displacement that counts as motion.", unit="m", default=0.005
    )
    still: float = key(
        number(1e-5, 0.1),
        "At rest, the mean position shifts by less than this between the halves of `settle`.",
        unit="m",
        default=0.001,
    )
    settle: float = key(number(0.02, 2), "How long rest is judged over.", unit="s", default=0.2)


@dataclass(frozen=True)
class Markers:
    """The ArUco markers on the box and beside the lane."""

    dictionary: str = key(TEXT, "An OpenCV dictionary's name, or a file.", default="DICT_4X4_50")
    box_size: float | None = key(
        number(0.01, 0.12),
        "The side of the box's marker. Default: 3/4 of the box.",
        unit="m",
        default=None,
    )
    cut_line: float | None = key(
        number(0.005, 2),
        "How far left of the lane's middle the printed sheet begins. Default: by the box's size.",
        unit="m",
        default=None,
    )


@dataclass(frozen=True)
class SceneSection:
    """How the rig looks, in Gazebo and in the learned tracker's training images."""

    floor: str = key(TEXT, "A picture of the floor from above.", default="")
    box_colour: list[float] = key(vector(number(0, 1), 3), "Red, green and blue.", default=[])
    camera_pose: list[float] = key(
        vector(number(-100, 100), 6),
        "The optical frame's x, y, z, roll, pitch and yaw. Default: over the targets.",
        unit="m and rad",
        default=[],
    )
    field_of_view: float = key(
        number(0.05, 3), "The angle across the image.", unit="rad", default=math.radians(65)
    )
