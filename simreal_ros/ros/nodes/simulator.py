"""The simulator node: plays ``joint_trajectory`` in a simulated world, and reports what it sees."""

import time
from collections import deque

from geometry_msgs.msg import PoseStamped
from rclpy.executors import Executor
from std_msgs.msg import String
from trajectory_msgs.msg import JointTrajectory

from simreal_ros.common.documents import Document
from simreal_ros.common.errors import InputError
from simreal_ros.drivers import operator
from simreal_ros.pushing.records.push import Call, TrialRequest
from simreal_ros.pushing.task import PlanarPose, resting_pose
from simreal_ros.pushing.trials.slow_push import alignment_warning
from simreal_ros.pushing.worlds import simulation
from simreal_ros.pushing.worlds.scene import View
from simreal_ros.pushing.worlds.slow_pushes import SlowPushes
from simreal_ros.ros.support import box_messages, messages, topics, trial_topics
from simreal_ros.ros.support.box_node import BoxNode
from simreal_ros.ros.support.clocks import Timeline
from simreal_ros.ros.support.node import TICK
from simreal_ros.ros.support.trial_topics import TrialEventPublisher, alarm_of

_SPINS_A_SECOND = 200
_FRAMES_AVERAGED = 5
_TRACKER_TRAILS = 0.1  # s of simulated time, beyond which slow pushing waits for the tracker
_TRACKER_WAIT = 0.1  # s of real time for each frame, at most: the box may be hidden


class SimulatorNode(BoxNode):
    """Steps the world of any simulated backend, and publishes its joints, box and clock.

    It answers each trial request on ``ready`` once the box is at rest. With the parameter
    ``camera`` it publishes images instead of ``box/pose``.
    """

    def __init__(self) -> None:
        super().__init__("simulator")
        camera = self.parameter("camera", False, "Whether to publish images instead of `box/pose`")
        marked = self.parameter("box_marker", True, "Whether the box in Gazebo's images has one")
        corrects = self.parameter("corrects", False, "Whether to push the box to each `box/goal`")
        options, seed, fetches = self.options, self.options.seed or 0, self.options.reset == "arm"
        view = View(camera, marked, options.gui, seed)
        self._simulation = simulation.start(
            options.backend, options.rig, options.overrides, seed, view
        )
        self._slow = None
        if fetches or corrects:
            self._slow = SlowPushes(self.rig, self._simulation, fetches, corrects)
            if lack := alignment_warning(self.rig):
                self.get_logger().warning(lack)
        self._unattended = self._slow.sequencer.unattended if self._slow else None
        self._player = self._slow or self._simulation
        self._timeline = Timeline(self, self.options.rate)
        self._requested: TrialRequest | None = None
        self._resetting: TrialRequest | None = None
        self._strikes = self._spins_owed = 0
        self._stepped = 0.0  # in real time
        self._seen: deque[PlanarPose] = deque(maxlen=_FRAMES_AVERAGED)

        self._joints = self.advertise(topics.JOINTS)
        self._image_publisher = None
        self._tracked_since = self._tracked = self._reset_at = 0  # stamps
        if intrinsics := self._simulation.scene.intrinsics:
            from simreal_ros.ros.support.images import CameraPublisher  # OpenCV is slow to import

            self._image_publisher = CameraPublisher(self, intrinsics)
            self.listen(topics.POSE, self._on_pose)
        else:
            self._pose = self.advertise(topics.POSE)
        self._events = TrialEventPublisher(self, executes=corrects, fetches=fetches)
        self._began = self.advertise(topics.BEGAN)
        self._prompt = self.advertise(topics.PROMPT) if fetches else None
        self._calling = False
        if corrects:
            self.listen(topics.GOAL, self._on_goal)
        self.advertise(topics.WORLD).publish(String(data=self._simulation.world.to_json()))
        self.listen(topics.TRAJECTORY, self._on_trajectory)
        trial_topics.listen_requests(self, self._on_reset)
        self.join_graph()

    def state(self) -> tuple[str, Document]:
        figures = self._unattended.figures() if self._unattended else {}
        return f"simulating with {self.options.backend}", {"strikes": self._strikes, **figures}

    def alarm(self) -> tuple[bytes, str] | None:
        return alarm_of(self._unattended)

    def work(self) -> float:
        super().work()
        if not self.health.graph_is_up:
            return TICK
        if self._spins_owed:
            self._spins_owed -= 1
            return 0.0
        began = time.monotonic()
        while not self._timeline.wait() and time.monotonic() < began + TICK / 4:
            if self._tracker_trails():
                return 1 / _SPINS_A_SECOND
            self._step()
        # A spin serves one message, and many pile up while Gazebo renders a frame.
        if self._image_publisher:
            self._spins_owed = int((time.monotonic() - began) * _SPINS_A_SECOND)
        return min(self._timeline.wait(), TICK)

    def tick(self) -> None:
        self.refuse_other_publishers(topics.JOINTS.name)
        if self.get_parameter("use_sim_time").value:
            self.refuse_other_publishers(topics.CLOCK.name)
        # Nobody can mend a simulated camera's view, so there is no use in waiting on.
        limit = 3 * self.options.peer_timeout
        unseen = self._slow.awaits_box if self._slow else False
        unseen |= bool(self._resetting) and not self._box_is_seen()
        if unseen and "tracker" in self.peers and self._timeline.now - self._reset_at > limit * 1e9:
            raise InputError(
                f"the tracker has not seen the box on its mark for {limit} s: its warning says why"
            )

    def close(self, executor: Executor) -> None:
        self._simulation.close()

    def _on_trajectory(self, message: JointTrajectory) -> None:
        self._player.follow(messages.to_trajectory(message))
        self._began.publish(messages.header(self._timeline.now))
        self._strikes += 1
        self._timeline.hurry()

    def _on_goal(self, message: PoseStamped) -> None:
        assert self._slow is not None
        self._slow.push(box_messages.to_goal(message))
        self._timeline.hurry()

    def _on_reset(self, request: TrialRequest) -> None:
        self._requested = request
        self._timeline.hurry()

    def _on_pose(self, message: PoseStamped) -> None:
        self._tracked = messages.nanoseconds(message.header.stamp)
        self._seen.append(box_messages.to_pose(message))
        if self._slow:
            self._slow.see(self._seen[-1], (self._timeline.now - self._tracked) * 1e-9)
        if self._tracked_since < self._reset_at:
            self._tracked_since = self._tracked

    def _box_is_seen(self) -> bool:
        """With a camera, the tracker must have had its look at the box on its mark."""
        watched = self._tracked - self._tracked_since > 2e9 * self.rig.tracking.settle
        return not self._image_publisher or (self._tracked_since >= self._reset_at and watched)

    def _tracker_trails(self) -> bool:
        """Slow pushing steers by the tracker's poses, so it must not outrun them."""
        trails = self._timeline.now - self._tracked > _TRACKER_TRAILS * 1e9
        steers = self._image_publisher and self._slow and self._slow.steers
        return bool(steers and trails and time.monotonic() < self._stepped + _TRACKER_WAIT)

    def _begin(self, request: TrialRequest) -> None:
        if self._slow:
            self._slow.request(request)
        if request.step == 1:
            self._reset_at = self._timeline.now
        if not (self._slow and self._slow.steers):
            self._resetting = request
            if request.step == 1:
                self._simulation.reset()

    def _step(self) -> None:
        self._stepped = time.monotonic()
        if self._requested and not self._player.busy:
            self._begin(self._requested)
            self._requested = None
        stamp = self._timeline.advance(self._simulation.period_ns, self._player.busy)
        positions, velocities, (x, y, yaw) = self._player.step()
        self._joints.publish(
            messages.joint_state(stamp, self.rig.chain.names, positions, velocities)
        )
        if self._image_publisher:
            for age, image in self._simulation.scene.images():
                self._image_publisher.publish(stamp - age, image)
        else:
            self._seen.append(PlanarPose(x, y, yaw))
            self._pose.publish(box_messages.box_pose(stamp, x, y, self.rig.box.size[2] / 2, yaw))
        if self._resetting and not self._simulation.busy and self._box_is_seen():
            request = self._resetting.seen_at(resting_pose(self._seen, self.rig.box))
            self._events.publish(request, stamp)
            self._resetting = None
        if self._slow:
            self._publish_events(self._slow, stamp)

    def _publish_events(self, slow: SlowPushes, stamp: int) -> None:
        while slow.sequencer.events:
            self._events.publish(event := slow.sequencer.events.popleft(), stamp)
            if isinstance(event, Call) and self._prompt:
                self._prompt.publish(String(data=operator.calling(event.reason)))
                self._calling, self._reset_at = True, stamp
        if self._calling and self._prompt and not slow.sequencer.is_withdrawn:
            self._prompt.publish(String(data="The simulated operator has put the box back."))
            self._calling = False


NODE = SimulatorNode
