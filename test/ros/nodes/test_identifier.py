"""The identifier node, on real topics."""

import json
import signal
import subprocess

import pytest
from support import working_arms
from support.commands import SIMREAL, simreal
from support.ros_probe import Probe
from support.working_arms import Shift

from simreal_ros import Correction
from simreal_ros.data import key_values
from simreal_ros.ros.bringup import isolation
from simreal_ros.ros.support import topics


def test_a_live_watch_names_a_payload_as_its_own_bag_does(tmp_path):
    """The robot works in real time, at a quarter of its rate, in a namespace."""
    shift = Shift("ur5e", 8, [(12, "payload", 1.5)])
    (model := tmp_path / "arm.xml").write_text(shift.xml)
    log, out = shift.log(24), tmp_path / "out"
    line = [*SIMREAL, "watch", model, "--out", out, "--namespace", "cell", "--json", "--dashboard"]
    with (
        isolation.private_network() as environment,
        subprocess.Popen(
            line, env=environment, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
        ) as command,
    ):
        probe = Probe(int(environment["ROS_DOMAIN_ID"]))
        try:
            probe.wait_for_status("identifier", "no joint states", alarmed=True)
            robot = working_arms.Publisher(probe.node, shift, "/cell")
            probe.wait(lambda: all(one.get_subscription_count() for one in robot.publishers))
            robot.play(log, stride=4)
            status = probe.wait_for_status("identifier", "a payload of", alarmed=True)
            latched = probe.collect(topics.PARAMETERS, "/cell/")
            whole, *parameters = probe.wait(lambda: latched)[0].status
            published = dict(
                probe.node.get_publisher_names_and_types_by_node("identifier", "/cell")
            )
        finally:
            probe.close()
            command.send_signal(signal.SIGINT)
        printed, logged = command.communicate(timeout=60)
    assert command.returncode == 0, logged
    assert "Live page: http://127.0.0.1" in logged
    assert set(published) <= {
        "/diagnostics",
        "/cell/identifier/parameters",
        "/rosout",
        "/parameter_events",
    }
    assert (
        0 < key_values.nest((one.key, one.value) for one in status.values)["gap"]["joints"] < 0.01
    )
    (change,) = json.loads(printed)["changes"]
    assert {one.key: one.value for one in whole.values}["file"] == change["model"]
    mass = key_values.nest((one.key, one.value) for one in parameters[0].values)
    assert parameters[0].name == "wrist_3_link.payload"
    assert mass["low"] < 1.5 < mass["high"]
    assert Correction.load(out / "change_1").values[parameters[0].name] == mass["mean"]
    (again,) = simreal("watch", model, change["bag"])["changes"]
    assert again["parameters"][0]["mean"] == pytest.approx(mass["mean"], abs=0.03)
