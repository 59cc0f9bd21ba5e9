"""Reads a bag as a ``Recording``: the poses, joints and IMU on its topics, all on one clock."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from simreal_ros.common.errors import InputError, listed
from simreal_ros.data.bag import commands, duplicates
from simreal_ros.data.bag.commands import CommandTopics
from simreal_ros.data.bag.imu import IMU, ImuTopic
from simreal_ros.data.bag.joints import JointTopics, holds_states, measured
from simreal_ros.data.bag.poses import PoseTopics, body_names, holds_poses
from simreal_ros.data.bag.reader import BagReader
from simreal_ros.data.bag.twists import TWISTS
from simreal_ros.data.clocks import ARRIVAL, STAMP, BagClock
from simreal_ros.data.recording import Recording, Selection, Trial
from simreal_ros.data.run_folder import RunFolder


class BagTopics(NamedTuple):
    """The collectors of all that a recording holds."""

    poses: PoseTopics
    joints: JointTopics
    commands: CommandTopics
    imu: ImuTopic


def read_bag(path: Path, selection: Selection) -> Recording:
    """Reads all the selected bodies and joints of a bag, as one trial.

    The folder of a resumed run gives a trial for each of its parts that has any.
    """
    parts = RunFolder.holding(path.parent if path.is_file() else path).parts
    if not parts[1:] or not path.samefile(parts[0].path):
        recording = _read_one(BagReader(path), selection)
        if parts[1:]:
            recording.notes.append(
                f"this is one of the {len(parts)} parts of a run: for all, give {parts[0].path}"
            )
        return recording
    whole = Recording()
    for number, part in enumerate(parts, 1):
        bag = BagReader(part.bag) if part.is_recorded else None
        if bag and any(holds_poses(c) or holds_states(c, selection) for c in bag.channels()):
            one = _read_one(bag, selection)
            whole.trials.append(replace(one.trials[0], name=number))
            whole.notes += [f"part {number}: {note}" for note in one.notes]
            whole.hint = whole.hint or one.hint
        else:
            whole.notes.append(f"part {number} holds no poses and no joint states")
    if not whole.trials:
        raise InputError(f"no part of the run in {path} holds poses or joint states")
    return whole


def _read_one(bag: BagReader, selection: Selection) -> Recording:
    check_selection(bag, selection)
    topics, repeated = duplicates.read_once(bag, lambda: collectors(bag, selection))
    return assemble(bag, selection, topics, repeated)[0]


def check_selection(bag: BagReader, selection: Selection) -> None:
    """Raises an InputError if it names a table's columns, or a topic that cannot be read."""
    for name, given in selection.columns.items():
        if name.rpartition(".")[2] != "command" and (name != "t" or given not in (STAMP, ARRIVAL)):
            raise InputError(
                f"{bag.path} is a bag, and --column is for tables, but for t={STAMP}, t={ARRIVAL}, "
                "command=TOPIC and JOINT.command=TOPIC[INDEX]: use --topic or --frame"
            )
    usable = [
        c for c in bag.channels() if holds_poses(c) or c.type in (*commands.TYPES, IMU, *TWISTS)
    ]
    for name in filter(None, (*selection.topics, selection.columns.get("command"))):
        one = Selection(selection.namespace, (name,))
        if not any(one.names(channel.topic) for channel in usable):
            kinds = [channel.type for channel in bag.channels() if one.names(channel.topic)]
            fault = f"is a {kinds[0]}, which holds no poses or joints" if kinds else "is not in it"
            raise InputError(
                f"{bag.path}: the topic {name} {fault}. "
                f"Those that hold some: {listed(sorted({c.topic for c in usable}), 40) or 'none'}"
            )


def collectors(
    bag: BagReader, selection: Selection, pose_topics: type[PoseTopics] = PoseTopics
) -> BagTopics:
    """Empty collectors for the selected topics. A task may give its own kind of ``pose_topics``."""
    joints = JointTopics(bag, selection)
    # Beside joint states, TF mostly holds the robot's own links.
    poses = pose_topics(bag, selection, tf=not joints.channels)
    return BagTopics(poses, joints, CommandTopics(bag, selection), ImuTopic(bag, selection))


def assemble(
    bag: BagReader, selection: Selection, topics: BagTopics, notes: list[str], raw: bool = False
) -> tuple[Recording, BagClock]:
    """Puts what the collectors hold on one clock.

    Args:
        bag: The bag whose messages they were given.
        selection: What they were made for.
        topics: The collectors.
        notes: What was noted while the messages were read.
        raw: Whether to take the joints' states as they are, without commands: for a task that
            recorded the bag itself, and knows those.

    Returns:
        A recording of one trial, and its clock, by which a task can place its own events.

    Raises:
        InputError: There are no poses and no joint states, or something is ambiguous: a body, a
            joint, its commands, or their clock.
    """
    poses = topics.poses
    sources, states = list(poses.sources().values()), topics.joints.streams(mend=not raw)
    if not (streams := list(states.values()) or poses.streams()):
        raise InputError(f"{bag.path} holds no poses and no joint states. {bag.contents()}")
    clock = BagClock(streams, selection.columns.get("t"))
    if states and not raw:
        for samples in states.values():
            clock.synchronise(samples)
        for samples in poses.streams():
            clock.synchronise(samples, coarse=True)
    bodies = {
        name: body
        for name, source in zip(body_names(sources), sources, strict=True)
        if len((body := poses.poses(source, clock)).times)
    }
    joints = {
        name: joint
        for name, samples in states.items()
        if len((joint := measured(samples, clock, retime=not raw)).position.times)
    }
    if not raw:
        joints = topics.commands.attach(joints, clock)
    channels = topics.imu.signals(clock) | topics.commands.twists.signals(clock)
    trial = Trial(1, bodies, joints, channels=channels)
    own = dict.fromkeys(note for collector in topics for note in collector.notes)
    notes = [*bag.warnings, *notes, *own, *clock.notes]
    if poses.assumed and bodies:
        notes.append(f"poses are read as with {' '.join(poses.sources())}")
    lacking = not raw and any(joint.command is None for joint in joints.values())
    return Recording([trial], notes, hint=topics.commands.hint() if lacking else ""), clock
