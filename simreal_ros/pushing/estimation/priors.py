"""The priors of a curve's regression: all that is assumed before the first push.

They cover the noise, the curve's shape, wear, drift, outliers, and how far an earlier calibration
is trusted. Those of the slide's direction are in ``direction`` and ``line``.

There are two priors on the scatter. A robot aims and plans by the *informative* one: if it scatters
widely it misses wherever it aims, so hoping for little scatter costs nothing. Intervals must hold
on any robot, and come from the *weak* one. After some ten pushes the two agree.
"""

import math
from functools import lru_cache

import numpy as np

from simreal_ros.common.arrays import Floats
from simreal_ros.pushing.estimation.curve import Curve, shift

# The noise levels: relative scatter from push to push, and metres of error in a distance.
# SCATTER and SENSOR list every pair of them. The two priors are log weights of those pairs.
SCATTER_STEP, SENSOR_STEP = 1.32, 2.0
SCATTERS, SENSORS = 0.001 * SCATTER_STEP ** np.arange(23), np.array([0, 0.0025, 0.005, 0.01, 0.02])
SCATTER, SENSOR = (grid.ravel() for grid in np.meshgrid(SCATTERS, SENSORS))
_SENSOR_WEIGHT = np.select([SENSOR == 0, SENSOR > 0.015], [2.5, 0.15], 1.0)
# Log-normal about 2%, and more often far below than far above. Any value stays possible.
_SCATTER_SCORE = np.log(SCATTER / 0.018) / np.where(SCATTER > 0.018, 0.53, 1.05)
INFORMATIVE_NOISE = np.log((np.exp(-(_SCATTER_SCORE**2) / 2) + 0.005) * _SENSOR_WEIGHT)
# Uniform in the logarithm is Jeffreys' prior, whose intervals are Student's. The slight tilt makes
# up for the grid's upper end, and for the low scatters that the sensor's noise hides.
WEAK_NOISE = np.log(SCATTER**0.2 * _SENSOR_WEIGHT)

# The level is known to within a factor e. Each shape: its weight, and the standard deviations of
# the slope and the curvature in log speed.
_LEVEL_SD = 1.0
SHAPES = ((0.55, 0.003, 0.001), (0.05, 0.08, 0.02), (0.4, 0.3, 0.08))
# How far the logarithm of the level may move at a change point.
CHANGE_SD = 0.5

# Wear: its weight, and the standard deviation of the relative change over a hundred pushes.
PUSHES_FOR_WEAR = 12
_NO_WEAR = 1e-7
_WEAR = ((0.95, _NO_WEAR), (0.05, 0.08))

# Drift beyond that wear. Each model: its weight; for how many pushes its trend has lasted; and the
# standard deviations of that trend in one push, and of one push's step in a random walk. Those two
# are multiples of one push's noise.
_ALWAYS = 1e9
_DRIFTING = (
    (0.03, _ALWAYS, 0.05, 0),
    (0.15, _ALWAYS, 0.2, 0),
    (0.05, _ALWAYS, 2, 0),
    (0.02, 10, 0.2, 0),
    (0.05, 25, 0.2, 0),
    (0.05, _ALWAYS, 0.005, 0.05),
    (0.35, _ALWAYS, 0.02, 0.2),
    (0.25, _ALWAYS, 0.05, 0.5),
    (0.05, _ALWAYS, 0.2, 2),
)
# A last column has the jump at a change point, which under drift may have been no jump at all.
# The first row is the steady world.
_JUMP = 15.0
DRIFTS = np.array(
    [(1, 0, 0, 0, _JUMP), *((w / 2, *rest, jump) for w, *rest in _DRIFTING for jump in (0, _JUMP))]
)
# The prior odds of a drift, against the pushes without a change point. A short run has had little
# time to drift, and one that has long been steady is unlikely to begin now.
DRIFT_ODDS = {12: 0.1, 20: 0.15, 45: 1.5, 100: 1.5, 1000: 0.1, 10_000: 0.01}
# The same, while a change point is among the latest pushes.
DRIFT_ODDS_AFTER_A_CHANGE = 3.0

# The prior weights that a saved curve still holds, and that it holds but for its level. The rest
# goes to the plain prior, so that a few pushes overrule a stale calibration.
_STILL_HOLDS, _NEW_LEVEL = 0.8, 0.15
# The prior odds that a fleet's curve holds for a new robot, against the plain prior.
_POOLED_ODDS = 2.0

# The fraction of outliers, which land anywhere within a factor e² of the truth. Most end short: the
# box hit something, or the tracker lost it.
_OUTLIERS, _SHORT_FRACTION = 0.04, 0.8
OUTLIER_LOG_DENSITY = {
    "short": math.log(_OUTLIERS * _SHORT_FRACTION / 2),
    "long": math.log(_OUTLIERS * (1 - _SHORT_FRACTION) / 2),
}


_Component = tuple[float, Floats, Floats]  # weight, mean and covariance


class Prior:
    """A Gaussian-mixture prior on a curve's three coefficients and its wear.

    Args:
        level: The value that is believed, to within a factor e.
        earlier: A curve that was fitted before, which adds components of its own.
        centre: The log speed about which the coefficients are taken.
        now: The time at which the level is taken, in hundreds of pushes.
        wear: Whether the level may change with time.

    Attributes:
        to_centre: The matrix that takes a ``Dataset``'s basis to one about ``centre`` and ``now``.
        moments: Each component as the sufficient statistics of pseudo-observations, so that it
            enters a fit as pushes do. The components lie along the last axis.
        log_constants: Each component's log weight, plus the log of its normalising constant.
    """

    def __init__(
        self, level: float, earlier: Curve | None, centre: float, now: float = 0, wear: bool = False
    ) -> None:
        self.centre = centre
        self.to_centre = np.eye(4)
        self.to_centre[:3, :3], self.to_centre[3, 0] = shift(centre), -now
        if earlier is None:
            self.moments, self.log_constants = _plain(level, wear)
            return
        move = shift(math.log(earlier.speed) - centre).T
        mean, covariance = move @ earlier.coefficients, move @ earlier.covariance @ move.T
        rest = 1 - _STILL_HOLDS - _NEW_LEVEL
        holds = (_STILL_HOLDS / rest, mean, covariance)
        moved = (
            _NEW_LEVEL / rest,
            mean,
            move @ earlier.with_free_level(_LEVEL_SD).covariance @ move.T,
        )
        parts = [holds, moved]
        if earlier.pooled:  # a robot may share the fleet's level, and yet have a shape of its own
            parts = [
                (_POOLED_ODDS * weight, mean, covariance + np.diag([0, slope, curvature]) ** 2)
                for weight, slope, curvature in SHAPES
            ]
        self.moments, self.log_constants = _as_moments([*_shapes(level), *parts], wear)


@lru_cache(maxsize=16)
def _plain(level: float, wear: bool) -> tuple[Floats, Floats]:
    """The moments and log constants of the prior without an earlier curve."""
    return _as_moments(_shapes(level), wear)


def _shapes(level: float) -> list[_Component]:
    """The components about a constant ``level``: one for each of ``SHAPES``."""
    flat = np.array([math.log(level), 0, 0])
    return [
        (weight, flat, np.diag([_LEVEL_SD, slope, curvature]) ** 2)
        for weight, slope, curvature in SHAPES
    ]


def _as_moments(parts: list[_Component], wear: bool) -> tuple[Floats, Floats]:
    """The moments and log constants of each component, crossed with each prior on wear."""
    wears = _WEAR if wear else ((1.0, _NO_WEAR),)
    weights = np.array([part[0] * weight for part in parts for weight, _ in wears])
    covariances, spans = np.zeros((len(weights), 4, 4)), np.zeros((len(weights), 4, 5))
    covariances[:, :3, :3] = np.repeat([part[2] for part in parts], len(wears), axis=0)
    covariances[:, 3, 3] = [sd**2 for _ in parts for _, sd in wears]
    spans[..., :4] = np.eye(4)
    spans[:, :3, 4] = np.repeat([part[1] for part in parts], len(wears), axis=0)
    moments = spans.transpose(0, 2, 1) @ np.linalg.inv(covariances) @ spans
    log_constants = np.log(weights) - np.linalg.slogdet(covariances)[1] / 2
    return moments.transpose(1, 2, 0).copy(), log_constants
