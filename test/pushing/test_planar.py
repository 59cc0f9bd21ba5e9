"""Targets in the plane, and swings that steer."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.one_process import Run

from simreal_ros import InputError, Rig
from simreal_ros.pushing import task
from simreal_ros.pushing.planning.strike import StrikePlanner
from simreal_ros.pushing.records.push import Push, Strike
from simreal_ros.pushing.task import Action, PlanarPose, resting_pose, yaw_of

SO101, GYM = Rig.load("so101"), Rig.load("gym")
PLANNER = StrikePlanner(SO101)
SMALL = st.floats(-0.012, 0.012)


def test_a_rig_that_cannot_steer_refuses_a_target_to_the_side():
    with pytest.raises(InputError, match=r"0\.200 m to the side, and the rig 'gym' cannot steer"):
        task.target_at(GYM, "lane", (1.2, 0.2, 0))
    assert task.target_at(GYM, "lane", (1.2, 0.01, 0)) == (1.2, 0.01)


def test_a_rig_that_steers_takes_what_it_can_reach():
    assert task.target_at(SO101, "lane", (0.2, -0.05, 0)) == (0.2, -0.05)
    with pytest.raises(InputError, match=r"steers by only 0\.062 m"):
        task.target_at(SO101, "lane", (0.2, 0.08, 0))
    with pytest.raises(InputError, match=r"'targets\.spread'"):
        Rig.load("paddle", ["targets.spread=0.05"])


def test_a_hit_is_judged_against_the_targets_y_and_width():
    straight, strike = Push(1, distance=1.2), Strike(1, 1.2, 3.0, target_y=0.2)
    assert not strike.conclude(straight, GYM.targets).success
    assert strike.conclude(straight, Rig.load("gym", ["targets.width=0.5"]).targets).success


def test_a_slanting_slide_gets_less_far_down_the_lane():
    push = Push(1, speed=1.0, distance=0.5, sideways=0.3, direction=math.asin(0.6), start=0.01)
    assert push.stop[:2] == pytest.approx((0.41, 0.3))


@given(st.floats(0.3, 1.1), st.floats(-0.3, 0.3), SMALL, SMALL, SMALL)
def test_a_steered_tip_meets_the_box_on_its_line(speed, heading, offset, x, y):
    motion = PLANNER.plan_action(Action(speed, heading, offset), PlanarPose(x, y))
    angles, rates = motion.sample(np.linspace(motion.sets_out, motion.times[-2], 2000))
    tips = SO101.chain.position(angles)
    at = np.abs(tips[:, 0] - (x - 0.03)).argmin()
    along = np.array([math.cos(heading), math.sin(heading), 0])
    assert SO101.chain.jacobian(angles[at]) @ rates[at] == pytest.approx(speed * along, abs=0.005)
    assert (tips[at, :2] - (x, y)) @ (-along[1], along[0]) == pytest.approx(offset, abs=3e-4)
    assert motion.positions[[0, -1]] == pytest.approx(np.array([PLANNER.home] * 2))
    assert SO101.links.heights(motion.sample(motion.dense_times())[0]).min() > 0.008


@pytest.mark.parametrize(("heading", "offset"), [(-0.6, 0), (0, 0.1), (np.nan, 0)])
def test_no_line_is_planned_beyond_the_rigs_steering(heading, offset):
    with pytest.raises(InputError, match="go beyond the rig's"):
        StrikePlanner(Rig.load("so101")).plan_action(Action(1.0, heading, offset), PlanarPose(0.0))


def test_an_arm_of_one_joint_cannot_be_told_to_steer():
    with pytest.raises(InputError, match="cannot steer"):
        StrikePlanner(Rig.load("paddle", ["arm.steering=0.1"]))


def test_the_so101_can_reach_down_to_every_stop():
    """Its jaws, pointing down, reach from 0.16 to 0.28 m from the axis of its pan."""
    axis = SO101.chain.frames(np.zeros(6))[0][:2, 3]
    stops = [(x, y) for x in np.linspace(0, SO101.targets.max + 0.02) for y in (-0.02, 0.02)]
    reach = np.linalg.norm(stops - axis, axis=1)
    assert 0.16 < reach.min() < reach.max() < 0.28


def test_the_builtin_box_follows_a_steered_tip():
    run = Run(["targets.spread=0.03"], 0, "so101")
    pushes = run.trials(12)[4:]
    assert all(push.success for push in pushes)
    assert max(abs(push.sideways) for push in pushes) > 0.015


@given(st.floats(-0.7, 0.7), st.integers(-3, 3))
def test_a_square_box_may_be_put_down_any_way_round(yaw, quarters):
    half = (yaw + quarters * math.pi / 2) / 2
    seen = PlanarPose(0.0, 0.0, yaw_of(0, 0, math.sin(half), math.cos(half)))
    assert resting_pose([seen], SO101.box).yaw == pytest.approx(yaw, abs=1e-9)
