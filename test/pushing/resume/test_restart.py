"""The graph of a resumed run on a real arm, from a bag that holds only the run's description."""

import json

import pytest
from support import ROOT
from support.bags import make, record

from simreal_ros import InputError, Rig
from simreal_ros.common import documents
from simreal_ros.pushing import rig_file
from simreal_ros.pushing.records.run_info import RunInfo
from simreal_ros.ros.bringup import box_graph
from simreal_ros.ros.bringup.settings import Settings

POLICY = """
class Steady:
    def __init__(self, rig): pass
    def act(self, observation): return 1.5
"""


def begin(folder, **options):
    """Leaves what a run on the hardware backend has recorded before its first trial."""
    options["overrides"] = ("hardware.zeros={swing: 0}",)
    run = box_graph.describe(Settings(backend="hardware", port=str(folder / "port"), **options))
    orchestrator = run.nodes["trials"]
    code = {key: orchestrator.get(f"policy_{key}") for key in ("file", "sha256")}
    info = RunInfo(
        run.rig,
        "hardware",
        run.seed,
        policy=orchestrator["policy"],
        code=code if code["file"] else None,
        options=json.loads(orchestrator["run_options"]),
    )
    (folder / "run").mkdir()
    record(folder / "run/bag", {"/run": [(0, make("std_msgs/String", info.to_json()))]})
    return str(folder / "run")


def test_a_real_arm_keeps_its_devices_unless_they_are_given_anew(tmp_path):
    run = begin(tmp_path, rig="paddle", tracker="manual")
    assert box_graph.describe(Settings(resume=run)).rig.hardware.port == str(tmp_path / "port")
    anew = Settings(resume=run, port=str(tmp_path / "other"), overrides=("hardware.baud=115200",))
    resumed = box_graph.describe(anew)
    assert (resumed.rig.hardware.port, resumed.rig.hardware.baud) == (anew.port, 115200)
    assert {"driver", "tape"} <= resumed.nodes.keys()


def test_the_rig_is_the_stored_one_and_its_edited_file_is_refused(tmp_path):
    document, file = documents.load(rig_file.locate("paddle")), tmp_path / "rig.yaml"
    urdf = tmp_path / "mine.urdf"
    urdf.write_text((ROOT / "urdf/paddle.urdf").read_text())
    document["arm"]["urdf"] = urdf.name
    file.write_text(documents.dump(document))
    run, before = begin(tmp_path, rig=str(file)), Rig.load(file)
    document["targets"]["tolerance"] = 0.08
    file.write_text(documents.dump(document))
    with pytest.raises(InputError, match=r"'rig' has 'targets\.tolerance' as 0\.08"):
        box_graph.describe(Settings(resume=run, rig=str(file)))
    urdf.unlink()
    resumed = box_graph.describe(Settings(resume=run)).rig
    assert (resumed.targets, resumed.urdf) == (before.targets, before.urdf)


def test_a_class_that_was_edited_is_refused(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "steady_policy.py").write_text(POLICY)
    run = begin(tmp_path, rig="paddle", policy="steady_policy:Steady")
    assert (
        box_graph.describe(Settings(resume=run)).nodes["policy"]["policy"] == "steady_policy:Steady"
    )
    (tmp_path / "steady_policy.py").write_text(POLICY.replace("1.5", "1.6"))
    with pytest.raises(InputError, match="has been edited"):
        box_graph.describe(Settings(resume=run))
