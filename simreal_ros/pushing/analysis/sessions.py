"""Joins the recordings of several sittings into one sequence of trials, if they are one."""

import itertools
from collections.abc import Hashable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from simreal_ros.common import documents
from simreal_ros.common.documents import Document
from simreal_ros.common.errors import InputError
from simreal_ros.data.run_folder import RunFolder
from simreal_ros.pushing.backends import BACKENDS
from simreal_ros.pushing.measurement.source import Source
from simreal_ros.pushing.policies import catalog
from simreal_ros.pushing.records.run_info import RunInfo
from simreal_ros.pushing.rig import Rig

# MERGED Tells whether two recordings hold the same pushes: a copy, a replay's bag, or a run's
# MERGED table.

# A table has no stamps, and is known by its first trials. Tape readings at one target take few
# values, and could agree by chance, so those trials must differ among themselves.
_OPENING, _DISTINCT = 20, 5
_MOST_MARKS = 1000


def marks(source: Source) -> frozenset[Hashable]:
    """Two recordings that share a mark share pushes. Small enough to send between machines."""
    stamped = zip(source.stamps[:_MOST_MARKS], source.pushes, strict=False)
    found: set[Hashable] = {(stamp, p.distance) for stamp, p in stamped if stamp and p.distance}
    opening = tuple((p.known_speed, p.distance) for p in source.pushes[:_OPENING])
    return frozenset(found | {opening} if len(set(opening)) >= _DISTINCT else found)


def overlap(one: Source, other: Source) -> bool:
    """Also finds a part that was cut out of the other."""
    return bool(marks(one) & marks(other)) or _opens_within(one, other) or _opens_within(other, one)


def _opens_within(one: Source, other: Source) -> bool:
    ours, theirs = ([(p.target, p.distance) for p in source.pushes] for source in (one, other))
    opening = ours[:_OPENING]
    return len(set(opening)) >= _DISTINCT and any(
        theirs[index : index + len(opening)] == opening
        for index, trial in enumerate(theirs)
        if trial == opening[0]
    )


class Session(NamedTuple):
    path: Path
    source: Source


def join(sittings: Sequence[Session]) -> Source:
    """In the order given. Each trial's id and each note then names its recording."""
    first = sittings[0].source
    if len(sittings) == 1:
        return first
    for one, other in itertools.combinations(sittings, 2):
        if reason := _repetition(one, other) or _difference(one, other):
            raise InputError(f"{one.path} and {other.path} are not one sequence: {reason}")
    pushes = [
        replace(push, trial=f"{push.trial} of {path}")
        for path, source in sittings
        for push in source.pushes
    ]
    notes = [f"{path}: {note}" for path, source in sittings for note in source.notes]
    unnamed = [str(path) for path, source in sittings if not source.info]
    if unnamed:
        notes.append(
            f"taken to be of the same frozen policy, which they do not name: {', '.join(unnamed)}"
        )
    # No live gate judged this sequence, whatever its first run was.
    info = replace(first.info, gate=None) if first.info and not unnamed else None
    own_results = all(source.own_results for _, source in sittings)
    return Source(first.rig, pushes, first.start, notes, info, own_results=own_results)


def _repetition(one: Session, other: Session) -> str:
    if one.path.samefile(other.path) or overlap(one.source, other.source):
        return "they hold the same trials, which count only once"
    first, second = one.source.info, other.source.info
    if first and second and (first.backend, first.seed) == (second.backend, second.seed):
        backend = BACKENDS.get(first.backend)
        if not (backend and backend.real):
            return f"both simulate the seed {first.seed}, and so repeat each other's luck"
    return ""


def _difference(one: Session, other: Session) -> str:
    first, second = one.source.info, other.source.info
    policies = [*one.source.policies, *other.source.policies]
    if len(set(policies)) > 1:
        return f"they are of the policies {' and '.join(policies)}"
    if not (first and second):
        ours, theirs = one.source.rig.name, other.source.rig.name
        return "" if ours == theirs else f"they are of the rigs '{ours}' and '{theirs}'"
    if first.backend != second.backend:
        return f"they ran on the backends {first.backend} and {second.backend}"
    if sections := _changed_sections(first.rig, second.rig):
        return f"their rigs differ in '{sections[0]}'"
    if first.policy != second.policy:
        return f"they ran the policies {first.policy} and {second.policy}"
    if first.code and second.code and first.code.get("sha256") != second.code.get("sha256"):
        return f"the file of the policy {first.policy} was edited between them"
    if _frozen_state(one, first) != _frozen_state(other, second):
        return (
            "their policies had learnt from different pushes. To go on with a run's own, use "
            f"`simreal run --policy {one.path} --frozen`"
        )
    return ""


def _changed_sections(one: Rig, other: Rig) -> list[str]:
    """But for the simulated world, which may change as a real one does."""
    names = (one.document.keys() | other.document.keys()) - {"world"}
    return sorted(name for name in names if one.document.get(name) != other.document.get(name))


def _frozen_state(sitting: Session, info: RunInfo) -> tuple[list[float], Document | None]:
    """The weights and the calibration by which a run's frozen trials were played."""
    method = catalog.METHODS.get(info.policy)
    if not (method and method.learns):
        return [], None
    saved = info.trained or {}
    calibration = info.start or saved.get("calibration")
    if not all(push.frozen for push in sitting.source.pushes):
        file = RunFolder(sitting.path).policy
        if not file.is_file():
            raise InputError(
                f"{sitting.path}: its policy learnt during the run, and {file} is not there to "
                "say what. Name the run's own folder"
            )
        saved = documents.load(file)
        calibration = saved.get("calibration")
    return saved.get("weights", []), calibration and calibration.get("model")
