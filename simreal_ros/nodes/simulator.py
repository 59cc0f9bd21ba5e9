"""The simulator node: plays ``joint_trajectory`` in a simulated world, and reports what it sees."""

import time
from collections import deque

from geometry_msgs.msg import PoseStamped
from rclpy.executors import Executor
from std_msgs.msg import String
from trajectory_msgs.msg import JointTrajectory

from simreal_ros.config.documents import Document
from simreal_ros.errors import InputError
from simreal_ros.nodes import cues, lookout, messages, topics
from simreal_ros.nodes.base import TICK, GraphNode
from simreal_ros.nodes.timeline import Timeline
from simreal_ros.records.push import Cue
from simreal_ros.sim import backends
from simreal_ros.sim.scene import View
from simreal_ros.task.pose import PlanarPose, resting

_SPINS_A_SECOND = 200
_FRAMES_AVERAGED = 5


class SimulatorNode(GraphNode):
    def __init__(self) -> None:
        super().__init__("simulator")
        camera = self.parameter("camera", False, "Whether to publish images instead of `box/pose`")
        marked = self.parameter("box_marker", True, "Whether the box in Gazebo's images has one")
        options, seed = self.options, self.options.seed or 0
        view = View(camera, marked, options.gui, seed)
        self._simulation = backends.start(
            options.backend, options.rig, options.overrides, seed, view
        )
        self._timeline = Timeline(self)
        self._requested: Cue | None = None
        self._resetting: Cue | None = None
        self._strikes = self._spins_owed = 0
        self._seen: deque[PlanarPose] = deque(maxlen=_FRAMES_AVERAGED)

        self._joints = self.advertise(topics.JOINTS)
        self._image_publisher = None
        self._tracked_since = self._tracked = self._placed = 0  # stamps
        if intrinsics := self._simulation.scene.intrinsics:
            from simreal_ros.nodes.images import CameraPublisher  # OpenCV is slow to import

            self._image_publisher = CameraPublisher(self, intrinsics)
            self.listen(topics.POSE, self._on_pose)
        else:
            self._pose = self.advertise(topics.POSE)
        self._ready, self._began = self.advertise(topics.READY), self.advertise(topics.BEGAN)
        self.advertise(topics.WORLD).publish(String(data=self._simulation.world.to_json()))
        self.listen(topics.TRAJECTORY, self._on_trajectory)
        cues.listen(self, self._on_reset)
        self.join_graph()

    def state(self) -> tuple[str, Document]:
        return f"simulating with {self.options.backend}", {"strikes": self._strikes}

    def work(self) -> float:
        super().work()
        if not self.health.graph_is_up:
            return TICK
        if self._spins_owed:
            self._spins_owed -= 1
            return 0.0
        began = time.monotonic()
        while not self._timeline.wait() and time.monotonic() < began + TICK / 4:
            self._step()
        # A spin serves one message, and many pile up while Gazebo renders a frame.
        if self._image_publisher:
            self._spins_owed = int((time.monotonic() - began) * _SPINS_A_SECOND)
        return min(self._timeline.wait(), TICK)

    def tick(self) -> None:
        lookout.refuse_other_publishers(self, topics.JOINTS.name)
        if self.get_parameter("use_sim_time").value:
            lookout.refuse_other_publishers(self, topics.CLOCK.name)
        # Nobody can mend a simulated camera's view, so there is no use in waiting on.
        limit = 3 * self.options.peer_timeout
        overdue = self._resetting and self._timeline.now - self._placed > limit * 1e9
        if overdue and "tracker" in self.peers and not self._box_is_seen():
            raise InputError(
                f"the tracker has not seen the box on its mark for {limit} s: its warning says why"
            )

    def close(self, executor: Executor) -> None:
        self._simulation.close()

    def _on_trajectory(self, message: JointTrajectory) -> None:
        self._simulation.follow(messages.to_trajectory(message))
        self._began.publish(messages.header(self._timeline.now))
        self._strikes += 1
        self._timeline.hurry()

    def _on_reset(self, cue: Cue) -> None:
        self._requested = cue
        self._timeline.hurry()

    def _on_pose(self, message: PoseStamped) -> None:
        self._tracked = messages.nanoseconds(message.header.stamp)
        self._seen.append(messages.to_pose(message))
        if self._tracked_since < self._placed:
            self._tracked_since = self._tracked

    def _box_is_seen(self) -> bool:
        """With a camera, the tracker must have had its look at the box on its mark."""
        watched = self._tracked - self._tracked_since > 2e9 * self.rig.tracking.settle
        return not self._image_publisher or (self._tracked_since >= self._placed and watched)

    def _step(self) -> None:
        simulation = self._simulation
        if self._requested and not simulation.busy:
            self._resetting, self._requested = self._requested, None
            if self._resetting.step == 1:
                simulation.reset()
                self._placed = self._timeline.now
        stamp = self._timeline.advance(simulation.period_ns, simulation.busy)
        positions, velocities, (x, y, yaw) = simulation.step()
        self._joints.publish(
            messages.joint_state(stamp, self.rig.chain.names, positions, velocities)
        )
        if self._image_publisher:
            for age, image in simulation.scene.images():
                self._image_publisher.publish(stamp - age, image)
        else:
            self._seen.append(PlanarPose(x, y, yaw))
            self._pose.publish(messages.box_pose(stamp, x, y, self.rig.box.size[2] / 2, yaw))
        if self._resetting and not simulation.busy and self._box_is_seen():
            cue = self._resetting.seen_at(resting(self._seen, self.rig.box))
            self._ready.publish(messages.from_record(cue, stamp))
            self._resetting = None


NODE = SimulatorNode
