"""The picture of a run: misses by trial, and the friction with its interval."""

import math
from array import array
from typing import TYPE_CHECKING

import numpy as np

from simreal_ros.arrays import Floats
from simreal_ros.calibration.estimate import Estimate
from simreal_ros.config.rig import Rig
from simreal_ros.records.push import Outcome, Push
from simreal_ros.report import drawing
from simreal_ros.report.drawing import BAD, GOOD, LINE

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_STRAIGHT = 1e-4  # m to the side, within which there is nothing to show


class RunPlot:
    """Keeps a few numbers per trial, so that a long run stays small."""

    def __init__(self, rig: Rig) -> None:
        self._rig = rig
        self._pushes = array("d")  # miss, success, distance and miss to the side of each
        self._frictions = array("d")  # mean, low and high after each
        self._effective = False

    def add_push(self, push: Push) -> None:
        distance = push.distance if push.outcome is Outcome.STOPPED else None
        aside = None if push.miss is None else push.sideways - push.target_y
        self._pushes.extend(
            math.nan if v is None else v for v in (push.miss, push.success, distance, aside)
        )

    def add_estimate(self, estimate: Estimate) -> None:
        friction = estimate.friction
        self._frictions.extend((friction.mean, friction.low, friction.high))
        self._effective = estimate.effective

    def png(self) -> bytes | None:
        """The picture, or None if no trial has finished."""
        if not (self._pushes and self._frictions):
            return None
        miss, success, distance, aside = np.array(self._pushes).reshape(-1, 4).T
        planar, targets = bool((np.abs(aside) > _STRAIGHT).any()), self._rig.targets
        figure = drawing.figure(9, 7.2 if planar else 5.4)
        upper, *middle, lower = figure.subplots(2 + planar, 1, sharex=True)
        if np.isnan(success).all():
            upper.plot(np.arange(1, len(distance) + 1), distance, ".", color=LINE)
            upper.set_ylabel("distance slid (m)")
            result = f"{len(distance)} slides"
        else:
            _draw_misses(upper, miss, success, targets.tolerance, "past the target (cm)")
            _legend(upper)
            if planar:
                _draw_misses(middle[0], aside, success, targets.half_width, "to its left (cm)")
            result = f"{np.sum(success == 1)} of {np.sum(success >= 0)} pushes hit"
        upper.set_title(f"{self._rig.name}: {result}", loc="left", parse_math=False)
        self._draw_friction(lower)
        lower.set_xlabel("trial")
        return drawing.png(figure)

    def _draw_friction(self, axes: "Axes") -> None:
        mean, low, high = np.array(self._frictions).reshape(-1, 3).T
        trials = np.arange(1.0, len(mean) + 1)
        drawing.friction(axes, trials, mean, low, high, self._rig.belief.friction, self._effective)
        _legend(axes)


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
