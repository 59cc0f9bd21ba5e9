"""Joints' logs as other programs write them. Each writer here follows that program's source."""

import itertools
import re
import shlex

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.commands import in_process

from simreal_ros import InputError
from simreal_ros.data import sources
from simreal_ros.data.recording import Interface, Selection

UR = ["shoulder_pan", "shoulder_lift", "elbow", "wrist_1", "wrist_2", "wrist_3"]
PANDA = [f"joint{n}" for n in range(1, 8)]
FINGERS = ["finger_joint1", "finger_joint2"]
TIMES = np.arange(12) * 0.008
EPOCH = 1760000000


def motion(count):
    """Positions, commands and velocities, with a row for each time and a column for each joint."""
    phases = np.arange(count) + 9 * TIMES[:, None]
    return np.sin(phases), np.sin(phases + 0.02), 9 * np.cos(phases)


def text(header, rows, delimiter=","):
    return "".join(delimiter.join(map(str, row)) + "\n" for row in [header, *rows] if row)


def vectors(form, count, *names):
    return [form.format(name, n) for name in names for n in range(count)]


def rtde(names):
    fields = "target_q target_qd target_qdd target_moment actual_q actual_qd actual_TCP_pose"
    header = ["timestamp", *vectors("{}_{}", len(names), *fields.split()), "actual_execution_time"]
    rows = (
        [4821 + t, *u, *-v, *v, *v, *q, *v, *u, 0.4]
        for t, q, u, v in zip(TIMES, *motion(len(names)), strict=True)
    )
    return text(header, rows, " ")


def franka(names, old=False, torques=0):
    """In velocity control, so that the positions that were sent are zero."""
    state = vectors("{}[{}]", len(names), "q", "q_d", "dq", "dq_d", "tau_J", "tau_ext_hat_filtered")
    sent = vectors("{}[{}]", len(names), "q_d", "dq_d") + vectors("{}[{}]", 16, "O_T_EE_d")
    sent += vectors("{}[{}]", len(names), "tau_J_d")
    header = ["time", "success_rate", *(f"state.{h}" for h in state), *(f"cmd.{h}" for h in sent)]
    if old:
        header = ["duration", " success rate", f" {state[0]}", *state[1:], "sent commands", *sent]
    rows = (
        [round(7312 + 1e3 * t), 1, *q, *u, *v, *-v, *q, *u]
        + [""] * old
        + [*0 * u, *-v, *[0] * 16, *torques * v]
        for t, q, u, v in zip(TIMES, *motion(len(names)), strict=True)
    )
    return text(header, rows)


def plotjuggler(names, form="{}[{}]", words=("reference", "feedback"), strings=False):
    """Sorted columns, a row for each topic, and a controller whose order is not the model's."""
    order, rows = np.roll(np.arange(len(names)), 2), []
    for t, q, u, v in zip(EPOCH + TIMES, *motion(len(names)), strict=True):
        fields = {
            f"{words[0]}/positions": u,
            f"{words[0]}/velocities": -v,
            "error/positions": u - q,
        }
        fields |= {f"{word}/positions": q for word in words[1:]}
        fields |= {"joint_names": np.array(names)} if strings else {}
        state = {
            "/arm_controller/controller_state/" + form.format(field, n): value
            for field, values in fields.items()
            for n, value in enumerate(values[order])
        }
        joints = {
            f"/joint_states/{name}/{field}": value
            for field, values in (("position", q), ("velocity", v))
            for name, value in zip(names, values, strict=True)
        }
        rows += [{"__time": t + 0.001} | state, {"__time": t} | joints][::-1]
    header = ["__time", *sorted({*rows[0], *rows[1]} - {"__time"})]
    return text(header, ([row.get(heading, "") for heading in header] for row in rows))


def forward_controller(names):
    header = ["time", *vectors("/forward_position_controller/commands/{}[{}]", len(names), "data")]
    header += [f"/joint_states/{n}/{what}" for what in ("position", "velocity") for n in names]
    rows = zip(TIMES, *motion(len(names)), strict=True)
    return text(header, ([t, *u, *q, *v] for t, q, u, v in rows))


def lerobot(names):
    forms = "action.{}.pos", "observation.state.{}.pos", "observation.state.{}.vel"
    header = ["timestamp", "episode_index", *(form.format(n) for form in forms for n in names)]
    rows = zip(TIMES, *motion(len(names)), strict=True)
    return text(header, ([t, "0.00000", *u, *q, *v] for t, q, u, v in rows))


def ros2_controller(names):
    rest = [*[0.0] * len(names), "", "", "", 0, 0] * 2 + [""]  # its error and its output
    rows = (
        [EPOCH, round(t * 1e9), "", *names, *u, *-v, *v, "", 0, 0, *q, *v, "", "", 0, 0, *rest]
        for t, q, u, v in zip(TIMES, *motion(len(names)), strict=True)
    )
    return text([], rows)


def ros1_controller(names):
    """In simulated time, whose size does not show that it is in nanoseconds."""
    header = ["%time", "field.header.seq", "field.header.stamp", "field.header.frame_id"]
    header += vectors("field.{}{}", len(names), "joint_names")
    for point in ("desired", "actual"):
        header += vectors("field.{}{}", len(names), f"{point}.positions", f"{point}.velocities")
        header.append(f"field.{point}.time_from_start")
    rows = (
        [round(2e9 + t * 1.1e9), 1, round(1e9 + t * 1e9), "", *names, *u, *-v, 0, *q, *v, 0]
        for t, q, u, v in zip(TIMES, *motion(len(names)), strict=True)
    )
    return text(header, rows)


WRITERS = {
    "rtde": rtde,
    "franka": franka,
    "old franka": lambda names: franka(names, old=True),
    "plotjuggler": plotjuggler,
    "old plotjuggler": lambda names: plotjuggler(names, "{}.{}", ("desired", "actual")),
    "plotjuggler without feedback": lambda names: plotjuggler(names, words=("reference",)),
    "plotjuggler with names": lambda names: plotjuggler(names, strings=True),
    "forward controller": forward_controller,
    "lerobot": lerobot,
    "ros2 echo": ros2_controller,
    "rostopic": ros1_controller,
}


@pytest.fixture
def read(tmp_path):
    def read(content, model=(), **selection):
        (tmp_path / "log.csv").write_text(content)
        joints = dict.fromkeys(model, (-3.0, 3.0))
        return sources.read(tmp_path / "log.csv", Selection(joints=joints, **selection))

    return read


def check(recording, names):
    (trial,) = recording.trials
    assert sorted(trial.joints) == sorted(names)
    for name, *expected in zip(names, *(one.T for one in motion(len(names))), strict=True):
        joint = trial.joints[name]
        signals = joint.position, joint.command, joint.channels["velocity"]
        for signal, values in zip(signals, expected, strict=True):
            np.testing.assert_allclose(signal.values, values)
            np.testing.assert_allclose(signal.times - signal.times[0], TIMES, atol=1e-6)
        assert joint.interface is Interface.POSITION


def typed(hint):
    """The columns that a hint's options give, as a shell would split them."""
    words = shlex.split(hint[hint.index("--column") :])
    pairs = itertools.pairwise(words)
    return dict(value.split("=", 1) for flag, value in pairs if flag == "--column")


@pytest.mark.parametrize(("names", "gripper"), [(UR, []), (PANDA, FINGERS)], ids=["6", "7+2"])
@pytest.mark.parametrize("program", WRITERS)
def test_an_arms_log_gives_each_joints_own_values(read, program, names, gripper):
    check(read(WRITERS[program](names), names + gripper), names)


@pytest.mark.parametrize(
    ("log", "error"),
    [
        ("rtde/robot_data.csv", 0.03),
        ("franka_log/log.csv", 0.03),
        ("plotjuggler/export.csv", 0.03),
        ("lerobot/log.csv", 0.03),
        ("echo_csv/ros2_echo.csv", 0.10),
        ("echo_csv/rostopic_p.csv", 0.10),
        ("two_arms/log.csv", 0.03),
    ],
)
def test_the_true_model_replays_each_programs_log_to_its_noise(capsys, faults, log, error):
    found = in_process(capsys, "validate", (faults / log).with_name("true.xml"), faults / log)
    assert np.degrees(found["error"]["joints"]) < error + 0.01


@pytest.mark.parametrize("program", WRITERS)
def test_a_log_in_capitals_with_a_spreadsheets_minus_sign_is_the_same(read, program):
    names = [name.upper() for name in UR]
    check(read(WRITERS[program](UR).upper().replace("-", "\N{MINUS SIGN}"), names), names)


def test_echoed_joint_states_with_a_column_added_are_read_by_their_header(read, faults):
    lines = (faults / "echo_csv/rostopic_p.csv").read_text().split()
    joints = read("".join(f"{line},remark\n" for line in lines)).trials[0].joints
    assert joints["elbow"].position.values[:2].tolist() == [0.79993, 0.80016]


def test_a_guess_at_numbered_joints_is_noted(read):
    assert "wrist_3, in the model's order" in read(rtde(UR), UR).notes[-1]
    assert "wrist_1, by their motion" in read(plotjuggler(UR)).notes[-1]


@pytest.mark.parametrize("model", [[*UR, "door hinge"], UR[:5], []], ids=len)
def test_numbered_joints_of_another_count_are_refused_with_options_that_work(read, model):
    with pytest.raises(InputError, match="6 joints by number") as refusal:
        read(rtde(UR), model)
    columns = typed(str(refusal.value))
    names = [name.removesuffix(".position") for name in columns]
    assert names == (model[:6] or PANDA[:6])
    check(read(rtde(UR), model, columns=columns), names)


def test_numbers_that_are_not_named_take_the_joints_that_are_left(read):
    columns = {"elbow.position": "actual_q_0", "shoulder_pan.position": "actual_q_2"}
    check(read(rtde(UR), UR, columns=columns), [UR[2], UR[1], UR[0], *UR[3:]])


def test_an_order_that_the_motion_contradicts_is_not_used(read):
    header = "t,/joint_states/a/position,/joint_states/b/position,/c/desired/positions.0,"
    content = header + "/c/desired/positions.1\n0,1,5,5.7,1.2\n1,1,5,5.7,1.2\n"
    recording = read(content, ["a", "b"])
    assert not any(joint.command for joint in recording.trials[0].joints.values())
    assert "'/c/desired/positions.0', '/c/desired/positions.1'" in recording.hint


def test_a_column_is_named_with_a_unit_and_despite_libfrankas_repeats(read):
    columns = {"t": "duration", "a.position": "q[1] (deg)", "a.command": "q_d[1]"}
    joint = read(franka(PANDA, old=True), ["a"], columns=columns).trials[0].joints["a"]
    np.testing.assert_allclose(joint.position, [7.312 + TIMES, np.radians(motion(7)[0][:, 1])])
    np.testing.assert_allclose(joint.command.values, motion(7)[1][:, 1])


def test_a_heading_that_occurs_twice_is_chosen_by_its_number(read):
    content = "t,a.position,out,out\n0,1,2,3\n1,1,2,3\n"
    with pytest.raises(InputError, match="two columns") as refusal:
        read(content, columns={"a.command": "out"})
    columns = typed(str(refusal.value))
    assert read(content, columns=columns).trials[0].joints["a"].command.values[0] == 3


@pytest.mark.parametrize("old", [True, False])
def test_torques_sent_to_a_franka_are_its_commands(read, old):
    joint = read(franka(PANDA, old, torques=2), PANDA).trials[0].joints["joint7"]
    assert joint.interface is Interface.EFFORT
    np.testing.assert_allclose(joint.command.values, 2 * motion(7)[2][:, 6])


def test_two_controllers_of_one_joint_are_refused(read):
    header = "t,/joint_states/a/position,/one/commands/data[0],/two/commands/data[0]\n"
    with pytest.raises(InputError, match=re.escape("'a.command=/two/commands/data[0]'")):
        read(header + "0,1,2,3\n1,1,2,3\n", ["a"])


def joint_states(ros1, names=UR):
    """An arm and a gripper on one topic. The arm's order changes, and its last line is cut off."""
    header = ["%time", "field.header.seq", "field.header.stamp", "field.header.frame_id"]
    header += vectors("field.{}{}", len(names), "name", "position", "effort")
    rows, empty = [], [] if ros1 else [""]
    for n, (t, q, u, _) in enumerate(zip(TIMES, *motion(len(names)), strict=True)):
        stamp = [1, n, EPOCH * 10**9 + round(t * 1e9)] if ros1 else [EPOCH, round(t * 1e9)]
        arm = [np.roll(values, n) for values in (names, q, u)]
        rows.append([*stamp, "base_link", *arm[0], *arm[1], *empty, *arm[2]])
        rows.append([*stamp, "", *FINGERS, 0.01, 0.02, *empty, 5.0, 6.0])
    rows[3:3] = [["A message was lost!!!"], ["\ttotal count: 1---"]]
    warning = ["WARNING: topic [/joint_states] does not appear to be published yet"]
    return text(header if ros1 else warning, [*rows, rows[0][:12]])


@pytest.mark.parametrize("names", [UR, list("123456")], ids=["named", "servo ids"])
@pytest.mark.parametrize("ros1", [True, False])
def test_echoed_joint_states_are_read_by_each_messages_own_names(read, ros1, names):
    recording = read(joint_states(ros1, names))
    joints = recording.trials[0].joints
    assert list(joints) == names + FINGERS
    assert joints[FINGERS[1]].position.values.tolist() == [0.02] * len(TIMES)
    for name, position, effort, _ in zip(names, *(one.T for one in motion(6)), strict=True):
        np.testing.assert_allclose(joints[name].position.values, position)
        assert list(joints[name].channels) == ["effort"]
        np.testing.assert_allclose(joints[name].channels["effort"].values, effort)
    assert recording.notes[-1].startswith("3 left out for a missing value: line 5, 6")


@pytest.mark.parametrize(
    "content", ["run,ms,phase,axis,u,q\n1,20,up,pan,0.5,0.4\n", "1,20,0.5,3,0.4\n1,40,0.5,3,0.4\n"]
)
def test_another_table_is_not_taken_for_echoed_messages(read, content):
    with pytest.raises(InputError, match="needs a header"):
        read(content)


@given(
    st.lists(st.lists(st.sampled_from(["", "0", "7", "0.5", "a", "nan"]), max_size=9), max_size=6)
)
def test_any_echoed_rows_give_sound_series_or_an_error(tmp_path_factory, rows):
    path = tmp_path_factory.getbasetemp() / "echo.csv"
    path.write_text(text([5, 0, "", "a", 0.5], ([6, n, "", *row] for n, row in enumerate(rows))))
    try:
        (trial,) = sources.read(path).trials
    except InputError:
        return
    for joint in trial.joints.values():
        assert (np.diff(joint.position.times) > 0).all()
        assert np.isfinite(joint.position.values).all()


@pytest.mark.parametrize(
    ("position", "command"),
    [
        ("{}/lift.position", "{}/lift.command"),
        ("{}/lift/position", "{}/lift/command"),
        ("/joint_states/{}/lift/position", "/joint_commands/{}/lift/position"),
        ("/{}/joint_states/lift/position", "/{}/commands/lift/position"),
    ],
)
def test_joints_that_differ_only_before_a_slash_stay_apart(read, position, command):
    header = ["t", *(form.format(arm) for form in (position, command) for arm in ("left", "right"))]
    content = text(header, [[0, 1, 2, 3, 4], [1, 1, 2, 3, 4]])
    joints = read(content).trials[0].joints
    found = {name: (one.position.values[0], one.command.values[0]) for name, one in joints.items()}
    assert found == {"left/lift": (1, 3), "right/lift": (2, 4)}
    if position.startswith("/{}"):
        assert read(content, namespace="right").trials[0].joints["lift"].command.values[0] == 4
