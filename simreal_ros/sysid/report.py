"""Results of identification as people read them: in words, as a plot, and as an HTML report."""

import difflib
import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from simreal_ros.common import pages, plotting
from simreal_ros.common.plotting import BAD, FAINT, LINE, Plot
from simreal_ros.data.recording import TrialId
from simreal_ros.engines.simulator import Episode, Rollout
from simreal_ros.sysid.correction import Correction, FittedParameter
from simreal_ros.sysid.residuals import Error, distinct
from simreal_ros.sysid.validation import Validation
from simreal_ros.sysid.verdict import NO_BETTER, POOR_FIT
from simreal_ros.version import __version__

if TYPE_CHECKING:
    from matplotlib.axes import Axes


_LINES_SHOWN = 120  # of the diff
_PANEL, _DPI = (3.1, 2.7), 170  # inches, and dots to the inch
_SHOWN = 4.0  # s of a joint's motion
_STYLES: tuple[dict[str, Any], ...] = (
    {"color": "#1c1c1c", "lw": 3.2, "alpha": 0.3},
    {"color": BAD, "lw": 1.3, "ls": "--"},
    {"color": LINE, "lw": 1.3},
)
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


def held_out_errors(found: Correction) -> str:
    """A sentence on how the held-out errors changed, in units and beside the motion."""
    after = found.after.error
    count = len(found.before.trials)
    trials = f"{count} held-out trial{'s' * (count > 1)}"
    changes = ", and in ".join(
        f"{measure} went from {format_error(measure, value)} "
        f"to {format_error(measure, after[measure])}"
        for measure, value in distinct(found.before.error).items()
    )
    old, new = (format_fraction(side.fraction_of_motion) for side in (found.before, found.after))
    return f"on {trials}, the error in {changes}: from {old} of the motion to {new}"


def fitted(found: Correction) -> list[FittedParameter]:
    """The parameters whose values are results: those that an accepted fit identified."""
    return [one for one in _distinct(found) if one.identified and found.improved]


def _distinct(found: Correction) -> list[FittedParameter]:
    """The parameters, with one for each value that several share."""
    rows: dict[str, FittedParameter] = {}
    for one in found.parameters:
        rows.setdefault(one.shared or one.name, replace(one, name=one.shared or one.name))
    return list(rows.values())


def parameter_row(parameter: FittedParameter) -> list[str]:
    """A table's cells for a parameter: its start, fitted value and 95% interval."""
    value = "as it was" if parameter.mean == parameter.start else f"{parameter.mean:.4g}"
    return [f"{parameter.start:.4g}", value, f"{parameter.low:.3g} to {parameter.high:.3g}"]


def unit_of(parameter: FittedParameter) -> str:
    """A parameter's unit. That of a pure number is a word, which cannot be taken for a value."""
    return "ratio" if parameter.unit == "1" else parameter.unit


def not_identifiable(found: Correction) -> dict[str, str]:
    """The parameters that are not identifiable, by the experiment that they need.

    A poor fit cannot show which those are.
    """
    names = defaultdict(list)
    for parameter in _distinct(found):
        if not parameter.identified and found.verdict != POOR_FIT:
            names[parameter.experiment].append(f"{parameter.name} ({unit_of(parameter)})")
    return {experiment: ", ".join(waiting) for experiment, waiting in names.items()}


def instructions(found: Correction) -> Iterator[tuple[str, str]]:
    """What a user of the result must know beside its values, as labels and sentences."""
    if not found.improved:
        yield "rejected", _REJECTED[found.verdict]
        return
    for change in found.changes:
        yield "changed", change
    if found.delay:
        yield "delay", f"hold commands back by {1000 * found.delay:.1f} ms, outside the model"
    if found.offsets:
        sliding = found.before.sliding
        sizes = ", ".join(
            f"{joint} {'+' * (size > 0)}{format_error('joints', size, joint in sliding)}"
            for joint, size in found.offsets.items()
        )
        yield (
            "offsets",
            f"each true position is the encoder's plus: {sizes}. Outside the model, add that to "
            "the robot's commands and readings, and subtract it from the model's positions",
        )
    if suspects := [one.name for one in _distinct(found) if one.suspect]:
        yield (
            "suspect",
            f"check these against the robot before you rely on them: {', '.join(suspects)}",
        )


def notes(found: Correction) -> list[str]:
    """The notes, without the changes of structure, which are results."""
    return [note for note in found.notes if note not in found.changes]


def render(found: Correction, model: str, source: str, picture: Plot) -> bytes:
    """The HTML report. ``model`` and ``source`` are names, and ``picture`` is the ``overview``."""
    after = found.after.by_part
    parts = [
        (
            part,
            measure,
            *(
                format_error(measure, v, part in found.before.sliding)
                for v in (value, after[part][measure])
            ),
        )
        for part, errors in found.before.by_part.items()
        for measure, value in distinct(errors).items()
    ]
    lines = [
        line
        for name, (old, new) in (found.edits() if found.improved else {}).items()
        for line in difflib.unified_diff(
            old.splitlines(), new.splitlines(), name, name, n=0, lineterm=""
        )
        if not line.startswith(("@@", "---"))
    ]
    return pages.fill(
        __package__,
        "correction.html.j2",
        found=found,
        model=model,
        source=source,
        overview=picture,
        errors=held_out_errors(found),
        parts=parts,
        rows=[(one, unit_of(one), parameter_row(one)) for one in fitted(found)],
        instructions=list(instructions(found)),
        not_identifiable=not_identifiable(found),
        notes=notes(found),
        diff=lines[:_LINES_SHOWN] + ["..."] * (len(lines) > _LINES_SHOWN),
        version=__version__,
    )


def overview(found: Correction) -> plotting.Plot:
    """Plots the median held-out trial, recorded and simulated, and every held-out trial's error."""
    return plotting.Plot(_overview(found, narrow=False), _overview(found, narrow=True))


def _overview(found: Correction, narrow: bool) -> bytes:
    from matplotlib.lines import Line2D  # slow to import

    measure = next(
        key for key in ("position", "joints", "sliding") if key in distinct(found.after.error)
    )
    errors = _by_trial(found.after, measure)
    typical = sorted(errors, key=errors.__getitem__)[len(errors) // 2]
    episode, trajectories = _trajectories(found, typical)
    width, height = (plotting.NARROW, 3 * _PANEL[1]) if narrow else (3 * _PANEL[0], _PANEL[1])
    figure = plotting.figure(width, height + 0.3, _DPI)
    first, second, last = figure.subplots(*(3, 1) if narrow else (1, 3))
    parts = found.before.by_part
    joints = sorted(
        [name for name in episode.joints if name in parts],
        key=lambda name: -np.nanstd(episode.recorded.joints[name]) * parts[name]["joints"],
    )
    if episode.bodies:
        _from_above(first, episode, trajectories)
        _travel(second, episode, trajectories)
    for axes, name in zip([second] if episode.bodies else [first, second], joints, strict=False):
        axes.clear()
        _joint(axes, name, episode, trajectories, found.before.sliding)
    if not episode.bodies and len(joints) == 1:
        _joint(
            second, joints[0], episode, trajectories, found.before.sliding, shown=episode.duration
        )
    first.set_title(f"held-out trial {typical}", fontsize=10, loc="left", parse_math=False)
    _errors(last, found, measure)
    figure.suptitle(" ")  # room for the legend, which Matplotlib 3.6 cannot lay out
    figure.legend(
        [Line2D([], [], **style) for style in _STYLES],
        ["recorded", "the model as it came", _fit_label(found)],
        loc="upper left",
        ncols=3,
        frameon=False,
        handlelength=1.3,
        handletextpad=0.4,
        columnspacing=0.8,
    )
    return plotting.png(figure)


def _fit_label(found: Correction) -> str:
    return "corrected" if found.improved else "rejected fit"


def _by_trial(side: Validation, measure: str) -> dict[TrialId, float]:
    errors = {name: distinct(error) for name, error in side.by_trial.items()}
    return {name: error[measure] for name, error in errors.items() if measure in error}


def _trajectories(found: Correction, trial: TrialId) -> tuple[Episode, list[Rollout | None]]:
    """A trial's longest episode: as recorded, and as simulated before and after."""
    before, after = found.before.trials[trial], found.after.trials[trial]
    longest = int(np.argmax([episode.duration for episode in before.episodes]))
    episode = before.episodes[longest]
    return episode, [episode.recorded, before.rollouts[longest], after.rollouts[longest]]


def _from_above(axes: "Axes", episode: Episode, trajectories: list[Rollout | None]) -> None:
    body = next(iter(episode.bodies))
    for trajectory, style in zip(trajectories, _STYLES, strict=True):
        if trajectory:
            x, y = 100 * trajectory.bodies[body][:, :2].T
            axes.plot(
                x,
                y,
                marker="o",
                markevery=[-1],
                ms=5 + 2 * style["lw"] * (trajectory is trajectories[0]),
                mew=0,
                **style,
            )
    axes.set(xlabel="x (cm)", ylabel="y (cm)")
    axes.margins(0.1)
    axes.set_aspect("equal", adjustable="datalim")


def _travel(axes: "Axes", episode: Episode, trajectories: list[Rollout | None]) -> None:
    body, start = next(iter(episode.bodies.items()))
    for trajectory, style in zip(trajectories, _STYLES, strict=True):
        if trajectory:
            moved = trajectory.bodies[body][:, :3] - start.position
            axes.plot(episode.times, 100 * np.sqrt(np.nansum(moved**2, axis=1)), **style)
    axes.set(xlabel="time (s)", ylabel="from the start (cm)")


def _joint(
    axes: "Axes",
    name: str,
    episode: Episode,
    trajectories: list[Rollout | None],
    sliding: set[str],
    shown: float = _SHOWN,
) -> None:
    """Plots a joint around the moment at which the model as it came is furthest off."""
    missed = (
        trajectories[1].joints[name] - episode.recorded.joints[name]
        if trajectories[1]
        else np.zeros(1)
    )
    middle = np.clip(
        episode.times[np.nanargmax(np.abs(missed))],
        shown / 2,
        max(episode.duration - shown / 2, shown / 2),
    )
    near = np.abs(episode.times - middle) <= shown / 2
    factor, unit = (100, "cm") if name in sliding else (np.degrees(1), "°")
    for trajectory, style in zip(trajectories, _STYLES, strict=True):
        if trajectory:
            axes.plot(
                episode.began + episode.times[near], factor * trajectory.joints[name][near], **style
            )
    axes.set_xlabel("time (s)")
    axes.set_ylabel(f"{name} ({unit})", parse_math=False)


def _errors(axes: "Axes", found: Correction, measure: str) -> None:
    factor, unit = (100, "cm") if measure != "joints" else (np.degrees(1), "°")
    before, after = (
        factor * np.array(list(_by_trial(side, measure).values()))
        for side in (found.before, found.after)
    )
    axes.plot([0, 1], [before, after], color=FAINT, lw=0.6, alpha=min(0.6, 6 / len(before)))
    for column, errors, colour in ((0, before, BAD), (1, after, LINE)):
        axes.plot(np.full(len(errors), column), errors, "o", color=colour, ms=4.5, mew=0, alpha=0.7)
    axes.set(xticks=[0, 1], xticklabels=["as it came", _fit_label(found)], xlim=(-0.3, 1.3), ylim=0)
    axes.set_ylabel(f"error ({unit})")
    axes.set_title(
        f"all {len(before)} held-out trials" if len(before) > 1 else "its error",
        fontsize=10,
        loc="left",
    )
