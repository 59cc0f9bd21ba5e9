"""Parses a pose of the arm, as a teach pendant shows it or ``ros2 topic echo`` prints it."""

import math
import re
import textwrap
from collections.abc import Mapping
from typing import Any

import numpy as np
import yaml

from simreal_ros.common.arrays import Floats
from simreal_ros.common.errors import InputError, listed
from simreal_ros.robot.kinematics import Chain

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


def parse_pose(text: str, chain: Chain) -> dict[str, float]:
    """Joint positions by name, in SI units, from typed numbers or printed joint states.

    Raises InputError unless they include every joint that leads to the tip, and the arm was at
    rest.
    """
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


def true_angles(positions: Mapping[str, float], chain: Chain, zeros: Mapping[str, float]) -> Floats:
    """The ``positions`` plus the ``zeros``, of the joints that lead to the tip.

    Raises InputError for one that is outside its limits.
    """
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
    """Parse joint states. Several are merged, as a gripper often has its own publisher."""
    positions: dict[str, float] = {}
    for part in filter(_MESSAGE.search, re.split(r"^\s*---.*", text, flags=re.MULTILINE)):
        try:
            message = yaml.load(textwrap.dedent(part), yaml.BaseLoader)
        except (yaml.YAMLError, RecursionError) as error:
            problem = getattr(error, "problem", None) or error
            raise InputError(
                f"the joint states are not as `ros2 topic echo` prints them: {problem}"
            ) from error
        names, values, speeds = (_strings(message, key) for key in ("name", "position", "velocity"))
        if not names or len(names) != len(values):
            raise InputError(
                f"the joint states have {len(names)} names and {len(values)} positions: give the "
                "whole message"
            )
        for name, speed in zip(names, speeds, strict=False):
            if speed != ".nan" and abs(_number(speed)) > _MOVING:
                raise InputError(f"'{name}' was moving: let the arm rest, and read it again")
        positions |= dict(zip(names, map(_number, values), strict=True))
    return positions


def _strings(message: Any, key: str) -> list[str]:
    values = message.get(key) if isinstance(message, dict) else None
    return [str(value) for value in values] if isinstance(values, list) else []


def _from_typing(text: str, chain: Chain) -> dict[str, float]:
    """Parse numbers with one unit, which may be labelled as on a pendant or by joint name."""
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
