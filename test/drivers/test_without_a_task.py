"""The guard on an arm that has a configuration and no rig. The emulated SO-101 is in MuJoCo."""

import re
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from support import ROOT

from simreal_ros import InputError
from simreal_ros.common import documents
from simreal_ros.drivers import motions
from simreal_ros.drivers.guard import Guard, State
from simreal_ros.drivers.operator import instruction
from simreal_ros.drivers.servo.arm import ServoArm
from simreal_ros.robot.config import RobotConfig

ARM = """
format: 1
name: mine
arm: {urdf: "package://simreal_ros/urdf/so101.urdf", tip: jaw_edge, hold: {gripper: 1.0}, lag: 0.06}
table: {origin: [0, 0, -0.0024]}
poses:
  home: {shoulder_pan: 0.9, shoulder_lift: 0.2, elbow_flex: -0.2, wrist_flex: 0.3, wrist_roll: -1.8}
hardware: {protocol: feetech, rate: 50, zeros: {shoulder_pan: 0}, max_tool_speed: 1}
"""
WAVE = np.array([-0.3, -0.2, 0.1, 0.2, 0.3, 0])
INTO_THE_TABLE = np.array([0, 0.9, 0, 0.5, 0, 0])

DRIVER_SIDE = """
import pkgutil, sys, importlib
from simreal_ros import drivers
from simreal_ros.drivers.guard import Guard
from simreal_ros.drivers.operator import instruction
from simreal_ros.drivers.servo.arm import ServoArm
from simreal_ros.robot.config import RobotConfig

for module in pkgutil.walk_packages(drivers.__path__, "simreal_ros.drivers."):
    importlib.import_module(module.name)
robot = RobotConfig.load(sys.argv[1], sys.argv[2:])
guard = Guard(robot, ServoArm(robot))
guard.arm.connect()
while guard.cycle(0.0) is None and not guard.reason:
    pass
guard.go(0.0)
print(guard.state.value, *sys.modules)
"""


@pytest.fixture
def bare(make_desk, tmp_path):
    """A desk whose driver knows only the file ``arm.yaml``."""
    desk = make_desk("so101")
    desk.bench.remove_box()
    desk.box_in_sight, desk.file = False, tmp_path / "arm.yaml"
    desk.file.write_text(ARM)
    desk.wiring = [
        documents.setting(f"hardware.{key}", getattr(desk.rig.hardware, key))
        for key in ("port", "lerobot")
    ]
    return restarted(desk)


def restarted(desk, *settings):
    desk.arm.close()
    desk.robot = RobotConfig.load(desk.file, [*desk.wiring, *settings])
    desk.arm = ServoArm(desk.robot)
    desk.guard = Guard(desk.robot, desk.arm)
    return desk


def play(desk, offset):
    home = desk.robot.home
    motion = motions.slow_move(desk.robot, [home, home + offset, home])
    desk.guard.play(replace(motion, times=motion.times + 0.2), desk.now())


def resting_at(desk, angles):
    return f"poses.rest={dict(zip(desk.robot.chain.names, angles.tolist(), strict=True))}"


def test_it_homes_plays_refuses_stops_and_parks(bare):
    rest, guard = bare.angles(), bare.guard
    assert bare.homed().angles() == pytest.approx(bare.robot.home, abs=0.03)
    touches = bare.physics.table_touches
    with pytest.raises(InputError, match="no motion has the operator's go"):
        play(bare, WAVE)
    assert "give the go" in instruction(guard, bare.now())

    path = []
    bare.bench.on_step = lambda: path.append(bare.physics.angles)
    bare.go()
    play(bare, WAVE)
    bare.run(until=State.WAITING)
    assert np.ptp(path, axis=0) == pytest.approx(np.abs(WAVE), abs=0.05)
    assert guard.needs_go

    bare.go()
    with pytest.raises(InputError, match=r"the motion takes the link '\w+' into the table"):
        play(bare, INTO_THE_TABLE)
    assert guard.state is State.WAITING
    assert bare.stays_still(0.2)

    bare.go()
    play(bare, WAVE)
    bare.run(0.6)
    guard.stop("a test")
    assert bare.stays_still()
    assert 0.05 < abs(bare.angles()[0] - bare.robot.home[0]) < 0.25
    assert all(bare.powered())
    assert bare.physics.table_touches == touches

    guard.clear()
    bare.run(0.1)
    assert bare.parked().angles() == pytest.approx(rest, abs=0.03)
    assert not any(bare.powered())


def test_an_arm_found_holding_parks_at_its_stated_rest(bare):
    rest = bare.angles()
    restarted(bare.homed(), resting_at(bare, rest)).connected()
    bare.guard.park(bare.now())
    assert bare.guard.state is State.PARKING
    bare.run(until=State.DISARMED)
    assert bare.angles() == pytest.approx(rest, abs=0.03)
    assert not any(bare.powered())


@pytest.mark.parametrize(
    ("offset", "message"), [(0, "above the table"), (INTO_THE_TABLE, "cm in the table")]
)
def test_a_rest_pose_must_lie_on_the_table(bare, offset, message):
    with pytest.raises(InputError, match=message):
        restarted(bare, resting_at(bare, bare.robot.home + offset))


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("hardware.zeros={}", "is not aligned"),
        ("hardware.aligned_on=rehearsal", "comes from a rehearsal"),
        ("arm.ignore={names}", "leaves no link to check"),
    ],
)
def test_an_arm_of_which_too_little_is_known_gets_no_guard(bare, setting, message):
    with pytest.raises(InputError, match=message):
        restarted(bare, setting.replace("{names}", str(list(bare.robot.links.names))))


@pytest.mark.parametrize(
    ("element", "instead", "message"),
    [
        ("collision", "", "cannot be checked against the table"),
        ("geometry", '<geometry><mesh filename="gone.stl"/></geometry>', "cannot be checked"),
        ("inertial", "", "no mass and inertia"),
    ],
)
def test_nor_does_one_whose_links_are_not_described(bare, tmp_path, element, instead, message):
    urdf, whole = tmp_path / "arm.urdf", (ROOT / "urdf/so101.urdf").read_text()
    urdf.write_text(re.sub(rf"<{element}\b.*?</{element}>", instead, whole, flags=re.DOTALL))
    with pytest.raises(InputError, match=message):
        restarted(bare, f"arm.urdf={urdf}")


def test_nor_one_without_a_limit_on_its_speed(bare):
    bare.file.write_text(ARM.replace(", max_tool_speed: 1", ""))
    with pytest.raises(InputError, match="how fast the tool may move"):
        restarted(bare)


def test_without_a_home_pose_there_is_no_guard(bare):
    with pytest.raises(InputError, match=r"'poses\.home'"):
        restarted(bare, "poses={}")


def test_the_driver_loads_nothing_of_the_box_task(bare):
    command = [sys.executable, "-c", DRIVER_SIDE, bare.file, *bare.wiring]
    state, *modules = subprocess.check_output(command, text=True).split()
    assert state == "homing"
    assert all(bare.powered())
    assert "simreal_ros.drivers.emulator.sts3215" in modules
    task = ("simreal_ros.pushing", "simreal_ros.task")
    assert not [name for name in modules if name.startswith(task)]
