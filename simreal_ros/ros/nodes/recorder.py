"""The recorder node: writes the run's bag, its calibration file and its report."""

import errno
import importlib
import re
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from geometry_msgs.msg import PoseStamped
from rclpy.executors import Executor
from rclpy.serialization import deserialize_message, serialize_message

from simreal_ros.common.documents import Document
from simreal_ros.common.errors import InputError, SimrealError
from simreal_ros.data.bag import decoding, writer
from simreal_ros.data.bag.decoding import SEPARATOR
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
_COMMIT_PERIOD = 1.0  # seconds of real time, between trials
_RESERVE = 2**21  # bytes left free for closing the bag


class RecorderNode(BoxNode):
    """Says on ``recorded`` when a trial is safely on the disk. The next one waits for that."""

    def __init__(self) -> None:
        super().__init__("recorder")
        self._simulated = bool(self.get_parameter("use_sim_time").value)
        self._folder = RunFolder.choose(self.options.out)
        self._latest = time.time_ns()
        self._last_pose = self._messages = 0
        self._pending: tuple[TrialId, int] | None = None  # a push's trial and stamp
        self._estimate: Estimate | None = None
        self._estimate_trial: TrialId | None = None
        self._unconfirmed: TrialId | None = None  # of a calibration that is not yet answered
        self._next_commit = 0.0
        self._failed = False
        self._repeats = Repeats()

        self._names = {topic: self.resolve_topic_name(topic.name) for topic in _TIMED + _OTHERS}
        described = [
            writer.BagTopic(
                name,
                _type_name(topic.type),
                _definition(topic.type),
                topic.latched,
            )
            for topic, name in self._names.items()
        ]
        self._folder.claim()
        self._lock = self._folder.lock()
        with self._writing():
            self._bag = writer.BagWriter(self._folder.bag, described)
            self._report = RunReport(self.rig, self._folder)
            if earlier := self.declare_progress().pushes:
                catch_up.restore_report(self._report, self.rig, earlier, self.starting_estimate())
        self._recorded = self.advertise(topics.RECORDED)
        self._poses = frames.PoseFilter(self, topics.POSE, self._on_pose_in_lane, frames.ignore)
        for topic in self._names:
            record = self._on_pose if topic is topics.POSE else partial(self._on_message, topic)
            self.listen(topic, record, raw=True, adapt=topic is not topics.RUN)
        self.join_graph()

    def state(self) -> tuple[str, Document]:
        return f"recording to {self._folder.path}", {"messages": self._messages}

    def tick(self) -> None:
        if time.monotonic() >= self._next_commit:
            self._commit()

    def close(self, executor: Executor) -> None:
        if self._failed:
            return
        deadline, seen = time.monotonic() + 1, -1
        while self._messages != seen and time.monotonic() < deadline:
            seen = self._messages
            for _ in range(5):  # a spin may serve the clock, which is not recorded
                executor.spin_once(timeout_sec=0.01)
        with self._writing():
            self._bag.close()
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
        with self._writing():
            when = stamp if self._simulated and stamp > 0 else self._latest
            self._bag.write(self._names[topic], when, data)
        self._messages += 1

        if topic is topics.POSE:
            self._last_pose = stamp
        elif topic is topics.RUN:
            info = RunInfo.from_json(deserialize_message(data, topic.type).data, "the message")
            self._report.info = self._report.info or info
        elif topic is topics.PUSH:
            push = messages.to_record(Push, deserialize_message(data, topic.type))
            if self._repeats.is_new(push, stamp):
                with self._writing():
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
        self._commit()
        with self._writing():
            self._save_calibration()
        if isinstance(trial, int):
            self._recorded.publish(messages.from_record(TrialRequest(trial), stamp))

    def _commit(self) -> None:
        self._next_commit = time.monotonic() + _COMMIT_PERIOD
        with self._writing():
            self._bag.commit()
            free = shutil.disk_usage(self._folder.bag).free
        if free < _RESERVE:
            raise _DiskError(self._stopped("the disk is full"))

    def _save_calibration(self) -> None:
        if self._estimate and self._estimate_trial is not None:
            self._estimate.save(self._folder.calibration)

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            self._failed = True
            full = error.errno in (errno.ENOSPC, errno.EDQUOT)
            raise _DiskError(self._stopped("the disk is full" if full else str(error))) from error

    def _stopped(self, cause: str) -> str:
        return f"cannot write to {self._folder.path}: {cause}. The finished trials are in its bag"


def _type_name(message_type: Any) -> str:
    return f"{message_type.__module__.partition('.')[0]}/msg/{message_type.__name__}"


def _definition(message_type: Any) -> str:
    """The ``ros2msg`` schema of MCAP: the type's .msg file, and then each dependency's.

    It makes a bag readable without ROS.
    """
    names = [_type_name(message_type).replace("/msg/", "/")]
    for name in names:  # grows as it is walked
        for field in _message_class(name).get_fields_and_field_types().values():
            names += [used for used in re.findall(r"\w+/\w+", field) if used not in names]
    return SEPARATOR.join(
        [_read_msg_file(names[0]), *(f"{name}\n{_read_msg_file(name)}" for name in names[1:])]
    )


def _message_class(name: str) -> Any:
    package, _, message = name.partition("/")
    return getattr(importlib.import_module(f"{package}.msg"), message)


def _read_msg_file(name: str) -> str:
    """The text of a .msg file. It is found beside the Python package: pip has no ament index."""
    package, _, message = name.partition("/")
    for prefix in Path(importlib.import_module(package).__path__[0]).parents:
        if (file := prefix / "share" / package / "msg" / f"{message}.msg").is_file():
            return file.read_text(encoding="utf-8")
    raise InputError(f"{message}.msg is missing from the installation of {package}")


class _DiskError(SimrealError):
    """The run cannot be recorded any further."""

    exit_status = InputError.exit_status


NODE = RecorderNode
