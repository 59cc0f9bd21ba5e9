"""Keeps the camera's pose from the markers on the table, as the images go by."""

from collections import defaultdict, deque

import numpy as np

from simreal_ros.arrays import Floats
from simreal_ros.config.rig import Rig
from simreal_ros.errors import InputError
from simreal_ros.vision import extrinsics, layout
from simreal_ros.vision.aruco import Detector, Image, Marker
from simreal_ros.vision.extrinsics import Extrinsics, Seen
from simreal_ros.vision.intrinsics import Intrinsics

_FRAMES_AVERAGED = 8
_SHIFTED = 1.0  # px by which the table's markers must move for the camera to have moved
_TABLE_IDS = (*layout.SHEET_IDS, *layout.LOOSE_IDS)


class TableWatch:
    """The markers are looked at again every ``recheck`` seconds.

    With ``any_way_up``, the images may be turned from those that the camera was calibrated on.
    """

    def __init__(
        self, rig: Rig, intrinsics: Intrinsics | None, recheck: float, any_way_up: bool = False
    ) -> None:
        self._any_way_up = any_way_up
        self._rig, self._given_lens, self._recheck = rig, intrinsics, recheck
        self.detector = Detector(rig.markers.dictionary)
        self.extrinsics: Extrinsics | None = None
        self._samples: defaultdict[int, deque[Floats]] = defaultdict(
            lambda: deque(maxlen=_FRAMES_AVERAGED)
        )
        self._shape: tuple[int, ...] = ()
        self._checked = -np.inf

    def is_due(self, image: Image, time: float) -> bool:
        if image.shape != self._shape:
            self._shape, self.extrinsics = image.shape, None
            self._samples.clear()
        return self.extrinsics is None or not 0 <= time - self._checked < self._recheck

    def check(self, gray: Image, markers: list[Marker], time: float) -> None:
        """Takes all the image's markers. Raises for as long as they give no extrinsics."""
        self._checked = time
        seen: Seen = {marker.id: marker.corners for marker in markers if marker.id in _TABLE_IDS}
        if self.extrinsics:
            rays = {
                n: self.extrinsics.intrinsics.rays(seen[n])
                for n in seen
                if n in self.extrinsics.table
            }
            # An arm's shadow may upset one marker. A camera that moves shifts them all.
            shifts = [
                np.abs(self.extrinsics.errors({n: rays[n]}).reshape(4, 2).mean(0)).max()
                for n in rays
            ]
            if sum(shift > _SHIFTED + self.extrinsics.misfit for shift in shifts) >= 2:
                self.extrinsics = extrinsics.follow(self.extrinsics, seen)
        if self.extrinsics is None:
            if not markers and self.detector.detect(np.ascontiguousarray(gray[:, ::-1])):
                raise InputError("the image is mirrored: switch that off in the camera's driver")
            self._extrinsics(gray, seen)

    def _extrinsics(self, gray: Image, seen: Seen) -> None:
        fixed = None if self._any_way_up else Intrinsics.of_image(self._given_lens, gray)
        for number, corners in seen.items():
            earlier = self._samples[number]
            if earlier and np.abs(earlier[0] - corners).max() > 2 * _SHIFTED:
                self._samples.clear()  # the camera is moving, so the frames cannot be averaged
                break
        for number, corners in seen.items():
            self._samples[number].append(corners)
        complete = all(number in seen for number in layout.SHEET_IDS)
        # In a video the camera may be in someone's hand, and never keep still.
        wanted = _FRAMES_AVERAGED if self._recheck else 1
        if complete and len(self._samples[layout.SHEET_IDS[0]]) < wanted:
            raise InputError("the table's markers are being located: keep the camera still")
        averaged = {number: np.mean(self._samples[number], axis=0) for number in seen}
        self._samples.clear()
        self.extrinsics = (
            extrinsics.solve(self._rig, fixed, averaged)
            if fixed
            else extrinsics.solve_any_way_up(self._rig, self._given_lens, gray, averaged)
        )
