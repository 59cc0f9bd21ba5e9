"""The records of a trial: what is asked for, what the policy means to do, and what is measured.

A trial is one attempt at one target, and has one push or, with a nudge or a slow push, several. For
each, the orchestrator sends a ``TrialRequest``, the policy announces a ``Strike``, the driver
answers with an ``Execution``, and the meter reports a ``Push``.

Positions are in the lane's frame: x runs down the lane from the box's mark, and y to its left.
Angles are counterclockwise seen from above, so positive is to the left. The fields' names are the
keys on the topics and in bags (see ``key_values``), and so cannot change.
"""

import math
from dataclasses import dataclass, replace
from enum import Enum

from simreal_ros.common.errors import InputError
from simreal_ros.data.recording import LARGEST, TrialId
from simreal_ros.pushing.sections import Targets
from simreal_ros.pushing.task import PlanarPose, Target

SMALLEST = 1e-6  # like LARGEST, it catches wrong units and garbage, and keeps the arithmetic finite
# The frictions and metres of a box on a table. Beyond these, suspect the units or the clock.
LEAST_FRICTION, MOST_FRICTION, LONGEST = 0.02, 3.0, 20.0
_POSITIVE = ("target", "speed", "launch_speed", "tip_speed", "distance", "projected")
_AIM = ("yaw", "target_y", "heading", "offset")
_FORECASTS = ("chance", "forecast", "practice_target")


class PushOutcome(str, Enum):
    """How a push ended."""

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
    """Names the trial whose turn it is, and says where its box lies.

    That is where the box was seen once it is ready or, from the second step on, where it stopped.

    Attributes:
        trial: The trial's number.
        step: Which push of the trial is due, from 1.
        start: The box's x, in metres.
        aside: The box's y, in metres.
        yaw: The box's rotation about the vertical, in radians.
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
        """The box's pose in the lane."""
        return PlanarPose(self.start, self.aside, self.yaw)

    def seen_at(self, box: PlanarPose) -> "TrialRequest":
        """The same request, with the box at another pose."""
        return replace(self, start=float(box.x), aside=float(box.y), yaw=float(box.yaw))


@dataclass(frozen=True)
class Strike:
    """What the policy is about to do, announced before the arm moves.

    A slide that is replayed from a recording has neither target nor speed.

    Attributes:
        trial: The trial's number.
        target: The x at which the box should stop, in metres. None for a push of practice.
        speed: The speed at which the tip is commanded to meet the box, in m/s.
        duration: How long the arm's trajectory lasts, in seconds.
        declined: Whether the policy chose not to strike, which counts as a miss.
        wait: For how many of those seconds the arm is to keep still at first.
        step: Which push of the trial this is, from 1.
        start: The box's x before the strike, in metres, as in the ``TrialRequest``.
        final: Whether the trial ends here, come what may. If not, a nudge follows a short stop.
        chance: The probability that the trial succeeds: ``forecast``, corrected by the hits so far.
        frozen: Whether the policy learns nothing from this push, so that a gate may count it.
        aside: The box's y before the strike, in metres.
        yaw: The box's rotation before the strike, in radians.
        target_y: The y at which the box should stop, in metres.
        heading: The direction of the tip's line, in radians.
        offset: How far to the left of the box's middle that line passes, in metres.
        corrects: Whether any miss is followed by a slow push, which is announced as a later step.
        forecast: The probability of success by the policy's model alone.
        practice_target: For a push of practice, the x in metres at which ``forecast`` is scored.

    Raises:
        InputError: A number is not finite, or the target or the speed is not a positive one.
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
        signed = ("duration", "wait", "start", "aside", *_FORECASTS, *_AIM)
        _check_numbers(self, ("target", "speed"), signed)

    @property
    def is_slow(self) -> bool:
        """Whether this announces a slow push that corrects a miss, and not a blow."""
        return self.corrects and self.step > 1 and not self.declined

    def conclude(self, measured: "Push", targets: Targets) -> "Push":
        """Completes a measured push with this strike's intent, and with the trial's result.

        Args:
            measured: The push as a meter saw it, whose ``sideways`` counts from the box's start.
            targets: The rig's targets, which say what a hit is.

        Returns:
            The push, with ``sideways`` counted from the lane's middle. It has a ``success`` if it
            ends a trial that had a target.
        """
        shared = ("trial", "target", "speed", "step", "start", "frozen", *_FORECASTS, *_AIM)
        push = replace(measured, **{name: getattr(self, name) for name in shared})
        push = replace(push, sideways=self.aside + push.sideways)
        hit = push.is_hit(targets)
        # A practice push has no target, and is followed by a nudge however far it slid.
        aimed_at = Target(self.target or math.inf, self.target_y)
        short = push.stop and aimed_at.is_short(push.stop, targets)
        correctable = push.stop and not hit if self.corrects else short
        final = self.final or not correctable
        return replace(push, final=final, success=hit if final and self.target else None)


@dataclass(frozen=True)
class Execution:
    """The driver's report on a strike.

    Attributes:
        trial: The trial's number.
        problem: Why the strike was refused or cut short. Empty if it was carried out in full.
    """

    trial: int
    problem: str = ""


@dataclass(frozen=True)
class Push:
    """One finished push: what was commanded, and what the box did. What is unknown is None.

    Attributes:
        trial: The trial's number, or its name in a table.
        outcome: How the push ended.
        target: The x at which the box was to stop, in metres. None for a push of practice.
        speed: The commanded speed of the tip at contact, in m/s.
        launch_speed: The speed at which the box set out, in m/s, measured from its track.
        tip_speed: The tip's speed at contact, in m/s, measured from the joints.
        distance: The straight line from the box's start to its stop, in metres.
        sideways: The y of the stop, in metres.
        projected: The distance that a slide was heading for when it was cut short, in metres.
        success: Whether the trial hit its target. Only the ``final`` push of a trial says.
        delay: How much later than planned the arm began to move, in seconds.
        step: Which push of the trial this was, from 1.
        start: The box's x before the push, in metres.
        final: Whether this push ended its trial.
        chance: The probability of the trial's success that the policy stated.
        frozen: Whether the policy learnt nothing from this push, so that a gate may count it.
        yaw: The box's rotation before the push, in radians.
        target_y: The y at which the box was to stop, in metres.
        heading: The direction of the tip's line, in radians.
        offset: How far to the left of the box's middle that line passed, in metres.
        direction: The angle of the line from the start to the stop, in radians.
        veer: The part of ``direction`` that the box gained after its launch, in radians.
        spin: How far the box rotated about the vertical, in radians. It is not a rate.
        forecast: The probability of success by the policy's model alone.
        practice_target: For a push of practice, the x in metres at which ``forecast`` is scored.
        systematic_error: The fraction by which the camera may bias the friction, in all pushes
            alike.

    Raises:
        InputError: A number is not finite or is out of range, or a box at rest has no distance.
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
        signed = ("sideways", "delay", "start", *_FORECASTS, *_AIM, "direction", "veer", "spin")
        _check_numbers(self, _POSITIVE, signed)
        if self.outcome in AT_REST and self.distance is None:
            raise InputError("'distance' is missing")
        if not 0 <= (error := self.systematic_error or 0) <= 1:
            raise InputError(f"'systematic_error' is {error:g}, and must be a fraction from 0 to 1")

    @property
    def stop(self) -> PlanarPose | None:
        """Where the box came to rest in the lane, if it slid freely or was placed."""
        if self.outcome not in AT_REST or self.distance is None:
            return None
        directed = self.speed or self.outcome is PushOutcome.PLACED
        along = self.distance * math.cos(self.known_direction or 0.0) if directed else self.distance
        return PlanarPose(self.start + along, self.sideways)

    @property
    def measured(self) -> bool:
        """Whether it is known if the push would have hit.

        A box that left the lane, was blocked, did not move or was never struck is a known miss.
        """
        return bool(self.success) or self.outcome not in _UNMEASURED

    @property
    def miss(self) -> float | None:
        """How many metres past the target the box stopped; negative if short of it."""
        return float(self.stop.x - self.target) if self.stop and self.target else None

    @property
    def miss_sideways(self) -> float:
        """How many metres to the left of the target the box stopped; negative if to its right."""
        return self.sideways - self.target_y

    def is_hit(self, targets: Targets) -> bool:
        """Whether the box came to rest on its target, by these ``targets``' tolerance and width."""
        stop = self.stop
        return bool(
            stop and self.target and Target(self.target, self.target_y).is_hit(stop, targets)
        )

    @property
    def known_direction(self) -> float | None:
        """The slide's direction in radians: as measured, or else worked out from the stop.

        A stop exactly on the lane's middle is a tape's reading, and gives no direction.
        """
        if self.direction is None and self.sideways and self.distance and self.step == 1:
            return math.asin(min(max(self.sideways / self.distance, -1), 1))
        return self.direction

    @property
    def known_speed(self) -> float | None:
        """The commanded speed in m/s or, for a slide that no arm made, the measured one."""
        return self.speed or self.launch_speed

    @property
    def free_distance(self) -> float | None:
        """The length of the whole slide in metres, had nothing been in the way."""
        return self.distance if self.outcome is PushOutcome.STOPPED else self.projected


@dataclass(frozen=True)
class Fetch:
    """The arm's attempt to push the box back to its mark, in a run that nobody attends.

    Attributes:
        trial: The trial for which the box was fetched.
        pushes: How many slow pushes that took.
        duration: How long it took, in seconds.
        problem: Why the box is not back. Empty if it is.
    """

    trial: int
    pushes: int
    duration: float
    problem: str = ""


@dataclass(frozen=True)
class Call:
    """A call for the operator: in which ``trial`` the arm cannot go on, and for what ``reason``."""

    trial: int
    reason: str


def with_last_trial_ended(pushes: list[Push]) -> list[Push]:
    """The pushes, with an aborted one added if the last trial was cut off before its nudge.

    Such a trial is unmeasured, and must not go uncounted.
    """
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
