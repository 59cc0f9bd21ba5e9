"""`simreal track` on a video such as a phone makes: compressed, shaky, and at a varying rate."""

import cv2
import pytest
from support.commands import in_process, node_command
from support.footage import FRICTION, SPEEDS

from simreal_ros import Rig
from simreal_ros.pushing import slide
from simreal_ros.pushing.worlds.camera import RenderedCamera
from simreal_ros.pushing.worlds.world import World
from simreal_ros.ros.support import topics


def test_a_video_becomes_a_table_that_calibrates(video, tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = in_process(capsys, "track", video, "--rig", "so101")
    expected = slide.distance(SPEEDS, FRICTION)
    assert [one["distance"] for one in result["slides"]] == pytest.approx(expected, abs=0.004)
    assert cv2.imread(result["picture"]).shape == (400, 640, 3)
    estimate = in_process(capsys, "calibrate", result["table"])
    assert (estimate["pushes"], estimate["friction"]["mean"]) == (
        2,
        pytest.approx(FRICTION, rel=0.04),
    )
    assert (
        "already exists" in in_process(capsys, "track", video, "--rig", "so101", status=2)["error"]
    )


def test_what_cannot_be_tracked_is_explained(video, tmp_path, capsys):
    out = ("--out", tmp_path / "table.csv")
    error = in_process(capsys, "track", video, "--dictionary", "DICT_6X6_50", *out, status=2)[
        "error"
    ]
    assert "marker 1 and 2 of the printed sheet is not in view" in error
    (tmp_path / "notes.mp4").write_text("no film")
    error = in_process(capsys, "track", tmp_path / "notes.mp4", *out, status=2)["error"]
    assert "neither a picture nor a video" in error
    assert (
        "DICT_4X4_50"
        in in_process(capsys, "track", video, "--dictionary", "x", *out, status=2)["error"]
    )


def test_the_doctor_sees_the_markers_through_a_camera_device(video, make_desk, capsys):
    desk = make_desk("so101")
    settings = [part for setting in desk.settings for part in ("--set", setting)]
    checks = in_process(capsys, "doctor", "--rig", "so101", *settings, "--camera", video)["checks"]
    found = {check["check"]: check["detail"] for check in checks}
    assert found["markers"].startswith("in view: 0, 1, 2")
    assert found["servo 5"].startswith("STS3215 at 1000000 baud, 12.0 V")
    assert not any(desk.powered())


def test_the_tracker_node_reads_a_camera_device_of_its_own(video, probe, spawn):
    poses = probe.collect(topics.POSE)
    still = video.with_name("still.avi")
    camera = RenderedCamera(Rig.load("so101"), World.load("so101"), barrel=0)
    writer = cv2.VideoWriter(str(still), cv2.VideoWriter_fourcc(*"MJPG"), 30, (640, 400))
    for _ in range(60):
        writer.write(cv2.cvtColor(camera.render([(0.2, 0, 0, 0)]), cv2.COLOR_GRAY2BGR))
    writer.release()
    spawn(node_command("tracker", rig="so101", set=f"['camera.device={still}']"))
    assert probe.wait(lambda: poses)[0].pose.position.x == pytest.approx(0.2, abs=0.003)
    probe.wait_for_status("/tracker", "gives no image: is it unplugged?")
