"""From a motion's Fisher information to the intervals that ``identify`` will give.

Information is JᵀJ over the number of frames, where J has the change of each joint's position with
each coordinate of the parameter space. There is a matrix for each of the pieces into which the fit
cuts a recording, and no interval may rest on one piece alone. The intervals are the expected value of the fit's own:
it weighs each trial against its prior as ``objective.TRIAL_WEIGHT`` says, however many frames it
has, and takes a jackknife over the trials.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from simreal_ros.common.arrays import Floats
from simreal_ros.common.errors import InputError
from simreal_ros.engines.parameters import Values
from simreal_ros.sysid.correction import Correction
from simreal_ros.sysid.design.arm import ServoedArm
from simreal_ros.sysid.objective import TRIAL_WEIGHT, ParameterSpace, scale_of

IDENTIFIABLE = 0.8  # prior standard deviations, which a half-width must be below
_NORMAL, _STUDENT = 1.96, 2.57  # standard deviations that hold 95%: if known, and from six trials
PIECES = 6  # which stand in for trials
_RESOLUTION = 0.003  # the fraction of a value below which no interval goes
_STEP = 0.01  # of a value, in a finite difference
_USUAL_SWING, _LENGTHS = 0.3, (0.02, 1.0)  # as in `residuals.length_scales`
_DRAWS = 600


@dataclass(frozen=True)
class PredictedParameter:
    """What a recording of the motion is expected to show of one parameter, in SI units.

    Attributes:
        name: Such as ``elbow.damping``.
        value: That around which the interval is predicted: the model's or the earlier
            correction's, or a usual dry friction where there is neither.
        low: The lower end of the 95% confidence interval.
        high: Its upper end.
        identified: Whether the recording will determine it.
        unit: Such as ``N m s/rad``. That of a ratio is ``1``.
        earlier: The interval that the earlier correction gave, if it gave one.
    """

    name: str
    value: float
    low: float
    high: float
    identified: bool
    unit: str
    earlier: tuple[float, float] | None


class Knowledge:
    """What is known of an arm's parameters, and what a recording would add.

    Args:
        arm: Its likely values are the point around which all is linearised.
        noise: How far each logged position is off the best model's, as an rms in rad.
        frames: How many rows the recording will have.
        earlier: A correction, whose recording will be fitted together with the new one.
    """

    def __init__(
        self, arm: ServoedArm, noise: float, frames: int, earlier: Correction | None = None
    ) -> None:
        self._arm, self.space = arm, ParameterSpace(arm.parameters)
        self.point = self.space.point_of(arm.likely)
        error = noise * np.sqrt(len(arm.names))
        self._weight = PIECES * TRIAL_WEIGHT / (scale_of(np.array([error])) ** 2 + error**2)
        # The noise's variance, as a fraction of that which the weight implies.
        self._noise = min((_STUDENT / _NORMAL) ** 2 * self._weight * noise**2 / frames, 1.0)
        self._floor = self.space.step_for(self.point, _RESOLUTION) ** 2
        self._before = self.space.precision + (self._of(earlier) if earlier else 0.0)
        given = earlier.parameters if earlier else []
        self._earlier = {one.name: (one.low, one.high) for one in given}

    def nudges(self) -> list[tuple[Values, float]]:
        """For each parameter, the values with that one nudged, and the step in the space."""
        space, found = self.space, []
        for index, step in enumerate(space.steps(_STEP)):
            step *= 1 if self.point[index] + step <= space.upper[index] else -1
            moved = space.numbers(self.point + step * (np.arange(space.size) == index))
            found.append((self._arm.likely | {space.parameters[index].name: moved[index]}, step))
        return found

    def lengths(self, swings: Floats) -> Floats:
        """What counts as a radian of each joint, if their positions have these deviations."""
        return np.where(self._arm.sliding, np.clip(swings / _USUAL_SWING, *_LENGTHS), 1.0)

    def measure(self, commands: Floats, period: float) -> Floats:
        """The information in some commands, by finite differences in full physics."""
        arm, times = self._arm, np.arange(len(commands)) * period
        start = arm.dynamics(arm.likely).sagged(commands[0])

        def positions(values: Mapping[str, float]) -> Floats:
            if (qpos := arm.follow(values, start, commands, period, times)) is None:
                raise InputError(f"the simulation of {arm.name} diverges: shorten its time step")
            return arm.positions(qpos)

        here = positions(arm.likely)
        lengths = self.lengths(here.std(axis=0))
        rows = np.array(
            [((positions(one) - here) / lengths / h).ravel() for one, h in self.nudges()]
        )
        return np.array([one @ one.T for one in np.array_split(rows, PIECES, axis=1)]) / len(times)

    def half_widths(self, information: Floats) -> Floats:
        """Of the 95% intervals, in prior standard deviations."""
        return np.asarray(_NORMAL * np.sqrt(self._variances(information)[0]))

    def cost(self, information: Floats) -> tuple[float, Floats]:
        """The mean logarithm of the intervals' widths, and its derivative by the information."""
        variances, inverse, unsettled = self._variances(information)
        left = inverse / variances / (2 * len(variances))
        mixed = (1 - self._noise) * left @ unsettled
        slopes = self._noise * left @ inverse + mixed + mixed.swapaxes(1, 2)
        slope = self._weight * (slopes - slopes.sum(axis=0)) / (PIECES - 1)
        return float(np.log(variances).mean() / 2), slope

    def predicted(self, information: Floats) -> list[PredictedParameter]:
        """Each parameter's interval."""
        space, halves = self.space, self.half_widths(information)
        columns = [space.numbers(self.point + side * halves).tolist() for side in (0, -1, 1)]
        return [
            PredictedParameter(
                *(one.name, value, low, high, bool(half < IDENTIFIABLE), one.unit),
                self._earlier.get(one.name),
            )
            for one, half, value, low, high in zip(space.parameters, halves, *columns, strict=True)
        ]

    def _variances(self, information: Floats) -> tuple[Floats, Floats, Floats]:
        """Their mean over the fits in which the other pieces make up for one that is left out.

        Also the inverse of each such fit's Hessian, and the covariance of what its prior settles.
        """
        others = (information.sum(axis=0) - information) * PIECES / (PIECES - 1)
        inverse = np.linalg.inv(self._before + self._weight * others)
        unsettled = inverse @ self.space.precision @ inverse
        both = self._noise * inverse + (1 - self._noise) * unsettled
        return np.diag(both.mean(axis=0)) + self._floor, inverse, unsettled

    def _of(self, earlier: Correction) -> Floats:
        """The weighted information that would leave the covariance of a correction's draws.

        Their correlations matter: it may know the sum of two values, and neither of them.
        """
        space, numbers = self.space, self.space.numbers(self.point)
        draws = [earlier.draw(seed).values for seed in range(_DRAWS)]
        fitted = np.array([one.name in draws[0] for one in space.parameters])
        names = [one.name for one in space.parameters if one.name in draws[0]]
        slopes = (numbers + [one.offset for one in space.parameters]) * space.prior_sds
        points = np.array([[one[name] for name in names] for one in draws]) / slopes[fitted]
        among = np.ix_(fitted, fitted)
        root = np.linalg.cholesky(np.linalg.inv(np.linalg.inv(space.precision)[among]))
        variances, vectors = np.linalg.eigh(np.atleast_2d(np.cov((points @ root).T)))
        # Along each, the variance is noise × share + (1 − noise) × share² of the prior's.
        noise, variances = self._noise, variances.clip(1e-12, 1)
        shares = 2 * variances / (noise + np.sqrt(noise**2 + 4 * (1 - noise) * variances))
        found, axes = np.zeros((space.size, space.size)), root @ vectors
        found[among] = axes * (1 / shares - 1) @ axes.T
        return found
