"""Joins the recordings of several sessions into one sequence of trials, if they are one."""

import itertools
import shlex
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from simreal_ros.common import documents
from simreal_ros.common.documents import Document
from simreal_ros.common.errors import InputError
from simreal_ros.data.recording import Selection
from simreal_ros.data.run_folder import RunFolder
from simreal_ros.data.table.results import ResultTable
from simreal_ros.evaluation.result_tables import check_one_policy
from simreal_ros.pushing.backends import BACKENDS
from simreal_ros.pushing.measurement import source
from simreal_ros.pushing.measurement.source import Source
from simreal_ros.pushing.policies import catalog
from simreal_ros.pushing.records import repeats
from simreal_ros.pushing.records.run_info import RunInfo
from simreal_ros.pushing.rig import Rig


class Session(NamedTuple):
    """The pushes of one recording, and where they were read from."""

    path: Path
    source: Source


def as_sessions(
    paths: Sequence[Path],
    found: Sequence[Source | ResultTable],
    rig: Rig | None,
    selection: Selection,
) -> list[Session]:
    """Makes sessions of what was ``found`` at the paths, reading one again where need be.

    Beside pushes, every table is one of pushes. What names no rig is judged by a run's, unless
    ``rig`` is given. Raises an InputError if a table holds several policies.
    """
    runs = (one.rig for one in found if isinstance(one, Source) and one.info)
    shared, sessions = None if rig else next(runs, None), []
    for path, one in zip(paths, found, strict=True):
        if isinstance(one, ResultTable) or (shared and not one.info):
            one = source.read(path, rig, selection, shared, judged=True)
        check_one_policy(path, one.policies)
        sessions.append(Session(path, one))
    return sessions


def join(sessions: Sequence[Session]) -> Source:
    """Joins sessions in the order given. Each trial's id and each note then names its recording.

    Raises:
        InputError: Two of them hold the same trials, or differ in their rig, backend or frozen
            policy.
    """
    first = sessions[0].source
    if len(sessions) == 1:
        return first
    for one, other in itertools.combinations(sessions, 2):
        if reason := _repetition(one, other) or _difference(one, other):
            raise InputError(f"{one.path} and {other.path} are not one sequence: {reason}")
    pushes = [
        replace(push, trial=f"{push.trial} of {path}")
        for path, one in sessions
        for push in one.pushes
    ]
    notes = [f"{path}: {note}" for path, one in sessions for note in one.notes]
    unnamed = [str(path) for path, one in sessions if not one.info]
    if unnamed:
        notes.append(
            f"taken to be of the same frozen policy, which they do not name: {', '.join(unnamed)}"
        )
    # No live gate judged this sequence, whatever its first run was.
    info = replace(first.info, gate=None) if first.info and not unnamed else None
    own_results = all(one.own_results for _, one in sessions)
    return Source(first.rig, pushes, first.start, notes, info, own_results=own_results)


def _repetition(one: Session, other: Session) -> str:
    """Why the two are not independent evidence. Empty if they are."""
    if one.path.samefile(other.path) or _overlap(one.source, other.source):
        return "they hold the same trials, which count only once"
    first, second = one.source.info, other.source.info
    if first and second and (first.backend, first.seed) == (second.backend, second.seed):
        backend = BACKENDS.get(first.backend)
        if not (backend and backend.real):
            return f"both simulate the seed {first.seed}, and so repeat each other's luck"
    return ""


def _overlap(one: Source, other: Source) -> bool:
    ours, theirs = (repeats.fingerprints(each.pushes, each.stamps) for each in (one, other))
    return (
        bool(ours & theirs)
        or repeats.opens_within(one.pushes, other.pushes)
        or repeats.opens_within(other.pushes, one.pushes)
    )


def _difference(one: Session, other: Session) -> str:
    """Why the two are not trials of one frozen policy on one robot. Empty if they are."""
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
            f"`simreal run --policy {shlex.quote(str(one.path))} --frozen`"
        )
    return ""


def _changed_sections(one: Rig, other: Rig) -> list[str]:
    """The sections in which two rigs differ. A simulated world may change, as a real one does."""
    names = (one.document.keys() | other.document.keys()) - {"world"}
    return sorted(name for name in names if one.document.get(name) != other.document.get(name))


def _frozen_state(session: Session, info: RunInfo) -> tuple[list[float], Document | None]:
    """The weights and the calibration by which a run's frozen trials were played."""
    method = catalog.METHODS.get(info.policy)
    if not (method and method.learns):
        return [], None
    saved = info.trained or {}
    calibration = info.start or saved.get("calibration")
    if not all(push.frozen for push in session.source.pushes):
        file = RunFolder(session.path).policy
        if not file.is_file():
            raise InputError(
                f"{session.path}: its policy learnt during the run, and {file} is not there to "
                "say what. Name the run's own folder"
            )
        saved = documents.load(file)
        calibration = saved.get("calibration")
    return saved.get("weights", []), calibration and calibration.get("model")
