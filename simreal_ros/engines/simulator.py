"""What identification needs of a user's model in its engine, whichever that is."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np

from simreal_ros.common.arrays import Floats
from simreal_ros.data.recording import Signal, TrialId
from simreal_ros.engines.model_files import ModelFiles
from simreal_ros.engines.parameters import Parameter, StructuralOption, Values


class FreeBody(NamedTuple):
    """A free body as the model places it. ``radius`` is its radius of gyration."""

    position: Floats
    orientation: Floats  # x, y, z, w
    radius: float
    aliases: tuple[str, ...] = ()


class ModelJoint(NamedTuple):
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
    angular_velocity: Floats  # in the body's frame


class JointState(NamedTuple):
    position: float
    velocity: float
    command: Signal | None  # each value holds until the next


@dataclass(frozen=True)
class Rollout:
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
    recorded: Rollout
    began: float = 0.0

    @property
    def duration(self) -> float:
        return float(self.times[-1])


class Simulator(Protocol):
    """It can be pickled, and used from several threads."""

    engine: str
    files: ModelFiles
    notes: list[str]
    bodies: dict[str, FreeBody]
    joints: dict[str, ModelJoint]
    gravity: Floats
    cost: float  # roughly, the seconds of computing for a second of replay

    def __init__(self, path: Path) -> None: ...

    @staticmethod
    def installed() -> bool:
        """Whether this Python has the engine."""

    def parameters(self, recorded: Collection[str]) -> list[Parameter]:
        """Those that bear on a recording of these bodies and joints."""

    def structural_options(self, recorded: Collection[str]) -> list[StructuralOption]: ...

    def rollout(self, values: Values, episodes: Sequence[Episode]) -> list[Rollout | None]:
        """None stands for a rollout that diverged.

        Besides parameters and choices, ``values`` may hold ``JOINT.lower`` and ``JOINT.upper``.
        """

    def copy(self, values: Values, folder: Path) -> dict[Path, bytes | Path]:
        """The files of the model with these values, as ``Draft.finish`` gives them."""


# MERGED Between a recording's times and an engine's steps.


def held(signal: Signal, times: Floats) -> Floats:
    """The latest value at each time, or else the first."""
    return signal.values[np.maximum(np.searchsorted(signal.times, times, "right") - 1, 0)]


def per_step(signal: Signal, step: float, count: int, delay: float) -> Floats:
    """The mean of the held values over each step, so that it changes smoothly with the delay."""
    ends = np.arange(count + 1) * step - delay
    times = np.r_[
        min(ends[0], signal.times[0]) - 1, signal.times, max(ends[-1], signal.times[-1]) + 1
    ]
    areas = np.r_[0, np.cumsum(np.diff(times) * np.r_[signal.values[0], signal.values])]
    return np.asarray(np.diff(np.interp(ends, times, areas)) / step)


def sampled(rows: Floats, step: float, times: Floats) -> Floats:
    """Interpolates rows that are ``step`` apart."""
    places = times / step
    before = np.minimum(places.astype(int), len(rows) - 2)
    return np.asarray(rows[before] + (places - before)[:, None] * (rows[before + 1] - rows[before]))


def interpolated(times: Floats, known: Floats, rows: Floats) -> Floats:
    return np.column_stack([np.interp(times, known, column) for column in rows.T])
