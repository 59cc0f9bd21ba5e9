import numpy as np
import pytest

from simreal_ros import Rig
from simreal_ros.camera.stream import StreamSample
from simreal_ros.ros.doctor import camera

USB = "camera.device=0"


def sample(age=0.03, rate=30, growth=0.0, same_picture=False):
    made = StreamSample()
    for number in range(2 * rate + 1):
        arrival = number / rate
        image = np.full((32, 32), 0 if same_picture else number % 256, np.uint8)
        made.add(round(1e9 * (arrival * (1 - growth) - age)), round(1e9 * arrival), image)
    return made


def judge(check, made, *settings):
    found = check(Rig.load("paddle", settings), made)
    assert bool(found.fix) == (found.status != "ok")
    return found.status, f"{found.detail} -> {found.fix}"


@pytest.mark.parametrize(
    ("stream_of", "settings", "status", "words"),
    [
        ({}, [], "ok", "0.030 s before"),
        ({"age": 0.7}, [], "note", "the tracker takes that out"),
        ({"age": -2}, [], "note", "2.000 s after"),
        ({"age": 0}, [USB], "note", "gives no stamps"),
        ({"age": 3, "growth": 0.1}, [], "fail", "synchronise"),
        ({"age": 3}, [], "fail", "synchronise"),
        ({"age": 0.7}, ["hardware.confirm=first"], "fail", "set it to 'each'"),
        ({"age": 0.7}, [USB], "fail", "lower the camera's size"),
        ({"growth": 0.1}, [], "note", "further behind"),
        ({"growth": 0.5}, [], "fail", "further behind"),
    ],
)
def test_stamp_age(stream_of, settings, status, words):
    found, text = judge(camera.stamp_age, sample(**stream_of), *settings)
    assert (found, words in text) == (status, True), text


@pytest.mark.parametrize(
    ("stream_of", "settings", "status", "words"),
    [
        ({}, [], "ok", "30.0 a second"),
        ({}, [USB], "note", "'camera.fps' is 60"),
        ({"rate": 5}, [], "note", "a launch speed needs 4"),
        ({"rate": 2}, [], "fail", "raise the rate"),
        ({"same_picture": True}, [], "fail", "frozen"),
        ({"growth": 1}, [], "fail", "frozen"),
    ],
)
def test_frame_rate(stream_of, settings, status, words):
    found, text = judge(camera.frame_rate, sample(**stream_of), *settings)
    assert (found, words in text) == (status, True), text


def test_blur_is_bounded_by_the_frame_period_until_the_advised_exposure_is_stated():
    status, text = judge(camera.blur, sample())
    assert status == "note"
    assert "up to 33.3 ms smears the marker by 10.3 of its 10.0 mm cells at 3.1 m/s" in text
    assert "exposure_time_absolute=16" in text
    assert judge(camera.blur, sample(), text.split()[-1])[0] == "ok"
    assert judge(camera.blur, sample(), "camera.exposure=0.0017")[0] == "note"


def test_a_usb_camera_is_judged_by_what_it_reports_and_not_by_what_it_was_asked():
    assert judge(camera.blur, sample(), USB, "camera.exposure=0.001")[0] == "note"
