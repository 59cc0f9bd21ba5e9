"""Writes a correction as a Python module that needs only its trainer."""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from simreal_ros.common.arrays import Floats
from simreal_ros.common.errors import InputError
from simreal_ros.sysid.correction import Correction
from simreal_ros.version import __version__

if TYPE_CHECKING:
    from simreal_ros.transfer.trainers.quantities import RobotQuantities

DRAWS = 64

_DRIVES = {"kp": "stiffness", "kd": "damping", "gear": "gear"}
_MJ_MODEL = {
    "mass": "body_mass",
    "centre": "body_ipos",
    "moments": "body_inertia",
    "axes": "body_iquat",
    "friction": "geom_friction",
    "solref": "geom_solref",
    "solimp": "geom_solimp",
}
# Each trainer's word for each quantity that it takes. Its template has the trainer's name.
TRAINERS = {
    "mjlab": {
        "armature": "armature",
        "dry_friction": "frictionloss",
        "damping": "viscous_damping",
        **_DRIVES,
        "limit": "effort_limit",
        "encoder_bias": "encoder_bias",
        **_MJ_MODEL,
        "delay": "delay",
    },
    "playground": {
        "armature": "dof_armature",
        "dry_friction": "dof_frictionloss",
        "damping": "dof_damping",
        "kp": "Kp",
        "kd": "Kd",
        "gear": "gear",
        "limit": "force_limit",
        "encoder_zero": "qpos0",
        **_MJ_MODEL,
    },
    "isaaclab": {
        "armature": "armature",
        "dry_friction": "friction",
        "damping": "viscous_friction",
        "kp": "stiffness",
        "kd": "damping",
        "limit": "actuator_effort_limit",
        "mass": "mass",
        "centre": "com",
        "tensor": "inertia",
        "friction": "static_friction",
        "delay": "delay",
    },
}
_OF_BODIES = ("mass", "centre", "moments", "axes", "tensor")
_OF_NEITHER = ("friction", "solref", "solimp", "delay")


class TrainerModule(NamedTuple):
    """An export.

    Attributes:
        source: The Python module.
        joints: The trainer's names of the joints that it sets.
        bodies: Those of the bodies whose inertia it sets.
        notes: What it cannot hold. The module lists the same as ``LIMITS``.
    """

    source: str
    joints: list[str]
    bodies: list[str]
    notes: list[str]


def export(
    correction: Correction,
    trainer: str,
    draws: int = DRAWS,
    joints: Sequence[tuple[str, str]] = (),
    bodies: Sequence[tuple[str, str]] = (),
) -> TrainerModule:
    """A correction's nominal values and a table of its draws, with the code that applies them.

    Args:
        correction: Of a robot in MuJoCo.
        trainer: A key of ``TRAINERS``.
        draws: How many draws the table holds.
        joints: Pairs of a name in the model and the trainer's name for it. A ``*`` in both stands
            for the same text. The first pair that matches counts.
        bodies: The same for bodies.

    Raises:
        InputError: The correction cannot be exported, or a pair matches nothing or merges names.
    """
    import jinja2  # these are slow to import

    from simreal_ros.transfer.trainers.quantities import measure

    robot = measure(correction, draws)
    joint_names = _renamed(robot.joints, joints, "joint")
    body_names = _renamed(list(dict.fromkeys(robot.bodies + robot.feet)), bodies, "body")
    columns = {}
    for quantity, word in TRAINERS[trainer].items():
        names = body_names if quantity in _OF_BODIES else joint_names
        columns[word] = {
            name if quantity in _OF_NEITHER else names[name]: _rounded(column)
            for name, column in robot.columns.get(quantity, {}).items()
        }
    varying = {
        word: {name: c[1:].tolist() for name, c in own.items() if (c != c[0]).any()}
        for word, own in columns.items()
    }
    notes = [*_LIMITS[trainer](robot), *robot.left_out]
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, ""),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
        finalize=ascii,  # whatever is filled in is a Python literal, so users' names stay data
    )
    source = templates.get_template(f"{trainer}.py.j2").render(
        version=__version__,
        notes=notes,
        count=draws,
        commands={joint_names[name]: kind for name, kind in robot.commands.items()},
        feet=[body_names[name] for name in robot.feet],
        nominal={word: {n: c[0].tolist() for n, c in own.items()} for word, own in columns.items()},
        draws={word: own for word, own in varying.items() if own},
    )
    return TrainerModule(
        source, list(joint_names.values()), [body_names[name] for name in robot.bodies], notes
    )


def _rounded(numbers: Floats) -> Floats:
    """To five figures, as in the model's file, and without negative zeros."""
    return np.array([float(f"{one:.5g}") + 0.0 for one in numbers.flat]).reshape(numbers.shape)


def _renamed(names: Sequence[str], pairs: Sequence[tuple[str, str]], part: str) -> dict[str, str]:
    found = dict[str, str]()
    for old, new in pairs:
        start, star, end = old.partition("*")
        matches = {
            name: new.replace("*", name.removeprefix(start).removesuffix(end))
            for name in names
            if (
                name.startswith(start) and name[len(start) :].endswith(end) if star else name == old
            )
        }
        if not matches:
            raise InputError(
                f"'{old}' matches no {part} of the export, which has: {', '.join(names) or 'none'}"
            )
        found = matches | found
    found = {name: found.get(name, name) for name in names}
    given = list(found.values())
    if twice := [name for name in given if given.count(name) > 1]:
        raise InputError(f"more than one {part} would be called '{twice[0]}'")
    return found


def _delay(robot: "RobotQuantities") -> float:
    """The nominal delay in milliseconds."""
    return float(1000 * robot.columns["delay"]["commands"][0])


def _mjlab_limits(robot: "RobotQuantities") -> list[str]:
    delay = _delay(robot)
    return [f"the delay of {delay:.1f} ms is rounded to whole physics steps"] if delay else []


def _playground_limits(robot: "RobotQuantities") -> list[str]:
    if not (delay := _delay(robot)):
        return []
    return [
        f"the delay of {delay:.1f} ms is left out, since Playground has no setting for one. Hold "
        "back the motor targets in your environment's step, or the policy will not expect it"
    ]


def _isaaclab_limits(robot: "RobotQuantities") -> list[str]:
    notes = [
        "this export was checked against Isaac Lab 3.0.0's source, but never run in it",
        "the values were fitted in MuJoCo, and another engine may move otherwise with them",
        "the gains, the delay and the ground's friction are drawn independently, without their "
        "correlations, and the effort limits do not vary",
        *_mjlab_limits(robot),
    ]
    if largest := max(abs(column[0]) for column in robot.columns["encoder_bias"].values()):
        notes.append(
            f"the encoder offsets, of up to {largest:.3g} rad or m, are left out. On the robot, "
            "add them to the readings and subtract them from the targets"
        )
    if robot.feet:
        notes.append(
            "the ground's softness is left out. Its friction is given to all the robot's shapes, "
            "so the terrain's must be 1 and combine by 'multiply'"
        )
    gears = {name: column[0] for name, column in robot.columns.get("gear", {}).items()}
    if scaled := [
        f"{name} by {gear:.4g}"
        for name, gear in gears.items()
        if robot.commands[name] == "effort" and gear != 1
    ]:
        notes.append(f"motors' gears are left out. Scale the actions of {', '.join(scaled)}")
    return notes


_LIMITS: Mapping[str, Callable[["RobotQuantities"], list[str]]] = {
    "mjlab": _mjlab_limits,
    "playground": _playground_limits,
    "isaaclab": _isaaclab_limits,
}
