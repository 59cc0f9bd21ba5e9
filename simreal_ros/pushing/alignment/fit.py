"""Fits the joints' zeros and the lane's place to touches, by least squares with wide priors.

The parameters are a zero for each joint that moves the probe, then the lane's x, y, z and heading
in the frame of the lane as the rig states it, then how much too large the sheet was printed.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from simreal_ros.common.arrays import Floats
from simreal_ros.pushing.alignment.touches import BOX, Probe, Touch
from simreal_ros.pushing.rig import Rig
from simreal_ros.robot.kinematics import rotation

TOUCH_ERROR = 0.001  # m on each axis: no touch is taken to be better than this

_ZERO_PRIOR, _FREE_ZERO_PRIOR = 0.1, 1.0  # rad: of a joint that has been calibrated, or not
_LANE_PRIOR = (0.02, 0.02, 0.01, 0.1)  # m and rad
_SCALE_PRIOR = 0.1
_TAIL = 3.0  # deviations beyond which a prior gives way, so that a zero far off is still found
_STEP = 1e-6


@dataclass(frozen=True, eq=False)
class Readings:
    """``angles`` has a row of the encoders' angles for each touch, in the chain's order."""

    touches: list[Touch]
    angles: Floats

    def without(self, index: int) -> "Readings":
        kept = self.touches[:index] + self.touches[index + 1 :]
        return Readings(kept, np.delete(self.angles, index, axis=0))

    def reversed(self, joint: int) -> "Readings":
        signs = np.where(np.arange(self.angles.shape[1]) == joint, -1, 1)
        return replace(self, angles=self.angles * signs)


class KinematicFit:
    """The most probable parameters, and their covariance.

    ``errors`` has a row for each touch: in x, y and z for a mark, and in x alone for the box.
    ``noise`` is the error of a touch on each axis, as the residual shows it.
    """

    def __init__(self, rig: Rig, readings: Readings, free_scale: bool = False) -> None:
        from scipy.optimize import least_squares  # slow to import

        self.rig, self.readings, self._probe = rig, readings, Probe(rig)
        self.joints = rig.chain.names[: self._probe.joints]
        self.on_box = readings.touches[0].mark == BOX
        count = len(self.joints)
        means, deviations = zip(*map(self._zero_prior, self.joints), strict=True)
        self._mean = np.r_[means, [0] * 5]
        self._prior = np.r_[deviations, _LANE_PRIOR, _SCALE_PRIOR * free_scale]
        # A touch of the box says nothing of the lane, which then stays where the rig has it.
        free = np.eye(count + 5)[: count if self.on_box else None] * self._prior

        def misfit(scores: Floats) -> Floats:
            errors = self._errors(self._mean + scores @ free)
            return np.asarray(
                np.r_[errors.ravel() / TOUCH_ERROR, _TAIL * np.arcsinh(scores / _TAIL)]
            )

        found = least_squares(misfit, np.zeros(len(free)), method="lm", ftol=1e-6, max_nfev=300)
        self.parameters = self._mean + found.x @ free
        self.errors = self._errors(self.parameters)

        # In units of the priors and of the noise, the priors' precision is the identity.
        slopes = self._slopes(self._errors).reshape(self.errors.size, -1) / TOUCH_ERROR
        unit = np.eye(count + 5)
        self._hat = slopes @ np.linalg.solve(slopes.T @ slopes + unit, slopes.T)
        self.squares = float(np.sum(self.errors**2))
        self.spare = self.errors.size - float(np.trace(self._hat))  # degrees of freedom
        self.noise = math.sqrt(self.squares / self.spare)
        slopes *= TOUCH_ERROR / max(self.noise, TOUCH_ERROR)
        self._covariance = np.linalg.inv(slopes.T @ slopes + unit)

    @property
    def zeros(self) -> dict[str, float]:
        wrapped = [math.remainder(zero, math.tau) for zero in self.parameters.tolist()]
        return dict(zip(self.joints, wrapped, strict=False))

    @property
    def zero_deviations(self) -> dict[str, float]:
        deviations = np.sqrt(np.diag(self._covariance)) * self._prior
        return dict(zip(self.joints, deviations.tolist(), strict=False))

    @property
    def lane(self) -> Floats:
        """The measured lane's x, y, z and heading, in the frame of the stated one."""
        return np.asarray(self.parameters[-5:-1])

    @property
    def scale(self) -> float:
        return 1 + float(self.parameters[-1])

    @property
    def misses(self) -> Floats:
        """How far each touch is from its mark."""
        return np.asarray(np.linalg.norm(self.errors, axis=1))

    @property
    def residual(self) -> float:
        """The root mean square of ``misses``."""
        return math.sqrt(self.squares / len(self.errors))

    def savings(self) -> Floats:
        """By how much ``squares`` would fall without each touch, to first order."""
        count, size = self.errors.shape
        blocks = np.einsum("iaib->iab", self._hat.reshape(count, size, count, size))
        left_out = np.linalg.solve(np.eye(size) - blocks, self.errors[..., None])[..., 0]
        return np.asarray(np.sum(left_out * self.errors, axis=1))

    def tip_deviations(self, angles: Floats) -> Floats:
        """The standard deviations of the tip's x, y and z, when the arm is sent to ``angles``."""
        encoders = angles - self._zeros_of(self.parameters)

        def tip(parameters: Floats) -> Floats:
            stated = self.rig.chain.position(encoders + self._zeros_of(parameters))
            return _in_lane(stated, parameters)

        slopes = self._slopes(tip)
        return np.asarray(np.sqrt(np.diag(slopes @ self._covariance @ slopes.T)))

    def _zero_prior(self, joint: str) -> tuple[float, float]:
        """The mean and the deviation. A roll that may be anywhere is roughly as it was asked."""
        if joint not in self.rig.hardware.uncalibrated:
            return self.rig.hardware.zeros.get(joint, 0.0), _ZERO_PRIOR
        each = zip(self.readings.touches, self.readings.angles, strict=True)
        turns = [(touch.roll or 0.0) - self._probe.posture(angles)[1] for touch, angles in each]
        return float(np.angle(np.exp(1j * np.array(turns)).sum())), _FREE_ZERO_PRIOR

    def _zeros_of(self, parameters: Floats) -> Floats:
        return np.asarray(np.r_[parameters[:-5], [0.0] * len(self.rig.chain.held)])

    def _errors(self, parameters: Floats) -> Floats:
        angles = self.readings.angles + self._zeros_of(parameters)
        points = np.array([touch.point for touch in self.readings.touches])
        if self.on_box:
            return np.asarray(_in_lane(self.rig.chain.position(angles), parameters) - points)[:, :1]
        touched = _in_lane(self._probe.footprint(angles), parameters)
        return np.asarray(touched - points * (1 + parameters[-1]))

    def _slopes(self, function: Callable[[Floats], Floats]) -> Floats:
        """Its change for one prior deviation of each parameter, which is the last axis."""
        here = function(self.parameters)
        moved = [function(self.parameters + step) for step in np.diag(_STEP * self._prior)]
        return np.stack([(there - here) / _STEP for there in moved], axis=-1)


def _in_lane(points: Floats, parameters: Floats) -> Floats:
    *shift, heading, _ = parameters[-5:]
    return np.asarray((points - shift) @ rotation((0, 0, 1), heading))
