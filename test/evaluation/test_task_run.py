"""The folder of a run of the user's own task, as the commands read it and resume it."""

import shutil

import pytest
from support import altered, bags
from support.commands import in_process
from support.task_runs import write_part

from simreal_ros import InputError, validate
from simreal_ros.data import sources
from simreal_ros.data.bag.reader import BagReader
from simreal_ros.data.run_folder import RunFolder
from simreal_ros.evaluation import task_run
from simreal_ros.evaluation.gate import Gate
from simreal_ros.ros.bringup import task_graph
from simreal_ros.ros.bringup.task_graph import TaskOptions


@pytest.fixture
def run(tmp_path):
    """Killed in its 11th trial, then before any trial, and then in its 31st."""
    folder = tmp_path / "grasps"
    for results, first in (("s" * 10 + "?", 1), ("", 12), ("f" + "s" * 18 + "?", 12)):
        write_part(folder, results, first, gate=0.8, policy="v1", topics="/joint_states")
    return folder


@pytest.mark.parametrize(
    ("text", "result", "note"),
    [
        ("7-ab success", "success", ""),
        (" 7-ab  True\n", "success", ""),
        ("7-ab False", "failure", ""),
        ("7-ab success no slip", "success", "no slip"),
        ("7-ab success: 0.19 m high", "success", "0.19 m high"),
        ("7-ab failure: no grasp", "failure", "no grasp"),
        ("7-ab FAILURE: it\x1b[2J\nslipped", "failure", "it [2J slipped"),
        ("7-ab unmeasured " + "x" * 10**6, "unmeasured", "x" * 200),
    ],
    ids=range(8),
)
def test_a_result_is_a_ticket_a_word_and_a_note(text, result, note):
    assert task_run.read_answer(text) == ("7-ab", result, note)


@pytest.mark.parametrize(
    "text",
    [
        *("", "success", "7-ab", "7-ab 0", "7-ab 1", "7-ab no success", "7-ab success: False"),
        *("7-ab success: False, block at 0.02 m", "7-ab success False it fell", "7-ab success 0.0"),
        *("7-ab success: None", "7-ab success: tensor(False)", "7-ab success = [False]"),
        *("7-ab success: np.False_", "7-ab success: 0 it fell", "7-ab success: no, it fell"),
        *("7-ab success failed", "7-ab success: tensor([0.])"),
    ],
)
def test_a_result_that_could_be_read_in_two_ways_is_refused(text):
    with pytest.raises(InputError, match="is no result"):
        task_run.read_answer(text)


@pytest.mark.parametrize("inner", [".", "bag", "part_3", "bag/metadata.yaml", "bag/bag_0.mcap"])
def test_a_trial_under_way_at_a_kill_counts_against_a_pass(run, capsys, inner):
    found = in_process(capsys, "gate", run / inner, "--require", 0.8, status=3)
    assert (found["trials"], found["successes"], found["unmeasured"]) == (31, 28, 2)
    assert Gate(0.8, 29, 28).summary()["low"] > found["low"]
    assert found["notes"][0] == "the run was resumed after trial 11"


@pytest.mark.parametrize(
    "damage",
    [
        lambda run: (run / "bag/bag_0.mcap").unlink(),
        lambda run: (run / "part_3/bag/bag_0.mcap").unlink(),
        lambda run: shutil.copytree(run / "part_3", run / "part_4"),
        lambda run: (shutil.rmtree(run / "bag"), (run / "bag").mkdir()),
        lambda run: (file := run / "part_3/bag/bag_0.mcap").write_bytes(file.read_bytes()[:3000]),
    ],
)
def test_a_run_that_has_lost_or_doubled_trials_is_refused(run, capsys, damage):
    damage(run)
    error = in_process(capsys, "gate", run, status=2)["error"]
    assert "may flatter the policy" in error or "is missing" in error


def test_a_run_counts_once_and_only_with_its_own_policy(run, tmp_path, capsys):
    copy = shutil.copytree(run, tmp_path / "copy")
    assert "not one sequence" in in_process(capsys, "gate", run, copy, status=2)["error"]
    write_part(tmp_path / "other", "s" * 30, policy="v2")
    assert "v1 and v2" in in_process(capsys, "gate", run, tmp_path / "other", status=2)["error"]
    write_part(tmp_path / "more", "s" * 30, policy="v1")
    assert in_process(capsys, "gate", run, tmp_path / "more", "--require", 0.8)["trials"] == 61


def test_runs_are_compared(run, tmp_path, capsys):
    write_part(tmp_path / "worse", "fsffsfsff" * 4)
    found = in_process(capsys, "compare", run, tmp_path / "worse")
    assert found["winner"] == str(run)
    assert sorted(entry["unmeasured"] for entry in found["entries"]) == [0, 2]


def test_a_newer_format_is_refused(tmp_path, capsys):
    write_part(tmp_path / "run", "s", version=2)
    assert "update simreal_ros" in in_process(capsys, "gate", tmp_path / "run", status=2)["error"]


def test_the_report_has_the_runs_requirement_and_keeps_notes_as_text(tmp_path, capsys):
    write_part(tmp_path / "run", "ssf?", note="<img src=x>", gate=0.7)
    in_process(capsys, "report", tmp_path / "run", "--out", tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text()
    assert "Inconclusive at 70%" in page
    assert "&lt;img src=x&gt;" in page
    assert "while it was under way" in page


def test_a_resumed_run_keeps_its_options_and_its_count(run):
    graph = task_graph.describe(TaskOptions(resume=str(run), topics=("imu",), gate=0.8), False)
    trials, recorder = graph.nodes["trials"], graph.nodes["recorder"]
    assert (trials["gate"], trials["timeout"], trials["trials"]) == (0.8, 9.0, 100)
    assert trials["earlier"] == "s" * 10 + "uf" + "s" * 18 + "u"
    assert (recorder["topics"], recorder["policy"]) == (["/joint_states", "/imu"], "v1")
    assert graph.folder.path == run / "part_4"


@pytest.mark.parametrize(
    ("given", "error"),
    [
        ({"gate": 0.5}, "'gate' is 0.8, and cannot become 0.5"),
        ({"timeout": 99.0}, "'timeout' is 9.0"),
        ({"policy": "v2"}, "'policy' is v1"),
        ({"namespace": "left"}, "'namespace' is /"),
        ({"trials": 31}, "has made 31 trials"),
        ({"out": "elsewhere"}, "takes no 'out'"),
        ({"topics": ("a,b",)}, "not the name of a topic"),
    ],
)
def test_a_resume_cannot_change_the_experiment(run, given, error):
    with pytest.raises(InputError, match=error):
        task_graph.describe(TaskOptions(resume=str(run), **given), False)


def test_neither_a_failed_gate_nor_a_live_run_is_resumed(run, tmp_path):
    write_part(tmp_path / "failed", "f" * 9, gate=0.8)
    with pytest.raises(InputError, match="has its verdict, a fail"):
        task_graph.describe(TaskOptions(resume=str(tmp_path / "failed")), False)
    with RunFolder(run).lock(), pytest.raises(InputError, match="still going on"):
        task_graph.describe(TaskOptions(resume=str(run)), False)


def test_a_default_folder_names_its_namespace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    graph = task_graph.describe(TaskOptions(namespace="/cell/left"), False)
    assert graph.folder.path.name.endswith("_cell-left")


def test_two_continuations_of_one_run_are_not_joined(run, tmp_path, capsys):
    copy = shutil.copytree(run, tmp_path / "other/grasps")
    for folder, part in ((run, "here"), (copy, "there")):
        write_part(folder, "sss", 32, policy="v1", part=part)
    assert "not one sequence" in in_process(capsys, "gate", run, copy, status=2)["error"]


def test_a_run_is_not_resumed_in_another_domain_by_accident(tmp_path, monkeypatch):
    run = str(write_part(tmp_path / "run", "s", domain=7).path)
    monkeypatch.delenv("ROS_DOMAIN_ID", raising=False)
    with pytest.raises(InputError, match=r"ROS domain 7, .* --domain 7"):
        task_graph.describe(TaskOptions(resume=run), False)
    assert task_graph.describe(TaskOptions(resume=run, domain=8), False)
    monkeypatch.setenv("ROS_DOMAIN_ID", "7")
    assert task_graph.describe(TaskOptions(resume=run), False)


def test_every_part_of_a_resumed_run_is_read_as_a_recording(tmp_path):
    run = tmp_path / "run"
    for first, start, count in ((1, 0, 50), (2, 60, 0), (3, 90, 70)):
        times = [start + 0.02 * step for step in range(count)]
        write_part(run, "s", first, joints=[(t, bags.joint_state(t, elbow=t / 99)) for t in times])
    (run / "part_4/bag").mkdir(parents=True)
    whole, part = sources.read(run), sources.read(run / "part_3")
    assert [len(one.joints["elbow"].position.times) for one in whole.trials] == [50, 70]
    assert len(part.trials) == 1
    assert "one of the 4 parts" in " ".join(part.notes)
    (model := tmp_path / "arm.urdf").write_text(altered.SERVO_URDF)
    assert "part 2 holds no poses" in " ".join(validate(model, run, engine="mujoco").notes)


@pytest.mark.parametrize("form", [("sqlite3", None), ("mcap", "file")])
def test_a_converted_bag_has_the_same_trials(tmp_path, capsys, form):
    topics = {}
    for at, one in enumerate(BagReader(write_part(tmp_path / "run", "ssf?").bag).messages()):
        message = bags.STORE.deserialize_cdr(one.data, "diagnostic_msgs/msg/DiagnosticArray")
        topics.setdefault(one.topic, []).append((at, message))
    converted = bags.record(tmp_path / "converted", topics, *form)
    found = in_process(capsys, "gate", converted, "--require", 0.5, status=3)
    assert (found["trials"], found["successes"], found["unmeasured"]) == (4, 2, 1)
