"""The recorder of ``simreal record``: keeps each pass, and ends the run after the last."""

import math
from collections import deque
from contextlib import suppress
from functools import partial

from diagnostic_msgs.msg import DiagnosticArray
from rclpy.serialization import serialize_message

from simreal_ros.common.errors import InputError, SimrealError
from simreal_ros.data.bag import decoding
from simreal_ros.data.bag.joint_rows import CONTROLLER_STATE
from simreal_ros.data.run_folder import RunFolder
from simreal_ros.drivers.playback.options import RecordOptions
from simreal_ros.drivers.playback.task import BEGAN, ENDED, FULL, SLOW, PassEvent
from simreal_ros.ros.support import message_types, messages, topics
from simreal_ros.ros.support.recording import RecordingNode
from simreal_ros.ros.support.topics import Topic

_BEFORE, _AFTER_A_STOP = 300_000_000, 1_000_000_000  # ns that are kept around a pass
_WORD_PERIOD = 20_000_000  # ns of a simulation's time
_NAMES = {SLOW: "the slow pass", FULL: "the pass at full speed"}


class MotionRecorderNode(RecordingNode):
    """Writes the passes at full speed to the run's bag, and the slow ones to that of ``slow/``.

    They are kept apart so that a fit does not spend most of its effort on the slow ones. The waits
    between passes are left out.
    """

    def __init__(self) -> None:
        super().__init__()
        options = self.declare_options(RecordOptions)
        self._simulated = not (options.arm.real or options.arm.bus)
        recorded = [topics.JOINTS, topics.PLAYING, *_command_topics(options)]
        self._names = {topic: self.resolve_topic_name(topic.name) for topic in recorded}
        run, self._bags = RunFolder.choose(options.out), {}
        for speed, folder in ((SLOW, RunFolder(run.path / SLOW)), (FULL, run)):
            self.open_bag(folder, {name: topic for topic, name in self._names.items()})
            self._bags[speed] = self._bag
        self._recent: deque[tuple[str, int, bytes]] = deque()
        self._until, self._states, self._next_word = -math.inf, 0, 0
        self._heard = self.advertise(topics.HEARD) if self._simulated else None
        for topic in recorded:
            if topic is not topics.PLAYING:
                self.listen(topic, partial(self._on_message, topic), raw=True)
        self.listen(topics.PLAYING, self._on_event)
        self.join_graph()

    def finish(self) -> None:
        for bag in self._bags.values():
            if bag is not self._bag:
                bag.close()

    def _time_of(self, stamp: int) -> int:
        """A simulation runs ahead of real time, so its messages are filed by their own stamps."""
        return stamp if self._simulated else self.now()

    def _on_message(self, topic: Topic, data: bytes) -> None:
        when = self._time_of(decoding.header_stamp(data))
        if when <= self._until:
            self.write(self._names[topic], when, data)
            self._states += topic is topics.JOINTS
        else:  # the word that a pass has begun may come after its first messages
            self._recent.append((self._names[topic], when, data))
            while self._recent[0][1] < when - _BEFORE:
                self._recent.popleft()
        if self._heard and topic is topics.JOINTS and when >= self._next_word:
            self._next_word = when + _WORD_PERIOD
            self._heard.publish(messages.header(when, "recorder"))

    def _on_event(self, message: DiagnosticArray) -> None:
        event = messages.to_record(PassEvent, message)
        when = self._time_of(self.stamp_of(message))
        if event.event == BEGAN:
            self.commit()
            self._bag, self._until, self._states = self._bags[event.speed], math.inf, 0
            while self._recent:
                self.write(*self._recent.popleft())
        else:
            self._until = when + (0 if event.event == ENDED else _AFTER_A_STOP)
        self.write(self._names[topics.PLAYING], when, serialize_message(message))
        problem = f": {event.problem}" if event.problem else ""
        print(f"{_NAMES[event.speed]} {event.event}{problem}", flush=True)
        if event.event == ENDED and not self._states:
            raise SimrealError(f"no message on {self._names[topics.JOINTS]} reached the recorder")
        self.finished = (event.speed, event.event) == (FULL, ENDED)


def _command_topics(options: RecordOptions) -> list[Topic]:
    """A real controller's own reference is best, but needs control_msgs. What it got does not."""
    if options.arm.bus or not options.arm.real:
        return [topics.JOINT_COMMANDS]
    with suppress(InputError):
        kind = message_types.load(CONTROLLER_STATE)
        return [
            topics.SENT,
            Topic(f"{options.controller}/controller_state", kind, topics.JOINTS.depth),
        ]
    return [topics.SENT]


NODE = MotionRecorderNode
