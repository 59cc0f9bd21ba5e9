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
from simreal_ros.measurement import bag_pushes, recorded_slides, resumed_runs, row_order
from simreal_ros.records import bag_reader, run_parts
from simreal_ros.records.push import Push
from simreal_ros.records.run_info import RunInfo
from simreal_ros.records.selection import AUTOMATIC, Selection
from simreal_ros.records.series import Recording
from simreal_ros.records.table import reader
from simreal_ros.records.table.results import ResultTable

_MOST_HELD = 200_000  # pushes; a longer table's are made afresh for each pass over them


@dataclass
class Source:
    """``start`` is the calibration that a recorded run began from. ``notes`` is for the user.

    ``stamps`` has those of the pushes, where a bag gives them. A table may name its ``policies``,
    and has ``own_results`` if it gives every trial's, and ``rig`` is only the default one.
    """

    rig: Rig
    pushes: Sequence[Push] = field(default_factory=list)
    start: Document | None = None
    notes: list[str] = field(default_factory=list)
    info: RunInfo | None = None
    stamps: Sequence[int] = ()
    policies: Sequence[str] = ()
    own_results: bool = False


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
        if selection.policy:
            raise InputError(f"--policy chooses among a table's rows, and {path} is no table")
        default = fallback or Rig.load(RunOptions.rig)
        bags = run_parts.bags(path)
        parts = [(bag.path, bag_pushes.read(bag, selection, rig, default)) for bag in bags]
        rig, pushes, notes, info, stamps = resumed_runs.join(parts, judged)
        return Source(rig, pushes, info.start if info else None, notes, info, stamps)
    return _of_table(path, reader.read(path, selection, judged), rig, fallback)


def read_trials(path: Path, rig: Rig | None, selection: Selection) -> Source | ResultTable:
    """For a verdict, which also takes a table of any task's results."""
    if not os.path.exists(path) or bag_reader.is_bag(path):
        return read(path, rig, selection, judged=True)
    table = reader.read_trials(path, selection, rig_named=bool(rig))
    return table if isinstance(table, ResultTable) else _of_table(path, table, rig, None)


def _of_table(path: Path, table: reader.Table, rig: Rig | None, fallback: Rig | None) -> Source:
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
    named = rig or _named_rig(rows.rigs, fallback)
    rig = named or fallback or Rig.load(RunOptions.rig)
    if rows.rigs and not named:
        notes.append(
            f"the table is of the rig {listed(rows.rigs)}, and was read as of '{rig.name}': "
            "give --rig FILE"
        )
    rows.judge_by(rig.targets, named=bool(named))
    pushes, reordered = (rows, []) if len(rows) > _MOST_HELD else row_order.unsorted(list(rows))
    notes += reordered
    own_results = not named and rows.states_results
    return Source(rig, pushes, notes=notes, policies=rows.policies, own_results=own_results)


def _named_rig(names: list[str], fallback: Rig | None) -> Rig | None:
    """The bundled rig that a table names, or the ``fallback`` if it names that one or none."""
    if fallback and names in ([], [fallback.name]):
        return fallback
    return Rig.load(names[0]) if len(names) == 1 and names[0] in rig_file.bundled() else None
