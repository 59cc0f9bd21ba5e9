"""Any SOURCE as the rows of a table."""

import logging
import os
from collections.abc import Iterator, Mapping
from pathlib import Path

from simreal_ros.config import rig_file
from simreal_ros.config.documents import Document
from simreal_ros.config.resources import user_path
from simreal_ros.config.rig import Rig
from simreal_ros.errors import InputError
from simreal_ros.measurement import source as sources
from simreal_ros.records import recordings
from simreal_ros.records.selection import Selection
from simreal_ros.records.table import rows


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
    """The rows that ``simreal table`` writes, as in ``pandas.DataFrame(table("runs/first"))``.

    There is one for each push or, with ``frames``, for each instant. A missing value is None.
    What was assumed or left out is logged as a warning.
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
    """The rows, of which there is at least one, and notes for the user."""
    if frames:
        recording = recordings.read(path, selection)
        if not any(trial.bodies or trial.joints for trial in recording.trials):
            raise _nothing(path, "no poses and no joint positions", recording.notes)
        return rows.of_series(recording), recording.notes
    recorded = sources.read(path, rig, selection, judged=True)
    if not recorded.pushes:
        raise _nothing(path, "no pushes. For its poses or joints, use --frames", recorded.notes)
    notes = recorded.notes + _left_behind(recorded)
    return rows.of_pushes(recorded.pushes, recorded.rig.name), notes


def _nothing(path: Path, what: str, notes: list[str]) -> InputError:
    return InputError(f"{path} holds {what}" + "".join(f"; {note}" for note in notes))


def _left_behind(recorded: sources.Source) -> list[str]:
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
