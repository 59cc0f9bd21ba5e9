"""Keeps the camera's pose from the markers on the table, as the images go by."""

from collections import defaultdict, deque

import numpy as np

from simreal_ros.arrays import Floats
from simreal_ros.config.rig import Rig
from simreal_ros.errors import InputError
from simreal_ros.vision import layout, survey
from simreal_ros.vision.aruco import Detector, Image, Marker
from simreal_ros.vision.lens import Lens
from simreal_ros.vision.survey import Seen, Survey

_SURVEY_FRAMES = 8
_SHIFTED = 1.0  # px by which the table's markers must move for the camera to have moved
_TABLE_IDS = (*layout.SHEET_IDS, *layout.LOOSE_IDS)


class TableWatch:
    """The markers are looked at again every ``recheck`` seconds."""

    def __init__(self, rig: Rig, lens: Lens | None, recheck: float) -> None:
        self._rig, self._given_lens, self._recheck = rig, lens, recheck
        self.detector = Detector(rig.markers.dictionary)
        self.survey: Survey | None = None
        self._samples: defaultdict[int, deque[Floats]] = defaultdict(
            lambda: deque(maxlen=_SURVEY_FRAMES)
        )
        self._shape: tuple[int, ...] = ()
        self._checked = -np.inf

    def is_due(self, image: Image, time: float) -> bool:
        if image.shape != self._shape:
            self._shape, self.survey = image.shape, None
            self._samples.clear()
        return self.survey is None or not 0 <= time - self._checked < self._recheck

    def check(self, gray: Image, markers: list[Marker], time: float) -> None:
        """Takes all the image's markers. Raises for as long as they give no survey."""
        self._checked = time
        seen: Seen = {marker.id: marker.corners for marker in markers if marker.id in _TABLE_IDS}
        if self.survey:
            rays = {n: self.survey.lens.rays(seen[n]) for n in seen if n in self.survey.table}
            # An arm's shadow may upset one marker. A camera that moves shifts them all.
            shifts = [
                np.abs(self.survey.errors({n: rays[n]}).reshape(4, 2).mean(0)).max() for n in rays
            ]
            if sum(shift > _SHIFTED + self.survey.misfit for shift in shifts) >= 2:
                self.survey = survey.follow(self.survey, seen)
        if self.survey is None:
            if not markers and self.detector.detect(np.ascontiguousarray(gray[:, ::-1])):
                raise InputError("the image is mirrored: switch that off in the camera's driver")
            self._survey(gray, seen)

    def _survey(self, gray: Image, seen: Seen) -> None:
        lens = Lens.of_image(self._given_lens, gray)
        for number, corners in seen.items():
            earlier = self._samples[number]
            if earlier and np.abs(earlier[0] - corners).max() > 2 * _SHIFTED:
                self._samples.clear()  # the camera is moving, so the frames cannot be averaged
                break
        for number, corners in seen.items():
            self._samples[number].append(corners)
        complete = all(number in seen for number in layout.SHEET_IDS)
        # In a video the camera may be in someone's hand, and never keep still.
        wanted = _SURVEY_FRAMES if self._recheck else 1
        if complete and len(self._samples[layout.SHEET_IDS[0]]) < wanted:
            raise InputError("the table's markers are being surveyed: keep the camera still")
        averaged = {number: np.mean(self._samples[number], axis=0) for number in seen}
        self._samples.clear()
        self.survey = survey.survey(self._rig, lens, averaged)
