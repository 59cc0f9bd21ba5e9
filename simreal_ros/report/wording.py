"""Shares and intervals, as people read them."""

import math

from simreal_ros.calibration.curve import Interval


def percent(share: float) -> str:
    """Whole percents, but never 100% for what is not certain."""
    if not 0.99 < share < 1:
        return f"{share:.0%}"
    return f"{share:.1%}" if share < 0.999 else f"{min(share, 0.9999):.2%}"


def interval(value: Interval) -> str:
    """Three decimals, or four where three would hide the interval's width."""
    digits = 3 if value.high - value.low >= 0.002 else 4
    return f"{value.mean:.{digits}f} ({value.low:.{digits}f} to {value.high:.{digits}f})"


def degrees(angle: Interval) -> str:
    mean, low, high = (round(math.degrees(value), 1) + 0.0 for value in vars(angle).values())
    return f"{mean:+.1f}° ({low:+.1f}° to {high:+.1f}°)"
