"""A USB camera's exposure time, through OpenCV's V4L2 backend, which passes values on unscaled."""

import math

import cv2

UNIT = 1e-4  # seconds, of V4L2_CID_EXPOSURE_ABSOLUTE
_MANUAL, _SHUTTER_PRIORITY = 1, 2  # the modes of V4L2_CID_EXPOSURE_AUTO that keep the time fixed
_MODE, _TIME = cv2.CAP_PROP_AUTO_EXPOSURE, cv2.CAP_PROP_EXPOSURE


class ExposureControl:
    """A camera keeps its controls after it is closed, so ``restore`` puts back what was found."""

    def __init__(self, capture: cv2.VideoCapture) -> None:
        self._capture = capture
        self._found: dict[int, float] = {}

    def read(self) -> float | None:
        """Seconds. None if it is automatic, when a camera need not report the time that it uses."""
        fixed = self._capture.get(_MODE) in (_MANUAL, _SHUTTER_PRIORITY)
        units = self._capture.get(_TIME)
        return units * UNIT if fixed and units > 0 else None

    def set(self, seconds: float) -> str:
        """Returns why the camera did not take it, or nothing if it did."""
        units = max(round(seconds / UNIT), 1)
        # The time comes first, since it can be put back only while the mode is still manual.
        self._found = {control: self._capture.get(control) for control in (_TIME, _MODE)}
        if not self._capture.set(_MODE, _MANUAL):
            self._capture.set(_MODE, _SHUTTER_PRIORITY)
        self._capture.set(_TIME, units)
        taken = self.read()
        if taken and math.isclose(taken, units * UNIT, rel_tol=0.1):
            return ""
        reason = f"it reports {1000 * taken:g} ms" if taken else "it has no manual exposure"
        return f"the camera did not take 'camera.exposure' of {1000 * seconds:g} ms: {reason}"

    def restore(self) -> None:
        for control, value in self._found.items():
            if value >= 0:  # OpenCV gives -1 for a control that the camera lacks
                self._capture.set(control, value)
