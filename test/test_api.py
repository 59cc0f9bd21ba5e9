"""What `identify` and `validate` open, and what they load for it."""

import json
import subprocess
import sys

import numpy as np
import pytest
from support import altered, bags

from simreal_ros import validate

AS_A_USER = """
import json, sys
import simreal_ros
from simreal_ros.cli.main import main

for index, (model, source, fit) in enumerate(json.loads(sys.argv[1])):
    assert simreal_ros.validate(model, source).error
    assert simreal_ros.identify(model, source, fit=fit).parameters
    assert main(["validate", model, source]) == 0
    assert main(["identify", model, source, "--fit", fit, "--out", f"out{index}"]) == 0
print(json.dumps(list(sys.modules)))
"""


def slides_bag(folder, parent, offset=0.0):
    """Three slides on `/box/pose` in the frame 'mocap', which lies ``offset`` above ``parent``."""
    table = altered.throws(folder / "slides.csv", 0.3, trials=3, scatter=0, noise=2e-4)
    rows = np.loadtxt(table, delimiter=",", skiprows=1)
    rows[:, 4] -= offset
    times = 5 * rows[:, 0] + rows[:, 1]
    poses = [(t, bags.stamped(t, r[2:5], r[5:], "mocap")) for t, r in zip(times, rows, strict=True)]
    fixed = [(0, bags.tf(bags.transform(0, parent, "mocap", (0, 0, offset))))]
    return bags.record(folder / parent, {"/box/pose": poses, "/tf_static": fixed})


@pytest.mark.slow
def test_a_table_and_a_foreign_bag_load_no_module_of_the_box_task(tmp_path):
    (tmp_path / "servo.xml").write_text(altered.SERVO)
    (tmp_path / "box.xml").write_text(altered.BOX)
    truth = {"gain": 6.0, "damping": 0.3, "dry_friction": 0, "delay": 0}
    table = altered.sweeps(tmp_path / "sweeps.csv", truth, trials=3)
    bag = slides_bag(tmp_path, "world")
    cases = [("servo.xml", str(table), "gain"), ("box.xml", str(bag), "friction")]
    line = [sys.executable, "-c", AS_A_USER, json.dumps(cases)]
    done = subprocess.run(line, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    loaded = json.loads(done.stdout.splitlines()[-1])
    assert "simreal_ros.sysid.fit" in loaded
    assert [m for m in loaded if m.startswith(("simreal_ros.pushing", "simreal_ros.task"))] == []


@pytest.mark.parametrize(("parent", "in_lane"), [("lane", True), ("world", False)])
def test_the_boxs_poses_follow_tf_only_if_it_has_the_lane(tmp_path, parent, in_lane):
    (tmp_path / "box.xml").write_text(altered.BOX)
    notes = validate(tmp_path / "box.xml", slides_bag(tmp_path, parent, offset=0.5)).notes
    assert any("500 mm higher in the model" in note for note in notes) != in_lane
