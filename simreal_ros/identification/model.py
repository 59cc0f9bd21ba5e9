"""What identification needs of a user's model in its engine, whichever that is."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, Protocol

from simreal_ros.arrays import Floats
from simreal_ros.identification.parameters import Choice, Parameter, Values
from simreal_ros.records.push import TrialId
from simreal_ros.records.series import Signal
from simreal_ros.sim.models.files import ModelFiles


class Body(NamedTuple):
    """A free body as the model places it. ``radius`` is its radius of gyration."""

    position: Floats
    orientation: Floats  # x, y, z, w
    radius: float
    aliases: tuple[str, ...] = ()


class Joint(NamedTuple):
    """A ``servo`` takes positions as commands. A joint that ``needs_commands`` has a controller."""

    lower: float
    upper: float
    sliding: bool
    driven: bool
    servo: bool
    needs_commands: bool
    aliases: tuple[str, ...] = ()


class BodyState(NamedTuple):
    position: Floats
    orientation: Floats  # x, y, z, w
    velocity: Floats  # in the world's frame
    spin: Floats  # in the body's frame


class JointState(NamedTuple):
    position: float
    velocity: float
    command: Signal | None  # each value holds until the next


@dataclass(frozen=True)
class Track:
    """A row for each time. A body's has x, y, z and a quaternion, with NaN for what is unknown."""

    bodies: dict[str, Floats] = field(default_factory=dict)
    joints: dict[str, Floats] = field(default_factory=dict)


@dataclass(frozen=True)
class Episode:
    """A stretch of a trial that is replayed open loop, from one state at time zero.

    Names are the model's. ``began`` is the time in the trial at which it starts.
    """

    trial: TrialId
    times: Floats
    bodies: dict[str, BodyState]
    joints: dict[str, JointState]
    recorded: Track
    began: float = 0.0

    @property
    def duration(self) -> float:
        return float(self.times[-1])


class Model(Protocol):
    """It can be pickled, and used from several threads."""

    engine: str
    files: ModelFiles
    notes: list[str]
    bodies: dict[str, Body]
    joints: dict[str, Joint]
    gravity: Floats
    cost: float  # roughly, the seconds of computing for a second of replay

    def parameters(self, recorded: Collection[str]) -> list[Parameter]:
        """Those that bear on a recording of these bodies and joints."""

    def choices(self, recorded: Collection[str]) -> list[Choice]: ...

    def replay(self, values: Values, episodes: Sequence[Episode]) -> list[Track | None]:
        """None stands for a rollout that diverged.

        Besides parameters and choices, ``values`` may hold ``JOINT.lower`` and ``JOINT.upper``.
        """

    def copy(self, values: Values, folder: Path) -> dict[Path, bytes | Path]:
        """The files of the model with these values, as ``Draft.finish`` gives them."""
