"""Whether a fit can be trusted, and if not, which single cause explains the touches."""

import numpy as np

from simreal_ros.common.arrays import Floats
from simreal_ros.common.errors import InputError, NotEnoughEvidence
from simreal_ros.pushing.alignment.fit import TOUCH_ERROR, KinematicFit
from simreal_ros.pushing.rig import Rig
from simreal_ros.robot.config import MOST_ZERO

_MOST_NOISE = 0.0025  # m on each axis of a touch
_MOST_TIP_DEVIATION = 0.002  # m
_MOST_FREE_DEVIATION = 0.1  # rad, of a zero that nothing but the touches can tell
_UNIDENTIFIED = 0.04  # rad: a zero's deviation, which is 0.1 before any touch
_MOST_SCALE_ERROR = 0.015  # a printed arm's own lengths are good to less than this
_MOST_STRAYS = 3
_MOVE = 0.3  # rad, which some joint must turn through
# A cause counts if it saves so many variances of squared error. By chance, either does so in
# fewer than one alignment in 100.
_STRAY_SAVING, _SCALE_SAVING = 25.0, 13.0


def check(fit: KinematicFit, contact: Floats) -> None:
    """Raises with the cause unless the fit places the tip well at the ``contact`` pose."""
    if not fit.on_box and np.ptp(fit.readings.angles[:, : len(fit.joints)], axis=0).max() < _MOVE:
        raise NotEnoughEvidence(
            "the touches are too alike: the arm hardly moved between them. Start again, and set "
            "it on the mark that each touch names"
        )
    strays, rest = _without_strays(fit)
    if not fit.on_box:
        if strays or not _plausible(fit):
            _check_directions(fit)
        _check_scale(rest)
    if rest.noise > _MOST_NOISE:
        raise InputError(
            f"the touches miss by {1000 * fit.residual:.1f} mm, and no single cause explains that. "
            "Check that the arm's base and the "
            f"{'box' if fit.on_box else 'sheet'} cannot move, that no joint is loose, and that "
            "'arm.urdf' is this arm's. Then start again"
        )
    if strays:
        touches = [touch for touch in fit.readings.touches if touch.number in strays]
        named = "; ".join(f"touch {touch.number} ({touch})" for touch in touches)
        again = " ".join(f"--repeat {touch.number}" for touch in touches)
        raise InputError(f"the other touches disagree with {named}. Make it again with {again}")
    for name, zero in _beyond_correction(fit).items():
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
            f"the touches are too alike: they leave the tip's place at the box uncertain by "
            f"{1000 * deviation:.1f} mm, and {1000 * _MOST_TIP_DEVIATION:g} mm is the most. Start "
            "again, and slant and roll the gripper as each touch asks"
        )


def unidentified(fit: KinematicFit) -> list[str]:
    """The joints whose zeros owe much to the priors."""
    return [name for name, spread in fit.zero_deviations.items() if spread > _UNIDENTIFIED]


def _without_strays(fit: KinematicFit) -> tuple[list[int], KinematicFit]:
    """The numbers of the touches that the others contradict, and the fit of those others.

    Two strays can hide each other, so the worst few are left out in turn before any is judged.
    """
    numbers: list[int] = []
    result: tuple[list[int], KinematicFit] = [], fit
    for _ in range(min(_MOST_STRAYS, len(fit.errors) // 3)):
        worst = int(np.argmax(fit.savings()))
        numbers.append(fit.readings.touches[worst].number)
        before, fit = fit, KinematicFit(fit.rig, fit.readings.without(worst))
        if _saving(before, fit) > _STRAY_SAVING:
            result = sorted(numbers), fit
    return result


def _check_directions(fit: KinematicFit) -> None:
    fits = {
        name: KinematicFit(fit.rig, fit.readings.reversed(i)) for i, name in enumerate(fit.joints)
    }
    name = min(fits, key=lambda name: fits[name].noise)
    if _plausible(fits[name]) and _saving(fit, fits[name]) > _STRAY_SAVING:
        cure = (
            "check how its servo is mounted"
            if fit.rig.hardware.lerobot
            else f"change 'hardware.servos.{name}.reversed'"
        )
        raise InputError(
            f"the joint '{name}' is reversed: the touches fit only if it turns the other way than "
            f"in the URDF. To mend that, {cure}. Then start again"
        )


def _check_scale(fit: KinematicFit) -> None:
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
    return (plain.squares - better.squares) / max(better.noise, TOUCH_ERROR) ** 2


def _recalibration(rig: Rig, joint: str) -> str:
    if rig.hardware.lerobot:
        return "run `lerobot-calibrate` again, from the middle pose and over each joint's range"
    return f"set 'hardware.servos.{joint}.zero' to about the position that it has at angle 0"
