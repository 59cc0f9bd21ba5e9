"""Makes a push of a tape-measure reading, as a person types it."""

import re

from simreal_ros.common.errors import InputError
from simreal_ros.data.table.headings import LENGTH
from simreal_ros.pushing.records.push import SMALLEST, Push, PushOutcome, Strike
from simreal_ros.pushing.rig import Rig

_UNITS = LENGTH.factors | {'"': LENGTH.factors["in"]}
_READING = re.compile(r'(\d+[.,]?\d*|[.,]\d+)\s*([a-z"]*)\.?', re.ASCII)
_WORDS = {"off": PushOutcome.LEFT_LANE, "skip": PushOutcome.DISTURBED}

HINT = "such as 93 cm or 0,93; `off` if it left the lane, `skip` if something got in its way"


def metres(text: str, longest: float) -> float:
    """Reads a typed distance, such as ``93 cm`` or ``0,93``. A bare number is in metres.

    Raises an InputError if it is ambiguous or beyond ``longest``: a unit is never guessed at.
    """
    match = _READING.fullmatch(text.strip().lower()[:40])
    if not match or (match[2] and match[2] not in _UNITS) or len(text.strip()) > 40:
        raise InputError(f"'{text}' is not a distance: type one {HINT}")
    number, unit = match.groups()
    if unit == "mm" and re.fullmatch(r"[1-9][.,]\d{3}", number):
        raise InputError(f"'{text}' could be read in two ways: leave out the thousands separator")
    value = float(number.replace(",", ".")) * _UNITS[unit or "m"]
    if value > longest:
        advice = "check it, or type `off`" if unit else f"if you mean centimetres, type {number} cm"
        raise InputError(f"{value:g} m is longer than the lane's {longest:g} m: {advice}")
    return value


def measure(rig: Rig, strike: Strike, text: str) -> Push:
    """The push of a ``strike``, from a typed distance, ``off`` or ``skip``.

    A distance always counts from the box's mark. Raises an InputError for any other text.
    """
    outcome = _WORDS.get(text.strip().lower())
    if outcome is None and (distance := metres(text, rig.lane.length) - strike.start) >= SMALLEST:
        push = Push(strike.trial, distance=distance)
    else:
        push = Push(strike.trial, outcome or PushOutcome.NO_MOTION)
    return strike.conclude(push, rig.targets)
