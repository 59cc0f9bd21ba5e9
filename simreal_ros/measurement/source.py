"""Reads the pushes of any SOURCE: a run's folder, a bag, or a table."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from simreal_ros.config import rig_file
from simreal_ros.config.documents import Document
from simreal_ros.config.options import RunOptions
from simreal_ros.config.rig import Rig
from simreal_ros.errors import InputError, listed
from simreal_ros.measurement import bag_pushes, recorded_slides, resumed_runs
from simreal_ros.records import bag_reader, run_parts
from simreal_ros.records.push import Push
from simreal_ros.records.run_info import RunInfo
from simreal_ros.records.selection import AUTOMATIC, Selection
from simreal_ros.records.series import Recording
from simreal_ros.records.table import reader

_MOST_HELD = 200_000  # pushes; a longer table's are made afresh for each pass over them


@dataclass
class Source:
    """``start`` is the calibration that a recorded run began from. ``notes`` is for the user.

    ``stamps`` has those of the pushes, where a bag gives them.
    """

    rig: Rig
    pushes: Sequence[Push] = field(default_factory=list)
    start: Document | None = None
    notes: list[str] = field(default_factory=list)
    info: RunInfo | None = None
    stamps: Sequence[int] = ()


def read(
    path: Path,
    rig: Rig | None = None,
    selection: Selection = AUTOMATIC,
    fallback: Rig | None = None,
    judged: bool = False,
) -> Source:
    """Without ``rig``, the source's own is used, or else the ``fallback``, or else the default one.

    A table's rows are taken as trials of a frozen policy. For ``judged``, see ``PushRows``.
    """
    if not os.path.exists(path):
        raise InputError(f"{path} does not exist")
    if bag_reader.is_bag(path):
        default = fallback or Rig.load(RunOptions.rig)
        bags = run_parts.bags(path)
        parts = [(bag.path, bag_pushes.read(bag, selection, rig, default)) for bag in bags]
        rig, pushes, notes, info, stamps = resumed_runs.join(parts, judged)
        return Source(rig, pushes, info.start if info else None, notes, info, stamps)
    return _read_table(path, rig, selection, fallback, judged)


def _read_table(
    path: Path, rig: Rig | None, selection: Selection, fallback: Rig | None, judged: bool
) -> Source:
    table = reader.read(path, selection, judged)
    rows, notes = table.content, table.notes
    if isinstance(rows, Recording):
        if any(trial.joints and not trial.bodies for trial in rows.trials[:1]):
            raise InputError(
                f"{path} is a log of joints, and this needs pushes (speed, distance) or the box's "
                "frames (t, x, y). Name your own columns with --column"
            )
        rig = rig or fallback or Rig.load(RunOptions.rig)
        slides = recorded_slides.find(rows, rig, str(path))
        return Source(rig, slides.pushes, notes=slides.notes)
    rig = rig or _named_rig(rows.rigs, fallback, notes)
    rows.judge_by(rig.targets)
    return Source(rig, rows if len(rows) > _MOST_HELD else list(rows), notes=notes)


def _named_rig(names: list[str], fallback: Rig | None, notes: list[str]) -> Rig:
    """The bundled rig that a table names, or else the ``fallback``, or else the default one."""
    if fallback and names == [fallback.name]:
        return fallback
    if len(names) == 1 and names[0] in rig_file.bundled():
        return Rig.load(names[0])
    rig = fallback or Rig.load(RunOptions.rig)
    if names:
        notes.append(
            f"the table is of the rig {listed(names)}, and was read as of '{rig.name}': "
            "give --rig FILE"
        )
    return rig
