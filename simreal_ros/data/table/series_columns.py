"""Chooses which of a table's columns make up its bodies and its joints."""

import re

from simreal_ros.common.errors import InputError, listed
from simreal_ros.data.recording import UNNAMED, Selection
from simreal_ros.data.table import headings
from simreal_ros.data.table.headings import Key, Quantity, Vocabulary, last_word
from simreal_ros.data.table.sheet import Found, Sheet

# MERGED The headings of a table with one instant a row: its times, its bodies and its joints.

PLACE, TURN = ("x", "y", "z"), ("qx", "qy", "qz", "qw")
VELOCITY, ANGULAR_VELOCITY = ("vx", "vy", "vz"), ("wx", "wy", "wz")
OF_BODY = (*PLACE, *TURN, *VELOCITY, *ANGULAR_VELOCITY)
EXTRAS = ("torque_enable", "kp")
OF_JOINT = ("position", "command", *EXTRAS)

_COMMANDS = ("command", "cmd", "goal", "setpoint", "target", "desired", "reference", "commanded")
_POSITIONS = ("position", "pos", "angle")
_QUANTITIES = {
    "t": Quantity(headings.TIME, "time timestamp stamp elapsed elapsed_time datetime", "time"),
    # A message's own stamp, which may be in two parts.
    "sec": Quantity(headings.TIME, "secs seconds", "time"),
    "nanosec": Quantity(others="nsec nsecs"),
    "trial": Quantity(
        others="trial_id trial_no trial_number episode episode_index take slide toss", kind="label"
    ),
    "run": Quantity(others="run_id", kind="label"),
    "body": Quantity(others="object rigid_body child_frame_id marker_id name", kind="label"),
    "joint": Quantity(others="joint_name joint_id motor motor_id servo servo_id", kind="label"),
    **{
        axis: Quantity(headings.LENGTH, f"{axis}_position {axis}_pos p{axis} t{axis}")
        for axis in PLACE
    },
    **dict.fromkeys(TURN, Quantity()),
    **dict.fromkeys(VELOCITY, Quantity(headings.SPEED)),
    **dict.fromkeys(ANGULAR_VELOCITY, Quantity(headings.TURNING)),
    "position": Quantity(headings.TRAVEL, "pos angle present_position measured actual"),
    "command": Quantity(headings.TRAVEL, " ".join(_COMMANDS[1:])),
    "torque_enable": Quantity(others="torque_enabled", kind="flag"),
    **dict.fromkeys(("kp", "systematic_error"), Quantity()),
}
_PLACE_WORDS = ("position", "pos", "translation", "point", "location", "center", "centre")
_TURN_WORDS = ("orientation", "rotation", "quaternion", "quat", "rot")
# Vectors that are no place. A message's twist is not in the frames that velocities are here.
_OTHER_VECTORS = re.compile(
    r"linear|angular|vel(ocity)?|speed|acc(el(eration)?)?|force|torque|gyro|mag|scale|size"
    r"|err(or)?|std|var|pixel|px|target|goal"
)
_WRAPPERS = re.compile(r"(?:(?:^|[/.])(?:pose|transform|field))+$")
_STAMP = re.compile(r"(.*?)[/.]?header[/.]stamp(?:[/.](n(?:ano)?)?secs?)?")


def owner_named(path: str) -> str:
    """The body of a topic or a field: '/box/pose/pose' is 'box'."""
    return _WRAPPERS.sub("", path).strip("/")


def _owned(heading: str) -> Key | None:
    """'box.x', '/box/pose/pose/position/x', 'elbow.command' or '/joint_states/elbow/position'."""
    if stamp := _STAMP.fullmatch(heading):
        return Key("nanosec" if stamp[2] else "sec", owner_named(stamp[1]))
    before, word = last_word(heading)
    earlier, previous = last_word(before)
    if word in _POSITIONS and previous in PLACE:
        return Key(previous, owner_named(earlier))
    if word in (*PLACE, "w") and previous in _TURN_WORDS:
        return Key(f"q{word}", owner_named(earlier))
    if word in PLACE and previous in _PLACE_WORDS:
        return Key(word, owner_named(earlier))
    if word in OF_BODY:
        return None if _OTHER_VECTORS.fullmatch(previous) else Key(word, owner_named(before))
    if word in _POSITIONS and previous in _COMMANDS:
        return Key("command", earlier.rpartition("/")[2])
    topic, _, joint = before.rpartition("/")
    if word in _POSITIONS:
        told = any(command in topic.lower() for command in _COMMANDS)
        return Key("command" if told else "position", joint)
    if word in _COMMANDS:
        return Key("command", earlier.rpartition("/")[2] if previous in _POSITIONS else joint)
    if (previous, word) == ("torque", "enable"):
        return Key("torque_enable", earlier.rpartition("/")[2])
    return Key(word, joint) if word == "kp" else None


VOCABULARY = Vocabulary(_QUANTITIES, _owned)


T, BODY, JOINT, ERROR = Key("t"), Key("body"), Key("joint"), Key("systematic_error")
_WHOLES = (("x", "y"), ("z",), TURN, VELOCITY, ANGULAR_VELOCITY)


def bodies(found: Found) -> list[str]:
    return [key.owner for key in found if key.name == "x" and Key("y", key.owner) in found]


def joints(found: Found) -> list[str]:
    return [key.owner for key in found if key.name == "position"]


def fits(found: Found) -> bool:
    timed = T in found or any(key.name == "sec" for key in found)
    commanded = any(Key("command", joint) in found for joint in joints(found))
    return timed and bool(bodies(found) or commanded or any(joints(found)))


def chosen(sheet: Sheet, present: list[str], selection: Selection) -> list[str]:
    """The bodies that the user names, or else all."""
    wanted = [*selection.frames, *selection.topics]
    picked = []
    for name in wanted:
        ending = "/" + owner_named(name).lower()
        if not (matches := [body for body in present if f"/{body.lower()}".endswith(ending)]):
            named = listed([body for body in present if body])
            has = f"It has: {named}" if named else "It names none"
            raise InputError(f"{sheet.path} has no body '{name}'. {has}")
        picked += matches
    return list(dict.fromkeys(picked)) if wanted else present


def wanted(sheet: Sheet, found: Found, selection: Selection) -> Found:
    """Plain ``x`` and ``y``, or a plain ``position``, leave no doubt of what the table is about."""
    some_bodies, some_joints = bodies(found), joints(found)
    picking = selection.frames or selection.topics
    if UNNAMED in some_bodies and (BODY in found or not picking):
        some_bodies = [UNNAMED]
    elif some_bodies:
        some_bodies = chosen(sheet, some_bodies, selection)
    if UNNAMED in some_joints:
        plain = Key("command") in found or not some_bodies
        some_joints = [UNNAMED] if plain else [joint for joint in some_joints if joint]
    if UNNAMED in some_joints and UNNAMED not in some_bodies and BODY in found:
        found = {JOINT: found[BODY]} | found  # a 'name' is then the joint's

    keys = [T, Key("trial"), Key("run")]
    keys += [BODY] * (UNNAMED in some_bodies) + [JOINT] * (UNNAMED in some_joints)
    keys += [ERROR] * bool(some_bodies)
    for body in some_bodies:
        for whole in _WHOLES:
            if all(Key(name, body) in found for name in whole):
                keys += [Key(name, body) for name in whole]
    keys += [Key(name, joint) for joint in some_joints for name in OF_JOINT]
    keys += [Key(name) for name in EXTRAS if some_joints]
    # Each topic's stamps may be on a clock of its own, so only a lone body's are of use.
    stamped = some_bodies[0] if len(some_bodies) == 1 and not some_joints else None
    if T not in found and (stamped is None or Key("sec", stamped) not in found):
        stamped = next(key.owner for key in found if key.name == "sec")
    if stamped is not None and Key("sec", stamped) in found:
        keys += [Key("sec", stamped), Key("nanosec", stamped)]
    return {key: found[key] for key in keys if key in found}
