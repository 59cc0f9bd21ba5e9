"""A stop through a trajectory controller: the brake, and the watch on whether the arm obeys."""

from typing import Protocol

import numpy as np

from simreal_ros.common.arrays import Floats
from simreal_ros.drivers import motions
from simreal_ros.drivers.arm import Fault
from simreal_ros.drivers.ros2_control.feedback import CURRENT, STALE, JointFeedback
from simreal_ros.drivers.ros2_control.status import ControllerStatus
from simreal_ros.robot.config import RobotConfig
from simreal_ros.robot.kinematics import Chain
from simreal_ros.robot.trajectory import Trajectory

# Seconds to rest: from the motion's top speed, and at the least.
_LONGEST, SHORTEST = 0.2, 0.05
_OVERRUN = 0.005  # rad or m that a joint may go beyond the motion's own range, limits permitting

# Seconds.
_REPEAT_PERIOD, _REPEATS = 0.025, 3  # the controller's topic is best effort
_SETTLE = 0.1  # after a brake, on top of three lags
_POINT_SPACING = 0.01
_TRAILS = np.linspace(0, CURRENT, 21)  # by which sound readings may trail the plan

_SLOWEST = 0.1  # the speed scaling down to which a brake is given more time
_UNDER_WAY = 0.25  # of a velocity limit: an arm that goes so fast cannot seem to be at rest


class Brake:
    """Plans the trajectory that brings a moving arm to rest, by even deceleration.

    It is never faster than ``motion`` goes, and no farther than that reaches. So a brake keeps to
    the limits that ``motion`` was checked against, whatever was measured.
    """

    def __init__(self, chain: Chain, motion: Trajectory) -> None:
        self._chain = chain
        positions, velocities = motion.sample(motion.dense_times())
        lowest, highest = positions.min(axis=0), positions.max(axis=0)
        # An arm that is being brought back from beyond a limit may stop where it is.
        self._limits = np.minimum(chain.lower, lowest), np.maximum(chain.upper, highest)
        self._range = np.clip([lowest - _OVERRUN, highest + _OVERRUN], *self._limits)
        self._speeds = np.minimum(velocities.min(axis=0), 0), np.maximum(velocities.max(axis=0), 0)
        self._top_speed = max(float((np.abs(velocities) / chain.max_velocity).max()), 1e-9)

    def plausible(self, velocities: Floats) -> Floats:
        """The nearest velocities that the motion can have given the joints."""
        return np.asarray(np.clip(velocities, *self._speeds))

    def rests(self, positions: Floats, velocities: Floats) -> Floats:
        """For rows of the motion's own states, about where a brake from each comes to rest."""
        fractions = (np.abs(velocities) / self._chain.max_velocity).max(axis=1, keepdims=True)
        seconds = np.maximum(_LONGEST * fractions / self._top_speed, SHORTEST)
        return np.asarray(np.clip(positions + velocities * seconds / 2, *self._range))

    def plan(
        self, positions: Floats, velocities: Floats, late: float = 0.0, at_least: float = 0.0
    ) -> Trajectory:
        """The brake from this state, at time zero, to rest.

        If the state may be ``late`` by so many seconds, it ends where the later brake would. It
        lasts ``at_least`` so long if there is room, as the rest of an earlier brake does.
        """
        chain, velocities = self._chain, self.plausible(velocities)
        speeds = np.abs(velocities)
        lowest, highest = (
            np.minimum(self._range[0], positions),
            np.maximum(self._range[1], positions),
        )
        room = np.where(velocities > 0, highest - positions, positions - lowest)
        seconds = _LONGEST * (speeds / chain.max_velocity).max() / self._top_speed
        seconds = max(seconds + 2 * late, at_least)
        cramped = speeds * seconds / 2 > room + _OVERRUN
        seconds = max(np.min(2 * room[cramped] / speeds[cramped], initial=seconds), SHORTEST)
        # A joint that is nearly out of room sheds the rest of its speed at once.
        velocities = np.sign(velocities) * np.minimum(speeds, 2 * room / seconds)
        rest = positions + velocities * seconds / 2
        within = np.clip(rest, *self._limits)
        if (within != rest).any():  # it is beyond a limit already, and goes back at a safe speed
            velocities = np.zeros_like(velocities)
            seconds = max(seconds, (1.5 * np.abs(within - positions) / chain.max_velocity).max())
        return Trajectory(
            chain.names,
            np.array([0.0, seconds]),
            np.array([positions, within]),
            np.array([velocities, 0 * velocities]),
        )


class _Send(Protocol):
    def __call__(self, motion: Trajectory, lines_through: Floats | None = None) -> None: ...


def is_moving(robot: RobotConfig, feedback: JointFeedback, now: float) -> bool:
    """Whether current readings show the arm moving. Stale ones show nothing."""
    return feedback.is_current(now) and not motions.at_rest(robot, feedback.slopes())


class ControllerStop:
    """Ends a motion, which is given with the time at which it was sent.

    Even an arm at rest may have missed the brake, and be about to go. So it is ``confirmed`` once
    the arm is seen at rest, and ``over`` only when the motion would have been. A motion that the
    controller has ended itself is only watched, because a brake would restart it.
    """

    def __init__(
        self,
        robot: RobotConfig,
        feedback: JointFeedback,
        status: ControllerStatus,
        send: _Send,
        ended: tuple[Trajectory, float],
        now: float,
    ) -> None:
        self._robot, self._feedback, self._status, self._send = robot, feedback, status, send
        self._ended = self._running = ended
        motion, started = ended
        self._brake, self._settle = Brake(robot.chain, motion), _SETTLE + 3 * robot.lag
        self._rests_by = now + _LONGEST
        self.watch_until = max(started + motion.duration, now) + STALE
        self._slow_until = 0.0  # no brake may end before this, where the arm's position is in doubt
        self._scaling = max(status.scaling(now), _SLOWEST)  # the least that was heard
        self._watched = bool(status.verdict)
        self._sent = _REPEATS if self._watched else 0
        self.confirmed = self.over = False
        if not self._watched:
            self._send_brake(now, anew=feedback.is_current(now))

    @property
    def all_sent(self) -> bool:
        """Whether the brake has been repeated as often as it is without cause."""
        return self._sent >= _REPEATS

    def watch(self, now: float) -> None:
        """Repeats the brake, and again whenever the arm is seen not to obey it.

        Raises Fault if the arm keeps moving, or if it cannot be seen to have stopped.
        """
        brake, sent_at = self._running
        elapsed, moving = now - sent_at, is_moving(self._robot, self._feedback, now)
        self._scaling = min(self._scaling, max(self._status.scaling(now), _SLOWEST))
        # An arm at rest is left there, wherever that is.
        disobeys = moving and (
            self._watched
            or self._has_left(brake, elapsed, now)
            or elapsed > brake.duration / self._scaling + self._settle
        )
        # A new brake takes time to show in the readings.
        again = disobeys and elapsed >= CURRENT and not self._watched
        if again or (self._sent < _REPEATS and elapsed >= _REPEAT_PERIOD):
            # A scaled controller falls behind the plan, and would lunge to catch up with it.
            scaled = self._scaling < 1 and self._feedback.is_current(now)
            self._send_brake(now, anew=again or scaled)
        late = now - self._rests_by - self._settle
        if moving:
            self.confirmed = False
            if disobeys and late > _LONGEST * (1 / self._scaling - 1):
                what = "still moves" if self._watched else "does not obey the brake"
                raise Fault(f"the arm {what}: use its emergency stop")
        elif self._feedback.is_current(now) and late > 0 and self.all_sent:
            if not (self.confirmed or self._watched) and self._scaling < 1:
                self._stay(now)
            self.confirmed = True
            if now > self.watch_until:
                self.over = True
        elif not self.confirmed and now - self._feedback.arrived > STALE:
            raise Fault("it is not known whether the arm has stopped, as no joint_states come")

    def _stay(self, now: float) -> None:
        """A controller that was slowed to a halt would play the rest of the brake later."""
        still = np.zeros(len(self._robot.chain.names))
        stay = self._brake.plan(self._feedback.positions_at(now, still), still)
        self._running = stay, now
        self._send(stay, stay.times[1:])

    def _has_left(self, brake: Trajectory, elapsed: float, now: float) -> bool:
        """The readings are a few frames old, so they may lie before the brake's start."""
        here = self._feedback.positions_at(now, np.zeros(len(brake.names)))
        behind = brake.positions[0] - brake.velocities[0] * (CURRENT + self._robot.lag)
        return not motions.between(self._robot, here, behind, brake.sample(elapsed)[0])

    def _send_brake(self, now: float, anew: bool) -> None:
        """From the measured state if ``anew``, and else from where the arm was told to be."""
        (running, started), feedback = self._running, self._feedback
        lag = 0.0 if self._sent else self._robot.lag  # a brake is planned from where the arm is
        positions, velocities = running.sample(now - started - lag)
        measured = feedback.latest.velocities if feedback.latest else np.nan * velocities
        if anew:
            brake = self._brake.plan(*self._measured_state(now, velocities, measured))
        else:
            left = started + running.duration - now if self._sent else 0.0
            brake = self._brake.plan(positions, velocities, at_least=left)
            if self._scaling < 1 and feedback.latest:  # it is somewhere between the two
                gap = brake.positions - feedback.latest.positions
                self._go_slowly(now, gap)
        self._running, self._sent = (brake, now), self._sent + 1
        if self._sent == 1:
            self._rests_by = max(self._rests_by, now + brake.duration)
        if now + brake.duration < self._slow_until:
            self._send(brake, np.array([self._slow_until - now]))
            return
        # The controller starts a spline from the velocity that it measures, or else from zero, and
        # overshoots from 1.5 times the planned one. Straight lines do not depend on that velocity.
        planned = brake.velocities[0]
        agreement = 0.4 * np.abs(planned) + 0.05 * self._robot.chain.max_velocity
        if (np.abs(measured - planned) <= agreement).all():
            self._send(brake)
        else:
            count = 1 + round((brake.duration - SHORTEST) / _POINT_SPACING)
            times = np.linspace(brake.duration, SHORTEST, count)[::-1]
            self._send(brake, times)

    def _measured_state(
        self, now: float, planned: Floats, measured: Floats
    ) -> tuple[Floats, Floats, float]:
        """The positions and velocities to brake from, and by how many seconds they trail the plan.

        The controller goes from its own state to whatever it is sent, however far that is. So if
        the readings fit nothing that the arm was told, the brake takes long enough for the arm to
        come slowly from where the plan has it.
        """
        robot, slopes = self._robot, self._feedback.slopes()
        # Any one of these three may be wrong, or missing.
        sources = planned, slopes, np.where(np.isfinite(measured), measured, slopes)
        velocities = self._brake.plausible(np.median(sources, axis=0))
        here = self._feedback.positions_at(now, velocities)
        expected = []
        for motion, started in (self._ended, self._running):
            commanded, rates = motion.sample(now - started - robot.lag - _TRAILS)
            nearest = int(np.abs(commanded - here).max(axis=1).argmin())
            if motions.near(robot, commanded[nearest], here):
                # An arm that is braking trails its motion too, and one that has halted stays so.
                if self._sent or self._has_halted(velocities, rates[nearest]):
                    return here, velocities, 0.0
                # The readings' velocities trail too, which shows while the arm gathers speed.
                faster = np.where(np.abs(rates[0]) > np.abs(velocities), rates[0], velocities)
                return here, faster, float(_TRAILS[nearest])
            expected.append(commanded[0])
        self._go_slowly(now, expected - here)
        return here, velocities, 0.0

    def _has_halted(self, velocities: Floats, planned: Floats) -> bool:
        """As after an abort, of which the controller's word comes up to 50 ms later."""
        fast = np.abs(planned) > _UNDER_WAY * self._robot.chain.max_velocity
        return bool(fast.any()) and motions.at_rest(self._robot, velocities)

    def _go_slowly(self, now: float, distances: Floats) -> None:
        self._slow_until = now + motions.slow_seconds(self._robot, distances)
        self.watch_until = max(self.watch_until, self._slow_until)
