"""Estimates the arm's and the box's own errors from the pushes so far, by a Kalman filter.

The arm is not quite where the camera has it: shifted, and rotated about the box's mark. Its servos
stop short of their goals. A fence meets each face a little askew. The box's centre of friction is
not its middle, and its resistance to rotation depends on where it touches the table.
"""

import math

import numpy as np

from simreal_ros.common.arrays import Floats, Numbers
from simreal_ros.pushing.rig import Rig
from simreal_ros.robot.config import JOGGED
from simreal_ros.task.pushing import mechanics
from simreal_ros.task.pushing.mechanics import ArcPush

_SHIFT, _HEADING, _SHORTFALL, _CENTRE, _RESISTANCE = slice(2), 2, 3, slice(4, 6), 6
_ROLL, _SKEWS = 7, 8  # a fence's error in heading: on all faces, and on each
_SIZE = _SKEWS + 4
# Standard deviations before the first push.
_HEADING_ALIGNED, _HEADING_BY_EYE, _SKEW_PRIOR = np.radians([1.0, 3.0, 1.5])
_ROLL_PRIOR = math.radians(3)  # its zero hardly moves the tip, so `simreal align` may miss it
_SHIFT_PRIOR, _SERVO_SHORTFALL = 0.002, 0.0015  # m
_CENTRE_PRIOR = 0.1  # of the box's side
_RESISTANCE_PRIOR, _LEAST_RESISTANCE = 0.25, 0.3
# No model of an arm is exact: the shift wanders with each push, and with the distance pushed.
_DRIFT, _DRIFT_PER_METRE = 0.0005, 0.01
_DEPTH_NOISE, _YAW_NOISE = 0.001, math.radians(1)
_ROTATION_NOISE = 0.15  # of a rotation
_SURPRISE = 3.0  # deviations, beyond which a residual is taken for noise


class BiasFilter:
    """The Kalman filter over those errors. Positions and directions are complex numbers."""

    def __init__(self, rig: Rig) -> None:
        self._box, self._mean, deviations = rig.box, np.zeros(_SIZE), np.zeros(_SIZE)
        deviations[_SHIFT], deviations[_SKEWS:] = _SHIFT_PRIOR, _SKEW_PRIOR
        by_touches = rig.hardware.aligned_on not in ("", JOGGED)
        deviations[_HEADING] = _HEADING_ALIGNED if by_touches else _HEADING_BY_EYE
        deviations[_ROLL] = _ROLL_PRIOR
        deviations[_CENTRE] = _CENTRE_PRIOR * np.array(rig.box.size[:2])
        self._mean[_RESISTANCE], deviations[_RESISTANCE] = 1 - _RESISTANCE_PRIOR, _RESISTANCE_PRIOR
        if rig.hardware.protocol:
            self._mean[_SHORTFALL] = deviations[_SHORTFALL] = _SERVO_SHORTFALL
        self._covariance = np.diag(deviations**2)

    @property
    def heading(self) -> float:
        """The radians by which the arm's frame is rotated from the camera's."""
        return float(self._mean[_HEADING])

    @property
    def shortfall(self) -> float:
        """The metres by which the pusher stops short of where it is sent."""
        return float(self._mean[_SHORTFALL])

    def skew(self, face: int) -> float:
        """The radians by which a fence on this face rotates the box further than commanded."""
        return self.heading + float(self._mean[_ROLL] + self._mean[_SKEWS + face])

    def lever(self, push: ArcPush) -> float:
        """The lever that makes this box follow the push, as ``ArcPush.lever`` defines it."""
        resistance = max(self._mean[_RESISTANCE], _LEAST_RESISTANCE)
        return float(push.lever(self._box, complex(*self._mean[_CENTRE]), resistance))

    def commanded(self, positions: Numbers) -> Numbers:
        """Where to send the pusher, for it to go to these positions."""
        return (positions - complex(*self._mean[_SHIFT])) * np.exp(-1j * self.heading)

    def deviation(self, position: complex, direction: complex) -> float:
        """The standard deviation of the pusher's position along a direction, in metres."""
        return self._deviation(_along(position, direction))

    def lever_deviation(self, position: complex, normal: complex, push: ArcPush) -> float:
        """The standard deviation of the lever of a push at one point, in metres."""
        return self._deviation(self._lever(position, normal, push))

    def see_depth(self, position: complex, normal: complex, further: float, noise: float) -> None:
        """Update from a push that left the face ``further`` on than ``position``, its planned end.

        ``noise`` is a standard deviation to add to that of the measurement.
        """
        jacobian = _along(position, normal)
        jacobian[_SHORTFALL] = -1
        self._update(jacobian, further, math.hypot(_DEPTH_NOISE, noise))

    def see_fence_rotation(self, push: ArcPush, more: float) -> None:
        """Update from a fence that rotated the box by ``more`` radians than planned."""
        jacobian = np.zeros(_SIZE)
        jacobian[[_HEADING, _ROLL, _SKEWS + push.face]] = 1
        self._update(jacobian, more, _YAW_NOISE + _ROTATION_NOISE * abs(more))

    def see_point_rotation(
        self, position: complex, normal: complex, push: ArcPush, more: float
    ) -> None:
        """Likewise for a push at one point, where an error in the lever grows exponentially."""
        growth = math.expm1(abs(push.travel) / mechanics.divergence_length(self._box, push.face))
        jacobian = -growth / mechanics.half_depth(self._box, push.face)
        noise = _YAW_NOISE + _ROTATION_NOISE * math.hypot(push.rotation / 2, more)
        self._update(jacobian * self._lever(position, normal, push), more, noise)

    def drift(self, distance: float) -> None:
        """Add the process noise of a push that moved the box by ``distance``."""
        self._covariance[_SHIFT, _SHIFT] += (_DRIFT + _DRIFT_PER_METRE * distance) ** 2 * np.eye(2)

    def _lever(self, position: complex, normal: complex, push: ArcPush) -> Floats:
        """How the error in a push's lever depends on each error."""
        jacobian, left = _along(position, 1j * normal), 1j ** (push.face + 1)
        jacobian[_CENTRE] = -left.real, -left.imag
        jacobian[_RESISTANCE] = (
            mechanics.squared_radius(self._box) * push.rotation / abs(push.travel)
        )
        return jacobian

    def _deviation(self, jacobian: Floats) -> float:
        return math.sqrt(jacobian @ self._covariance @ jacobian)

    def _update(self, jacobian: Floats, residual: float, noise: float) -> None:
        variance = max(self._deviation(jacobian) ** 2 + noise**2, (residual / _SURPRISE) ** 2)
        gain = self._covariance @ jacobian / variance
        self._mean += gain * residual
        self._covariance -= variance * np.outer(gain, gain)


def _along(position: complex, direction: complex) -> Floats:
    """How the pusher's position along a direction depends on each error."""
    jacobian = np.zeros(_SIZE)
    jacobian[_SHIFT] = direction.real, direction.imag
    jacobian[_HEADING] = (1j * position / direction).real
    return jacobian
