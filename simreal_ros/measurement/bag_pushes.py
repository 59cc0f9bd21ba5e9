"""Reads the pushes of a bag: those that a meter recorded, or else those that its poses show."""

import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from simreal_ros.config.rig import Rig
from simreal_ros.errors import InputError
from simreal_ros.measurement import plausibility, recorded_slides
from simreal_ros.measurement.meter import Meter
from simreal_ros.records import bag_decoding, bag_poses, bag_series, key_values
from simreal_ros.records.bag_reader import BagReader
from simreal_ros.records.bag_storage import Channel, Message
from simreal_ros.records.push import Outcome, Push, Strike, with_last_trial_ended
from simreal_ros.records.run_info import RunInfo
from simreal_ros.records.selection import Selection
from simreal_ros.task.pose import yaw_of

_TYPES = {
    "run": bag_decoding.TEXT,
    "push": bag_decoding.DIAGNOSTICS,
    "strike": bag_decoding.DIAGNOSTICS,
    bag_poses.BOX: "geometry_msgs/msg/PoseStamped",
}


class SeveralRobots(InputError):
    namespaces: Sequence[str] = ()


class BagPushes(NamedTuple):
    rig: Rig
    pushes: list[Push]
    notes: list[str]
    info: RunInfo | None


def read(bag: BagReader, selection: Selection, rig: Rig | None, fallback: Rig) -> BagPushes:
    """Without ``rig``, the bag's own is used, or else the ``fallback``.

    A body that is named, other than ``box/pose``, is measured even where pushes were recorded.
    """
    recorded = list(bag.messages(lambda channel: _place(channel)[1] in ("run", "push")))
    bag_series.check_topics(bag, selection)
    named = [
        _place(c) for c in bag.channels() if selection.names(c.topic) and bag_poses.holds_poses(c)
    ]
    other_body = selection.frames or len(named) > 1 or (named and not named[0][1])
    roles = {} if other_body else _robot(bag, named[0][0] if named else selection.namespace)
    notes: list[str] = []
    pushes, info = _recorded([m for m in recorded if m.channel in roles], bag, notes)
    rig = rig or (info.rig if info else fallback)
    if "push" in roles.values():
        if not info:
            plausibility.check_pushes(pushes, rig, str(bag.path), units_stated=False)
    elif info or {"strike", bag_poses.BOX} <= set(roles.values()):
        pushes = _metered(bag, roles, rig, notes)
    else:
        pushes = _unannounced(bag, selection, rig, notes)
    if not pushes and not info:
        raise InputError(
            f"{bag.path} holds no pushes. {bag.contents()}" + "".join(f". Note: {n}" for n in notes)
        )
    pushes = with_last_trial_ended(pushes)
    if info and _hit_size(rig) != _hit_size(info.rig):
        pushes = [
            push if push.success is None else replace(push, success=push.is_hit(rig.targets))
            for push in pushes
        ]
    return BagPushes(rig, pushes, list(dict.fromkeys([*bag.warnings, *notes])), info)


def _hit_size(rig: Rig) -> tuple[float, float]:
    return rig.targets.tolerance, rig.targets.half_width


def _place(channel: Channel) -> tuple[str, str]:
    """The namespace and role of a topic of this package's. For any other, both are empty."""
    for role, kind in _TYPES.items():
        if channel.type == kind and channel.topic.endswith(f"/{role}"):
            return channel.topic.removesuffix(role).strip("/"), role
    return "", ""


def _robot(bag: BagReader, wanted: str | None) -> dict[Channel, str]:
    """The role of each of one robot's topics."""
    robots: defaultdict[str, dict[Channel, str]] = defaultdict(dict)
    for channel in bag.channels():
        namespace, role = _place(channel)
        if role:
            robots[namespace][channel] = role
    present = sorted(name for name, roles in robots.items() if set(roles.values()) - {"strike"})
    names = ", ".join(f"/{name}" for name in present)
    if wanted is None and len(present) > 1:
        error = SeveralRobots(
            f"{bag.path} holds several robots ({names}): choose one with --namespace"
        )
        error.namespaces = present
        raise error
    if wanted is None:
        return robots[present[0]] if present else {}
    if present and not any(Selection(wanted).covers(c.topic) for c in bag.channels()):
        raise InputError(f"{bag.path} has no pushes in the namespace {wanted}. It has: {names}")
    return robots[wanted.strip("/")]


def _recorded(
    messages: list[Message], bag: BagReader, notes: list[str]
) -> tuple[list[Push], RunInfo | None]:
    """The pushes, and the run that they belong to. Anyone may have published on either topic."""
    pushes: list[Push] = []
    runs: list[str] = []
    # A latched message reaches a recorder again when it reconnects.
    for message in {message.data: message for message in messages}.values():
        try:
            decoded = bag_decoding.decode(message)
            if message.channel.type == bag_decoding.TEXT:
                runs.append(_description(decoded.data))
            else:
                pushes.append(key_values.to_record(Push, bag_decoding.pairs(decoded)))
        except InputError as error:
            notes.append(f"left out a message on {message.topic}: {error}")
    if not runs:
        return pushes, None
    if len(runs) > 1:
        if len({(push.trial, push.step) for push in pushes}) < len(pushes):
            raise InputError(
                f"{bag.path} holds {len(runs)} runs in one namespace: record each on its own"
            )
        notes.append(f"{len(runs)} runs are described, but only one made pushes: the first is used")
    return pushes, RunInfo.from_json(runs[0], f"the 'run' topic of {bag.path}")


def _description(text: str) -> str:
    """Refuses text that does not even claim to describe a run."""
    try:
        claims = {"format", "version", "rig"} <= json.loads(text).keys()
    except (ValueError, AttributeError, RecursionError):
        claims = False
    if not claims:
        raise InputError(f"{text[:40]!r} is not a description of a run")
    return text


def _metered(bag: BagReader, roles: dict[Channel, str], rig: Rig, notes: list[str]) -> list[Push]:
    """Does the meter's work on a run that was recorded without its pushes."""
    meter, pushes, refused = Meter(rig, unannounced=False), [], []
    heard = [channel for channel, role in roles.items() if role in ("strike", bag_poses.BOX)]
    for message, decoded in bag.decoded(heard):
        stamp = bag_decoding.stamp(decoded) or message.time_ns
        try:
            if roles[message.channel] == "strike":
                strike = key_values.to_record(Strike, bag_decoding.pairs(decoded))
                pushes += meter.announce(strike, stamp)
            else:
                place, turn = decoded.pose.position, decoded.pose.orientation
                pushes += meter.see(stamp, place.x, place.y, yaw_of(turn.x, turn.y, turn.z, turn.w))
        except InputError as error:
            refused.append(f"{message.topic}: {error}")
    if refused:
        notes.append(f"left out {len(refused)} messages, the first on {refused[0]}")
    plausibility.check_pushes(pushes, rig, str(bag.path), units_stated=False)
    return pushes


def _unannounced(bag: BagReader, selection: Selection, rig: Rig, notes: list[str]) -> list[Push]:
    """The free slides among whatever the box did."""
    slides = recorded_slides.find(bag_series.read_box(bag, selection), rig, str(bag.path))
    notes += slides.notes
    return [p for p in slides.pushes if p.outcome is Outcome.STOPPED and p.launch_speed]
