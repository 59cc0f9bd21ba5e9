"""Finds the joints that an array of commands is for, as a forward controller takes it.

The array is in the order of the controller's ``joints`` parameter, and names none of them. Joint
states have another order, and a controller may drive only some of the joints.
"""

import re
import shlex
from collections.abc import Mapping, Sequence

import numpy as np

from simreal_ros.common.arrays import Floats
from simreal_ros.common.errors import InputError, listed
from simreal_ros.data.bag.response import FilteredMotion, moves
from simreal_ros.data.joint_order import in_model_order, plain_name
from simreal_ros.data.recording import Interface, Signal

ARRAYS = tuple(
    f"std_msgs/msg/Float{bits}{shape}" for bits in (32, 64) for shape in ("", "MultiArray")
)
_WORDS = {
    Interface.POSITION: {"position", "positions", "pos"},
    Interface.VELOCITY: {"velocity", "velocities", "vel"},
    Interface.EFFORT: {"effort", "efforts", "eff", "torque", "torques"},
}
_RELATED = 0.7  # the mismatch up to which a joint may be following a column
_MARGIN = 0.15  # the difference in mismatch that tells two pairings apart


def interface_of(topic: str) -> Interface | None:
    """The quantity that a topic's name plainly gives, as in /forward_effort_controller/commands."""
    words = set(re.split(r"[\W_]+", topic.lower()))
    found = [interface for interface, own in _WORDS.items() if own & words]
    return found[0] if len(found) == 1 else None


def option(topic: str, joints: Sequence[str]) -> str:
    """The options that give an array's columns to these joints, quoted for a shell."""
    return " ".join(
        f"--column {shlex.quote(f'{joint}.command={topic}[{index}]')}"
        for index, joint in enumerate(joints)
    )


def joints_of(
    topic: str,
    columns: Sequence[Signal],
    positions: Mapping[str, Signal],
    model_order: Sequence[str],
    required: bool,
    notes: list[str],
) -> list[str]:
    """The joint that each column commands: by the model's order, unless the motion shows another.

    Args:
        topic: The array's topic.
        columns: Its values over time.
        positions: The joints that it may command, which are no fewer than the columns.
        model_order: The model's joints, if there is a model.
        required: Whether it is known to hold commands. If not, the result is empty unless the
            motion shows it.
        notes: Is told what was assumed.

    Raises:
        InputError: The order is not known, and the motion does not show it.
    """
    from scipy.optimize import linear_sum_assignment  # slow to import

    ranks = {name: _rank(name, model_order) for name in positions}
    names = sorted(positions, key=ranks.__getitem__)
    if len(columns) == 1:
        titled = [n for n in names if re.search(rf"[/_]{re.escape(n)}[/_]", f"{topic}/")]
        names = titled or _without_mimics(names, positions)
    costs, rows = _mismatches(topic, columns, [positions[n] for n in names]), range(len(columns))
    best = linear_sum_assignment(costs)[1]
    least, shown = costs[rows, best].sum(), []
    for row, joint in enumerate(best):
        barred = costs.copy()
        barred[row, joint] = len(columns) + 1
        rival = barred[linear_sum_assignment(barred)].sum()
        shown.append(costs[row, joint] < _RELATED and rival > least + _MARGIN)
    found = [names[joint] for joint in best]
    modelled = [name for name in names if ranks[name] < len(model_order)]
    moving = [name for name in modelled if moves(positions[name].values)]
    orders = [in_model_order(len(columns), modelled), moving, names if len(names) == 1 else []]
    usual = next((order for order in orders if len(order) == len(columns)), None)
    # Which idle joint gets which constant makes no difference that could be seen.
    idle = [
        not np.ptp(c.values) and not moves(positions[n].values)
        for c, n in zip(columns, found, strict=True)
    ]
    evident = all(np.logical_or(shown, idle)) and any(shown)
    if not (required or (evident and least < len(columns) * _RELATED / 2)):
        return []
    if evident:
        reason = "as their motion shows"
    elif usual and costs[rows, [names.index(name) for name in usual]].sum() <= least + _MARGIN:
        found, reason = usual, "by the model's order, which their motion does not confirm"
    else:
        raise InputError(
            f"{topic} holds commands that name no joints, and the motion does not show which of "
            f"{listed(names, 40)} they are for. Give the order of the controller's `joints` "
            f"parameter, as in {option(topic, found)}"
        )
    notes.append(
        f"{topic} names no joints, and is taken to command {listed(found, 40)}, {reason}. "
        f"If not, give each value's joint, as in {option(topic, ['JOINT'])}"
    )
    return found


def _mismatches(topic: str, columns: Sequence[Signal], positions: Sequence[Signal]) -> Floats:
    """A row for each column, and a column for each joint, as the quantity that suits them best."""
    responses = [FilteredMotion(position, columns[0].times[0]) for position in positions]
    stated = interface_of(topic)
    for interface in [stated] if stated else Interface:
        costs = np.array([[one.mismatch(c, interface) for one in responses] for c in columns])
        if costs.min(axis=1).mean() < _RELATED / 2:
            break
    return costs


def _rank(name: str, model_order: Sequence[str]) -> int:
    """A recorded joint's place in the model, where either name may have a prefix or a suffix."""
    own = [plain_name(joint) for joint in model_order]
    if name in model_order:
        return model_order.index(name)
    alike = [i for i, core in enumerate(own) if core == plain_name(name)]
    return alike[0] if len(alike) == 1 else len(own)


def _without_mimics(names: Sequence[str], positions: Mapping[str, Signal]) -> list[str]:
    """Leaves out each joint that only mirrors an earlier one, as a gripper's second finger does."""
    times, kept = positions[names[0]].times, dict[str, Floats]()
    for name in names:
        path = np.interp(times, *positions[name])
        if not moves(path) or all(
            abs(np.corrcoef(path, other)[0, 1]) < 0.999 for other in kept.values() if moves(other)
        ):
            kept[name] = path
    return list(kept)
