"""An arm that a ros2_control joint_trajectory_controller drives."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from simreal_ros.arrays import Floats
from simreal_ros.config.documents import Document
from simreal_ros.config.rig import Rig
from simreal_ros.errors import InputError
from simreal_ros.hardware import braking, motions
from simreal_ros.hardware.arm import Fault, Joints
from simreal_ros.hardware.braking import Brake
from simreal_ros.hardware.joint_feedback import JointFeedback, JointSample
from simreal_ros.robot.trajectory import Trajectory
from simreal_ros.task.strike import StrikePlanner

# Seconds.
_STALE = 0.5  # without joint states, after which the arm is given up
_CURRENT = 0.1  # the oldest reading to brake from: an older one would throw the arm back
_REPEAT_PERIOD, _REPEATS = 0.025, 3  # the controller's subscription is best effort
_SETTLE = 0.1  # after a brake, on top of three lags
_POINT_SPACING = 0.01
_TRAILS = np.linspace(0, _CURRENT, 21)  # by which sound readings may trail the plan


class Controller(Protocol):
    def listening(self) -> bool:
        """Whether a trajectory would be heard."""

    def joints(self) -> Sequence[str] | None:
        """Those that it drives, if it has said."""

    def send(self, trajectory: Trajectory, linear: bool = False) -> None:
        """With ``linear`` the velocities are left out, so that straight lines join the points."""


@dataclass
class _Stop:
    """A stop that is being watched. Even an arm at rest may have missed it, and be about to go.

    No brake may end before ``slow_until``, which is set where the arm's place is in doubt.
    """

    ended: tuple[Trajectory, float]  # the motion that it ends, and when that was sent
    brake: Brake
    rests_by: float
    watch_until: float
    slow_until: float = 0.0
    sent: int = 0
    confirmed: bool = False


class ControllerArm:
    """Implements ``Arm``. Torque is the controller's affair, so this never lets go.

    The controller's positions lack ``hardware.zeros``. A held joint, such as a gripper's, is sent
    to it only if it drives that joint, and is taken to be in place if no joint state names it.
    """

    holding = False
    longest_gap = math.inf

    def __init__(
        self, rig: Rig, controller: Controller, clock: Callable[[], float] = time.monotonic
    ) -> None:
        self._rig, self._controller, self._clock = rig, controller, clock
        self._home = StrikePlanner(rig).home
        self._feedback = JointFeedback(rig.chain, self._home)
        self._zeros = np.array([rig.hardware.zeros.get(name, 0.0) for name in rig.chain.names])
        self._leading = [name for name in rig.chain.names if name not in rig.chain.held]
        self._fresh = False
        self._settle = _SETTLE + 3 * rig.lag
        self._running: tuple[Trajectory, float] | None = None  # the last one sent, and when
        self._stop: _Stop | None = None

    @property
    def stopping(self) -> bool:
        return self._stop is not None and not self._stop.confirmed

    def measured(
        self,
        stamp: float,
        names: Sequence[str],
        positions: Sequence[float],
        velocities: Sequence[float],
    ) -> None:
        """Takes a joint state. One about other joints, such as a gripper's, is passed over."""
        if len(positions) != len(names) or not set(names) >= set(self._leading):
            return
        # ros2_control reports NaN for a joint that has no velocity interface.
        speeds = velocities if len(velocities) == len(names) else [math.nan] * len(names)
        here, rates = self._home.copy(), np.zeros_like(self._home)
        for index, name in enumerate(self._rig.chain.names):
            if name in names:
                given = list(names).index(name)
                here[index], rates[index] = positions[given] + self._zeros[index], speeds[given]
        if not np.isfinite(here).all():
            raise InputError(f"the joint positions are {here.tolist()}")
        now, sent = self._clock(), self._running
        in_motion = bool(self._stop or (sent and now - sent[1] < sent[0].duration + _STALE))
        self._fresh |= self._feedback.add(JointSample(stamp, here, rates), now, in_motion)

    def connect(self) -> None:
        if not self._controller.listening():
            raise Fault(
                f"nothing listens on {self._rig.hardware.controller}/joint_trajectory: is the "
                "controller active, and is its name in 'hardware.controller'?"
            )
        if self._feedback.latest is None:
            raise Fault(f"no joint_states name all of: {', '.join(self._leading)}")
        if self.stopping:
            raise Fault("the arm has not yet been seen to stop")
        if self._stop:
            raise InputError("the stop is still being watched: try again in a moment")

    def poll(self, now: float) -> Joints | None:
        if self._stop:
            self._watch(self._stop, now)
        if now - self._feedback.arrived > _STALE:
            raise Fault(f"no new joint_states for {_STALE:g} s: is the controller manager running?")
        fresh, self._fresh, latest = self._fresh, False, self._feedback.latest
        if fresh and latest:
            return Joints(latest.positions, np.nan_to_num(latest.velocities))
        return None

    def engage(self) -> bool:
        self.connect()
        assert self._feedback.latest is not None
        driven, here = self._driven(), self._feedback.latest.positions
        for index, name in enumerate(self._rig.chain.names):
            if name in driven:
                continue
            problem = f"{self._rig.hardware.controller} does not drive the joint '{name}'"
            if name in self._leading:
                raise Fault(f"{problem}: is it the right 'hardware.controller'?")
            alone = np.where(np.arange(len(here)) == index, here, self._home)
            if not motions.near(self._rig, alone, self._home):
                raise Fault(
                    f"{problem}, which stands at {here[index]:.2f}: move it to "
                    f"{self._home[index]:g}, as 'arm.hold' asks, with its own controller"
                )
        return False

    def check(self, motion: Trajectory) -> None:
        pass

    def follow(self, motion: Trajectory, now: float, sets_down: bool = False) -> None:
        self._running, self._stop = (motion, now), None
        # The controller starts from its own state, so the measured start is left off.
        self._send(motion, motion.times[1 if len(motion.times) > 1 else 0 :])

    def hold(self) -> None:
        """A new trajectory replaces the running one. ``poll`` sees to it that the arm obeys."""
        if self._running is None or self._stop:
            return
        (motion, started), now = self._running, self._clock()
        # A controller that scales its speed takes longer than planned.
        if now - started > motion.duration + _STALE and not self._is_moving(now):
            return
        until = max(started + motion.duration, now) + _STALE
        self._stop = _Stop(
            self._running, Brake(self._rig.chain, motion), now + braking.LONGEST, until
        )
        self._send_brake(self._stop, now, anew=self._sees(now))

    def release(self) -> None:
        raise Fault("ros2_control holds the arm: deactivate its controller to let go")

    def figures(self) -> Document:
        return {"controller": self._rig.hardware.controller}

    def close(self) -> None:
        pass

    def _watch(self, stop: _Stop, now: float) -> None:
        """Repeats the brake, and again whenever the arm is seen not to obey it."""
        assert self._running is not None
        brake, sent_at = self._running
        elapsed, moving = now - sent_at, self._is_moving(now)
        over = now > stop.rests_by + self._settle
        # An arm at rest is left there, wherever that is.
        disobeys = moving and (
            self._has_left(brake, elapsed, now) or elapsed > brake.duration + self._settle
        )
        again = disobeys and elapsed >= _CURRENT  # a new brake takes time to show in the readings
        if again or (stop.sent < _REPEATS and elapsed >= _REPEAT_PERIOD):
            self._send_brake(stop, now, anew=again)
        if moving:
            stop.confirmed = False
            if disobeys and over:
                raise Fault("the arm does not obey the brake: use its emergency stop")
        elif self._sees(now) and over and stop.sent >= _REPEATS:
            stop.confirmed = True
            if now > stop.watch_until:
                self._stop = self._running = None
        elif self.stopping and now - self._feedback.arrived > _STALE:
            raise Fault("it is not known whether the arm has stopped, as no joint_states come")

    def _driven(self) -> Sequence[str]:
        return self._controller.joints() or self._leading

    def _sees(self, now: float) -> bool:
        return self._feedback.age(now) < _CURRENT

    def _has_left(self, brake: Trajectory, elapsed: float, now: float) -> bool:
        """The readings are a few frames old, so they may lie before the brake's start."""
        here = self._feedback.positions_at(now, np.zeros(len(brake.names)))
        behind = brake.positions[0] - brake.velocities[0] * (_CURRENT + self._rig.lag)
        return not motions.between(self._rig, here, behind, brake.sample(elapsed)[0])

    def _is_moving(self, now: float) -> bool:
        return self._sees(now) and not motions.at_rest(self._rig, self._feedback.slopes())

    def _send_brake(self, stop: _Stop, now: float, anew: bool) -> None:
        """From the measured state if ``anew``, and else from where the arm was told to be."""
        assert self._running is not None
        (running, started), feedback = self._running, self._feedback
        lag = 0.0 if stop.sent else self._rig.lag  # a brake is planned from where the arm is
        positions, velocities = running.sample(now - started - lag)
        measured = feedback.latest.velocities if feedback.latest else np.nan * velocities
        if anew:
            brake = stop.brake.plan(*self._measured_state(stop, now, velocities, measured))
        else:
            left = started + running.duration - now if stop.sent else 0.0
            brake = stop.brake.plan(positions, velocities, at_least=left)
        self._running, stop.sent = (brake, now), stop.sent + 1
        if stop.sent == 1:
            stop.rests_by = max(stop.rests_by, now + brake.duration)
        if now + brake.duration < stop.slow_until:
            self._send(brake, np.array([stop.slow_until - now]), linear=True)
            return
        # The controller starts a spline from the velocity that it measures, or else from zero, and
        # overshoots from 1.5 times the planned one. Straight lines do not depend on that velocity.
        planned = brake.velocities[0]
        agreement = 0.4 * np.abs(planned) + 0.05 * self._rig.chain.max_velocity
        if (np.abs(measured - planned) <= agreement).all():
            self._send(brake, brake.times[1:])
        else:
            count = 1 + round((brake.duration - braking.SHORTEST) / _POINT_SPACING)
            times = np.linspace(brake.duration, braking.SHORTEST, count)[::-1]
            self._send(brake, times, linear=True)

    def _measured_state(
        self, stop: _Stop, now: float, planned: Floats, measured: Floats
    ) -> tuple[Floats, Floats, float]:
        """The positions and velocities to brake from, and by how many seconds they trail the plan.

        The controller goes from its own state to whatever it is sent, however far that is. So if
        the readings fit nothing that the arm was told, the brake takes long enough for the arm to
        come slowly from where the plan has it.
        """
        assert self._running is not None
        rig, slopes = self._rig, self._feedback.slopes()
        # Any one of these three may be wrong, or missing.
        sources = planned, slopes, np.where(np.isfinite(measured), measured, slopes)
        velocities = stop.brake.plausible(np.median(sources, axis=0))
        here = self._feedback.positions_at(now, velocities)
        expected = []
        for motion, started in (stop.ended, self._running):
            places, rates = motion.sample(now - started - rig.lag - _TRAILS)
            nearest = int(np.abs(places - here).max(axis=1).argmin())
            if motions.near(rig, places[nearest], here):
                if stop.sent:  # an arm that is braking trails the strike too, and rightly
                    return here, velocities, 0.0
                # The readings' velocities trail too, which shows while the arm gathers speed.
                faster = np.where(np.abs(rates[0]) > np.abs(velocities), rates[0], velocities)
                return here, faster, float(_TRAILS[nearest])
            expected.append(places[0])
        stop.slow_until = now + motions.slow_seconds(rig, expected - here)
        stop.watch_until = max(stop.watch_until, stop.slow_until)
        return here, velocities, 0.0

    def _send(self, motion: Trajectory, times: Floats, linear: bool = False) -> None:
        """Sends the motion's points at ``times``, in the controller's own count of turns."""
        positions, velocities = motion.sample(times)
        positions = positions - self._feedback.turns - self._zeros
        driven = self._driven()
        sent = [index for index, name in enumerate(motion.names) if name in driven]
        names = tuple(motion.names[index] for index in sent)
        points = Trajectory(names, times, positions[:, sent], velocities[:, sent])
        self._controller.send(points, linear)
