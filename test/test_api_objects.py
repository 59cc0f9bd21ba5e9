"""`identify` and `validate` on objects and on several sources, against the same in one file."""

import copy
from dataclasses import replace

import mujoco
import numpy as np
import pandas as pd
import pytest
from support import altered
from support.commands import in_process

from simreal_ros import (
    Correction,
    InputError,
    JointSeries,
    PoseSeries,
    Recording,
    Signal,
    Trial,
    identify,
    validate,
)

TRUTH = {"gain": 6.0, "damping": 0.3, "dry_friction": 0, "delay": 0}
TIMES = np.arange(20) / 50


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("servo")
    (folder / "servo.xml").write_text(altered.SERVO)
    return folder / "servo.xml", altered.sweeps(folder / "log.csv", TRUTH, trials=4, scatter=0)


@pytest.fixture
def frame(files):
    return pd.read_csv(files[1])


def by_hand(frame):
    """With pandas' own columns for arrays, lists for times, and NumPy's integers for names."""

    def signal(rows, what):
        return Signal(rows["t"].tolist(), rows[f"elbow.{what}"])

    return Recording(
        [
            Trial(
                np.int64(k),
                joints={"elbow": JointSeries(signal(r, "position"), signal(r, "command"))},
            )
            for k, r in frame.groupby("trial")
        ]
    )


@pytest.mark.parametrize("form", [lambda f: f, lambda f: f.to_dict("list"), by_hand, lambda f: [f]])
def test_a_source_in_memory_gives_what_its_file_gives(files, frame, form):
    expected, found = validate(*files).summary(), validate(files[0], form(frame)).summary()
    assert found["error"] == pytest.approx(expected["error"])
    assert [repr(one["trial"]) for one in found["by_trial"]] == [
        repr(one["trial"]) for one in expected["by_trial"]
    ]


@pytest.mark.slow
@pytest.mark.parametrize("load", [str, mujoco.MjSpec.from_file, mujoco.MjModel.from_xml_path])
def test_any_form_of_model_gives_a_corrected_mjmodel_and_is_not_changed(files, frame, load):
    model = load(str(files[0]))
    found = identify(model, frame, fit="gain")
    assert isinstance(found, Correction)
    corrected = found.model()
    assert corrected.actuator_gainprm[0, 0] == pytest.approx(6, rel=0.02)
    assert corrected.actuator_biasprm[0, 1] == -corrected.actuator_gainprm[0, 0]
    assert 10 * validate(corrected, frame).error["joints"] < validate(*files).error["joints"]
    assert validate(model, frame).error == pytest.approx(validate(*files).error)


def test_several_sources_are_pooled_after_each_is_matched(files, frame, tmp_path, capsys):
    first = frame["trial"] <= frame["trial"].median()
    frame[first].to_csv(one := tmp_path / "monday.csv", index=False)
    renamed = frame[~first].rename(columns=lambda name: name.replace("elbow", "m1"))
    renamed.assign(**{"m2.position": 0.0}).to_csv(other := tmp_path / "friday.csv", index=False)
    whole = validate(*files).error
    answer = in_process(capsys, "validate", files[0], one, other, "--match", "m1=elbow")
    assert answer["error"] == pytest.approx(whole)
    assert [t["trial"].split("/")[0] for t in answer["by_trial"]] == 2 * [one.name] + 2 * [
        other.name
    ]
    assert validate(files[0], [by_hand(frame[first]), renamed]).error == pytest.approx(whole)
    for sources, match, message in [
        ([one, other], {}, "in the source friday.csv, it is not clear"),
        ([one, other], {"m3": "elbow"}, "names something that is not there"),
        ([files[1], one], {}, "of monday.csv is in log.csv too"),
        ([], {}, "empty"),
        ([one, np.zeros((3, 3))], {}, "not a ndarray"),
    ]:
        with pytest.raises(InputError, match=message):
            validate(files[0], sources, match=match)


def test_each_source_of_poses_has_its_own_frame_but_all_need_the_same_columns(tmp_path):
    (tmp_path / "box.xml").write_text(altered.BOX)
    poses = pd.read_csv(altered.throws(tmp_path / "slides.csv", 0.3, trials=2, noise=2e-4))
    first, second = (rows for _, rows in poses.groupby("trial"))
    found = validate(tmp_path / "box.xml", [first, second.assign(z=second["z"] + 0.3)])
    together = validate(tmp_path / "box.xml", poses).error["position"]
    assert found.error["position"] == pytest.approx(together, rel=0.05)
    assert any(note.startswith("2: 'box' rests 300 mm lower") for note in found.notes)
    with pytest.raises(InputError, match="one at a time"):
        validate(tmp_path / "box.xml", [poses, poses[["trial", "t", "x", "y"]]])


def test_a_missing_value_is_left_out_and_the_users_arrays_are_not_changed(files, frame):
    frame.loc[30, "elbow.position"] = np.nan
    recording = by_hand(frame)
    before = copy.deepcopy(recording)
    found = validate(files[0], recording)
    assert "1 samples were left out for a missing value" in found.notes
    assert found.error == pytest.approx(validate(files[0], frame).error)
    assert repr(recording) == repr(before)


def joint(times=TIMES, values=TIMES, **others):
    return Trial(1, joints={"elbow": JointSeries(Signal(times, values), **others)})


def body(*arrays):
    return Trial(1, {"box": PoseSeries(TIMES, *arrays)})


@pytest.mark.parametrize(
    ("trials", "message"),
    [
        ([], "no poses and no joints"),
        (joint(), "must be a list"),
        ([joint(), replace(joint(), name="1")], "a name of its own"),
        ([joint(TIMES[::-1])], "must ascend, but 0.36 follows 0.38"),
        ([joint(TIMES.astype("timedelta64[s]"))], "plain numbers"),
        ([joint(values=TIMES[1:])], r"position of 'elbow' in trial 1 must have the shape \(20,\)"),
        ([joint(values=TIMES + np.inf)], "inf is too large"),
        ([joint(values=["a"] * 20)], "plain numbers"),
        ([joint(command=TIMES)], "command of 'elbow' in trial 1 must be a Signal"),
        ([joint(interface="torque")], "not one of position, velocity, effort"),
        ([Trial(1, joints={"elbow": Signal(TIMES, TIMES)})], "must be a JointSeries"),
        ([body(np.zeros((3, 20)))], r"shape \(20, 3\)"),
        ([body(np.zeros((20, 3)), np.ones((20, 4)))], "quaternions of length 1"),
    ],
)
def test_a_recording_that_was_built_wrongly_is_refused(files, trials, message):
    with pytest.raises(InputError, match=message):
        validate(files[0], Recording(trials))
