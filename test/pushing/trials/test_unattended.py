"""An arm that puts the box back by itself, on the emulated desk, and all that must stop it."""

import math
from dataclasses import replace

import numpy as np
import pytest
from support.night import ASIDE

from simreal_ros import InputError
from simreal_ros.drivers.guard import State
from simreal_ros.drivers.operator import KEEPS_MOVING
from simreal_ros.pushing.records.push import Call, Execution, Fetch, TrialRequest
from simreal_ros.pushing.task import PlanarPose
from simreal_ros.pushing.trials import slow_push
from simreal_ros.task.pushing.goal import Goal
from simreal_ros.task.pushing.pushing import Pushing

SINKING = [0, 0.06, 0, 0, 0, 0]  # rad/s


def test_one_go_that_says_so_allows_strike_after_fetch(night):
    night.waiting(PlanarPose(0.007))
    assert not night.guard.events
    assert KEEPS_MOVING in night.prompt()
    night.go()
    night.run(until=State.READY)
    assert night.heard(Fetch)[0].pushes == 0  # a hand has put it well enough
    night.strike(0.8)
    night.run(until=State.WAITING)
    assert night.guard.about_to_move  # so Enter means a stop
    assert night.box_pose().x > 0.08
    night.slides.clear()

    night.guard.request(TrialRequest(2))
    night.run(30, until=State.READY)
    assert Goal(0, 0, 0).met_by(night.box_pose(), night.rig.box)
    assert [(fetch.trial, fetch.problem) for fetch in night.heard(Fetch)] == [(1, ""), (2, "")]
    assert [cue.trial for cue in night.heard(TrialRequest)] == [1, 2]
    assert night.heard(Execution) == [Execution(1)]
    assert not night.slides


def test_a_hand_moves_the_box_and_a_new_go_carries_on(night):
    night.mishaps.arm("hand")
    night.in_mid_push(PlanarPose(-0.03, 0.001))
    while not night.mishaps.active:
        night.run(0.02)
    night.assert_calls("moved by something other than the arm", within=0.1)
    night.bench.place_box(PlanarPose(0.03))
    night.run(0.1)
    with pytest.raises(InputError, match="the box is moving"):
        night.go()
    night.run(0.6)
    night.go()
    night.run(30, until=State.READY)
    assert night.is_home()
    assert Goal(0, 0, 0).met_by(night.box_pose(), night.rig.box)


def test_a_hidden_marker_stops_it_unless_the_arm_itself_is_in_the_way(night):
    night.in_mid_push().box_in_sight = False
    night.run(0.5)
    assert night.guard.state is State.FETCHING
    night.assert_calls("out of sight", within=2 * slow_push.BLIND)
    assert night.heard(Fetch)[0].pushes == 1


def test_a_marker_that_is_covered_far_from_the_arm_halts_the_stroke(night):
    night.waiting(PlanarPose(0.2)).go()
    while night.is_home():
        night.run(0.02)
    night.box_in_sight = False
    night.assert_calls("out of sight", within=0.45)


def test_after_a_hand_over_the_marker_the_next_stroke_waits(night):
    night.waiting(ASIDE).go()
    night.run(until=State.FETCHING)
    night.box_in_sight = False
    night.run(0.5)
    night.box_in_sight = True
    night.run(1.9)
    assert night.is_home()
    night.run(1.2)
    assert not night.is_home()


@pytest.mark.parametrize("fault", ["frozen", "called off"])
def test_a_strike_that_is_not_seen_is_the_last(night, fault):
    night.waiting(PlanarPose(0.0)).go()
    night.run(until=State.READY)
    night.stuck_pose, night.box_in_sight = night.box_pose(), fault == "frozen"
    night.strike()
    night.run(until=State.WAITING)
    assert fault in night.heard(Call)[0].reason
    assert night.heard(Execution)[0].problem
    assert not night.guard.about_to_move


def test_three_void_strikes_in_a_row_call_the_operator(night):
    night.waiting(PlanarPose(0.0)).go()
    for trial in (1, 2, 3):
        night.guard.request(TrialRequest(trial))
        night.run(until=State.READY)
        night.guard.refuse("a bad trajectory")
        assert len(night.heard(Call)) == (trial == 3)


def test_it_parks_round_the_box(night):
    night.in_mid_push().guard.park(night.now())
    night.run(0.5)
    before = night.box_pose()
    night.run(30, until=State.DISARMED)
    assert not any(night.powered())
    assert night.box_pose() == pytest.approx(before, abs=0.005)


def test_after_a_power_cut_in_a_push_it_gets_up_from_the_table(night):
    night.in_mid_push()
    for servo in night.bench.devices:
        servo.lose_power()
    night.run(2)
    night.guard.clear()
    night.run(0.1)
    night.go()
    night.run(until=State.WAITING)
    assert night.is_home()


def test_a_tracker_that_repeats_its_last_pose_gets_one_stroke(night):
    """A frozen camera gives no poses at all, which is the case above."""
    night.waiting(ASIDE).go()
    night.stuck_pose = night.box_pose()
    night.run(until=State.FETCHING)
    night.assert_calls("frozen", within=8)
    assert night.heard(Fetch)[0].pushes == 1


def test_a_tracker_of_positions_alone_gets_no_strike_on_a_corner(night):
    night.look = lambda now: night.box.see(now, *night.box_pose()[:2])
    night.box.sees_yaw = False  # the fixture's camera has shown one
    night.waiting(ASIDE._replace(yaw=0.7)).go()
    night.run(until=State.FETCHING)
    night.assert_calls("gives no yaw", within=8)


def test_a_tipped_box_stops_it(night):
    night.in_mid_push().lean = 1.0
    night.assert_calls("tipped", within=0.1)


def test_a_box_out_of_reach_is_left_to_the_operator(night):
    night.waiting(PlanarPose(0.48)).go()
    night.run(until=State.FETCHING)
    night.assert_calls("cannot get behind the box", within=5)
    assert night.is_home()


def test_a_stop_in_mid_push_holds_the_arm_and_ends_the_permission(night):
    night.in_mid_push().guard.stop("a test")
    tip = night.rig.chain.position(night.angles())
    night.run(0.3)
    box = night.box_pose()
    night.assert_safe("a test")
    assert math.dist(tip, night.rig.chain.position(night.angles())) < 0.01
    assert not night.heard(Call)
    night.guard.clear()
    night.bench.place_box(box)
    night.run(0.2)
    assert "Take the box away" in night.prompt()
    night.go()
    night.run(until=State.WAITING)
    assert night.is_home()
    assert night.box_pose() == pytest.approx(box, abs=0.005)
    assert night.stays_still(0.5)
    assert KEEPS_MOVING in night.prompt()


@pytest.mark.parametrize("what", ["moved", "hidden"])
def test_a_box_that_is_handled_after_its_fetch_is_not_struck(night, what):
    night.waiting(PlanarPose(0.0)).go()
    night.run(until=State.READY)
    if what == "moved":
        night.put_box(0.05)
    night.box_in_sight = what == "moved"
    night.run(0.2 if what == "moved" else 4.3)
    assert night.heard(Call)
    night.box_in_sight = True
    night.put_box(0.0)
    night.run(2.2)
    with pytest.raises(InputError, match="no strike has the operator's go"):
        night.strike()


def test_a_pose_that_is_timed_a_little_late_calls_off_nothing(night):
    night.waiting(PlanarPose(0.0)).go()
    night.run(until=State.READY)
    night.strike()
    night.box.see(night.now() + 0.03, *night.box_pose())
    night.run(until=State.WAITING)
    assert night.heard(Execution) == [Execution(1)]


def test_a_box_that_is_put_on_the_target_is_not_corrected(night):
    night.waiting(PlanarPose(0.0)).go()
    night.put_box(0.15)
    night.guard.request(TrialRequest(1, step=2, start=0.12))
    night.run(4.2)
    assert "moved from where it had stopped" in night.heard(Call)[0].reason
    with pytest.raises(InputError, match="no strike has the operator's go"):
        night.guard.push(Goal(0.15), night.now())
    assert night.heard(Execution)[0].problem


@pytest.mark.parametrize("cue_first", [True, False])
def test_a_hindrance_before_a_correction_ends_its_trial(night, cue_first):
    night.waiting(PlanarPose(0.0)).go()
    night.put_box(0.12)
    second = TrialRequest(1, step=2, start=0.12)
    night.guard.request(second if cue_first else TrialRequest(1))
    night.guard.arm.interlock = "the arm's speed is scaled to 50%"
    night.run(0.1)
    night.guard.request(second)
    night.run(0.1)
    night.guard.arm.interlock = ""
    with pytest.raises(InputError, match="no trial is waiting"):
        night.go()
    assert night.heard(TrialRequest) == [second]
    with pytest.raises(InputError, match="no strike has the operator's go"):
        night.guard.push(Goal(0.15), night.now())
    assert night.heard(Execution)[0].problem
    assert night.stays_still(0.3)


def test_a_correction_that_is_cued_after_a_stop_is_given_up(night):
    night.guard.stop("the operator stopped the arm")
    night.guard.request(second := TrialRequest(1, step=2, start=0.12))
    assert night.heard(TrialRequest) == [second]
    with pytest.raises(InputError, match="the arm is stopped"):
        night.guard.push(Goal(0.15), night.now())
    assert night.heard(Execution)[0].problem
    night.guard.request(TrialRequest(2))
    assert not night.guard.task.given_up


def test_a_box_put_down_on_another_face_is_struck_once_and_then_turned_back(night):
    for face in 0.0, math.pi / 2:
        night.guard.pause()
        night.run(0.1)
        night.guard.pause(False)
        night.waiting(PlanarPose(0.0, 0.0, face)).go()
        night.run(until=State.READY)
    assert [fetch.pushes for fetch in night.heard(Fetch)] == [0, 0]
    mark = night.guard.task.unattended.mark
    assert (mark.yaw, mark.same_way_round) == (0.0, True)


def test_one_flipped_frame_does_not_change_the_way_round(night):
    for frame, yaw in enumerate([3.13, -3.13, 3.12, -3.14, 1.57]):
        night.box.see(night.now() + frame / 30, 0.0, 0.0, yaw)
    assert night.box.way_round == pytest.approx(math.pi)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda t: replace(t, times=t.times / 1.5, velocities=1.5 * t.velocities), "moves the tip"),
        (lambda t: replace(t, positions=t.positions + np.outer(t.times, SINKING)), "the table"),
    ],
    ids=["too fast", "into the table"],
)
def test_the_guard_does_not_trust_the_planner(night, monkeypatch, spoil, message):
    def step(pushing, now, joints, plan=Pushing.step):
        stroke = plan(pushing, now, joints)
        return stroke and replace(stroke, trajectory=spoil(stroke.trajectory))

    monkeypatch.setattr(Pushing, "step", step)
    night.waiting(ASIDE).go()
    night.run(until=State.FETCHING)
    night.assert_calls(message, within=3)
    assert night.is_home()


def test_a_goal_is_answered_once_and_needs_a_step_on_offer(night):
    night.waiting(PlanarPose(0.0))
    with pytest.raises(InputError, match="no strike has the operator's go"):
        night.guard.push(Goal(0.04), night.now())
    night.go()
    night.run(until=State.READY)
    with pytest.raises(InputError, match="not on the lane"):
        night.guard.push(Goal(math.nan), night.now())
    night.guard.request(TrialRequest(1, step=2))
    night.run(until=State.READY)
    night.guard.push(Goal(0.04), night.now())
    night.run(0.5)
    with pytest.raises(InputError, match="the arm is pushing"):
        night.strike()
    night.run(until=State.WAITING)
    assert [bool(done.problem) for done in night.heard(Execution)] == [True, False]
    assert math.dist(night.box_pose()[:2], (0.04, 0)) < 0.01
    assert night.is_home()
