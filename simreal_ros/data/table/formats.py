"""The tables that other programs write, each as one entry of ``FORMATS``."""

import itertools
import re
from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

from simreal_ros.data.table.grid import Row
from simreal_ros.data.table.headings import Key, Meaning, split_unit


class TableFormat(NamedTuple):
    """What one program's headings mean.

    Attributes:
        program: Its name.
        columns: For a pattern of whole headings, the quantity here, with any unit in brackets. Of
            two that give the same, the earlier is read. ``#`` stands for a joint's number. The
            group ``joint`` is its name, and ``topic`` is what the number counts within.
        signs: Patterns that must each match a cell, in the header or above, for it to apply.
        join: Makes one heading for each column, from the rows above the header and the header.
    """

    program: str
    columns: Mapping[str, str] = {}
    signs: tuple[str, ...] = ()
    join: Callable[[list[list[str]], list[str]], list[str]] | None = None

    def applies(self, cells: list[str]) -> bool:
        """Whether these cells show all its signs."""
        signs = (re.compile(sign, re.I) for sign in self.signs)
        return all(any(sign.fullmatch(cell.strip()) for cell in cells) for sign in signs)


def _motive(rows: list[list[str]], header: list[str]) -> list[str]:
    """Above each axis stand its asset's type and name, and 'Position' or 'Rotation'."""
    if not rows:
        return header
    unit = dict(itertools.pairwise(itertools.chain(*rows))).get("Length Units")
    types, names = (
        dict(enumerate(next((cells for cells in rows if label in cells[:2]), [])))
        for label in ("Type", "Name")
    )
    wanted = "Rigid Body" if "Rigid Body" in types.values() else "Marker"
    headings = header[:2]
    for index, (axis, part) in enumerate(zip(header[2:], rows[-1][2:], strict=False), 2):
        heading = f"{names.get(index, '')}.{part}.{axis}"
        if types.get(index, wanted) != wanted:
            heading += f" of a {types[index]}"
        headings.append(f"{heading} ({unit})" if unit and part == "Position" else heading)
    return headings + header[len(headings) :]


def _tracker(rows: list[list[str]], header: list[str]) -> list[str]:
    """Each of several tracks has its name above its first column. The time comes before all."""
    if not rows or [cell.strip().lower() for cell in header].count("x") < 2:
        return header
    padded = [*rows[-1], *[""] * len(header)][1 : len(header)]
    owners: Iterable[str] = itertools.accumulate(padded, lambda last, name: name.strip() or last)
    pairs = zip(owners, header[1:], strict=True)
    return header[:1] + [f"{owner}.{name}" if owner and name else name for owner, name in pairs]


def _franka(rows: list[list[str]], header: list[str]) -> list[str]:
    """Old logs use names again after the column 'sent commands', where new ones have a prefix."""
    cells = [cell.strip() for cell in header]
    sent = [*map(str.lower, cells), "sent commands"].index("sent commands") + 1
    return cells[:sent] + [cell and f"cmd.{cell}" for cell in cells[sent:]]


_NUMBER = r"[\[._/]?(?P<number>\d{1,3})\]?"  # q[0], q.0, q_0 or q0
_TOPIC = r"(?P<topic>[\w/.]+)[/.]"
_JOINT = r"[./](?P<joint>[\w/-]+)"

FORMATS = (
    TableFormat("OptiTrack Motive", signs=("Format Version",), join=_motive),
    TableFormat("Tracker", signs=("x",), join=_tracker),
    TableFormat(
        "Universal Robots' RTDE",
        {"actual_q#": "position (rad)", "actual_qd#": "velocity", "target_q#": "position_command"},
    ),
    TableFormat(
        "libfranka",
        {
            "time|duration": "t (ms)",
            r"(state\.)?q#": "position (rad)",
            r"(state\.)?dq#": "velocity",
            r"(state\.)?tau_J#": "effort",
            r"(state\.)?q_d#": "position_command",  # as filtered, from any kind of motion generator
            r"cmd\.q_d#": "position_command",
            r"(cmd\.)?tau_J_d#": "command (N m)",  # zero, unless the user's loop sends torques
        },
        signs=(r"(state\.)?q\[\d\]", r"success.rate|sent commands|state\.q\[\d\]"),
        join=_franka,
    ),
    TableFormat(
        "rostopic echo -p",
        {"time": "t (ns)", r"field\.header\.stamp": "sec (ns)"},
        signs=("%time", r"field\..+"),
    ),
    TableFormat(
        "ROS messages, from PlotJuggler or topic echo",
        {
            _TOPIC + "(joint_names|name)#": "joint",
            _TOPIC + "reference[/.]positions#": "position_command",
            _TOPIC + "desired[/.]positions#": "position_command",
            _TOPIC + "feedback[/.]positions#": "position",
            _TOPIC + "actual[/.]positions#": "position",
            _TOPIC + "(feedback|actual)[/.]velocities#": "velocity",
            r"(?P<topic>field|[\w/]*joint_states)[/.]position#": "position",
            r"(?P<topic>field|[\w/]*joint_states)[/.]velocity#": "velocity",
            r"(?P<topic>field|[\w/]*joint_states)[/.]effort#": "effort",
            r"(?P<topic>[\w/]*position\w*)/commands?/data#": "position_command",
            r"(?P<topic>[\w/]*velocity\w*)/commands?/data#": "velocity_command",
            r"(?P<topic>[\w/]*(effort|torque)\w*)/commands?/data#": "effort_command",
            _TOPIC + "commands?/data#": "command",
            **{rf"[\w/]*imu[\w/]*(?<!pose)/orientation/{axis}": f"imu.q{axis}" for axis in "xyzw"},
            **{rf"[\w/]*imu[\w/]*/angular_velocity/{axis}": f"imu.w{axis}" for axis in "xyz"},
            **{rf"[\w/]*imu[\w/]*/linear_acceleration/{axis}": f"imu.a{axis}" for axis in "xyz"},
        },
    ),
    TableFormat(
        "LeRobot",
        {
            r"observation\.state#": "position",
            r"observation\.velocity#": "velocity",
            r"observation\.effort#": "effort",
            "action#": "command",
            rf"observation(\.state)?{_JOINT}\.pos(ition)?": "position",
            rf"observation(\.state)?{_JOINT}\.vel(ocity)?": "velocity",
            rf"action{_JOINT}\.pos(ition)?": "position_command",
            rf"action{_JOINT}\.vel(ocity)?": "velocity_command",
            rf"observation\.state{_JOINT}(?<![._][xyz])": "position",
            rf"action{_JOINT}(?<![._][xyz])": "command",
        },
    ),
    TableFormat(
        "a gantry, whose axes are joints and no body's position",
        {r"(?P<joint>[xyz])\.position": "position"},
        signs=(r"[xyz]\.\w*command.*",),
    ),
    TableFormat(
        "arrays, under their usual names",
        {
            "(q|qpos|(joint_)?pos(itions?)?)#": "position",
            "(dq|qvel|(joint_)?vel(ocity|ocities)?)#": "velocity",
            "(joint_)?efforts?#": "effort",
            "(ctrl|cmd|commands?)#": "command",
            "(q_d|q_des|q_ref|q_cmd|position_command)#": "position_command",
            "velocity_command#": "velocity_command",
            "(effort|torque)_command#": "effort_command",
            "kp#": "kp",
            "kd#": "kd",
        },
    ),
)


def joined(above: list[Row], header: list[str]) -> list[str]:
    """One heading for each column, where a program spreads them over rows or repeats them."""
    rows = [cells for _, cells in above if any(cells)]
    for one in FORMATS:
        if one.join and one.applies([*header, *(cells[0] for cells in rows)]):
            header = one.join(rows, header)
    return header


def meanings(headings: list[str]) -> list[Meaning | None]:
    """What each heading means in the first format that has it.

    A joint that has only a number is called ``joint #0``, or by its topic, as in ``/arm #0``.
    """
    columns = [pair for one in FORMATS if one.applies(headings) for pair in one.columns.items()]
    patterns = [(re.compile(text.replace("#", _NUMBER), re.I), meant) for text, meant in columns]

    def meaning(heading: str) -> Meaning | None:
        name, own_unit = split_unit(heading)
        for rank, (pattern, meant) in enumerate(patterns, 1):
            if match := pattern.fullmatch(name):
                parts, (quantity, unit) = match.groupdict(), split_unit(meant)
                owner = parts.get("joint", "")
                if "number" in parts:
                    owner = f"{parts.get('topic', 'joint')} #{int(parts['number'])}"
                return Meaning(Key(quantity, owner), rank, own_unit or unit)
        return None

    return list(map(meaning, headings))
