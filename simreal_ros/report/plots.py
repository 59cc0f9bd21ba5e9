"""The report's pictures, each small enough to be read on a phone."""

from typing import TYPE_CHECKING

import numpy as np

from simreal_ros.config.sections import Targets
from simreal_ros.records.push import Push
from simreal_ros.report import drawing
from simreal_ros.report.drawing import BAD, FAINT, GOOD, LINE
from simreal_ros.report.history import History

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_SIZE, _DPI = (4.3, 3.3), 170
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


def _panel() -> tuple["Figure", "Axes"]:
    figure = drawing.figure(*_SIZE, _DPI)
    return figure, figure.add_subplot()


def _finish(figure: "Figure", axes: "Axes") -> bytes:
    axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=2, frameon=False, fontsize=9)
    return drawing.png(figure)
