"""One line of text for a finished trial."""

from simreal_ros.calibration.estimate import Estimate
from simreal_ros.records.push import Outcome, Push
from simreal_ros.report.wording import interval, percent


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
