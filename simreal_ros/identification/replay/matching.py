"""Which of a model's bodies and joints each recorded one is."""

import re
from collections.abc import Collection, Mapping
from dataclasses import replace

from simreal_ros.errors import InputError
from simreal_ros.identification.model import Body, Joint, Model
from simreal_ros.records.series import Recording, Trial


def renamed(recording: Recording, model: Model, given: Mapping[str, str]) -> list[Trial]:
    """The trials under the model's names. ``given`` maps a recorded name to one, or to nothing."""
    bodies = list({name: None for trial in recording.trials for name in trial.bodies})
    joints = list({name: None for trial in recording.trials for name in trial.joints})
    sides = (
        f"The recording has {_listed(bodies, 'bodies')} and {_listed(joints, 'joints')}. "
        f"{model.files.path.name} has {_listed(model.bodies, 'free bodies')} "
        f"and {_listed(model.joints, 'joints')}"
    )
    for name, own in given.items():
        offered = [*model.bodies] * (name in bodies) + [*model.joints] * (name in joints)
        if name not in bodies + joints or (own and own not in offered):
            raise InputError(f"--match {name}={own} names something that is not there. {sides}")
    body_names = _pair(bodies, model.bodies, given, sides, recording.notes)
    joint_names = _pair(joints, model.joints, given, sides, recording.notes)
    if not body_names and not joint_names:
        raise InputError(f"the model has nothing that was recorded. {sides}")
    return [
        replace(
            trial,
            bodies={body_names[n]: one for n, one in trial.bodies.items() if n in body_names},
            joints={joint_names[n]: one for n, one in trial.joints.items() if n in joint_names},
        )
        for trial in recording.trials
    ]


def _pair(
    recorded: list[str],
    offered: Mapping[str, Body] | Mapping[str, Joint],
    given: Mapping[str, str],
    sides: str,
    notes: list[str],
) -> dict[str, str]:
    pairs = {name: given[name] for name in recorded if name in given}
    for spelling in (str, _plain):
        for name in (name for name in recorded if name and name not in pairs):
            free = [own for own in offered if own not in pairs.values()]
            named = [own for own in free if spelling(own) == spelling(name)]
            known = [own for own in free if spelling(name) in map(spelling, offered[own].aliases)]
            if len(found := named or known) == 1:
                pairs[name] = found[0]
    left = [name for name in recorded if name not in pairs]
    spare = [own for own in offered if own not in pairs.values()]
    if len(left) == len(spare) == 1:
        pairs[left[0]] = spare[0]
        notes += [f"the recorded '{left[0]}' is taken for the model's '{spare[0]}'"] * bool(left[0])
    elif left and spare:
        raise InputError(
            f"it is not clear which part of the model '{left[0]}' is. {sides}. Say which with "
            f"--match {left[0]}={spare[0]}, or leave it out with --match {left[0]}="
        )
    elif left:
        notes.append(f"left out, since the model has no such part: {', '.join(map(repr, left))}")
    used = [own for own in pairs.values() if own]
    if len(set(used)) < len(used):
        raise InputError(f"--match gives one part of the model to two recorded ones. {sides}")
    return {name: own for name, own in pairs.items() if own}


def _plain(name: str) -> str:
    """Without its namespace, case and punctuation."""
    return re.sub(r"[\W_]|joint$", "", re.split(r"/|::", name)[-1].lower()) or name


def _listed(names: Collection[str], what: str) -> str:
    shown = ", ".join(f"'{name}'" if name else "one without a name" for name in names)
    return f"the {what} {shown}" if names else f"no {what}"
