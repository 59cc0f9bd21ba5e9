"""What can be fitted in a model, and how ``--fit`` picks from it."""

import difflib
import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from typing import NamedTuple

from simreal_ros.common.errors import InputError
from simreal_ros.engines.model_files import ModelEdits

Values = Mapping[str, float]  # by name. What is missing stays as the model has it.
DELAY = "delay"
TYPICAL_RATE = 5.0  # rad/s and rad/s², which turn an inertia into a typical damping and friction


class ParameterKind(NamedTuple):
    """``prior_sd`` is how wrong a model commonly is: a standard deviation of the logarithm.

    ``experiment`` is what would tell it. A ``measured`` kind comes from a scale or a drawing, so it
    is searched for only near its start, and is trusted unless the recording contradicts it.
    """

    prior_sd: float
    experiment: str
    measured: bool = False


_BOUNCE = "drop it from several heights, and record the bounces at 100 Hz or more"
_SWEEP = "sweep the joint from slow to as fast as it will go"
# Where the recording cannot tell two kinds apart, the later one is left as it was.
KINDS = {
    "friction": ParameterKind(1.0, "let it slide to rest from several speeds"),
    "gain": ParameterKind(2.0, "step the joint's command, with and without a known load on it"),
    "damping": ParameterKind(1.5, "move it at several steady speeds, or let it swing freely"),
    DELAY: ParameterKind(1.0, "step the commands, and log them on the same clock as the positions"),
    "dry_friction": ParameterKind(1.5, "move the joint slowly both ways, under a load"),
    "restitution": ParameterKind(1.0, _BOUNCE),
    "contact_time": ParameterKind(0.7, _BOUNCE),
    "contact_damping": ParameterKind(0.7, _BOUNCE),
    "spin_friction": ParameterKind(1.5, "spin it in place until it stops"),
    "roll_friction": ParameterKind(1.5, "let it roll to rest"),
    "stiffness": ParameterKind(1.0, "let the joint swing freely"),
    "armature": ParameterKind(1.5, _SWEEP),
    "speed_limit": ParameterKind(
        1.0, "command a step large enough for the joint to reach its top speed"
    ),
    "force_limit": ParameterKind(1.0, "command steps large enough to saturate the motor"),
    "velocity_gain": ParameterKind(1.5, "record the joint both driven and with its torque off"),
    "creep": ParameterKind(3.0, "hold a loaded joint still for a minute"),
    "contact_softness": ParameterKind(1.0, _BOUNCE),
    "gear": ParameterKind(0.3, "drive the joint against a known load", measured=True),
    "size": ParameterKind(0.02, "measure it, or record it tumbling to rest", measured=True),
    "mass": ParameterKind(0.3, "weigh it, or record it pushed by a known force", measured=True),
    "inertia": ParameterKind(
        0.25, "toss it so that it lands on a corner and tumbles", measured=True
    ),
    "centre": ParameterKind(0.1, "toss it spinning, or balance it on an edge", measured=True),
}


@dataclass(frozen=True)
class Parameter:
    """It is fitted as the logarithm of ``value + offset``, so an offset lets it reach zero.

    ``owner`` is the body or joint that a recording must hold. Parameters of one ``group`` are
    expected to be wrong alike. One that is not ``by_default`` is fitted only if the user names it.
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

    @classmethod
    def around(
        cls, owner: str, kind: str, start: float, typical: float = 0.0, shared: bool = False
    ) -> "Parameter":
        """With bounds far from ``start``. With a ``typical`` size, it may be zero."""
        reach = math.exp(3 * KINDS[kind].prior_sd)
        offset = (0.1 * start or 0.4 * typical) if typical else 0.0
        low, high = (0.0 if typical else start / reach), max(start, typical) * reach
        return cls(f"{owner}.{kind}", kind, owner, start, low, high, offset, kind * shared)

    def within(self, low: float, high: float) -> "Parameter":
        """With other bounds, which still hold the start."""
        return replace(self, low=min(low, self.start), high=max(high, self.start))


class StructuralOption(NamedTuple):
    """A change to the model's structure, which ``values`` make. ``text`` says it to the user."""

    text: str
    values: Values


class Part:
    """Some parameters, and how they are written."""

    parameters: list[Parameter]

    def bears_on(self, recorded: Collection[str]) -> bool:
        return any(parameter.owner in recorded for parameter in self.parameters)

    def write(self, draft: ModelEdits, values: Values) -> None:
        raise NotImplementedError

    def _changed(self, values: Values) -> dict[str, float]:
        """By the last part of each name."""
        return {
            one.name.rpartition(".")[2]: values[one.name]
            for one in self.parameters
            if one.name in values
        }


def delay(start: float) -> Parameter:
    return Parameter(DELAY, DELAY, "", start, 0.0, max(0.5, 2 * start), offset=0.02)


def inertial(owner: str, mass: float, centre: Sequence[float], radius: float) -> list[Parameter]:
    """A mass, a factor on the inertia that goes with it, and its centre."""
    found = [
        Parameter.around(owner, "mass", mass).within(mass / 10, mass * 10),
        Parameter.around(owner, "inertia", 1.0).within(0.25, 4.0),
    ]
    for axis, at in zip("xyz", centre, strict=True):
        # The offset makes a small change in the logarithm that share of the radius.
        ends = at - radius / 2, at + radius / 2
        found.append(Parameter(f"{owner}.centre_{axis}", "centre", owner, at, *ends, radius - at))
    return found


def select(offered: Sequence[Parameter], requests: Sequence[str]) -> list[Parameter]:
    """Each request is ``NAME`` or ``NAME=LOW:HIGH``. A name may be a kind, or have wildcards."""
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
    if low < 0 and parameter.kind != "centre":
        raise InputError(f"--fit {request}: {parameter.name} cannot be negative")
    if low == 0 and not parameter.offset:  # such as a mass, which no engine takes at zero
        low = min(parameter.low, high / 1000)
    offset = parameter.offset if low + parameter.offset > 0 else high - 2 * low
    return replace(parameter, low=low, high=high, offset=offset)


def written(*values: float) -> str:
    """As they go into a model's file."""
    return " ".join(f"{value:.5g}" for value in values)
