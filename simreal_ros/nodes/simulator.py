"""The simulator node: plays ``joint_trajectory`` in a stand-in world, and reports what it sees."""

import json
import time
from dataclasses import asdict

from diagnostic_msgs.msg import DiagnosticArray
from rclpy.executors import Executor
from std_msgs.msg import String
from trajectory_msgs.msg import JointTrajectory

from simreal_ros.model.documents import Document
from simreal_ros.nodes import messages, topics
from simreal_ros.nodes.base import TICK, GraphNode
from simreal_ros.nodes.timeline import Timeline
from simreal_ros.records.push import Cue
from simreal_ros.sim import backends


class SimulatorNode(GraphNode):
    def __init__(self) -> None:
        super().__init__("simulator")
        self._backend = self.parameter("backend", "builtin", "The physics: builtin or gazebo")
        seed = self.parameter("seed", 0, "Seed of the world's scatter and noise", 0, 2**63 - 1)
        window = self.parameter("gui", False, "Whether to serve Gazebo's window")
        self._simulation = backends.start(
            self._backend, self.rig_name, self.overrides, seed, window
        )
        self._timeline = Timeline(self)
        self._requested: Cue | None = None
        self._resetting: Cue | None = None
        self._strikes = 0

        self._joints, self._pose = self.advertise(topics.JOINTS), self.advertise(topics.POSE)
        self._ready = self.advertise(topics.READY)
        self.advertise(topics.WORLD).publish(
            String(data=json.dumps(asdict(self._simulation.world)))
        )
        self.listen(topics.TRAJECTORY, self._on_trajectory)
        self.listen(topics.RESET, self._on_reset)
        self.join_graph()

    def state(self) -> tuple[str, Document]:
        return f"simulating with {self._backend}", {"strikes": self._strikes}

    def work(self) -> float:
        super().work()
        if not self.health.graph_is_up:
            return TICK
        until = time.monotonic() + TICK / 4
        while not self._timeline.wait() and time.monotonic() < until:
            self._step()
        return min(self._timeline.wait(), TICK)

    def close(self, executor: Executor) -> None:
        self._simulation.close()

    def _on_trajectory(self, message: JointTrajectory) -> None:
        self._simulation.follow(messages.to_trajectory(message))
        self._strikes += 1
        self._timeline.hurry()

    def _on_reset(self, message: DiagnosticArray) -> None:
        self._requested = messages.to_record(Cue, message)
        self._timeline.hurry()

    def _step(self) -> None:
        simulation = self._simulation
        if self._requested and not simulation.busy:
            self._resetting, self._requested = self._requested, None
            simulation.reset()
        stamp = self._timeline.advance(simulation.period_ns, simulation.busy)
        positions, velocities, (x, y, yaw) = simulation.step()
        self._joints.publish(
            messages.joint_state(stamp, self.rig.chain.names, positions, velocities)
        )
        self._pose.publish(messages.box_pose(stamp, x, y, self.rig.box.size[2] / 2, yaw))
        if self._resetting and not simulation.busy:
            self._ready.publish(messages.from_record(self._resetting, stamp))
            self._resetting = None


NODE = SimulatorNode
