"""`simreal track` on a video such as a phone makes: compressed, shaky, and at a varying rate."""

from fractions import Fraction

import cv2
import numpy as np
import pytest
from helpers import in_process, node_command

from simreal_ros import Rig
from simreal_ros.nodes import topics
from simreal_ros.sim.camera import RenderedCamera
from simreal_ros.sim.world import World
from simreal_ros.task import slide

SPEEDS, FRICTION = (1.0, 1.4), 0.3


def box_x(time):
    """Every 2.4 s: a rest, a slide, a rest, and a hand that carries the box back."""
    turn, time = divmod(time, 2.4)
    carried = np.clip((time - 1.4) / 0.9, 0, 1)
    there = slide.travelled(time - 0.4, SPEEDS[int(turn)], FRICTION)
    return float(there * (1 - carried**2 * (3 - 2 * carried)))


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    """The rate swings from 20 to 60, which OpenCV's own figure hides (opencv/opencv#24000)."""
    av = pytest.importorskip("av")
    path = tmp_path_factory.mktemp("video") / "my slides.mp4"
    camera = RenderedCamera(Rig.load("so101"), World.load("so101"), tilt=0.4, barrel=0)
    with av.open(str(path), "w") as file:
        stream = file.add_stream("libx264", rate=30, options={"crf": "20", "preset": "veryfast"})
        stream.width, stream.height, stream.pix_fmt = 640, 400, "yuv420p"
        stream.time_base = stream.codec_context.time_base = Fraction(1, 6000)
        time = 0.0
        while time < 4.7:
            shake = np.array([[1, 0, 5 * np.sin(3 * time)], [0, 1, 4 * np.sin(5 * time)]])
            image = cv2.warpAffine(camera.render([(box_x(time), 0, 0, 0)]), shake, (640, 400))
            frame = av.VideoFrame.from_ndarray(image, "gray")
            frame.pts, frame.time_base = round(time * 6000), Fraction(1, 6000)
            file.mux(stream.encode(frame))
            time += 1 / (40 + 20 * np.sin(2 * time))
        file.mux(stream.encode())
    return path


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
