"""A new kind of SOURCE needs its reader and one line in the table, and no more."""

import numpy as np
import pytest
from support import altered
from support.commands import in_process
from support.tracks import session

from simreal_ros import table, validate
from simreal_ros.data import sources
from simreal_ros.data.recording import JointSeries, PoseSeries, Recording, Signal, Trial


def read_npz(path, selection):
    arrays = np.load(path)
    times, trial = arrays["t"], Trial(1)
    for key in arrays:
        name, _, what = key.rpartition(".")
        if what == "position":
            command = Signal(times, arrays[f"{name}.command"])
            trial.joints[name] = JointSeries(Signal(times, arrays[key]), command)
        elif what == "xyz":
            trial.bodies[name] = PoseSeries(times, arrays[key])
    return Recording([trial])


@pytest.fixture(autouse=True)
def _with_npz(monkeypatch):
    reader = sources.SourceReader(lambda path: path.suffix == ".npz", read_npz)
    monkeypatch.setattr(sources, "READERS", {"npz": reader} | sources.READERS)


def test_a_new_reader_serves_validate_and_table(tmp_path):
    (model := tmp_path / "servo.xml").write_text(altered.SERVO)
    truth = {"gain": 6.0, "damping": 0.3, "dry_friction": 0, "delay": 0}
    csv = altered.sweeps(tmp_path / "log.csv", truth, trials=1)
    _, t, command, position = np.loadtxt(csv, delimiter=",", skiprows=1).T
    np.savez(
        npz := tmp_path / "log.npz", t=t, **{"elbow.command": command, "elbow.position": position}
    )
    assert validate(model, npz).error == validate(model, csv).error
    assert [row["elbow.position"] for row in table(npz, frames=True)] == position.tolist()


def test_a_new_reader_serves_the_box_task_too(tmp_path, capsys):
    times, positions = session((1.0, 1.5), rate=40)
    np.savez(tmp_path / "slides.npz", t=times, **{"box.xyz": positions})
    result = in_process(capsys, "calibrate", tmp_path / "slides.npz")
    assert (result["pushes"], result["friction"]["mean"]) == (2, pytest.approx(0.3, rel=0.015))
