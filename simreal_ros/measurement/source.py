"""Reads the pushes of any SOURCE: a run's folder, a bag, or a table."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from simreal_ros.config.documents import Document
from simreal_ros.config.options import RunOptions
from simreal_ros.config.rig import Rig
from simreal_ros.errors import InputError, listed
from simreal_ros.measurement import bag_pushes, recorded_slides
from simreal_ros.records import bag_reader, recordings, tables
from simreal_ros.records.bag_reader import BagReader
from simreal_ros.records.push import Push
from simreal_ros.records.run_info import RunInfo
from simreal_ros.records.selection import AUTOMATIC, Selection


@dataclass
class Source:
    """``start`` is the calibration that a recorded run began from. ``notes`` is for the user."""

    rig: Rig
    pushes: list[Push] = field(default_factory=list)
    start: Document | None = None
    notes: list[str] = field(default_factory=list)
    info: RunInfo | None = None


def read(
    path: Path,
    rig: Rig | None = None,
    selection: Selection = AUTOMATIC,
    fallback: Rig | None = None,
    judged: bool = False,
) -> Source:
    """Without ``rig``, a bag's own is used, or else the ``fallback``, or else the default one.

    A table's rows are taken as trials of a frozen policy. ``judged`` is described with ``tables``.
    """
    if not path.exists():
        raise InputError(f"{path} does not exist")
    if bag_reader.is_bag(path):
        default = fallback or Rig.load(RunOptions.rig)
        rig, pushes, notes, info = bag_pushes.read(BagReader(path), selection, rig, default)
        return Source(rig, pushes, info.start if info else None, notes, info)
    table, rig = tables.read(path, judged), rig or fallback or Rig.load(RunOptions.rig)
    source = Source(rig, [_as_trial(push, rig) if push.target else push for push in table.pushes])
    if table.slides:
        slides = recorded_slides.find(recordings.read(path, selection), rig, str(path))
        source.pushes, source.notes = slides.pushes, slides.notes
    if judged and (repeated := len(table.pushes) - len({push.trial for push in table.pushes})):
        source.notes.append(f"{repeated} rows repeat a trial's id, and each counts as a trial")
    if table.blank:
        source.notes.append(
            f"{len(table.blank)} left out for a missing value: line {listed(table.blank)}"
        )
    return source


def _as_trial(push: Push, rig: Rig) -> Push:
    return replace(push, success=push.is_hit(rig.targets), frozen=True)
