"""No link goes into the table, yet an arm that lies on it gets up and lies down again."""

from dataclasses import replace

import numpy as np
import pytest

from simreal_ros import InputError
from simreal_ros.drivers import motions
from simreal_ros.drivers.guard import State

LYING = {
    "folded": "{shoulder_lift: -1.7, elbow_flex: 1.6, wrist_flex: 1.1}",
    "stretched out": "{shoulder_pan: -1.0, shoulder_lift: 1.4, elbow_flex: -1.3}",
    "jaws tucked under": "{shoulder_pan: -1.0, shoulder_lift: 0.3, wrist_flex: 1.6}",
}
CURLED = "{shoulder_lift: 1.06, elbow_flex: 0.85, wrist_flex: 1.28}"


def lying(make_desk, pose, *settings):
    return make_desk("so101", f"world.rest={pose}", *settings)


@pytest.mark.slow
@pytest.mark.parametrize("volts", [12, 5])
@pytest.mark.parametrize("pose", LYING)
def test_it_gets_up_from_the_table_and_parks_there(make_desk, pose, volts):
    desk = lying(make_desk, LYING[pose], f"world.supply={volts}", f"hardware.supply={volts}")
    rest = desk.angles()
    assert desk.rig.links.heights(rest).min() < 0.001
    desk.connected().go()
    desk.run(0.7)
    touches = desk.physics.table_touches
    desk.run(until=State.WAITING)
    assert desk.physics.table_touches == touches
    assert desk.parked().angles() == pytest.approx(rest, abs=0.05)
    assert not any(desk.powered())


@pytest.mark.slow
@pytest.mark.parametrize("sign", [1, -1])
def test_it_does_so_with_zeros_as_wrong_as_lerobots(make_desk, sign):
    errors = {"shoulder_lift": -0.03 * sign, "elbow_flex": -0.12 * sign, "wrist_flex": -0.02 * sign}
    desk = lying(make_desk, LYING["folded"], f"world.joint_zeros={errors}")
    assert not any(desk.homed().parked().powered())


def test_an_arm_that_could_uncurl_only_through_the_table_stays_limp(make_desk):
    desk = lying(make_desk, CURLED).connected()
    with pytest.raises(InputError, match="into the table: bring the arm nearer to its start"):
        desk.go()
    assert not any(desk.powered())


def test_a_motion_that_spares_the_tip_but_not_the_open_jaw_is_refused(make_desk):
    desk = make_desk("so101").homed().ready()
    home = desk.planner.home
    trajectory = motions.slow_move(
        desk.rig, [home, home + np.array([0, 0.08, 0, 0, -0.5, 0]), home]
    )
    assert desk.rig.chain.position(trajectory.positions)[:, 2].min() > 0.005
    with pytest.raises(InputError, match=r"the link 'moving_jaw_link' into the table"):
        desk.guard.play(replace(trajectory, times=trajectory.times + 0.3), desk.now())


def test_a_trajectory_may_not_end_in_the_table(make_desk):
    desk = make_desk("so101").homed().ready()
    trajectory = desk.planner.plan(0.3)
    trajectory.positions[-1, 1] += 0.17
    with pytest.raises(InputError, match="into the table"):
        desk.guard.play(trajectory, desk.now())


def test_a_link_that_sags_onto_the_table_stops_the_strike(make_desk):
    desk = make_desk("so101").homed().ready()
    desk.strike(0.4)
    desk.run(0.4)
    desk.bench.devices[1].write(21, b"\x02")  # the shoulder goes soft
    desk.run(until=State.STOPPED)
    assert "jaw_link' has met the table" in desk.guard.reason
    assert desk.guard.events.pop().problem == desk.guard.reason
    assert np.abs(desk.rig.links.heights(desk.angles()).min()) < 0.002


def test_a_strike_that_only_grazes_the_table_is_refused(make_desk):
    desk = make_desk("so101").homed().ready()
    trajectory = desk.planner.plan(1.0)
    while desk.rig.links.heights(trajectory.sample(trajectory.dense_times())[0])[:, 1:].min() > 0:
        trajectory.positions[1:-1, 1] += 0.002
    with pytest.raises(InputError, match=r"to a height of -0\.\d mm"):
        desk.guard.play(trajectory, desk.now())


def test_a_hand_under_the_arm_as_it_arrives_does_not_lower_the_next_strike(make_desk):
    desk = make_desk("so101", "world.supply=5", "hardware.supply=5").connected()
    shoulder = desk.physics.model.joint("shoulder_lift").dofadr[0]
    desk.go()
    desk.physics.data.qfrc_applied[shoulder] = -0.6
    desk.run(until=State.WAITING)
    desk.physics.data.qfrc_applied[shoulder] = 0.0
    desk.run(1)
    touches = desk.physics.table_touches
    desk.ready().strike(0.9)
    desk.run(until=State.WAITING)
    assert desk.physics.table_touches == touches
