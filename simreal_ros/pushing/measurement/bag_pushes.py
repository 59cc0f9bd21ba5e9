"""Reads the pushes of a bag: those that a meter recorded, or else those that its poses show."""

import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from simreal_ros.common.errors import InputError
from simreal_ros.common.transforms import NotAtThatTime, NoTransform, Transform
from simreal_ros.data import key_values
from simreal_ros.data.bag import decoding, poses, series, tf
from simreal_ros.data.bag.reader import BagReader
from simreal_ros.data.bag.storage import Channel, Message
from simreal_ros.data.recording import Selection
from simreal_ros.pushing.measurement import recorded_slides
from simreal_ros.pushing.measurement.meter import Meter
from simreal_ros.pushing.records import repeats
from simreal_ros.pushing.records.lane_frame import LaneFrame
from simreal_ros.pushing.records.progress import BagPushes
from simreal_ros.pushing.records.push import Push, PushOutcome, Strike, with_last_trial_ended
from simreal_ros.pushing.records.recordings import read_box
from simreal_ros.pushing.records.run_info import RunInfo
from simreal_ros.pushing.rig import LANE_FRAME, Rig
from simreal_ros.pushing.task import yaw_of

_TYPES = {
    "run": decoding.TEXT,
    "push": decoding.DIAGNOSTICS,
    "strike": decoding.DIAGNOSTICS,
    poses.BOX: poses.POSE_STAMPED,
}

_Stamped = list[tuple[Push, int]]


class SeveralRobots(InputError):
    """A bag holds the pushes of several robots, in these ``namespaces``, and none was chosen."""

    namespaces: Sequence[str] = ()


def read(bag: BagReader, selection: Selection, rig: Rig | None, fallback: Rig) -> BagPushes:
    """Reads one robot's pushes from one bag, each push once.

    Recorded pushes are taken as they are. Without any, strikes and poses go through a meter.
    Without strikes either, the free slides among the poses are measured.

    Args:
        bag: The open bag.
        selection: The robot's namespace, or a body. One that is named, other than ``box/pose``, is
            measured even where pushes were recorded.
        rig: Overrides the bag's own rig. If its targets differ in size, hits are judged anew.
        fallback: The rig of a bag that names none.

    Raises:
        SeveralRobots: The selection leaves open which robot is meant.
        InputError: There are no pushes and no run, or the pushes cannot be in SI units.
    """
    recorded = list(
        bag.messages(lambda channel: _namespace_and_role(channel)[1] in ("run", "push"))
    )
    series.check_selection(bag, selection)
    named = [
        _namespace_and_role(c)
        for c in bag.channels()
        if selection.names(c.topic) and poses.holds_poses(c)
    ]
    other_body = selection.frames or len(named) > 1 or (named and not named[0][1])
    roles = {} if other_body else _robot(bag, named[0][0] if named else selection.namespace)
    notes: list[str] = []
    stamped, info = _recorded([m for m in recorded if m.channel in roles], bag, notes)
    rig = rig or (info.rig if info else fallback)
    if "push" in roles.values():
        if not info:
            _check(stamped, rig, bag)
    elif info or {"strike", poses.BOX} <= set(roles.values()):
        stamped = _once(_metered(bag, roles, rig, notes), notes)
        _check(stamped, rig, bag)
    else:
        stamped = [(push, 0) for push in _unannounced(bag, selection, rig, notes)]
    pushes, stamps = [push for push, _ in stamped], [stamp for _, stamp in stamped]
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
    return BagPushes(rig, pushes, list(dict.fromkeys([*bag.warnings, *notes])), info, stamps)


def _check(stamped: _Stamped, rig: Rig, bag: BagReader) -> None:
    recorded_slides.check_pushes([p for p, _ in stamped], rig, str(bag.path), units_stated=False)


def _once(stamped: _Stamped, notes: list[str]) -> _Stamped:
    """Drops the repeated pushes, and says so in ``notes``."""
    kept = repeats.once(stamped)
    if again := len(stamped) - len(kept):
        notes.append(f"{again} pushes left out as a replay of earlier ones")
    return kept


def _hit_size(rig: Rig) -> tuple[float, float]:
    return rig.targets.tolerance, rig.targets.half_width


def _namespace_and_role(channel: Channel) -> tuple[str, str]:
    """The namespace and role of a topic of this package's. For any other, both are empty."""
    for role, kind in _TYPES.items():
        if channel.type == kind and channel.topic.endswith(f"/{role}"):
            return channel.topic.removesuffix(role).strip("/"), role
    return "", ""


def _robot(bag: BagReader, wanted: str | None) -> dict[Channel, str]:
    """The role of each of one robot's topics."""
    robots: defaultdict[str, dict[Channel, str]] = defaultdict(dict)
    for channel in bag.channels():
        namespace, role = _namespace_and_role(channel)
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
) -> tuple[_Stamped, RunInfo | None]:
    """The pushes, and the run that they belong to. Anyone may have published on either topic."""
    pushes: _Stamped = []
    runs: list[str] = []
    # A latched message reaches a recorder again when it reconnects.
    for message in {message.data: message for message in messages}.values():
        try:
            decoded = decoding.decode(message)
            if message.channel.type == decoding.TEXT:
                runs.append(_description(decoded.data))
            else:
                push = key_values.to_record(Push, decoding.pairs(decoded))
                pushes.append((push, decoding.stamp(decoded)))
        except InputError as error:
            notes.append(f"left out a message on {message.topic}: {error}")
    pushes = _once(pushes, notes)
    if not runs:
        return pushes, None
    if len(runs) > 1:
        if len({(push.trial, push.step) for push, _ in pushes}) < len(pushes):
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


def _metered(bag: BagReader, roles: dict[Channel, str], rig: Rig, notes: list[str]) -> _Stamped:
    """Does the meter's work on a run that was recorded without its pushes."""
    meter, refused = Meter(rig, unannounced=False), []
    pushes: _Stamped = []
    unconnected: set[str] = set()
    lane = LaneFrame(rig, tf.lookup_in(bag, _namespace(roles)))
    heard = [channel for channel, role in roles.items() if role in ("strike", poses.BOX)]
    for message, decoded in bag.decoded(heard):
        stamp = decoding.stamp(decoded) or message.time_ns
        try:
            if roles[message.channel] == "strike":
                strike = key_values.to_record(Strike, decoding.pairs(decoded))
                finished = meter.announce(strike, stamp)
            else:
                (x, y, _), orientation = _in_lane(lane, decoded, stamp, unconnected)
                finished = meter.see(stamp, x, y, yaw_of(*orientation))
            pushes += [(push, meter.last_seen or stamp) for push in finished]
        except InputError as error:
            refused.append(f"{message.topic}: {error}")
    notes += [
        f"the bag's TF does not connect '{frame}' to '{LANE_FRAME}', so they are taken as one"
        for frame in sorted(unconnected)
    ]
    if refused:
        notes.append(f"left out {len(refused)} messages, the first on {refused[0]}")
    return pushes


def _in_lane(lane: LaneFrame, message: Any, stamp: int, unconnected: set[str]) -> Transform:
    """The box's pose in the lane. A frame that TF does not link to it goes into ``unconnected``."""
    try:
        return lane.box(message, stamp)
    except NotAtThatTime:
        raise
    except NoTransform:
        unconnected.add(message.header.frame_id)
        return Transform.of(message.pose.position, message.pose.orientation)


def _namespace(roles: dict[Channel, str]) -> str:
    return next((_namespace_and_role(channel)[0] for channel in roles), "")


def _unannounced(bag: BagReader, selection: Selection, rig: Rig, notes: list[str]) -> list[Push]:
    """The free slides among whatever the box did."""
    slides = recorded_slides.find(read_box(bag, selection), rig, str(bag.path))
    notes += slides.notes
    return [p for p in slides.pushes if p.outcome is PushOutcome.STOPPED and p.launch_speed]
