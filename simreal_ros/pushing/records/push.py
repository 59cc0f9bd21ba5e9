"""The records of one trial: what was about to be done, and what was then measured."""

import math
from dataclasses import dataclass, replace
from enum import Enum

from simreal_ros.common.errors import InputError
from simreal_ros.data.recording import LARGEST, TrialId
from simreal_ros.pushing.sections import Targets
from simreal_ros.pushing.task import PlanarPose, Target

SMALLEST = 1e-6  # like LARGEST, it catches wrong units and garbage, and keeps the arithmetic finite
# What a box on a table gives. Beyond these, the units or the clock are likelier to be wrong.
LEAST_FRICTION, MOST_FRICTION, LONGEST = 0.02, 3.0, 20.0
_POSITIVE = ("target", "speed", "launch_speed", "tip_speed", "distance", "projected")
_AIM = ("yaw", "target_y", "heading", "offset")
_ODDS = ("chance", "forecast", "practice_target")


class PushOutcome(str, Enum):
    STOPPED = "stopped"  # slid freely to rest: the only outcome whose distance is the whole slide
    PLACED = "placed"  # was pushed slowly to where it lies, which says nothing of a slide
    BLOCKED = "blocked"  # stopped sooner than it was slowing, as against a wall
    LEFT_LANE = "left_lane"
    LOST = "lost"  # was not seen at rest both before and after its slide
    DISTURBED = "disturbed"  # did not slide freely, or moved again: a hand was in the way
    NO_MOTION = "no_motion"
    DECLINED = "declined"  # the policy did not strike
    ABORTED = "aborted"  # the driver refused the strike, or cut it short
    REPORTED_MISS = "reported_miss"  # a table says that it missed, and gives no distance


AT_REST = (PushOutcome.STOPPED, PushOutcome.PLACED)  # the outcomes that can be hits
_UNMEASURED = (PushOutcome.LOST, PushOutcome.DISTURBED, PushOutcome.ABORTED)


@dataclass(frozen=True)
class TrialRequest:
    """Names a trial, for the nodes to take turns by.

    The box lies at ``start`` down the lane and ``aside`` of its middle, turned by ``yaw``. That
    is where it was seen once it is ready or, from the second ``step`` on, where it stopped.
    """

    trial: int
    step: int = 1
    start: float = 0.0
    aside: float = 0.0
    yaw: float = 0.0

    def __post_init__(self) -> None:
        _check_numbers(self, (), ("start", "aside", "yaw"))

    @property
    def box(self) -> PlanarPose:
        return PlanarPose(self.start, self.aside, self.yaw)

    def seen_at(self, box: PlanarPose) -> "TrialRequest":
        return replace(self, start=float(box.x), aside=float(box.y), yaw=float(box.yaw))


@dataclass(frozen=True)
class Strike:
    """What the policy is about to do. A replayed slide has neither target nor speed.

    The arm is to keep still for the first ``wait`` seconds of its ``duration``. Unless the strike
    is ``final``, a stop short of the target is followed by a nudge. ``chance`` is that of the
    trial's success: the model's own ``forecast``, corrected by the hits so far. The forecast for
    a push of practice is of stopping on its ``practice_target``. A ``frozen`` policy learns
    nothing from the push. The box's pose is the cue's; ``heading`` and ``offset`` are the action's.

    If the policy ``corrects``, any miss is followed by a slow push, announced as a later step.
    """

    trial: int
    target: float | None = None
    speed: float | None = None
    duration: float = 0.0
    declined: bool = False
    wait: float | None = None
    step: int = 1
    start: float = 0.0
    final: bool = True
    chance: float | None = None
    frozen: bool = False
    aside: float = 0.0
    yaw: float = 0.0
    target_y: float = 0.0
    heading: float = 0.0
    offset: float = 0.0
    corrects: bool = False
    forecast: float | None = None
    practice_target: float | None = None

    def __post_init__(self) -> None:
        signed = ("duration", "wait", "start", "aside", *_ODDS, *_AIM)
        _check_numbers(self, ("target", "speed"), signed)

    @property
    def is_slow(self) -> bool:
        return self.corrects and self.step > 1 and not self.declined

    def conclude(self, measured: "Push", targets: Targets) -> "Push":
        """The push with what this strike meant by it, and with the trial's result if it ends it."""
        shared = ("trial", "target", "speed", "step", "start", "frozen", *_ODDS, *_AIM)
        push = replace(measured, **{name: getattr(self, name) for name in shared})
        push = replace(push, sideways=self.aside + push.sideways)
        hit = push.is_hit(targets)
        # A practice push has no target, and is followed by a nudge however far it slid.
        aimed_at = Target(self.target or math.inf, self.target_y)
        short = push.stop and aimed_at.is_short(push.stop, targets)
        mendable = push.stop and not hit if self.corrects else short
        final = self.final or not mendable
        return replace(push, final=final, success=hit if final and self.target else None)


@dataclass(frozen=True)
class Execution:
    """The driver's word on a strike: carried out in full, unless there is a ``problem``."""

    trial: int
    problem: str = ""


@dataclass(frozen=True)
class Push:
    """One finished push.

    ``speed`` was commanded. ``launch_speed`` was measured from the box's track, and ``tip_speed``
    from the joints. ``projected`` is the distance that the track was heading for, where the slide
    was cut short. ``delay`` is how much later than planned the arm began to move.

    ``distance`` is the straight line from ``start`` to the stop, and ``direction`` its angle in the
    lane. The stop is ``sideways`` of the lane's middle. ``veer`` is the part of that angle which
    the box gained after its launch, and ``spin`` how far it turned. Positive is to the left.

    ``systematic_error`` is the share by which the camera may put the friction off, in all pushes
    alike. Only the ``final`` push of a trial has its ``success``.
    """

    trial: TrialId
    outcome: PushOutcome = PushOutcome.STOPPED
    target: float | None = None
    speed: float | None = None
    launch_speed: float | None = None
    tip_speed: float | None = None
    distance: float | None = None
    sideways: float = 0.0
    projected: float | None = None
    success: bool | None = None
    delay: float | None = None
    step: int = 1
    start: float = 0.0
    final: bool = True
    chance: float | None = None
    frozen: bool = False
    yaw: float = 0.0
    target_y: float = 0.0
    heading: float = 0.0
    offset: float = 0.0
    direction: float | None = None
    veer: float | None = None
    spin: float | None = None
    forecast: float | None = None
    practice_target: float | None = None
    systematic_error: float | None = None

    def __post_init__(self) -> None:
        signed = ("sideways", "delay", "start", *_ODDS, *_AIM, "direction", "veer", "spin")
        _check_numbers(self, _POSITIVE, signed)
        if self.outcome in AT_REST and self.distance is None:
            raise InputError("'distance' is missing")
        if not 0 <= (error := self.systematic_error or 0) <= 1:
            raise InputError(f"'systematic_error' is {error:g}, and must be a share from 0 to 1")

    @property
    def stop(self) -> PlanarPose | None:
        """Where the box came to rest, if it slid freely or was placed."""
        if self.outcome not in AT_REST or self.distance is None:
            return None
        directed = self.speed or self.outcome is PushOutcome.PLACED
        along = self.distance * math.cos(self.known_direction or 0.0) if directed else self.distance
        return PlanarPose(self.start + along, self.sideways)

    @property
    def measured(self) -> bool:
        """False if nobody knows whether it would have hit.

        A box that left the lane, was blocked, did not move or was never struck is a known miss.
        """
        return bool(self.success) or self.outcome not in _UNMEASURED

    @property
    def miss(self) -> float | None:
        """How far past the target the box stopped; negative if short of it."""
        return float(self.stop.x - self.target) if self.stop and self.target else None

    def is_hit(self, targets: Targets) -> bool:
        stop = self.stop
        return bool(
            stop and self.target and Target(self.target, self.target_y).is_hit(stop, targets)
        )

    @property
    def known_direction(self) -> float | None:
        """As measured, or else from the stop. An exact zero is a tape's, so unknown."""
        if self.direction is None and self.sideways and self.distance and self.step == 1:
            return math.asin(min(max(self.sideways / self.distance, -1), 1))
        return self.direction

    @property
    def known_speed(self) -> float | None:
        """The commanded speed or, for a slide that no arm made, the measured one."""
        return self.speed or self.launch_speed

    @property
    def free_distance(self) -> float | None:
        """The length of the whole slide, had nothing been in the way."""
        return self.distance if self.outcome is PushOutcome.STOPPED else self.projected


def with_last_trial_ended(pushes: list[Push]) -> list[Push]:
    """A trial that was cut off before its nudge is unmeasured, and must not go uncounted."""
    if not pushes or (last := pushes[-1]).final or not last.target:
        return pushes
    ended = Push(last.trial, PushOutcome.ABORTED, last.target, success=False, frozen=last.frozen)
    return [*pushes, replace(ended, step=last.step + 1)]


def _check_numbers(record: object, positive: tuple[str, ...], signed: tuple[str, ...]) -> None:
    for name in positive:
        value = getattr(record, name)
        if value is not None and not SMALLEST <= value <= LARGEST:
            if not math.isfinite(value):
                raise InputError(f"'{name}' is {value}, not a finite number")
            expected = "above zero" if value <= 0 else f"from {SMALLEST:g} to {LARGEST:g}"
            raise InputError(f"'{name}' is {value:g}, and must be {expected}")
    for name in signed:
        if (value := getattr(record, name)) and not math.isfinite(value):
            raise InputError(f"'{name}' is {value}, not a finite number")


# MERGED The records of a run in which the arm puts the box back: its fetches, and its calls for
# MERGED help.


@dataclass(frozen=True)
class Fetch:
    """The arm has pushed the box back to its mark for a trial, unless there is a ``problem``."""

    trial: int
    pushes: int
    duration: float
    problem: str = ""


@dataclass(frozen=True)
class Call:
    """The arm cannot go on without the operator."""

    trial: int
    reason: str
