"""Results of identification as people read them: in words, as a plot, and as an HTML report."""

import difflib
import math
from collections import defaultdict
from typing import TYPE_CHECKING, Any

import numpy as np

from simreal_ros.common import pages, plotting
from simreal_ros.common.plotting import BAD, FAINT, LINE, Plot
from simreal_ros.data.recording import TrialId
from simreal_ros.engines.simulator import Episode, Rollout
from simreal_ros.sysid.correction import Correction, FittedParameter
from simreal_ros.sysid.residuals import Error, distinct
from simreal_ros.version import __version__

if TYPE_CHECKING:
    from matplotlib.axes import Axes


_LINES_SHOWN = 120  # of the diff
_PANEL, _DPI = (3.1, 2.7), 170  # inches, and dots to the inch
_SHOWN = 4.0  # s of a joint's motion
_STYLES: tuple[dict[str, Any], ...] = (
    {"label": "recorded", "color": "#1c1c1c", "lw": 3.2, "alpha": 0.3},
    {"label": "the model as it came", "color": BAD, "lw": 1.3, "ls": "--"},
    {"label": "corrected", "color": LINE, "lw": 1.3},
)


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


def verdict(found: Correction) -> str:
    """A sentence on how the held-out errors changed."""
    after = found.after.error
    count = len(found.before.trials)
    trials = f"{count} held-out trial{'s' * (count > 1)}"
    changes = ", and in ".join(
        f"{measure} went from {format_error(measure, value)} "
        f"to {format_error(measure, after[measure])}"
        for measure, value in distinct(found.before.error).items()
    )
    return f"on {trials}, the error in {changes}"


def parameter_row(parameter: FittedParameter) -> list[str]:
    """A table's cells for a parameter: its name, start, fitted value and 95% interval."""
    fitted = "as it was" if parameter.mean == parameter.start else f"{parameter.mean:.4g}"
    return [
        parameter.name,
        f"{parameter.start:.4g}",
        fitted,
        f"{parameter.low:.3g} to {parameter.high:.3g}",
    ]


def not_identifiable(found: Correction) -> dict[str, str]:
    """The names of the parameters that are not identifiable, by the experiment that they need."""
    names = defaultdict(list)
    for parameter in (parameter for parameter in found.parameters if not parameter.identified):
        names[parameter.experiment].append(parameter.name)
    return {experiment: ", ".join(waiting) for experiment, waiting in names.items()}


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
        for name, (old, new) in found.edits().items()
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
        verdict=verdict(found),
        parts=parts,
        rows=[(*parameter_row(one), one.range) for one in found.parameters if one.identified],
        not_identifiable=not_identifiable(found),
        notes=[note for note in found.notes if note not in found.changes],
        diff=lines[:_LINES_SHOWN] + ["..."] * (len(lines) > _LINES_SHOWN),
        version=__version__,
    )


def overview(found: Correction) -> plotting.Plot:
    """Plots the median held-out trial, recorded and simulated, and every held-out trial's error."""
    return plotting.Plot(_overview(found, narrow=False), _overview(found, narrow=True))


def _overview(found: Correction, narrow: bool) -> bytes:
    measure = "position" if "position" in found.after.error else "joints"
    errors = {name: one[measure] for name, one in found.after.by_trial.items() if measure in one}
    typical = sorted(errors, key=errors.__getitem__)[len(errors) // 2]
    episode, trajectories = _trajectories(found, typical)
    width, height = (plotting.NARROW, 3 * _PANEL[1]) if narrow else (3 * _PANEL[0], _PANEL[1])
    figure = plotting.figure(width, height + 0.3, _DPI)
    first, second, last = figure.subplots(*(3, 1) if narrow else (1, 3))
    parts = found.before.by_part
    joints = sorted(
        episode.joints,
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
    entries, tight = first.get_legend_handles_labels(), {"handlelength": 1.3, "columnspacing": 0.8}
    figure.legend(*entries, loc="upper left", ncols=3, frameon=False, handletextpad=0.4, **tight)
    return plotting.png(figure)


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
    factor, unit = (100, "cm") if measure == "position" else (np.degrees(1), "°")
    before, after = (
        factor * np.array([one[measure] for one in side.by_trial.values() if measure in one])
        for side in (found.before, found.after)
    )
    axes.plot([0, 1], [before, after], color=FAINT, lw=0.6, alpha=min(0.6, 6 / len(before)))
    for column, errors, colour in ((0, before, BAD), (1, after, LINE)):
        axes.plot(np.full(len(errors), column), errors, "o", color=colour, ms=4.5, mew=0, alpha=0.7)
    axes.set(xticks=[0, 1], xticklabels=["as it came", "corrected"], xlim=(-0.3, 1.3), ylim=0)
    axes.set_ylabel(f"error ({unit})")
    axes.set_title(
        f"all {len(before)} held-out trials" if len(before) > 1 else "its error",
        fontsize=10,
        loc="left",
    )
