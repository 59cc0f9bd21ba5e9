"""The simulated arm of ``simreal record``: a controller or servos, and their operator."""

import math
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from rclpy.executors import Executor
from rclpy.task import Future
from std_msgs.msg import Header, String
from std_srvs.srv import Trigger
from trajectory_msgs.msg import JointTrajectory

from simreal_ros.common.documents import Document
from simreal_ros.common.errors import InputError, SimrealError
from simreal_ros.drivers.guard import State
from simreal_ros.drivers.playback import stand_ins
from simreal_ros.drivers.playback.gazebo_arm import GazeboArm
from simreal_ros.drivers.playback.options import SIMULATED_CONTROLLER, RecordOptions
from simreal_ros.drivers.playback.setup import PlaybackSetup
from simreal_ros.engines.model_files import ModelFiles
from simreal_ros.robot.config import RobotConfig
from simreal_ros.ros.bringup import isolation
from simreal_ros.ros.support import messages, topics
from simreal_ros.ros.support.node import TICK, GraphNode
from simreal_ros.ros.support.topics import Topic

_ENGINES: dict[str, Callable[..., stand_ins.SimulatedArm]] = {
    "mujoco": stand_ins.MujocoArm,
    "gazebo": GazeboArm,
}
_AHEAD = {"driver": 60_000_000, "recorder": 200_000_000}  # ns by which each may be left behind
_STATE_PERIOD = 4_000_000  # ns
_POLL = 0.005  # s
_REFUSED_FOR = 5.0  # s, after which a go will not be taken
_OUTLIVE_DRIVER_BY = 5.0  # s at most, for it to see its brake work
_SWITCH_INTERVAL = 0.0005  # s that this thread may keep the servos' waiting


class SimulatedArmNode(GraphNode):
    """Plays the ``world``, or else the model. Unless it is to ``ask``, it gives each go."""

    def __init__(self) -> None:
        super().__init__("simulated_arm")
        options = self.declare_options(RecordOptions)
        if options.arm.real:
            raise InputError(f"the backend {options.backend} is not simulated")
        robot, world = PlaybackSetup(options).robot, Path(options.world or options.model)
        self._what, self.hardware_id = f"simulating the arm in {options.backend}", robot.name
        self._bench = self._controller = None
        if options.arm.bus:
            sys.setswitchinterval(_SWITCH_INTERVAL)
            self._bench = stand_ins.emulated_bench(robot, world)
            self._claim = isolation.claim_as_emulated(robot.hardware.port)
        else:
            arm = _ENGINES[options.backend](world, robot.chain.names, robot.home)
            simulated = stand_ins.SimulatedController(arm, ModelFiles(world), robot)
            self._controller = _ControllerTopics(self, simulated, robot, paced=options.ask)
        self._operator = None if options.ask else _Operator(self)
        self.join_graph()

    def state(self) -> tuple[str, Document]:
        return self._what, {}

    def work(self) -> float:
        super().work()
        return self._controller.advance() if self._controller and self.health.graph_is_up else TICK

    def tick(self) -> None:
        self.refuse_other_publishers(topics.JOINTS.name)
        if self._operator and self.health.graph_is_up:
            self.refuse_other_publishers(topics.ARM_STATE.name)  # whose arm would get its go
            self._operator.tick()

    def close(self, executor: Executor) -> None:
        if self._bench:
            self._bench.outlive_driver()
        if self._controller:
            deadline = time.monotonic() + _OUTLIVE_DRIVER_BY
            while self.count_publishers(topics.ARM_STATE.name) and time.monotonic() < deadline:
                executor.spin_once(timeout_sec=self._controller.advance(closing=True))
            self._controller.simulated.arm.close()


class _ControllerTopics:
    """Puts a simulated controller on topics, and publishes /clock.

    Time passes as fast as the driver and the recorder keep up, so a busy computer spoils nothing.
    Until the driver has begun, or if it is ``paced``, it passes no faster than real time.
    """

    def __init__(
        self,
        node: GraphNode,
        simulated: stand_ins.SimulatedController,
        robot: RobotConfig,
        paced: bool,
    ) -> None:
        self.simulated, self._names, self._paced = simulated, robot.chain.names, paced
        self._now, self._next_state, self._due = time.time_ns(), 0, 0.0
        self._heard: dict[str, int] = {}
        self._states, self._commands, self._clock = map(
            node.advertise, (topics.JOINTS, topics.JOINT_COMMANDS, topics.CLOCK)
        )
        description = Topic("robot_description", String, 1, latched=True)
        self._description = node.advertise(description)
        self._description.publish(String(data=robot.urdf))
        trajectories = Topic(f"{SIMULATED_CONTROLLER}/joint_trajectory", JointTrajectory)
        node.listen(trajectories, self._on_trajectory)
        node.listen(topics.HEARD, self._on_heard)

    def advance(self, closing: bool = False) -> float:
        """Runs the cycles that are due, and returns the most seconds to wait for more."""
        period, began = self.simulated.arm.period, self._now
        heard = {name: at for name, at in self._heard.items() if name == "driver" or not closing}
        until = min([began + _AHEAD["driver"], *(at + _AHEAD[name] for name, at in heard.items())])
        paced = self._paced or "driver" not in heard
        self._due = max(self._due, time.monotonic() - _AHEAD["driver"] * 1e-9)
        while self._now <= until and not (paced and self._due > time.monotonic()):
            state = self.simulated.cycle()
            if self._now >= self._next_state:
                self._next_state = self._now + _STATE_PERIOD
                self._states.publish(messages.joint_state(self._now, self._names, *state))
            sent = messages.joint_state(self._now, self._names, self.simulated.commands)
            self._commands.publish(sent)
            self._now, self._due = self._now + round(period * 1e9), self._due + period * paced
        if self._now > began:
            self._clock.publish(messages.clock(self._now))
        return _POLL

    def _on_heard(self, message: Header) -> None:
        if message.frame_id in _AHEAD:
            self._heard[message.frame_id] = messages.nanoseconds(message.stamp)

    def _on_trajectory(self, message: JointTrajectory) -> None:
        points = message.points
        times = np.array([messages.nanoseconds(point.time_from_start) for point in points]) * 1e-9
        positions, velocities = (
            np.array([getattr(point, field) for point in points])
            for field in ("positions", "velocities")
        )
        self.simulated.follow(
            message.joint_names, times, positions, velocities if velocities.size else None
        )


class _Operator:
    """Gives every go. It would never clear a stop, so a stop or a refusal ends the run."""

    def __init__(self, node: GraphNode) -> None:
        self._go = node.create_client(Trigger, "arm/go")
        self._state = self._prompt = ""
        self._asking: Future | None = None
        self._since = self._asked = math.inf  # the first go in this state, and the last go
        node.listen(topics.ARM_STATE, self._on_state)
        node.listen(topics.PROMPT, self._on_prompt)

    def tick(self) -> None:
        if self._state == State.STOPPED.value and self._prompt.startswith("STOPPED: "):
            raise SimrealError(self._prompt.removeprefix("STOPPED: ").partition(" When all")[0])
        if self._state not in (State.DISARMED.value, State.WAITING.value):
            return
        now, answer = time.monotonic(), self._asking and self._asking.result()
        if answer and not answer.success and now - self._since > _REFUSED_FOR:
            raise InputError(f"the go was refused: {answer.message}")
        # An answer to a new client's first call may be lost.
        if self._go.service_is_ready() and (answer or not self._asking or now - self._asked > 1):
            self._asking, self._asked = self._go.call_async(Trigger.Request()), now
            self._since = min(self._since, now)

    def _on_state(self, message: String) -> None:
        self._state, self._since = message.data, math.inf

    def _on_prompt(self, message: String) -> None:
        self._prompt = message.data


NODE = SimulatedArmNode
