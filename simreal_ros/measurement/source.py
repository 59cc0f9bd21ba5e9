"""Reads the pushes of any SOURCE: a run's folder, a bag, or a table."""

import posixpath
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from simreal_ros.config.documents import Document
from simreal_ros.config.options import RunOptions
from simreal_ros.config.rig import Rig
from simreal_ros.errors import InputError
from simreal_ros.measurement import recorded_slides
from simreal_ros.measurement.meter import Meter
from simreal_ros.records import bag_decoding, bag_reader, key_values, tables
from simreal_ros.records.bag_reader import BagReader
from simreal_ros.records.bag_storage import Message
from simreal_ros.records.push import Push, Strike, with_last_trial_ended
from simreal_ros.records.run_info import RunInfo
from simreal_ros.records.selection import AUTOMATIC, Selection

_TYPES = {
    "run": bag_decoding.TEXT,
    "push": bag_decoding.DIAGNOSTICS,
    "strike": bag_decoding.DIAGNOSTICS,
    "box/pose": bag_decoding.POSE,
}


@dataclass
class Source:
    """``start`` is the calibration that a recorded run began from. ``notes`` is for the user."""

    rig: Rig
    pushes: list[Push] = field(default_factory=list)
    start: Document | None = None
    notes: list[str] = field(default_factory=list)
    info: RunInfo | None = None


class SeveralRobots(InputError):
    namespaces: Sequence[str] = ()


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
        return _read_bag(BagReader(path), rig, selection.namespace, fallback)
    table, rig = tables.read(path, judged), rig or fallback or Rig.load(RunOptions.rig)
    source = Source(rig, [_as_trial(push, rig) if push.target else push for push in table.pushes])
    for trial, detections in table.slides.items():
        source.pushes.append(recorded_slides.measure(trial, detections, source.rig))
    if judged and (repeated := len(table.pushes) - len({push.trial for push in table.pushes})):
        source.notes.append(f"{repeated} rows repeat a trial's id, and each counts as a trial")
    if table.blank:
        source.notes.append(
            f"{len(table.blank)} left out for a missing value: line {listed(table.blank)}"
        )
    return source


def _as_trial(push: Push, rig: Rig) -> Push:
    return replace(push, success=push.is_hit(rig.targets), frozen=True)


def listed(items: Sequence[object]) -> str:
    """The first few of ``items``, for a message."""
    return ", ".join(map(str, items[:10])) + (", ..." if len(items) > 10 else "")


def _read_bag(
    bag: BagReader, rig: Rig | None, namespace: str | None, fallback: Rig | None
) -> Source:
    # By namespace, then by role. Poses are only noted here: they are many, and seldom needed.
    found: defaultdict[str, defaultdict[str, list[Message]]] = defaultdict(
        lambda: defaultdict(list)
    )
    for message in bag.messages():
        if place := _place(message):
            kept = found[place[0]][place[1]]
            if place[1] in ("run", "push") or not kept:
                kept.append(message)
    namespace = _choose_namespace(
        bag, [n for n in found if found[n].keys() - {"strike"}], namespace
    )
    topics = found[namespace]

    runs = {bag_decoding.text(message) for message in topics["run"]}
    if len(runs) > 1:
        raise InputError(
            f"{bag.path} holds {len(runs)} runs in one namespace: record each on its own"
        )
    info = RunInfo.from_json(runs.pop(), f"the 'run' topic of {bag.path}") if runs else None
    rig = rig or (info.rig if info else fallback or Rig.load(RunOptions.rig))
    source = Source(rig, [], info.start if info else None, list(bag.warnings), info)

    # A latched push reaches a recorder again when it reconnects.
    for message in {message.data: message for message in topics["push"]}.values():
        try:
            source.pushes.append(key_values.to_record(Push, bag_decoding.pairs(message)))
        except InputError as error:
            source.notes.append(f"left out a message on {message.topic}: {error}")
    if not topics["push"] and topics["box/pose"]:
        _measure_poses(bag, namespace, source, announced=bool(topics["strike"] or info))
    if not source.pushes and not info:
        raise _no_pushes(bag)
    source.pushes = with_last_trial_ended(source.pushes)
    if info and _hit_size(rig) != _hit_size(info.rig):
        source.pushes = [
            push if push.success is None else replace(push, success=push.is_hit(rig.targets))
            for push in source.pushes
        ]
    return source


def _hit_size(rig: Rig) -> tuple[float, float]:
    return rig.targets.tolerance, rig.targets.half_width


def _measure_poses(bag: BagReader, namespace: str, source: Source, announced: bool) -> None:
    """Does the meter's work on a bag that was recorded without its pushes."""
    meter, refused = Meter(source.rig, unannounced=not announced), []
    for message in bag.messages():
        place = _place(message)
        try:
            if place == (namespace, "box/pose"):
                source.pushes += meter.see(*bag_decoding.pose(message))
            elif place == (namespace, "strike"):
                strike = key_values.to_record(Strike, bag_decoding.pairs(message))
                source.pushes += meter.announce(strike, bag_decoding.stamp(message))
        except InputError as error:
            refused.append(f"{message.topic}: {error}")
    if refused:
        source.notes.append(f"left out {len(refused)} messages, the first on {refused[0]}")


def _place(message: Message) -> tuple[str, str] | None:
    """The namespace and role of a message's topic, if it is one that pushes are read from."""
    topic = posixpath.join("/", message.topic)
    for role, kind in _TYPES.items():
        if message.type == kind and topic.endswith(f"/{role}"):
            return topic.removesuffix(role).strip("/"), role
    return None


def _choose_namespace(bag: BagReader, present: list[str], wanted: str | None) -> str:
    if not present:
        raise _no_pushes(bag)
    names = ", ".join(f"/{name}" for name in sorted(present))
    if wanted is None and len(present) > 1:
        error = SeveralRobots(
            f"{bag.path} holds several robots ({names}): choose one with --namespace"
        )
        error.namespaces = sorted(present)
        raise error
    if wanted is not None and wanted.strip("/") not in present:
        raise InputError(f"{bag.path} has no pushes in the namespace {wanted}. It has: {names}")
    return present[0] if wanted is None else wanted.strip("/")


def _no_pushes(bag: BagReader) -> InputError:
    held = ", ".join(f"{topic} ({count})" for topic, count in sorted(bag.counts.items()))
    return InputError(
        f"{bag.path} holds no pushes: none on a 'push' topic, and no slide on 'box/pose'. "
        + (f"Its {bag.counts.total()} messages are on: {held}" if held else "It has no messages")
        + "".join(f". {warning}" for warning in bag.warnings)
    )
