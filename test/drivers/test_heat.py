"""An arm is never left under load until a servo cuts out and drops it."""

import numpy as np
import pytest
from support.marks import slow
from support.night import ASIDE, Night

from simreal_ros import InputError
from simreal_ros.drivers import guard
from simreal_ros.drivers.guard import State
from simreal_ros.drivers.operator import instruction
from simreal_ros.pushing.records.push import Call, TrialRequest
from simreal_ros.pushing.task import PlanarPose

FOLDED = "world.rest={shoulder_lift: -1.7, elbow_flex: 1.6, wrist_flex: 1.1}"


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(guard, "AWAITS_OPERATOR", 4.0)


def lift(desk):
    return desk.bench.devices[1]


def tip_height(desk):
    return desk.rig.chain.position(desk.angles())[2]


def test_the_emulated_servo_warms_as_published_cuts_out_and_comes_back(make_desk):
    servo = lift(desk := make_desk("so101"))
    servo.write(42, b"\x00\x08")
    assert servo.motor.powered  # a goal has switched it on
    servo.warm((1.5 * 0.981) ** 2 / desk.physics.motor.back_emf, 600)
    assert servo.temperature == pytest.approx(35 + 15, abs=0.5)
    for degrees, powered in [(70, True), (71, False), (65, False), (64, True)]:
        servo.temperature = degrees
        servo.warm(0, 0)
        assert (servo.motor.powered, servo.read(40, 1)[5]) == (powered, 1)


def test_spikes_in_the_temperature_stop_nothing(make_desk, monkeypatch):
    monkeypatch.setattr(
        "simreal_ros.drivers.emulator.sts3215._SPIKES", 0.1
    )  # 12 times as published
    desk, read, believed = make_desk("so101", FOLDED).connected(), set(), set()
    desk.go()
    while desk.guard.state is State.HOMING:
        desk.run(0.001)
        read |= {reading.temperature for reading in desk.arm._link.readings.values()}
        believed |= set(desk.arm.temperatures.values())
    assert desk.guard.state is State.WAITING
    assert (max(read) > 140, believed) == (True, {35})


def test_a_warm_arm_parks_cools_limp_and_goes_on_by_itself(night):
    night.mishaps.arm("warm")
    night.waiting(ASIDE).go()
    night.run(until=State.COOLING)
    assert not any(night.powered())
    assert "goes on by itself" in night.prompt()
    night.servo.temperature = 52
    night.run(1)
    assert not any(night.powered())
    night.servo.temperature = 50
    night.idle(9)
    assert "gets up by itself in a moment" in night.prompt()
    assert not any(night.powered())
    night.run(30, until=State.READY)
    assert night.is_home()
    assert not night.heard(Call)


@pytest.mark.parametrize("visit", ["moved", "hidden", "paused", "stopped"])
def test_a_cooling_arm_stays_limp_if_somebody_has_been_there(night, visit):
    night.mishaps.arm("warm")
    night.waiting(ASIDE).go()
    night.run(until=State.COOLING)
    if visit == "moved":
        night.physics.put_arm(night.angles() - [0.3, 0, 0, 0, 0, 0])
    elif visit == "paused":
        night.guard.pause()
    elif visit == "stopped":
        night.guard.stop("a test")
    night.box_in_sight = visit != "hidden"
    night.mishaps.arm("mend")
    night.run(5)
    night.box_in_sight = True
    night.idle(10)
    assert not any(night.powered())
    assert len(night.heard(Call)) == (visit in ("moved", "hidden"))


def test_a_call_that_nobody_answers_parks_the_arm(tmp_path):
    night = Night(tmp_path)
    night.waiting(PlanarPose(0.48)).go()
    night.run(until=State.FETCHING)
    night.run(until=State.WAITING)
    assert "parks within 2 minutes" in night.prompt()
    night.idle(guard.AWAITS_OPERATOR + 5)
    assert (night.guard.state, night.is_home()) == (State.PARKING, True)  # it gives warning first
    night.run(until=State.DISARMED)
    assert not any(night.powered())
    assert night.prompt().startswith("OPERATOR NEEDED")
    assert "nobody answered" in night.prompt()
    night.close()


@pytest.mark.parametrize("answer", [None, "stop", "pause"])
def test_after_a_fault_that_nobody_answers_the_arm_sinks(night, impatient, answer):
    night.in_mid_push().bench.devices[5].trip(32)
    night.run(until=State.STOPPED)
    assert "Left alone, the arm sinks" in night.prompt()
    if operator_comes := bool(answer):
        getattr(night.guard, answer)("the operator stopped the arm")
    night.idle(15)
    assert night.guard.state is (State.STOPPED if operator_comes else State.LOWERING)
    night.run(until=State.STOPPED)
    assert set(night.powered()) == {operator_comes}
    assert "overload" in night.guard.reason


def test_a_hot_servo_ends_a_fetch_and_parks_the_arm(night):
    night.in_mid_push().servo.temperature = 67
    night.run(0.5, until=State.PARKING)
    assert "is at 67 °C" in night.heard(Call)[0].reason
    assert night.stays_still(0.3)
    night.run(40, until=State.DISARMED)
    assert not any(night.powered())
    with pytest.raises(InputError, match="must cool to 50 °C"):
        night.go()


@pytest.mark.parametrize("answers", [True, False])
def test_a_warm_arm_with_an_operator_parks_instead_of_striking(make_desk, impatient, answers):
    desk = make_desk("so101", "hardware.confirm=first").homed().ready()
    lift(desk).temperature = 57
    desk.guard.request(TrialRequest(2))
    desk.put_box(0.0)
    desk.run(2.5)
    assert "give the go: it parks" in instruction(desk.guard, desk.now())
    if answers:
        desk.go()
    desk.run(6 if answers else 20, until=State.DISARMED)
    assert not any(desk.powered())
    assert not desk.guard.events


def test_a_hot_arm_takes_clear_and_park(make_desk):
    desk = make_desk("so101")
    rest = desk.angles()
    desk.homed().guard.stop("a test")
    lift(desk).temperature = 67
    desk.run(1)
    assert "the arm sinks in a moment" in instruction(desk.guard, desk.now())
    desk.guard.clear()
    assert "give `park`" in instruction(desk.guard, desk.now())
    assert desk.parked().angles() == pytest.approx(rest, abs=0.02)
    assert not any(desk.powered())


@pytest.mark.parametrize("volts", [12, slow(5)])
def test_a_stopped_arm_that_gets_hot_sinks_slowly_and_stays_stopped(make_desk, volts):
    desk = make_desk("so101", FOLDED, f"world.supply={volts}", f"hardware.supply={volts}")
    desk.connected().go()
    while tip_height(desk) < 0.2:
        desk.run(0.05)
    desk.guard.stop("a test")
    lift(desk).temperature = 66.9
    desk.idle(15)
    assert tip_height(desk) > 0.19
    assert desk.guard.state is State.LOWERING
    assert desk.fastest_until(State.STOPPED) < 0.3
    height = tip_height(desk)
    desk.run(2)
    assert tip_height(desk) == pytest.approx(height, abs=0.005)
    assert not any(desk.powered())


def test_a_stop_ends_the_sinking_for_good(make_desk):
    desk = make_desk("so101").homed()
    desk.guard.stop("a test")
    lift(desk).temperature = 66.9
    desk.idle(15)
    desk.run(until=State.LOWERING)
    desk.guard.stop("the operator stopped the arm")
    desk.idle(25)
    assert (desk.guard.state, all(desk.powered())) == (State.STOPPED, True)
    assert "a hot servo will drop it" in instruction(desk.guard, desk.now())


def test_a_hot_arm_sinks_once_its_cable_is_back_whatever_the_rig_allows(make_desk):
    desk = make_desk("so101", "hardware.max_temperature=80").homed()
    desk.guard.stop("a test")
    lift(desk).temperature = 66.9
    desk.idle(12)
    desk.port.unplug()
    desk.idle(12)
    assert "may be holding or limp" in instruction(desk.guard, desk.now())
    desk.port.plug()
    desk.idle(12)
    assert (desk.guard.state, desk.is_home()) == (State.LOWERING, True)
    desk.run(until=State.STOPPED)
    assert not any(desk.powered())


def test_an_arm_that_balances_in_the_air_is_not_let_go(make_desk):
    desk = make_desk("so101")
    desk.physics.put_arm(np.array([0, -1.0, -0.2, 0.8, -1.5, 0.5]))
    desk.physics.powered[:] = True
    desk.connected().guard.park(desk.now())
    assert desk.fastest_until(State.DISARMED) < 0.3
    desk.run(2)
    assert (tip_height(desk) > 0.3, all(desk.powered())) == (True, True)


def test_heat_in_a_second_step_ends_its_trial(night):
    night.waiting(PlanarPose(0.0)).go()
    night.guard.request(second := TrialRequest(1, step=2, start=0.0))
    night.guard.pause()
    night.servo.temperature = 67
    night.run(until=State.PARKING)
    assert night.heard(TrialRequest) == [second]
    assert night.guard.task.given_up


def test_a_servo_that_has_cut_out_does_not_spring_back(make_desk):
    desk = make_desk("so101").homed()
    lift(desk).temperature = 75
    desk.run(until=State.STOPPED)
    lift(desk).temperature = 40
    desk.run(1)
    assert not lift(desk).motor.powered


def test_a_refused_clear_leaves_the_servos_that_answer_watched(make_desk):
    desk = make_desk("so101", FOLDED, "hardware.rate=50").connected()
    desk.go()
    while tip_height(desk) < 0.15:
        desk.run(0.05)
    desk.bench.devices[5].silent = True
    desk.run(until=State.STOPPED)
    with pytest.raises(InputError, match="servo 6 does not answer"):
        desk.guard.clear()
    lift(desk).temperature = lift(desk).idle_temperature = 67
    desk.run(until=State.LOWERING)
