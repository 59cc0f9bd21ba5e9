"""A run at one moment, as plain values. None of them grows with the length of the run."""

from dataclasses import dataclass, field

from simreal_ros.drivers.operator import Command
from simreal_ros.pushing.estimation.curve import Interval
from simreal_ros.pushing.estimation.steering import StopRegion
from simreal_ros.pushing.report.conclusion import Conclusion, TrialTally, Verdict


@dataclass(frozen=True)
class NodeHealth:
    """``level`` is ok, warn, error, silent for a node that has not reported of late, or ended."""

    name: str
    level: str
    message: str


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

    ``paused`` is no, pausing until the trial under way is over, or paused. ``revision`` counts the
    changes after which a command may no longer mean what it did. ``prompt`` is the one that still
    holds, and ``prompts`` are the latest. An ``unattended`` arm keeps moving after a go.

    ``activity`` is what a simulated arm does. ``farewell`` is the driver's last word on its arm,
    which is ``at_risk`` if it was left holding or moving. The launcher gives the ``conclusion``.
    """

    driven: bool
    nodes: tuple[NodeHealth, ...]
    unattended: bool = False
    backend: str = ""
    policy: str = ""
    arm: str = ""
    paused: str = "no"
    closing: bool = False
    activity: str = ""
    farewell: str = ""
    at_risk: bool = False
    conclusion: Conclusion | None = None
    revision: int = 0
    offered: frozenset[Command] = frozenset()
    takes_readings: bool = False
    prompt: str = ""
    prompts: tuple[str, ...] = ()
    trial: int | None = None
    tally: TrialTally = field(default_factory=TrialTally)
    planned: int | None = None
    gate: Verdict | None = None
    friction: tuple[FrictionSample, ...] = ()
    effective: bool = False
    target: StopRegion | None = None
    prediction: StopRegion | None = None
    chance: float | None = None
    results: tuple[TrialResult, ...] = ()
    last_trial: str = ""
