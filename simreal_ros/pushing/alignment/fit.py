"""Kinematic calibration: fits the joints' zeros and the lane's pose to touches, and checks the fit.

It is a least-squares fit with weak, heavy-tailed priors. The parameters are a zero for each joint
that moves the probe, then the lane's x, y, z and heading in the frame of the lane as the rig states
it, then the fraction by which the sheet was printed too large.
"""

import math
from collections.abc import Callable

import numpy as np

from simreal_ros.common.arrays import Floats
from simreal_ros.common.errors import InputError, NotEnoughEvidence
from simreal_ros.pushing.alignment.touches import BOX, Probe, Readings
from simreal_ros.pushing.rig import Rig
from simreal_ros.robot.config import MOST_ZERO
from simreal_ros.robot.kinematics import rotation

_TOUCH_ERROR = 0.001  # m on each axis: no touch is taken to be better than this

_ZERO_PRIOR, _FREE_ZERO_PRIOR = 0.1, 1.0  # rad: of a joint that has been calibrated, or not
_LANE_PRIOR = (0.02, 0.02, 0.01, 0.1)  # m and rad
_SCALE_PRIOR = 0.1
_TAIL = 3.0  # deviations beyond which a prior gives way, so that a zero far off is still found
_STEP = 1e-6  # of a prior deviation, for finite differences


_MOST_NOISE = 0.0025  # m on each axis of a touch
_MOST_TIP_DEVIATION = 0.002  # m
_MOST_FREE_DEVIATION = 0.1  # rad, of a zero that nothing but the touches can identify
_UNIDENTIFIED = 0.04  # rad: a zero's deviation, which is 0.1 before any touch
_MOST_SCALE_ERROR = 0.015  # a printed arm's own lengths are good to less than this
_MOST_OUTLIERS = 3
_MOVE = 0.3  # rad, which some joint must turn through
# A cause counts if it saves so many variances of squared error. By chance, either does so in
# fewer than one alignment in 100.
_OUTLIER_SAVING, _SCALE_SAVING = 25.0, 13.0


class KinematicFit:
    """The maximum a posteriori parameters, and their covariance by linearisation.

    The sheet's scale is held at 1 unless ``free_scale``.

    Attributes:
        joints: The names of the joints whose zeros are fitted.
        on_box: Whether the touches are of the box, which leaves the lane as stated.
        errors: A row for each touch, in metres: x, y and z for a mark, and x alone for the box.
        squares: The sum of their squares.
        noise: The standard deviation of a touch on each axis, in metres, as the residual shows it.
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

        def residuals(scores: Floats) -> Floats:
            errors = self._errors(self._mean + scores @ free)
            return np.asarray(
                np.r_[errors.ravel() / _TOUCH_ERROR, _TAIL * np.arcsinh(scores / _TAIL)]
            )

        found = least_squares(residuals, np.zeros(len(free)), method="lm", ftol=1e-6, max_nfev=300)
        self.parameters = self._mean + found.x @ free
        self.errors = self._errors(self.parameters)

        # In units of the priors and of the noise, the priors' precision is the identity.
        jacobian = self._jacobian(self._errors).reshape(self.errors.size, -1) / _TOUCH_ERROR
        unit = np.eye(count + 5)
        self._hat = jacobian @ np.linalg.solve(jacobian.T @ jacobian + unit, jacobian.T)
        self.squares = float(np.sum(self.errors**2))
        self.degrees_of_freedom = self.errors.size - float(np.trace(self._hat))
        self.noise = math.sqrt(self.squares / self.degrees_of_freedom)
        jacobian *= _TOUCH_ERROR / max(self.noise, _TOUCH_ERROR)
        self._covariance = np.linalg.inv(jacobian.T @ jacobian + unit)

    @property
    def zeros(self) -> dict[str, float]:
        """The radians to add to each joint's encoder."""
        wrapped = [math.remainder(zero, math.tau) for zero in self.parameters.tolist()]
        return dict(zip(self.joints, wrapped, strict=False))

    @property
    def zero_deviations(self) -> dict[str, float]:
        """The standard deviation of each zero, in radians."""
        deviations = np.sqrt(np.diag(self._covariance)) * self._prior
        return dict(zip(self.joints, deviations.tolist(), strict=False))

    @property
    def lane(self) -> Floats:
        """The measured lane's x, y, z and heading, in the frame of the stated one."""
        return np.asarray(self.parameters[-5:-1])

    @property
    def scale(self) -> float:
        """The sheet's printed size over its right one."""
        return 1 + float(self.parameters[-1])

    @property
    def misses(self) -> Floats:
        """How far each touch is from its mark, in metres."""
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

        jacobian = self._jacobian(tip)
        return np.asarray(np.sqrt(np.diag(jacobian @ self._covariance @ jacobian.T)))

    def _zero_prior(self, joint: str) -> tuple[float, float]:
        """The mean and the deviation. A roll that may be anywhere is roughly as it was asked."""
        if joint not in self.rig.hardware.uncalibrated:
            return self.rig.hardware.zeros.get(joint, 0.0), _ZERO_PRIOR
        each = zip(self.readings.touches, self.readings.angles, strict=True)
        offsets = [(touch.roll or 0.0) - self._probe.posture(angles)[1] for touch, angles in each]
        return float(np.angle(np.exp(1j * np.array(offsets)).sum())), _FREE_ZERO_PRIOR

    def _zeros_of(self, parameters: Floats) -> Floats:
        return np.asarray(np.r_[parameters[:-5], [0.0] * len(self.rig.chain.held)])

    def _errors(self, parameters: Floats) -> Floats:
        angles = self.readings.angles + self._zeros_of(parameters)
        points = np.array([touch.point for touch in self.readings.touches])
        if self.on_box:
            return np.asarray(_in_lane(self.rig.chain.position(angles), parameters) - points)[:, :1]
        touched = _in_lane(self._probe.footprint(angles), parameters)
        return np.asarray(touched - points * (1 + parameters[-1]))

    def _jacobian(self, function: Callable[[Floats], Floats]) -> Floats:
        """Forward differences per prior deviation of each parameter, along the last axis."""
        here = function(self.parameters)
        moved = [function(self.parameters + step) for step in np.diag(_STEP * self._prior)]
        return np.stack([(there - here) / _STEP for there in moved], axis=-1)


def check_fit(fit: KinematicFit, contact: Floats) -> None:
    """Check that a fit can be trusted, and otherwise name the single cause that explains it.

    Raises:
        InputError: For a reversed joint, a sheet printed at the wrong scale, outlying touches, a
            zero that is too far off to correct, or a residual that none of these explains.
        NotEnoughEvidence: If the touches are too alike to locate the tip at the ``contact`` pose.
    """
    if not fit.on_box and np.ptp(fit.readings.angles[:, : len(fit.joints)], axis=0).max() < _MOVE:
        raise NotEnoughEvidence(
            "the touches are too alike: the arm hardly moved between them. Start again, and set "
            "it on the mark that each touch names"
        )
    outliers, rest = _without_outliers(fit)
    if not fit.on_box:
        if outliers or not _plausible(fit):
            _check_directions(fit)
        _check_scale(rest)
    if rest.noise > _MOST_NOISE:
        raise InputError(
            f"the touches miss by {1000 * fit.residual:.1f} mm, and no single cause explains that. "
            "Check that the arm's base and the "
            f"{'box' if fit.on_box else 'sheet'} cannot move, that no joint is loose, and that "
            "'arm.urdf' is this arm's. Then start again"
        )
    if outliers:
        touches = [touch for touch in fit.readings.touches if touch.number in outliers]
        named = "; ".join(f"touch {touch.number} ({touch})" for touch in touches)
        again = " ".join(f"--repeat {touch.number}" for touch in touches)
        raise InputError(f"the other touches disagree with {named}. Make it again with {again}")
    if beyond := _beyond_correction(fit):
        name, zero = next(iter(beyond.items()))
        raise InputError(
            f"the zero of '{name}' is {zero:+.2f} rad off, and at most {MOST_ZERO} can be "
            f"corrected: {_recalibration(fit.rig, name)}. Then start again"
        )
    for name in fit.rig.hardware.uncalibrated:
        if fit.zero_deviations.get(name, 0.0) > _MOST_FREE_DEVIATION:
            raise NotEnoughEvidence(
                f"the touches are too alike to show the zero of '{name}', which LeRobot does not "
                "calibrate. Start again, and roll the gripper as each touch asks"
            )
    deviation = fit.tip_deviations(contact)[: 1 if fit.on_box else 3].max()
    if deviation > _MOST_TIP_DEVIATION:
        raise NotEnoughEvidence(
            f"the touches are too alike: they leave the tip's position at the box uncertain by "
            f"{1000 * deviation:.1f} mm, and {1000 * _MOST_TIP_DEVIATION:g} mm is the most. Start "
            "again, and slant and roll the gripper as each touch asks"
        )


def unidentified_zeros(fit: KinematicFit) -> list[str]:
    """The joints whose zeros are not identifiable from the touches, and rest on the priors."""
    return [name for name, spread in fit.zero_deviations.items() if spread > _UNIDENTIFIED]


def _in_lane(points: Floats, parameters: Floats) -> Floats:
    *shift, heading, _ = parameters[-5:]
    return np.asarray((points - shift) @ rotation((0, 0, 1), heading))


def _without_outliers(fit: KinematicFit) -> tuple[list[int], KinematicFit]:
    """The numbers of the touches that the others contradict, and the fit of those others.

    Two outliers can mask each other, so the worst few are left out in turn before any is judged.
    """
    numbers: list[int] = []
    result: tuple[list[int], KinematicFit] = [], fit
    for _ in range(min(_MOST_OUTLIERS, len(fit.errors) // 3)):
        worst = int(np.argmax(fit.savings()))
        numbers.append(fit.readings.touches[worst].number)
        before, fit = fit, KinematicFit(fit.rig, fit.readings.without(worst))
        if _saving(before, fit) > _OUTLIER_SAVING:
            result = sorted(numbers), fit
    return result


def _check_directions(fit: KinematicFit) -> None:
    """Raise if the touches fit far better with one joint reversed."""
    fits = {
        name: KinematicFit(fit.rig, fit.readings.reversed(i)) for i, name in enumerate(fit.joints)
    }
    name = min(fits, key=lambda name: fits[name].noise)
    if _plausible(fits[name]) and _saving(fit, fits[name]) > _OUTLIER_SAVING:
        cure = (
            "check how its servo is mounted"
            if fit.rig.hardware.lerobot
            else f"change 'hardware.servos.{name}.reversed'"
        )
        raise InputError(
            f"the joint '{name}' is reversed: the touches fit only if it turns the other way than "
            f"in the URDF. To correct that, {cure}. Then start again"
        )


def _check_scale(fit: KinematicFit) -> None:
    """Raise if the touches fit far better on a sheet of another size."""
    scaled = KinematicFit(fit.rig, fit.readings, free_scale=True)
    wrong = abs(scaled.scale - 1) > _MOST_SCALE_ERROR and _saving(fit, scaled) > _SCALE_SAVING
    if wrong and scaled.noise <= _MOST_NOISE:
        raise InputError(
            f"the sheet seems to be printed at {scaled.scale:.0%}: check its ruler, and print all "
            "pages at 100%, not 'fit to page'. Then start again"
        )


def _plausible(fit: KinematicFit) -> bool:
    return fit.noise <= _MOST_NOISE and not _beyond_correction(fit)


def _beyond_correction(fit: KinematicFit) -> dict[str, float]:
    free = fit.rig.hardware.uncalibrated
    return {name: z for name, z in fit.zeros.items() if abs(z) > MOST_ZERO and name not in free}


def _saving(plain: KinematicFit, better: KinematicFit) -> float:
    """The squared error that the ``better`` fit saves, in variances of a touch."""
    return (plain.squares - better.squares) / max(better.noise, _TOUCH_ERROR) ** 2


def _recalibration(rig: Rig, joint: str) -> str:
    if rig.hardware.lerobot:
        return "run `lerobot-calibrate` again, from the middle pose and over each joint's range"
    return f"set 'hardware.servos.{joint}.zero' to about the position that it has at angle 0"
