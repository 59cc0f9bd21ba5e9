"""Turns any SOURCE into the rows of a table, in the columns that are read back."""

import dataclasses
import logging
import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

import numpy as np

from simreal_ros.common.documents import Document
from simreal_ros.common.errors import InputError
from simreal_ros.common.paths import user_path
from simreal_ros.data.recording import UNNAMED, Recording, Selection, Signal, Trial
from simreal_ros.data.table import quantities
from simreal_ros.data.table.headings import Key
from simreal_ros.pushing import rig_file
from simreal_ros.pushing.measurement import source
from simreal_ros.pushing.records.push import Push
from simreal_ros.pushing.records.recordings import read_recording
from simreal_ros.pushing.records.table import FORMAT
from simreal_ros.pushing.rig import Rig

_FIELDS = [field.name for field in dataclasses.fields(Push)]


def table(
    source: str | os.PathLike[str],
    rig: Rig | str | os.PathLike[str] | None = None,
    *,
    frames: bool = False,
    namespace: str | None = None,
    topic: str | None = None,
    frame: str | None = None,
    columns: Mapping[str, str] | None = None,
) -> list[Document]:
    """Reads a run, a bag or a table as rows, as ``simreal table`` writes them.

    What was assumed or left out is logged as a warning, by the logger ``simreal_ros``.

    Args:
        source: The path of a run's folder, a bag or a table.
        rig: A rig, a bundled rig's name or a rig file, to use instead of the source's own.
        frames: Whether to give a row for each instant, of poses and joints, and not one for each
            push.
        namespace: The robot's ROS namespace, in a bag of several robots.
        topic: The bag's topic to read.
        frame: The bag's TF frame to follow.
        columns: For a column's name here, such as ``speed``, its header in the table.

    Returns:
        At least one row, as a dict by column name. Units are SI, and a missing value is None.

    Raises:
        InputError: The source cannot be read, or holds nothing of the kind that was asked for.

    Examples:
        >>> pushes = pandas.DataFrame(simreal_ros.table("runs/first"))
        >>> pushes.plot.scatter("speed", "distance")
    """
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"the source is {source!r:.80}, not the path of a run, a bag or a table")
    selection = Selection(
        namespace, (topic,) if topic else (), (frame,) if frame else (), columns or {}
    )
    chosen = rig if rig is None or isinstance(rig, Rig) else Rig.load(rig)
    found, notes = read(user_path(source), chosen, selection, frames)
    for note in notes:
        logging.getLogger("simreal_ros").warning(note)
    return list(found)


def read(
    path: Path, rig: Rig | None, selection: Selection, frames: bool
) -> tuple[Iterator[Document], list[str]]:
    """The rows that ``table`` describes, made as they are asked for, and notes for the user."""
    if frames:
        recording = read_recording(path, selection)
        if not any(trial.bodies or trial.joints for trial in recording.trials):
            raise _nothing(path, "no poses and no joint positions", recording.notes)
        return _series_rows(recording), recording.notes
    recorded = source.read(path, rig, selection, judged=True)
    if not recorded.pushes:
        raise _nothing(path, "no pushes. For its poses or joints, use --frames", recorded.notes)
    notes = recorded.notes + _left_behind(recorded)
    return _push_rows(recorded.pushes, recorded.rig.name), notes


def _push_rows(recorded: Iterable[Push], rig: str) -> Iterator[Document]:
    for push in recorded:
        row = {name: getattr(push, name) for name in _FIELDS}
        yield row | {"outcome": push.outcome.value, "rig": rig, "format": FORMAT}


def _series_rows(recording: Recording) -> Iterator[Document]:
    """One row for each instant at which anything was sampled. What was not, is None.

    A lone body has plain columns, and its name in ``body``.
    """
    bodies = {body for trial in recording.trials for body in trial.bodies}
    lone = bodies.pop() if len(bodies) == 1 else UNNAMED
    headings = dict.fromkeys(key for trial in recording.trials for key, _ in _signals(trial, lone))
    unstated = dict.fromkeys(key for trial in recording.trials for key in _interfaces(trial))
    for trial in recording.trials:
        if not (signals := dict(_signals(trial, lone))):
            continue
        times = np.unique(np.concatenate([signal.times for signal in signals.values()]))
        cells = np.full((len(times), len(headings)), np.nan)
        for column, heading in enumerate(headings):
            if signal := signals.get(heading):
                cells[np.searchsorted(times, signal.times), column] = signal.values
        interfaces = unstated | _interfaces(trial)
        for time, values in zip(times, cells, strict=True):
            row = {"trial": trial.name, "t": float(time)} | ({"body": lone} if lone else {})
            numbers = (value if value == value else None for value in values.tolist())
            yield row | dict(zip(headings, numbers, strict=True)) | interfaces


def _interfaces(trial: Trial) -> dict[str, str]:
    kinds = ((name, joint.interface) for name, joint in trial.joints.items())
    return {str(Key("interface", name)): kind.value for name, kind in kinds if kind}


def _signals(trial: Trial, lone: str) -> Iterator[tuple[str, Signal]]:
    for body, poses in trial.bodies.items():
        for axes, vectors in (
            (quantities.POSITION, poses.positions),
            (quantities.ORIENTATION, poses.orientations),
            (quantities.VELOCITY, poses.velocities),
            (quantities.ANGULAR_VELOCITY, poses.angular_velocities),
        ):
            for axis, values in zip(axes, () if vectors is None else vectors.T, strict=False):
                yield axis if body == lone else str(Key(axis, body)), Signal(poses.times, values)
        if (error := trial.systematic_error) is not None:
            yield "systematic_error", Signal(poses.times, np.full(len(poses.times), error))
    for name, joint in trial.joints.items():
        logged = {"command": joint.command, "position": joint.position, **joint.channels}
        yield from ((str(Key(what, name)), signal) for what, signal in logged.items() if signal)
    yield from trial.channels.items()


def _nothing(path: Path, what: str, notes: list[str]) -> InputError:
    return InputError(f"{path} holds {what}" + "".join(f"; {note}" for note in notes))


def _left_behind(recorded: source.Source) -> list[str]:
    """What the estimate rests on, and a table cannot hold."""
    rig, notes = recorded.rig, []
    if rig.name not in rig_file.bundled() or rig.document != Rig.load(rig.name).document:
        notes.append(
            f"the table names the rig '{rig.name}', which is not as bundled: for the same "
            "results, read it with --rig FILE"
        )
    if recorded.start:
        notes.append(
            "the run began from a saved calibration, which the table does not hold: its estimate "
            "rests on these pushes alone"
        )
    return notes
