"""The guard and a trajectory controller, on a clock of the test's own."""

import itertools
import math
import re
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.interpolate import BPoly, interp1d
from support.desk import OLD_SO101
from support.ur5e import FAST

from simreal_ros import InputError, Rig
from simreal_ros.drivers.guard import State
from simreal_ros.drivers.operator import instruction
from simreal_ros.drivers.ros2_control.arm import ControllerArm
from simreal_ros.drivers.ros2_control.status import ControllerStatus, Listed
from simreal_ros.pushing.planning.strike import StrikePlanner, with_poses
from simreal_ros.pushing.records.push import Execution, TrialRequest
from simreal_ros.pushing.task import PlanarPose
from simreal_ros.pushing.trials.box_watch import BoxWatch
from simreal_ros.pushing.trials.guard import BoxGuard
from simreal_ros.pushing.worlds.mujoco.physics import Physics
from simreal_ros.pushing.worlds.world import World
from simreal_ros.robot.trajectory import Trajectory
from simreal_ros.task.pushing.goal import Goal

STEP, TRANSIT = 0.002, 0.004
SO101 = Rig.load(OLD_SO101, ["arm.lag=0", "arm.follow_through=0.25"])  # it swings its first joint
UR5E = Rig.load("ur5e", FAST)


class Cell:
    """A model of joint_trajectory_controller, from its source, on joints that follow exactly.

    A new trajectory starts from the measured state, whose velocity is zero if there is none.
    Points with accelerations are joined by quintics, and those without velocities by lines.
    While it ``reports``, it publishes its own state and its speed scaling.
    """

    def __init__(
        self, rig, start=None, velocities=True, wraps=False, every=1, lacks=(), shows=True, box=None
    ):
        """It drives all joints but those that it ``lacks``, which it may still show."""
        self._driven = [name for name in rig.chain.names if name not in lacks]
        self._shown = len(rig.chain.names if shows else self._driven)
        self.rig, self.planner = rig, StrikePlanner(rig)
        self.now, self._steps = 100.0, itertools.count()
        self.positions = self.planner.home.copy() if start is None else np.array(start)
        self.velocities = 0 * self.positions
        self._has_velocities, self._wraps, self._every = velocities, wraps, every
        self.sent, self._coming, self._playing = [], [], None
        self.lose, self.silent, self.spoil = 0, False, None
        self.frozen, self.delay, self._readings = None, 0.0, []
        self.path, self.scaling, self.reports = [], 1.0, False
        self.arm = ControllerArm(with_poses(rig), self, lambda: self.now)
        self.guard = BoxGuard(rig, self.arm, box)
        self.run(0.1)
        self.guard.go(self.now)
        self.run(20, until=State.WAITING)

    def listening(self):
        return True

    def joints(self):
        return self._driven

    def send(self, trajectory, accelerations=None):
        self.sent.append(trajectory)
        if self.lose:
            self.lose -= 1
        else:
            self._coming.append((self.now + TRANSIT, trajectory, accelerations))

    def strike(self, speed):
        self.guard.request(TrialRequest(1))
        self.guard.go(self.now)
        self.guard.play(self.planner.plan(speed), self.now)
        self.path.clear()
        return self

    def run(self, seconds, until=None):
        for _ in range(round(seconds / STEP)):
            self._step(next(self._steps))
            if self.guard.state is until:
                return self
        assert until is None, self.guard.reason
        return self

    def _step(self, count):
        if self._coming and self._coming[0][0] <= self.now:
            self._begin(*self._coming.pop(0)[1:])
        self.now += STEP
        if self._playing:
            self._playing[0] += STEP * self.scaling
            played, duration, curve = self._playing
            before, self.positions = self.positions, curve(min(played, duration))
            self.velocities = (self.positions - before) / STEP
        self.path.append(self.positions)
        if not self.silent and count % self._every == 0:
            shown = self.positions
            state = [np.angle(np.exp(1j * shown)) if self._wraps else shown, self.velocities]
            state[1] = state[1] if self._has_velocities else np.nan * shown
            if self.spoil:
                (which, joint, value), self.spoil = self.spoil, None
                state[which] = np.where(np.arange(len(shown)) == joint, value, state[which])
            state = self.frozen or state
            reading = (one[: self._shown] for one in (self.rig.chain.names, *state))
            self._readings.append((self.now, (self.now - 77, *reading)))
        while self._readings and self._readings[0][0] + self.delay <= self.now:
            self.arm.measured(*self._readings.pop(0)[1])
        if self.reports:
            self.arm.status.reports = True
            self.arm.status.hear(self.now, self.scaling)
            own = (one[: len(self._driven)] for one in (self.positions, self.velocities))
            self.arm.measured(self.now, self._driven, *own, own=True)
        if count % 5 == 0:
            self.guard.cycle(self.now)

    def _begin(self, trajectory, accelerations):
        assert list(trajectory.names) == self._driven
        others = np.tile(self.positions[len(self._driven) :], (len(trajectory.times), 1))
        goals = np.hstack([trajectory.positions, others])
        if self._wraps:
            goals = goals + math.tau * np.rint((self.positions - goals[0]) / math.tau)
        times, positions = np.r_[0, trajectory.times], np.vstack([self.positions, goals])
        speeds = np.hstack([trajectory.velocities, 0 * others])
        velocities = np.vstack([self.velocities * self._has_velocities, speeds])
        curve = interp1d(times, positions, axis=0)
        if accelerations is not None:
            states = np.stack([positions, velocities, 0 * velocities], axis=1)
            states[1:, 2, : len(self._driven)] = accelerations
            # The first point is sent without accelerations, so cubics meet there.
            first = BPoly.from_derivatives(times[:3], states[:3, :2])
            rest = BPoly.from_derivatives(times[2:], states[2:]) if len(times) > 3 else first
            curve = lambda time: (first if time < times[2] else rest)(time)  # noqa: E731
        self._playing = [0.0, times[-1], curve]

    def speeds(self):
        return np.diff(self.path, axis=0) / STEP

    def stop(self, seconds=1.0):
        """Returns the speeds from just before the stop on."""
        del self.path[:-2]
        self.guard.stop("asked")
        return self.run(seconds).speeds()


@pytest.mark.parametrize("every", [1, 10])
@pytest.mark.parametrize("velocities", [True, False])
def test_a_stop_brakes_evenly_with_or_without_measured_velocities(velocities, every):
    cell = Cell(SO101, velocities=velocities, every=every).strike(0.8).run(0.5)
    pan = cell.stop()[:, 0]
    pan = pan / pan[0]
    assert abs(cell.speeds()[0, 0]) > 1.8
    assert pan.min() > -0.02  # it does not turn back
    assert np.abs(np.diff(pan)).max() < 0.3
    assert 0.08 < STEP * np.flatnonzero(pan > 0.02)[-1] < 0.25
    assert (cell.guard.reason, cell.arm.stopping) == ("asked", False)


@settings(max_examples=40)
@given(
    name=st.sampled_from(["gym", "so101"]),
    share=st.sampled_from([0.3, 1.0]),
    when=st.floats(0.28, 0.9),
    velocities=st.booleans(),
    spike=st.tuples(
        st.integers(0, 1), st.integers(0, 1), st.sampled_from([-650.0, -2.0, 3.0, 1e9])
    ),
)
def test_no_spike_takes_a_brake_beyond_the_strikes_own_range_or_speed(
    name, share, when, velocities, spike
):
    rig = Rig.load(name, ["arm.lag=0"])
    cell = Cell(rig, velocities=velocities).strike(share * rig.speeds.max).run(when)
    strike = cell.planner.plan(share * rig.speeds.max)
    planned = strike.sample(strike.dense_times())[0]
    cell.spoil = spike
    speeds = cell.run(STEP).stop(0.6)
    assert (np.abs(speeds) <= rig.chain.max_velocity).all()
    assert (np.min(cell.path, axis=0) >= planned.min(axis=0) - 0.03).all()
    assert (np.max(cell.path, axis=0) <= planned.max(axis=0) + 0.03).all()
    assert not speeds[-1].any()
    assert "obey" not in cell.guard.reason


def test_a_brake_beside_a_joints_limit_stays_within_it():
    far = StrikePlanner(SO101).plan(1.8).positions[:, 0].min()
    rig = replace(SO101, urdf=SO101.urdf.replace('lower="-1.92"', f'lower="{far - 1e-4}"'))
    for when in np.arange(0.55, 0.72, 0.02):
        cell = Cell(rig).strike(1.8).run(when)
        cell.stop(0.4)
        assert np.min(cell.path, axis=0)[0] >= rig.chain.lower[0] - 1e-3


@pytest.mark.parametrize("when", [0.05, 0.5], ids=["before the swing", "in the swing"])
@pytest.mark.parametrize("lost", [1, 2, 3])
def test_a_brake_that_is_lost_is_sent_again(lost, when):
    cell = Cell(SO101).strike(0.5).run(when)
    cell.lose = lost
    cell.stop(2)
    assert np.ptp(cell.path, axis=0).max() < 0.35  # the whole swing is over 0.9
    assert not cell.speeds()[-500:].any()


def test_an_arm_that_ignores_the_brake_is_reported_and_cannot_be_cleared():
    cell = Cell(SO101).strike(0.3).run(0.4)
    cell.lose = 10**6
    cell.stop(0.5)
    assert cell.guard.reason == "asked; and the arm does not obey the brake: use its emergency stop"
    with pytest.raises(InputError, match="has not yet been seen to stop"):
        cell.guard.clear()
    assert "not yet" not in cell.guard.reason
    cell.lose = 0
    cell.run(6).guard.clear()
    assert cell.guard.state is State.DISARMED


def test_without_joint_states_it_brakes_from_the_plan_and_says_that_it_cannot_tell():
    cell = Cell(SO101).strike(0.3).run(0.32)
    cell.silent = True
    pan = cell.run(1, until=State.STOPPED).run(0.5).speeds()[:, 0]
    assert pan.max() < 0.02  # it is not thrown back to where it was last seen
    assert pan[-1] == 0
    assert "it is not known whether the arm has stopped" in cell.guard.reason


def test_after_a_stall_it_does_not_brake_from_the_reading_before_it():
    cell = Cell(SO101).strike(0.3).run(0.35)
    cell.guard.cycle, cell.silent = lambda now: None, True
    assert cell.run(0.4).stop()[:, 0].max() < 0.02


@pytest.mark.parametrize("stopped", [False, True])
@pytest.mark.parametrize(
    ("start", "wraps"), [(2.4, True), (-3.0, True), (2.4 + 2 * math.tau, False)]
)
def test_a_continuous_joint_strikes_across_its_wrap(start, wraps, stopped):
    paddle = Rig.load("paddle", ["arm.lag=0", "arm.contact_pose.swing=3"])
    turned = paddle.urdf.replace('"revolute"', '"continuous"')
    turned = turned.replace('<origin xyz="0 0 0.04"/>', '<origin xyz="0 0 0.04" rpy="0 0 -3.15"/>')
    cell = Cell(replace(paddle, urdf=turned), [start], wraps=wraps)
    assert np.ptp(cell.path) < 1  # it went home the short way
    cell.strike(1.0)
    if stopped:
        cell.run(0.44).stop()
    else:
        cell.run(5, until=State.WAITING)
        assert cell.guard.events[-1] == Execution(1)
    assert np.ptp(np.sign(np.sin(cell.path))) == 2
    assert np.abs(cell.speeds()).max() < 3
    assert cell.guard.reason == ("asked" if stopped else "")


@pytest.mark.parametrize(
    ("lacks", "shows"), [((), True), (["gripper"], True), (["gripper"], False)]
)
def test_a_controller_may_lack_a_held_joint(lacks, shows):
    cell = Cell(Rig.load("so101"), lacks=lacks, shows=shows).strike(0.9)
    cell.run(5, until=State.WAITING)
    assert cell.guard.events[-1] == Execution(1)
    assert ("gripper" in cell.sent[-1].names) == (not lacks)


@pytest.mark.parametrize(
    ("lacks", "message"),
    [("gripper", "stands at 0.00: move it to 1.2"), ("wrist_roll", "the right 'hardware.contr")],
)
def test_a_joint_that_nothing_can_bring_into_place_is_named(lacks, message):
    with pytest.raises(InputError, match=f"does not drive the joint '{lacks}'.*{message}"):
        Cell(Rig.load("so101"), start=np.zeros(6), lacks=[lacks])


def test_the_joints_zeros_are_taken_off_what_the_controller_is_sent():
    cell = Cell(Rig.load("paddle", ["hardware.zeros={swing: 0.2}"]))
    assert cell.positions + 0.2 == pytest.approx(cell.planner.home)
    assert cell.guard.joints.positions == pytest.approx(cell.planner.home)


@pytest.mark.parametrize("every", [1, 5, 16])
@pytest.mark.parametrize("gap", [0.15, 0.3])
def test_readings_from_before_a_gap_do_not_move_an_arm_that_has_stopped(gap, every):
    cell = Cell(SO101, every=every).strike(0.8).run(0.5)
    cell.silent = True
    cell.stop(gap)
    cell.silent = False
    assert cell.run(3).speeds()[:, 0].max() < 0.05
    assert not cell.speeds()[150:].any()
    assert cell.guard.reason == "asked"


@pytest.mark.parametrize("speed", [0.3, 0.8])
@pytest.mark.parametrize("delay", [0.02, 0.06, 0.09])
def test_readings_that_always_come_late_neither_turn_it_back_nor_alarm(delay, speed):
    cell = Cell(SO101, every=5)
    cell.delay = delay
    pan = cell.run(2).strike(speed).run(0.55).stop(3)[:, 0]
    assert pan.max() < 0.1
    assert np.abs(pan).max() < 1.15 * abs(pan[0])
    assert not pan[250:].any()
    assert cell.guard.reason == "asked"


@pytest.mark.parametrize("frozen_at", [0.25, 0.45], ids=["at rest", "in the swing"])
def test_frozen_readings_with_new_stamps_do_not_throw_it_back(frozen_at):
    cell = Cell(SO101, every=5).strike(0.8).run(frozen_at)
    cell.frozen = [cell.positions.copy(), cell.velocities.copy()]
    pan = cell.run(0.65 - frozen_at).stop(3)[:, 0]
    assert pan.max() < (0.85 if frozen_at < 0.3 else 0.05)
    assert not pan[-100:].any()


@pytest.mark.parametrize("when", [0.305, 0.315, 0.325, 0.34])
def test_a_stop_while_it_gathers_speed_does_not_turn_it_back(when):
    cell = Cell(Rig.load("paddle", ["arm.lag=0", "arm.follow_through=0.2"]), every=5)
    assert cell.strike(2.5).run(when).stop()[:, 0].min() > -0.1


def test_it_cannot_be_cleared_while_it_would_still_brake_anothers_motion():
    cell = Cell(SO101).strike(0.5).run(0.4)
    cell.stop(0.6)
    with pytest.raises(InputError, match="still being watched"):
        cell.guard.clear()
    cell.run(6).guard.clear()
    sent = len(cell.sent)
    cell.send(
        Trajectory(SO101.chain.names, np.ones(1), np.array([cell.planner.home]), np.zeros((1, 5)))
    )
    assert len(cell.run(1.5).sent) == sent + 1


def test_a_continuous_joint_that_was_jogged_round_goes_home_the_short_way():
    paddle = Rig.load("paddle", ["arm.lag=0"])
    cell = Cell(replace(paddle, urdf=paddle.urdf.replace('"revolute"', '"continuous"')), wraps=True)
    cell.guard.stop("asked")
    cell.run(3).guard.clear()
    cell._playing = None
    for _ in range(600):
        cell.positions = cell.positions + 0.01
        cell.run(STEP)
    cell.run(0.1).guard.go(cell.now)
    cell.path.clear()
    assert np.abs(cell.run(10, until=State.WAITING).speeds()).max() < 0.85


@pytest.mark.parametrize(("joint", "degrees"), [(0, 359), (5, -359), (1, -70)])
def test_an_arm_that_is_far_from_its_start_is_refused_the_go(joint, degrees):
    cell = Cell(UR5E)
    cell.guard.stop("asked")
    cell.run(3).guard.clear()
    cell._playing, cell.sent = None, []
    for _ in range(1000):
        cell.positions = cell.positions + np.eye(6)[joint] * np.radians(degrees) / 1000
        cell.run(STEP)
    cell.run(0.2).guard.stop("a stop is no way round it")
    cell.run(3).guard.clear()
    with pytest.raises(InputError, match=f"too far .* jog '{UR5E.chain.names[joint]}' from"):
        cell.run(0.1).guard.go(cell.now)
    assert cell.guard.state is State.DISARMED


def test_a_via_that_the_arm_would_not_pass_allows_no_wider_sweep():
    rig = Rig.load("ur5e", ["hardware.via={elbow_joint: 1.0}"])
    with pytest.raises(InputError, match="too far from its start"):
        Cell(rig, StrikePlanner(rig).home + np.eye(6)[0] * 3)


def test_the_way_to_the_start_keeps_below_the_tools_speed_limit():
    rig = Rig.load("ur5e", ["hardware.max_tool_speed=0.4"])
    cell = Cell(rig, StrikePlanner(rig).home + np.eye(6)[0] * 0.7)
    tips = rig.chain.position(np.array(cell.path))
    assert 0.2 < np.linalg.norm(np.diff(tips, axis=0), axis=1).max() / STEP < 0.25


def test_a_strike_beyond_the_tools_speed_limit_is_refused_whatever_plans_it():
    cell = Cell(replace(UR5E, hardware=replace(UR5E.hardware, max_tool_speed=None)))
    with pytest.raises(InputError, match=r"moves the tool at 1\.7\d m/s, above its limit of 1\.5"):
        cell.strike(1.7)


def test_a_description_of_another_arm_stops_it_whenever_that_comes():
    cell = Cell(UR5E)
    cell.arm.see_description(UR5E.urdf.replace("-0.425 0 0", "-0.24355 0 0"))
    cell.run(0.1, until=State.STOPPED)
    with pytest.raises(InputError, match="is not this arm's"):
        cell.guard.clear()


def reporting(cell):
    cell.reports = True
    return cell.run(0.1)


@given(st.sampled_from(["gym", "so101", "paddle"]), st.floats(0, 1))
@settings(max_examples=12)
def test_quintics_through_what_is_sent_are_the_planned_motion(name, share):
    rig = Rig.load(name)
    plan = StrikePlanner(rig).plan(np.interp(share, [0, 1], [rig.speeds.min, rig.speeds.max]))
    times = plan.beside_points()
    states = np.stack([*plan.sample(times), plan.accelerations(times)], axis=1)
    played, dense = BPoly.from_derivatives(times, states), np.linspace(times[0], times[-1], 3000)
    positions, velocities = plan.sample(dense)
    assert played(dense) == pytest.approx(positions, abs=1e-5)
    assert played(dense, 1) == pytest.approx(velocities, abs=0.002 * rig.chain.max_velocity.max())
    assert not states[-1, 1:].any()


def test_a_scaled_arm_gets_no_go_until_it_is_at_full_speed():
    cell = reporting(Cell(SO101))
    cell.scaling = 0.7
    cell.guard.request(TrialRequest(1))
    assert "scaled to 70%" in instruction(cell.run(0.1).guard, cell.now)
    with pytest.raises(InputError, match="scaled to 70%"):
        cell.guard.go(cell.now)
    cell.scaling = 1.0
    cell.run(0.1).strike(0.8).run(5, until=State.WAITING)
    assert cell.guard.events[-1] == Execution(1)


@pytest.mark.parametrize("scaling", [0.9, 0.5, 0.15, 0.0])
def test_scaling_in_mid_swing_stops_the_arm_for_good_with_no_false_alarm(scaling):
    cell = reporting(Cell(SO101)).strike(0.8).run(0.5)
    cell.scaling = scaling
    pan = cell.run(2).speeds()[:, 0]
    assert cell.guard.reason == cell.arm.interlock == cell.guard.events[-1].problem
    assert f"scaled to {scaling:.0%}" in cell.guard.reason
    assert pan.max() < 0.05
    assert not cell.arm.stopping
    cell.scaling, rest = 1.0, cell.positions.copy()
    assert cell.run(1).positions == pytest.approx(rest, abs=0.003)


@pytest.mark.parametrize("scaling", [0.9, 0.7])
def test_scaling_that_nothing_reports_is_told_from_the_readings(scaling):
    cell = Cell(SO101, every=5)
    cell.scaling = scaling
    cell.strike(0.8).run(6, until=State.STOPPED).run(0.2)
    told = re.search(r"at about (\d+)% of the planned speed", cell.guard.reason)
    assert int(told[1]) == pytest.approx(100 * scaling, abs=5)
    assert cell.guard.events[-1].problem


@pytest.mark.parametrize("scaling", [0.5, 0.3])
def test_scaling_so_low_that_the_arm_never_sets_out_is_among_the_causes_named(scaling):
    cell = Cell(SO101, every=5)
    cell.scaling = scaling
    assert "scaled far down" in cell.strike(0.8).run(6, until=State.STOPPED).run(0.2).guard.reason


@pytest.mark.parametrize("delay", [0.0, 0.09, 0.2])
def test_an_arm_that_only_trails_is_not_taken_for_a_scaled_one(delay):
    cell = Cell(SO101, every=5)
    cell.delay = delay
    cell.run(0.4).strike(0.8).run(6, until=State.WAITING)
    assert cell.guard.events[-1] == Execution(1)


def test_a_controller_that_never_fills_in_its_scaling_is_at_full_speed():
    status = ControllerStatus("arm")
    status.hear(1.0, 0.0)
    assert status.slowdown(1.0) == ""
    status.hear_scaling("broadcaster", 1.0, 0.0)
    assert "scaled to 0%" in status.slowdown(1.0)


@pytest.mark.parametrize("frozen_at", [0.25, 0.45], ids=["at rest", "in the swing"])
@pytest.mark.parametrize("reports", [True, False])
def test_a_relay_of_old_values_is_named(reports, frozen_at):
    cell = Cell(SO101, every=16)
    cell.reports = reports
    cell.run(0.1).strike(0.5).run(frozen_at)
    cell.frozen = [cell.positions.copy(), cell.velocities.copy()]
    cell.run(2, until=State.STOPPED)
    pan = cell.run(1).speeds()[-500:, 0]
    assert "relay" in cell.guard.reason
    if reports:  # it brakes by the controller's own readings, and does not creep back
        assert not pan[150:].any()
        assert not cell.arm.stopping


@pytest.mark.parametrize(
    ("tell", "message"),
    [
        (ControllerStatus.rejected, "rejected the trajectory"),
        (ControllerStatus.cancelled, "another program"),
        (lambda status: status.aborted(-4, ""), "aborted the trajectory (the arm left its path"),
        (lambda status: status.aborted(-1, "Deactivated."), "aborted the trajectory (Deactivated)"),
    ],
)
def test_a_motion_that_the_controller_has_ended_is_named_and_not_restarted(tell, message):
    cell = reporting(Cell(SO101)).strike(0.8).run(0.5)
    cell._playing, cell.velocities, sent = None, 0 * cell.velocities, len(cell.sent)
    tell(cell.run(0.04).arm.status)
    cell.run(6)
    assert message in cell.guard.events[-1].problem == cell.guard.reason
    assert len(cell.sent) == sent
    cell.guard.clear()
    cell.run(0.1).guard.go(cell.now)
    cell.run(10, until=State.WAITING)


def in_mid_swing():
    cell = reporting(Cell(UR5E)).strike(1.7)
    while cell.velocities[0] < 0.7 * UR5E.chain.max_velocity[0]:
        cell.run(STEP)
    cell.path.clear()
    return cell


@pytest.mark.parametrize(("scaling", "seconds"), [(0.5, 0.08), (0.2, 0.08), (0, 0.08), (0, 0.3)])
def test_an_arm_does_not_lunge_when_a_dip_in_its_scaling_is_over(scaling, seconds):
    cell = in_mid_swing()
    cell.scaling = scaling
    cell.run(seconds).path.clear()
    cell.scaling = 1.0
    assert np.abs(cell.run(1).speeds()).max() < 1.0


def test_a_scaled_arm_is_not_sent_after_the_plan_when_its_readings_are_old():
    cell = in_mid_swing()
    cell.scaling, cell.silent, cell.reports = 0.5, True, False
    cell.run(0.3).arm.status.hear(cell.now, 0.5)
    cell.guard.cycle(cell.now)
    cell.run(0.01).path.clear()
    assert cell.guard.state is State.STOPPED
    assert np.abs(cell.run(0.3).speeds()).max() < 1.0


def test_a_stop_does_not_restart_an_arm_whose_abort_is_not_yet_known():
    cell = in_mid_swing()
    cell._playing, cell.velocities = None, 0 * cell.velocities
    cell.run(0.03).guard.stop("asked")
    assert np.ptp(cell.run(1).path, axis=0).max() < 0.005


def test_a_missed_goal_tolerance_voids_the_trial():
    cell = reporting(Cell(SO101)).strike(0.8)
    cell.run(cell.sent[-1].duration + 0.03).arm.status.aborted(-5, "")
    assert "missed its goal tolerance" in cell.run(3).guard.events[-1].problem
    cell.guard.clear()
    assert cell.run(0.1).guard.state is State.DISARMED


def test_an_arm_that_was_paused_does_not_strike_unasked_when_it_resumes():
    rig = Rig.load(OLD_SO101, ["hardware.confirm=first"])
    box = BoxWatch(rig)
    cell = reporting(Cell(rig, box=box))

    def watch(seconds):
        for _ in range(round(seconds / 0.02)):
            box.see(cell.run(0.02).now, 0.0, 0.0)

    watch(1)
    cell.strike(0.8)
    watch(3)
    cell.guard.request(TrialRequest(2))
    assert cell.guard.about_to_move
    cell.scaling = 0.0
    watch(0.1)
    cell.scaling = 1.0
    watch(3)
    assert (cell.guard.state, cell.guard.about_to_move) == (State.WAITING, False)


JTC = "joint_trajectory_controller/JointTrajectoryController"


@pytest.mark.parametrize(
    ("listed", "message"),
    [
        (None, "publishes no state: it is inactive"),
        ([("joint_trajectory_controller", "inactive", JTC)], "is inactive: activate it"),
        (
            [("joint_trajectory_controller", "inactive", JTC), ("scaled", "active", JTC)],
            "is inactive, and scaled is active: name that",
        ),
    ],
)
def test_an_inactive_controller_is_named(listed, message):
    cell = reporting(Cell(SO101))
    cell.reports, cell.arm.status.listed = False, listed and [Listed(*one) for one in listed]
    assert message in cell.run(1).guard.reason
    with pytest.raises(InputError, match=message):
        cell.guard.clear()
    reporting(cell).run(6).guard.clear()


def test_no_prompt_speaks_of_letting_it_go():
    cell = Cell(SO101)
    cell.guard.park(cell.now)
    assert instruction(cell.guard, cell.now).startswith("Keep the arm's emergency stop at hand.")


class FetchingCell(Cell):
    """The controller's joints push a box in MuJoCo, and the guard has the go to fetch it."""

    def __init__(self, **options):
        self.physics = None
        super().__init__(Rig.load("so101", ["hardware={}", "arm.lag=0"]), **options)
        self.physics, self.box = Physics(self.rig, World(0.35)), BoxWatch(self.rig)
        self.physics.put_arm(self.positions)
        self.physics.put_box(PlanarPose(0.04, 0.01, 0.2))
        self.guard = BoxGuard(self.rig, self.arm, self.box, fetches=True)
        self.guard.request(TrialRequest(1))
        self.run(0.1).guard.go(self.now)
        self.run(1).guard.go(self.now)
        self.run(2, until=State.FETCHING)

    def _step(self, count):
        if self.physics and count % 2 == 0:
            self.physics.goal[:] = self.positions
            self.physics.advance(4)
            if count % 10 == 0:
                self.box.see(self.now, *self.physics.box)
        super()._step(count)


def test_a_controller_fetches_the_box():
    cell = FetchingCell().run(30, until=State.READY)
    assert Goal(0, 0, 0).met_by(cell.physics.box, cell.rig.box)


def test_a_stop_brakes_a_stroke():
    cell = FetchingCell().run(1)
    speeds = np.abs(cell.stop()).max(axis=1)
    assert speeds[0] > 0.1
    assert speeds[round(0.3 / STEP) :].max() < 0.01


def test_a_stroke_that_needs_an_undriven_joint_is_not_begun():
    cell = FetchingCell(lacks=["gripper"]).run(2, until=State.WAITING)
    assert "does not drive: gripper" in instruction(cell.guard, cell.now)
    assert cell.positions == pytest.approx(cell.planner.home)


@pytest.mark.parametrize("wraps", [True, False])
def test_a_continuous_joint_keeps_the_count_of_a_long_turn(wraps):
    paddle = Rig.load("paddle", ["arm.lag=0"])
    rig = replace(paddle, urdf=paddle.urdf.replace('"revolute"', '"continuous"'))
    cell = Cell(rig, wraps=wraps)
    ends = cell.positions + np.array([[0.0], [6.0]])
    cell.arm.follow(Trajectory(rig.chain.names, np.array([0, 3.0]), ends, 0 * ends), cell.now)
    assert cell.run(4).guard.joints.positions == pytest.approx(ends[1], abs=0.01)
    cell.arm.follow(Trajectory(rig.chain.names, np.array([0, 3.0]), ends[::-1], 0 * ends), cell.now)
    assert cell.run(4).positions == pytest.approx(ends[0], abs=0.01)


@pytest.mark.parametrize(("key", "value"), [("velocity", "0.2"), ("lower", "6")])
def test_the_limits_in_the_arms_own_description_hold_too(key, value):
    cell, live = Cell(UR5E), ElementTree.fromstring(UR5E.urdf)
    limit = live.find("joint[@name='shoulder_pan_joint']/limit")
    limit.set(key, value)
    cell.arm.see_description(ElementTree.tostring(live, encoding="unicode"))
    ends = cell.positions + np.outer([0, 0.3], np.eye(6)[0])
    motion = Trajectory(UR5E.chain.names, np.array([0, 1.0]), ends, 0 * ends)
    with pytest.raises(InputError, match=r"by the arm's robot_description, .*shoulder_pan"):
        cell.arm.check(motion)
