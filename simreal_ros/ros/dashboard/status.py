"""A run at one moment, as plain values. None of them grows with the length of the run."""

from dataclasses import dataclass, field
from typing import ClassVar, NamedTuple

from simreal_ros.drivers.operator import Command
from simreal_ros.evaluation.conclusion import Conclusion, TrialTally, Verdict

_MOST_POINTS = 128


@dataclass(frozen=True)
class NodeHealth:
    """A node's latest report.

    ``level`` is ok, warn, error, silent for a node that has not reported of late, or ended.
    """

    name: str
    level: str
    message: str


@dataclass(frozen=True)
class CurvePoint:
    """A value at ``x``, and the bounds of its interval. Without one, they are the value."""

    x: float
    mean: float
    low: float
    high: float


@dataclass(frozen=True)
class Panel:
    """A card of the page. What is left empty is not shown, and every number must be finite.

    Attributes:
        name: Its id in the page.
        title: Its heading.
        figure: What it shows in large type.
        text: What stands beside that.
        curve: A chart's points, which ``extended`` keeps few.
        axis: What their ``x`` counts, as in "s".
        rows: A table, whose first row is its header.
    """

    name: str
    title: str
    figure: str = ""
    text: str = ""
    curve: tuple[CurvePoint, ...] = ()
    axis: str = ""
    rows: tuple[tuple[str, ...], ...] = ()


def extended(curve: tuple[CurvePoint, ...], point: CurvePoint) -> tuple[CurvePoint, ...]:
    """A curve that ends with ``point``. A full one loses the point whose neighbours lie closest."""
    points = [*(one for one in curve if one.x < point.x), point]
    if len(points) > _MOST_POINTS:
        inner = range(1, len(points) - 1)
        del points[min(inner, key=lambda at: points[at + 1].x - points[at - 1].x)]
    return tuple(points)


class PageWords(NamedTuple):
    """What the page says in a task's own words.

    Attributes:
        doing: The headline for a driver's state or an activity, if that is not its own name.
        running: The instruction while a run without a driver goes on.
        pause: What a pause does to a driver.
        success: What follows the count of successes.
    """

    doing: dict[str, str]
    running: str = "This page cannot stop the robot."
    pause: str = "begin no new motion"
    success: str = "succeeded"


@dataclass(frozen=True)
class RunStatus:
    """All that the page shows of a run, but for what moves.

    Attributes:
        driven: Whether the run has a driver.
        unattended: Whether the arm keeps moving after a go.
        arm: The driver's state.
        paused: One of no, pausing (until the trial under way is over) and paused.
        closing: Whether the run is ending.
        activity: What a run without a driver is doing.
        farewell: The driver's last word on its arm.
        at_risk: Whether the driver left the arm holding or moving.
        conclusion: How the run has ended, from the launcher.
        revision: Counts the changes after which a command may no longer mean what it did.
        offered: The commands that apply now.
        takes_readings: Whether a node listens for what is typed.
        prompt: The instruction that still holds.
        prompts: The latest instructions.
        has_trials: Whether the run has an orchestrator.
        recent: How the latest trials ended: each in success, failure or unmeasured.
        panels: The cards that the run adds to the page.
    """

    WORDS: ClassVar[PageWords] = PageWords({})

    driven: bool
    nodes: tuple[NodeHealth, ...]
    unattended: bool = False
    has_trials: bool = False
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
    recent: tuple[str, ...] = ()
    last_trial: str = ""
    panels: tuple[Panel, ...] = ()
