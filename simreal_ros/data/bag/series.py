"""Reads a bag as a ``Recording``: the poses and joints on its topics, all on one clock."""

from pathlib import Path

from simreal_ros.common.errors import InputError, listed
from simreal_ros.data.bag import duplicates
from simreal_ros.data.bag.joints import JointTopics, holds_joints
from simreal_ros.data.bag.poses import PoseTopics, body_names, holds_poses
from simreal_ros.data.bag.reader import BagReader
from simreal_ros.data.clocks import BagClock
from simreal_ros.data.recording import Recording, Selection, Trial


def read_bag(path: Path, selection: Selection) -> Recording:
    """Reads all the selected bodies and joints of a bag, as one trial."""
    bag = BagReader(path)
    check_selection(bag, selection)
    (poses, joints), repeated = duplicates.read_once(bag, lambda: collectors(bag, selection))
    return assemble(bag, poses, joints, repeated)[0]


def check_selection(bag: BagReader, selection: Selection) -> None:
    """Raises an InputError if it names columns, or a topic that holds no poses or joints."""
    if selection.columns:
        raise InputError(f"{bag.path} is a bag, and --column is for tables: use --topic or --frame")
    usable = [c for c in bag.channels() if holds_poses(c) or holds_joints(c)]
    for name in selection.topics:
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
) -> tuple[PoseTopics, JointTopics]:
    """Empty collectors for the selected topics. A task may give its own kind of ``pose_topics``."""
    joints = JointTopics(bag, selection)
    # Beside joint states, TF mostly holds the robot's own links.
    return pose_topics(bag, selection, tf=not joints.channels), joints


def assemble(
    bag: BagReader, poses: PoseTopics, joints: JointTopics, notes: list[str], retime: bool = True
) -> tuple[Recording, BagClock]:
    """Puts what the collectors hold on one clock.

    Args:
        bag: The bag whose messages they were given.
        poses: The collector of poses.
        joints: The collector of joint states and commands.
        notes: What was noted while the messages were read.
        retime: Whether to replace joint states' stamps that the motion shows to be unsound.

    Returns:
        A recording of one trial, and its clock, by which a task can place its own events.

    Raises:
        InputError: There are no poses and no joint states, or a body or joint is ambiguous.
    """
    sources = list(poses.sources().values())
    if not (streams := joints.streams() or poses.streams()):
        raise InputError(f"{bag.path} holds no poses and no joint states. {bag.contents()}")
    clock = BagClock(streams)
    bodies = {
        name: body
        for name, source in zip(body_names(sources), sources, strict=True)
        if len((body := poses.poses(source, clock)).times)
    }
    trial = Trial(1, bodies, joints.joints(clock, retime))
    notes = [*bag.warnings, *notes, *poses.notes, *dict.fromkeys(joints.notes), *clock.notes]
    if poses.assumed and bodies:
        notes.append(f"poses are read as with {' '.join(poses.sources())}")
    return Recording([trial], notes), clock
