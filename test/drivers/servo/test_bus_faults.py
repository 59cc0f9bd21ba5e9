"""What goes wrong on a servo bus, the public bug reports included."""

import json
import select
from pathlib import Path

import pytest
import serial

from simreal_ros import InputError, Rig
from simreal_ros.drivers.guard import State
from simreal_ros.drivers.servo import mapping
from simreal_ros.drivers.servo.arm import ServoArm
from simreal_ros.pushing.records.push import Execution


@pytest.mark.parametrize(
    ("mishap", "message"),
    [
        ("unplug", "is the cable unplugged"),
        ("silent", "does not answer"),
        ("overload", "reports an overload"),
        ("overheat", "reports overheating"),
        ("block", "is not following"),
    ],
)
def test_a_fault_in_mid_strike_stops_and_voids_it_and_can_be_cleared(desk, mishap, message):
    desk.homed().ready().mishaps.arm(mishap)
    desk.strike(0.6)
    desk.run(until=State.STOPPED)
    assert message in desk.guard.reason
    assert list(desk.guard.events) == [Execution(1, desk.guard.reason)]
    assert desk.stays_still()
    assert all(desk.powered()[1:])
    if mishap in ("unplug", "silent"):
        with pytest.raises(InputError):
            desk.guard.clear()

    desk.mishaps.arm("mend")
    assert desk.stays_still(0.6)  # plugging back in does not finish the strike
    assert desk.guard.state is State.STOPPED
    desk.guard.clear()
    desk.run(0.1)
    desk.guard.go(desk.now())
    desk.run(until=State.WAITING)
    assert desk.is_home()


@pytest.mark.parametrize("fault", ["drop", "checksum", "half", "noise"])
def test_a_spoilt_reply_is_passed_over_but_a_spoilt_bus_stops_the_arm(desk, fault):
    """One dropped reply was fatal in huggingface/lerobot#1252."""
    desk.homed()
    missed = desk.arm.figures()["bus_errors"]
    for _ in range(3):
        desk.port.spoil.extend([fault, "", fault])
        for _ in range(8):
            if joints := desk.guard.cycle(desk.now()):
                assert joints.positions == pytest.approx(desk.planner.home, abs=0.03)
    assert desk.guard.state is State.WAITING
    desk.port.spoil.extend([fault] * 10_000)
    if fault == "noise":
        desk.run(0.6)
        assert desk.guard.state is State.WAITING
    else:
        desk.run(until=State.STOPPED)
        assert "does not answer" in desk.guard.reason
        assert desk.arm.figures()["bus_errors"] >= missed + 6
    assert all(desk.powered())


@pytest.mark.realtime
def test_an_adapter_that_echoes_and_is_slow_still_works(desk):
    """Each read took 16 ms in ROBOTIS-GIT/DynamixelSDK#330."""
    desk.in_real_time()
    desk.port.echo, desk.port.delay = True, 0.016
    desk.homed().ready().strike()
    desk.run(until=State.WAITING)
    assert list(desk.guard.events) == [Execution(1)]
    assert "latency_timer" in desk.arm.figures()["advice"]


def test_a_wrong_baud_rate_is_suggested(desk):
    desk.port.baud = 115_200
    with pytest.raises(
        InputError, match=r"servo 1 does not answer .* whether the baud rate is wrong"
    ):
        desk.arm.connect()


def test_a_port_in_use_or_absent_is_named(desk):
    with (
        serial.Serial(desk.rig.hardware.port, exclusive=True),
        pytest.raises(InputError, match="in use"),
    ):
        desk.arm.connect()
    desk.port.unplug()
    with pytest.raises(InputError, match="does not exist"):
        desk.arm.connect()


def test_an_interrupted_read_does_not_spoil_the_next(desk, monkeypatch):
    """Ctrl-C left the port busy in ROBOTIS-GIT/DynamixelSDK#247."""
    desk.connected()
    real, port = select.select, desk.arm._link.servos.bus._port.fileno()

    def interrupt(readers, *others):
        if readers == [port]:
            raise KeyboardInterrupt
        return real(readers, *others)

    with monkeypatch.context() as patch:
        patch.setattr(select, "select", interrupt)
        with pytest.raises(KeyboardInterrupt):
            desk.arm.poll(desk.now())
    assert desk.arm.poll(desk.now()).positions == pytest.approx(desk.angles(), abs=0.01)


def test_a_joint_that_goes_limp_is_noticed(desk):
    """It went unnoticed in pollen-robotics/reachy_mini#1402."""
    desk.homed().servo.motor.powered = False
    desk.run(until=State.STOPPED)
    assert "has gone limp" in desk.guard.reason


def test_after_a_power_cut_no_servo_stiffens_without_a_go(desk):
    desk.homed().ready().mishaps.arm("power_cut")
    desk.strike(0.6)
    desk.run(until=State.STOPPED)
    desk.run(1)
    desk.mishaps.arm("mend")
    desk.run(1)
    desk.guard.stop("the operator stopped the arm")
    desk.guard.clear()
    desk.run(0.5)
    desk.arm.hold()
    desk.arm.close()
    assert not any(desk.powered())
    assert not desk.arm.holding
    assert desk.homed().is_home()


@pytest.mark.parametrize("moving", [True, False])
def test_a_servo_that_restarts_between_two_cycles_gets_no_goal(make_desk, moving):
    desk = make_desk("so101").homed().ready()
    if moving:
        desk.strike()
        desk.run(0.4)
    desk.bench.devices[2].lose_power()
    desk.run(0.5)
    assert desk.guard.reason.startswith("servo 3 (elbow_flex) has gone limp")
    assert desk.powered() == [True, True, False, True, True, True]


def test_one_bad_servo_does_not_keep_the_others_powered(make_desk):
    """An overload aborted the shutdown in humancomputerlab/lelamp_runtime#9."""
    desk = make_desk("so101").homed()
    desk.servo.trip(32)
    desk.bench.devices[1].silent = True
    desk.run(until=State.STOPPED)
    with pytest.raises(InputError, match=r"servo 2 \(shoulder_lift\) could not be released"):
        desk.guard.release()
    assert desk.powered() == [False, True, False, False, False, False]


def test_a_position_beyond_one_turn_is_never_made_a_goal(make_desk):
    """The servo reported 4161 in huggingface/lerobot#1296."""
    desk = make_desk("so101")
    desk.servo.put(18, 1, 0x1C)
    desk.servo.misread = 4161 - desk.servo.ticks
    with pytest.raises(InputError, match="position 4161, outside one turn"):
        desk.arm.connect()
    assert desk.servo.get(18, 1) == 0x0C
    desk.arm.close()
    assert desk.servo.get(18, 1) == 0x1C
    assert not any(desk.powered())


def test_turns_counted_by_a_limp_dynamixel_cause_no_jump(make_desk):
    desk = make_desk("paddle")
    desk.servo.misread = -8192
    assert desk.homed().is_home()


def test_an_encoder_that_wraps_stops_the_arm(desk):
    """It stepped from 4095 to 0 in huggingface/lerobot#3587."""
    desk.homed()
    for reported in (4095, 0):
        desk.servo.misread += reported - desk.servo.ticks
        desk.run(0.1)
    assert "jumped from 4095 to 0: its encoder wraps" in desk.guard.reason


def test_a_dynamixel_stops_by_itself_when_the_host_stalls_and_then_goes_on(make_desk):
    desk = make_desk("paddle").homed()
    desk.wait(0.7)
    assert desk.servo.get(98, 1) == 255
    desk.run(0.7)
    desk.ready().strike()
    desk.run(until=State.WAITING)
    assert list(desk.guard.events) == [Execution(1)]


def test_coarse_speed_units_are_read_from_the_servo(make_desk):
    desk = make_desk("so101")
    for servo in desk.bench.devices:
        servo.put(18, 1, 0x08)
    desk.homed()
    assert all(0 < servo.motor.speed_limit < 0.2 for servo in desk.bench.devices)


@pytest.mark.parametrize(
    ("name", "address", "value", "message"),
    [
        ("so101", 33, 1, "is in mode 1"),
        ("so101", 31, 5, "it is another arm's"),
        ("so101", 3, 1, "not 777"),
        ("so101", 21, 0, "has a P gain of 0"),
        ("paddle", 10, 4, "Drive Mode 4"),
        ("paddle", 11, 1, "Operating Mode 1"),
    ],
)
def test_a_servo_that_is_set_up_otherwise_is_refused(make_desk, name, address, value, message):
    desk = make_desk(name)
    desk.servo.put(address, 1, value)
    with pytest.raises(InputError, match=message):
        desk.arm.connect()


def test_a_lerobot_calibration_is_found_by_its_id_and_read_as_lerobot_reads_it(
    make_desk, tmp_path, monkeypatch
):
    entries = json.loads(Path(make_desk("so101").rig.hardware.lerobot).read_text())
    folder = tmp_path / "robots" / "so_follower"
    folder.mkdir(parents=True)
    monkeypatch.setenv("HF_LEROBOT_CALIBRATION", str(tmp_path))
    with pytest.raises(InputError, match="run `lerobot-calibrate`"):
        ServoArm(Rig.load("so101"))

    entries["elbow_flex"] |= {"range_min": 900, "range_max": 3100}
    (folder / "left.json").write_text(json.dumps(entries))
    assert mapping.load_mappings(Rig.load("so101"))[2].angle(2000 + 4095 / 4) == pytest.approx(
        1.5707963
    )

    entries["elbow_flex"] |= {"range_min": 1, "range_max": 4094}
    (folder / "right.json").write_text(json.dumps(entries))
    with pytest.raises(InputError, match="one of: left, right"):
        mapping.load_mappings(Rig.load("so101"))
    with pytest.raises(InputError, match="'elbow_flex' has the range 1 to 4094"):
        mapping.load_mappings(Rig.load("so101", ["hardware.lerobot=right"]))
