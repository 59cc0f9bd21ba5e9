"""Bounds a camera's systematic error in the friction, which no number of slides averages out.

Its sources are the printed scale and a rolling shutter. Each bound is a fraction of the friction.
It goes with every push, and widens the estimate's intervals.
"""

from collections import deque
from statistics import median

import numpy as np

from simreal_ros.pushing.rig import Rig
from simreal_ros.pushing.task import PlanarPose
from simreal_ros.pushing.tracking import layout
from simreal_ros.pushing.tracking.extrinsics import Extrinsics
from simreal_ros.pushing.tracking.tracker import Tracker

NEGLIGIBLE, WORTH_A_NOTE = 0.002, 0.02
_SLOW_READOUT = 0.03  # s: nearly the whole of a frame at 30 a second
_NEAR_THE_MARK = 0.05  # m. Farther from the sheet, a lens's distortion stretches the marker too.
_FRAMES_KEPT = 300


def error_of(ratio: float) -> float:
    """The relative error bound that covers a friction which is off by this factor, either way."""
    return max(ratio, 1 / ratio) - 1


def slowest_readout(frame_period: float) -> float:
    """The time that a rolling shutter must be assumed to take over a frame, if it is not stated."""
    return min(_SLOW_READOUT, frame_period)


def scale_advice(seeming: float, rig: Rig, remedy: str) -> str:
    """The warning for a box's marker that measures ``seeming`` times its size, by the sheet."""
    return (
        f"the box's marker measures {seeming:.1%} of its size, so every distance and the friction "
        f"may be {seeming - 1:+.1%} off, and its interval is that much wider. Check the sheet's "
        f"ruler ({remedy}), that the box is {1000 * rig.box.size[2]:.3g} mm high (box.size), and "
        f"that its marker is {1000 * layout.box_marker_size(rig):.3g} mm wide (markers.box_size)"
    )


def shutter_advice(readout: float, bias: str, remedy: str) -> str:
    """The warning for a rolling shutter of ``readout`` seconds, with its ``bias`` in words."""
    return (
        f"the box crosses the sensor's rows, so a rolling shutter of {1000 * readout:.0f} ms would "
        f"put the friction {bias} off, and its interval is that much wider. Let the lane run along "
        f"the picture's long side, or {remedy}"
    )


def row_fraction(extrinsics: Extrinsics, rig: Rig, height: int, x: float, y: float = 0.0) -> float:
    """How far down a picture of so many rows the box's top shows, from 0 to 1."""
    row = extrinsics.project(np.array([x, y, rig.box.size[2]]))[1]
    return float(np.clip(row / height, 0, 1))


class LiveBound:
    """The systematic error of a camera that stays where it is, from what its tracker has seen."""

    def __init__(self, rig: Rig) -> None:
        self._rig = rig
        self._scales: deque[float] = deque(maxlen=_FRAMES_KEPT)
        self._last: PlanarPose | None = None
        self._camera: Extrinsics | None = None
        self._crossing = 0.0  # the fraction of the picture's rows in a metre of the lane
        self._readout = 0.0

    def see(self, tracker: Tracker, pose: PlanarPose, height: int, frame_period: float) -> None:
        """Updates the error bound from the tracker's latest pose, in ``height`` rows of pixels."""
        rig, last, self._last = self._rig, self._last, pose
        at_rest = last and np.hypot(pose.x - last.x, pose.y - last.y) < rig.tracking.still
        if at_rest and np.hypot(pose.x, pose.y) < _NEAR_THE_MARK:
            self._scales.append(tracker.marker_scale)
        self._readout = slowest_readout(frame_period) if rig.camera.readout is None else 0.0
        if (camera := tracker.extrinsics) and camera is not self._camera:
            reach = rig.targets.min
            start, end = (row_fraction(camera, rig, height, x) for x in (0.0, reach))
            self._camera, self._crossing = camera, abs(end - start) / reach

    @property
    def bound(self) -> float:
        """The bound on the error, as a fraction of the friction."""
        return min(error_of(self._seeming) + self._shutter, 1.0)

    def advice(self) -> list[str]:
        """What to do about each part of the bound that is large."""
        advice = []
        if error_of(self._seeming) > WORTH_A_NOTE:
            advice.append(scale_advice(self._seeming, self._rig, "if it is off, print it again"))
        if self._shutter > WORTH_A_NOTE:
            remedy = "set 'camera.readout' (0 for a global shutter)"
            advice.append(shutter_advice(self._readout, f"up to {self._shutter:.0%}", remedy))
        return advice

    @property
    def _seeming(self) -> float:
        return median(self._scales or [1.0])

    @property
    def _shutter(self) -> float:
        """The rolling shutter's part of the bound.

        A row that is read late has the box too far on. That scales its speed v by about 1 + v ×
        readout × crossing, and the friction goes as the square.
        """
        return 2 * self._rig.speeds.max * self._readout * self._crossing
