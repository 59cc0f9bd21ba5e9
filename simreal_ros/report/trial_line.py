"""A finished trial in words."""

from simreal_ros.calibration.estimate import Estimate
from simreal_ros.config.sections import Targets
from simreal_ros.records.push import Outcome, Push
from simreal_ros.report.wording import interval, percent

_UNMEASURED = {
    Outcome.BLOCKED: "something stopped the box",
    Outcome.LEFT_LANE: "the box left the lane",
    Outcome.LOST: "the tracker lost the box",
    Outcome.DISTURBED: "the box did not slide freely",
    Outcome.NO_MOTION: "the box did not move",
    Outcome.DECLINED: "the policy declined to strike",
    Outcome.ABORTED: "the strike was not carried out",
}


def result(push: Push, targets: Targets, problem: str = "") -> str:
    """How a trial ended, and why. ``problem`` is the driver's word on its strike."""
    if push.stop is None:
        cause = problem or _UNMEASURED[push.outcome]
        return f"void: {cause}" if push.outcome is Outcome.ABORTED else cause
    if push.miss is None:
        return f"slid {push.distance:.3f} m"
    if push.success:
        return f"hit, {100 * push.miss:+.1f} cm"
    aside = push.sideways - push.target_y
    errors = [
        (push.miss, targets.tolerance, "too far" if push.miss > 0 else "short"),
        (aside, targets.half_width, "to the left" if aside > 0 else "to the right"),
    ]
    causes = [
        f"{100 * abs(error):.1f} cm {way}" for error, most, way in errors if abs(error) > most
    ]
    return f"miss, {' and '.join(causes)}"


def describe(push: Push, estimate: Estimate) -> str:
    """The push, and the friction in the ``estimate`` that followed it.

    Where directions are measured, it also says how far to the side of the target the box stopped.
    """
    parts = [f"trial {push.trial:>3}"]
    if push.target is not None:
        parts.append(f"target {push.target:.3f} m")
    if speed := push.known_speed:
        parts.append(f"speed {speed:.2f} m/s")
    if push.outcome is Outcome.PLACED:
        parts.append(f"pushed slowly for {push.distance:.3f} m   ")
    elif push.outcome is not Outcome.STOPPED:
        parts.append(f"{push.outcome.value.replace('_', ' '):<12}")
    else:
        parts.append(f"slid {push.distance:.3f} m")
    if push.success is not None:
        error = "" if push.miss is None else f"{100 * push.miss:+.1f} cm"
        parts.append(f"{'hit ' if push.success else 'MISS'} {error:>9}")
    elif push.miss is not None:
        parts.append(f"nudge{100 * push.miss:+6.1f} cm")
    if estimate.direction.aim and push.stop and (push.speed or push.step > 1):
        aside = 100 * (push.sideways - push.target_y)
        parts.append(f"{abs(aside):4.1f} cm {'left ' if aside > 0 else 'right'}")
    if push.chance is not None:
        parts.append(f"chance {percent(push.chance):>6}")
    parts.append(f"{estimate.friction_name} {interval(estimate.friction)}")
    return "  ".join(parts)
