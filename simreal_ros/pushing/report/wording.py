"""Estimates, pushes and advice in words, for the terminal, the live page and the report."""

import math

from simreal_ros.common.text import percent
from simreal_ros.pushing.estimation import steering
from simreal_ros.pushing.estimation.curve import Interval
from simreal_ros.pushing.estimation.estimate import Estimate
from simreal_ros.pushing.records.push import Push, PushOutcome
from simreal_ros.pushing.rig import Rig
from simreal_ros.pushing.sections import Targets

_UNMEASURED = {
    PushOutcome.BLOCKED: "something stopped the box",
    PushOutcome.LEFT_LANE: "the box left the lane",
    PushOutcome.LOST: "the tracker lost the box",
    PushOutcome.DISTURBED: "the box did not slide freely",
    PushOutcome.NO_MOTION: "the box did not move",
    PushOutcome.DECLINED: "the policy declined to strike",
    PushOutcome.ABORTED: "the strike was not carried out",
}


def interval(value: Interval) -> str:
    """An interval as in "0.250 (0.241 to 0.259)", with a fourth decimal if it is very narrow."""
    digits = 3 if value.high - value.low >= 0.002 else 4
    return f"{value.mean:.{digits}f} ({value.low:.{digits}f} to {value.high:.{digits}f})"


def result(push: Push, targets: Targets, problem: str = "") -> str:
    """Says how a trial ended, and why. ``problem`` is the driver's report on its strike."""
    if push.stop is None:
        cause = problem or _UNMEASURED[push.outcome]
        return f"void: {cause}" if push.outcome is PushOutcome.ABORTED else cause
    if push.miss is None:
        return f"slid {push.distance:.3f} m"
    if push.success:
        return f"hit, {100 * push.miss:+.1f} cm"
    left = push.miss_sideways
    errors = [
        (push.miss, targets.tolerance, "too far" if push.miss > 0 else "short"),
        (left, targets.half_width, "to the left" if left > 0 else "to the right"),
    ]
    causes = [
        f"{100 * abs(error):.1f} cm {way}" for error, most, way in errors if abs(error) > most
    ]
    return f"miss, {' and '.join(causes)}"


def describe(push: Push, estimate: Estimate) -> str:
    """A push as one line of a run's output, with the friction in the ``estimate`` that followed it.

    Where directions are measured, it also says how far to the side of the target the box stopped.
    """
    parts = [f"trial {push.trial:>3}"]
    if push.target is not None:
        parts.append(f"target {push.target:.3f} m")
    if speed := push.known_speed:
        parts.append(f"speed {speed:.2f} m/s")
    if push.outcome is PushOutcome.PLACED:
        parts.append(f"pushed slowly for {push.distance:.3f} m   ")
    elif push.outcome is not PushOutcome.STOPPED:
        parts.append(f"{push.outcome.value.replace('_', ' '):<12}")
    else:
        parts.append(f"slid {push.distance:.3f} m")
    if push.success is not None:
        error = "" if push.miss is None else f"{100 * push.miss:+.1f} cm"
        parts.append(f"{'hit ' if push.success else 'MISS'} {error:>9}")
    elif push.miss is not None:
        parts.append(f"nudge{100 * push.miss:+6.1f} cm")
    if estimate.direction.aim and push.stop and (push.speed or push.step > 1):
        left = 100 * push.miss_sideways
        parts.append(f"{abs(left):4.1f} cm {'left ' if left > 0 else 'right'}")
    if push.chance is not None:
        parts.append(f"chance {percent(push.chance):>6}")
    parts.append(f"{estimate.friction_name} {interval(estimate.friction)}")
    return "  ".join(parts)


def facts(estimate: Estimate, rig: Rig | None) -> list[tuple[str, str]]:
    """What a calibration says of the slides' direction, as pairs of a label and a text.

    There are none where no direction was measured. With the rig, they include ``advice``.
    """
    direction, speed = estimate.direction, estimate.effective_curve.speed
    found = []
    if unsteered := direction.unsteered(speed):
        found.append(("direction", f"{_degrees(unsteered)} unsteered; left is positive"))
    elif stop := estimate.predict_sideways(speed):
        reach = f"{100 * stop.low:+.1f} to {100 * stop.high:+.1f} cm"
        found.append(("sideways", f"the next slide stops {reach} to the left of its launch's line"))
    if error := direction.heading_error(speed, estimate.friction.mean):
        part = "the tip's arc and an off-centre box add to a turned lane"
        found.append(("heading", f"{_degrees(error)} from the launch to the lane; {part}"))
    if tilt := direction.tilt():
        found.append(("tilt", f"{_degrees(tilt[1])} down to the left"))
    if ["friction", "tilt"] in estimate.inseparable:
        unknown = "not identifiable apart from friction: a degree downhill takes 0.017 off it"
        found.append(("tilt along", unknown))
    elif tilt:
        found.append(("tilt along", f"{_degrees(tilt[0])} down to the far end"))
    if direction.changes:
        pushes = ", ".join(str(index + 1) for index in direction.changes[-10:])
        found.append(("turned", f"a change in direction was noticed at push {pushes}"))
    if rig and (turn := advice(estimate, rig)):
        found.append(("advice", turn))
    return found


def advice(estimate: Estimate, rig: Rig) -> str:
    """Says how the operator should turn the lane. Empty if it needs no turning."""
    if not (turn := steering.lane_turn(estimate, rig)):
        return ""
    side, at = "left" if turn > 0 else "right", rig.targets.max
    return (
        f"turn the lane {math.degrees(abs(turn)):.1f}° to the {side} about the box's mark, which "
        f"moves its middle {100 * at * math.tan(abs(turn)):.1f} cm at {at:g} m"
    )


def _degrees(angle: Interval) -> str:
    mean, low, high = (round(math.degrees(value), 1) + 0.0 for value in vars(angle).values())
    return f"{mean:+.1f}° ({low:+.1f}° to {high:+.1f}°)"
