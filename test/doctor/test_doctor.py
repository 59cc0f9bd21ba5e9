import pytest
from support.commands import in_process, node_command


def failures(capsys, *arguments):
    result = in_process(capsys, "doctor", *arguments, status=1)
    failed = {check["check"]: check for check in result["checks"] if check["status"] == "fail"}
    assert all(check["fix"] for check in failed.values())
    return failed


def test_without_an_arm_only_the_software_matters(capsys):
    result = in_process(capsys, "doctor")
    assert result["ok"]
    assert {"ros", "gazebo", "port"} <= {check["check"] for check in result["checks"]}


def test_a_servo_at_another_baud_rate_is_found(make_desk, capsys):
    desk = make_desk("paddle")
    desk.port.baud = 1_000_000
    failed = failures(capsys, "--rig", "paddle", "--port", desk.port.path, "--tracker", "manual")
    assert "--set hardware.baud=1000000" in failed["servo 1"]["fix"]


def test_a_missing_port_camera_and_calibration_each_get_their_fix(tmp_path, capsys, monkeypatch):
    monkeypatch.setenv("HF_LEROBOT_CALIBRATION", str(tmp_path))
    failed = failures(
        capsys, "--rig", "so101", "--port", tmp_path / "a", "--camera", tmp_path / "b"
    )
    assert "is the cable unplugged" in failed["port"]["fix"]
    assert "lerobot-calibrate" in failed["calibration"]["fix"]
    assert "does not exist" in failed["camera"]["detail"]


@pytest.mark.parametrize("running", [True, False])
def test_a_ros_camera_is_looked_through(probe, spawn, capsys, running):
    if running:
        spawn(node_command("simulator", rig="paddle", camera="true"))
        probe.wait_for_status("/simulator", "simulating")
    failed = failures(capsys, "--rig", "paddle")
    assert set(failed) == ({"port"} if running else {"port", "camera"})
