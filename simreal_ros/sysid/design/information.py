"""From a motion's Fisher information to the intervals that ``identify`` will give.

Information is JᵀJ over the number of frames, where J has the change of each joint's position with
each coordinate of the parameter space. The fit cuts a recording into pieces, weighs each against
its prior as ``objective.TRIAL_WEIGHT`` says, and takes a jackknife over them. So there is a matrix
for each piece, and no interval may rest on one piece alone.
"""

import functools
from dataclasses import dataclass

import numpy as np

from simreal_ros.common.arrays import Floats
from simreal_ros.common.errors import InputError
from simreal_ros.sysid import splits
from simreal_ros.sysid.correction import Correction
from simreal_ros.sysid.design.arm import ServoedArm
from simreal_ros.sysid.identification import IDENTIFIABLE
from simreal_ros.sysid.objective import TRIAL_WEIGHT, ParameterSpace, scale_of
from simreal_ros.sysid.problem import Problem
from simreal_ros.sysid.residuals import length_of_radian, residual
from simreal_ros.sysid.rollouts import rollout_runner
from simreal_ros.sysid.uncertainty import RESOLUTION

_NORMAL, _STUDENT = 1.96, 2.57  # standard deviations that hold 95%: if known, and from six trials
PIECES = 6  # which stand in for trials
_STEP = 0.01  # of a value, in a finite difference
_DRAWS, _RECORDINGS = 600, 6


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
        self._arm, self._rms, self.space = arm, noise, ParameterSpace(arm.parameters)
        self.point = self.space.point_of(arm.likely)
        error = noise * np.sqrt(len(arm.names))
        self._weight = PIECES * TRIAL_WEIGHT / (scale_of(np.array([error])) ** 2 + error**2)
        # The noise's variance, as a fraction of that which the weight implies.
        self._noise = min((_STUDENT / _NORMAL) ** 2 * self._weight * noise**2 / frames, 1.0)
        self._floor = self.space.step_for(self.point, RESOLUTION) ** 2
        self._before = self.space.precision + (self._of(earlier) if earlier else 0.0)
        given = earlier.parameters if earlier else []
        self._earlier = {one.name: (one.low, one.high) for one in given}

    def nudges(self) -> list[tuple[dict[str, float], float]]:
        """For each parameter, the values with that one nudged, and the step in the space."""
        space, found = self.space, []
        for index, step in enumerate(space.steps(_STEP)):
            step *= 1 if self.point[index] + step <= space.upper[index] else -1
            moved = space.numbers(self.point + step * (np.arange(space.size) == index))
            found.append((self._arm.likely | {space.parameters[index].name: moved[index]}, step))
        return found

    def lengths(self, swings: Floats) -> Floats:
        """What counts as a radian of each joint, if their positions have these deviations."""
        return np.where(self._arm.sliding, length_of_radian(swings), 1.0)

    def cost(self, information: Floats) -> tuple[float, Floats]:
        """The mean logarithm of the intervals' widths, and its derivative by the information.

        The noise is taken to be white.
        """
        inverse, unsettled = self._fits(information)
        both = self._noise * inverse + (1 - self._noise) * unsettled
        variances = np.diag(both.mean(axis=0)) + self._floor
        left = inverse / variances / (2 * len(variances))
        mixed = (1 - self._noise) * left @ unsettled
        slopes = self._noise * left @ inverse + mixed + mixed.swapaxes(1, 2)
        slope = self._weight * (slopes - slopes.sum(axis=0)) / (PIECES - 1)
        return float(np.log(variances).mean() / 2), slope

    def predicted(self, commands: Floats, period: float) -> list[PredictedParameter]:
        """Each parameter's interval from a recording of these commands, in full physics."""
        space, (information, gradients) = self.space, self._linearised(commands, period)
        inverse, unsettled = self._fits(information)
        moves = self._weight * _STUDENT / _NORMAL * (inverse @ gradients)
        earlier = self._noise * inverse @ (self._before - space.precision) @ inverse
        variances = (moves**2).sum(axis=0).mean(axis=1) + np.diag(
            (earlier + unsettled).mean(axis=0)
        )
        halves = _NORMAL * np.sqrt(variances + self._floor)
        columns = [space.numbers(self.point + side * halves).tolist() for side in (0, -1, 1)]
        return [
            PredictedParameter(
                *(one.name, value, low, high, bool(half < IDENTIFIABLE), one.unit),
                self._earlier.get(one.name),
            )
            for one, half, value, low, high in zip(space.parameters, halves, *columns, strict=True)
        ]

    def _linearised(self, commands: Floats, period: float) -> tuple[Floats, Floats]:
        """Each piece's information, and the gradient of its loss in each of some noisy recordings.

        Those are cut and replayed as the fit does it, since the noise also spoils the state from
        which each piece starts. An arm that rings carries that error a long way.
        """
        arm, times = self._arm, np.arange(len(commands), dtype=float) * period
        start = arm.dynamics(arm.likely).sagged(commands[0])
        if (qpos := arm.follow(arm.likely, start, commands, period, times)) is None:
            raise InputError(f"the simulation of {arm.name} diverges: shorten its time step")
        positions = arm.positions(qpos)
        lengths = self.lengths(positions.std(axis=0))
        noises = np.random.default_rng(0).normal(0, self._rms, (_RECORDINGS, *positions.shape))
        logs = (arm.recording(times, commands, positions + lengths * one) for one in noises)
        cut = [splits.with_enough_trials(Problem.of(arm.simulator, log).trials, []) for log in logs]
        metric = functools.partial(residual, lengths=dict(zip(arm.names, lengths, strict=True)))
        nudged, steps = zip(*self.nudges(), strict=True)
        with rollout_runner(arm.simulator, None) as runner:
            own = {**arm.values, **arm.likely}
            errors = [runner.run([own], list(one.values()), metric)[0] for one in cut]
            moved = runner.run([own | one for one in nudged], list(cut[0].values()), metric)
        jacobians = [
            (np.transpose([one[piece] for one in moved]) - here[:, None]) / steps
            for piece, here in enumerate(errors[0])
        ]
        gradients = [
            j.T @ np.transpose([one[k] for one in errors]) for k, j in enumerate(jacobians)
        ]
        return np.array([j.T @ j for j in jacobians]) / PIECES, np.array(gradients) / PIECES

    def _fits(self, information: Floats) -> tuple[Floats, Floats]:
        """For each fit in which the other pieces make up for one that is left out, two matrices.

        They are the inverse of its Hessian, and the covariance of what only its prior settles.
        """
        others = (information.sum(axis=0) - information) * PIECES / (PIECES - 1)
        inverse = np.linalg.inv(self._before + self._weight * others)
        return inverse, inverse @ self.space.precision @ inverse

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
