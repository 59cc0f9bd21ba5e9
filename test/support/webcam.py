"""A stand-in for ``cv2.VideoCapture`` on a V4L2 device, with the controls of a UVC camera."""

import time

import cv2

from simreal_ros import Rig
from simreal_ros.pushing.worlds.camera import RenderedCamera
from simreal_ros.pushing.worlds.world import World

MODE, TIME = cv2.CAP_PROP_AUTO_EXPOSURE, cv2.CAP_PROP_EXPOSURE


class Webcam:
    """It starts on automatic exposure, when it takes no time. It clamps a time to its range."""

    def __init__(self, monkeypatch, modes=(1, 3), shortest=3):
        self.controls = {MODE: 3, TIME: 156} if modes else {}
        self._modes, self._shortest = modes, shortest
        self._camera = RenderedCamera(Rig.load("paddle"), World.load("paddle"))
        monkeypatch.setattr(cv2, "VideoCapture", self._open)

    def _open(self, path, backend):
        self.backend = backend
        return self

    def isOpened(self):  # noqa: N802
        return True

    def get(self, control):
        if control == cv2.CAP_PROP_POS_MSEC:
            return 1000 * (time.monotonic() - 0.03)
        return self.controls.get(control, -1.0)

    def set(self, control, value):
        if control == MODE and value in self._modes:
            self.controls[MODE] = value
        elif control == TIME and self.get(MODE) in (1, 2):
            self.controls[TIME] = max(value, self._shortest)
        else:
            return False
        return True

    def read(self):
        time.sleep(0.01)
        return True, self._camera.render([(0, 0, 0, 0)])

    def release(self):
        self.backend = None
