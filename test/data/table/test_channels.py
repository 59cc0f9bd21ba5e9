"""A joint's other channels, an IMU's, the kind of its commands, and what a refusal shows."""

import math
import re
import shlex

import numpy as np
import pandas as pd
import pytest
from support.commands import in_process

from simreal_ros import InputError
from simreal_ros.data import sources
from simreal_ros.data.recording import Interface, Selection
from simreal_ros.data.table.series import read_columns

TIMES = np.arange(5) / 50
VALUES = np.array([1.615, 2.0, 0.5, 1.25, 3.0])
ARM = Selection(joints={"a": (-4, 4), "b": (-4, 4)})


def trial_with(*headings):
    return read_columns(dict.fromkeys(("a.position", *headings), VALUES) | {"t": TIMES}).trials[0]


@pytest.mark.parametrize(
    ("heading", "channel", "factor"),
    [
        ("a.velocity (deg/s)", "velocity", math.pi / 180),
        ("a_vel_rpm", "velocity", math.pi / 30),
        ("a.effort [mN·m]", "effort", 1e-3),
        ("a torque", "effort", 1),
        ("a.kp (N m/deg)", "kp", 180 / math.pi),
        ("kd (N s/mm)", "kd", 1e3),
        ("imu.qw", "imu.qw", 1),
        ("imu_wz (deg/s)", "imu.wz", math.pi / 180),
        ("imu.ax (g)", "imu.ax", 9.80665),
        ("imu.ay (m/s²)", "imu.ay", 1),
        ("/imu/data/linear_acceleration/z", "imu.az", 1),
    ],
)
def test_a_channel_is_kept_in_si_units(heading, channel, factor):
    trial = trial_with(heading)
    ((name, signal),) = (trial.channels | trial.joints["a"].channels).items()
    assert name == channel
    np.testing.assert_allclose(signal, [TIMES, factor * VALUES])


def test_a_channel_in_an_unknown_unit_or_with_a_double_is_ignored():
    assert not trial_with("a.effort (mA)", "a.velocity", "a_speed").joints["a"].channels


@pytest.mark.parametrize(
    ("heading", "interface"),
    [
        ("a.command", None),
        ("a.command (rad)", Interface.POSITION),
        ("a.command (rad/s)", Interface.VELOCITY),
        ("a.command (N m)", Interface.EFFORT),
        ("a_goal_position", Interface.POSITION),
        ("a_cmd_vel", Interface.VELOCITY),
        ("a.torque_command", Interface.EFFORT),
        ("/joint_commands/a/effort", Interface.EFFORT),
    ],
)
def test_a_heading_says_what_the_commands_are(heading, interface):
    joint = trial_with(heading).joints["a"]
    assert (joint.interface, joint.command.values.tolist()) == (interface, VALUES.tolist())


def test_a_joint_says_whether_its_unit_was_stated():
    joints = trial_with("b.position (rad)").joints
    assert (joints["a"].unit_stated, joints["b"].unit_stated) == (False, True)


def test_a_kind_of_command_that_is_always_zero_is_not_the_one_obeyed():
    columns = {"position": VALUES, "position_command": 0 * VALUES, "velocity_command": VALUES}
    (joint,) = read_columns({"t": TIMES, "a": columns}).trials[0].joints.values()
    assert (joint.interface, joint.channels) == (Interface.VELOCITY, {})


@pytest.mark.parametrize("name", ["x", "slide_y", "head_angle", "left/lift", "J 1"])
def test_a_joint_may_have_any_name(name):
    columns = {"t": TIMES, f"{name}.position": VALUES, f"{name}.command": VALUES}
    assert read_columns(columns).trials[0].joints[name].command


def test_frames_are_written_whole_and_read_back_the_same(capsys, tmp_path):
    headings = ["x", "y", "left/a.position", "left/a.command (N m)", "left/a.velocity", "kd"]
    headings += ["b.position", "b.position_command", "b.effort_command", "b.effort", "b.kp"]
    headings += [f"imu.{kind}{axis}" for kind in "qwa" for axis in "xyz"] + ["imu.qw"]
    cells = np.random.default_rng(0).uniform(1, 2, (10, len(headings)))
    cells[3, 3] = cells[4, -1] = np.nan
    frame = pd.DataFrame(cells, columns=headings).assign(t=[*TIMES] * 2, trial=np.repeat([1, 2], 5))
    frame.to_csv(tmp_path / "in.csv", index=False)
    in_process(capsys, "table", tmp_path / "in.csv", "--frames", "--out", tmp_path / "out.csv")
    first, again = read_columns(frame), sources.read(tmp_path / "out.csv")
    assert len(first.trials[0].channels) == 10
    assert list(first.trials[0].joints["b"].channels) == ["effort", "effort_command", "kp", "kd"]
    with np.printoptions(precision=15):
        assert repr(again.trials) == repr(first.trials)


def test_missing_commands_leave_a_gap(faults):
    joint = sources.read(faults / "flawed/nan_cmd.csv").trials[0].joints["elbow"]
    assert np.diff(joint.command.times).max() == pytest.approx(0.4, abs=0.03)
    assert np.diff(joint.position.times).max() == pytest.approx(0.02)


def test_a_real_quadrupeds_channels_are_as_pandas_reads_them(data, tmp_path):
    frame = pd.read_csv(data / "go2_stand/joints.csv", nrows=50)
    frame.to_csv(tmp_path / "t.csv", index=False)
    for name, joint in sources.read(tmp_path / "t.csv").trials[0].joints.items():
        for channel in ("velocity", "kp", "kd"):
            assert (joint.channels[channel].values == frame[f"{name}.{channel}"]).all()


def test_the_hint_names_unread_columns_in_an_option_that_works():
    columns = {"t": TIMES, "a.position": VALUES, "volts": VALUES, "a ctrl out": 2 * VALUES}
    hint = read_columns(columns).hint
    assert "volts" not in hint
    name, heading = shlex.split(hint[hint.index("--column") :])[1].split("=")
    recording = read_columns(columns, Selection(columns={name: heading}))
    assert (recording.trials[0].joints["a"].command.values[1], recording.hint) == (4, "")


@pytest.mark.parametrize(
    ("content", "shown"),
    [
        ("Log, day 1\nclock enc_a out_a\n0.0 1 2\n", "'clock', 'enc_a', 'out_a'. .* t=HEADER"),
        ("t;my enc;my out\n0,5;1,5;2,5\n", "'my enc', 'my out'. .*position=HEADER"),
        ("0.0,1,2\n0.1,1,2\n", "Add a line above"),
        ("speed,distance\n2.5,0.9\n", "one push a row"),
    ],
)
def test_a_refusal_shows_the_columns_and_a_hint_for_joints(
    capsys, faults, tmp_path, content, shown
):
    (tmp_path / "t.csv").write_text(content)
    for command in (["identify", faults / "flawed/servo.xml"], ["table", "--frames"]):
        error = in_process(capsys, *command, tmp_path / "t.csv", status=2)["error"]
        assert "speed=HEADER" not in error
        assert re.search(shown, error)


@pytest.mark.parametrize(
    "index",
    [
        pd.Index(TIMES),
        pd.Index(1e3 * TIMES, name="time (ms)"),
        pd.to_timedelta(TIMES, unit="s"),
        pd.to_datetime(1.7e9 + TIMES, unit="s"),
        pd.to_datetime(1.7e9 + TIMES, unit="s", utc=True),
        pd.MultiIndex.from_arrays([[7] * 5, TIMES], names=["trial", "t"]),
    ],
    ids=range(6),
)
def test_a_data_frames_index_is_its_time(index):
    (trial,) = read_columns(pd.DataFrame({"a.position": VALUES}, index)).trials
    times, values = trial.joints["a"].position
    np.testing.assert_allclose([times - times[0], values], [TIMES, VALUES], atol=1e-6)


BOTH = np.column_stack([VALUES, -VALUES])


@pytest.mark.parametrize(
    "columns",
    [
        {"t": TIMES, "qpos": BOTH, "ctrl": 2 * BOTH, "fps": 50, "tags": [[1]] * 4 + [[]]},
        {"t": TIMES, "position (mm)": 1e3 * BOTH, "command": (2 * BOTH).tolist()},
        {"t": TIMES, "b": {"position": -VALUES[:, None], "command": -2 * VALUES}},
        pd.DataFrame({"timestamp": TIMES, "observation.state": [*BOTH], "action": [*2 * BOTH]}),
        pd.DataFrame({("t", ""): TIMES, ("b", "position"): -VALUES, ("b", "command"): -2 * VALUES}),
    ],
    ids=range(5),
)
def test_vectors_and_nested_columns_are_joints(columns):
    joint = read_columns(columns, ARM).trials[0].joints["b"]
    np.testing.assert_allclose(
        [joint.position.values, joint.command.values], [-VALUES, -2 * VALUES]
    )


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({}, "It is empty"),
        ({"t": TIMES, "a.position": VALUES[1:]}, "'t' has 5, 'a.position' has 4"),
        ({"t": [0, 1], "q": [[1, 2], [1]]}, "'q' in the table are of different lengths"),
        ({"t": [0, 1], "a.position": [0.5, np.inf]}, "the table, row 1: 'a.position' is 'inf'"),
        ({"t": [0, 1], "a.position (ticks)": [1, 2]}, "the table: 'a.position' is in 'ticks'"),
        (pd.DataFrame({"a.position": VALUES}), "t=HEADER"),
    ],
    ids=range(6),
)
def test_bad_columns_in_memory_are_refused(columns, message):
    with pytest.raises(InputError, match=message):
        read_columns(columns)
