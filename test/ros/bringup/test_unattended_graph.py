"""`--reset arm` as processes, and what is refused before any starts."""

from subprocess import PIPE

import pytest
from std_srvs.srv import Trigger
from support.commands import SIMREAL, in_process, simreal
from support.desk import NEAR_HOME
from support.operator import Operator

from simreal_ros import InputError
from simreal_ros.drivers.operator import KEEPS_MOVING
from simreal_ros.pushing.records import unattended
from simreal_ros.pushing.records.push import Push, PushOutcome
from simreal_ros.pushing.records.recordings import read_recording
from simreal_ros.ros.bringup import box_graph
from simreal_ros.ros.bringup.settings import Settings
from simreal_ros.ros.support import messages, topics

UNATTENDED = ["--rig", "so101", "--reset", "arm", "--seed", 1, "--peer-timeout", 120]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"backend": "builtin"}, "simulate it with mujoco or gazebo"),
        ({"backend": "mujoco", "rig": "paddle"}, "'paddle' cannot push the box"),
        ({"backend": "emulator", "tracker": "manual"}, "a tape measure"),
        ({"backend": "emulator", "policy": "teleop"}, "teleop needs 'reset: hand'"),
        ({"backend": "ros2_control", "tracker": "learned"}, "in spite of a hand"),
        ({"backend": "ros2_control"}, "is not aligned"),
    ],
)
def test_what_cannot_fetch_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        box_graph.describe(Settings(**{"rig": "so101", "reset": "arm", "record": False} | options))


@pytest.mark.slow
def test_a_run_counts_its_fetches_and_no_reader_takes_one_for_a_slide(tmp_path, capsys):
    result = simreal("run", "--backend", "mujoco", *UNATTENDED, "--trials", 2, "--out", tmp_path)
    assert (result["unattended"]["fetches"], result["unattended"]["calls"]) == (2, [])
    assert unattended.read(tmp_path).fetches[1].pushes
    assert in_process(capsys, "table", tmp_path, "--out", tmp_path / "pushes.csv")["rows"] == 2
    trials = read_recording(tmp_path).trials  # as `identify` and `validate` read them
    for trial, push in zip(trials, result["pushes"], strict=True):
        (box,) = trial.bodies.values()
        first, *_, last = box.positions[:, 0]
        assert (first, last) == pytest.approx((0, push["distance"]), abs=0.01)


@pytest.mark.realtime
def test_the_emulator_runs_by_itself_until_a_call_or_a_pause(probe, network, spawn, tmp_path):
    options = ["--set", "world.operator=false", "--set", NEAR_HOME["so101"], "--domain", network]
    command = [*SIMREAL, "run", "--backend", "emulator", *UNATTENDED, *options, "--out", tmp_path]
    spawn(command, stdin=PIPE)
    operator, prompts = Operator(probe), probe.collect(topics.PROMPT)
    mishaps = probe.publisher(topics.MISHAP)
    for service in ("run/pause", "run/resume"):
        probe.client(Trigger, service)
    probe.meet("/emulator", "/tracker")
    operator.home()
    probe.wait(lambda: KEEPS_MOVING in prompts[-1].data)
    operator.insist("go")
    probe.wait(lambda: len(operator.pushes) == 2, timeout=90)

    operator.wait("fetching")
    mishaps.publish(topics.MISHAP.type(data="freeze"))
    probe.wait_for_status("/driver", "OPERATOR NEEDED", alarmed=True)
    operator.wait("waiting")
    probe.wait(lambda: any("out of sight" in prompt.data for prompt in prompts))
    assert not probe.call(Trigger, "arm/go").success
    assert len(operator.pushes) == 2

    mishaps.publish(topics.MISHAP.type(data="mend"))
    operator.insist("go")
    operator.wait("fetching")
    assert probe.call(Trigger, "run/pause").message.startswith("pausing")
    probe.wait_for_status("/trials", "paused")
    assert "the run is paused" in probe.call(Trigger, "arm/go").message
    probe.call(Trigger, "run/resume")
    probe.wait(lambda: prompts[-1].data.startswith("Trial 3") and KEEPS_MOVING in prompts[-1].data)
    assert len(operator.pushes) == 2
    pushes = [messages.to_record(Push, message) for message in operator.pushes]
    # On a busy machine a swing may falter, which the guard then voids.
    slides = [push for push in pushes if push.outcome is not PushOutcome.ABORTED]
    assert slides
    assert all(abs(push.miss) < 0.06 for push in slides)
