"""Finds the lane from one pose, in which the arm's tool touches the middle of the box's back."""

import math
import re
import textwrap
from collections.abc import Mapping
from typing import Any

import numpy as np
import yaml

from simreal_ros.common.arrays import Floats
from simreal_ros.common.documents import Document
from simreal_ros.common.errors import InputError, listed
from simreal_ros.pushing.alignment.aligned_rig import RigDraft
from simreal_ros.pushing.planning import preflight
from simreal_ros.pushing.rig import Rig
from simreal_ros.robot.kinematics import Chain

# Each with its turn from the line that runs from the base out through the tool.
_TURNS = {"left": math.pi / 2, "right": -math.pi / 2, "away": 0.0}
SLIDES = (*_TURNS, "tool")
_UPRIGHT = math.radians(30)  # a tool that leans less than this points nowhere on the table
_NEAR_THE_AXIS = 0.05  # m
_TOOL_END = 0.01  # m from its very end, where a tool without a frame there is taken to touch
_NEGLIGIBLE = 5e-4  # m


def find(draft: RigDraft, leading: Floats, slide: str | None) -> tuple[Document, str]:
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

    first = preflight.foremost(draft.rig(keys(0.0)), angles)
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


# MERGED Reads a pose of the arm: as a pendant shows it, or as ``ros2 topic echo`` prints joint
# MERGED states.

_MOVING = 0.02  # rad/s or m/s
_PAST_A_LIMIT = 1e-3  # as a rounded reading may be
_MESSAGE = re.compile(r"^[ \t]*(header|name):", re.MULTILINE)
_UNNAMED = re.compile(r"array\('d'|^[ \t]*position:", re.MULTILINE)
_DASH = re.compile("[\N{MINUS SIGN}\N{EN DASH}]")
_DEGREES = re.compile(r"°|º|(?<![a-z_])deg(ree)?s?\b", re.IGNORECASE)
_RADIANS = re.compile(r"(?<![a-z_])rad(ian)?s?\b", re.IGNORECASE)
_LABEL = re.compile(
    r"\b(base|shoulder|elbow|(?:wrist|joint|axis) ?\d|[jaq]\d)\b(?![.,]\d)", re.IGNORECASE
)
_UR_LABELS = ["base", "shoulder", "elbow", "wrist1", "wrist2", "wrist3"]


def read(text: str, chain: Chain) -> dict[str, float]:
    """Positions by joint, in SI units. They include every joint that leads to the tip."""
    text = "\n".join(text.replace("\N{NO-BREAK SPACE}", " ").expandtabs(2).splitlines())
    if start := _MESSAGE.search(text):
        positions = _from_messages(text[start.start() :])
    elif _UNNAMED.search(text):
        raise InputError(
            "these positions come without their names, and joint states have no fixed order: "
            "give the whole message"
        )
    else:
        positions = _from_typing(_DASH.sub("-", text), chain)
    if missing := [joint.name for joint in chain.leading if joint.name not in positions]:
        raise InputError(
            f"the pose lacks {listed(missing)}. It has: {listed(list(positions)) or 'no joint'}. "
            "Is the URDF this arm's, with the same prefix?"
        )
    return positions


def angles(positions: Mapping[str, float], chain: Chain, zeros: Mapping[str, float]) -> Floats:
    """The true angles of the joints that lead to the tip. Raises unless within their limits."""
    found = []
    for joint in chain.leading:
        angle = positions[joint.name] + zeros.get(joint.name, 0.0)
        if not joint.lower - _PAST_A_LIMIT <= angle <= joint.upper + _PAST_A_LIMIT:
            raise InputError(
                f"the pose has '{joint.name}' at {angle:.4g} {'m' if joint.slides else 'rad'}, "
                f"outside its limits of {joint.lower:.4g} to {joint.upper:.4g}. Check the pose's "
                "unit and the order of its joints"
            )
        found.append(min(max(angle, joint.lower), joint.upper))
    return np.array(found)


def _from_messages(text: str) -> dict[str, float]:
    """Several messages are merged, as a gripper often has a publisher of its own."""
    positions: dict[str, float] = {}
    for part in filter(_MESSAGE.search, re.split(r"^\s*---.*", text, flags=re.MULTILINE)):
        try:
            message = yaml.load(textwrap.dedent(part), yaml.BaseLoader)
        except (yaml.YAMLError, RecursionError) as error:
            problem = getattr(error, "problem", None) or error
            raise InputError(
                f"the joint states are not as `ros2 topic echo` prints them: {problem}"
            ) from error
        names, places, speeds = (_listed(message, key) for key in ("name", "position", "velocity"))
        if not names or len(names) != len(places):
            raise InputError(
                f"the joint states have {len(names)} names and {len(places)} positions: give the "
                "whole message"
            )
        for name, speed in zip(names, speeds, strict=False):
            if speed != ".nan" and abs(_number(speed)) > _MOVING:
                raise InputError(f"'{name}' was moving: let the arm rest, and read it again")
        positions |= dict(zip(names, map(_number, places), strict=True))
    return positions


def _listed(message: Any, key: str) -> list[str]:
    values = message.get(key) if isinstance(message, dict) else None
    return [str(value) for value in values] if isinstance(values, list) else []


def _from_typing(text: str, chain: Chain) -> dict[str, float]:
    joints = {joint.name: joint for joint in chain.leading}
    degrees, radians = bool(_DEGREES.search(text)), bool(_RADIANS.search(text))
    naming = re.compile(rf"(?<![\w/])({'|'.join(map(re.escape, joints))})(?![\w/])")
    names = naming.findall(text)
    labels = [label.lower().replace(" ", "") for label in _LABEL.findall(naming.sub(" ", text))]
    for words in (naming, _DEGREES, _RADIANS, _LABEL, re.compile(r"[\[\](){}=:;'\"]")):
        text = words.sub(" ", text)

    wanted = len(names or joints)
    cells = text.replace(",", " ").split()
    if len(cells) != wanted and "." not in text:  # with decimal commas, spaces do the parting
        cells = [cell.strip(",").replace(",", ".") for cell in text.split() if cell.strip(",")]
    values = [_number(cell) for cell in cells]
    if len(values) != wanted:
        raise InputError(
            f"the pose has {len(values)} numbers, and needs one for each of: "
            f"{', '.join(names or joints)}"
        )
    if len(set(names)) < len(names):
        raise InputError("the pose names a joint twice")
    numbered = [label[-1] for label in labels] == [str(n + 1) for n in range(len(labels))]
    if labels != _UR_LABELS and not numbered:
        raise InputError(f"give the joints in order from the base, not as {', '.join(labels)}")
    if degrees == radians and not all(joint.slides for joint in joints.values()):
        raise InputError(
            "end the pose with one unit: `deg` for degrees, as a pendant shows them, or `rad`"
        )
    return {
        name: math.radians(value) if degrees and not joints[name].slides else value
        for name, value in zip(names or joints, values, strict=True)
    }


def _number(text: str) -> float:
    try:
        value = float(text)
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise InputError(f"the pose holds '{text:.60}', which is neither a number nor a joint")
    return value
