"""LeRobot does not calibrate the wrist's roll, so its zero may be anywhere."""

import math
from dataclasses import replace

import numpy as np
import pytest
from support.alignment import LEROBOT_ZEROS, planned, tip_error, touched
from support.marks import slow

from simreal_ros import InputError, Rig
from simreal_ros.common.errors import NotEnoughEvidence
from simreal_ros.drivers.guard import State
from simreal_ros.pushing.alignment import aligned_rig
from simreal_ros.pushing.alignment.fit import KinematicFit, check_fit
from simreal_ros.pushing.records.push import Execution
from simreal_ros.pushing.worlds.world import World
from simreal_ros.task.pushing.workspace import check_pushing

RIG, ASKED, CONTACT = planned()


def aligned(degrees, change=lambda touch: touch):
    world = World(0.35, joint_zeros=LEROBOT_ZEROS | {"wrist_roll": math.radians(degrees)})
    fit = KinematicFit(RIG, touched(RIG, world, ASKED, 3, change))
    check_fit(fit, CONTACT)
    return aligned_rig.applied(RIG, aligned_rig.changes(fit, CONTACT)), world


def off_by(degrees):
    zero = f"{{wrist_roll: {math.radians(degrees)}}}"
    return f"world.joint_zeros={zero}", f"hardware.zeros={zero}"


@pytest.mark.parametrize(("degrees", "mirrored"), [(-90, False), (90, False), (180, True)])
def test_it_is_measured_even_if_the_operator_confuses_left_and_right(degrees, mirrored):
    rig, world = aligned(degrees, lambda touch: replace(touch, roll=touch.roll * (-1) ** mirrored))
    error = math.degrees(rig.hardware.zeros["wrist_roll"]) - degrees
    assert abs(math.remainder(error, 360)) < 4
    assert np.abs(tip_error(rig, RIG, world)).max() < 0.002
    assert "wraps within its travel" in aligned_rig.wrap_notes(rig)[0]


def test_it_is_not_assumed_if_the_wrist_was_never_rolled():
    with pytest.raises(NotEnoughEvidence, match="too alike"):
        aligned(90, lambda touch: replace(touch, roll=0.0))


def test_a_wrap_at_the_strike_is_refused_with_a_cure_that_lerobot_has():
    with pytest.raises(InputError, match=r"wraps just where the arm strikes.* moving jaw on top"):
        aligned(71)


@pytest.mark.parametrize("degrees", [-90, slow(90)])
def test_the_arm_strikes_and_parks(make_desk, degrees):
    desk = make_desk("so101", *off_by(degrees)).homed()
    assert desk.is_home()
    desk.ready().strike()
    desk.run(until=State.WAITING)
    assert list(desk.guard.events) == [Execution(1)]
    assert desk.box_pose().x > 0.05
    assert not any(desk.parked().powered())


def test_a_wrist_beyond_the_wrap_is_not_driven_the_long_way_into_its_stop(make_desk):
    desk = make_desk("so101", *off_by(90))
    desk.physics.put_arm(desk.angles() * [1, 1, 1, 1, 0, 1])
    with pytest.raises(InputError, match="its encoder wraps on the way: turn it by hand"):
        desk.connected().go()
    assert not any(desk.powered())


def test_fetching_needs_more_than_half_a_turn_of_it():
    check_pushing(Rig.load("so101", off_by(-90)))
    with pytest.raises(InputError, match="can be driven only from -157° to -93°"):
        check_pushing(Rig.load("so101", off_by(90)))


def test_no_other_zero_may_be_that_far_off():
    with pytest.raises(InputError, match=r"'hardware\.zeros\.elbow_flex' is 1\.5"):
        Rig.load("so101", ["hardware.zeros={elbow_flex: 1.5}"])
