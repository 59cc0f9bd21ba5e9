"""Turns a kinematic fit into an aligned rig: new zeros, a new lane and a new contact pose."""

import math

import numpy as np

from simreal_ros.common.arrays import Floats
from simreal_ros.common.documents import Document
from simreal_ros.common.errors import InputError
from simreal_ros.pushing.alignment.fit import KinematicFit, check_fit, unidentified_zeros
from simreal_ros.pushing.alignment.touches import Readings
from simreal_ros.pushing.planning.strike import StrikePlanner
from simreal_ros.pushing.rig import Rig
from simreal_ros.robot.inverse_kinematics import trust_region

_ROTATION_WEIGHT = 0.002  # m a radian, so that the tip's position matters most
_FROM_THE_WRAP = 0.15  # rad
_LEVEL = 0.005  # m between the table as measured and as the rig has it
_TO_95 = 1.96  # standard deviations in half of a 95% interval
_CENTRING = (
    "run `lerobot-calibrate` again. When it asks for the middle of the range, hold the gripper "
    "level, with its moving jaw on top. Then align again"
)


class TouchAlignment:
    """The result of aligning a rig from touches.

    ``contact`` is the pose in which the rig struck before. It raises as ``check_fit`` and
    ``changes`` do.

    Attributes:
        fit: The joints' zeros and the lane's pose.
        changes: The keys of the rig file that change, by section.
        rig: The rig with those changes.
    """

    def __init__(self, rig: Rig, readings: Readings, contact: Floats) -> None:
        self.fit, self._contact = KinematicFit(rig, readings), contact
        check_fit(self.fit, contact)
        self.changes = changes(self.fit, contact)
        self.rig = applied(rig, self.changes)

    def summary(self) -> Document:
        """The figures of ``simreal align --json``. Each margin is half of a 95% interval."""
        fit, rig = self.fit, self.rig
        tip = (_TO_95 * fit.tip_deviations(self._contact)).tolist()
        return {
            "residual": fit.residual,
            "misses": fit.misses.tolist(),
            "tip_margin": [tip[0], None, None] if fit.on_box else tip,
            "zeros": {name: rig.hardware.zeros[name] for name in fit.joints},
            "zero_margins": {name: _TO_95 * value for name, value in fit.zero_deviations.items()},
            "lane": {"origin": rig.lane.origin, "heading": rig.lane.heading},
            "unidentified": ["lane"] if fit.on_box else unidentified_zeros(fit),
        }

    def notes(self) -> list[str]:
        """Warnings for the operator."""
        notes, rise = wrap_notes(self.rig), self.fit.lane[2]
        if not self.fit.on_box and abs(rise) > _LEVEL:
            notes.append(
                f"the touches put the table {1000 * rise:+.0f} mm from the rig's height. If "
                "neither the arm nor the sheet stands on anything, the wrong point touched the "
                "paper: start again"
            )
        return notes


def changes(fit: KinematicFit, contact: Floats) -> Document:
    """The keys of the rig file that a fit changes, by section.

    ``contact`` is the pose in which the rig struck before. Raises InputError unless the arm can
    strike along the measured lane.
    """
    rig, (*shift, yaw) = fit.rig, fit.lane.tolist()
    origin = (np.linalg.inv(rig.base_pose) @ [*shift, 1])[:3]
    heading = math.remainder(rig.lane.heading + yaw, math.tau)
    found: Document = {"hardware": {"zeros": rig.hardware.zeros | _rounded(fit.zeros)}}
    if fit.on_box:
        return found
    _check_wraps(applied(rig, found), contact)
    found["lane"] = {"origin": np.round(origin, 5).tolist(), "heading": round(heading, 5)}
    angles = _same_contact(rig, contact, applied(rig, found).as_encoded)
    found["arm"] = {"contact_pose": _rounded(dict(zip(fit.joints, angles.tolist(), strict=True)))}
    try:
        StrikePlanner(applied(rig, found))
    except InputError as error:
        raise InputError(
            f"the touches fit, but the lane lies {1000 * shift[0]:+.0f} mm along, "
            f"{1000 * shift[1]:+.0f} mm to the left, {1000 * shift[2]:+.0f} mm up and "
            f"{math.degrees(yaw):+.0f}° anticlockwise from where the rig has it, and there "
            f"{error}. Move the sheets back and start again, or change the rig with --set"
        ) from error
    return found


def wrap_notes(aligned: Rig) -> list[str]:
    """A warning for each joint whose range is cut short because its encoder wraps within it."""
    pairs = zip(aligned.chain.joints, aligned.as_encoded.chain.joints, strict=True)
    return [
        f"the encoder of '{joint.name}' wraps within its travel, so it is driven only from "
        f"{joint.describe(joint.lower)} to {joint.describe(joint.upper)}. Before a run, turn it by "
        f"hand to about how it is when it meets the box. For its whole travel, {_CENTRING}"
        for joint, whole in pairs
        if (joint.lower, joint.upper) != (whole.lower, whole.upper)
    ]


def merged(document: Document, found: Document) -> Document:
    """A copy of a rig file's ``document``, with the ``found`` keys set in each section."""
    return document | {name: (document.get(name) or {}) | keys for name, keys in found.items()}


def applied(rig: Rig, found: Document) -> Rig:
    """The rig with the ``found`` keys, by section."""
    return Rig.from_document(merged(rig.document, found), rig.urdf, "the aligned rig", rig.folder)


def _check_wraps(aligned: Rig, contact: Floats) -> None:
    for name, angle in zip(aligned.chain.names, contact, strict=True):
        zero = aligned.zeros.get(name, 0.0)
        if name in aligned.hardware.uncalibrated and abs(angle - zero) > math.pi - _FROM_THE_WRAP:
            raise InputError(
                f"the zero of '{name}' is {math.degrees(aligned.hardware.zeros[name]):+.0f}° off, "
                f"so its encoder wraps just where the arm strikes. To move that, {_CENTRING}"
            )


def _same_contact(rig: Rig, contact: Floats, moved: Rig) -> Floats:
    """The angles that hold the tip to the moved lane as before, so that the same edge strikes."""
    chain, count = moved.chain, len(moved.chain.leading)
    position, axes = rig.chain.position(contact), rig.chain.frames(contact)[count - 1][:3, :3]

    def error(angles: Floats) -> Floats:
        rotated = chain.frames(angles)[count - 1][:3, :3] - axes
        return np.asarray(
            np.r_[chain.position(angles) - position, _ROTATION_WEIGHT * rotated.ravel()]
        )

    limits = chain.lower, chain.upper
    angles = trust_region(error, contact, moving=count, limits=limits, gradient_tolerance=1e-14)
    return angles[:count]


def _rounded(angles: dict[str, float]) -> dict[str, float]:
    return {name: round(angle, 4) for name, angle in angles.items()}
