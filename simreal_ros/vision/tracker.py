"""Follows the box's marker through a stream of images."""

from collections import defaultdict, deque
from typing import NamedTuple

import numpy as np

from simreal_ros.errors import InputError
from simreal_ros.model.rig import Rig
from simreal_ros.model.slide import Floats
from simreal_ros.vision import layout, survey
from simreal_ros.vision.aruco import Detector, Image, Marker
from simreal_ros.vision.lens import Lens
from simreal_ros.vision.survey import Seen, Survey

_SURVEY_FRAMES = 8
_SHIFTED = 1.0  # px by which the table's markers must move for the camera to have moved
_LIFTED, _TOO_SMALL = 1.07, 0.85  # the marker's apparent size over its true one
_TABLE_IDS = (*layout.SHEET_IDS, *layout.LOOSE_IDS)


class BoxPose(NamedTuple):
    x: float
    y: float
    yaw: float


class Tracker:
    """Looks first in a window around the marker's expected place, and then in the whole image.

    The table's markers are looked at again every ``recheck`` seconds. ``problem`` says why the
    last image gave no pose, and ``markers`` has what was found in it.
    """

    def __init__(self, rig: Rig, lens: Lens | None = None, recheck: float = 1.0) -> None:
        self._rig, self._given_lens, self._recheck = rig, lens, recheck
        self._detector = Detector(rig.markers.dictionary)
        self._size = layout.box_marker_size(rig)
        self.survey: Survey | None = None
        self.problem = "no image has come"
        self.markers: list[Marker] = []
        self._samples: defaultdict[int, deque[Floats]] = defaultdict(
            lambda: deque(maxlen=_SURVEY_FRAMES)
        )
        self._recent: deque[tuple[float, Floats]] = deque(maxlen=2)  # times and corners of the box
        self._fingerprint: Image | None = None
        self._shape: tuple[int, ...] = ()
        self._checked = -np.inf

    def is_repeat(self, gray: Image) -> bool:
        """Whether this is the last image again. A live sensor's noise never repeats."""
        before, self._fingerprint = self._fingerprint, gray[::7, ::7].copy()
        if repeat := before is not None and np.array_equal(before, self._fingerprint):
            self.problem = "the camera is frozen: it sends the same image again"
        return repeat

    def track(self, gray: Image, time: float) -> BoxPose | None:
        """The box's pose in the lane's frame, from an image captured at ``time`` seconds."""
        if gray.shape != self._shape:
            self._shape, self.survey = gray.shape, None
            self._samples.clear()
        due = self.survey is None or not 0 <= time - self._checked < self._recheck
        self.markers = [] if due else self._look_nearby(gray, time)
        try:
            if not self.markers:
                self.markers = self._detector.detect(gray)
                if due:
                    self._check_table(gray, time)
            return self._locate(time)
        except InputError as error:
            self.problem = str(error)
            return None

    def _look_nearby(self, gray: Image, time: float) -> list[Marker]:
        if not self._recent:
            return []
        (earlier, before), (latest, corners) = self._recent[0], self._recent[-1]
        ahead = corners
        if latest - earlier > 0 and time - latest < 0.2:
            ahead = corners + (corners - before) * (time - latest) / (latest - earlier)
        margin = 0.8 * np.ptp(corners, axis=0).max() + 8
        left, top = np.maximum(ahead.min(axis=0) - margin, 0).astype(int)
        right, bottom = np.maximum(ahead.max(axis=0) + margin, 0).astype(int)
        window = np.ascontiguousarray(gray[top:bottom, left:right])
        found = self._detector.detect(window) if min(window.shape) > 24 else []
        return [
            Marker(m.id, m.corners + np.array([left, top])) for m in found if m.id == layout.BOX_ID
        ]

    def _check_table(self, gray: Image, time: float) -> None:
        self._checked = time
        seen: Seen = {
            marker.id: marker.corners for marker in self.markers if marker.id in _TABLE_IDS
        }
        if self.survey:
            rays = {n: self.survey.lens.rays(seen[n]) for n in seen if n in self.survey.table}
            # An arm's shadow may upset one marker. A camera that moves shifts them all.
            shifts = [
                np.abs(self.survey.errors({n: rays[n]}).reshape(4, 2).mean(0)).max() for n in rays
            ]
            if sum(shift > _SHIFTED + self.survey.misfit for shift in shifts) >= 2:
                self.survey = survey.follow(self.survey, seen)
        if self.survey is None:
            self._survey(gray, seen)

    def _survey(self, gray: Image, seen: Seen) -> None:
        height, width = gray.shape
        lens = (
            self._given_lens.fitted_to(width, height)
            if self._given_lens
            else Lens.guess(width, height)
        )
        if not self.markers and self._detector.detect(np.ascontiguousarray(gray[:, ::-1])):
            raise InputError("the image is mirrored: switch that off in the camera's driver")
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

    def _locate(self, time: float) -> BoxPose:
        assert self.survey is not None
        boxes = [marker for marker in self.markers if marker.id == layout.BOX_ID]
        if len(boxes) != 1:
            state = "in view twice" if boxes else "hidden, blurred or out of view"
            raise InputError(f"the box's marker ({layout.BOX_ID}) is {state}")
        self._recent.append((time, boxes[0].corners))
        points = self.survey.on_plane(boxes[0].corners, self._rig.box.size[2])
        sides = np.linalg.norm(points - np.roll(points, 1, axis=0), axis=1)
        # Blur changes the marker's length along its motion, but not across it.
        scales = (sides.reshape(2, 2).mean(axis=0) + 2 * self.survey.inset) / self._size
        if scales.min() > _LIFTED:
            raise InputError(
                "the box is lifted off the table, or its marker is larger than the rig says"
            )
        if not scales.max() > _TOO_SMALL:
            raise InputError(
                "the box is below the table, or its marker is smaller than the rig says"
            )
        self.problem = ""
        return BoxPose(*layout.place(points))
