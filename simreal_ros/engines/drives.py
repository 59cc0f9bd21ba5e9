"""What drives each joint of a URDF or an SDF. Neither format has actuators, so this is inferred.

The evidence is the file's ``<ros2_control>``, ``<mimic>`` and effort limits, and the recording.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from simreal_ros.common.errors import InputError
from simreal_ros.data.recording import Interface, JointSeries, Recording
from simreal_ros.engines.simulator import held, joint_logs
from simreal_ros.engines.xml_edits import XmlNode

MOVING = ("revolute", "continuous", "prismatic")
_STILL = 0.02  # rad of standard deviation within which a joint kept still; a tenth of that in m
_FOLLOWS = 0.5  # the fraction of its commands' scatter by which a joint that follows them is off

Interfaces = Mapping[str, Interface | None]  # by joint. One with None has no actuator.


class Mimic(NamedTuple):
    """A joint's position as ``multiplier`` times that of its ``leader``, plus ``offset``."""

    leader: str
    multiplier: float
    offset: float


def mimics(robot: XmlNode) -> dict[str, Mimic]:
    """The ``<mimic>`` of each moving joint of a ``<robot>`` or a ``<model>`` that has one."""
    found, joints = {}, _moving(robot)
    for name, joint in joints.items():
        if mimic := joint.at("mimic") or joint.at("axis", "mimic"):
            leader = mimic.attributes.get("joint", "")
            if leader not in joints or leader == name:
                raise InputError(f"'{name}' mimics '{leader}', which is no other moving joint")
            multiplier = number(mimic, "multiplier", 1.0)
            offset = number(mimic, "offset", 0.0) - multiplier * number(mimic, "reference", 0.0)
            found[name] = Mimic(leader, multiplier, offset)
    return found


def interfaces(robot: XmlNode, recording: Recording) -> dict[str, Interface | None]:
    """The quantity that each moving joint takes as a command, or None if it has no actuator.

    A joint with commands takes the kind that the recording states, or else one that the file
    declares, or else positions. Without commands it is passive if its effort limit is 0, if
    ``<ros2_control>`` gives it no command interface, or if it moves and is not listed there.
    """
    joints, logs, followers = _moving(robot), joint_logs(recording), mimics(robot)
    declared = {
        joint.name: [
            kind for kind in Interface if kind in [i.name for i in joint.all("command_interface")]
        ]
        for system in robot.all("ros2_control")
        for joint in system.all("joint")
    }
    commanded = {name for name, series in logs.items() if any(one.command for one in series)}
    unpowered = {
        name
        for name, joint in joints.items()
        if number(joint.at("limit") or joint.at("axis", "limit"), "effort", 1.0) == 0
    }
    if unpowered & commanded:  # CAD exporters write 0 for every limit that was not filled in
        unpowered = set()
    found = dict[str, Interface | None]()
    for name, joint in joints.items():
        still = _STILL / (10 if joint.attributes["type"] == "prismatic" else 1)
        moves = any(np.std(one.position.values) > still for one in logs.get(name, ()))
        sent = [one for one in logs.get(name, ()) if one.command]
        if name in followers:
            found[name] = None
        elif sent:
            found[name] = _of_commands(sent, declared.get(name) or [Interface.POSITION])
        elif declared.get(name):
            found[name] = declared[name][0]
        else:
            led = any(one.leader == name and other in commanded for other, one in followers.items())
            passive = not led and (name in unpowered or name in declared or moves)
            found[name] = None if passive else Interface.POSITION
    return found


def described(found: Interfaces, followers: Mapping[str, Mimic]) -> str:
    """In words, what drives each joint."""
    words = {
        Interface.POSITION: "a position servo on",
        Interface.VELOCITY: "a velocity servo on",
        Interface.EFFORT: "a motor that takes efforts on",
        None: "no actuator on the passive",
    }
    parts = [
        f"{text} {', '.join(names)}"
        for kind, text in words.items()
        if (names := [repr(n) for n, own in found.items() if own is kind and n not in followers])
    ]
    parts += [f"'{name}' as a mimic of '{one.leader}'" for name, one in followers.items()]
    return "; ".join(parts)


def _of_commands(logs: Sequence[JointSeries], declared: Sequence[Interface]) -> Interface:
    """The kind of these commands. A controller may take positions, and send efforts on."""
    if stated := next((one.interface for one in logs if one.interface), None):
        return stated
    longest = max(logs, key=lambda one: len(one.position.times))
    assert longest.command
    times, positions = longest.position
    commands = held(longest.command, times)
    allowed = _FOLLOWS * np.std(commands)
    if np.sqrt(np.mean((commands - positions) ** 2)) < allowed:
        return Interface.POSITION
    if Interface.VELOCITY in declared:
        travel = np.r_[0, np.cumsum(commands[:-1] * np.diff(times))]
        if np.std(travel - positions) < _FOLLOWS * np.std(travel):
            return Interface.VELOCITY
    if Interface.EFFORT in declared and Interface.POSITION not in declared:
        return Interface.EFFORT
    return declared[0]


def _moving(robot: XmlNode) -> dict[str, XmlNode]:
    return {one.name: one for one in robot.all("joint") if one.attributes.get("type") in MOVING}


def number(node: XmlNode | None, key: str, default: float) -> float:
    """An attribute, as in a URDF, or a child's text, as in an SDF."""
    text = node.attributes.get(key) or node.value(key) if node else ""
    try:
        return float(text or default)
    except ValueError:
        raise InputError(f"the model's {key} is '{text}', which is not a number") from None
