"""The kinds of parameter that can be fitted in a model, and how ``--fit`` selects among them.

A new kind takes a row in ``KINDS``, and a ``ParameterSet`` in the ``parameters`` module of each
engine that offers it.
"""

import difflib
import math
from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from typing import NamedTuple

import numpy as np

from simreal_ros.common.errors import InputError
from simreal_ros.engines.model_files import ModelEdits
from simreal_ros.engines.rigid_body import Inertial

Values = Mapping[str, float]  # by name. What is missing stays as the model has it.
DELAY = "delay"
OFFSET = ".offset"  # after a joint's name: what must be added to its encoder's reading
TYPICAL_RATE = 5.0  # rad/s and rad/s², which turn an inertia into a typical damping and friction


class ParameterKind(NamedTuple):
    """What is known of a kind of parameter before any recording.

    Attributes:
        prior_sd: How wrong a model commonly is: the prior standard deviation of the logarithm.
        experiment: What to record to make it identifiable, as advice to the user.
        measured: Whether it usually comes from a scale or a drawing. It is then searched for only
            near its start, and is trusted unless the recording contradicts it.
        signed: Whether it may be negative.
        units: Its SI unit, and then that for a prismatic joint if it differs. A ratio's is "1".
    """

    prior_sd: float
    experiment: str
    measured: bool = False
    signed: bool = False
    units: tuple[str, ...] = ("1",)


_BOUNCE = "drop it from several heights, and record the bounces at 100 Hz or more"
_SWEEP = "sweep the joint from slow to as fast as it will go"
_POSES = "hold the arm still in several poses, both stretched out and upright"
_PAYLOAD = "log the efforts while the load is held in several poses, or give --total-mass"
_LINEAR = 100.0  # an offset so large that the logarithm of an angle plus it is all but linear
_EFFORT, _STIFFNESS, _DAMPING = ("N m", "N"), ("N m/rad", "N/m"), ("N m s/rad", "N s/m")
# Where the recording cannot separate two kinds, the later one is left as it was.
KINDS = {
    "wheel_radius": ParameterKind(
        0.1,
        "drive straight, and log the wheels' angles with a pose that does not come from them",
        units=("m",),
    ),
    "track": ParameterKind(0.2, "turn on the spot both ways, and log the heading", units=("m",)),
    "friction": ParameterKind(1.0, "let it slide to rest from several speeds"),
    "gain": ParameterKind(
        2.0, "step the joint's command, with and without a known load on it", units=_STIFFNESS
    ),
    "damping": ParameterKind(
        1.5, "move it at several steady speeds, or let it swing freely", units=_DAMPING
    ),
    DELAY: ParameterKind(
        1.0, "step the commands, and log them on the same clock as the positions", units=("s",)
    ),
    "dry_friction": ParameterKind(
        1.5, "move the joint slowly both ways, under a load", units=_EFFORT
    ),
    "restitution": ParameterKind(1.0, _BOUNCE),
    "contact_time": ParameterKind(0.7, _BOUNCE, units=("s",)),
    "contact_damping": ParameterKind(0.7, _BOUNCE),
    "spin_friction": ParameterKind(1.5, "spin it in place until it stops", units=("m",)),
    "roll_friction": ParameterKind(1.5, "let it roll to rest", units=("m",)),
    "stiffness": ParameterKind(1.0, "let the joint swing freely", units=_STIFFNESS),
    "armature": ParameterKind(1.5, _SWEEP, units=("kg m²", "kg")),
    "speed_limit": ParameterKind(
        1.0,
        "command a step large enough for the joint to reach its top speed",
        units=("rad/s", "m/s"),
    ),
    "force_limit": ParameterKind(
        1.0, "command steps large enough to saturate the motor", units=_EFFORT
    ),
    "velocity_gain": ParameterKind(
        1.5, "record the joint both driven and with its torque off", units=_DAMPING
    ),
    "creep": ParameterKind(3.0, "hold a loaded joint still for a minute"),
    "radius_ratio": ParameterKind(0.02, "drive a few metres straight, forwards and backwards"),
    "contact_softness": ParameterKind(1.0, _BOUNCE),
    "gravcomp": ParameterKind(0.5, _POSES),
    "tilt": ParameterKind(1 / _LINEAR, _POSES, signed=True, units=("rad",)),
    "offset": ParameterKind(0.5 / _LINEAR, _POSES, signed=True, units=("rad",)),
    # A motor's torque constant: its effort for a command of 1.
    "gear": ParameterKind(0.3, "drive the joint against a known load", units=_EFFORT),
    # The same for a servo: a factor on its gains and on its force limit.
    "motor_constant": ParameterKind(0.5, "weigh the robot, and give --total-mass"),
    "payload": ParameterKind(1.5, _PAYLOAD, units=("kg",)),
    "payload_position": ParameterKind(0.1, _PAYLOAD, signed=True, units=("m",)),
    "payload_radius": ParameterKind(0.5, "swing it fast, about several axes", units=("m",)),
    # The parts of an actuator model, which no model's file can hold.
    "load_friction": ParameterKind(1.5, "move the joint slowly both ways, under several loads"),
    "top_speed": ParameterKind(0.5, "drive the joint hard at its top speed", units=("rad/s",)),
    "backlash": ParameterKind(1.5, "reverse the joint slowly", units=("rad",)),
    "size": ParameterKind(0.02, "measure it, or record it tumbling to rest", measured=True),
    "mass": ParameterKind(
        0.3, "weigh it, or record it pushed by a known force", measured=True, units=("kg",)
    ),
    "inertia": ParameterKind(
        0.25, "toss it so that it lands on a corner and tumbles", measured=True
    ),
    "centre": ParameterKind(
        0.1, "toss it spinning, or balance it on an edge", measured=True, signed=True, units=("m",)
    ),
}


@dataclass(frozen=True)
class Parameter:
    """A number in a model that can be fitted.

    Attributes:
        name: ``PART.KIND``, as in ``cube.friction``.
        kind: Its key in ``KINDS``.
        owner: The body or joint that a recording must hold for it to matter.
        start: Its value in the model as given.
        low: The least value that is tried.
        high: The greatest.
        offset: It is fitted as the logarithm of ``value + offset``, so an offset lets it be zero.
        group: Parameters of one group are expected to be wrong by the same factor.
        by_default: Whether it is fitted when the user names none.
        unit: Its SI unit, such as "N m s/rad". That of a ratio or a factor is "1".
        members: The parameters that it stands for, if several share its value.
        spread: A factor on its kind's prior standard deviation.
        doubted: Whether it is fitted as any other, although its kind is usually measured.
    """

    name: str
    kind: str
    owner: str
    start: float
    low: float
    high: float
    offset: float = 0.0
    group: str = ""
    by_default: bool = True
    unit: str = "1"
    members: tuple["Parameter", ...] = ()
    spread: float = 1.0
    doubted: bool = False

    def shared_out(self, value: float) -> dict[str, float]:
        """A value of it as engines take it: by its own name, or in proportion for each member."""
        return {
            one.name: value * (one.start / self.start if self.start else 1.0)
            for one in self.members or [self]
        }

    @classmethod
    def around(
        cls,
        owner: str,
        kind: str,
        start: float,
        typical: float = 0.0,
        shared: bool = False,
        sliding: bool = False,
    ) -> "Parameter":
        """A parameter whose bounds are three prior standard deviations from ``start``.

        With a ``typical`` size, its lower bound is zero, and a start far below that size is
        searched from as zero is. A ``shared`` one is grouped with the other shared ones of its
        kind. A ``sliding`` one has the unit of a prismatic joint.
        """
        reach, units = math.exp(3 * KINDS[kind].prior_sd), KINDS[kind].units
        offset = max(0.1 * start, 0.4 * typical - 4 * start) if typical else 0.0
        low, high = (0.0 if typical else start / reach), max(start, typical) * reach
        group, unit = kind if shared else "", units[-1 if sliding else 0]
        return cls(f"{owner}.{kind}", kind, owner, start, low, high, offset, group, unit=unit)

    def within(self, low: float, high: float) -> "Parameter":
        """The same parameter with other bounds, which are widened to hold its start.

        A start far below them gets an offset, so that their middle is within the search's reach.
        """
        offset = math.sqrt(low * high) if 0 <= self.start < low / 2 else self.offset
        return replace(self, low=min(low, self.start), high=max(high, self.start), offset=offset)


class StructuralOption(NamedTuple):
    """A discrete change to a model, which ``values`` switch on and ``text`` describes."""

    text: str
    values: Values


class ParameterSet(ABC):
    """Parameters that are written into the same elements of a model, such as a joint's dynamics."""

    parameters: Sequence[Parameter] = ()

    @abstractmethod
    def write(self, edits: ModelEdits, values: Values) -> None:
        """Write those of ``values`` that belong to this set into the model's files."""

    def affects(self, recorded: Collection[str]) -> bool:
        """Whether its parameters matter to a recording of these bodies and joints."""
        return any(parameter.owner in recorded for parameter in self.parameters)

    def changed(self, values: Values) -> dict[str, float]:
        """Those of ``values`` that belong to this set, by the last part of each name."""
        return {
            one.name.rpartition(".")[2]: values[one.name]
            for one in self.parameters
            if one.name in values
        }


def delay(start: float) -> Parameter:
    """The seconds from any command to its effect."""
    return Parameter(DELAY, DELAY, "", start, 0.0, max(0.5, 2 * start), offset=0.02, unit="s")


def encoder_offset(joint: str, start: float) -> Parameter:
    """What must be added to a revolute joint's encoder to give its true angle, in radians."""
    ends = start - math.pi, start + math.pi
    return Parameter(joint + OFFSET, "offset", joint, start, *ends, _LINEAR, "", False, "rad")


def inertial(owner: str, mass: float, centre: Sequence[float], radius: float) -> list[Parameter]:
    """A body's mass, a factor on the inertia that goes with that mass, and its centre of mass.

    The centre may move by half of ``radius`` along each axis.
    """
    found = [
        Parameter.around(owner, "mass", mass).within(mass / 10, mass * 10),
        Parameter.around(owner, "inertia", 1.0).within(0.25, 4.0),
    ]
    for axis, at in zip("xyz", centre, strict=True):
        # With this offset, a small change in the logarithm moves it by that fraction of the radius.
        ends = at - radius / 2, at + radius / 2
        name = f"{owner}.centre_{axis}"
        found.append(Parameter(name, "centre", owner, at, *ends, radius - at, unit="m"))
    return found


def payload(owner: str, centre: Sequence[float], reach: float, carrier: float) -> list[Parameter]:
    """A load on a body: its mass, its position in that body's frame, and its radius of gyration.

    It is looked for around ``centre``, on the scale ``reach`` (m), on a robot of ``carrier`` kg.
    """
    mass = Parameter(
        f"{owner}.payload", "payload", owner, 0, 0, 5 * carrier, carrier / 20, unit="kg"
    )
    found = [mass, Parameter.around(owner, "payload_radius", reach / 2)]
    for axis, at in zip("xyz", centre, strict=True):
        name, ends = f"{owner}.payload_{axis}", (at - 5 * reach, at + 5 * reach)
        found.append(
            Parameter(name, "payload_position", owner, at, *ends, 10 * reach - at, unit="m")
        )
    return [replace(one, by_default=False) for one in found]


def changed_inertial(own: Inertial, offered: Sequence[Parameter], values: Values) -> Inertial:
    """A body with the values of its ``inertial`` and ``payload`` parameters, among those offered.

    Whatever those values are, it is a body that could exist.
    """
    given = {one.name.rpartition(".")[2]: values.get(one.name, one.start) for one in offered}
    mass = given.get("mass", own.mass)
    centre = [given.get(f"centre_{axis}", at) for axis, at in zip("xyz", own.centre, strict=True)]
    body = Inertial(mass, np.array(centre), own.inertia * given.get("inertia", 1) * mass / own.mass)
    if not (load := given.get("payload", 0.0)):
        return body
    position = np.array([given[f"payload_{axis}"] for axis in "xyz"])
    return body.joined(
        Inertial(load, position, np.eye(3) * load * given["payload_radius"] ** 2 / 1.5)
    )


def mounting(base: str) -> list[Parameter]:
    """How a robot's base is tilted from the model's pose: a rotation vector's x and y, in radians.

    They are in the world's axes. A quarter turn is a wall, and half a turn is a ceiling.
    """
    tilt = Parameter("", "tilt", base, 0.0, -math.pi, math.pi, _LINEAR, "", False, "rad")
    return [replace(tilt, name=f"{base}.tilt_{axis}") for axis in "xy"]


def gravity_compensation(base: str, start: float) -> Parameter:
    """The fraction of a robot's weight that its controller bears unasked: 0 is none, 1 is all."""
    found = Parameter(f"{base}.gravcomp", "gravcomp", base, start, 0, 0, 1.0, by_default=False)
    return found.within(0.0, 1.5)


def written(*values: float) -> str:
    """Numbers as they are written into a model's file: to five figures, separated by spaces."""
    return " ".join(f"{value:.5g}" for value in values)


def select(offered: Sequence[Parameter], requests: Sequence[str]) -> list[Parameter]:
    """The parameters that ``--fit`` asks for.

    Args:
        offered: All that the model has.
        requests: Each is ``NAME`` or ``NAME=LOW:HIGH``. A name may also be a kind, a body or a
            joint, and may have wildcards. With none, those fitted by default are selected.

    Raises:
        InputError: A name matches nothing, or its bounds are malformed.
    """
    if not requests:
        return [parameter for parameter in offered if parameter.by_default]
    chosen: dict[str, Parameter] = {}
    for request in requests:
        pattern, bounded, bounds = map(str.strip, request.partition("="))
        for parameter in _named(offered, pattern):
            if bounded:
                chosen[parameter.name] = _bounded(parameter, bounds, request)
            else:
                chosen.setdefault(parameter.name, parameter)
    return list(chosen.values())


def _named(offered: Sequence[Parameter], pattern: str) -> list[Parameter]:
    found = [
        one
        for one in offered
        if pattern in (one.name, one.kind, one.owner)
        or fnmatchcase(one.name, pattern)
        or fnmatchcase(one.name, f"*.{pattern}")
    ]
    if not found:
        names = [one.name for one in offered]
        close = difflib.get_close_matches(pattern, [*names, *{one.kind for one in offered}], 1)
        raise InputError(
            f"--fit {pattern}: no such parameter bears on this recording."
            + (f" Did you mean {close[0]}?" if close else "")
            + f" The model offers: {', '.join(names)}"
        )
    return found


def _bounded(parameter: Parameter, bounds: str, request: str) -> Parameter:
    try:
        low, high = map(float, bounds.split(":"))
    except ValueError:
        raise InputError(f"--fit {request}: write NAME=LOW:HIGH, as in friction=0.1:0.8") from None
    if not (low < high and math.isfinite(high - low)):
        raise InputError(f"--fit {request}: LOW must be a number below HIGH")
    if low < 0 and not KINDS[parameter.kind].signed:
        raise InputError(f"--fit {request}: {parameter.name} cannot be negative")
    if low == 0 and not parameter.offset:  # such as a mass, which no engine takes at zero
        low = min(parameter.low, high / 1000)
    offset = parameter.offset if low + parameter.offset > 0 else high - 2 * low
    return replace(parameter, low=low, high=high, offset=offset)
