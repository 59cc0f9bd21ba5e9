"""The trial runner: has the box put back, sets a target, and waits for the result."""

import numpy as np
from diagnostic_msgs.msg import DiagnosticStatus

from simreal_ros.evaluation.gate import EXIT_STATUS
from simreal_ros.nodes import cues, messages, topics
from simreal_ros.nodes.leader import LeaderNode
from simreal_ros.nodes.tracker_wait import TrackerWait
from simreal_ros.records.push import Cue, Push
from simreal_ros.task import target
from simreal_ros.task.pose import PlanarPose


class TrialsNode(LeaderNode):
    def __init__(self) -> None:
        super().__init__("trials")
        self._verdict_as_status = self.parameter(
            "verdict_as_status",
            True,
            "Whether to print the gate's verdict, and end with its status",
        )
        self._rng = np.random.default_rng(self.seed)
        for _ in range(self.done):  # a resumed run goes on with the targets that it would have had
            target.draw(self.rig, self._rng)
        self._reset, self._target = cues.advertise(self), self.advertise(topics.TARGET)
        self._tracker = TrackerWait(self)
        self.join_graph()

    def may_begin(self) -> bool:
        return super().may_begin() and not self._tracker.waiting_for

    def alarm(self) -> tuple[bytes, str] | None:
        if self.health.graph_is_up and self._tracker.waiting_for:
            return DiagnosticStatus.WARN, f"waiting for {self._tracker.waiting_for}"
        return None

    def begin_next(self) -> int | None:
        if self.is_over:
            self._conclude()
            return None
        self._reset(Cue(self.done + 1))
        if self.planned:
            x, y = target.draw(self.rig, self._rng)
            self._target.publish(messages.target(x, self.now(), y))
        return self.done + 1

    def _conclude(self) -> None:
        if self.gate and self._verdict_as_status:
            print(f"{self.gate.verdict.upper()}: {self.gate.explain()}", flush=True)
            self.exit_status = EXIT_STATUS[self.gate.verdict].node

    def go_on(self, push: Push) -> None:
        cue = Cue(self.done + 1, push.step + 1).seen_at(push.stop or PlanarPose(push.start))
        self._reset(cue)


NODE = TrialsNode
