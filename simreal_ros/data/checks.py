"""Checks recordings: one that was built from arrays, and several that are to be joined."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from simreal_ros.common.arrays import Floats
from simreal_ros.common.errors import InputError, listed
from simreal_ros.data.recording import (
    LARGEST,
    Interface,
    JointSeries,
    PoseSeries,
    Recording,
    Signal,
    Trial,
)

Item = TypeVar("Item")

_POSE_SHAPES = {
    "positions": ((3,), (2,)),
    "orientations": ((4,),),
    "velocities": ((3,),),
    "angular_velocities": ((3,),),
}


def checked(recording: Recording) -> Recording:
    """A copy that keeps the promises of a ``Recording``, and shares no array with the original.

    Lists become arrays. A sample with a missing value (NaN) is left out, with a note.

    Raises:
        InputError: A part has the wrong type or shape, times do not ascend, a value is too large
            for SI units, a quaternion is not of length 1, or two trials share a name.
    """
    checker = _Checker()
    given = _of_type(recording.trials, list, "a Recording's trials")
    trials = [checker.trial(_of_type(one, Trial, "each of a Recording's trials")) for one in given]
    if twice := [name for name, n in Counter(str(one.name) for one in trials).items() if n > 1]:
        raise InputError(f"each trial needs a name of its own, but several are {listed(twice)}")
    if not (trials := [trial for trial in trials if trial.bodies or trial.joints]):
        raise InputError("the recording holds no poses and no joints")
    notes = list(recording.notes)
    if checker.missing:
        notes.append(f"{checker.missing} samples were left out for a missing value")
    return replace(recording, trials=trials, notes=notes)


def check_joinable(recordings: Sequence[tuple[str, Recording]]) -> None:
    """Checks that the trials of several matched recordings, each with its label, can be pooled.

    Raises:
        InputError: Two hold the same trial, which could then be both fitted and held out, or they
            record different parts of a body's pose.
    """
    trials: dict[int, int] = {}  # the index of the first recording that has each
    poses: dict[str, tuple[int, tuple[int, bool]]] = {}
    for index, (label, recording) in enumerate(recordings):
        for trial in recording.trials:
            motions = [one.position.values for _, one in sorted(trial.joints.items())]
            motions += [one.positions for _, one in sorted(trial.bodies.items())]
            first = trials.setdefault(hash(tuple(one.tobytes() for one in motions)), index)
            if first != index and any(np.ptp(one, axis=0).any() for one in motions):
                raise InputError(
                    f"trial {trial.name} of {label} is in {recordings[first][0]} too: give it once"
                )
            for name, body in trial.bodies.items():
                known = body.positions.shape[1], body.orientations is None
                first, others = poses.setdefault(name, (index, known))
                if first != index and known != others:
                    raise InputError(
                        f"{recordings[first][0]} and {label} do not both have the height and the "
                        f"orientation of '{name}', or both lack them: give them one at a time"
                    )


class _Checker:
    """Copies the parts of a recording, and counts the samples that it leaves out."""

    def __init__(self) -> None:
        self.missing = 0

    def trial(self, trial: Trial) -> Trial:
        where = f"in trial {trial.name}"
        bodies = {
            name: poses
            for name, one in _named(trial.bodies, f"the bodies {where}").items()
            if (poses := self._poses(one, f"'{name}' {where}"))
        }
        joints = {
            name: joint
            for name, one in _named(trial.joints, f"the joints {where}").items()
            if (joint := self._joint(one, f"'{name}' {where}"))
        }
        channels = self._channels(trial.channels, f"trial {trial.name}")
        name = trial.name.item() if isinstance(trial.name, np.generic) else trial.name
        name = name if isinstance(name, int) else str(name)
        return replace(trial, name=name, bodies=bodies, joints=joints, channels=channels)

    def _joint(self, joint: JointSeries, where: str) -> JointSeries | None:
        _of_type(joint, JointSeries, f"the joint {where}")
        if joint.interface not in (None, *Interface):
            known = listed([one.value for one in Interface])
            raise InputError(f"the interface of {where} is {joint.interface!r}, not one of {known}")
        position = self._signal(joint.position, f"the position of {where}", LARGEST)
        command = None
        if joint.command is not None:
            command = self._signal(joint.command, f"the command of {where}", LARGEST)
        if not position:
            return None
        return replace(
            joint,
            position=position,
            command=command,
            channels=self._channels(joint.channels, where),
            interface=joint.interface and Interface(joint.interface),
        )

    def _channels(self, channels: Mapping[str, Signal], where: str) -> dict[str, Signal]:
        return {
            name: signal
            for name, one in _named(channels, f"the channels of {where}").items()
            if (signal := self._signal(one, f"the channel '{name}' of {where}", np.inf))
        }

    def _signal(self, signal: Signal, what: str, largest: float) -> Signal | None:
        if not (isinstance(signal, tuple) and len(signal) == 2):
            raise InputError(f"{what} must be a Signal(times, values)")
        times = _times(signal[0], what)
        values = _rows(signal[1], what, len(times), ((),), largest)
        times, values = self._complete(times, values)
        return Signal(times, values) if len(times) else None

    def _poses(self, poses: PoseSeries, where: str) -> PoseSeries | None:
        times = _times(_of_type(poses, PoseSeries, f"the body {where}").times, where)
        arrays = {
            key: _rows(getattr(poses, key), f"the {key} of {where}", len(times), shapes, LARGEST)
            for key, shapes in _POSE_SHAPES.items()
            if key == "positions" or getattr(poses, key) is not None
        }
        times, *rows = self._complete(times, *arrays.values())
        arrays = dict(zip(arrays, rows, strict=True))
        if "orientations" in arrays:
            norms = np.linalg.norm(arrays["orientations"], axis=1, keepdims=True)
            if (abs(norms - 1) > 0.05).any():
                raise InputError(f"the orientations of {where} are not quaternions of length 1")
            arrays["orientations"] /= norms
        return PoseSeries(times, **arrays) if len(times) else None

    def _complete(self, *arrays: Floats) -> list[Floats]:
        """The rows in which none of the arrays lacks a value."""
        kept = ~np.isnan(np.column_stack(arrays)).any(axis=1)
        self.missing += int((~kept).sum())
        return [array[kept] for array in arrays]


def _of_type(given: Any, kind: type[Item], what: str) -> Item:
    if not isinstance(given, kind):
        raise InputError(f"{what} must be a {kind.__name__}, not a {type(given).__name__}")
    return given


def _named(given: Mapping[str, Item], what: str) -> Mapping[str, Item]:
    for name in _of_type(given, dict, what):
        _of_type(name, str, f"each name of {what}")
    return given


def _numbers(given: Any, what: str) -> Floats:
    try:
        if np.asarray(given).dtype.kind not in "mMc":  # which NumPy would cast without a word
            return np.array(given, dtype=float)
    except (TypeError, ValueError):
        pass
    raise InputError(f"{what} must be an array of plain numbers, in SI units")


def _times(given: Any, what: str) -> Floats:
    times = _numbers(given, f"the times of {what}")
    if times.ndim != 1 or np.isinf(times).any():
        raise InputError(f"the times of {what} must be a flat array of finite seconds")
    known = times[~np.isnan(times)]
    if len(back := np.flatnonzero(np.diff(known) <= 0)):
        raise InputError(
            f"the times of {what} must ascend, but {known[back[0] + 1]:.12g} follows "
            f"{known[back[0]]:.12g}. Where the clock starts again, begin another trial"
        )
    return times


def _rows(
    given: Any, what: str, count: int, shapes: tuple[tuple[int, ...], ...], largest: float
) -> Floats:
    """An array with a row for each of ``count`` times, where a row has one of the ``shapes``."""
    values = _numbers(given, what)
    if values.shape not in [(count, *shape) for shape in shapes]:
        raise InputError(
            f"{what} must have the shape {(count, *shapes[0])}, with a row for each time, "
            f"not {values.shape}"
        )
    if (wrong := abs(values) >= largest).any():
        raise InputError(f"{values[wrong][0]:g} is too large for {what}. Is it in SI units?")
    return values
