"""An arm that a ros2_control joint_trajectory_controller drives."""

import math
import time
from collections.abc import Callable, Sequence
from typing import Protocol

import numpy as np

from simreal_ros.common.arrays import Floats
from simreal_ros.common.documents import Document
from simreal_ros.common.errors import InputError
from simreal_ros.drivers import motions
from simreal_ros.drivers.arm import Fault, JointReading
from simreal_ros.drivers.ros2_control import description, stop
from simreal_ros.drivers.ros2_control.feedback import (
    STALE,
    ControllerReadings,
    JointFeedback,
    JointSample,
)
from simreal_ros.drivers.ros2_control.status import ControllerStatus, SpeedScaling
from simreal_ros.drivers.ros2_control.stop import ControllerStop, is_moving
from simreal_ros.robot.config import RobotConfig
from simreal_ros.robot.trajectory import Trajectory


class TrajectoryController(Protocol):
    """The connection to a trajectory controller, which the ROS side implements."""

    def listening(self) -> bool:
        """Whether a trajectory would be heard."""

    def joints(self) -> Sequence[str] | None:
        """The joints that it drives, if it has said."""

    def send(self, points: Trajectory, accelerations: Floats | None) -> None:
        """Sends a trajectory, which replaces any that is running.

        Without accelerations the velocities are left out too, and lines join the points. The first
        point never has any. From ros2_controllers 4.36 on, they would turn the way to it into a
        quintic, which is faster than the cubic that was checked.
        """


class ControllerArm:
    """The ``Arm`` protocol through a controller, which owns the torque, so this never lets go.

    The controller's positions lack ``hardware.zeros``. A held joint, such as a gripper's, is sent
    to it only if it drives that joint. The ``robot`` must have a home pose.

    Attributes:
        status: What the controller says of itself. Whoever hears it keeps this up to date.
        described: Whether the arm's own URDF has been seen.
        mismatch: How that differs from the configuration's, or empty.
    """

    holding = lets_go = False
    answers, sunk_to = True, None
    longest_gap = cut_out = math.inf

    def __init__(
        self,
        robot: RobotConfig,
        controller: TrajectoryController,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self._robot, self._controller, self._clock = robot, controller, clock
        self.status = ControllerStatus(robot.hardware.controller)
        self.temperatures: dict[str, float] = {}
        self.described, self.mismatch = False, ""
        self._home, self._allowed = robot.home, robot.chain
        self._readings = ControllerReadings(robot, self._home)
        self._feedback = JointFeedback(robot.chain, self._home)
        self._fresh = self._awaits_verdict = False
        self._running: tuple[Trajectory, float] | None = None  # the last one sent, and when
        self._scaling: SpeedScaling | None = (
            None  # of the motion under way, until it has been judged
        )
        self._stop: ControllerStop | None = None

    @property
    def stopping(self) -> bool:
        return self._stop is not None and not self._stop.confirmed

    @property
    def interlock(self) -> str:
        return self.status.slowdown(self._clock())

    def measured(
        self,
        stamp: float,
        names: Sequence[str],
        positions: Sequence[float],
        velocities: Sequence[float],
        own: bool = False,
    ) -> None:
        """Takes a message of ``joint_states``, or the controller's ``own`` state."""
        now, sent, readings = self._clock(), self._running, self._readings
        given = JointSample(stamp, np.array(positions), np.array(velocities))
        take = readings.from_controller if own else readings.from_joint_states
        if sample := take(names, given, now):
            in_motion = bool(self._stop or (sent and now - sent[1] < sent[0].duration + STALE))
            self._fresh |= self._feedback.add(sample, now, in_motion)

    def see_description(self, urdf: str) -> None:
        """Takes what is published as ``robot_description``."""
        if description.describes(urdf, self._robot):
            self.described = True
            try:
                description.check(urdf, self._robot, self._robot.work_pose)
                self._allowed = description.limits(urdf, self._robot)
            except InputError as error:
                self.mismatch = str(error)

    def connect(self) -> None:
        now = self._clock()
        if self.mismatch:
            raise Fault(self.mismatch)
        if not self._controller.listening():
            raise Fault(self.status.absence())
        if inactivity := self.status.inactivity(now):
            raise Fault(inactivity)
        if not self._readings.has_joint_states:
            raise Fault(f"no joint_states name all of: {', '.join(self._readings.leading)}")
        self._check_readings(now)
        if self.stopping:
            raise InputError("the arm has not yet been seen to stop")
        if self._stop:
            left = self._stop.watch_until - now
            when = f"{left:.0f} s, when the motion would have ended" if left > 2 else "a moment"
            raise InputError(f"the stop is still being watched: try again in {when}")

    def poll(self, now: float) -> JointReading | None:
        if self._stop:
            self._stop.watch(now)
            if self._stop.over:
                self._stop = self._running = self._scaling = None
        if self.mismatch:
            raise Fault(self.mismatch)
        self._check_motion(now)
        self._check_readings(now)
        if inactivity := self.status.inactivity(now):
            raise Fault(inactivity)
        fresh, self._fresh, latest = self._fresh, False, self._feedback.latest
        if fresh and latest:
            if self._scaling and self._running and not self._stop:
                self._scaling.add(now - self._running[1], latest.positions)
            return JointReading(latest.positions, np.nan_to_num(latest.velocities))
        return None

    def engage(self) -> bool:
        self.connect()
        assert self._feedback.latest is not None
        driven, here = self._driven(), self._feedback.latest.positions
        for index, name in enumerate(self._robot.chain.names):
            if name in driven:
                continue
            problem = f"{self._robot.hardware.controller} does not drive the joint '{name}'"
            if name in self._readings.leading:
                raise Fault(f"{problem}: is it the right 'hardware.controller'?")
            alone = np.where(np.arange(len(here)) == index, here, self._home)
            if not motions.near(self._robot, alone, self._home):
                raise Fault(
                    f"{problem}, which stands at {here[index]:.2f}: move it to "
                    f"{self._home[index]:g}, as 'arm.hold' asks, with its own controller"
                )
        return False

    def check(self, motion: Trajectory) -> None:
        undriven, start = np.isin(motion.names, self._driven(), invert=True), motion.positions[0]
        if not motions.near(self._robot, np.where(undriven, motion.positions, start), start):
            names = ", ".join(np.array(motion.names)[undriven])
            raise InputError(
                f"the motion needs a joint that {self._robot.hardware.controller} does not drive: "
                f"{names}"
            )
        if self.described:
            try:
                motion.check_limits(self._allowed)
            except InputError as error:
                raise InputError(f"by the arm's robot_description, {error}") from error

    def follow(self, motion: Trajectory, now: float, sets_down: bool = False) -> None:
        self._running, self._scaling, self._stop = (
            (motion, now),
            SpeedScaling(self._robot, motion),
            None,
        )
        self.status.verdict, self._awaits_verdict = "", True
        self._feedback.sweep(motion.positions)
        self._send(motion)

    def hold(self) -> None:
        """Sends a brake in place of the running trajectory. ``poll`` sees that the arm obeys."""
        if self._running is None or self._stop:
            return
        (motion, started), now = self._running, self._clock()
        # A controller that scales its speed takes longer than planned.
        late = now - started > motion.duration + STALE
        if late and not is_moving(self._robot, self._feedback, now):
            return
        self._awaits_verdict = False
        if self.status.verdict:
            self._scaling = None
        self._stop = ControllerStop(
            self._robot, self._feedback, self.status, self._send, self._running, now
        )

    def lower(self) -> None:
        self.release()

    def release(self) -> None:
        raise Fault("ros2_control holds the arm: deactivate its controller to let go")

    def figures(self) -> Document:
        return {"controller": self.status.name, "speed_scaling": self.status.scaling(self._clock())}

    def close(self) -> None:
        pass

    def _check_motion(self, now: float) -> None:
        # A missed goal tolerance is told only after the motion's end.
        if self.status.verdict and self._awaits_verdict and not self._stop:
            self._scaling, self._awaits_verdict = None, False
            raise Fault(self.status.verdict)
        if not (self._scaling and self._running):
            return
        if not self._stop and (slowdown := self.status.slowdown(now)):
            self._scaling = None
            raise Fault(slowdown)
        # Judging takes some milliseconds, so any brake goes first.
        over = now > self._running[1] + self._scaling.motion.duration
        if self._stop.all_sent if self._stop else over:
            scaling, self._scaling = self._scaling, None
            if finding := scaling.finding():
                raise Fault(finding)

    def _check_readings(self, now: float) -> None:
        stale = now - self._feedback.arrived > STALE
        if self._readings.are_frozen(now) or (stale and self._feedback.repeating):
            raise Fault("joint_states only repeat old values: has a relay lost its source?")
        if stale:
            raise Fault(f"no new joint_states for {STALE:g} s: is the controller manager running?")

    def _driven(self) -> Sequence[str]:
        return self._controller.joints() or self._readings.leading

    def _send(self, motion: Trajectory, lines_through: Floats | None = None) -> None:
        """Sends the motion as a spline, or as straight lines through its points at these times.

        The controller starts from its own state, so the measured start is left off.
        """
        if len(motion.times) == 1:  # it stays where it is
            lines_through = np.array([stop.SHORTEST])
        times = motion.beside_points() if lines_through is None else lines_through
        # A controller takes a continuous joint to the first point by the shorter way round.
        first = np.abs(motion.sample(times[0])[0] - motion.positions[0])
        if (half_turns := first[np.isinf(self._robot.chain.upper)].max(initial=0) / math.pi) > 0.5:
            times = np.r_[times[0] / (4 * half_turns), times]
        positions, velocities = motion.sample(times)
        positions = positions - self._feedback.turns - self._readings.zeros
        driven = self._driven()
        sent = [index for index, name in enumerate(motion.names) if name in driven]
        names = tuple(motion.names[index] for index in sent)
        points = Trajectory(names, times, positions[:, sent], velocities[:, sent])
        spline = lines_through is None
        self._controller.send(points, motion.accelerations(times)[:, sent] if spline else None)
