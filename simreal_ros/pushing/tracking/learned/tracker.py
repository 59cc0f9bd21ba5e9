"""Follows a box that has no marker. The table's markers still give the camera's pose."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from simreal_ros.camera.frames import Image
from simreal_ros.camera.intrinsics import Intrinsics
from simreal_ros.common.errors import InputError
from simreal_ros.pushing.rig import Rig
from simreal_ros.pushing.task import PlanarPose
from simreal_ros.pushing.tracking.extrinsics import Extrinsics
from simreal_ros.pushing.tracking.learned import network
from simreal_ros.pushing.tracking.learned.network import Network
from simreal_ros.pushing.tracking.overhead import Overhead
from simreal_ros.pushing.tracking.tracker import Tracker

_SAMPLES = 4


class LearnedTracker(Tracker):
    """Finds the box in RGB images with a trained network. It gives no yaw.

    ``confidence`` is that of the last image's likeliest position.
    """

    @classmethod
    def factory(cls, rig: Rig, localiser: str) -> Callable[[Intrinsics | None], Tracker]:
        """Load the network in the file ``localiser``, and check it against the rig's box."""
        trained = Network.load(Path(localiser))
        trained.check_rig(rig)
        return partial(cls, rig, trained)

    def __init__(
        self,
        rig: Rig,
        localiser: Network,
        intrinsics: Intrinsics | None = None,
        recheck: float = 1.0,
    ) -> None:
        super().__init__(rig, intrinsics, recheck)
        localiser.check_rig(rig)
        self._network, self.confidence = localiser, 0.0
        self._overhead: tuple[Extrinsics, Overhead] | None = None

    def _find(self, image: Image, time: float) -> PlanarPose:
        self.confidence = 0.0
        if self._table.is_due(image, time):
            gray = np.asarray(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), np.uint8)
            self.markers = self._table.detector.detect(gray)
            self._table.check(gray, self.markers, time)
        assert self.extrinsics is not None
        if self._overhead is None or self._overhead[0] is not self.extrinsics:
            self._overhead = self.extrinsics, self._lane_in_view(self.extrinsics, image)
        overhead = self._overhead[1]
        *pixel, self.confidence = self._network.locate(overhead.view(image))
        if self.confidence < network.SURE:
            raise InputError("the box is not seen")
        x, y = overhead.position_of(np.array(pixel)).tolist()
        return PlanarPose(x, y, 0.0)

    def _lane_in_view(self, extrinsics: Extrinsics, image: Image) -> Overhead:
        """The overhead view of as much of the lane as the image shows."""
        lane, (*footprint, height) = self._rig.lane, self._rig.box.size
        side, along = max(footprint), np.linspace(0, lane.length, 200)
        pixels = extrinsics.project(np.column_stack([along, 0 * along, 0 * along + height]))
        inside = ((pixels >= 0) & (pixels < image.shape[1::-1])).all(axis=1)
        far, half_width = along[inside].max(initial=0) + 1.5 * side, lane.width / 2 + side
        area = (-2 * side, float(far), -half_width, half_width)
        return Overhead(extrinsics, area, height, side / network.BOX_PIXELS, _SAMPLES)
