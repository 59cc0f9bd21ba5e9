"""Pushes and time series as the rows of a table, in the columns that are read back."""

import dataclasses
from collections.abc import Iterable, Iterator

import numpy as np

from simreal_ros.config.documents import Document
from simreal_ros.records.push import Push
from simreal_ros.records.series import UNNAMED, Recording, Signal, Trial
from simreal_ros.records.table import pushes
from simreal_ros.records.table import series_headings as names
from simreal_ros.records.table.headings import Key

_FIELDS = [field.name for field in dataclasses.fields(Push)]


def of_pushes(recorded: Iterable[Push], rig: str) -> Iterator[Document]:
    for push in recorded:
        row = {name: getattr(push, name) for name in _FIELDS}
        yield row | {"outcome": push.outcome.value, "rig": rig, "format": pushes.FORMAT}


def of_series(recording: Recording) -> Iterator[Document]:
    """One row for each instant at which anything was sampled. What was not, is None.

    A lone body has plain columns, and its name in ``body``.
    """
    bodies = {body for trial in recording.trials for body in trial.bodies}
    lone = bodies.pop() if len(bodies) == 1 else UNNAMED
    headings = dict.fromkeys(key for trial in recording.trials for key, _ in _signals(trial, lone))
    for trial in recording.trials:
        if not (signals := dict(_signals(trial, lone))):
            continue
        times = np.unique(np.concatenate([signal.times for signal in signals.values()]))
        cells = np.full((len(times), len(headings)), np.nan)
        for place, heading in enumerate(headings):
            if signal := signals.get(heading):
                cells[np.searchsorted(times, signal.times), place] = signal.values
        for time, values in zip(times, cells, strict=True):
            row = {"trial": trial.name, "t": float(time)} | ({"body": lone} if lone else {})
            numbers = (value if value == value else None for value in values.tolist())
            yield row | dict(zip(headings, numbers, strict=True))


def _signals(trial: Trial, lone: str) -> Iterator[tuple[str, Signal]]:
    for body, poses in trial.bodies.items():
        for axes, vectors in (
            (names.PLACE, poses.positions),
            (names.TURN, poses.orientations),
            (names.VELOCITY, poses.velocities),
            (names.ANGULAR_VELOCITY, poses.angular_velocities),
        ):
            for axis, values in zip(axes, () if vectors is None else vectors.T, strict=False):
                yield axis if body == lone else str(Key(axis, body)), Signal(poses.times, values)
        if (error := trial.systematic_error) is not None:
            yield "systematic_error", Signal(poses.times, np.full(len(poses.times), error))
    for name, joint in trial.joints.items():
        logged = {"command": joint.command, "position": joint.position, **joint.extras}
        yield from ((str(Key(what, name)), signal) for what, signal in logged.items() if signal)
