"""A fit as changes to the rig."""

import math

import numpy as np

from simreal_ros.arrays import Floats
from simreal_ros.calibration.kinematic.fit import Fit
from simreal_ros.config.documents import Document
from simreal_ros.config.rig import Rig
from simreal_ros.errors import InputError
from simreal_ros.task.strike import StrikePlanner

_TURN_WEIGHT = 0.002  # m a radian, so that the tip's place comes first
_FROM_THE_WRAP = 0.15  # rad
_CENTRING = (
    "run `lerobot-calibrate` again. When it asks for the middle of the range, hold the gripper "
    "level, with its moving jaw on top. Then align again"
)


def changes(fit: Fit, contact: Floats) -> Document:
    """The keys that change, by section. ``contact`` is the pose in which the rig struck before.

    Raises unless the arm can strike along the measured lane.
    """
    rig, (*shift, turn) = fit.rig, fit.lane.tolist()
    origin = (np.linalg.inv(rig.base_pose) @ [*shift, 1])[:3]
    heading = math.remainder(rig.lane.heading + turn, math.tau)
    found: Document = {"hardware": {"zeros": rig.hardware.zeros | _rounded(fit.zeros)}}
    if fit.on_box:
        return found
    _check_wraps(applied(rig, found), contact)
    found["lane"] = {"origin": np.round(origin, 5).tolist(), "heading": round(heading, 5)}
    angles = _same_contact(rig, contact, applied(rig, found).as_encoded, len(fit.joints))
    found["arm"] = {"contact_pose": _rounded(dict(zip(fit.joints, angles.tolist(), strict=True)))}
    try:
        StrikePlanner(applied(rig, found))
    except InputError as error:
        raise InputError(
            f"the touches fit, but the lane lies {1000 * shift[0]:+.0f} mm along, "
            f"{1000 * shift[1]:+.0f} mm to the left, {1000 * shift[2]:+.0f} mm up and "
            f"{math.degrees(turn):+.0f}° anticlockwise from where the rig has it, and there "
            f"{error}. Move the sheets back and start again, or change the rig with --set"
        ) from error
    return found


def notes(aligned: Rig) -> list[str]:
    """What follows from an encoder's wrap within a joint's travel."""
    pairs = zip(aligned.chain.joints, aligned.as_encoded.chain.joints, strict=True)
    return [
        f"the encoder of '{joint.name}' wraps within its travel, so it is driven only from "
        f"{joint.describe(joint.lower)} to {joint.describe(joint.upper)}. Before a run, turn it by "
        f"hand to about how it is when it meets the box. For its whole travel, {_CENTRING}"
        for joint, whole in pairs
        if (joint.lower, joint.upper) != (whole.lower, whole.upper)
    ]


def merged(document: Document, found: Document) -> Document:
    return document | {name: (document.get(name) or {}) | keys for name, keys in found.items()}


def applied(rig: Rig, found: Document) -> Rig:
    return Rig.from_document(merged(rig.document, found), rig.urdf, "the aligned rig", rig.folder)


def _check_wraps(aligned: Rig, contact: Floats) -> None:
    for name, angle in zip(aligned.chain.names, contact, strict=True):
        zero = aligned.zeros.get(name, 0.0)
        if name in aligned.hardware.uncalibrated and abs(angle - zero) > math.pi - _FROM_THE_WRAP:
            raise InputError(
                f"the zero of '{name}' is {math.degrees(aligned.hardware.zeros[name]):+.0f}° off, "
                f"so its encoder wraps just where the arm strikes. To move that, {_CENTRING}"
            )


def _same_contact(rig: Rig, contact: Floats, moved: Rig, count: int) -> Floats:
    """The angles that hold the tip to the moved lane as before, so that the same edge strikes."""
    from scipy.optimize import least_squares  # slow to import

    chain = moved.chain
    place, axes = rig.chain.position(contact), rig.chain.frames(contact)[count - 1][:3, :3]

    def misfit(moving: Floats) -> Floats:
        angles = np.r_[moving, contact[count:]]
        turned = chain.frames(angles)[count - 1][:3, :3] - axes
        return np.asarray(np.r_[chain.position(angles) - place, _TURN_WEIGHT * turned.ravel()])

    bounds = chain.lower[:count], chain.upper[:count]
    return np.asarray(least_squares(misfit, contact[:count], bounds=bounds, gtol=1e-14).x)


def _rounded(angles: dict[str, float]) -> dict[str, float]:
    return {name: round(angle, 4) for name, angle in angles.items()}
