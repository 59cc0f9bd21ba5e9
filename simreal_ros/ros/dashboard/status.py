"""A run at one moment, as plain values. None of them grows with the length of the run."""

from dataclasses import dataclass, field

from simreal_ros.drivers.operator import Command
from simreal_ros.evaluation.conclusion import Conclusion, TrialTally, Verdict
from simreal_ros.pushing.estimation.curve import Interval
from simreal_ros.pushing.estimation.steering import StopRegion


@dataclass(frozen=True)
class NodeHealth:
    """A node's latest report.

    ``level`` is ok, warn, error, silent for a node that has not reported of late, or ended.
    """

    name: str
    level: str
    message: str


@dataclass(frozen=True)
class FrictionSample:
    """The estimate of the friction after so many ``pushes``."""

    pushes: int
    friction: Interval


@dataclass(frozen=True)
class TrialResult:
    """Whether a trial hit, and the (x, y) in m where the box came to rest, if that was measured."""

    hit: bool
    stop: tuple[float, float] | None


@dataclass(frozen=True)
class RunStatus:
    """All that the page shows of a run, but for the motion of the arm and the box.

    Attributes:
        driven: Whether the run has a driver.
        unattended: Whether the arm keeps moving after a go.
        arm: The driver's state.
        paused: One of no, pausing (until the trial under way is over) and paused.
        closing: Whether the run is ending.
        activity: What a simulated arm is doing.
        farewell: The driver's last word on its arm.
        at_risk: Whether the driver left the arm holding or moving.
        conclusion: How the run has ended, from the launcher.
        revision: Counts the changes after which a command may no longer mean what it did.
        offered: The commands that apply now.
        takes_readings: Whether a node listens for typed distances or speeds.
        prompt: The instruction that still holds.
        prompts: The latest instructions.
        effective: Whether the friction includes the arm's gain.
        chance: The policy's probability that its strike hits.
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
