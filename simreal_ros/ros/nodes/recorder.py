"""The box task's recorder node: writes the run's bag, its calibration file and its report."""

import time
from functools import partial

from geometry_msgs.msg import PoseStamped
from rclpy.serialization import deserialize_message, serialize_message

from simreal_ros.data.bag import decoding
from simreal_ros.data.recording import TrialId
from simreal_ros.data.run_folder import RunFolder
from simreal_ros.pushing.estimation.estimate import Estimate
from simreal_ros.pushing.records import lane_frame
from simreal_ros.pushing.records.push import Push, TrialRequest
from simreal_ros.pushing.records.repeats import Repeats
from simreal_ros.pushing.records.run_info import RunInfo
from simreal_ros.pushing.report.run_report import RunReport
from simreal_ros.pushing.resume import catch_up
from simreal_ros.ros.support import box_messages, frames, messages, topics
from simreal_ros.ros.support.box_node import BoxNode
from simreal_ros.ros.support.recording import RecordingNode
from simreal_ros.ros.support.topics import Topic

# Under simulated time these are filed by their own stamps, so that a bag plays at the true pace.
_TIMED = (topics.POSE, topics.JOINTS, topics.READY, topics.STRIKE, topics.PUSH, topics.CALIBRATION)
_OTHERS = (
    topics.RUN,
    topics.WORLD,
    topics.RESET,
    topics.TARGET,
    topics.TRAJECTORY,
    topics.BEGAN,
    topics.FRICTION,
    topics.GOAL,
    topics.EXECUTED,
    topics.FETCH,
    topics.CALL,
    topics.ARM_STATE,
    topics.PROMPT,
    topics.DIAGNOSTICS,
)


class RecorderNode(RecordingNode, BoxNode):
    """Says on ``recorded`` when a trial is safely on the disk. The next one waits for that."""

    def __init__(self) -> None:
        super().__init__()
        self._simulated = bool(self.get_parameter("use_sim_time").value)
        self._latest = time.time_ns()
        self._last_pose = 0
        self._pending: tuple[TrialId, int] | None = None  # a push's trial and stamp
        self._estimate: Estimate | None = None
        self._estimate_trial: TrialId | None = None
        self._unconfirmed: TrialId | None = None  # of a calibration that is not yet answered
        self._repeats = Repeats()

        self._names = {topic: self.resolve_topic_name(topic.name) for topic in _TIMED + _OTHERS}
        self.open_bag(
            RunFolder.choose(self.options.out, self.get_namespace()),
            {name: topic for topic, name in self._names.items()},
        )
        with self.writing():
            self._report = RunReport(self.rig, self.folder)
            if earlier := self.declare_progress().pushes:
                catch_up.restore_report(self._report, self.rig, earlier, self.starting_estimate())
        self._recorded = self.advertise(topics.RECORDED)
        self._poses = frames.PoseFilter(
            self, self.rig, topics.POSE, self._on_pose_in_lane, frames.ignore
        )
        for topic in self._names:
            record = self._on_pose if topic is topics.POSE else partial(self._on_message, topic)
            self.listen(topic, record, raw=True, adapt=topic is not topics.RUN)
        self.join_graph()

    def finish(self) -> None:
        self._save_calibration()
        if not self.options.no_report:
            self._report.write()

    def _on_pose(self, data: bytes) -> None:
        """The bag has each pose as the meter had it, in the lane's frame, and so needs no TF."""
        if lane_frame.is_lane(decoding.header_frame(data)):
            self._on_message(topics.POSE, data)
        else:
            self._poses.add(deserialize_message(data, PoseStamped))

    def _on_pose_in_lane(self, message: PoseStamped) -> None:
        self._on_message(topics.POSE, serialize_message(message))

    def _on_message(self, topic: Topic, data: bytes) -> None:
        stamp = decoding.header_stamp(data) if topic in _TIMED else 0
        if not self._simulated:
            self._latest = time.time_ns()
        elif topic in (topics.POSE, topics.READY, topics.STRIKE) and stamp:
            self._latest = stamp
        self.write(
            self._names[topic], stamp if self._simulated and stamp > 0 else self._latest, data
        )

        if topic is topics.POSE:
            self._last_pose = stamp
        elif topic is topics.RUN:
            info = RunInfo.from_json(deserialize_message(data, topic.type).data, "the message")
            self._report.info = self._report.info or info
        elif topic is topics.PUSH:
            push = messages.to_record(Push, deserialize_message(data, topic.type))
            if self._repeats.is_new(push, stamp):
                with self.writing():
                    self._report.add_push(push)
            self._pending = push.trial, stamp
        elif topic is topics.CALIBRATION:
            message, before = deserialize_message(data, topic.type), self._estimate_trial
            self._estimate, self._estimate_trial = box_messages.to_estimate(message)
            self._unconfirmed = self._estimate_trial
            if self._estimate_trial not in (None, before):
                self._report.add_estimate(self._estimate)
        if self._pending:
            self._confirm(*self._pending)

    def _confirm(self, trial: TrialId, stamp: int) -> None:
        """A trial is complete with its calibration, and the poses that led up to its push."""
        if trial != self._unconfirmed or 0 < self._last_pose < stamp:
            return
        self._pending = self._unconfirmed = None
        self.commit()
        with self.writing():
            self._save_calibration()
        if isinstance(trial, int):
            self._recorded.publish(messages.from_record(TrialRequest(trial), stamp))

    def _save_calibration(self) -> None:
        if self._estimate and self._estimate_trial is not None:
            self._estimate.save(self.folder.calibration)


NODE = RecorderNode
