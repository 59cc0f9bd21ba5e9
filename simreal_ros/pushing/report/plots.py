"""Plots of a run: the report's, which can be read on a phone, and the run's own picture."""

import math
from array import array
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from simreal_ros.common import plotting
from simreal_ros.common.arrays import Floats
from simreal_ros.common.plotting import BAD, FAINT, GOOD, LINE
from simreal_ros.pushing import slide
from simreal_ros.pushing.estimation import offline
from simreal_ros.pushing.estimation.estimate import Estimate
from simreal_ros.pushing.measurement.source import Source
from simreal_ros.pushing.records.push import Push, PushOutcome
from simreal_ros.pushing.rig import Rig
from simreal_ros.pushing.sections import Targets

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MOST_FITS = 150  # in a history
_SIZE, _WIDE, _DPI = (plotting.NARROW, 3.3), 7.0, 170
_MOST_POINTS = 3000  # in a plot
_STRAIGHT = 1e-4  # m to the side, within which there is nothing to show


@dataclass(frozen=True)
class EstimateHistory:
    """What was known after each push, and what had been predicted of it.

    Attributes:
        frictions: Rows of the number of pushes so far, and the friction's mean, low and high.
        slides: Rows of the measured distance, the simulator's prediction, and the calibrator's from
            the pushes before it, in metres.
        changes: The numbers of the pushes at which a change was noticed, from 1.
        effective: Whether the friction includes the arm's gain.
    """

    frictions: Floats
    slides: Floats
    changes: list[int]
    effective: bool


def retrace(source: Source) -> EstimateHistory:
    """Calibrates on a source's pushes again, in order, and keeps each estimate on the way.

    In a long run the estimate is renewed less and less often.
    """
    calibrator, count = offline.initial_calibrator(source), len(source.pushes)
    renewals = set(np.geomspace(1, max(count, 1), _MOST_FITS).round().astype(int).tolist())
    estimate, frictions, slides, waiting, seen = calibrator.estimate(), [], [], [], 0
    for number, push in enumerate(source.pushes, 1):
        if calibrator.add(push):
            seen += 1
            if push.outcome is PushOutcome.STOPPED:
                waiting.append((push.known_speed, push.distance))
        if seen > estimate.pushes and (count <= _MOST_FITS or number in renewals):
            speed, distance = np.array(waiting, dtype=float).reshape(-1, 2).T
            believed = slide.distance(speed, source.rig.belief.friction)
            slides.append(np.column_stack([distance, believed, estimate.predict(speed).mean]))
            estimate, waiting = calibrator.estimate(), []
            frictions.append((seen, *vars(estimate.friction).values()))
    return EstimateHistory(
        np.reshape(frictions, (-1, 4)),
        np.concatenate(slides) if slides else np.empty((0, 3)),
        [index + 1 for index in estimate.changes],
        estimate.effective,
    )


def predictions(history: EstimateHistory) -> bytes:
    """Plots each slide's predicted length against its measured one, as believed and calibrated."""
    figure, axes = _panel()
    measured, believed, calibrated = history.slides[:: len(history.slides) // _MOST_POINTS + 1].T
    size = 4 if len(measured) < 150 else 2
    axes.axline((0, 0), slope=1, color=FAINT, lw=0.8)
    axes.plot(measured, believed, "x", color=BAD, ms=size, mew=0.9, label="the simulator")
    axes.plot(measured, calibrated, "o", color=LINE, ms=size, mew=0, label="calibrated")
    axes.set(xlabel="measured slide (m)", ylabel="predicted slide (m)", xlim=0, ylim=0)
    axes.locator_params(nbins=5)
    return _finish(figure, axes)


def friction(history: EstimateHistory, belief: float) -> bytes:
    """Plots the estimated friction and its interval push by push, beside the rig's ``belief``."""
    figure, axes = _panel()
    pushes, mean, low, high = history.frictions.T
    _plot_friction(axes, pushes, mean, low, high, belief, history.effective)
    for index, push in enumerate(history.changes):
        axes.axvline(push, color=BAD, lw=0.8, label=None if index else "change noticed")
    axes.set_xlabel("pushes")
    return _finish(figure, axes)


def stops(ends: list[Push], targets: Targets) -> bytes:
    """Plots where the last push of each trial stopped, measured from the middle of its target."""
    figure, axes = _panel()
    shown = ends[:: len(ends) // _MOST_POINTS + 1]
    rows = [(p.miss, p.miss_sideways, p.success) for p in shown if p.miss is not None]
    past, left, hit = np.array(rows, dtype=float).reshape(-1, 3).T * [[100], [100], [1]]
    along, across = 100 * targets.tolerance, 100 * targets.half_width
    axes.fill_between([-along, along], -across, across, color=GOOD, alpha=0.12, lw=0)
    axes.plot(past[hit == 1], left[hit == 1], "o", color=GOOD, ms=3, mew=0, label="hit")
    axes.plot(past[hit == 0], left[hit == 0], "x", color=BAD, ms=5, mew=1.2, label="miss")
    axes.set(xlabel="past the target (cm)", ylabel="to its left (cm)")
    axes.set_aspect("equal", adjustable="datalim")
    return _finish(figure, axes)


def from_above(pushes: Sequence[Push], rig: Rig) -> plotting.Plot:
    """Plots the lane to scale. Each miss is joined to its target, and the first trial is named."""
    stopped = [push for push in pushes if push.stop and push.final]
    shown = stopped[:: len(stopped) // _MOST_POINTS + 1]
    return plotting.Plot(_lane(shown, rig, _WIDE), _lane(shown, rig, plotting.NARROW))


class RunPlot:
    """The picture of a run: the misses by trial, and the friction with its interval.

    It keeps a few numbers for each trial, so that a long run stays small.
    """

    def __init__(self, rig: Rig) -> None:
        self._rig = rig
        self._pushes = array("d")  # miss, success, distance and miss to the side of each
        self._frictions = array("d")  # mean, low and high after each
        self._effective = False

    def add_push(self, push: Push) -> None:
        """Adds a trial, by the push that ended it."""
        distance = push.distance if push.outcome is PushOutcome.STOPPED else None
        sideways = None if push.miss is None else push.miss_sideways
        self._pushes.extend(
            math.nan if v is None else v for v in (push.miss, push.success, distance, sideways)
        )

    def add_estimate(self, estimate: Estimate) -> None:
        """Adds the friction as it was estimated after a trial."""
        friction = estimate.friction
        self._frictions.extend((friction.mean, friction.low, friction.high))
        self._effective = estimate.effective

    def png(self) -> bytes | None:
        """The picture, or None if no trial has finished."""
        if not (self._pushes and self._frictions):
            return None
        miss, success, distance, sideways = np.array(self._pushes).reshape(-1, 4).T
        planar, targets = bool((np.abs(sideways) > _STRAIGHT).any()), self._rig.targets
        figure = plotting.figure(9, 7.2 if planar else 5.4)
        upper, *middle, lower = figure.subplots(2 + planar, 1, sharex=True)
        if np.isnan(success).all():
            upper.plot(np.arange(1, len(distance) + 1), distance, ".", color=LINE)
            upper.set_ylabel("distance slid (m)")
            result = f"{len(distance)} slides"
        else:
            _draw_misses(upper, miss, success, targets.tolerance, "past the target (cm)")
            _legend(upper)
            if planar:
                _draw_misses(middle[0], sideways, success, targets.half_width, "to its left (cm)")
            result = f"{np.sum(success == 1)} of {np.sum(success >= 0)} pushes hit"
        upper.set_title(f"{self._rig.name}: {result}", loc="left", parse_math=False)
        self._draw_friction(lower)
        lower.set_xlabel("trial")
        return plotting.png(figure)

    def _draw_friction(self, axes: "Axes") -> None:
        mean, low, high = np.array(self._frictions).reshape(-1, 3).T
        trials = np.arange(1.0, len(mean) + 1)
        _plot_friction(axes, trials, mean, low, high, self._rig.belief.friction, self._effective)
        _legend(axes)


def _lane(shown: list[Push], rig: Rig, width: float) -> bytes:
    from matplotlib.patches import Rectangle

    rows = [(p.stop.x, p.stop.y, p.target, p.target_y, p.success) for p in shown if p.stop]
    x, y, target_x, target_y, hit = np.array(rows, dtype=float).T
    (long, wide, _), missed, side = rig.box.size, hit == 0, rig.lane.width / 2
    far, edge = 1.05 * max(x.max(), rig.targets.max) + long, 1.15 * max(side, np.abs(y).max())
    figure = plotting.figure(width, min((width - 0.9) * 2 * edge / (far + long), 2.6) + 1.0, _DPI)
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


def _plot_friction(
    axes: "Axes", x: Floats, mean: Floats, low: Floats, high: Floats, belief: float, effective: bool
) -> None:
    from matplotlib.ticker import MaxNLocator

    axes.axhline(belief, color=FAINT, ls="--", lw=1, label="the simulator's belief")
    axes.plot(x, mean, color=LINE, marker="." * (len(mean) < 30), label="estimate")
    axes.fill_between(x, low, high, color=LINE, alpha=0.2, lw=0, label="95% interval")
    axes.set_ylabel("effective friction" if effective else "friction")
    axes.xaxis.set_major_locator(MaxNLocator("auto", integer=True, min_n_ticks=1))


def _panel() -> tuple["Figure", "Axes"]:
    figure = plotting.figure(*_SIZE, _DPI)
    return figure, figure.add_subplot()


def _finish(figure: "Figure", axes: "Axes", columns: int = 2) -> bytes:
    tight = {"handletextpad": 0.3, "columnspacing": 0.8, "handlelength": 1.4, "borderaxespad": 0}
    axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=columns, frameon=False, **tight)
    return plotting.png(figure)


def _draw_misses(axes: "Axes", miss: Floats, success: Floats, tolerance: float, label: str) -> None:
    hit, trials, miss = success == 1, np.arange(1, len(miss) + 1), 100 * miss
    size = 5 if len(miss) <= 200 else 2
    axes.axhspan(-100 * tolerance, 100 * tolerance, color=GOOD, alpha=0.12, lw=0, label="tolerance")
    axes.plot(trials[hit], miss[hit], "o", color=GOOD, ms=size, label="hit")
    axes.plot(trials[~hit], miss[~hit], "x", color=BAD, ms=size + 2, mew=1.8, label="miss")
    if (unmeasured := trials[np.isnan(miss) & (success == 0)]).size:
        top = np.full(len(unmeasured), 0.97)
        edge = axes.get_xaxis_transform()
        axes.plot(unmeasured, top, "^", color=BAD, transform=edge, label="no stop measured")
    axes.set_ylabel(label)


def _legend(axes: "Axes") -> None:
    axes.legend(loc="lower right", bbox_to_anchor=(1, 0.98), ncols=4, frameon=False, fontsize=9)
