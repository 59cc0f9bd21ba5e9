import os

import cv2
import pytest
from support.webcam import MODE, TIME, Webcam

from simreal_ros.camera.frames import UsbCamera
from simreal_ros.camera.settings import CameraSettings


@pytest.mark.parametrize("modes", [(1, 3), (2, 3)])
def test_the_exposure_is_set_in_v4l2s_units_and_put_back(monkeypatch, modes):
    device = Webcam(monkeypatch, modes)
    camera = UsbCamera(CameraSettings(os.devnull, exposure=0.002))
    assert (device.backend, camera.refusal) == (cv2.CAP_V4L2, "")
    assert device.controls == {MODE: modes[0], TIME: 20}
    assert camera.exposure.read() == pytest.approx(0.002)
    camera.close()
    assert device.controls == {MODE: 3, TIME: 156}


def test_without_the_key_the_controls_are_left_alone(monkeypatch):
    device = Webcam(monkeypatch)
    camera = UsbCamera(CameraSettings(os.devnull))
    assert (camera.refusal, camera.exposure.read()) == ("", None)
    assert device.controls == {MODE: 3, TIME: 156}


@pytest.mark.parametrize(
    ("kind", "reason"),
    [
        ({"shortest": 50}, "it reports 5 ms"),
        ({"modes": (3,)}, "it has no manual exposure"),
        ({"modes": ()}, "it has no manual exposure"),
    ],
)
def test_an_exposure_that_is_not_taken_is_named(monkeypatch, kind, reason):
    Webcam(monkeypatch, **kind)
    refusal = UsbCamera(CameraSettings(os.devnull, exposure=0.002)).refusal
    assert refusal == f"the camera did not take 'camera.exposure' of 2 ms: {reason}"
