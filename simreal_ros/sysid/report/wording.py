"""A result of identification in words and table cells, for the terminal and the page alike."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from simreal_ros.engines.gazebo.patch import PATCH
from simreal_ros.engines.parameters import DELAY, OFFSET
from simreal_ros.sysid.actuator_parts import FittedActuators
from simreal_ros.sysid.correction import FittedParameter
from simreal_ros.sysid.fit_result import FitResult
from simreal_ros.sysid.residuals import Error, distinct
from simreal_ros.sysid.verdict import NO_BETTER, POOR_FIT

EFFECTIVE = "†"  # after a value
# How the notes begin that an accepted fit's instructions repeat, and what the first may add.
_OFFSETS_NOTE, _SUSPECTS_NOTE = "the true angle is the encoder's plus", "suspect, since"
_OR_A_TILT = ". A tilted base"
_REJECTED = {
    NO_BETTER: "keep your model as it is. No model, ranges or values are given",
    POOR_FIT: "no model, ranges or values are given. Check that the recording is of this robot, "
    "and what the model lacks",
}


def format_error(measure: str, value: float, sliding: bool = False) -> str:
    """One of an ``Error``'s values, in millimetres or degrees."""
    if measure in ("position", "sliding") or sliding:
        return f"{1000 * value:.1f} mm"
    return f"{math.degrees(value):.{2 if measure == 'joints' else 1}f}°"


def format_errors(errors: Error) -> str:
    """Such as 'position 13.8 mm, rotation 14.5°'."""
    return ", ".join(
        f"{measure} {format_error(measure, value)}" for measure, value in distinct(errors).items()
    )


def format_fraction(fraction: float) -> str:
    """An error's fraction of the motion, as a percentage."""
    return f"{fraction:.{1 if fraction < 0.1 else 0}%}"


def plot_unit(length: bool) -> tuple[float, str]:
    """The factor from metres or radians to the unit of a plot's axis, and that unit."""
    return (100.0, "cm") if length else (math.degrees(1), "°")


def motion_labels(found: FitResult) -> list[str]:
    """What to call the recording, the model before, and the model after."""
    return ["recorded", "the model as it came", "corrected" if found.improved else "rejected fit"]


def held_out_errors(found: FitResult) -> str:
    """A sentence on how the held-out errors changed, in units and beside the motion."""
    after = found.after.error
    count = len(found.before.trials)
    trials = f"{count} held-out trial{'s' * (count > 1)}"
    changes = ", in ".join(
        f"{measure} {'from' if index else 'went from'} {format_error(measure, value)} "
        f"to {format_error(measure, after[measure])}"
        for index, (measure, value) in enumerate(distinct(found.before.error).items())
    )
    old, new = (format_fraction(side.fraction_of_motion) for side in (found.before, found.after))
    return f"on {trials}, the error in {changes}: from {old} of the motion to {new}"


def fitted(found: FitResult) -> list[FittedParameter]:
    """The parameters whose values are results: those that an accepted fit identified."""
    return [one for one in _distinct(found) if one.identified and found.improved]


def briefly(found: FitResult) -> list[FittedParameter]:
    """The same without the offsets, if ``instructions`` has a line for them."""
    return [one for one in fitted(found) if not (found.offsets and one.name.endswith(OFFSET))]


def _distinct(found: FitResult) -> list[FittedParameter]:
    """The parameters, with one for each value that several share, and each part's together."""
    rows: dict[str, FittedParameter] = {}
    for one in found.parameters:
        rows.setdefault(one.shared or one.name, replace(one, name=one.shared or one.name))
    owners = [name.rpartition(".")[0] for name in rows]
    return sorted(rows.values(), key=lambda one: owners.index(one.name.rpartition(".")[0]))


def parameter_row(parameter: FittedParameter) -> list[str]:
    """A table's cells for a parameter: its start, fitted value and 95% interval."""
    value = "as it was" if parameter.mean == parameter.start else f"{parameter.mean:.4g}"
    value += EFFECTIVE if parameter.effective else ""
    return [f"{parameter.start:.4g}", value, f"{parameter.low:.3g} to {parameter.high:.3g}"]


def footnotes(parameters: Sequence[FittedParameter]) -> Iterator[str]:
    """What the marks in a table of these parameters mean."""
    if any(one.effective for one in parameters):
        yield (
            f"{EFFECTIVE} effective: it makes this model move most like the robot, but the "
            "physical value may lie outside the interval"
        )
    if any(one.shared and "*" in one.name for one in parameters):
        yield "* like joints share one value"


def unit_of(parameter: FittedParameter) -> str:
    """A parameter's unit. That of a pure number is a word, which cannot be taken for a value."""
    return "ratio" if parameter.unit == "1" else parameter.unit


def not_identifiable(found: FitResult) -> dict[str, str]:
    """The parameters that are not identifiable, by the experiment that they need.

    A poor fit cannot show which those are.
    """
    names = defaultdict(list)
    for parameter in _distinct(found):
        if not parameter.identified and found.verdict != POOR_FIT:
            names[parameter.experiment].append(f"{parameter.name} ({unit_of(parameter)})")
    return {experiment: ", ".join(waiting) for experiment, waiting in names.items()}


def instructions(found: FitResult) -> Iterator[tuple[str, str]]:
    """What a user of the result must know beside its values, as labels and sentences."""
    if not found.improved:
        yield "rejected", _REJECTED[found.verdict]
        return
    for change in found.changes:
        yield "changed", change
    if found.delay:
        yield (
            "delay",
            f"hold commands back by {1000 * found.delay:.1f} ms, outside the model. Without that, "
            "a policy learns to react faster than the robot can",
        )
    elif held := found.values.get(DELAY):
        yield "delay", f"the model's actuators now delay their commands by {1000 * held:.1f} ms"
    if found.offsets:
        sliding = found.before.sliding
        sizes = ", ".join(
            f"{joint} {'+' * (size > 0)}{format_error('joints', size, joint in sliding)}"
            for joint, size in found.offsets.items()
        )
        yield (
            "offsets",
            f"each true position is the encoder's plus: {sizes}{_margin(found)}. Outside the "
            "model, add that to the robot's commands and readings, and subtract it from the "
            "model's positions",
        )
    if parts := found.actuators:
        yield (
            "actuators",
            f"with {_parts(parts)}, the held-out error is {1 - parts.remaining:.0%} lower still. "
            "The model's file cannot hold that",
        )
    if found.before.engine == "MuJoCo" and (found.delay or found.offsets or parts):
        yield "to use it", "simreal_ros.CorrectedEnv adds what the file lacks to your environment"
    if found.simulator.self_contained:
        yield "to use it", f"restart Gazebo on the new model, or apply {PATCH} to your own files"
    if suspects := [one.name for one in _distinct(found) if one.suspect]:
        yield (
            "suspect",
            "these are far from the model's own values, and may stand in for something that it "
            f"lacks. Check them against the robot before you rely on them: {', '.join(suspects)}",
        )


def _parts(actuators: FittedActuators) -> str:
    sizes = actuators.summary()
    words = {
        "load_friction": "friction of {:.0%} of the load",
        "top_speed": "torque that ends at {:.3g} rad/s",
        "backlash": "backlash of {:.2g} rad",
        "network": "an actuator network",
    }
    return " and ".join(words[part].format(sizes.get(part)) for part in actuators.parts)


def _margin(found: FitResult) -> str:
    """How far the 95% intervals of the offsets reach at most, in brackets."""
    margins = defaultdict(list)
    for one in found.parameters:
        if one.name.endswith(OFFSET) and one.name.removesuffix(OFFSET) in found.offsets:
            margins[one.unit].append(max(one.high - one.mean, one.mean - one.low))
    widest = [format_error("joints", max(each), unit == "m") for unit, each in margins.items()]
    return f" (to within {' or '.join(widest)})" if widest else ""


def notes(found: FitResult) -> list[str]:
    """The notes, without what ``instructions`` says already."""
    kept = []
    for note in found.notes:
        if found.improved and note.startswith(_OFFSETS_NOTE):
            if _OR_A_TILT in note:
                kept.append("a tilted base would explain the recording as well as the offsets do")
        elif note not in found.changes and not (found.improved and note.startswith(_SUSPECTS_NOTE)):
            kept.append(note)
    return kept
