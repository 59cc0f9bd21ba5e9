"""Errors of a replay and fitted parameters, as people read them."""

import math
from collections import defaultdict

from simreal_ros.sysid.correction import Correction, Fitted
from simreal_ros.sysid.residuals import Error


def size(measure: str, value: float, sliding: bool = False) -> str:
    if measure == "position" or sliding:
        return f"{1000 * value:.1f} mm"
    return f"{math.degrees(value):.{2 if measure == 'joints' else 1}f}°"


def error(errors: Error) -> str:
    return ", ".join(f"{measure} {size(measure, value)}" for measure, value in errors.items())


def verdict(found: Correction) -> str:
    count = len(found.before.replays)
    trials = f"{count} held-out trial{'s' * (count > 1)}"
    changes = ", and in ".join(
        f"{measure} went from {size(measure, value)} to {size(measure, found.after.error[measure])}"
        for measure, value in found.before.error.items()
    )
    return f"on {trials}, the error in {changes}"


def row(parameter: Fitted) -> list[str]:
    """Its name, its start, its new value and its interval."""
    fitted = "as it was" if parameter.mean == parameter.start else f"{parameter.mean:.4g}"
    return [
        parameter.name,
        f"{parameter.start:.4g}",
        fitted,
        f"{parameter.low:.3g} to {parameter.high:.3g}",
    ]


def untold(found: Correction) -> dict[str, str]:
    """For each experiment, the names of the parameters that wait for it."""
    names = defaultdict(list)
    for parameter in (parameter for parameter in found.parameters if not parameter.identified):
        names[parameter.experiment].append(parameter.name)
    return {experiment: ", ".join(waiting) for experiment, waiting in names.items()}
