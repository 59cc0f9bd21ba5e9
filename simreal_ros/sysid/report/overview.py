"""The picture of a result, ``replay.png``: a typical held-out trial, and the errors."""

from typing import TYPE_CHECKING, Any

import numpy as np

from simreal_ros.common import plotting
from simreal_ros.common.plotting import BAD, FAINT, LINE
from simreal_ros.sysid.fit_result import FitResult
from simreal_ros.sysid.report import sketch
from simreal_ros.sysid.report.excerpt import Excerpt, Stretch, by_trial, main_measure
from simreal_ros.sysid.report.wording import format_error, motion_labels, plot_unit

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_PANEL, _DPI = (3.1, 2.7), 170  # inches, and dots to the inch
_POSES, _POSES_ON_A_PHONE = 4, 2
_TALLEST_POSE = 1.5  # inches
_BODY, _GROUND = "#c4c4c4", "#f1f1f1"
_TITLE: dict[str, Any] = {"fontsize": 10, "loc": "left", "parse_math": False}
_STYLES: tuple[dict[str, Any], ...] = (
    {"color": "#1c1c1c", "lw": 3.2, "alpha": 0.3},
    {"color": BAD, "lw": 1.3, "ls": "--"},
    {"color": LINE, "lw": 1.3},
)


def overview(found: FitResult) -> plotting.Plot:
    """Plots the median held-out trial, recorded and simulated, and every held-out trial's error.

    A standing robot is drawn above that, in a strip of poses.
    """
    excerpt = Excerpt.of(found)
    return plotting.Plot(*(_overview(found, excerpt, narrow) for narrow in (False, True)))


def _overview(found: FitResult, excerpt: Excerpt, narrow: bool) -> bytes:
    from matplotlib.lines import Line2D  # slow to import

    panel = 2.2 if found.standing else _PANEL[1]
    width, heights = (plotting.NARROW, [panel] * 3) if narrow else (3 * _PANEL[0], [panel])
    middle, count = (
        excerpt.stretches[len(excerpt.stretches) // 2],
        _POSES_ON_A_PHONE if narrow else _POSES,
    )
    elapsed = np.linspace(0, middle.duration, count + 1)[1:]
    scene = sketch.scene(found, [middle], [middle.times[0] + elapsed]) if found.standing else None
    if scene:
        across, up = scene.high - scene.low
        heights = [min(width / count * up / across, _TALLEST_POSE) + 0.15] * 2 + heights
    figure = plotting.figure(width, sum(heights) + 0.45, _DPI)
    if scene:
        grid = figure.add_gridspec(2, height_ratios=[sum(heights[:2]), sum(heights[2:])])
        top, bottom = figure.add_subfigure(grid[0]), figure.add_subfigure(grid[1])
        for side, row in enumerate(top.subplots(2, count), 1):
            for frame, axes in enumerate(row):
                _pose(axes, scene, side, frame)
                if side == 1:
                    after = " after the same start" if frame == 0 else ""
                    axes.set_title(f"{elapsed[frame]:.2g} s{after}", color=FAINT, fontsize=10)
    first, second, last = (bottom if scene else figure).subplots(*(3, 1) if narrow else (1, 3))
    _trial(first, second, found, excerpt)
    _errors(last, found)
    figure.suptitle(" ", fontsize=18)  # room for the legend, which Matplotlib 3.6 cannot lay out
    figure.legend(
        [Line2D([], [], **style) for style in _STYLES],
        motion_labels(found),
        loc="upper left",
        ncols=3,
        frameon=False,
        handlelength=1.3,
        handletextpad=0.4,
        columnspacing=0.8,
    )
    return plotting.png(figure)


def _pose(axes: "Axes", scene: sketch.Sketches, side: int, frame: int) -> None:
    """Draws one model's bones over the recorded robot."""
    from matplotlib.collections import LineCollection, PolyCollection  # slow to import

    axes.fill(*scene.floor.T, color=_GROUND, lw=0)
    if recorded := scene.sketches[0][0]:
        axes.add_collection(PolyCollection(list(recorded.hulls[frame]), color=_BODY, lw=0.5))
        axes.add_collection(
            LineCollection(list(recorded.bones[frame]), color=_BODY, lw=4.5, capstyle="round")
        )
    if model := scene.sketches[0][side]:
        lines = [*model.bones[frame], *(np.vstack([one, one[:1]]) for one in model.trunk[frame])]
        colour = _STYLES[side]["color"]
        axes.add_collection(LineCollection(lines, color=colour, lw=1.4, capstyle="round"))
        axes.plot(*model.bones[frame, :, 1].T, "o", color=colour, ms=3.2, mew=0)
    else:
        axes.text(scene.low[0], scene.low[1], "diverged", color=_STYLES[side]["color"])
    (left, bottom), (right, top) = scene.low, scene.high
    axes.set(xlim=(left, right), ylim=(bottom, top), aspect="equal")
    axes.set_axis_off()


def _trial(first: "Axes", second: "Axes", found: FitResult, excerpt: Excerpt) -> None:
    """Plots a loose body, and the joints that move most and were furthest off."""
    parts, sliding, stretch = found.before.by_part, found.before.sliding, excerpt.stretches[0]

    def weight(name: str) -> float:
        log = np.concatenate([one.motions[0].joints[name] for one in excerpt.stretches])
        return float(np.nanstd(log) * parts[name]["joints"])

    joints = sorted(excerpt.joints, key=weight, reverse=True)
    if stretch.motions[0].bodies and not found.standing:
        _from_above(first, stretch)
        if joints:
            _joint(second, joints[0], excerpt, sliding)
        else:
            _travel(second, stretch)
    else:
        _joint(first, joints[0], excerpt, sliding)
        _joint(second, joints[:2][-1], excerpt, sliding, error=len(joints) == 1)
    windows = f", in {len(excerpt.stretches)} windows" if excerpt.stretches[1:] else ""
    first.set_title(f"held-out trial {excerpt.trial}{windows}", **_TITLE)


def _from_above(axes: "Axes", stretch: Stretch) -> None:
    body = next(iter(stretch.motions[0].bodies))
    for motion, style, size in zip(stretch.motions, _STYLES, (11.4, 5, 5), strict=True):
        if motion:
            x, y = 100 * motion.bodies[body][:, :2].T
            axes.plot(x, y, marker="o", markevery=[-1], ms=size, mew=0, **style)
    axes.set(xlabel="x (cm)", ylabel="y (cm)")
    axes.margins(0.1)
    axes.set_aspect("equal", adjustable="datalim")


def _travel(axes: "Axes", stretch: Stretch) -> None:
    body, poses = next(iter(stretch.motions[0].bodies.items()))
    for motion, style in zip(stretch.motions, _STYLES, strict=True):
        if motion:
            moved = np.sqrt(np.nansum((motion.bodies[body][:, :3] - poses[0, :3]) ** 2, axis=1))
            axes.plot(stretch.times - stretch.times[0], 100 * moved, **style)
    axes.set(xlabel="time (s)", ylabel="from the start (cm)")


def _joint(
    axes: "Axes", name: str, excerpt: Excerpt, sliding: set[str], error: bool = False
) -> None:
    """Plots a joint, or its error. Windows stand side by side, each from its own time."""
    factor, unit = plot_unit(name in sliding)
    for stretch, times in zip(excerpt.stretches, excerpt.abscissae, strict=True):
        zero = stretch.motions[0].joints[name] if error else 0.0
        for motion, style in zip(stretch.motions, _STYLES, strict=True):
            if motion:
                axes.plot(times, factor * (motion.joints[name] - zero), **style)
        if excerpt.stretches[1:]:
            axes.axvspan(times[0], times[-1], color=_GROUND, lw=0, zorder=0)
    if excerpt.stretches[1:]:
        starts = [f"{one.times[0]:.1f}" for one in excerpt.stretches]
        axes.set_xticks([times[0] for times in excerpt.abscissae], starts)
    axes.set_xlabel("time (s)")
    axes.set_ylabel(f"{'off the recording' if error else name} ({unit})", parse_math=False)


def _errors(axes: "Axes", found: FitResult) -> None:
    measure, sides = main_measure(found), (found.before, found.after)
    factor, unit = plot_unit(measure != "joints")
    before, after = (factor * np.array(list(by_trial(one, measure).values())) for one in sides)
    axes.plot([0, 1], [before, after], color=FAINT, lw=0.6, alpha=min(0.6, 6 / len(before)))
    for column, errors, colour in ((0, before, BAD), (1, after, LINE)):
        axes.plot(np.full(len(errors), column), errors, "o", color=colour, ms=4.5, mew=0, alpha=0.7)
    labels = [
        f"{label}\n{format_error(measure, side.error[measure])}"
        for label, side in zip(("as it came", motion_labels(found)[2]), sides, strict=True)
    ]
    axes.set(xticks=[0, 1], xticklabels=labels, xlim=(-0.3, 1.3))
    axes.set_ylim(0, 1.06 * max(*before, *after) or 1)
    axes.set_ylabel(f"{'error' if measure == 'position' else 'joint error'} ({unit})")
    axes.set_title(
        f"all {len(before)} held-out trials" if before[1:].size else "its error", **_TITLE
    )
