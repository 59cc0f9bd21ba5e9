"""An arm that has weight, a gripper, wrong zeros, a weak supply, and other programs to serve."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from support.commands import in_process
from support.desk import OLD_SO101

from simreal_ros import InputError, Rig
from simreal_ros.drivers import readiness
from simreal_ros.drivers.guard import State
from simreal_ros.drivers.servo import mapping
from simreal_ros.drivers.servo.arm import ServoArm
from simreal_ros.pushing.records.push import Execution
from simreal_ros.pushing.trials.guard import BoxGuard
from simreal_ros.ros.bringup import box_graph
from simreal_ros.ros.bringup.settings import Settings

FIVE_VOLTS = ("world.supply=5", "hardware.supply=5")
# Every register that can be written, but for the torque and the goal.
SETTINGS = {"so101": np.r_[:40, 41, 44:56, 85], "paddle": np.r_[:64, 76:116]}


def tip_height(desk):
    return desk.rig.chain.position(desk.angles())[2]


def record(desk, measure):
    """Collects a measure at each step of the physics."""
    values = []
    desk.bench.on_step = lambda: values.append(measure(desk.physics))
    return values


def settings_of(desk):
    return [np.array(servo.table)[SETTINGS[desk.rig.name]].tolist() for servo in desk.bench.devices]


@pytest.mark.parametrize("supply", [(), ("world.supply=7.4",), FIVE_VOLTS], ids=["12", "7.4", "5"])
def test_the_tip_meets_the_box_at_its_planned_height_and_never_the_table(make_desk, supply):
    desk = make_desk("so101", *supply).homed()
    touches = desk.physics.table_touches
    tips = record(desk, lambda physics: desk.rig.chain.position(physics.angles))
    desk.ready().strike()
    desk.run(until=State.WAITING)
    assert list(desk.guard.events) == [Execution(1)]
    assert next(z for x, _, z in tips if x > -0.032) == pytest.approx(0.02, abs=0.005)
    assert desk.physics.table_touches == touches


def test_no_number_of_stops_or_restarts_lets_the_arm_down(make_desk):
    desk = make_desk("so101", *FIVE_VOLTS).homed()
    height = tip_height(desk)
    for _ in range(3):
        desk.guard.stop("a test")
        desk.run(0.3)
        desk.arm.close()
        desk.arm = ServoArm(desk.rig)
        desk.guard = BoxGuard(desk.rig, desk.arm, desk.box)
        assert not desk.connected().arm.engage()
        desk.run(0.3)
    assert tip_height(desk) == pytest.approx(height, abs=0.001)


def test_a_stop_in_the_swing_holds_the_arm_at_its_height(make_desk):
    desk = make_desk("so101", *FIVE_VOLTS).homed().ready()
    desk.strike(0.4)
    desk.run(0.8)
    height = tip_height(desk)
    desk.guard.stop("a test")
    desk.run(1)
    assert -0.002 < tip_height(desk) - height < 0.01


def test_the_table_has_the_weight_before_the_arm_is_let_go(make_desk):
    desk = make_desk("so101", *FIVE_VOLTS).homed().parked()
    height = tip_height(desk)
    desk.run(0.5)
    assert tip_height(desk) == pytest.approx(height, abs=0.001)


def test_the_gripper_is_opened_and_an_older_programs_trajectory_leaves_it_so(make_desk):
    desk = make_desk("so101", "world.rest.gripper=0").homed()
    plan = desk.planner.plan(0.9)
    five = replace(
        plan,
        names=plan.names[:5],
        positions=plan.positions[:, :5],
        velocities=plan.velocities[:, :5],
    )
    desk.ready().guard.play(five, desk.now())
    desk.run(until=State.WAITING)
    assert list(desk.guard.events) == [Execution(1)]
    assert desk.angles()[5] == pytest.approx(1.2, abs=0.03)
    assert desk.box_pose().x > 0.05


@pytest.mark.slow
def test_a_copy_of_the_old_rig_still_strikes_and_parks(make_desk):
    desk = make_desk(OLD_SO101).homed()
    desk.ready().strike(1.2)
    desk.run(until=State.WAITING)
    assert list(desk.guard.events) == [Execution(1)]
    assert desk.box_pose().x > 0.05
    assert desk.parked().powered() == [False] * 5


@pytest.mark.parametrize(("name", "joint"), [("so101", "shoulder_pan"), ("paddle", "swing")])
def test_measured_zeros_make_the_joints_true(make_desk, name, joint):
    wrong = f"world.joint_zeros={{{joint}: 0.1}}"
    desk = make_desk(name, wrong).connected()
    assert desk.angles()[0] - desk.guard.joints.positions[0] == pytest.approx(0.1, abs=0.003)
    with pytest.raises(InputError, match="is not aligned"):
        readiness.check_alignment(desk.rig, on_bus=True)
    desk.close()
    desk = make_desk(name, wrong, f"hardware.zeros={{{joint}: 0.1}}").homed()
    assert desk.guard.joints.positions == pytest.approx(desk.angles(), abs=0.003)
    assert desk.is_home()
    readiness.check_alignment(desk.rig, on_bus=True)


def calibrated_with(desk, joint, ticks):
    """The joint's wire, from a calibration in which it was swept through so many ticks."""
    file = Path(desk.rig.hardware.lerobot)
    entries = json.loads(file.read_text())
    entries[joint] |= {"range_min": 1000, "range_max": 1000 + ticks}
    file.write_text(json.dumps(entries))
    return mapping.load_mappings(desk.rig)[desk.rig.chain.names.index(joint)]


def test_a_joint_that_was_swept_short_is_refused_but_real_arms_differ(make_desk):
    desk = make_desk("so101")
    for ticks in (2070, 2460):
        assert calibrated_with(desk, "shoulder_lift", ticks).angle(1000 + ticks / 2) == 0
    with pytest.raises(InputError, match="'shoulder_lift' was swept through 172° of its 200°"):
        calibrated_with(desk, "shoulder_lift", 1960)


def test_the_middle_of_the_grippers_range_is_the_middle_of_its_limits(make_desk):
    wire = calibrated_with(make_desk("so101"), "gripper", 1584)
    assert wire.angle(1792) == pytest.approx((1.745 - 0.174) / 2)


@pytest.mark.parametrize("ending", ["parked", "stopped in the swing"])
def test_the_registers_are_left_as_they_were_found(desk, ending):
    if desk.rig.name == "so101":
        desk.servo.put(41, 1, 30)
        desk.servo.put(85, 1, 50)
    found = settings_of(desk)
    desk.homed()
    assert settings_of(desk) != found
    if ending == "parked":
        desk.parked()
    else:
        desk.ready().strike(0.5)
        desk.run(0.6)
        desk.guard.stop("a test")
        desk.run(0.5)
    before = desk.angles()
    desk.arm.close()
    desk.wait(1)
    assert settings_of(desk) == found
    assert set(desk.powered()) == {ending != "parked"}
    assert desk.angles() == pytest.approx(before, abs=0.01)


def test_a_servo_that_is_short_of_its_goal_keeps_its_speed_limit(desk):
    desk.homed().servo.motor.blocked = True
    desk.servo.write(*((42, b"\x00\x08") if desk.servo.width == 1 else (116, b"\x00\x08\0\0")))
    desk.arm.close()
    assert desk.servo.motor.speed_limit < 1


def test_a_weak_supply_is_read_off_the_servos_or_else_refused(make_desk):
    desk = make_desk("so101", "world.supply=5")
    found = settings_of(desk)
    overrides = box_graph._backend_overrides(Settings(backend="hardware"), desk.rig)
    assert overrides == ["hardware.supply=5.0"]
    assert Rig.load("so101", overrides).targets.max < desk.rig.targets.max
    assert settings_of(desk) == found
    with pytest.raises(InputError, match=r"have 5\.0 V.* set hardware\.supply=5\.0"):
        desk.connected().go()
    assert not any(desk.powered())


@pytest.mark.parametrize(("stated", "status"), [((), "note"), (("hardware.supply=12",), "fail")])
def test_the_doctor_reports_voltage_gain_and_zeros(make_desk, capsys, stated, status):
    desk = make_desk("so101", "world.supply=5", *stated)
    desk.servo.put(21, 1, 8)
    found = settings_of(desk)
    options = [part for setting in desk.settings for part in ("--set", setting)]
    options += ["--rig", "so101", "--tracker", "manual"]
    result = in_process(capsys, "doctor", *options, status=int(status == "fail"))
    checks = {check["check"]: check for check in result["checks"]}
    assert (checks["voltage"]["status"], checks["voltage"]["detail"][:5]) == (status, "5.0 V")
    assert checks["gain"]["detail"] == "P is 8 or 16"
    assert "to 16" in checks["gain"]["fix"]
    assert "simreal align" in checks["zeros"]["fix"]
    assert settings_of(desk) == found
