import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.interpolate import CubicHermiteSpline
from scipy.spatial.transform import Rotation

from simreal_ros import InputError, Rig
from simreal_ros.pushing.planning.strike import StrikePlanner
from simreal_ros.robot import kinematics, urdf
from simreal_ros.robot.trajectory import Trajectory

angles = st.lists(st.floats(-3, 3), min_size=3, max_size=3)
LIMIT = '<limit lower="-2.5" upper="2.5" velocity="9" effort="9"/>'
ELBOW_ARM = f"""<robot name="elbow">
  <link name="base"/><link name="turret"/><link name="upper"/><link name="fore"/><link name="hand"/>
  <joint name="pan" type="continuous"><parent link="base"/><child link="turret"/>
    <origin xyz="0 0 0.2" rpy="0 0 0.3"/><axis xyz="0 0 2"/><limit velocity="9" effort="9"/></joint>
  <joint name="lift" type="revolute"><parent link="turret"/><child link="upper"/>
    <origin rpy="1.5707963 0 0"/><axis xyz="0 0 1"/>{LIMIT}</joint>
  <joint name="bend" type="revolute"><parent link="upper"/><child link="fore"/>
    <origin xyz="0.3 0 0"/><axis xyz="0 0 1"/>{LIMIT}</joint>
  <joint name="mount" type="fixed"><parent link="fore"/><child link="hand"/>
    <origin xyz="0.3 0 0"/></joint>
</robot>"""


def elbow_rig(tmp_path, *settings):
    (tmp_path / "arm.urdf").write_text(ELBOW_ARM)
    arm = (
        f"{{urdf: {tmp_path}/arm.urdf, tip: hand, contact_pose: {{lift: 0.3, bend: -1}},"
        " swing: {pan: 60, lift: 60, bend: 60}}"
    )
    base = [f"arm={arm}", "lane.origin=[0.45, 0.2, 0]", "lane.heading=1.7", "speeds.max=3"]
    return Rig.load("gym", [*base, *settings])


@given(angles)
def test_origins_turn_about_the_fixed_axes(rpy):
    expected = Rotation.from_euler("xyz", rpy).as_matrix()
    assert kinematics.pose([0, 0, 0], rpy)[:3, :3] == pytest.approx(expected)


@given(angles)
def test_the_jacobian_is_the_derivative_of_the_position(joints):
    arm = urdf.read_chain(urdf.parse(ELBOW_ARM), "hand", np.eye(4))
    step = 1e-6 * np.eye(3)
    slopes = (arm.position(joints + step) - arm.position(joints - step)).T / 2e-6
    assert arm.jacobian(joints) == pytest.approx(slopes, abs=1e-6)


def test_the_gym_tip_is_where_geometry_puts_it(rig):
    assert rig.chain.position([0.1, np.pi / 2]) == pytest.approx([0.53, 0, 0.54])


@given(st.integers(0, 10**6), st.integers(2, 6))
def test_a_trajectory_is_a_cubic_hermite_spline(seed, count):
    rng = np.random.default_rng(seed)
    times = np.cumsum(rng.uniform(0.01, 1, count))
    positions, velocities = rng.normal(size=(2, count, 2))
    velocities[-1] = 0
    at = rng.uniform(times[0], times[-1], 20)
    spline = CubicHermiteSpline(times, positions, velocities)
    sampled = Trajectory(("a", "b"), times, positions, velocities).sample(at)
    assert sampled[0] == pytest.approx(spline(at))
    assert sampled[1] == pytest.approx(spline(at, 1))


@pytest.mark.parametrize("which", ["gym", "elbow"])
@pytest.mark.parametrize("share", [0, 0.4, 1])
def test_the_tip_meets_the_box_at_the_speed_asked_for(tmp_path, which, share):
    rig = Rig.load("gym") if which == "gym" else elbow_rig(tmp_path)
    planner, speed = StrikePlanner(rig), 0.5 + share * (rig.speeds.max - 0.5)
    trajectory = planner.plan(speed)
    times = np.arange(0, trajectory.duration, 1e-5)
    tip = rig.chain.position(trajectory.sample(times)[0])
    contact = np.argmax(tip[:, 0] >= -0.05)
    assert tip[contact] == pytest.approx([-0.05, 0, 0.02], abs=1e-3)
    along, *across = (tip[contact] - tip[contact - 1]) / 1e-5
    assert along == pytest.approx(speed, rel=1e-3)
    assert np.hypot(*across) < 0.05 * speed
    assert trajectory.positions[[0, -1]] == pytest.approx(np.array([planner.home] * 2))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (["speeds.max=6.4"], "takes 'swing' to"),
        (["speeds.max=7", "arm.swing.swing=1000"], "above its velocity limit of 13"),
        (["lane.origin=[0.07, 0.5, 0]"], "cannot reach the box"),
        (["lane.heading=1.2", "lane.origin=[0.04, 0.047, 0]"], "do not move the tip down the lane"),
    ],
)
def test_a_rig_that_cannot_strike_says_why(settings, message):
    rig = Rig.load("gym", ["arm.swing.swing=60", "speeds.max=3", *settings])
    with pytest.raises(InputError, match=message):
        StrikePlanner(rig)


@pytest.mark.parametrize(
    ("names", "times", "swings", "rates", "message"),
    [
        ("carriage swing", [1, 2], [0, np.nan], [0, 0], "position of 'swing' at point 1 is nan"),
        ("carriage swing", [1, 1], [0, 0], [0, 0], "times must increase"),
        ("carriage swing", [1, 2], [0, 0], [0, 1], "must end at rest"),
        ("carriage swing", [1, 2], [1.3, 1.3], [2, 0], "outside its limits"),  # between the points
        ("carriage swing", [1, 1.1], [0, 1], [0, 0], "above its velocity limit"),
        ("carriage swing", [0, 1], [1, 0], [0, 0], "not where the arm stands"),
        ("carriage elbow", [1, 2], [0, 0], [0, 0], "names the joints carriage, elbow"),
    ],
)
def test_a_bad_trajectory_is_refused_whole(rig, names, times, swings, rates, message):
    positions, velocities = (np.column_stack([[0.0, 0.0], column]) for column in (swings, rates))
    with pytest.raises(InputError, match=re.escape(message)):
        Trajectory(tuple(names.split()), np.array(times), positions, velocities).executed_by(
            rig.chain, np.zeros(2)
        )


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("</robot>", "", "not valid XML"),
        ('"0.3 0 0"', '"0.3 0"', "not 3 numbers"),
        (LIMIT, "", "needs a <limit>"),
        ("continuous", "floating", "must be revolute"),
        ('<parent link="base"/>', '<parent link="hand"/>', "form a loop"),
        ('elbow">', 'e" xmlns:xacro="http://ros.org/wiki/xacro"><xacro:a/>', "xacro macros"),
    ],
)
def test_a_bad_urdf_is_refused_with_its_cause(old, new, message):
    with pytest.raises(InputError, match=message):
        urdf.read_chain(urdf.parse(ELBOW_ARM.replace(old, new)), "hand", np.eye(4))
