"""Matches a recording's bodies and joints to a model's, and checks that it can be of that model."""

import shlex
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

import numpy as np

from simreal_ros.common.errors import InputError
from simreal_ros.data.joint_order import plain_name
from simreal_ros.data.recording import Recording, Trial
from simreal_ros.engines.simulator import FreeBody, ModelJoint, Simulator

_FASTEST = 30.0  # m/s of a body
_SPARSEST = 0.5  # s between frames


def match_to_model(recording: Recording, model: Simulator, given: Mapping[str, str]) -> Recording:
    """Renames a recording's bodies and joints to the model's, and leaves out those that it lacks.

    Names are matched exactly, then without namespace, case and punctuation. If one is then left on
    each side, those two are paired.

    Args:
        recording: It is not changed.
        model: The model in its engine.
        given: The model's name for a recorded one, which goes first. An empty name leaves it out.

    Returns:
        A new recording, whose notes say what was guessed or left out.

    Raises:
        InputError: A name is ambiguous, or the recording cannot be of this model, which a fit
            would only hide: its times or a body's lengths are implausible.
    """
    notes = list(recording.notes)
    _check_takes_twists(recording, model)
    trials = _renamed(recording, model, given, notes)
    _check_plausible(trials, model)
    return replace(recording, trials=trials, notes=notes)


def joined(recordings: Sequence[tuple[str, Recording]]) -> Recording:
    """One recording with the trials of several, each of which is matched to the model already.

    Each comes with a label, such as its file's name, which goes before its trials' names and its
    notes. Labels that are alike are numbered. A lone recording is returned as it is.
    """
    if len(recordings) == 1:
        return recordings[0][1]
    distinct = len({label for label, _ in recordings}) == len(recordings)
    whole = Recording(units_stated=all(one.units_stated for _, one in recordings))
    for number, (given, one) in enumerate(recordings, 1):
        label = given if distinct else f"{number}:{given}"
        whole.trials += [replace(trial, name=f"{label}/{trial.name}") for trial in one.trials]
        whole.notes += [f"{label}: {note}" for note in one.notes]
    whole.hint = " ".join(dict.fromkeys(one.hint for _, one in recordings if one.hint))
    return whole


def _renamed(
    recording: Recording, model: Simulator, given: Mapping[str, str], notes: list[str]
) -> list[Trial]:
    bodies = list({name: None for trial in recording.trials for name in trial.bodies})
    joints = list({name: None for trial in recording.trials for name in trial.joints})
    sides = (
        f"The recording has {_listed(bodies, 'bodies')} and {_listed(joints, 'joints')}. "
        f"{model.name} has {_listed(model.bodies, 'free bodies')} "
        f"and {_listed(model.joints, 'joints')}"
    )
    for name, own in given.items():
        exists = (name in bodies and own in model.bodies) or (
            name in joints and own in model.joints
        )
        if name not in bodies + joints or (own and not exists):
            raise InputError(f"--match {name}={own} names something that is not there. {sides}")
    body_names = _pair(bodies, model.bodies, given, sides, notes)
    joint_names = _pair(joints, model.joints, given, sides, notes)
    if not body_names and not joint_names:
        raise InputError(f"the model has nothing that was recorded. {sides}")
    return [
        replace(
            trial,
            bodies={body_names[n]: one for n, one in trial.bodies.items() if n in body_names},
            joints={
                joint_names[n]: replace(one, logged_as=n)
                for n, one in trial.joints.items()
                if n in joint_names
            },
        )
        for trial in recording.trials
    ]


def _pair(
    recorded: list[str],
    offered: Mapping[str, FreeBody] | Mapping[str, ModelJoint],
    given: Mapping[str, str],
    sides: str,
    notes: list[str],
) -> dict[str, str]:
    """The model's name for each recorded one. ``sides`` lists what both have, for an error."""
    pairs = {name: given[name] for name in recorded if name in given}
    for spelling in (str, plain_name):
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
        if left[0]:
            notes.append(f"the recorded '{left[0]}' is taken for the model's '{spare[0]}'")
    elif left and spare:
        raise InputError(
            f"it is not clear which part of the model '{left[0]}' is. {sides}. Say which with "
            f"--match {shlex.quote(f'{left[0]}={spare[0]}')}, or leave it out with "
            f"--match {shlex.quote(f'{left[0]}=')}"
        )
    elif left:
        notes.append(f"left out, since the model has no such part: {', '.join(map(repr, left))}")
    used = [own for own in pairs.values() if own]
    if len(set(used)) < len(used):
        raise InputError(f"--match gives one part of the model to two recorded ones. {sides}")
    return {name: own for name, own in pairs.items() if own}


def _listed(names: Collection[str], what: str) -> str:
    shown = ", ".join(f"'{name}'" if name else "one without a name" for name in names)
    return f"the {what} {shown}" if names else f"no {what}"


def _check_takes_twists(recording: Recording, model: Simulator) -> None:
    """Refuses a log whose only commands are twists, if the model's wheels cannot be given them."""
    endless = [one for one in model.joints.values() if np.isinf(one.upper) and not one.sliding]
    if len(endless) < 2 or not all(one.needs_twist(one.joints) for one in recording.trials):
        return
    if model.engine != "MuJoCo" or not model.bodies:
        lack = "has no free base" if model.engine == "MuJoCo" else f"runs in {model.engine}"
        raise InputError(
            f"the recording's commands are twists, and {model.name} {lack}. They need an MJCF, in "
            "MuJoCo, with a floor, a <freejoint> on the base and a <velocity> on each driven wheel"
        )


def _check_plausible(trials: Sequence[Trial], model: Simulator) -> None:
    clocks = [poses.times for trial in trials for poses in trial.bodies.values()]
    clocks += [joint.position.times for trial in trials for joint in trial.joints.values()]
    periods = np.concatenate([np.diff(times) for times in clocks])
    if len(periods) and not 1e-5 < (period := np.median(periods)) < _SPARSEST:
        raise InputError(f"the recording's frames are {period:g} s apart. Is its time in seconds?")
    for name in model.bodies:
        tracks = [trial.bodies[name] for trial in trials if name in trial.bodies]
        speeds = [
            np.linalg.norm(np.diff(one.positions, axis=0), axis=1) / np.diff(one.times).clip(1e-6)
            for one in tracks
            if len(one.times) > 1
        ]
        if speeds and (speed := np.percentile(np.concatenate(speeds), 90)) > _FASTEST:
            raise InputError(
                f"'{name}' moves at {speed:.0f} m/s. Are its positions in metres? "
                "A table's header can say otherwise, as in 'x (mm)'"
            )
