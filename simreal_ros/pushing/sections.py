"""The sections of a rig file, with their defaults. docs/rigs.md describes each key."""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from simreal_ros.common.arrays import Floats


@dataclass(frozen=True)
class ArmSection:
    tip: str
    contact_pose: dict[str, float]
    swing: dict[str, float]
    follow_through: float = 0.0
    lag: float = 0.0
    hold: dict[str, float] = field(default_factory=dict)
    steering: float = 0.0
    probe: str = ""
    contact_point: list[float] = field(default_factory=list)
    striker: dict[str, float] = field(default_factory=dict)
    ignore: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Lane:
    origin: list[float]
    length: float
    width: float
    heading: float = 0.0


@dataclass(frozen=True)
class Box:
    size: list[float]
    mass: float


@dataclass(frozen=True)
class Targets:
    min: float
    max: float
    tolerance: float
    width: float | None = None
    spread: float = 0.0

    @property
    def half_width(self) -> float:
        """How far to either side of its middle a target reaches."""
        return self.tolerance if self.width is None else self.width / 2

    @property
    def middle(self) -> float:
        return (self.min + self.max) / 2

    def evenly(self, count: int) -> Floats:
        """The middles of so many equal parts of the range."""
        return np.asarray(self.min + (self.max - self.min) * (np.arange(count) + 0.5) / count)

    def draw(self, rng: np.random.Generator, count: int | None = None) -> Floats:
        return np.asarray(rng.uniform(self.min, self.max, count))


@dataclass(frozen=True)
class Speeds:
    min: float
    max: float

    def clip(self, speed: ArrayLike) -> Floats:
        return np.asarray(np.clip(speed, self.min, self.max), dtype=float)


@dataclass(frozen=True)
class Belief:
    friction: float
    scatter: float = 0.02
    sensor_noise: float | None = None


@dataclass(frozen=True)
class Tracking:
    moved: float = 0.005
    still: float = 0.001
    settle: float = 0.2


@dataclass(frozen=True)
class Hardware:
    protocol: str = ""
    port: str = ""
    baud: int = 1_000_000
    rate: float = 100.0
    servos: dict[str, dict[str, Any]] = field(default_factory=dict)
    lerobot: str = ""
    controller: str = "joint_trajectory_controller"
    zeros: dict[str, float] = field(default_factory=dict)
    aligned_on: str = ""
    via: dict[str, float] = field(default_factory=dict)
    placement: float = 0.015
    confirm: str = "each"
    max_temperature: float = 65.0
    max_tool_speed: float | None = None
    supply: float | None = None
    low_supply: dict[str, float] = field(default_factory=dict)

    @property
    def uncalibrated(self) -> tuple[str, ...]:
        """The joints whose zero may be anywhere. LeRobot takes the roll's from where it was."""
        return ("wrist_roll",) if self.lerobot else ()


@dataclass(frozen=True)
class SceneSection:
    floor: str = ""
    box_colour: list[float] = field(default_factory=list)
    camera_pose: list[float] = field(default_factory=list)
    field_of_view: float = math.radians(65)


@dataclass(frozen=True)
class Markers:
    dictionary: str = "DICT_4X4_50"
    box_size: float | None = None
    cut_line: float | None = None
