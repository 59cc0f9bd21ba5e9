"""What the pushes so far show of the arm's and the box's own errors, by a Kalman filter.

The arm is not quite where the camera has it: shifted, and turned about the box's mark. Its servos
stop short of their goals. And the box's centre of friction is not its middle.
"""

import math

import numpy as np

from simreal_ros.arrays import Floats, Numbers
from simreal_ros.config.rig import Rig
from simreal_ros.task.pushing import mechanics

_SHIFT, _HEADING, _SHORTFALL, _CENTRE = slice(0, 2), 2, 3, slice(4, 6)
_HEADING_ALIGNED, _HEADING_BY_EYE = math.radians(1), math.radians(3)
_SHIFT_PRIOR, _SERVO_SHORTFALL = 0.002, 0.0015  # m
_CENTRE_PRIOR = 0.1  # of the box's side
_DRIFT = 0.01  # of the shift, per distance that the box goes: no arm's model is exact
_DEPTH_NOISE, _YAW_NOISE = 0.001, math.radians(1.5)
_SURPRISE = 3.0  # deviations, beyond which a residual is taken for noise


class Bias:
    """Places and directions are complex numbers."""

    def __init__(self, rig: Rig) -> None:
        self._box = rig.box
        shortfall = _SERVO_SHORTFALL * bool(rig.hardware.protocol)
        heading = _HEADING_ALIGNED if rig.hardware.aligned_on else _HEADING_BY_EYE
        centre = _CENTRE_PRIOR * np.array(rig.box.size[:2])
        self._mean = np.array([0, 0, 0, shortfall, 0, 0], dtype=float)
        self._covariance = np.diag(np.r_[[_SHIFT_PRIOR] * 2, heading, shortfall, centre] ** 2)

    @property
    def heading(self) -> float:
        return float(self._mean[_HEADING])

    @property
    def shortfall(self) -> float:
        return float(self._mean[_SHORTFALL])

    @property
    def centre(self) -> complex:
        """That of friction, in the box's frame."""
        return complex(*self._mean[_CENTRE])

    def commanded(self, places: Numbers) -> Numbers:
        """Where to send the pusher, for it to go to these places."""
        return (places - complex(*self._mean[_SHIFT])) * np.exp(-1j * self.heading)

    def deviation(self, place: complex, direction: complex) -> float:
        """How well the pusher's place is known along a direction."""
        return self._deviation(_along(place, direction))

    def lever_deviation(self, place: complex, normal: complex, face: int) -> float:
        """How well the lever of a push at one point is known."""
        return self._deviation(_lever(place, normal, face))

    def see_depth(self, place: complex, normal: complex, further: float) -> None:
        """A push that was to end at ``place`` left the face so much ``further`` on."""
        slopes = _along(place, normal)
        slopes[_SHORTFALL] = -1
        self._update(slopes, further, _DEPTH_NOISE)

    def see_fence_turn(self, more: float) -> None:
        """A fence left the box turned so much ``more`` than it was to."""
        self._update(np.eye(len(self._mean))[_HEADING], more, _YAW_NOISE)

    def see_point_turn(
        self, place: complex, normal: complex, push: mechanics.Push, more: float
    ) -> None:
        """Likewise for a push at one point, where an error in the lever grows exponentially."""
        growth = math.expm1(abs(push.travel) / mechanics.divergence_length(self._box, push.face))
        slopes = (
            -growth / mechanics.half_depth(self._box, push.face) * _lever(place, normal, push.face)
        )
        self._update(slopes, more, _YAW_NOISE + 0.15 * (abs(push.turn) + abs(more)))

    def drift(self, distance: float) -> None:
        self._covariance[_SHIFT, _SHIFT] += (_DRIFT * distance) ** 2 * np.eye(2)

    def _deviation(self, slopes: Floats) -> float:
        return math.sqrt(slopes @ self._covariance @ slopes)

    def _update(self, slopes: Floats, residual: float, noise: float) -> None:
        variance = max(self._deviation(slopes) ** 2 + noise**2, (residual / _SURPRISE) ** 2)
        gain = self._covariance @ slopes / variance
        self._mean += gain * residual
        self._covariance -= variance * np.outer(gain, gain)


def _along(place: complex, direction: complex) -> Floats:
    """How the pusher's place along a direction depends on each error."""
    return np.array([direction.real, direction.imag, (1j * place / direction).real, 0, 0, 0])


def _lever(place: complex, normal: complex, face: int) -> Floats:
    slopes, left = _along(place, 1j * normal), 1j * 1j**face
    slopes[_CENTRE] = -left.real, -left.imag
    return slopes
