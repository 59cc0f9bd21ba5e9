"""LeRobot datasets give the angles that made them, in each convention, or a refusal."""

import json
import re
import shlex
import shutil
import sys

import mujoco
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import altered
from support.commands import in_process
from support.lerobot_datasets import (
    FPS,
    JOINTS,
    SPANS,
    TICK,
    in_degrees,
    in_percent,
    motions,
    write,
)

from simreal_ros import InputError, validate
from simreal_ros.data import lerobot_units, sources
from simreal_ros.data.recording import Selection

pytest.importorskip("pyarrow")

TARGETS, TICKS = motions()
CLOSED = -0.17
MODEL = Selection(joints=dict.fromkeys(JOINTS[:-1], (-1.7, 1.7)) | {"gripper": (CLOSED, 1.75)})


def angles(ticks):
    return ticks * TICK + [0, 0, 0, CLOSED + SPANS[-1] / 2 * TICK]


def logged(recording, what="position", joints=JOINTS):
    trials = [[getattr(t.joints[j], what).values for j in joints] for t in recording.trials]
    return np.transpose(trials, (0, 2, 1))


def refusal(path, selection=MODEL):
    with pytest.raises(InputError) as raised:
        sources.read(path, selection)
    return str(raised.value)


def edit_info(folder, change):
    info = json.loads((file := folder / "meta/info.json").read_text())
    change(info)
    file.write_text(json.dumps(info))


@pytest.fixture
def dataset(tmp_path):
    return write(tmp_path / "my arm", in_percent(TARGETS), in_percent(TICKS), version="v2.1")


@pytest.mark.parametrize("version", ["v2.1", "v3.0"])
@pytest.mark.parametrize(("stored", "note"), [(in_percent, "lift 2303"), (in_degrees, "degrees")])
def test_the_angles_come_back(tmp_path, version, stored, note):
    found = sources.read(write(tmp_path, stored(TARGETS), stored(TICKS), version=version), MODEL)
    assert [trial.name for trial in found.trials] == [0, 1, 2]
    assert logged(found) == pytest.approx(angles(TICKS), abs=1e-6)
    assert logged(found, "command") == pytest.approx(angles(TARGETS), abs=1e-6)
    assert found.trials[1].joints["gripper"].command.times.tolist() == [k / FPS for k in range(60)]
    assert note in found.notes[0]
    assert "true zero cannot" in found.notes[-1]


@given(st.integers(600, 4095), st.floats(0, 1), st.integers(5, 400))
def test_any_span_is_found_from_a_few_ticks_anywhere_in_it(span, where, count):
    ticks = int(where * (span - count)) + np.arange(count)
    values = (ticks / span * 200 - 100).astype(np.float32).astype(float)
    raw = lerobot_units.RawJoints({"j": values}, {"j": values + 0.013}, 0 * ticks, ["j"], "", "s")
    (found,) = lerobot_units.conversions(raw, "", {}, []).values()
    assert found.of_states(values) == pytest.approx((ticks - span / 2) * TICK, rel=3e-4, abs=1e-6)


def test_an_old_so_arm_is_moved_to_todays_zero_and_a_koch_arm_is_not(tmp_path):
    def old(ticks):
        return in_degrees(ticks, 4096) * [1, -1, 1, 1] + [0, 90, 90, 0]

    names = [f"main_{joint}" for joint in JOINTS]
    write(tmp_path, old(TARGETS), old(TICKS), names, "v2.1", "so100")
    assert logged(sources.read(tmp_path, MODEL)) == pytest.approx(angles(TICKS), abs=1e-3)
    edit_info(tmp_path, lambda info: info.update(robot_type="koch"))
    unmoved = np.radians(old(TICKS))[..., :3]
    assert logged(sources.read(tmp_path), joints=JOINTS[:3]) == pytest.approx(unmoved, abs=1e-6)
    edit_info(tmp_path, lambda info: info.update(robot_type=None))
    assert '"robot_type"' in refusal(tmp_path)


@pytest.mark.parametrize("names", [None, [JOINTS], {"motors": JOINTS}, ["state"]])
def test_names_may_be_nested_or_come_from_the_model(tmp_path, names):
    found = sources.read(write(tmp_path, angles(TARGETS), angles(TICKS), names), MODEL)
    assert logged(found) == pytest.approx(angles(TICKS), abs=1e-6)
    assert ("names no joints" in found.notes[0]) == (names in (None, ["state"]))
    assert "radians" in found.notes[-1]


@pytest.mark.parametrize("blur", [lambda v: v.round(1), lambda v: v + np.roll(v, 1, 1) / 99])
def test_states_without_a_grid_are_refused_with_options_that_work(tmp_path, blur):
    stored = blur(in_degrees(TICKS))
    message = refusal(write(tmp_path, stored, stored))
    options = [shlex.split(one)[1] for one in re.findall(r"--column '.*?'", message)]
    scales = np.radians(1), 3.4 / 200, 1
    for option, scale in zip(options, scales, strict=True):
        found = sources.read(
            tmp_path, Selection(columns=dict([option.split("=")]), joints=MODEL.joints)
        )
        assert logged(found, joints=JOINTS[:3]) == pytest.approx(stored[..., :3] * scale, abs=1e-5)


def test_degrees_beyond_100_need_no_grid_but_a_gripper_does(tmp_path):
    stored = in_degrees(TARGETS) * [2, 2, 2, 1]
    found = sources.read(write(tmp_path, stored, stored), MODEL)
    assert logged(found, joints=JOINTS[:3]) == pytest.approx(2 * TARGETS[..., :3] * TICK, abs=1e-6)
    assert "gripper" not in found.trials[0].joints
    assert "'gripper' is left out" in found.notes[1]


def test_episodes_of_two_calibrations_are_refused(tmp_path):
    stored = in_percent(TICKS)
    stored[2, :, 0] = (np.round(TICKS[2, :, 0] + 0.5) / 2400) * 200
    assert "another calibration" in refusal(write(tmp_path, stored, stored))


def test_a_joint_that_stands_still_takes_the_models_range_and_actions_are_clipped(tmp_path):
    actions, states = in_percent(TARGETS), in_percent(TICKS)
    actions[..., 2] = states[..., 2] = 50
    actions[0, 9, 0] = 104
    found = sources.read(write(tmp_path, actions, states), MODEL)
    assert logged(found)[..., 2] == pytest.approx(0.85)
    assert logged(found, "command")[0, 9, 0] == pytest.approx(SPANS[0] / 2 * TICK)
    assert found.notes[1].endswith("for: elbow_flex")


def test_actions_go_by_their_names_and_other_kinds_are_no_commands(tmp_path):
    write(tmp_path, in_percent(TARGETS)[..., ::-1], in_percent(TICKS))
    names = [f"{joint}.pos" for joint in JOINTS[::-1]]
    edit_info(tmp_path, lambda info: info["features"]["action"].update(names=names))
    assert logged(sources.read(tmp_path, MODEL), "command") == pytest.approx(
        angles(TARGETS), abs=1e-6
    )
    edit_info(tmp_path, lambda info: info["features"]["action"].update(names=list("xyzg")))
    found = sources.read(tmp_path, MODEL)
    assert not any(joint.command for joint in found.trials[0].joints.values())
    assert "'action' has x, y, z, g" in found.hint


def test_a_state_is_read_before_its_action_is_sent(tmp_path):
    (file := tmp_path / "servo.xml").write_text(altered.SERVO)
    model = mujoco.MjModel.from_xml_path(str(file))
    model.opt.timestep = 1 / FPS / 20
    actions = 0.5 * np.cos(np.arange(60) / 6 + np.arange(3)[:, None])[..., None]
    states = np.empty_like(actions)
    for episode, frame in np.ndindex(3, 60):
        if not frame:
            data = mujoco.MjData(model)
            data.ctrl = actions[episode, 0]
            mujoco.mj_step(model, data, 2000)
        states[episode, frame], data.ctrl = data.qpos, actions[episode, frame]
        mujoco.mj_step(model, data, 20)
    right, early, late = (
        validate(file, write(tmp_path / str(k), np.roll(actions, k, 1), states, ["elbow.pos"]))
        for k in (0, -1, 1)
    )
    assert 10 * right.error["joints"] < min(early.error["joints"], late.error["joints"])


def test_unitrees_names_for_joints_match_a_models(tmp_path):
    (model := tmp_path / "servo.xml").write_text(altered.SERVO)
    stored = TARGETS[..., :2] * TICK
    folder = write(
        tmp_path / "set", stored, stored, [["kHandIndex", "kElbow"]], "v2.1", "Unitree_G1"
    )
    assert list(validate(model, folder).by_part) == ["elbow"]


def test_an_arm_that_rests_far_from_its_first_action_was_not_sent_it_before(tmp_path):
    actions, states = np.full((1, 9, 1), 0.8), np.r_[0.1, np.linspace(0.1, 0.8, 8)][None, :, None]
    command = sources.read(write(tmp_path, actions, states, ["j"])).trials[0].joints["j"].command
    assert np.c_[command][:2] == pytest.approx(np.array([[-1 / FPS, 0.1], [0, 0.8]]))


def test_a_missing_value_costs_one_sample(tmp_path):
    states = in_percent(TICKS)
    states[1, 5, 0] = np.nan
    found = sources.read(write(tmp_path, in_percent(TARGETS), states), MODEL)
    assert [len(trial.joints["shoulder_pan"].position.times) for trial in found.trials] == [
        60,
        59,
        60,
    ]
    assert "1 samples were left out" in found.notes[-1]


def test_one_file_or_the_info_stands_for_a_source_too(dataset, capsys):
    assert len(sources.read(dataset / "meta/info.json").trials) == 3
    file = dataset / "data/chunk-000/episode_000001.parquet"
    assert [trial.name for trial in sources.read(file).trials] == [1]
    file.unlink()
    assert "counts 180 frames, but the data files hold 120" in sources.read(dataset).notes[0]
    in_process(capsys, "table", dataset, "--frames", "--out", dataset / "frames.csv")
    assert len((dataset / "frames.csv").read_text().splitlines()) == 1 + 120


def test_a_git_lfs_pointer_is_named_with_a_command_that_survives_the_shell(dataset):
    pointer = "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 69763\n"
    (dataset / "data/chunk-000/episode_000001.parquet").write_text(pointer)
    message, _, command = refusal(dataset).partition("Run: ")
    assert "episode_000001.parquet is a Git LFS pointer" in message
    assert shlex.split(command)[:5] == ["git", "-C", str(dataset), "lfs", "pull"]


FIRST = "data/chunk-000/episode_000000.parquet"
DAMAGE = {
    "cut short": lambda f: (f / FIRST).write_bytes((f / FIRST).read_bytes()[:-20]),
    "two frames at 0 s": lambda f: shutil.copy(f / FIRST, f / "data/copy.parquet"),
    "no parquet files": lambda f: shutil.rmtree(f / "data"),
    "meta folder": lambda f: shutil.rmtree(f / "meta"),
    "is not JSON": lambda f: (f / "meta/info.json").write_text("{"),
    "versions 2 and 3": lambda f: edit_info(f, lambda info: info.update(codebase_version="v4.0")),
    "position=FEATURE": lambda f: edit_info(f, lambda i: i["features"].pop("observation.state")),
}


@pytest.mark.parametrize("cause", DAMAGE)
def test_damage_is_named(dataset, cause):
    DAMAGE[cause](dataset)
    assert cause in refusal(dataset)


def test_without_pyarrow_the_pip_command_is_given(dataset, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyarrow.parquet", None)
    assert "-m pip install" in refusal(dataset)
