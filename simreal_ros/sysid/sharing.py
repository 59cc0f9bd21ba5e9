"""Lets like joints, such as a robot's four knees, share one value of each parameter."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from itertools import takewhile

from simreal_ros.engines.parameters import Parameter
from simreal_ros.engines.simulator import ModelJoint

MOTOR_KINDS = ("gear", "motor_constant")


def shared(
    parameters: Sequence[Parameter], joints: Mapping[str, ModelJoint], apart: Collection[str]
) -> list[Parameter]:
    """Merges the parameters of like joints that are of one kind and start from one value.

    Those named in ``apart`` keep a value of their own.
    """
    classes: dict[object, list[Parameter]] = {}
    for one in parameters:
        like = one.owner in joints and joints[one.owner].like
        tied = like and one.name not in apart and not one.members and one.kind != "offset"
        key = like, one.name.rpartition(".")[2], round(one.start, 9)
        classes.setdefault(key if tied else one.name, []).append(one)
    names = [one.name for one in parameters]
    return [merged(ones, _label(ones, names)) if ones[1:] else ones[0] for ones in classes.values()]


def merged(members: Sequence[Parameter], label: str) -> Parameter:
    """One parameter of this name that stands for several. A lone one stays as it is."""
    if len(members) == 1:
        return members[0]
    return replace(members[0], name=label, members=tuple(members))


def _label(members: Sequence[Parameter], names: Sequence[str]) -> str:
    """A pattern that ``--fit`` takes for just these, as ``*_calf.damping``, or else a list."""
    parts = [one.name.rpartition(".")[0] for one in members]
    kind, words = members[0].name.rpartition(".")[2], [re.split(r"([\W_])", one) for one in parts]

    def common(each: Sequence[Sequence[str]]) -> list[str]:
        return [
            same[0]
            for same in takewhile(lambda ones: len(set(ones)) == 1, zip(*each, strict=False))
        ]

    head, tail = common(words), common([one[::-1] for one in words])[::-1]
    pattern = f"{''.join(head)}*{''.join(tail)}.{kind}"
    if sum(fnmatchcase(name, pattern) for name in names) == len(members):
        return pattern
    return f"{'/'.join(parts)}.{kind}"
