"""`simreal table`, and the Python function that gives the same rows."""

import io

import numpy as np
import pandas as pd
import pytest
from support import RELEASED
from support.commands import in_process
from support.tracks import detections

import simreal_ros
from simreal_ros.cli.main import main
from simreal_ros.pushing.measurement import source
from simreal_ros.pushing.records.recordings import read_recording

RUN = RELEASED / "0.2.0/two_push"


def test_a_runs_table_reads_back_to_its_pushes_and_its_estimate(tmp_path, capsys):
    out = tmp_path / "pushes.csv"
    written, pushes = in_process(capsys, "table", RUN, "--out", out), source.read(RUN).pushes
    assert (written["table"], written["rows"]) == (str(out), len(pushes))
    assert source.read(out).pushes == pushes
    assert in_process(capsys, "calibrate", out) == in_process(capsys, "calibrate", RUN)
    assert "already exists" in in_process(capsys, "table", RUN, "--out", out, status=2)["error"]


def test_pandas_opens_the_rows_that_python_gives(capsys):
    assert main(["table", str(RUN)]) == 0
    opened = pd.read_csv(io.StringIO(capsys.readouterr().out))
    rows = opened.astype(object).where(opened.notna(), None).to_dict("records")
    assert rows == [pytest.approx(row) for row in simreal_ros.table(RUN)]


def test_the_table_keeps_its_rig_or_says_that_it_cannot(tmp_path, capsys):
    (tmp_path / "in.csv").write_text("target,distance\n0.2,0.24\n")
    in_process(capsys, "table", tmp_path / "in.csv", "--rig", "so101", "--out", tmp_path / "a.csv")
    assert source.read(tmp_path / "a.csv").rig.name == "so101"
    written = in_process(capsys, "table", RELEASED / "0.2.0/run", "--out", tmp_path / "b.csv")
    assert "--rig FILE" in written["notes"][0]
    assert "of the rig lab_paddle" in source.read(tmp_path / "b.csv").notes[0]


def test_measured_slides_read_back_as_pushes_and_as_frames(tmp_path, capsys):
    rows = [
        f"{name},{stamp * 1e-6},{100 * x},{100 * y}"
        for name, speed in (("=1+1", 2), ("b", 3), ("c", 2.5))
        for stamp, x, y in detections(speed, 0.3, heading=0.1)
    ]
    (tmp_path / "in.csv").write_text("\n".join(["trial,t (ms),box.x (cm),box.y (cm)", *rows]))
    direct = in_process(capsys, "calibrate", tmp_path / "in.csv")["friction"]
    for name, flags in ("pushes.csv", []), ("frames.csv", ["--frames"]):
        in_process(capsys, "table", tmp_path / "in.csv", *flags, "--out", tmp_path / name)
        assert in_process(capsys, "calibrate", tmp_path / name)["friction"] == direct
        assert pd.read_csv(tmp_path / name).trial[0] == "'=1+1"
        assert simreal_ros.table(tmp_path / name)[0]["trial"] == "=1+1"


def test_a_bags_joints_read_back(tmp_path, capsys):
    bag, out = RELEASED / "0.2.0/sweeps", tmp_path / "frames.csv"
    in_process(capsys, "table", bag, "--frames", "--out", out)
    before, after = (read_recording(path).trials for path in (bag, out))
    assert before[0].joints
    for one, other in zip(before, after, strict=True):
        for name, joint in one.joints.items():
            np.testing.assert_array_equal(joint.position, other.joints[name].position)
            np.testing.assert_array_equal(joint.command, other.joints[name].command)


def test_python_takes_columns_and_logs_what_it_left_out(tmp_path, caplog):
    (tmp_path / "in.csv").write_text("a,b\n2.5,0.9\n2.5,\n")
    rows = simreal_ros.table(tmp_path / "in.csv", "paddle", columns={"speed": "a", "distance": "b"})
    assert [(row["speed"], row["rig"]) for row in rows] == [(2.5, "paddle")]
    assert "1 left out for a missing value: line 3" in caplog.text


@pytest.mark.parametrize("given", [None, "missing.csv", "x" * 300])
def test_python_refuses_what_is_no_source(given):
    with pytest.raises(simreal_ros.InputError):
        simreal_ros.table(given)
