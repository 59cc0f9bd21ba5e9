"""Aligns a rig from one jogged pose, with the tool at the middle of the box's rear face."""

import math
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from simreal_ros.common.arrays import Floats
from simreal_ros.common.documents import Document
from simreal_ros.common.errors import InputError
from simreal_ros.pushing.alignment.draft import RigDraft, size_task, table_height
from simreal_ros.pushing.alignment.pose_text import true_angles
from simreal_ros.pushing.planning import preflight
from simreal_ros.pushing.planning.preflight import Survey
from simreal_ros.pushing.rig import Rig
from simreal_ros.robot import urdf
from simreal_ros.robot.config import JOGGED

# Each way to slide, with its angle from the line that runs from the base out through the tool.
_BEARINGS = {"left": math.pi / 2, "right": -math.pi / 2, "away": 0.0}
SLIDES = (*_BEARINGS, "tool")
_UPRIGHT = math.radians(30)  # a tool that leans less than this points nowhere on the table
_NEAR_THE_AXIS = 0.05  # m
_TOOL_END = 0.01  # m from its very end, where a tool without a frame there is taken to touch
_NEGLIGIBLE = 5e-4  # m
_SHUT = 0.005  # rad or m, of a finger
_LEVEL = 0.003  # m between the table and the arm's base


class JoggedAlignment(NamedTuple):
    """The result of aligning a rig from a jogged pose.

    Attributes:
        changes: The keys of the rig file that were measured or chosen, by section.
        slide: Which of ``SLIDES`` was taken.
        survey: The aligned rig's preflight checks. Its ``rig`` is that rig.
        notes: Warnings for the operator.
    """

    changes: Document
    slide: str
    survey: Survey
    notes: list[str]

    def summary(self) -> Document:
        """The figures of ``simreal align --json``."""
        rig = self.survey.rig
        return {
            "lane": {"origin": rig.lane.origin, "heading": rig.lane.heading},
            "slide": self.slide,
            "tip": rig.arm.tip,
            "contact_pose": rig.arm.contact_pose,
        }


def align_to_pose(
    draft: RigDraft, positions: Mapping[str, float], slide: str | None
) -> JoggedAlignment:
    """Find the lane from a pose, and choose the fastest strike along it that is safe.

    Args:
        draft: The rig to complete.
        positions: The encoders' readings by joint name, in radians or metres.
        slide: Which of ``SLIDES`` the box is to take. None chooses one for an upright tool.

    Raises:
        InputError: If the pose gives no lane, or no strike there passes the preflight checks.
    """
    unplaced = draft.rig({})
    angles = true_angles(positions, unplaced.chain, unplaced.hardware.zeros)
    found, slide = _find_lane(draft, angles, slide)
    warnings = [*_table_warnings(draft.rig(found)), *_finger_warnings(unplaced, positions)]
    try:
        found = size_task(draft, found)
        survey = Survey(draft.rig(found))
        notes = warnings + preflight.review(survey)
    except InputError as error:
        raise InputError(". Also, ".join([str(error), *warnings])) from error
    found["hardware"] = {"aligned_on": survey.rig.hardware.aligned_on or JOGGED}
    return JoggedAlignment(found, slide, survey, notes)


def describe_table(rig: Rig) -> str:
    """The table's height in words, such as "4 mm below the arm's base"."""
    millimetres = round(1000 * table_height(rig))
    side = "below" if millimetres < 0 else "above"
    return f"{f'{abs(millimetres)} mm {side}' if millimetres else 'level with'} the arm's base"


def _table_warnings(rig: Rig) -> Iterator[str]:
    """Warn of a table that is not level with the base: every check rests on its height."""
    if abs(height := table_height(rig)) > _LEVEL:
        yield (
            f"the pose puts the table {describe_table(rig)}. If the arm stands on the table, jog "
            f"the tool that much {'higher' if height < 0 else 'lower'}, or correct 'box.size' or "
            "the tool's length ('arm.striker', for one that the URDF lacks)"
        )


def _finger_warnings(rig: Rig, positions: Mapping[str, float]) -> Iterator[str]:
    """Warn of an open gripper: the model has its joints at zero, unless they are held."""
    for joint in urdf.parse(rig.urdf).findall("joint"):
        name = joint.get("name", "")
        if name not in rig.chain.names and abs(positions.get(name, 0.0)) > _SHUT:
            yield (
                f"'{name}' is at {positions[name]:.3f}, and the rig takes it to be at 0. If it is "
                "a finger, bring it there and align again"
            )
            return


def _find_lane(draft: RigDraft, leading: Floats, slide: str | None) -> tuple[Document, str]:
    """The keys that the pose gives, by section, and which of ``SLIDES`` was taken."""
    rig = draft.rig({})  # whose lane's frame is the URDF's root
    chain = rig.chain
    angles = np.r_[leading, [rig.arm.hold[name] for name in chain.held]]
    tool = chain.tip_pose(angles)
    slide = slide or _usual_slide(rig, tool)
    inward = _short_of_the_end(rig, angles)
    point, position = np.add(rig.contact_point, [0, 0, inward]), tool[:3, 3] + inward * tool[:3, 2]
    heading = math.remainder(_heading(rig, angles, position, slide), math.tau)
    forward = np.array([math.cos(heading), math.sin(heading), 0.0])

    def keys(ahead: float) -> Document:
        """For a contact so far down the lane from the middle of the tool's end."""
        length, _, height = rig.box.size
        origin = position + (ahead + length / 2) * forward - [0, 0, height / 2]
        arm: Document = {"contact_pose": dict(zip(chain.names, _rounded(leading), strict=False))}
        if np.abs(touching := point + ahead * forward @ tool[:3, :3]).max() > _NEGLIGIBLE:
            arm = {"contact_point": _rounded(touching)} | arm
        return {"arm": arm, "lane": {"origin": _rounded(origin), "heading": round(heading, 5)}}

    first = preflight.foremost(draft.rig(keys(0.0)), angles)
    return keys(max(first.ahead, 0.0) if first else 0.0), slide


def _usual_slide(rig: Rig, tool: Floats) -> str:
    if (tilt := _tilt(tool)) > _UPRIGHT:
        raise InputError(
            f"the tool leans {math.degrees(tilt):.0f}° from upright. If it points the way that the "
            "box is to slide, add --slide tool. Else add --slide left, right or away, as seen from "
            "the arm's base"
        )
    return "left" if _turret(rig, np.zeros(len(rig.chain.names))) is not None else "away"


def _heading(rig: Rig, angles: Floats, position: Floats, slide: str) -> float:
    """The lane's heading in the root's frame, for a tool that touches at ``position``."""
    if slide == "tool":
        tool = rig.chain.tip_pose(angles)
        if (tilt := _tilt(tool)) < _UPRIGHT / 2:
            raise InputError(
                f"the tool is within {math.degrees(tilt):.0f}° of upright, so it points nowhere "
                "on the table. Use --slide left, right or away"
            )
        return math.atan2(tool[1, 2], tool[0, 2])
    if (axis := _turret(rig, angles)) is None:
        return _BEARINGS[slide]  # such an arm faces along its root's x
    x, y, _ = position - axis
    if math.hypot(x, y) < _NEAR_THE_AXIS:
        raise InputError("the tool is on the base's axis: jog it out to the box, and align again")
    return math.atan2(y, x) + _BEARINGS[slide]


def _tilt(tool: Floats) -> float:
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
