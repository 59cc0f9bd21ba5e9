"""The columns of a time series: those of the time, of a body, of a joint and of an IMU."""

import re
from collections.abc import Collection
from functools import partial

from simreal_ros.data.recording import TWIST, YAW, Interface
from simreal_ros.data.table import formats, headings
from simreal_ros.data.table.headings import Key, Quantity, Units, Vocabulary, last_word

POSITION, ORIENTATION = ("x", "y", "z"), ("qx", "qy", "qz", "qw")
VELOCITY, ANGULAR_VELOCITY = ("vx", "vy", "vz"), ("wx", "wy", "wz")
_OF_BODY = (*POSITION, *ORIENTATION, *VELOCITY, *ANGULAR_VELOCITY)

INTERFACE_UNITS = {
    Interface.POSITION: headings.TRAVEL,
    Interface.VELOCITY: headings.JOINT_SPEED,
    Interface.EFFORT: headings.EFFORT,
}
# Of a joint's commands, the first of these that is in use is the one that it obeys.
COMMANDS = {"command": None} | {f"{kind.value}_command": kind for kind in Interface}
SETTINGS = ("torque_enable", "kp", "kd")  # which one column may give for all joints
OF_JOINT = ("position", *COMMANDS, "interface", "velocity", "effort", *SETTINGS)
IMU = {
    **{f"imu.{axis}": Quantity(optional=True) for axis in ORIENTATION},
    **{f"imu.w{axis}": Quantity(headings.ANGULAR_SPEED, optional=True) for axis in POSITION},
    **{f"imu.a{axis}": Quantity(headings.ACCELERATION, optional=True) for axis in POSITION},
}

COMMAND_WORDS = (
    "command",
    "cmd",
    "goal",
    "setpoint",
    "target",
    "desired",
    "reference",
    "commanded",
)
_JOINT_WORDS = {
    **dict.fromkeys(("position", "pos", "angle"), "position"),
    **dict.fromkeys(("velocity", "vel", "speed"), "velocity"),
    **dict.fromkeys(("effort", "torque", "force", "tau"), "effort"),
}
_ANY_COMMAND = Units(
    "rad, deg, m, mm, rad/s, m/s, N m, N",
    {unit: size for units in INTERFACE_UNITS.values() for unit, size in units.factors.items()},
)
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
        for axis in POSITION
    },
    **dict.fromkeys(ORIENTATION, Quantity()),
    **dict.fromkeys(VELOCITY, Quantity(headings.SPEED)),
    **dict.fromkeys(ANGULAR_VELOCITY, Quantity(headings.ANGULAR_SPEED)),
    "position": Quantity(headings.TRAVEL, "pos angle present_position measured actual"),
    "command": Quantity(_ANY_COMMAND, " ".join(COMMAND_WORDS[1:])),
    "position_command": Quantity(headings.TRAVEL),
    "velocity_command": Quantity(headings.JOINT_SPEED, optional=True),
    "effort_command": Quantity(headings.EFFORT, optional=True),
    "interface": Quantity(kind="label", optional=True),
    "velocity": Quantity(headings.JOINT_SPEED, optional=True),
    "effort": Quantity(headings.EFFORT, optional=True),
    "torque_enable": Quantity(others="torque_enabled", kind="flag"),
    "kp": Quantity(headings.STIFFNESS, optional=True),
    "kd": Quantity(headings.DAMPING, optional=True),
    "systematic_error": Quantity(),
    **IMU,
    YAW: Quantity(headings.ANGLE, "theta", optional=True),
    TWIST[0]: Quantity(headings.SPEED, "cmd_vx v_cmd vx_cmd cmd_linear", optional=True),
    TWIST[1]: Quantity(headings.ANGULAR_SPEED, "cmd_wz w_cmd wz_cmd cmd_angular", optional=True),
    TWIST[2]: Quantity(headings.SPEED, "vy_cmd", optional=True),
}
_POSITION_WORDS = ("position", "pos", "translation", "point", "location", "center", "centre")
_ROTATION_WORDS = ("orientation", "rotation", "quaternion", "quat", "rot")
# Vectors that are no position. A message's twist is not in the frames that velocities are here.
_OTHER_VECTORS = re.compile(
    r"linear|angular|vel(ocity)?|speed|acc(el(eration)?)?|force|torque|gyro|mag|scale|size"
    r"|err(or)?|std|var|pixel|px|target|goal"
)
_WRAPPERS = re.compile(r"(?:(?:^|[/.])(?:pose|transform|field))+$")
_STAMP = re.compile(r"(.*?)[/.]?header[/.]stamp(?:[/.](n(?:ano)?)?secs?)?")
_TWIST_FIELD = re.compile(r".*cmd_vel.*?[/._](linear[/._][xy]|angular[/._]z)")
_COMMAND_TOPIC = re.compile("|".join(COMMAND_WORDS), re.I)
_TOPIC = re.compile(f"{_COMMAND_TOPIC.pattern}|state|controller|feedback|measured|actual", re.I)


def bodies_in(keys: Collection[Key]) -> list[str]:
    """The bodies that have an x and a y among these columns."""
    return [key.owner for key in keys if key.name == "x" and Key("y", key.owner) in keys]


def joints_in(keys: Collection[Key]) -> list[str]:
    """The joints that have a position among these columns."""
    return [key.owner for key in keys if key.name == "position"]


def is_timed(keys: Collection[Key]) -> bool:
    """Whether these columns give each row a time."""
    return Key("t") in keys or any(key.name == "sec" for key in keys)


def is_series(keys: Collection[Key]) -> bool:
    """Whether these columns make a time series: a time, and a body or a joint."""
    commanded = any(Key(name, joint) in keys for joint in joints_in(keys) for name in COMMANDS)
    return is_timed(keys) and bool(bodies_in(keys) or commanded or any(joints_in(keys)))


def body_named(path: str) -> str:
    """The body of a topic or a field: '/box/pose/pose' is 'box'."""
    return _WRAPPERS.sub("", path).strip("/")


def _owned(heading: str, qualified: bool = False) -> Key | None:
    """'box.x', '/box/pose/pose/position/x', 'elbow.command' or '/joint_states/elbow/position'."""
    if stamp := _STAMP.fullmatch(heading):
        return Key("nanosec" if stamp[2] else "sec", body_named(stamp[1]))
    if field := _TWIST_FIELD.fullmatch(heading):
        return Key(TWIST["xzy".index(field[1][-1])])
    joint, _, name = heading.rpartition(".")
    on_topic = _TOPIC.search(joint.rpartition("/")[0]) or last_word(joint)[1] in COMMAND_WORDS
    if joint and name.lower() in OF_JOINT and "." not in joint and not on_topic:
        return Key(name.lower(), joint)  # as written here, the name is whole: 'left/slide_x'
    before, word = last_word(heading)
    earlier, previous = last_word(before)
    if _JOINT_WORDS.get(word) == "position" and previous in POSITION:
        return Key(previous, body_named(earlier))
    if word in (*POSITION, "w") and previous in _ROTATION_WORDS:
        return Key(f"q{word}", body_named(earlier))
    if word in POSITION and previous in _POSITION_WORDS:
        return Key(word, body_named(earlier))
    if word == YAW:
        return Key(YAW, body_named(earlier if previous in _ROTATION_WORDS else before))
    if word in _OF_BODY:
        return None if _OTHER_VECTORS.fullmatch(previous) else Key(word, body_named(before))

    def of_joint(name: str, path: str) -> Key:
        *above, last = path.split("/")
        kept = [part for part in above if qualified and part and not _TOPIC.search(part)]
        return Key(name, "/".join([*kept, last]))

    for quantity, other in ((word, previous), (previous, word)):
        if quantity in _JOINT_WORDS and other in COMMAND_WORDS:
            return of_joint(f"{_JOINT_WORDS[quantity]}_command", earlier)
    if word in _JOINT_WORDS:
        sent = _COMMAND_TOPIC.search(before.rpartition("/")[0])
        return of_joint(_JOINT_WORDS[word] + ("_command" if sent else ""), before)
    if word in COMMAND_WORDS:
        return of_joint("command", before)
    if (previous, word) == ("torque", "enable"):
        return of_joint("torque_enable", earlier)
    return of_joint(word, before) if word in SETTINGS else None


VOCABULARY = Vocabulary(_QUANTITIES, _owned, formats.meanings)
# The same, but a joint keeps its namespace: '/left/joint_states/lift/position' is of 'left/lift'.
QUALIFIED = Vocabulary(_QUANTITIES, partial(_owned, qualified=True), formats.meanings)
