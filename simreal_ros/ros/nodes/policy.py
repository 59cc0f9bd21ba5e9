"""The policy node: turns each target into a strike, and learns from each push."""

import dataclasses
import math
import os
import time
from pathlib import Path

from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import PointStamped
from rclpy.executors import Executor
from std_msgs.msg import Float64, String

from simreal_ros.common.documents import Document
from simreal_ros.common.errors import InputError
from simreal_ros.data.run_folder import write_file
from simreal_ros.pushing import task
from simreal_ros.pushing.estimation.calibrator import Calibrator
from simreal_ros.pushing.policies import catalog
from simreal_ros.pushing.policies.demonstrations import Teleop
from simreal_ros.pushing.policies.executor import PolicyExecutor
from simreal_ros.pushing.records.push import SMALLEST, Push, TrialRequest
from simreal_ros.pushing.records.repeats import Repeats
from simreal_ros.pushing.resume import catch_up
from simreal_ros.pushing.rig import LANE_FRAME
from simreal_ros.pushing.task import Target
from simreal_ros.ros.support import box_messages, frames, messages, topics
from simreal_ros.ros.support.box_node import BoxNode
from simreal_ros.ros.support.frames import TargetBroadcaster

# Seconds after its start within which a node finds those that were already running.
_DISCOVERY_TIME = 4.0
_LAST_PUSH_WITHIN = 0.3  # s after the run's end


class PolicyNode(BoxNode):
    """Strikes once it has a target, a box that is ready, and the result of its last strike."""

    def __init__(self) -> None:
        super().__init__("policy")
        self._save = self.parameter("save", "", "The file to leave the trained policy in")
        os.chdir(self.parameter("folder", ".", "Where a module:Class and its files are looked for"))
        self._policy = catalog.make(self.options.policy, self.rig)
        self._policy_executor = PolicyExecutor(self._policy, self.options)
        if not self._policy.refits:  # it trains once: now, rather than after the operator's go
            self._policy.prepare()
        if earlier := self.declare_progress().pushes:
            start = self.starting_estimate()
            catch_up.restore_policy(self._policy_executor, earlier, start, self.options.frozen)
        self._target: Target | None = None
        self._ready: tuple[TrialRequest, int] | None = None
        self._calibrated = False
        self._friction: float | None = None  # a bare one that has not been taken yet
        self._awaited: set[str] = set()  # the topics that owe an answer to the last strike
        self._trial = self._strikes = 0
        self._repeats = Repeats()
        self._discovered = time.monotonic() + _DISCOVERY_TIME

        self._strike = self.advertise(topics.STRIKE)
        self._trajectory = self.advertise(topics.TRAJECTORY)
        self._goal = self.advertise(topics.GOAL) if self._policy.corrects else None
        self._person = self._policy if isinstance(self._policy, Teleop) else None
        if self._person:
            self._prompt = self.advertise(topics.PROMPT)
            self.listen(topics.READING, self._on_typed)
        self.listen(topics.CALIBRATION, self._on_calibration)
        self.listen(topics.FRICTION, self._on_friction)
        self.listen(topics.PUSH, self._on_push)
        self.listen(topics.READY, self._on_ready)
        frames.listen_targets(self, self._on_target)
        self._target_frame = TargetBroadcaster(self)
        self.join_graph()

    def state(self) -> tuple[str, Document]:
        estimate = self._policy.estimate
        return f"waiting for {self._waiting_for()}", {
            "policy": self._policy.name,
            "friction": estimate.friction.mean,
            "pushes": estimate.pushes,
            "strikes": self._strikes,
        }

    def tick(self) -> None:
        self._take_friction()
        self._strike_if_ready()  # the calibrator that it waited for may have gone

    def close(self, executor: Executor) -> None:
        self.finished, deadline = True, time.monotonic() + _LAST_PUSH_WITHIN
        if self._save and self._strikes and self._policy.name in catalog.METHODS:
            while self._awaited and time.monotonic() < deadline:
                executor.spin_once(timeout_sec=0.01)
            write_file(Path(self._save), catalog.to_yaml(self._policy).encode())

    def _on_calibration(self, message: DiagnosticArray) -> None:
        estimate, trial = box_messages.to_estimate(message)
        # A calibrator that starts from a saved policy only repeats what that already holds.
        if trial is not None or estimate.effective_curve != self._policy.estimate.effective_curve:
            self._policy_executor.inform(estimate)
        self._calibrated = True
        if trial in (self._trial, None):
            self._awaited.discard(topics.CALIBRATION.name)
        self._strike_if_ready()

    def _on_friction(self, message: Float64) -> None:
        """A bare friction serves where no whole calibration is published."""
        if not (math.isfinite(message.data) and 0.005 <= message.data <= 5):
            raise InputError(f"the friction is {message.data}, and must be from 0.005 to 5")
        self._friction = message.data
        self._take_friction()

    def _take_friction(self) -> None:
        """Not before a calibrator could be found: its own friction would retrain a saved policy."""
        if self._friction is None or time.monotonic() < self._discovered:
            return
        friction, self._friction = self._friction, None
        if not (self._calibrated or self.count_publishers(topics.CALIBRATION.name)):
            belief = dataclasses.replace(self.rig.belief, friction=friction)
            self._policy_executor.inform(
                Calibrator(dataclasses.replace(self.rig, belief=belief)).estimate()
            )

    def _on_push(self, message: DiagnosticArray) -> None:
        push = messages.to_record(Push, message)
        if push.trial == self._trial:
            self._awaited.discard(topics.PUSH.name)
        if self._repeats.is_new(push, messages.nanoseconds(message.header.stamp)):
            self._policy_executor.learn(push)
        self._strike_if_ready()

    def _on_ready(self, message: DiagnosticArray) -> None:
        self._ready = (
            messages.to_record(TrialRequest, message),
            messages.nanoseconds(message.header.stamp),
        )
        self._strike_if_ready()

    def _on_target(self, message: PointStamped) -> None:
        point = (message.point.x, message.point.y, message.point.z)
        target = Target(*point[:2])
        pushed_there = (
            target.x > SMALLEST and math.isfinite(sum(point)) and self._policy.reaches(target)
        )
        self._target = target if pushed_there else task.target_at(self.rig, LANE_FRAME, point)
        self._target_frame.send(self._target)
        if self._person:
            self._person.chosen = None
            self._say(f"The target is at {self._target.x:.3f} m. Type the speed, in m/s.")
        self._strike_if_ready()

    def _on_typed(self, message: String) -> None:
        if self._person and self._target is not None:
            try:
                self._person.choose(message.data)
                self._say(f"The next strike is at {self._person.chosen:g} m/s.")
            except InputError as error:
                self._say(f"Refused: {error}.")
            self._strike_if_ready()

    def _say(self, text: str) -> None:
        self._prompt.publish(String(data=text))

    def _waiting_for(self) -> str:
        if self._target is None and not (self._ready and self._ready[0].step > 1):
            return "a target"
        if self._person and self._person.chosen is None:
            return "a speed to be typed"
        if self._ready is None:
            return "the box"
        if not self._calibrated and time.monotonic() < self._discovered:
            return "a calibrator to show itself"
        owing = self._awaited if self._calibrated else self._awaited | {topics.CALIBRATION.name}
        return " and ".join(f"the {name}" for name in sorted(owing) if self.count_publishers(name))

    def _strike_if_ready(self) -> None:
        if self._ready is None or self.finished or self._waiting_for():
            return
        self._take_friction()
        (request, ready_at), self._ready = self._ready, None
        strike, trajectory, reason = decision = self._policy_executor.decide(request, self._target)
        if request.step == 1:
            self._target = None
        self._trial, self._awaited = request.trial, {topics.CALIBRATION.name, topics.PUSH.name}
        # This node's clock may trail a fast simulator's, but no strike precedes its request.
        self._strike.publish(messages.from_record(strike, max(self.now(), ready_at)))
        if decision.goal and self._goal:
            self._goal.publish(box_messages.from_goal(decision.goal, self.now()))
        elif trajectory is None:
            self.health.complain(reason)
        else:
            self._trajectory.publish(messages.from_trajectory(trajectory))
            self._strikes += 1


NODE = PolicyNode
