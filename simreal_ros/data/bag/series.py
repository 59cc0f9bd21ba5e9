"""Reads a bag as time series."""

from simreal_ros.common.errors import InputError, listed
from simreal_ros.data.bag import duplicates
from simreal_ros.data.bag.joints import JointTopics, holds_joints
from simreal_ros.data.bag.poses import PoseTopics, body_names, holds_poses
from simreal_ros.data.bag.reader import BagReader
from simreal_ros.data.clocks import BagClock
from simreal_ros.data.recording import Recording, Selection, Trial
from simreal_ros.pushing.records.strikes import Strikes


def read(bag: BagReader, selection: Selection) -> Recording:
    """All the bodies and joints that the selection means.

    In a run of this package's, each strike that was carried out is a trial. Any other bag is one.
    """
    check_topics(bag, selection)

    def readers() -> tuple[PoseTopics, JointTopics, Strikes]:
        joints = JointTopics(bag, selection)
        # Beside joint states, TF mostly holds the robot's own links.
        return PoseTopics(bag, selection, tf=not joints.channels), joints, Strikes(bag, selection)

    (poses, joints, strikes), replayed = duplicates.read_once(bag, readers)
    sources = list(poses.sources().values())
    if not (streams := joints.streams() or poses.streams()):
        raise InputError(f"{bag.path} holds no poses and no joint states. {bag.contents()}")
    clock = BagClock(streams)
    bodies = {
        name: body
        for name, source in zip(body_names(sources), sources, strict=True)
        if len((body := poses.poses(source, clock)).times)
    }
    whole = Trial(1, bodies, joints.joints(clock, mend=not strikes.channels))
    trials = strikes.trials(whole, clock) if strikes.channels else [whole]
    notes = [*bag.warnings, *replayed, *poses.notes, *dict.fromkeys(joints.notes), *clock.notes]
    if poses.assumed and bodies:
        notes.append(f"poses are read as with {' '.join(poses.sources())}")
    return Recording(trials, notes)


def read_box(bag: BagReader, selection: Selection) -> Recording:
    """The one body that could be meant, without any joints."""
    (poses,), replayed = duplicates.read_once(bag, lambda: (PoseTopics(bag, selection),))
    sources = poses.sources()
    if poses.notes and not poses.streams():
        raise InputError(f"{bag.path}: {poses.notes[0]}, and no pose remains")
    if not sources or not poses.streams():
        raise InputError(
            f"{bag.path} holds no pushes: none on a 'push' topic, and no poses of a body that "
            f"moves. {bag.contents()}"
        )
    if len(sources) > 1:
        raise InputError(
            f"{bag.path} holds the poses of several bodies. Choose the box's with one of: "
            + listed(list(sources), 40)
        )
    clock, ((options, source),) = BagClock(poses.streams()), sources.items()
    body = poses.poses(source, clock)
    chosen = [f"only one body could be meant, so it is read as with {options}"] * poses.assumed
    if not len(body.times):
        raise InputError(f"{bag.path}: {'; '.join(clock.notes)}, and no pose remains")
    trial = Trial(1, {body_names([source])[0]: body})
    return Recording([trial], [*bag.warnings, *replayed, *poses.notes, *chosen, *clock.notes])


def check_topics(bag: BagReader, selection: Selection) -> None:
    """Refuses options that the bag cannot answer to."""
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
