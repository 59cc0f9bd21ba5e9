"""The driver's job in the box task: strikes and slow pushes, while the box is watched."""

import posixpath
from dataclasses import replace

from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import PoseStamped
from rclpy.serialization import deserialize_message
from trajectory_msgs.msg import JointTrajectory

from simreal_ros.common.documents import Document
from simreal_ros.common.errors import InputError
from simreal_ros.drivers import readiness
from simreal_ros.pushing.options import RunOptions
from simreal_ros.pushing.planning import preflight
from simreal_ros.pushing.planning.strike import with_poses
from simreal_ros.pushing.records.push import TrialRequest
from simreal_ros.pushing.rig import Rig
from simreal_ros.pushing.trials.box_watch import BoxWatch
from simreal_ros.pushing.trials.guard import BoxGuard
from simreal_ros.pushing.trials.slow_push import alignment_warning
from simreal_ros.ros.support import box_messages, frames, messages, topics, trial_topics
from simreal_ros.ros.support.driver_job import DriverJob
from simreal_ros.ros.support.node import GraphNode
from simreal_ros.ros.support.trial_topics import TrialEventPublisher, alarm_of


class BoxJob(DriverJob):
    """Takes the policy's trajectories and goals, and the box's poses. Says how each step ended."""

    guard: BoxGuard

    def __init__(self, node: GraphNode) -> None:
        options = node.declare_options(RunOptions)
        self._rig = rig = Rig.load(options.rig, options.overrides)
        by_controller = node.parameter(
            "ros2_control", False, "Whether to drive `hardware.controller` instead of a servo bus"
        )
        watch = node.parameter("watch_box", True, "Whether `box/pose` must show the box in place")
        corrects = node.parameter("corrects", False, "Whether to push the box to each `box/goal`")
        fetches = options.reset == "arm"
        super().__init__(node, with_poses(rig) if by_controller else rig, by_controller)
        self._box = BoxWatch(rig) if watch else None
        self.guard = BoxGuard(rig, self.arm, self._box, fetches, corrects)
        self._unattended = self.guard.task.unattended

        self._trial_events = TrialEventPublisher(node, executes=True, fetches=fetches)
        node.listen(topics.TRAJECTORY, self._on_trajectory, raw=True)
        if corrects:
            node.listen(topics.GOAL, self._on_goal)
        node.listen(topics.DIAGNOSTICS, self._on_report)
        if (fetches or corrects) and (lack := alignment_warning(rig)):
            node.get_logger().warning(lack)
        trial_topics.listen_requests(node, self._on_reset)
        if self._box:
            newest = replace(topics.POSE, depth=3)
            node.listen(newest, frames.ArmPoseFilter(node, rig, newest, self._on_pose).add)

    def check_before_connecting(self) -> None:
        if not self.is_emulated:
            readiness.check_alignment(self._rig, on_bus=not self.link)
            preflight.check_for_real_arm(self._rig)

    def announce(self) -> None:
        while self.guard.events:
            self._trial_events.publish(self.guard.events.popleft(), self.node.now())

    def figures(self) -> Document:
        return self._unattended.figures() if self._unattended else {}

    def alarm(self) -> tuple[bytes, str] | None:
        return alarm_of(self._unattended)

    def _on_trajectory(self, data: bytes) -> None:
        self.guard.require_ready()  # first: decoding a long trajectory would delay a stop
        try:
            trajectory = messages.to_trajectory(deserialize_message(data, JointTrajectory))
        except InputError as error:
            self.guard.refuse(str(error))
            raise
        # Cycles count from the strike's start, so that every strike is sampled alike.
        self.cycle_now()
        self.guard.play(trajectory, self.time())

    def _on_goal(self, message: PoseStamped) -> None:
        try:
            goal = box_messages.to_goal(message)
        except InputError as error:
            self.guard.refuse(str(error))
            raise
        self.guard.push(goal, self.time())

    def _on_report(self, message: DiagnosticArray) -> None:
        """The run's orchestrator says here whether it is paused."""
        orchestrator = posixpath.join(self.node.get_namespace(), "trials")
        for entry in (entry for entry in message.status if entry.name == orchestrator):
            paused = any(item.key == "paused" and item.value != "no" for item in entry.values)
            if paused != self.guard.paused:
                self.guard.pause(paused)
                self.prompt_now()

    def _on_reset(self, request: TrialRequest) -> None:
        self.guard.request(request)
        self.prompt_now()

    def _on_pose(self, message: PoseStamped) -> None:
        assert self._box is not None
        age = (self.node.now() - self.node.stamp_of(message)) * 1e-9
        self._box.see(
            self.time() - age, *box_messages.to_pose(message), age, box_messages.lean_of(message)
        )
