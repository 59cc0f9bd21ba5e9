"""The policy node: turns each target into one strike, by the latest calibration."""

import dataclasses
import math
import time

from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import PointStamped
from std_msgs.msg import Float64

from simreal_ros.calibration import next_push
from simreal_ros.calibration.calibrator import Calibrator
from simreal_ros.errors import InputError
from simreal_ros.model.documents import Document
from simreal_ros.model.sections import Belief
from simreal_ros.model.strike import StrikePlanner
from simreal_ros.nodes import messages, topics
from simreal_ros.nodes.base import GraphNode
from simreal_ros.policies import targets
from simreal_ros.policies.calibrated import CalibratedPolicy, OutOfReach
from simreal_ros.records.push import Cue, Strike

# Seconds after its start within which a node finds those that were already running.
_DISCOVERY_TIME = 4.0


class PolicyNode(GraphNode):
    """Strikes once it has a target, a box that is ready, and the lesson of its last strike."""

    def __init__(self) -> None:
        super().__init__("policy")
        self._explore = self.parameter(
            "explore", False, "Whether to push for learning's sake while that pays"
        )
        self._planner = StrikePlanner(self.rig)
        self._policy = CalibratedPolicy(self.rig, Calibrator(self.rig).estimate())
        self._target: float | None = None
        self._ready: tuple[Cue, int] | None = None
        self._calibrated = False
        self._unlearned: int | None = None  # the trial whose calibration has yet to come
        self._strikes = 0
        self._discovered = time.monotonic() + _DISCOVERY_TIME

        self._strike = self.advertise(topics.STRIKE)
        self._trajectory = self.advertise(topics.TRAJECTORY)
        self.listen(topics.CALIBRATION, self._on_calibration)
        self.listen(topics.FRICTION, self._on_friction)
        self.listen(topics.READY, self._on_ready)
        self.listen(topics.TARGET, self._on_target)
        self.join_graph()

    def state(self) -> tuple[str, Document]:
        estimate = self._policy.estimate
        figures = {"friction": estimate.friction.mean, "pushes": estimate.pushes}
        return f"waiting for {self._waiting_for()}", figures | {"strikes": self._strikes}

    def tick(self) -> None:
        self._strike_if_ready()  # the calibrator that it waited for may have gone

    def _on_calibration(self, message: DiagnosticArray) -> None:
        self._policy.estimate, trial = messages.to_estimate(message)
        self._calibrated = True
        if trial in (self._unlearned, None):
            self._unlearned = None
        self._strike_if_ready()

    def _on_friction(self, message: Float64) -> None:
        """A bare friction serves where no whole calibration is published."""
        if not (math.isfinite(message.data) and 0.005 <= message.data <= 5):
            raise InputError(f"the friction is {message.data}, and must be from 0.005 to 5")
        if not self._calibrated:
            corrected = dataclasses.replace(self.rig, belief=Belief(message.data))
            self._policy.estimate = Calibrator(corrected).estimate()

    def _on_ready(self, message: DiagnosticArray) -> None:
        self._ready = messages.to_record(Cue, message), messages.nanoseconds(message.header.stamp)
        self._strike_if_ready()

    def _on_target(self, message: PointStamped) -> None:
        point = (message.point.x, message.point.y, message.point.z)
        self._target = targets.distance_to(self.rig, message.header.frame_id, point)
        self._strike_if_ready()

    def _waiting_for(self) -> str:
        if self._target is None:
            return "a target"
        if self._ready is None:
            return "the box"
        if not self._calibrated and time.monotonic() < self._discovered:
            return "a calibrator to show itself"
        behind = not self._calibrated or self._unlearned is not None
        return "the calibrator" if behind and self.count_publishers(topics.CALIBRATION.name) else ""

    def _strike_if_ready(self) -> None:
        if self._target is None or self._ready is None or self._waiting_for():
            return
        target, (cue, ready_at) = self._target, self._ready
        self._target, self._ready, self._unlearned = None, None, cue.trial
        # This node's clock may trail a fast simulator's, but no strike precedes its cue.
        stamp = max(self.now(), ready_at)
        advice = next_push.advise(self._policy.estimate, self.rig) if self._explore else None
        if advice and advice.explore:
            self._send(cue.trial, None, advice.speed, stamp)
            return
        try:
            self._send(cue.trial, target, self._policy.speed_for(target), stamp)
        except OutOfReach as error:
            self.health.complain(str(error))
            self._strike.publish(
                messages.from_record(Strike(cue.trial, target, declined=True), stamp)
            )

    def _send(self, trial: int, target: float | None, speed: float, stamp: int) -> None:
        trajectory = self._planner.plan(speed)
        strike = Strike(trial, target, speed, trajectory.duration)
        self._strike.publish(messages.from_record(strike, stamp))
        self._trajectory.publish(messages.from_trajectory(trajectory))
        self._strikes += 1


NODE = PolicyNode
