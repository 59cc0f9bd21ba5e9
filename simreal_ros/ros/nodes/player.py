"""The player node: replays a table of frames as ``box/pose``, one slide a trial."""

import time
from collections import deque
from pathlib import Path

from simreal_ros.pushing.measurement import recorded_slides
from simreal_ros.pushing.measurement.segmenter import MAX_GAP, Detection
from simreal_ros.ros.support import box_messages, messages, topics
from simreal_ros.ros.support.box_orchestrator import BoxOrchestratorNode
from simreal_ros.ros.support.clocks import Timeline
from simreal_ros.ros.support.node import TICK

# Long enough for the meter to take the next slide's start as a fresh detection, not as a jump.
_GAP_NS = round(1.1 * MAX_GAP * 1e9)


class PlayerNode(BoxOrchestratorNode):
    """The orchestrator of a replay, which also stands in for the policy and the backend."""

    def __init__(self) -> None:
        super().__init__("player")
        slides, error = recorded_slides.load(Path(self.options.source), self.rig)
        self._slides = deque(list(slides.items())[: self.options.trials or None])
        self.planned = len(self._slides)
        self._timeline = Timeline(self, self.options.rate)
        self._frames: deque[Detection] = deque()
        self._offset = self._needed_until = 0
        self._strike, self._pose = self.advertise(topics.STRIKE), self.advertise(topics.POSE)
        if error:
            self.advertise(topics.SYSTEMATIC_ERROR).publish(messages.number(error))
        self.join_graph()

    def begin_next(self) -> int | None:
        if not self._slides:
            return None
        trial, detections = self._slides.popleft()
        start = self._timeline.advance(_GAP_NS, busy=True)
        self._offset = start - detections[0][0]
        self._frames = deque([*detections, *recorded_slides.held(detections, self.rig)])
        # The held frames after these are needed only for a slide too short for the meter to see.
        self._needed_until = detections[-1][0] + round(1.5 * self.rig.tracking.settle * 1e9)
        self._strike.publish(
            messages.from_record(recorded_slides.announce(trial, detections), start)
        )
        self._timeline.hurry()
        return trial

    def tick(self) -> None:
        """Refuses to run beside an arm, whose driver would take these poses for its box's."""
        super().tick()
        clock = [topics.CLOCK] if self.get_parameter("use_sim_time").value else []
        for topic in (topics.JOINTS, topics.POSE, *clock):
            self.refuse_other_publishers(topic.name)

    def work(self) -> float:
        wait = super().work()
        until = time.monotonic() + TICK / 4
        while self._frames and not self._timeline.wait() and time.monotonic() < until:
            recorded, x, y = self._frames.popleft()
            step = recorded + self._offset - self._timeline.now
            stamp = self._timeline.advance(step, busy=recorded < self._needed_until)
            self._offset = stamp - recorded
            self._pose.publish(box_messages.box_pose(stamp, x, y, self.rig.box.size[2] / 2))
        return min(self._timeline.wait(), wait) if self._frames else wait


NODE = PlayerNode
