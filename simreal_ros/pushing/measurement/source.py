"""Reads the pushes of any SOURCE: a run's folder, a bag, or a table."""

import random
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from simreal_ros.common.arrays import Floats
from simreal_ros.common.documents import Document
from simreal_ros.common.errors import InputError, listed
from simreal_ros.data import sources
from simreal_ros.data.recording import AUTOMATIC, Recording, Selection
from simreal_ros.data.table.results import ResultTable
from simreal_ros.pushing import rig_file, slide
from simreal_ros.pushing.measurement import bag_pushes, recorded_slides
from simreal_ros.pushing.options import RunOptions
from simreal_ros.pushing.records.progress import join_parts
from simreal_ros.pushing.records.push import Push
from simreal_ros.pushing.records.recordings import run_bags
from simreal_ros.pushing.records.run_info import RunInfo
from simreal_ros.pushing.records.table import BoxTable, read_table, read_trial_table
from simreal_ros.pushing.rig import Rig

# Of so many steps from row to row, this fraction goes one way by chance in under 1 table of 1,000.
_FEWEST_STEPS, _ONE_WAY = 11, 0.95
_SHUFFLED = (
    "the rows are sorted by their results, and were taken in a random order: no drift or change "
    "can be seen, and the estimate is of their average"
)

_MOST_HELD = 200_000  # pushes; a longer table's are made afresh for each pass over them


@dataclass
class Source:
    """The pushes of a run, a bag or a table, with what is known of how they were made.

    Attributes:
        rig: The rig that they are taken to be of.
        pushes: In the order in which they were made.
        start: The saved calibration that a recorded run began from.
        notes: What was assumed or left out, for the user.
        info: The description of the run, where a bag has one.
        stamps: Each push's stamp in nanoseconds, where a bag gives them. 0 is unknown.
        policies: The policies that a table names.
        own_results: Whether a table gives every trial's result, and ``rig`` is only the default
            one.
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
    """Reads the pushes of a SOURCE, and measures them first if it has only poses.

    A table's rows are taken as trials of a frozen policy. A resumed run is read whole.

    Args:
        path: A run's folder, a bag or a table.
        rig: Overrides the source's own rig.
        selection: Which robot, body, columns or policy to read, where several could be meant.
        fallback: The rig of a source that names none. Without it, the default rig is used.
        judged: Whether the trials are read for a verdict, so that none may go missing. Then a table
            needs no speeds (see ``PushRows``), and a resumed run needs all its parts.

    Raises:
        InputError: The source cannot be read, is ambiguous, or holds no pushes and no poses.
    """
    kind = sources.kind_of(path)
    if kind == sources.BAG:
        if selection.policy:
            raise InputError(f"--policy chooses among a table's rows, and {path} is no table")
        default = fallback or Rig.load(RunOptions.rig)
        bags = run_bags(path)
        parts = [(bag.path, bag_pushes.read(bag, selection, rig, default)) for bag in bags]
        rig, pushes, notes, info, stamps = join_parts(parts, judged)
        return Source(rig, pushes, info.start if info else None, notes, info, stamps)
    if kind == sources.TABLE:
        return _of_table(path, read_table(path, selection, judged), rig, fallback)
    recording = sources.read(path, selection)
    return _of_table(path, BoxTable(recording, recording.notes), rig, fallback)


def read_trials(path: Path, rig: Rig | None, selection: Selection) -> Source | ResultTable:
    """Reads a SOURCE for a verdict: as ``read`` does, or as a table of any task's results."""
    if sources.kind_of(path) != sources.TABLE:
        return read(path, rig, selection, judged=True)
    table = read_trial_table(path, selection, rig_named=bool(rig))
    return table if isinstance(table, ResultTable) else _of_table(path, table, rig, None)


def _of_table(path: Path, table: BoxTable, rig: Rig | None, fallback: Rig | None) -> Source:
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
    pushes, reordered = (rows, []) if len(rows) > _MOST_HELD else _unsorted(list(rows))
    notes += reordered
    own_results = not named and rows.states_results
    return Source(rig, pushes, notes=notes, policies=rows.policies, own_results=own_results)


def _named_rig(names: list[str], fallback: Rig | None) -> Rig | None:
    """The bundled rig that a table names, or the ``fallback`` if it names that one or none."""
    if fallback and names in ([], [fallback.name]):
        return fallback
    return Rig.load(names[0]) if len(names) == 1 and names[0] in rig_file.bundled() else None


def _unsorted(pushes: list[Push]) -> tuple[list[Push], list[str]]:
    """Shuffles rows that are sorted by their results, which would look like a friction that drifts.

    Returns the pushes, and a note if their order is new.
    """
    slid = [(p.known_speed, p.distance) for p in pushes if p.known_speed and p.distance]
    if any(push.step > 1 for push in pushes) or not _is_sorted(*np.reshape(slid, (-1, 2)).T):
        return pushes, []
    return random.Random(0).sample(pushes, len(pushes)), [_SHUFFLED]


def _is_sorted(speeds: Floats, distances: Floats) -> bool:
    """By distance, by distance at each speed, or by friction.

    A sweep in wide steps has its distances in order too, but only because its speeds are.
    """
    faster, farther = np.diff(speeds), np.diff(distances)
    sweep = (faster * farther > 0).all() and (faster * faster[:1] > 0).all()
    by_distance = _go_one_way(farther) and (farther * farther.sum() >= 0).all()
    frictions = np.round(slide.friction_for(speeds, distances), 6)
    return not sweep and (
        by_distance or _go_one_way(farther[faster == 0]) or _go_one_way(np.diff(frictions))
    )


def _go_one_way(steps: Floats) -> bool:
    up, down = int((steps > 0).sum()), int((steps < 0).sum())
    return up + down >= _FEWEST_STEPS and max(up, down) >= _ONE_WAY * (up + down)
