"""Joint states as they are recorded: with other channels, other publishers and other clocks."""

import numpy as np
import pytest
from support import bags
from support.bags import header, make
from support.driven_arms import Arm, arrays, controller_states, read, sent_to, state, states

from simreal_ros import InputError

ARM = Arm(3, rate=50)
TIMES, POSITIONS, COMMANDS = ARM.run(ARM.waves(), 3)
NAMES, OWN = ARM.names, states(ARM.names, TIMES, POSITIONS)
RANDOM = np.random.default_rng(0).random(len(TIMES))


def positions(recording):
    return np.transpose([recording.trials[0].joints[name].position.values for name in NAMES])


def test_velocities_and_efforts_are_kept_unless_they_are_filler(tmp_path):
    sent = [(t, state(t, "abc", [t, t, t], [1, 0, np.nan], [2 * t, np.nan, 0])) for t in TIMES]
    joints = read(tmp_path, {"/joint_states": sent}).trials[0].joints
    assert joints["a"].channels["effort"].values == pytest.approx(2 * joints["a"].position.times)
    assert joints["a"].channels["velocity"].values == pytest.approx(1)
    assert not joints["b"].channels
    assert not joints["c"].channels


def imu(oriented):
    def message(time):
        turn, known = make("geometry_msgs/Quaternion", 0, 0.6, 0, 0.8), np.zeros(9)
        rate, force = (make("geometry_msgs/Vector3", time, 0, z) for z in (0.1, 9.8))
        spread = known if oriented else np.r_[-1, known[1:]]
        return make("sensor_msgs/Imu", header(time), turn, spread, rate, known, force, known)

    return [(time + 0.004, message(time)) for time in TIMES[::2]]


def test_one_imu_is_kept_with_what_it_measures(tmp_path):
    topics = {"/joint_states": OWN, "/imu/data": imu(True), "/imu/data_raw": imu(False)}
    channels = read(tmp_path, topics).trials[0].channels
    assert channels["imu.wx"].values == pytest.approx(channels["imu.wx"].times)
    assert [channels[f"imu.{c}"].values[0] for c in ("qy", "qw", "wz", "az")] == [
        0.6,
        0.8,
        0.1,
        9.8,
    ]
    raw = read(tmp_path, topics, topics=("/imu/data_raw",)).trials[0].channels
    assert set(raw) == {f"imu.{quantity}{axis}" for quantity in "wa" for axis in "xyz"}


def test_of_two_imus_none_is_guessed(tmp_path):
    recording = read(tmp_path, {"/joint_states": OWN, "/body": imu(True), "/head": imu(True)})
    assert not recording.trials[0].channels
    assert "(/body, /head): choose one with --topic" in recording.notes[0]


@pytest.mark.parametrize("period", [0.1, 0.01])
@pytest.mark.parametrize("extra", [[], ["finger"]], ids=["same joints", "more joints"])
@pytest.mark.parametrize(
    "sent",
    [lambda _: [0, 0, 0], lambda _: POSITIONS[0], lambda t: POSITIONS[int(t * 50) - 3]],
    ids=["zeros", "frozen", "stale"],
)
def test_a_second_publisher_is_left_out(tmp_path, sent, extra, period):
    second = [
        (time, state(time, NAMES + extra, [*sent(time), *[0] * len(extra)]))
        for time in np.arange(0.103, 3, period)
    ]
    recording = read(tmp_path, {"/joint_states": OWN + second})
    assert positions(recording)[1 - len(TIMES) :] == pytest.approx(POSITIONS[1:])
    assert len(positions(recording)) <= len(TIMES)
    assert "second publisher" in recording.notes[0]


@pytest.mark.parametrize("stride", [1, 5])
def test_a_second_publisher_that_moves_is_refused_unless_the_controller_tells(tmp_path, stride):
    second = states(NAMES, TIMES[::stride] + 0.007, 0.1 + COMMANDS[::stride])
    topics = {"/joint_states": OWN + second}
    with pytest.raises(InputError, match=r"second publisher.*ros2 topic info -v /joint_states"):
        read(tmp_path, topics)
    (tmp_path / "more").mkdir()
    topics["/arm/controller_state"] = controller_states(NAMES, TIMES, COMMANDS, POSITIONS)
    assert positions(read(tmp_path / "more", topics)) == pytest.approx(POSITIONS)


@pytest.mark.parametrize(
    "path",
    [
        np.round(RANDOM) * 0.0015 + 0.5,
        np.floor(TIMES * 4) % 2,
        np.sin(np.arange(len(TIMES)) * 1.1),
        np.pi * np.sign(RANDOM - 0.5) * 0.9999,
        np.sin(np.where(RANDOM < 0.1, TIMES - 0.02, TIMES)),
    ],
    ids=["dither", "square", "fast", "wrapping", "repeated frames"],
)
def test_another_joints_publisher_is_ordinary(tmp_path, path):
    gripper = states(["finger"], TIMES + 0.004, path[:, None])
    recording = read(tmp_path, {"/joint_states": OWN + gripper})
    assert positions(recording) == pytest.approx(POSITIONS)
    assert recording.trials[0].joints["finger"].position.values == pytest.approx(path)
    assert "publisher" not in " ".join(recording.notes)


def clocked(stamped, clock=0.0, latency=0.0, commands_clock=0.0, pace=1.0):
    """Commands and states, the latter stamped by a ``clock`` so far ahead, and arriving so late."""
    late = (pace - 1) * TIMES
    sent = states(NAMES, TIMES, COMMANDS, clock=commands_clock, latency=late)
    return {
        "/joint_states": states(NAMES, TIMES, POSITIONS, clock=clock, latency=latency + late),
        "/position_commands": sent if stamped else arrays(TIMES * pace, COMMANDS),
    }


def in_step(recording):
    """Whether each command is with the state of its own cycle."""
    times = recording.trials[0].joints["lift"].position.times[1:]
    return sent_to(recording, NAMES, times + 0.006) == pytest.approx(COMMANDS[-len(times) :])


@pytest.mark.parametrize("stamped", [True, False])
@pytest.mark.parametrize("clock", [-90, -0.3, -0.06, 0.025, 4])
def test_states_on_the_robots_own_clock_are_placed_by_their_arrival(tmp_path, stamped, clock):
    recording = read(tmp_path, clocked(stamped, clock, latency=0.002 * RANDOM))
    assert in_step(recording)
    assert f"s {'behind' if clock < 0 else 'ahead of'} that of" in " ".join(recording.notes)


@pytest.mark.parametrize("stamped", [True, False])
@pytest.mark.parametrize(
    "clocks",
    [
        {"latency": 0.012},
        {"latency": 0.02 + 0.018 * RANDOM},
        {"clock": 5 - bags.EPOCH, "commands_clock": 5 - bags.EPOCH, "pace": 2.5},
    ],
    ids=["latency", "wireless", "simulated"],
)
def test_latency_and_simulated_time_are_no_fault(tmp_path, stamped, clocks):
    recording = read(tmp_path, clocked(stamped, **clocks))
    assert in_step(recording)
    assert "clock" not in " ".join(recording.notes)


def test_a_recorder_on_its_own_clock_is_no_fault(tmp_path):
    recording = read(tmp_path, clocked(True, clock=0.2, commands_clock=0.2, latency=0.01))
    assert in_step(recording)
    assert not recording.notes


@pytest.mark.parametrize("trusted", ["stamp", "arrival"])
def test_what_may_be_latency_or_a_clock_is_refused_until_the_user_says(tmp_path, trusted):
    topics = clocked(True, latency=0.09 + 0.018 * np.sin(6 * TIMES))
    with pytest.raises(InputError, match=f"--column t={trusted}"):
        read(tmp_path, topics)
    recording = read(tmp_path, topics, columns={"t": trusted})
    assert in_step(recording) == (trusted == "stamp")


def test_a_real_delay_survives_a_clocks_offset(tmp_path):
    topics = clocked(False, clock=-7)
    topics["/position_commands"] = arrays(TIMES - 0.08, COMMANDS)
    lift = read(tmp_path, topics).trials[0].joints["lift"]
    assert lift.position.times[0] - lift.command.times[0] == pytest.approx(0.08)
