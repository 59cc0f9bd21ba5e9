"""A run at one moment, as plain values. None of them grows with the length of the run."""

from dataclasses import dataclass

from simreal_ros.calibration.curve import Interval
from simreal_ros.calibration.stop_region import StopRegion
from simreal_ros.hardware.operator import Command


@dataclass(frozen=True)
class NodeHealth:
    """``level`` is ok, warn, error, or silent for a node that has not reported of late."""

    name: str
    level: str
    message: str


@dataclass(frozen=True)
class GateProgress:
    """``low`` and ``high`` bound the success rate with 95% confidence."""

    require: float = 0.0
    verdict: str = "inconclusive"
    trials: int = 0
    successes: int = 0
    low: float = 0.0
    high: float = 1.0
    more_if_all_hit: int | None = None


@dataclass(frozen=True)
class FrictionSample:
    """The estimate after so many ``pushes``."""

    pushes: int
    friction: Interval


@dataclass(frozen=True)
class TrialResult:
    """``stop`` is where the box came to rest, if that was measured."""

    hit: bool
    stop: tuple[float, float] | None


@dataclass(frozen=True)
class RunStatus:
    """``driven`` says that the run has a driver, and ``arm`` is that driver's state.

    ``paused`` is no, pausing until the trial under way is over, or paused. ``turn`` counts the
    changes after which a command may no longer mean what it did. ``prompt`` is the one that still
    holds, and ``prompts`` are the latest. An ``unattended`` arm keeps moving after a go.
    """

    driven: bool
    nodes: tuple[NodeHealth, ...]
    unattended: bool = False
    backend: str = ""
    policy: str = ""
    arm: str = ""
    paused: str = "no"
    closing: bool = False
    ended: bool = False
    turn: int = 0
    offered: frozenset[Command] = frozenset()
    takes_readings: bool = False
    prompt: str = ""
    prompts: tuple[str, ...] = ()
    trial: int | None = None
    trials: int = 0
    successes: int = 0
    planned: int | None = None
    gate: GateProgress | None = None
    friction: tuple[FrictionSample, ...] = ()
    effective: bool = False
    target: StopRegion | None = None
    prediction: StopRegion | None = None
    chance: float | None = None
    results: tuple[TrialResult, ...] = ()
    last_trial: str = ""
