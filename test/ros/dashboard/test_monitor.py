import json
from dataclasses import replace

import numpy as np
import pytest

from simreal_ros import Calibrator, InputError, Rig
from simreal_ros.drivers.operator import Command, OperatorRules
from simreal_ros.evaluation.conclusion import Conclusion
from simreal_ros.evaluation.gate import Gate
from simreal_ros.pushing.records.push import Execution, Push, PushOutcome, Strike, TrialRequest
from simreal_ros.pushing.task import PlanarPose, Target
from simreal_ros.ros.dashboard import guidance, solids
from simreal_ros.ros.dashboard.box_monitor import BoxMonitor
from simreal_ros.ros.dashboard.server import Feed
from simreal_ros.ros.dashboard.status import NodeHealth

ORCHESTRATOR = NodeHealth("trials", "ok", "at trial 1")


@pytest.fixture
def monitor(rig):
    monitor = BoxMonitor(rig, OperatorRules(), ["trials", "driver"])
    monitor.see_arm("waiting", 10.0)
    monitor.tick(10.0, set(Command))
    return monitor


def test_a_go_counts_once_and_only_while_its_status_is_fresh(monitor):
    revision = monitor.status.revision
    for shown_at in (7.0, 99.0, float("nan")):
        with pytest.raises(InputError, match="out of date"):
            monitor.admit(Command.GO, revision, shown_at, 10.1)
    assert monitor.admit(Command.GO, revision, 10.0, 10.1) is Command.GO
    with pytest.raises(InputError, match="moved on"):
        monitor.admit(Command.GO, revision, 10.0, 10.2)


@pytest.mark.parametrize(
    "meanwhile",
    [
        lambda monitor: monitor.see_request(TrialRequest(2)),
        lambda monitor: monitor.see_arm("waiting", 10.0),
        lambda monitor: monitor.see_report(ORCHESTRATOR, {"paused": "pausing"}, 10.0),
        lambda monitor: monitor.admit(Command.STOP, -1, 0.0, 10.0),
    ],
)
def test_a_go_that_was_overtaken_starts_nothing(monitor, meanwhile):
    revision = monitor.status.revision
    meanwhile(monitor)
    with pytest.raises(InputError, match="moved on"):
        monitor.admit(Command.GO, revision, 10.0, 10.1)


def test_a_stopped_arm_takes_a_clear_and_no_go(monitor):
    monitor.see_arm("stopped", 10.0)
    with pytest.raises(InputError, match="'go' does not apply"):
        monitor.admit(Command.GO, monitor.status.revision, 10.0, 10.1)
    assert monitor.admit(Command.CLEAR, monitor.status.revision, 10.0, 10.1) is Command.CLEAR


def test_without_a_driver_stop_pauses_and_says_so(rig):
    monitor = BoxMonitor(rig, OperatorRules(), ["trials", "simulator"])
    monitor.tick(1.0, {Command.PAUSE, Command.RESUME})
    assert monitor.status.offered == {Command.PAUSE, Command.STOP}
    assert "pauses" in guidance.captions(monitor.status, monitor.STAND_INS)[Command.STOP]
    assert monitor.admit(Command.STOP, 0, 0.0, 1.0) is Command.PAUSE
    monitor.see_report(ORCHESTRATOR, {"paused": "paused"}, 1.0)
    assert monitor.status.offered == {Command.RESUME, Command.GO}
    assert monitor.admit(Command.GO, monitor.status.revision, 1.0, 1.0) is Command.RESUME


def test_a_node_that_stops_reporting_is_shown_as_silent(monitor):
    monitor.see_report(
        ORCHESTRATOR, {"gate": Gate(0.9, 12, 12).summary() | {"explanation": ""}}, 10.0
    )
    assert monitor.status.nodes[0].level == "ok"
    assert monitor.status.gate.progress == 12 / 43
    monitor.tick(14.0, set())
    assert monitor.status.nodes[0].level == "silent"


def test_a_stop_is_shown_with_its_own_target_until_the_box_is_back(monitor, rig):
    monitor.see_estimate(estimate := Calibrator(rig).estimate())
    monitor.see_strike(Strike(1, target=1.0, speed=2.0))
    monitor.see_box(PlanarPose(0.8), 10.0)
    monitor.see_target(Target(1.5))
    assert monitor.status.target.x == 1.0
    assert monitor.status.prediction.x == pytest.approx(estimate.predict(2.0).mean)
    monitor.see_box(PlanarPose(0.0), 11.0)
    assert (monitor.status.target.x, monitor.status.prediction) == (1.5, None)


@pytest.mark.parametrize(
    ("push", "words"),
    [
        (Push(1, distance=0.999, sideways=-0.08), "miss, 8.0 cm to the right"),
        (Push(1, distance=0.8, sideways=0.06), "miss, 20.0 cm short and 6.0 cm to the left"),
        (Push(1, PushOutcome.ABORTED), "void: the swing faltered"),
        (Push(2, PushOutcome.LOST), "the tracker lost the box"),
    ],
)
def test_a_miss_is_shown_with_its_cause(monitor, push, words):
    monitor.see_push(replace(push, target=1.0, success=False))
    monitor.see_execution(Execution(1, "the swing faltered"))
    assert monitor.status.last_trial == words


def test_a_simulated_arm_says_what_it_is_doing(rig):
    monitor = BoxMonitor(rig, OperatorRules(), ["trials", "simulator"])
    monitor.update(unattended=True)
    for see, record, headline in [
        (monitor.see_request, TrialRequest(1), "Fetching the box"),
        (monitor.see_ready, TrialRequest(1), "Running"),
        (monitor.see_strike, Strike(1, 1.0, 2.0), "Striking"),
        (monitor.see_push, Push(1, distance=0.5, final=False), "Running"),
        (monitor.see_request, TrialRequest(1, step=2), "Running"),
        (monitor.see_strike, Strike(1, 1.0, step=2, corrects=True), "Pushing the box"),
    ]:
        see(record)
        assert guidance.guide(monitor.status).headline == headline


def test_a_killed_driver_is_the_first_thing_that_the_last_frame_says(monitor):
    monitor.conclude(Conclusion(failure="the driver node died", warning="Support it."))
    last = ("stopped", "The run has failed", "Support it. The driver node died.")
    assert guidance.guide(monitor.status) == last
    assert not monitor.status.offered


def test_a_long_run_has_no_larger_status(monitor, rig):
    estimate, sizes = Calibrator(rig).estimate(), []
    for trial in range(1, 901):
        monitor.see_estimate(replace(estimate, pushes=trial))
        monitor.see_push(Push(trial, PushOutcome.LOST, target=1.0, success=False))
        monitor.see_prompt(f"Trial {trial}")
        if trial % 300 == 0:
            sizes.append(len(Feed(monitor).next_frame()))
    assert sizes[-1] < 1.01 * sizes[0]
    pushes = [point.x for point in monitor.status.panels[0].curve]
    assert (pushes[0], pushes[-1]) == (1, 900)
    assert max(np.diff(pushes)) < 20


def test_a_page_is_sent_only_what_has_changed(monitor):
    feed = Feed(monitor)
    assert "panels" in json.loads(feed.next_frame())["status"]
    monitor.update(trial=3)
    assert json.loads(feed.next_frame())["status"] == {"trial": 3}


@pytest.mark.parametrize("name", ["gym", "paddle", "so101", "ur5e"])
def test_the_drawn_arm_has_its_tip_where_the_chain_has(name):
    rig = Rig.load(name)
    described, angles = solids.describe(rig), np.linspace(0.2, 0.9, len(rig.chain.names))
    poses, outside = [*np.reshape(solids.frames(rig, angles), (-1, 3, 4)), np.eye(4)[:3]], []
    for solid in described["arm"]:
        pose, points = poses[solid["joint"]], np.array(solid["points"])
        tip = pose[:, :3].T @ (rig.chain.position(angles) - pose[:, 3])
        faces = solid["faces"]
        outside.append(max((tip - points[face["corners"][0]]) @ face["normal"] for face in faces))
    assert min(outside) < 0.01
    assert [len(face["corners"]) for face in described["box"]["faces"]] == [4] * 6


def test_a_link_whose_meshes_are_missing_is_drawn_as_a_rod(rig):
    text = rig.urdf
    for shape in ("box", "cylinder", "sphere"):
        text = text.replace(f"<{shape} ", '<mesh filename="missing.dae" ')
    assert [solid["joint"] for solid in solids.describe(replace(rig, urdf=text))["arm"]] == [0]
