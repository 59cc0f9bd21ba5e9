"""Recordings as time series, whatever file they came from.

Units are SI and values are finite. Times are in seconds and ascend, on one clock for each trial.
"""

import posixpath
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from simreal_ros.common.arrays import Floats

TrialId = int | str  # a trial's number, or the label that a table gives it

# In SI units, far beyond any bench. It catches wrong units and garbage, and keeps sums finite.
LARGEST = 1e4
UNNAMED = ""  # the name of a body or a joint that its source does not name


class Signal(NamedTuple):
    times: Floats
    values: Floats


@dataclass(frozen=True)
class PoseSeries:
    """A body's motion, one sample a row, in the axes of its source: any of them may be up."""

    times: Floats
    positions: Floats  # x, y and perhaps z
    orientations: Floats | None = None  # unit quaternions: x, y, z, w
    velocities: Floats | None = None  # in the world's frame
    angular_velocities: Floats | None = None  # in the body's frame


@dataclass(frozen=True)
class JointSeries:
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
    bodies: dict[str, PoseSeries] = field(default_factory=dict)
    joints: dict[str, JointSeries] = field(default_factory=dict)
    systematic_error: float | None = None


@dataclass
class Recording:
    """``notes`` tells the user what was assumed or left out.

    With ``units_stated``, the source itself gave the units of its times and lengths.
    """

    trials: list[Trial] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    units_stated: bool = False


# MERGED What the user picks out of a SOURCE.


@dataclass(frozen=True)
class Selection:
    """Whatever is left empty is found, where only one thing could be meant.

    ``namespace``, ``topics`` and TF ``frames`` are a bag's. ``columns`` gives, for a column's name
    here, its header in the user's table, and ``policy`` is one of several in that table.
    """

    namespace: str | None = None
    topics: tuple[str, ...] = ()
    frames: tuple[str, ...] = ()
    columns: Mapping[str, str] = field(default_factory=dict)
    policy: str | None = None

    def covers(self, topic: str) -> bool:
        """Whether a bag's topic is in the namespace."""
        return topic.startswith(posixpath.join("/", (self.namespace or "").strip("/"), ""))

    def names(self, topic: str) -> bool:
        """Whether ``topics`` has it, in full or relative to the namespace."""
        homes = ("", self.namespace or "")
        return any(
            topic == posixpath.join("/", home, name).rstrip("/")
            for name in self.topics
            for home in homes
        )


AUTOMATIC = Selection()
