"""One line of text for a finished trial."""

from simreal_ros.calibration.curve import Interval
from simreal_ros.records.push import Outcome, Push


def describe(push: Push, friction: Interval) -> str:
    parts = [f"trial {push.trial:>3}"]
    if push.target is not None:
        parts.append(f"target {push.target:.3f} m")
    if speed := push.speed or push.launch_speed:
        parts.append(f"speed {speed:.2f} m/s")
    if push.outcome is not Outcome.STOPPED:
        parts.append(f"{push.outcome.value.replace('_', ' '):<12}")
    else:
        parts.append(f"slid {push.distance:.3f} m")
    if push.success is not None:
        error = "" if push.miss is None else f"{100 * push.miss:+.1f} cm"
        parts.append(f"{'hit ' if push.success else 'MISS'} {error:>9}")
    elif push.miss is not None:
        parts.append(f"nudge{100 * push.miss:+6.1f} cm")
    if push.chance is not None:
        parts.append(f"chance {percent(push.chance):>6}")
    parts.append(f"friction {interval(friction)}")
    return "  ".join(parts)


def percent(share: float) -> str:
    """Whole percents, but never 100% for what is not certain."""
    if not 0.99 < share < 1:
        return f"{share:.0%}"
    return f"{share:.1%}" if share < 0.999 else f"{min(share, 0.9999):.2%}"


def interval(value: Interval) -> str:
    """Three decimals, or four where three would hide the interval's width."""
    digits = 3 if value.high - value.low >= 0.002 else 4
    return f"{value.mean:.{digits}f} ({value.low:.{digits}f} to {value.high:.{digits}f})"
