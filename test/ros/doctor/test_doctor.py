import os

import pytest
from support.commands import in_process, node_command
from support.webcam import Webcam

from simreal_ros import Rig
from simreal_ros.ros.doctor import camera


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


def usb_checks(*settings):
    rig = Rig.load("paddle", [f"camera.device={os.devnull}", *settings])
    return {check.check: check for check in camera.check_camera(rig, "")}


def test_a_usb_camera_is_timed_and_its_exposure_read_back(monkeypatch):
    Webcam(monkeypatch, shortest=50)
    checks = usb_checks("camera.exposure=0.001")
    assert (checks["exposure"].status, checks["markers"].status) == ("fail", "ok")
    assert "5.0 ms smears the marker by 1.6" in checks["blur"].detail
    assert "before they arrive" in checks["stamp age"].detail
    assert "a second" in checks["frame rate"].detail


def test_usb_cams_sample_calibration_is_noticed_in_a_file(monkeypatch, data):
    Webcam(monkeypatch)
    checks = usb_checks(f"camera.info={data / 'camera_info/usb_cam.yaml'}")
    assert (checks["lens"].status, checks["markers"].status) == ("fail", "ok")
    assert "sample calibration" in checks["lens"].detail


def test_a_controller_that_is_not_there_is_named(network, capsys):
    failed = failures(capsys, "--backend", "ros2_control", "--tracker", "external")
    assert "nothing listens on joint_trajectory_controller/" in failed["controller"]["fix"]
