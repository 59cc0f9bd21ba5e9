"""Commands of every usual kind, from bags of arms that plain MuJoCo moved."""

import shlex

import numpy as np
import pytest
from support import bags
from support.driven_arms import (
    Arm,
    arrays,
    controller_states,
    parameter,
    read,
    sent_to,
    state,
    states,
    trajectory,
)

from simreal_ros import InputError, validate
from simreal_ros.data.recording import Interface


def driven(count=3, interface="position", seed=0):
    arm = Arm(count, interface, seed, rate=50)
    times, positions, commands = arm.run(arm.waves())
    return arm, times, positions, commands, {"/joint_states": states(arm.names, times, positions)}


def options_in(text):
    words = shlex.split(text[text.index("--column") :])
    return dict(word.split("=") for word in words[1::2])


@pytest.mark.parametrize("interface", list(Interface))
def test_a_forward_controllers_commands_replay(tmp_path, interface):
    arm, times, _, commands, topics = driven(4, interface.value)
    topics[f"/forward_{interface.value}_controller/commands"] = arrays(times, commands)
    joints = read(tmp_path, topics, arm.names).trials[0].joints
    assert {joint.interface for joint in joints.values()} == {interface}
    (tmp_path / "arm.xml").write_text(arm.xml)
    assert validate(tmp_path / "arm.xml", tmp_path / "bag").error["joints"] < 2 * arm.noise


@pytest.mark.parametrize("interface", ["position", "velocity"])
@pytest.mark.parametrize("order", [[2, 0, 3, 1], [3, 1]], ids=["shuffled", "some"])
def test_the_motion_shows_which_joints_an_array_is_for(tmp_path, interface, order):
    arm, times, _, commands, topics = driven(4, interface)
    topics["/arm_controller/commands"] = arrays(times, commands[:, order])
    recording, names = read(tmp_path, topics, arm.names), [arm.names[i] for i in order]
    assert sent_to(recording, names, times) == pytest.approx(commands[:, order])
    joints = recording.trials[0].joints
    assert {name for name in joints if joints[name].command} == set(names)
    assert joints[names[0]].interface is None
    assert f"{', '.join(names)}, as their motion shows" in recording.notes[0]


def alike():
    """Three joints that all move in the same way."""
    times = np.arange(0, 2, 0.02)
    rows = np.sin(3 * times)[:, None] + [0, 1e-3, 2e-3]
    return times, rows, {"/joint_states": states(["a", "b", "c"], times, rows)}


def test_where_the_motion_is_no_help_the_order_is_the_models(tmp_path):
    times, rows, topics = alike()
    topics["/arm_controller/commands"] = arrays(times, rows)
    recording = read(tmp_path, topics, ["ns/c_joint", "a", "b"])
    assert sent_to(recording, "cab", times) == pytest.approx(rows)
    assert "by the model's order" in recording.notes[0]


def test_an_unknown_order_is_refused_with_options_that_settle_it(tmp_path):
    times, rows, topics = alike()
    topics["/arm_controller/commands"] = arrays(times, rows[:, :2])
    with pytest.raises(InputError, match="name no joints") as refusal:
        read(tmp_path, topics, "abc")
    columns = options_in(str(refusal.value))
    names = [key.removesuffix(".command") for key in columns]
    recording = read(tmp_path, topics, "abc", columns=columns)
    assert sent_to(recording, names, times) == pytest.approx(rows[:, :2])
    for wrong, cause in [
        ({"a.command": "/arm_controller/commands[2]"}, "a value that /arm_controller"),
        ({"z.command": "/arm_controller/commands[0]"}, "The joints are a, b, c"),
        ({"a.command": "/other[0]"}, "It has: /arm_controller/commands"),
    ]:
        with pytest.raises(InputError, match=cause):
            read(tmp_path, topics, columns=wrong)


@pytest.mark.parametrize("said_in", ["layout", "parameters"])
def test_the_order_that_the_bag_gives_goes_first(tmp_path, said_in):
    times, rows, topics = alike()
    topics["/drive/commands"] = arrays(times, rows, "bca" if said_in == "layout" else ())
    declared = [parameter("/drive", "interface_name", text="position")]
    if said_in == "parameters":
        declared.append(parameter("/drive", "joints", texts="bca"))
    recording = read(tmp_path, topics | {"/parameter_events": declared}, "abc")
    assert sent_to(recording, "bca", times) == pytest.approx(rows)
    assert recording.trials[0].joints["a"].interface is Interface.POSITION
    assert not recording.notes


def test_messages_that_the_controller_refuses_are_left_out(tmp_path):
    arm, times, _, commands, topics = driven()
    stray = arrays([1.01, 2.01], [[np.nan] * 3, [5.0]])
    topics["/arm_controller/commands"] = arrays(times, commands) + stray
    assert sent_to(read(tmp_path, topics), arm.names, times + 0.01) == pytest.approx(commands)


def test_other_arrays_are_not_read_but_named_in_the_hint(tmp_path):
    arm, times, _, commands, topics = driven()
    topics["/lamp/target_colour"] = arrays(times, np.c_[times, times, times])
    topics["/policy/action"] = arrays(times, commands)
    recording = read(tmp_path, topics, arm.names)
    assert not any(joint.command for joint in recording.trials[0].joints.values())
    assert "/lamp/target_colour, /policy/action: read one with --topic" in recording.hint
    recording = read(tmp_path, {}, arm.names, topics=("/policy/action",))
    assert sent_to(recording, arm.names, times) == pytest.approx(commands)
    assert not recording.hint


def test_the_hint_names_commands_of_a_type_that_is_not_read(tmp_path):
    topics = driven()[-1] | {"/arm/command": [(0, bags.make("std_msgs/String", "wave"))]}
    assert "/arm/command (std_msgs/msg/String)" in read(tmp_path, topics).hint


@pytest.mark.parametrize("interface", list(Interface))
@pytest.mark.parametrize("unused", [(), (0, 0, 0), (np.nan,) * 3], ids=["empty", "zero", "nan"])
def test_a_joint_state_commands_the_field_that_it_fills(tmp_path, interface, unused):
    times, rows, topics = alike()
    fields = dict.fromkeys(("position", "velocity", "effort"), unused)
    topics["/joint_command"] = [
        (time, state(time, "cab", **fields | {interface.value: row}))
        for time, row in zip(times, rows, strict=True)
    ]
    recording = read(tmp_path, topics)
    assert sent_to(recording, "cab", times) == pytest.approx(rows)
    assert recording.trials[0].joints["a"].interface is interface


@pytest.mark.parametrize("field", ["velocities", "effort"])
def test_a_trajectory_without_positions_commands_what_it_has(tmp_path, field):
    times, rows, topics = alike()
    points = [bags.point(()) for _ in times]
    for point, row in zip(points, rows, strict=True):
        setattr(point, field, row)
    topics["/arm/go"] = [(t, trajectory("abc", p)) for t, p in zip(times, points, strict=True)]
    recording = read(tmp_path, topics)
    assert sent_to(recording, "abc", times) == pytest.approx(rows)
    assert recording.trials[0].joints["a"].interface[:3] == field[:3]


def test_a_leader_arms_states_can_be_named_as_commands(tmp_path):
    arm, times, _, commands, topics = driven()
    topics["/leader/joint_states"] = states(arm.names, times, commands)
    with pytest.raises(InputError, match="--column command=/leader/joint_states"):
        read(tmp_path, topics)
    recording = read(tmp_path, topics, columns={"command": "/leader/joint_states"})
    assert sent_to(recording, arm.names, times) == pytest.approx(commands)


def test_a_gripper_that_is_commanded_late_holds_until_then(tmp_path):
    arm = Arm(3, rate=50)
    waves = arm.waves()
    times, positions, commands = arm.run(lambda t, q: [*waves(t, q)[:2], 0.2 * (t >= 3)])
    topics = {
        "/joint_states": states([*arm.names, "twin"], times, np.c_[positions, -positions[:, 2]]),
        "/arm/controller_state": controller_states(
            arm.names[:2], times, commands[:, :2], positions[:, :2]
        ),
        "/arm/joint_trajectory": [(1, trajectory(arm.names[:2], bags.point([9, 9], seconds=1)))],
        "/gripper_controller/commands": arrays([3], [[0.2]]),
    }
    recording = read(tmp_path, topics, [*arm.names, "twin"])
    assert sent_to(recording, arm.names[:2], times) == pytest.approx(commands[:, :2])
    assert sent_to(recording, arm.names[2:], times) == pytest.approx(commands[:, 2:], abs=0.02)
    joints = recording.trials[0].joints
    assert {len(joint.position.times) for joint in joints.values()} == {len(times)}
    assert joints["twin"].command is None


def test_a_controllers_output_goes_before_its_reference_unless_it_is_unset(tmp_path):
    times, rows, _ = alike()
    for name, output, sent in [("set", rows + 0.01, rows + 0.01), ("unset", 0 * rows, rows)]:
        (tmp_path / name).mkdir()
        topics = {"/arm/controller_state": controller_states("abc", times, rows, rows, output)}
        assert sent_to(read(tmp_path / name, topics), "abc", times) == pytest.approx(sent)


def test_of_controllers_that_took_turns_one_is_read_for_as_long_as_it_drove(tmp_path):
    arm, times, positions, commands, topics = driven()
    early, late = slice(0, 50), slice(50, None)
    topics["/home/controller_state"] = controller_states(
        arm.names, times[early], commands[early], positions[early]
    )
    topics["/forward_position_controller/commands"] = arrays(times[late], commands[late])
    for named, part in [((), late), (("/joint_states", "/home/controller_state"), early)]:
        recording = read(tmp_path, topics, arm.names, topics=named)
        seen = recording.trials[0].joints["lift"].position.times
        assert seen[[0, -1]] == pytest.approx(times[part][[0, -1]], abs=0.021)
        assert sent_to(recording, arm.names, times[part]) == pytest.approx(commands[part])
        assert "at other times driven from" in " ".join(recording.notes)


def test_two_topics_that_command_a_joint_at_once_are_refused(tmp_path):
    times, rows, topics = alike()
    topics |= {"/a/command": states("abc", times, rows), "/b/command": states("abc", times, -rows)}
    with pytest.raises(InputError, match=r"at once .*choose with --topic"):
        read(tmp_path, topics)
    recording = read(tmp_path, topics, topics=("/b/command",))
    assert sent_to(recording, "abc", times) == pytest.approx(-rows)


def test_a_controllers_input_goes_before_a_target_further_up(tmp_path):
    arm, times, positions, commands, topics = driven(2, "effort")
    topics["/desired_position"] = arrays(times, positions)
    topics["/effort_controller/commands"] = arrays(times, commands)
    assert sent_to(read(tmp_path, topics, arm.names), arm.names, times) == pytest.approx(commands)
    recording = read(tmp_path, topics, arm.names, topics=("/desired_position",))
    assert sent_to(recording, arm.names, times) == pytest.approx(positions)


def test_an_array_that_is_named_goes_before_other_commands(tmp_path):
    arm, times, positions, commands, topics = driven(2, "effort")
    topics["/joint_targets"] = states(arm.names, times, positions)
    topics["/effort_controller/commands"] = arrays(times, commands)
    assert "With --topic" in read(tmp_path, topics, arm.names).notes[0]
    recording = read(tmp_path, topics, arm.names, topics=("/effort_controller/commands",))
    assert sent_to(recording, arm.names, times) == pytest.approx(commands)
