"""The report's pictures, each small enough to be read on a phone."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from simreal_ros.config.rig import Rig
from simreal_ros.config.sections import Targets
from simreal_ros.records.push import Push
from simreal_ros.report import drawing
from simreal_ros.report.drawing import BAD, FAINT, GOOD, LINE
from simreal_ros.report.history import History

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_SIZE, _WIDE, _DPI = (drawing.NARROW, 3.3), 7.0, 170
_MOST_POINTS = 3000


def predictions(history: History) -> bytes:
    figure, axes = _panel()
    measured, believed, calibrated = history.slides[:: len(history.slides) // _MOST_POINTS + 1].T
    size = 4 if len(measured) < 150 else 2
    axes.axline((0, 0), slope=1, color=FAINT, lw=0.8)
    axes.plot(measured, believed, "x", color=BAD, ms=size, mew=0.9, label="the simulator")
    axes.plot(measured, calibrated, "o", color=LINE, ms=size, mew=0, label="calibrated")
    axes.set(xlabel="measured slide (m)", ylabel="predicted slide (m)", xlim=0, ylim=0)
    axes.locator_params(nbins=5)
    return _finish(figure, axes)


def friction(history: History, belief: float) -> bytes:
    figure, axes = _panel()
    pushes, mean, low, high = history.frictions.T
    drawing.friction(axes, pushes, mean, low, high, belief, history.effective)
    for index, push in enumerate(history.changes):
        axes.axvline(push, color=BAD, lw=0.8, label=None if index else "change noticed")
    axes.set_xlabel("pushes")
    return _finish(figure, axes)


def stops(ends: list[Push], targets: Targets) -> bytes:
    figure, axes = _panel()
    shown = ends[:: len(ends) // _MOST_POINTS + 1]
    rows = [(p.miss, p.sideways - p.target_y, p.success) for p in shown if p.miss is not None]
    past, left, hit = np.array(rows, dtype=float).reshape(-1, 3).T * [[100], [100], [1]]
    along, across = 100 * targets.tolerance, 100 * targets.half_width
    axes.fill_between([-along, along], -across, across, color=GOOD, alpha=0.12, lw=0)
    axes.plot(past[hit == 1], left[hit == 1], "o", color=GOOD, ms=3, mew=0, label="hit")
    axes.plot(past[hit == 0], left[hit == 0], "x", color=BAD, ms=5, mew=1.2, label="miss")
    axes.set(xlabel="past the target (cm)", ylabel="to its left (cm)")
    axes.set_aspect("equal", adjustable="datalim")
    return _finish(figure, axes)


def from_above(pushes: Sequence[Push], rig: Rig) -> drawing.Plot:
    """The lane, to scale. Each miss is joined to its target, and the first trial is named."""
    stopped = [push for push in pushes if push.stop and push.final]
    shown = stopped[:: len(stopped) // _MOST_POINTS + 1]
    return drawing.Plot(_lane(shown, rig, _WIDE), _lane(shown, rig, drawing.NARROW))


def _lane(shown: list[Push], rig: Rig, width: float) -> bytes:
    from matplotlib.patches import Rectangle

    rows = [(p.stop.x, p.stop.y, p.target, p.target_y, p.success) for p in shown if p.stop]
    x, y, target_x, target_y, hit = np.array(rows, dtype=float).T
    (long, wide, _), missed, side = rig.box.size, hit == 0, rig.lane.width / 2
    far, edge = 1.05 * max(x.max(), rig.targets.max) + long, 1.15 * max(side, np.abs(y).max())
    figure = drawing.figure(width, min((width - 0.9) * 2 * edge / (far + long), 2.6) + 1.0, _DPI)
    axes = figure.add_subplot(aspect="equal", xlim=(-long, far), ylim=(-edge, edge))
    axes.fill_between([-long, rig.lane.length], -side, side, color="#f0f0f0", lw=0)
    axes.add_patch(Rectangle((-long / 2, -wide / 2), long, wide, color=FAINT, lw=0, label="start"))
    axes.plot([x[missed], target_x[missed]], [y[missed], target_y[missed]], color=BAD, lw=0.6)
    for which, style, colour, label in [
        (np.isfinite(target_x), "|", "black", "target"),
        (hit == 1, "o", GOOD, "hit"),
        (missed, "x", BAD, "miss"),
        (np.isnan(hit), ".", LINE, "stop"),
    ]:
        along, across = (target_x, target_y) if label == "target" else (x, y)
        if which.any():
            size = (9 if label == "target" else 4.5) / (1 + (len(x) > 150))
            axes.plot(along[which], across[which], style, color=colour, ms=size, label=label)
    line = {"arrowstyle": "-", "color": FAINT, "lw": 0.6}
    name = f"trial {shown[0].trial}"[:20]
    axes.annotate(name, (x[0], y[0]), (x[0], edge), va="top", arrowprops=line, parse_math=False)
    axes.set(xlabel="down the lane (m)", ylabel="left (m)")
    return _finish(figure, axes, columns=5)


def _panel() -> tuple["Figure", "Axes"]:
    figure = drawing.figure(*_SIZE, _DPI)
    return figure, figure.add_subplot()


def _finish(figure: "Figure", axes: "Axes", columns: int = 2) -> bytes:
    tight = {"handletextpad": 0.3, "columnspacing": 0.8, "handlelength": 1.4, "borderaxespad": 0}
    axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=columns, frameon=False, **tight)
    return drawing.png(figure)
