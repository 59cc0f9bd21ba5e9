"""Messages from elsewhere on the topics by which a run takes its turns."""

import json
from subprocess import PIPE

import pytest
from std_msgs.msg import String
from support.commands import SIMREAL

from simreal_ros.data.recording import Selection
from simreal_ros.pushing.measurement import source
from simreal_ros.pushing.records.push import TrialRequest
from simreal_ros.pushing.records.recordings import read_recording
from simreal_ros.ros.support import messages, topics


@pytest.mark.slow
def test_a_run_survives_strays_on_run_and_reset(probe, network, spawn, tmp_path):
    options = ["--trials", 5, "--rate", 5, "--seed", 0, "--domain", network, "--out", tmp_path]
    # Latched before the run starts, and then sent at every turn.
    resets = probe.node.create_publisher(topics.RESET.type, "reset", topics.RESET.qos())
    runs = probe.node.create_publisher(String, "run", topics.RUN.qos())
    resets.publish(messages.from_record(TrialRequest(999), 0))
    runs.publish(String(data="hello"))
    run = spawn([*SIMREAL, "run", *options, "--no-report", "--json"], stdout=PIPE, stderr=PIPE)

    def interfere(ready):
        trial = messages.to_record(TrialRequest, ready).trial
        for request in (TrialRequest(trial + 1), TrialRequest(trial, step=2), TrialRequest(999)):
            resets.publish(messages.from_record(request, 0))
        runs.publish(String(data='{"format": 1}'))

    probe.node.create_subscription(topics.READY.type, "ready", interfere, topics.READY.qos())
    probe.wait(lambda: run.poll() is not None, timeout=120)
    printed, errors = run.communicate()
    assert run.returncode == 0, errors
    pushes = json.loads(printed)["pushes"]
    assert [(push["trial"], push["outcome"]) for push in pushes] == [
        (trial, "stopped") for trial in range(1, 6)
    ]
    for trial in read_recording(tmp_path).trials:
        swing = trial.joints["swing"]
        assert swing.position.values == pytest.approx(swing.command.values, abs=0.02)
    assert "trial 999 is not from this run's orchestrator" in errors
    assert "is not a description of a run" in errors


@pytest.mark.slow
def test_strays_that_are_not_latched_cost_the_bag_nothing(probe, network, spawn, tmp_path):
    options = ["--rig", "paddle", "--trials", 2, "--domain", network, "--out", tmp_path]
    resets = probe.node.create_publisher(topics.RESET.type, "reset", 10)
    runs = probe.node.create_publisher(String, "run", 10)
    run = spawn([*SIMREAL, "run", *options, "--no-report"], stdout=PIPE, stderr=PIPE)

    def interfere():
        resets.publish(messages.from_record(TrialRequest(999), 0))
        runs.publish(String(data="hello"))

    probe.node.create_timer(0.2, interfere)
    probe.wait(lambda: run.poll() is not None, timeout=120)
    assert run.returncode == 0, run.communicate()[1]
    assert source.read(tmp_path, None, Selection()).info.rig.name == "paddle"
