"""A fit as changes to the rig."""

import math
from pathlib import Path
from xml.etree.ElementTree import Element

import numpy as np

from simreal_ros.common.arrays import Floats
from simreal_ros.common.documents import Document
from simreal_ros.common.errors import InputError
from simreal_ros.pushing.alignment.fit import KinematicFit
from simreal_ros.pushing.planning.strike import StrikePlanner
from simreal_ros.pushing.rig import Rig
from simreal_ros.robot import urdf
from simreal_ros.robot.config import FORMAT, inline_actuator, read_urdf
from simreal_ros.robot.inverse_kinematics import trust_region

_TURN_WEIGHT = 0.002  # m a radian, so that the tip's place comes first
_FROM_THE_WRAP = 0.15  # rad
_CENTRING = (
    "run `lerobot-calibrate` again. When it asks for the middle of the range, hold the gripper "
    "level, with its moving jaw on top. Then align again"
)


def changes(fit: KinematicFit, contact: Floats) -> Document:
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
    angles = _same_contact(rig, contact, applied(rig, found).as_encoded)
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


def _same_contact(rig: Rig, contact: Floats, moved: Rig) -> Floats:
    """The angles that hold the tip to the moved lane as before, so that the same edge strikes."""
    chain, count = moved.chain, len(moved.chain.leading)
    position, axes = rig.chain.position(contact), rig.chain.frames(contact)[count - 1][:3, :3]

    def error(angles: Floats) -> Floats:
        rotated = chain.frames(angles)[count - 1][:3, :3] - axes
        return np.asarray(np.r_[chain.position(angles) - position, _TURN_WEIGHT * rotated.ravel()])

    limits = chain.lower, chain.upper
    return trust_region(error, contact, moving=count, limits=limits, gradient_tolerance=1e-14)[
        :count
    ]


def _rounded(angles: dict[str, float]) -> dict[str, float]:
    return {name: round(angle, 4) for name, angle in angles.items()}


# MERGED A rig file that may lack nearly everything, made whole enough to compute with.

_DEFAULTS: Document = {
    "lane": {"width": 0.3},
    "box": {"size": [0.08, 0.08, 0.04], "mass": 0.1},
    "targets": {"tolerance": 0.02},
    "belief": {"friction": 0.25},
}
_LAG = 0.02  # s, for an arm whose swing is derived too
# These let the rig load until the pose has given the true ones. None is ever written.
_PLACEHOLDERS: Document = {
    "arm": {"contact_pose": {}},
    "lane": {"origin": [0, 0, 0], "length": 100},
    "targets": {"min": 0.001},
    "speeds": {"min": 0.01, "max": 50},
}
MEASURED = {"arm": ("contact_pose", "contact_point"), "lane": ("origin", "heading")}
_ORDER = ("format", "name", "arm", "lane", "box", "targets", "speeds", "belief")
_SELF_COLLISION = "_sc"  # Franka's suffix for links that hold an inflated hull of another


class RigDraft:
    """``stated`` is what the file says and the defaults, without what a pose measures."""

    def __init__(self, document: Document, path: Path, source: str) -> None:
        """Relative paths start beside ``path``, whose stem also names a rig that has no name."""
        self._path, self._source, self.folder = path, source, path.absolute().parent
        sections: Document = {key: value for key, value in document.items() if value is not None}
        for name in _ORDER[2:]:
            if not isinstance(section := sections.get(name, {}), dict):
                raise InputError(f"{source}: '{name}' must hold 'key: value' lines")
            kept = {
                key: value
                for key, value in section.items()
                if value is not None and key not in MEASURED.get(name, ())
            }
            sections[name] = _DEFAULTS.get(name, {}) | kept
        header: Document = {"format": FORMAT, "name": path.stem}
        self.stated: Document = dict.fromkeys(_ORDER) | header | sections

        arm: Document = self.stated["arm"]
        unread = self._whole({"arm": {"tip": "?", "swing": {"?": 1}, **arm}})
        Rig.check_document(unread, source)
        self._urdf = read_urdf(unread, path.parent)
        robot = urdf.parse(self._urdf)
        arm["tip"] = arm.get("tip") or urdf.end_link(robot)
        if "ignore" not in arm and (hulls := _self_collision_hulls(robot)):
            arm["ignore"] = hulls
        if "swing" not in arm:
            arm.setdefault("lag", _LAG)
        self._first_joint = urdf.read_chain(robot, arm["tip"], np.eye(4)).names[0]

    def rig(self, found: Document) -> Rig:
        """The rig with the keys that have been ``found`` so far."""
        swing = {} if "swing" in self.stated["arm"] else {"swing": {self._first_joint: 1}}
        document = self._whole(merged({"arm": swing}, found))
        if "targets" not in found:  # a spread depends on their range, and on the steering
            document["targets"] = document["targets"] | {"spread": 0}
        return Rig.from_document(document, self._urdf, self._source, self.folder)

    def _whole(self, found: Document) -> Document:
        filled = {name: keys | self.stated[name] for name, keys in _PLACEHOLDERS.items()}
        filled["targets"].setdefault("max", filled["targets"]["min"])
        document = merged(self.stated | filled, found)
        document.pop("world", None)
        inline_actuator(document, self._path.parent)
        return document


def _self_collision_hulls(robot: Element) -> list[str]:
    names = [link.get("name", "") for link in robot.findall("link")]
    suffixed = [name for name in names if name.endswith(_SELF_COLLISION)]
    return [name for name in suffixed if name.removesuffix(_SELF_COLLISION) in names]
