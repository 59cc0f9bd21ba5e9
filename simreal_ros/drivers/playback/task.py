"""The guard's task while a motion is recorded: it checks all of it, and plays it slowly first."""

import math
from collections import deque
from dataclasses import dataclass

import numpy as np

from simreal_ros.common.arrays import Floats
from simreal_ros.common.errors import InputError
from simreal_ros.drivers import motions
from simreal_ros.drivers.arm import Arm
from simreal_ros.drivers.clearance import Clearance
from simreal_ros.drivers.mover import MotionWatch
from simreal_ros.drivers.playback.spline import HOLD, per_radian
from simreal_ros.drivers.ros2_control.stop import Brake
from simreal_ros.drivers.task import Task
from simreal_ros.engines.mujoco.self_collision import SelfCollision
from simreal_ros.robot import dynamics
from simreal_ros.robot.config import RobotConfig
from simreal_ros.robot.trajectory import Trajectory

SLOW, FULL = "slow", "full"
BEGAN, ENDED, CUT_SHORT = "began", "ended", "was cut short"

_SLOWER, _SLOWEST = 4.0, 10.0  # factors on the slow pass's time
_REDUCED_SPEED = 0.25  # m/s, at which industrial arms are taught
_LEAD_IN = 1.0  # s from where the arm stands, to the motion's start
_STRIDE = 0.004  # rad that the joints move together between two poses that are checked
_GRAVITY = 9.81  # m/s²


@dataclass(frozen=True)
class PassEvent:
    """The ``SLOW`` or the ``FULL`` pass has ``BEGAN``, ``ENDED`` or been ``CUT_SHORT``."""

    speed: str
    event: str
    problem: str = ""


class Playback(Task):
    """Plays a motion twice, each time on a go of its own: slowly, and then at full speed.

    After any stop it begins with the slow pass again.

    Args:
        robot: The arm, whose home is the motion's start.
        motion: Of all its joints, with the table's time 0 at ``HOLD``.
        shapes: The arm's, for the same joints.
        speed: A limit for every joint in rad/s, besides the URDF's own.
        acceleration: Likewise, in rad/s².
        real: Whether the arm is, so that the guard must know all about it.

    Attributes:
        events: What has happened, for whoever takes it from here.
        done: Whether the full pass has been played to its end.

    Raises:
        InputError: The motion breaks a limit, or meets the table or the arm itself.
    """

    def __init__(
        self,
        robot: RobotConfig,
        motion: Trajectory,
        shapes: SelfCollision,
        speed: float,
        acceleration: float,
        real: bool,
    ) -> None:
        self._robot, self._motion, self._shapes, self._real = robot, motion, shapes, real
        self._speeds = speed * per_radian(robot.chain)
        self._accelerations = acceleration * per_radian(robot.chain)
        self._check_limits()
        self._check_path()
        tool = robot.chain.tool_speed(*motion.sample(motion.dense_times())).max()
        self._slower = float(np.clip(tool / _REDUCED_SPEED, _SLOWER, _SLOWEST))
        # Noise must not decide whether a go is for the way back, or for the full speed.
        start, end = motion.positions[[0, -1]]
        self.leaves_home = not motions.between(robot, end, start, start)
        self._speed, self._playing, self.done = SLOW, False, False
        self.events: deque[PassEvent] = deque()

    @property
    def trajectory(self) -> Trajectory:
        """The pass that is due, with time before its first point to get there."""
        motion = self._motion.slowed(self._slower) if self._speed == SLOW else self._motion
        return Trajectory(
            motion.names, motion.times + _LEAD_IN, motion.positions, motion.velocities
        )

    @property
    def has_step(self) -> bool:
        return not self.done

    def check_robot(self, robot: RobotConfig, clearance: Clearance) -> None:
        if self._real:
            super().check_robot(robot, clearance)

    def check_arm(self, arm: Arm) -> None:
        arm.check(self._motion)

    def checked_move(self, move: Trajectory, sets_down: bool) -> Trajectory:
        self._check_way(move, move.positions[[0, -1] if sets_down else [0]])
        speed = (np.abs(move.sample(move.dense_times())[1]) / self._speeds).max()
        change = (np.abs(move.accelerations(_inside(move))) / self._accelerations).max()
        return move.slowed(max(speed, math.sqrt(change), 1.0))

    def watch(self, robot: RobotConfig, clearance: Clearance, motion: Trajectory) -> MotionWatch:
        lead_in = motion.names, motion.times[:2], motion.positions[:2], motion.velocities[:2]
        self._check_way(Trajectory(*lead_in), motion.positions[:1])
        watch = super().watch(robot, clearance, motion)
        self._playing = True
        self.events.append(PassEvent(self._speed, BEGAN))
        return watch

    def instruction(self, now: float, needs_go: bool) -> str:
        if self.done:
            return "The motion has been recorded."
        seconds = f"for {self.trajectory.duration:.0f} s"
        if self._speed == SLOW:
            return (
                f"Clear the arm's reach, then give the go: it plays the motion at "
                f"{1 / self._slower:.0%} of its speed, {seconds}. Watch for anything in its way."
            )
        return f"If all was clear, stand back and give the go: it plays at FULL SPEED, {seconds}."

    def conclude(self, problem: str) -> None:
        if self._playing:
            self.events.append(PassEvent(self._speed, CUT_SHORT, problem))
        self._speed, self._playing = SLOW, False

    def conclude_motion(self, problem: str) -> None:
        self.events.append(PassEvent(self._speed, ENDED))
        self.done, self._speed, self._playing = self._speed == FULL, FULL, False

    def withdraw(self, reason: str) -> None:
        self._speed = SLOW

    def _check_limits(self) -> None:
        robot, motion, chain = self._robot, self._motion, self._robot.chain
        motion.check_limits(chain)
        times = _inside(motion)
        positions, velocities = motion.sample(times)
        changes = motion.accelerations(times)
        state = positions, velocities, changes
        efforts = dynamics.torques(chain, robot.links.bodies, *state, _GRAVITY)
        for what, values, limits, cure in (
            ("a speed", velocities, self._speeds, "'max_speed'"),
            ("an acceleration", changes, self._accelerations, "'max_acceleration'"),
            ("an effort", efforts, chain.max_effort, "the model"),
        ):
            used = np.abs(values) / limits
            row, joint = np.unravel_index(used.argmax(), used.shape)
            if used[row, joint] > 1:
                raise InputError(
                    f"'{chain.names[joint]}' needs {what} of {abs(values[row, joint]):.3g} at "
                    f"{max(times[row] - HOLD, 0):.2f} s, and {cure} allows {limits[joint]:g}"
                )
        motions.check_tool_speed(robot, motion)
        # A second arm, or a gripper's finger, does not lead to the tip.
        here, there = (chain.frames(positions + step * velocities) for step in (0, 1e-6))
        for joint, name in enumerate(chain.held, len(chain.leading)):
            fastest = np.linalg.norm((there[joint] - here[joint])[:, :3, 3], axis=1).max() / 1e-6
            if fastest > robot.max_tool_speed:
                raise InputError(
                    f"it moves '{name}' through space at {fastest:.2f} m/s, above the tool's limit "
                    f"of {robot.max_tool_speed:g}"
                )

    def _check_path(self) -> None:
        """A controller brakes in a straight line, which leaves a curved path."""
        robot, motion = self._robot, self._motion
        clearance, times = Clearance(robot, robot.home), self._close_times(motion)
        try:
            clearance.check_low_motion(motion, self.motion_name)
        except InputError as error:
            raise InputError(f"{error}. If the table is elsewhere, give 'table_height'") from error
        positions, velocities = motion.sample(times)
        paths = {"": positions}
        if not robot.hardware.protocol:
            rests = paths["after a stop "] = Brake(robot.chain, motion).rests(positions, velocities)
            clearance.check_poses(rests, "brake after a stop in mid-motion")
        for when, poses in paths.items():
            if met := self._shapes.first(poses):
                raise InputError(
                    f"the links '{met.links[0]}' and '{met.links[1]}' would meet {when}at "
                    f"{max(times[met.pose] - HOLD, 0):.2f} s"
                )
        try:
            self.checked_move(clearance.route(motion.positions[-1], robot.home), sets_down=False)
        except InputError as error:
            raise InputError(f"from its last row back to its first, {error}") from error

    def _check_way(self, move: Trajectory, resting: Floats) -> None:
        if met := self._shapes.first(move.sample(self._close_times(move))[0], resting):
            raise InputError(f"the links '{met.links[0]}' and '{met.links[1]}' meet on the way")

    def _close_times(self, motion: Trajectory) -> Floats:
        """Times between which the arm moves little, however fast it goes."""
        times = np.unique(motion.dense_times())
        steps = np.linalg.norm(
            np.diff(motion.sample(times)[0], axis=0) / per_radian(self._robot.chain), axis=1
        )
        gone = np.r_[0.0, np.cumsum(steps + 1e-12)]
        return np.interp(np.linspace(0, gone[-1], int(gone[-1] / _STRIDE) + 2), gone, times)


def _inside(motion: Trajectory) -> Floats:
    """Times within each cubic. They reach to its ends, where its acceleration is greatest."""
    phases = np.linspace(1e-6, 1 - 1e-6, 9)
    return np.ravel(motion.times[:-1, None] + np.diff(motion.times)[:, None] * phases)
