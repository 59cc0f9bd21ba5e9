"""A gate that is paused, killed twice and resumed twice, in real processes; and what it leaves."""

import json
import shutil
import signal
import subprocess
import time
from contextlib import closing, contextmanager, suppress
from types import SimpleNamespace

import numpy as np
import psutil
import pytest
from std_srvs.srv import Trigger
from support import ROOT
from support.commands import SIMREAL, all_end, in_process, nodes_of, read_trials, simreal
from support.ros_probe import Probe

from simreal_ros import Estimate, InputError
from simreal_ros.data import key_values
from simreal_ros.data.bag.reader import BagReader
from simreal_ros.data.bag.writer import BagTopic, BagWriter
from simreal_ros.evaluation.gate import Gate
from simreal_ros.pushing import rig_file, task
from simreal_ros.pushing.measurement import source
from simreal_ros.pushing.policies import catalog
from simreal_ros.pushing.records.recordings import read_recording
from simreal_ros.pushing.worlds.world import World
from simreal_ros.ros.bringup import box_graph, isolation, ros2_launch
from simreal_ros.ros.bringup.settings import Settings

WORLD = ("world.friction=0.4375", "world.friction_scatter=0.002", "world.sensor_noise=0.001")
GATE = ("--gate", 0.9, "--seed", 7, *(part for change in WORLD for part in ("--set", change)))
PATIENT = ("--peer-timeout", 120)


@contextmanager
def killed_afterwards(*arguments):
    """A run, all of whose processes get `kill -9`. ``shown`` then has its trials' lines."""
    command = [*SIMREAL, "run", *map(str, (*arguments, *PATIENT, "--rate", 12))]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        process.shown = []
        try:
            yield process
        finally:
            process.send_signal(signal.SIGSTOP)  # or it would stop its nodes in good order
            nodes = list(nodes_of(process).values())
            for one in (*nodes, process):
                with suppress(psutil.NoSuchProcess):
                    one.kill()
            assert all_end(nodes)
        process.shown += [line for line in process.stdout if line.startswith("trial")]


def orchestrators_reports(probe):
    reports = (status for status in probe.statuses if status.name == "/trials")
    return [key_values.nest((item.key, item.value) for item in one.values) for one in reports]


def pause_for_a_while(probe):
    """The answers to a pause and a resume, and the reports in between."""
    probe.meet("trials")
    answers = [probe.call(Trigger, "run/pause")]
    probe.wait(lambda: orchestrators_reports(probe)[-1]["paused"] == "paused")
    until = time.monotonic() + 1.2  # several trials' time, and a report's
    first = len(orchestrators_reports(probe))
    probe.wait(lambda: time.monotonic() > until and len(orchestrators_reports(probe)) > first)
    reports = [report for report in orchestrators_reports(probe) if report["paused"] != "no"]
    return [*answers, probe.call(Trigger, "run/resume")], reports


def files_of(folder):
    return {f.relative_to(folder): f.read_bytes() for f in folder.rglob("*") if f.is_file()}


@pytest.fixture(scope="module")
def story(tmp_path_factory):
    """``once`` and ``twice`` are copies of the run after each kill, and ``run`` is it finished."""
    top = tmp_path_factory.mktemp("resume")
    seen = SimpleNamespace(once=top / "once", twice=top / "twice", run=top / "moved: été")
    rig, run = shutil.copy(rig_file.locate("gym"), top / "mine.yaml"), top / "run"
    with isolation.private_network() as network:
        domain = int(network["ROS_DOMAIN_ID"])
        with killed_afterwards(*GATE, "--rig", rig, "--out", run, "--domain", domain) as first:
            with closing(Probe(domain)) as probe:
                first.shown += read_trials(first, 2)
                seen.answers, seen.reports = pause_for_a_while(probe)
            seen.meanwhile = refusal(resume=str(run))
            first.shown += read_trials(first, 11)
    shutil.copytree(run, seen.once)
    rig.unlink()
    with killed_afterwards("--resume", run) as second:
        second.shown += read_trials(second, 3)
    shutil.copytree(run, seen.twice)
    for part in (run, run / "part_2"):  # as after Ctrl-C: a kill leaves no report
        (part / "report.html").write_text("Inconclusive")
    run.rename(seen.run)
    seen.shown = first.shown + second.shown
    seen.result = simreal("run", "--resume", seen.run, *PATIENT)
    return seen


@pytest.fixture
def killed(story, tmp_path):
    return shutil.copytree(story.once, tmp_path / "run")


def refusal(**options):
    with pytest.raises(InputError) as caught:
        box_graph.describe(Settings(**options))
    return str(caught.value)


def test_a_pause_ends_the_trial_under_way_and_begins_no_other(story):
    pausing = [report for report in story.reports if report["paused"] == "pausing"]
    paused = story.reports[len(pausing) :]
    trial = pausing[0]["trial"]
    assert [(answer.success, answer.message) for answer in story.answers] == [
        (True, f"pausing once trial {trial} is over"),
        (True, "the run goes on"),
    ]
    assert len(paused) > 1
    assert {(r["paused"], r["trials"], r.get("trial")) for r in paused} == {("paused", trial, None)}
    gate = paused[0]["gate"]
    assert (paused[0]["planned"], gate["require"], gate["verdict"]) == (1000, 0.9, "inconclusive")
    assert gate["trials"] == max(trial - 10, 0)


def test_a_killed_gate_counts_every_finished_trial_once(story, capsys):
    pushes, gate = story.result["pushes"], story.result["gate"]
    assert [push["trial"] for push in pushes] == list(range(1, len(pushes) + 1))
    assert [push["frozen"] for push in pushes] == [False] * 10 + [True] * (len(pushes) - 10)
    for line in story.shown:
        assert f"slid {pushes[int(line.split()[1]) - 1]['distance']:.3f} m" in line
    assert (gate["verdict"], gate["trials"]) == ("pass", len(pushes) - 10)
    # The live gate knew the earlier trials: it stopped at the first at which it could.
    assert gate["successes"] == gate["trials"] == Gate(0.9).more_trials(1.0)
    for name in (story.run, story.run / "part_2", story.result["bag"]):
        assert in_process(capsys, "gate", name, "--require", 0.9).items() >= gate.items()


def test_nothing_that_was_stored_has_changed(story):
    assert files_of(story.run).items() > files_of(story.twice).items()
    assert files_of(story.twice).items() > files_of(story.once).items()


def test_each_report_of_a_resumed_run_has_its_pass_and_a_command_that_works(
    story, capsys, tmp_path
):
    (page,) = {file.read_text() for file in story.run.rglob("report.html")}
    assert "Pass: above 90%" in page
    in_process(capsys, "report", story.run, "--require", 0.99, "--out", tmp_path / "r.html")
    assert "--resume" not in page + (tmp_path / "r.html").read_text()


def test_a_gate_without_a_requirement_names_the_runs_own(story, capsys):
    assert "--require 0.9" in in_process(capsys, "gate", story.run, status=3)["notes"][-1]


def test_the_policy_the_calibration_and_the_targets_go_on(story, rig):
    aimed, rng = story.result["pushes"][10:], np.random.default_rng(7)
    targets = [task.draw_target(rig, rng).x for _ in story.result["pushes"]]
    assert [push["target"] for push in aimed] == targets[10:]
    frozen = catalog.make(str(story.run), rig)
    assert frozen.estimate.pushes == 10
    assert [push["speed"] for push in aimed] == pytest.approx(frozen.speed_for(targets[10:]), 1e-9)
    live = Estimate.load(story.run)
    assert (live.pushes, live.friction.mean) == (len(targets), pytest.approx(0.4375, abs=0.003))
    assert live.summary() == story.result["estimate"]
    assert [trial.name for trial in read_recording(story.run).trials] == list(
        range(1, len(targets) + 1)
    )
    report = (story.run / "part_3" / "report.html").read_text()
    assert f"{len(aimed)} of {len(aimed)}" in report


def test_each_part_has_noise_of_its_own_and_only_the_simulator_knows_the_world(story):
    once, again, twice = (
        box_graph.describe(Settings(resume=str(run)))
        for run in (story.once, story.once, story.twice)
    )
    seeds = [one.nodes["simulator"]["seed"] for one in (once, again, twice)]
    assert seeds[0] == seeds[1]
    assert len({7, *seeds}) == 3
    assert World.load(once.nodes["simulator"]["rig"]) == World.load("gym", WORLD)
    assert "0.4375" not in json.dumps(once.nodes) + source.read(story.run).info.to_json()


def test_no_part_can_be_left_out_or_counted_twice(story, tmp_path, capsys):
    def error(*paths):
        return in_process(capsys, "gate", *paths, status=2)["error"]

    assert "the same trials" in error(story.run, story.run / "part_3")
    assert "the same trials" in error(story.once, story.twice)
    run = shutil.copytree(story.run, tmp_path / "run")
    alone = (run / "part_2").rename(tmp_path / "alone")
    assert "only with all of its parts" in error(alone)
    assert "only with all of its parts" in error(run)
    assert "only with all of its parts" in refusal(resume=str(run))
    assert "recorded before it" in str(in_process(capsys, "calibrate", run)["notes"])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--backend mujoco", "'backend' is mujoco, and the run's is builtin"),
        ("--gate 0.5", "'gate' is 0.5, and the run's is 0.9"),
        ("--seed 0", "'seed' is 0, and the run's is 7"),
        ("--practice 0", "'practice' is 0, and the run's is 10"),
        ("--policy two_push", "'policy' is two_push, and the run began with calibrated"),
        ("--rig paddle", "'rig' is paddle, and the run's is gym"),
        ("--set targets.tolerance=0.2", "'targets.tolerance' 0.2, and the run has 0.05"),
        ("--set world.drag=1", "'world.drag' 1, and the run has 0.0"),
        (f"--calibration {ROOT}/test/released/0.2.0/two_push", "'calibration' is"),
        ("--out elsewhere", "'out' names another folder"),
    ],
)
def test_an_option_that_contradicts_the_run_is_named(story, capsys, arguments, message):
    answer = in_process(capsys, "run", "--resume", story.once, *arguments.split(), status=2)
    assert message in answer["error"]
    assert not (story.once / "part_2").exists()


def test_launch_resumes_with_the_runs_own_options_and_another_machines(story):
    given = {"resume": str(story.once), "gate": "0.9", "rig": "gym", "set": " ".join(WORLD)}
    given |= {"out": str(story.once), "rate": "2", "namespace": "left"}
    settings, _ = ros2_launch.read_arguments(given, included=True)
    resumed = box_graph.describe(settings)
    assert (resumed.folder.path, resumed.namespace) == (story.once / "part_2", "/left")
    assert (resumed.nodes["simulator"]["rate"], resumed.nodes["trials"]["trials"]) == (2, 1000)
    assert "'robots'" in refusal(resume=str(story.once), robots="2")


def test_what_cannot_be_resumed_says_why(story, tmp_path):
    assert "is still going on" in story.meanwhile
    assert "has finished" in refusal(resume=str(story.run))
    assert "did not record its options" in refusal(resume=str(ROOT / "test/released/0.2.0/run"))
    assert "holds no pushes" in refusal(resume=str(ROOT / "test/released/0.2.0/sweeps"))
    assert "not a run's folder" in refusal(resume=str(tmp_path / "nothing"))
    (tmp_path / "bag").mkdir()
    assert "cannot be resumed" in refusal(resume=str(tmp_path))


def test_a_torn_bag_goes_on_after_its_last_whole_trial(killed):
    file, whole = killed / "bag" / "bag_0.mcap", len(source.read(killed).pushes)
    data = file.read_bytes()
    file.write_bytes(data[: len(data) * 3 // 4])
    left = len(source.read(killed).pushes)
    (killed / "part_2" / "bag").mkdir(parents=True)  # of a resume that was killed as it started
    resumed = box_graph.describe(Settings(resume=str(killed)))
    assert 0 < left < whole
    assert resumed.notes[-1].endswith(f"goes on with trial {left + 1}")
    assert "read as far as it goes" in resumed.notes[0]
    assert resumed.folder.path.name == "part_3"


def test_a_run_that_was_killed_before_its_first_trial_begins_as_it_would_have(killed):
    file = killed / "bag" / "bag_0.mcap"
    records = list(BagReader(killed).messages(lambda channel: channel.topic in ("/run", "/world")))
    shutil.rmtree(killed)
    file.parent.mkdir(parents=True)
    writer = BagWriter(
        file.parent, [BagTopic(m.topic, m.channel.type, m.channel.definition) for m in records]
    )
    for message in records:
        writer.write(message.topic, message.time_ns, message.data)
    writer.close()
    resumed = box_graph.describe(Settings(resume=str(killed)))
    assert resumed.notes[-1].endswith("goes on with trial 1")
    assert (resumed.nodes["simulator"]["seed"], resumed.nodes["policy"]["practice"]) == (7, 10)
