"""Recordings as time series, whatever file they came from.

Units are SI and values are finite. Times are in seconds and ascend, on one clock for each trial.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

from simreal_ros.arrays import Floats
from simreal_ros.records.scores import TrialId

UNNAMED = ""  # the name of a body or a joint that its source does not name


class Signal(NamedTuple):
    times: Floats
    values: Floats


@dataclass(frozen=True)
class Poses:
    """A body's motion, one sample a row, in the axes of its source: any of them may be up."""

    times: Floats
    positions: Floats  # x, y and perhaps z
    orientations: Floats | None = None  # unit quaternions: x, y, z, w
    velocities: Floats | None = None  # in the world's frame
    angular_velocities: Floats | None = None  # in the body's frame


@dataclass(frozen=True)
class Joint:
    """``extras`` holds what else was logged, such as ``torque_enable`` and ``kp``."""

    position: Signal
    command: Signal | None = None
    extras: dict[str, Signal] = field(default_factory=dict)


@dataclass(frozen=True)
class Trial:
    """A source that marks no trials is one trial, which may hold many motions.

    ``systematic_error`` is the share by which its tracker may put a friction off, if it says.
    """

    name: TrialId
    bodies: dict[str, Poses] = field(default_factory=dict)
    joints: dict[str, Joint] = field(default_factory=dict)
    systematic_error: float | None = None


@dataclass
class Recording:
    """``notes`` tells the user what was assumed or left out.

    With ``units_stated``, the source itself gave the units of its times and lengths.
    """

    trials: list[Trial] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    units_stated: bool = False
