"""The units that a table may state, each with the factor that takes it to SI."""

import math
import re
from typing import NamedTuple


class Units(NamedTuple):
    usual: str  # for a message
    factors: dict[str, float]

    def factor(self, unit: str) -> float | None:
        """'m/s', 'm_per_s' and 'm s^-1' are spelt alike."""
        return self.factors.get(re.sub(r"per|[\s_/*·^.]|[-\N{MINUS SIGN}]1$", "", unit.lower()))


def _spelt(sizes: dict[str, float]) -> dict[str, float]:
    return {name: size for names, size in sizes.items() for name in names.split()}


def _per_second(sizes: dict[str, float]) -> dict[str, float]:
    return {
        f"{name}{s}": size for name, size in sizes.items() for s in ("s", "ps", "sec", "second")
    }


_LENGTHS = _spelt(
    {
        "m meter meters metre metres": 1.0,
        "cm centimeter centimeters centimetre centimetres": 0.01,
        "mm millimeter millimeters millimetre millimetres": 0.001,
        "in inch inches": 0.0254,
        "ft foot feet": 0.3048,
    }
)
_ANGLES = _spelt({"rad radian radians": 1.0, "deg degree degrees °": math.pi / 180})
_TIMES = {
    "s sec secs second seconds": 1.0,
    "ms msec millis milliseconds": 1e-3,
    "us \N{GREEK SMALL LETTER MU}s usec micros microseconds": 1e-6,
    "ns nsec nanos nanoseconds": 1e-9,
}

NONE = Units("", {})
LENGTH = Units("m, cm, mm, in, ft", _LENGTHS)
ANGLE = Units("rad, deg", _ANGLES)
TRAVEL = Units("rad, deg, m, mm", _ANGLES | _LENGTHS)  # of a joint, which turns or slides
TIME = Units("s, ms, us, ns", _spelt(_TIMES))
SPEED = Units(
    "m/s, cm/s, mm/s, in/s, ft/s, km/h",
    _per_second(_LENGTHS) | _spelt({"kmh kph kmph": 1 / 3.6, "mph": 0.44704, "fps": 0.3048}),
)
TURNING = Units("rad/s, deg/s", _per_second(_ANGLES))
