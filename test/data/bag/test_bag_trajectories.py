"""The commands that a trajectory controller makes, where its state was not recorded."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.interpolate import BPoly
from support import bags
from support.bags import make, point
from support.driven_arms import (
    Arm,
    GoalController,
    controller_states,
    read,
    sent_to,
    states,
    trajectory,
)

from simreal_ros import InputError
from simreal_ros.data.bag.trajectories import JointPlan
from simreal_ros.data.recording import Interface

bags.define("control_msgs/SpeedScalingFactor", "float64 factor")
SCALED = "/scaled_joint_trajectory_controller"
SLIDER = "/speed_scaling_state_broadcaster/speed_scaling"
TIMES = np.arange(0, 3, 0.01)
STILL = {"/joint_states": states(["a"], TIMES, np.zeros((len(TIMES), 1)))}


@settings(max_examples=30, derandomize=True, deadline=None)
@given(arrays(float, (3, 4), elements=st.floats(-3, 3)), st.integers(1, 3), st.floats(0, 1))
def test_splines_are_those_of_scipy(values, orders, lead):
    times, asked = np.array([0.2, 0.5, 1.5]), np.linspace(0, 1.5 + lead)
    plan = JointPlan(times, values[:orders, 1:], Interface.POSITION)
    expected = BPoly.from_derivatives([0, *times + lead], values[:orders].T)
    assert plan.spline(values[:, 0], lead)(asked) == pytest.approx(expected(asked), abs=1e-8)


def run(name, seconds=6, **rule):
    arm = Arm(3, seed=1)
    controller = GoalController(arm, **rule)
    times, positions, commands = arm.run(controller, seconds)
    topics = {"/joint_states": states(arm.names, times, positions)}
    return arm, times, commands, topics | {f"{name}/joint_trajectory": controller.sent}


def check(recording, arm, times, commands):
    """The commands are right for all the time that is kept, which is most of it."""
    kept = times >= recording.trials[0].joints["lift"].position.times[0] - 1e-6
    assert kept.mean() > 0.7
    assert sent_to(recording, arm.names, times[kept]) == pytest.approx(commands[kept], abs=1e-6)


@pytest.mark.parametrize("from_measured", [True, False])
def test_the_motion_shows_where_a_trajectory_starts_from(tmp_path, from_measured):
    arm, times, commands, topics = run("/arm", from_measured=from_measured)
    check(read(tmp_path, topics), arm, times, commands)


@pytest.mark.parametrize(
    ("topic", "message"),
    [
        (SLIDER, lambda factor: make("std_msgs/Float64", 100 * factor)),
        ("/speed_scaling_factor", lambda factor: make("std_msgs/Float64", factor)),
        (f"{SCALED}/speed_scaling_input", lambda f: make("control_msgs/SpeedScalingFactor", f)),
    ],
    ids=["per cent", "fraction", "input"],
)
def test_speed_scaling_slows_and_pauses_a_trajectory(tmp_path, topic, message):
    changes = {0.0: 0.6, 2.705: 0.0, 3.005: 0.9}

    def speed(time):
        return [factor for since, factor in changes.items() if since <= time][-1]

    arm, times, commands, topics = run(SCALED, speed=speed)
    topics[topic] = [(since, message(factor)) for since, factor in changes.items()]
    check(read(tmp_path, topics), arm, times, commands)


@pytest.mark.parametrize(("name", "speed"), [("/gripper", 1.0), ("/arm", 0.7)])
def test_the_motion_shows_whether_the_slider_slows_a_controller(tmp_path, name, speed):
    arm, times, commands, topics = run(name, speed=lambda _: speed)
    topics[SLIDER] = [(0, make("std_msgs/Float64", 70.0))]
    check(read(tmp_path, topics), arm, times, commands)


def test_a_controllers_reference_goes_first_and_its_factor_serves_its_trajectories(tmp_path):
    arm, times, commands, topics = run("/arm", speed=lambda _: 0.7)
    reported = controller_states(arm.names, times, commands, commands, scaling=0.7)
    topics |= {"/arm/controller_state": reported, SLIDER: [(0, make("std_msgs/Float64", 50.0))]}
    recording = read(tmp_path, topics)
    check(recording, arm, times, commands)
    assert not recording.notes
    recording = read(tmp_path, topics, topics=("/arm/joint_trajectory",))
    check(recording, arm, times, commands)
    assert "speed scaling on /arm/controller_state" in recording.notes[0]


def test_a_scaling_that_was_not_recorded_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"more slowly .*controller_state"):
        read(tmp_path, run(SCALED, speed=lambda _: 0.7)[-1])


def test_a_scaled_controller_at_full_speed_needs_no_scaling(tmp_path):
    arm, times, commands, topics = run(SCALED)
    check(read(tmp_path, topics), arm, times, commands)


@pytest.mark.parametrize(("distro", "cycles"), [("humble", 0), ("rosbags", 0.5), ("jazzy", 1)])
def test_a_stream_of_points_is_only_begun(tmp_path, distro, cycles):
    sent = [(time, trajectory("a", point([1], seconds=0.1))) for time in TIMES[::2]]
    metadata = bags.record(tmp_path / "bag", STILL | {"/arm/go": sent}) / "metadata.yaml"
    metadata.write_text(metadata.read_text().replace("distro: rosbags", f"distro: {distro}"))
    commands = sent_to(read(tmp_path, {}), "a", TIMES[:4])[:, 0]
    assert commands == pytest.approx(0.1 * (np.array([0, 1, 0, 1]) + cycles))


def test_a_trajectory_heads_for_its_first_point_from_its_arrival(tmp_path):
    sent = [
        (0, trajectory("a", point([1], seconds=0.5), stamp=0.5)),
        (1.2, trajectory("a", point([5], seconds=0.1), stamp=1)),  # it has ended already
        (2, trajectory("a", point([0], seconds=0), point([1], seconds=1), stamp=1.5)),
    ]
    recording = read(tmp_path, STILL | {"/arm/go": sent})
    commands = sent_to(recording, "a", np.array([0.25, 1.5, 2, 2.25]))[:, 0]
    assert commands == pytest.approx([0.25, 1, 0.5, 0.75])
    assert "ended before they arrived" in " ".join(recording.notes)
