"""Finds the lane from one pose, in which the arm's tool touches the middle of the box's back."""

import math

import numpy as np

from simreal_ros.arrays import Floats
from simreal_ros.calibration.kinematic.draft import Draft
from simreal_ros.config.documents import Document
from simreal_ros.config.rig import Rig
from simreal_ros.errors import InputError
from simreal_ros.task import contact

# Each with its turn from the line that runs from the base out through the tool.
_TURNS = {"left": math.pi / 2, "right": -math.pi / 2, "away": 0.0}
SLIDES = (*_TURNS, "tool")
_UPRIGHT = math.radians(30)  # a tool that leans less than this points nowhere on the table
_NEAR_THE_AXIS = 0.05  # m
_TOOL_END = 0.01  # m from its very end, where a tool without a frame there is taken to touch
_NEGLIGIBLE = 5e-4  # m


def find(draft: Draft, leading: Floats, slide: str | None) -> tuple[Document, str]:
    """The keys that the pose gives, by section, and which of ``SLIDES`` was taken."""
    rig = draft.rig({})  # whose lane's frame is the URDF's root
    chain = rig.chain
    angles = np.r_[leading, [rig.arm.hold[name] for name in chain.held]]
    tool = chain.tip_pose(angles)
    slide = slide or _usual_slide(rig, tool)
    inward = _short_of_the_end(rig, angles)
    point, place = np.add(rig.contact_point, [0, 0, inward]), tool[:3, 3] + inward * tool[:3, 2]
    heading = math.remainder(_heading(rig, angles, place, slide), math.tau)
    forward = np.array([math.cos(heading), math.sin(heading), 0.0])

    def keys(ahead: float) -> Document:
        """For a contact so far down the lane from the middle of the tool's end."""
        length, _, height = rig.box.size
        origin = place + (ahead + length / 2) * forward - [0, 0, height / 2]
        arm: Document = {"contact_pose": dict(zip(chain.names, _rounded(leading), strict=False))}
        if np.abs(touching := point + ahead * forward @ tool[:3, :3]).max() > _NEGLIGIBLE:
            arm = {"contact_point": _rounded(touching)} | arm
        return {"arm": arm, "lane": {"origin": _rounded(origin), "heading": round(heading, 5)}}

    first = contact.foremost(draft.rig(keys(0.0)), angles)
    return keys(max(first.ahead, 0.0) if first else 0.0), slide


def _usual_slide(rig: Rig, tool: Floats) -> str:
    if (lean := _lean(tool)) > _UPRIGHT:
        raise InputError(
            f"the tool leans {math.degrees(lean):.0f}° from upright. If it points the way that the "
            "box is to slide, add --slide tool. Else add --slide left, right or away, as seen from "
            "the arm's base"
        )
    return "left" if _turret(rig, np.zeros(len(rig.chain.names))) is not None else "away"


def _heading(rig: Rig, angles: Floats, place: Floats, slide: str) -> float:
    if slide == "tool":
        tool = rig.chain.tip_pose(angles)
        if (lean := _lean(tool)) < _UPRIGHT / 2:
            raise InputError(
                f"the tool is within {math.degrees(lean):.0f}° of upright, so it points nowhere "
                "on the table. Use --slide left, right or away"
            )
        return math.atan2(tool[1, 2], tool[0, 2])
    if (axis := _turret(rig, angles)) is None:
        return _TURNS[slide]  # such an arm faces along its root's x
    x, y, _ = place - axis
    if math.hypot(x, y) < _NEAR_THE_AXIS:
        raise InputError("the tool is on the base's axis: jog it out to the box, and align again")
    return math.atan2(y, x) + _TURNS[slide]


def _lean(tool: Floats) -> float:
    return math.acos(min(abs(tool[2, 2]), 1.0))


def _turret(rig: Rig, angles: Floats) -> Floats | None:
    """A point on the axis of the arm's first joint that turns, if that axis is vertical."""
    for joint, frame in zip(rig.chain.leading, rig.chain.frames(angles), strict=False):
        if not joint.slides:
            return frame[:3, 3] if abs(frame[2, :3] @ joint.axis) > 0.9 else None
    return None


def _short_of_the_end(rig: Rig, angles: Floats) -> float:
    """How far the tip must move along its z axis to be at the tool's end, as on a gripper."""
    links, tool = rig.links, rig.chain.tip_pose(angles)
    last = len(rig.chain.leading) - 1
    beyond = [
        float(((points - tool[:3, 3]) @ tool[:3, 2]).max())
        for link, points in links.solids(angles)
        if links.carriers[links.names.index(link)] == last
    ]
    wrist = rig.chain.frames(angles)[last][:3, 3]
    outward = tool[:3, 3] - wrist
    along_z = outward @ tool[:3, 2] >= 0.9 * np.linalg.norm(outward) - _NEGLIGIBLE
    if rig.arm.striker or not along_z or max(beyond, default=0.0) < 2 * _TOOL_END:
        return 0.0
    return max(beyond) - _TOOL_END


def _rounded(values: Floats) -> list[float]:
    return [round(float(value), 5) + 0.0 for value in values]
