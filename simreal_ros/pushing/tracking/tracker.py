"""Follows the box's marker through a stream of images."""

from collections import deque
from collections.abc import Callable
from functools import partial

import numpy as np

from simreal_ros.camera.aruco import Marker, side_lengths
from simreal_ros.camera.frames import Image
from simreal_ros.camera.intrinsics import Intrinsics
from simreal_ros.camera.stream import fingerprint
from simreal_ros.common.arrays import Floats
from simreal_ros.common.errors import InputError
from simreal_ros.pushing.rig import Rig
from simreal_ros.pushing.task import PlanarPose
from simreal_ros.pushing.tracking import layout
from simreal_ros.pushing.tracking.extrinsics import Extrinsics, TableWatch

_LIFTED, _TOO_SMALL = 1.07, 0.85  # the marker's apparent size over its true one


class Tracker:
    """Finds the box's pose in each image, from the ArUco marker on its top.

    It looks first in a window around the marker's expected position, and then in the whole image.

    Args:
        rig: Gives the markers' dictionary, sizes and layout.
        intrinsics: The camera's calibration. Without one, a typical lens is assumed.
        recheck: Seconds after which the table's markers are looked at again.
        any_way_up: Whether the images may be rotated from those of the calibration.

    Attributes:
        problem: Why the last image gave no pose. Empty if it gave one.
        markers: The markers that were found in it.
    """

    confidence: float | None = None  # in the last image, for a tracker that has one

    @classmethod
    def factory(cls, rig: Rig, localiser: str) -> Callable[[Intrinsics | None], "Tracker"]:
        """Load and check any files that this kind needs, and return what makes one for a camera."""
        return partial(cls, rig)

    def __init__(
        self,
        rig: Rig,
        intrinsics: Intrinsics | None = None,
        recheck: float = 1.0,
        any_way_up: bool = False,
    ) -> None:
        self._rig, self._table = rig, TableWatch(rig, intrinsics, recheck, any_way_up)
        self._size = layout.box_marker_size(rig)
        self.problem = "no image has come"
        self.markers: list[Marker] = []
        self.marker_scale = 1.0  # the apparent size of the box's marker over its true one
        self._recent: deque[tuple[float, Floats]] = deque(maxlen=2)  # times and corners of the box
        self._fingerprint: Image | None = None

    @property
    def extrinsics(self) -> Extrinsics | None:
        """The camera's pose, or None until the table's markers have given it."""
        return self._table.extrinsics

    def is_repeat(self, gray: Image) -> bool:
        """Whether this is the last image again. A live sensor's noise never repeats."""
        before, self._fingerprint = self._fingerprint, fingerprint(gray)
        if repeat := before is not None and np.array_equal(before, self._fingerprint):
            self.problem = "the camera is frozen: it sends the same image again"
        return repeat

    def track(self, image: Image, time: float) -> PlanarPose | None:
        """The box's pose in the lane's frame, from an image captured at ``time`` seconds.

        None if there is none, and ``problem`` then says why.
        """
        try:
            pose: PlanarPose | None
            pose, self.problem = self._find(image, time), ""
        except InputError as error:
            pose, self.problem = None, str(error)
        return pose

    def _find(self, image: Image, time: float) -> PlanarPose:
        due = self._table.is_due(image, time)
        self.markers = [] if due else self._look_nearby(image, time)
        if not self.markers:
            self.markers = self._table.detector.detect(image)
            if due:
                self._table.check(image, self.markers, time)
        return self._locate(time)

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
        found = self._table.detector.detect(window) if min(window.shape) > 24 else []
        return [
            Marker(m.id, m.corners + np.array([left, top])) for m in found if m.id == layout.BOX_ID
        ]

    def _locate(self, time: float) -> PlanarPose:
        assert self.extrinsics is not None
        boxes = [marker for marker in self.markers if marker.id == layout.BOX_ID]
        if len(boxes) != 1:
            state = "in view twice" if boxes else "hidden, blurred or out of view"
            raise InputError(f"the box's marker ({layout.BOX_ID}) is {state}")
        self._recent.append((time, boxes[0].corners))
        points = self.extrinsics.on_plane(boxes[0].corners, self._rig.box.size[2])
        sides = side_lengths(points)
        # Blur changes the marker's length along its motion, but not across it.
        scales = (sides.reshape(2, 2).mean(axis=0) + 2 * self.extrinsics.inset) / self._size
        self.marker_scale = float(scales.mean())
        if scales.min() > _LIFTED:
            raise InputError(
                "the box is lifted off the table, its marker is larger than the rig says, or the "
                "sheet was printed too small"
            )
        if not scales.max() > _TOO_SMALL:
            raise InputError(
                "the box is below the table, its marker is smaller than the rig says, or the "
                "sheet was printed too large"
            )
        return PlanarPose(*layout.marker_pose(points))


def why_delay_is_unsafe(rig: Rig, unattended: bool = False) -> str:
    """Why the images' stamps may not be corrected on this rig, and what to do. Empty if they may.

    A correction can hide a constant delay, which is safe only where the operator confirms each
    strike. ``unattended`` says that the arm resets the box itself.
    """
    if not unattended and rig.hardware.confirm == "each":
        return ""
    cause, cure = ("reset: arm", "hand") if unattended else ("hardware.confirm: first", "each")
    return (
        f"a delay may hide in that, and with '{cause}' only the camera looks for hands: set it "
        f"to '{cure}', or open the camera with --camera"
    )
