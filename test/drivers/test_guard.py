"""The safety rules, on both emulated arms."""

import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view

from simreal_ros import InputError
from simreal_ros.drivers.guard import State
from simreal_ros.drivers.operator import farewell, instruction
from simreal_ros.pushing.records.push import Execution, TrialRequest
from simreal_ros.pushing.task import Action


def test_it_stays_limp_until_the_go(desk):
    desk.connected().guard.request(TrialRequest(1))
    with pytest.raises(InputError, match="no strike has the operator's go"):
        desk.strike()
    desk.guard.stop("a test")
    desk.guard.clear()
    assert desk.stays_still(0.1)
    assert not any(desk.powered())
    assert all(servo.motor.goal == 0 for servo in desk.bench.devices)  # not even a goal was sent
    assert not desk.guard.events


def test_torque_comes_on_without_a_jump_and_off_only_at_rest(desk):
    rest, steps = desk.angles(), []
    motors = [servo.motor for servo in desk.bench.devices]
    desk.bench.on_step = lambda: steps.append(
        [(m.velocity, m.speed_limit) if m.powered else (0, 0) for m in motors]
    )
    desk.homed()
    assert desk.is_home()
    desk.guard.park(desk.now())
    desk.run(until=State.DISARMED)
    assert not any(desk.powered())
    assert desk.angles() == pytest.approx(rest, abs=0.02)
    speeds, limits = np.array(steps).T
    # Over 50 ms: as the jaw is set on the table, it flicks the wrist through its backlash.
    assert 0.3 < np.abs(sliding_window_view(speeds, 10, axis=1).mean(axis=2)).max() < 1.0
    assert np.isfinite(limits).all()  # a speed of zero would have lifted the limit


def test_a_strike_slides_the_box_and_needs_a_new_go_each_time(desk):
    desk.homed().ready().strike(1.2)
    desk.run(until=State.WAITING)
    assert list(desk.guard.events) == [Execution(1)]
    assert 0.6 < desk.box_pose().x / (1.2**2 / (0.7 * 9.81)) < 1.7  # a blow is not a push
    with pytest.raises(InputError, match="no strike has the operator's go"):
        desk.strike()
    desk.guard.request(TrialRequest(2))
    assert "Trial 2: put the box on its mark" in instruction(desk.guard, desk.now())


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda t: t.positions.__setitem__((3, 0), 2.5), "outside its limits"),
        (lambda t: t.times.__imul__(0.1), "above its velocity limit"),
    ],
    ids=["position", "speed"],
)
def test_a_trajectory_beyond_the_limits_is_refused_whole(desk, spoil, message):
    trajectory = desk.planner.plan(1.0)
    spoil(trajectory)
    with pytest.raises(InputError, match=message):
        desk.homed().ready().guard.play(trajectory, desk.now())
    assert desk.stays_still(0.4)
    assert message in desk.guard.events.pop().problem


def test_the_table_and_the_servos_own_range_are_limits_too(make_desk):
    desk = make_desk("so101").homed()
    trajectory = desk.planner.plan(0.5)
    trajectory.positions[2:4, 1] += 0.3
    with pytest.raises(InputError, match="into the table"):
        desk.ready(1).guard.play(trajectory, desk.now())
    desk.guard.events.clear()
    desk.arm._link.setups[1] = desk.arm._link.setups[1]._replace(lowest=2300)
    with pytest.raises(InputError, match="outside its stored range"):
        desk.ready(2).strike()


def test_no_strike_while_a_hand_may_be_there(make_desk):
    desk = make_desk("paddle").homed()
    desk.guard.request(TrialRequest(1))

    def refused(message):
        with pytest.raises(InputError, match=message):
            desk.guard.go(desk.now())

    desk.put_box(0.04)
    desk.run(0.6)
    refused("off its mark: move it 4.0 cm back")
    desk.put_box(0.0)
    desk.run(0.1)
    refused("the box is moving")
    desk.box_in_sight = False
    desk.run(0.5)
    refused("not in sight")

    desk.box_in_sight = True
    desk.run(0.7)
    desk.ready().strike()
    desk.put_box(0.01)  # a last nudge, after the go
    desk.run(until=State.WAITING)
    assert desk.stays_still()
    assert desk.is_home()
    assert list(desk.guard.events) == [Execution(1, "the box is moving")]


def test_a_go_is_withdrawn_when_the_box_is_touched(make_desk):
    desk = make_desk("paddle").homed().ready()
    desk.put_box(0.01)
    desk.run(0.8)
    with pytest.raises(InputError, match="no strike has the operator's go"):
        desk.strike()


def test_with_one_go_for_all_it_waits_for_a_box_left_alone(make_desk):
    desk = make_desk("paddle", "hardware.confirm=first").homed()
    desk.guard.request(TrialRequest(1))
    desk.run(2.3)
    assert desk.guard.state is State.WAITING
    desk.ready().strike()
    desk.run(until=State.WAITING)
    desk.guard.request(TrialRequest(2))
    desk.put_box(0.0)
    placed = desk.now()
    desk.run(until=State.READY)
    assert desk.now() - placed >= 2


def test_the_stop_is_latched(desk):
    desk.homed().ready().strike(0.5)
    desk.run(0.5)
    desk.guard.stop("the operator stopped the arm")
    assert desk.stays_still()
    assert all(desk.powered())
    assert abs(desk.box_pose().x) < 1e-4
    for request in (desk.guard.go, desk.guard.park):
        with pytest.raises(InputError, match="the arm is stopped"):
            request(desk.now())
    desk.guard.clear()
    assert desk.stays_still(0.1)
    desk.guard.go(desk.now())
    desk.run(until=State.WAITING)


def test_an_arm_found_holding_is_never_dropped(desk):
    desk.homed().arm.close()
    desk.guard = type(desk.guard)(desk.rig, desk.arm, desk.box)
    desk.homed().guard.park(desk.now())
    assert desk.guard.state is State.LOWERING
    assert desk.fastest_until(State.DISARMED) < 0.3
    assert not any(desk.powered())
    assert desk.stays_still(0)


def test_an_arm_that_was_stopped_and_cleared_says_that_it_holds_and_can_be_parked(desk):
    rest = desk.angles()
    desk.homed().guard.stop("a test")
    desk.guard.clear()
    desk.run(0.3)
    for words in (instruction(desk.guard, desk.now()), farewell(desk.guard)):
        assert "support it" in words.lower()
        assert "unsupported" not in words
    assert desk.parked().angles() == pytest.approx(rest, abs=0.02)
    assert farewell(desk.guard) == "The arm is limp."
    with pytest.raises(InputError, match="disarmed"):
        desk.guard.park(desk.now())


def test_a_suspended_computer_stops_an_arm_that_would_strike_unasked(make_desk):
    desk = make_desk("paddle", "hardware.confirm=first").homed().ready()
    desk.guard.request(TrialRequest(2))
    desk.wait(60)
    desk.run(3)
    assert desk.guard.reason == "this computer stalled, or was suspended, for 60 s"
    assert not desk.guard.events


def steered(desk, speed):
    """Begins a strike that first steps well aside, and returns when its swing sets out."""
    motion = desk.planner.plan_action(Action(speed, heading=0.2), desk.box_pose())
    assert np.abs(motion.sample(motion.sets_out)[0] - desk.planner.home).max() > 0.1
    desk.homed().ready().guard.play(motion, desk.now())
    return motion.sets_out


def test_a_steered_strike_is_not_taken_for_a_snag(make_desk):
    desk = make_desk("so101")
    steered(desk, 0.9)
    desk.run(until=State.WAITING)
    assert list(desk.guard.events) == [Execution(1)]
    assert desk.box_pose().x > 0.05


def test_the_box_is_watched_while_the_arm_steps_aside(make_desk):
    desk = make_desk("so101")
    desk.run(steered(desk, 0.9) - 0.05)
    desk.put_box(0.01)
    desk.run(until=State.WAITING)
    assert list(desk.guard.events) == [Execution(1, "the box is moving")]
    assert desk.stays_still()
    assert desk.box_pose().x == pytest.approx(0.01, abs=1e-4)


def test_a_steered_swing_that_snags_and_catches_up_is_void(make_desk):
    desk = make_desk("so101")
    desk.run(steered(desk, 0.4) + 0.2)
    desk.servo.motor.blocked = True
    desk.run(0.2)
    desk.servo.motor.blocked = False
    desk.run(until=State.WAITING)
    assert "did it snag" in desk.guard.events.pop().problem


def test_a_hand_over_the_marker_calls_the_strike_off(desk):
    desk.homed().ready().strike()
    desk.box_in_sight = False
    desk.run(until=State.WAITING)
    assert desk.stays_still()
    assert abs(desk.box_pose().x) < 1e-4
    assert list(desk.guard.events) == [Execution(1, "the box is not in sight")]


@pytest.mark.parametrize(("stall", "problem"), [(0.12, "the swing faltered"), (0.4, "stalled")])
def test_a_stall_in_the_swing_voids_the_strike(desk, stall, problem):
    desk.homed().ready().strike(0.6)
    desk.run(0.6)
    desk.wait(stall)
    desk.run(until=State.WAITING if stall < 0.25 else State.STOPPED)
    assert problem in desk.guard.events.pop().problem


def test_it_is_let_go_where_it_first_lay_and_not_where_it_was_held(make_desk):
    desk = make_desk("paddle")
    rest = desk.angles()
    desk.homed().guard.stop("a test")
    desk.guard.release()
    desk.guard.clear()
    desk.homed().guard.park(desk.now())
    assert desk.stays_still(1)  # a warning comes first
    desk.run(until=State.DISARMED)
    assert desk.angles() == pytest.approx(rest, abs=0.02)


def test_a_joint_that_goes_limp_during_a_stop_is_reported(make_desk):
    desk = make_desk("paddle").homed()
    desk.guard.stop("a test")
    assert desk.arm.holding
    desk.servo.motor.powered = False
    desk.run(0.4)
    assert desk.guard.reason == "a test; and servo 1 (swing) has gone limp"
    assert not desk.arm.holding
