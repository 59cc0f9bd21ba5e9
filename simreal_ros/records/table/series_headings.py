"""The headings of a table with one instant a row: its times, its bodies and its joints."""

import re

from simreal_ros.records.table import units
from simreal_ros.records.table.headings import Key, Quantity, Vocabulary, last_word

PLACE, TURN = ("x", "y", "z"), ("qx", "qy", "qz", "qw")
VELOCITY, ANGULAR_VELOCITY = ("vx", "vy", "vz"), ("wx", "wy", "wz")
OF_BODY = (*PLACE, *TURN, *VELOCITY, *ANGULAR_VELOCITY)
EXTRAS = ("torque_enable", "kp")
OF_JOINT = ("position", "command", *EXTRAS)

_COMMANDS = ("command", "cmd", "goal", "setpoint", "target", "desired", "reference", "commanded")
_POSITIONS = ("position", "pos", "angle")
_QUANTITIES = {
    "t": Quantity(units.TIME, "time timestamp stamp elapsed elapsed_time datetime", "time"),
    # A message's own stamp, which may be in two parts.
    "sec": Quantity(units.TIME, "secs seconds", "time"),
    "nanosec": Quantity(others="nsec nsecs"),
    "trial": Quantity(
        others="trial_id trial_no trial_number episode episode_index take slide toss", kind="label"
    ),
    "run": Quantity(others="run_id", kind="label"),
    "body": Quantity(others="object rigid_body child_frame_id marker_id name", kind="label"),
    "joint": Quantity(others="joint_name joint_id motor motor_id servo servo_id", kind="label"),
    **{
        axis: Quantity(units.LENGTH, f"{axis}_position {axis}_pos p{axis} t{axis}")
        for axis in PLACE
    },
    **dict.fromkeys(TURN, Quantity()),
    **dict.fromkeys(VELOCITY, Quantity(units.SPEED)),
    **dict.fromkeys(ANGULAR_VELOCITY, Quantity(units.TURNING)),
    "position": Quantity(units.TRAVEL, "pos angle present_position measured actual"),
    "command": Quantity(units.TRAVEL, " ".join(_COMMANDS[1:])),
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
