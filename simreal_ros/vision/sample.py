"""Up to two seconds of a camera's stream, for ``simreal doctor`` to judge."""

from dataclasses import dataclass, field

import numpy as np

from simreal_ros.arrays import Floats
from simreal_ros.vision.aruco import Image
from simreal_ros.vision.intrinsics import Intrinsics
from simreal_ros.vision.tracker import fingerprint

_DURATION = 2.0  # s
_MOST_IMAGES = 120  # from a fast camera, or from a file, which nothing paces


@dataclass
class Sample:
    """``image`` is the last one. Stamps and arrivals are nanoseconds."""

    image: Image | None = None
    stamps: list[int] = field(default_factory=list)
    arrivals: list[int] = field(default_factory=list)
    repeats: int = 0  # images that were the one before again, or had its stamp
    intrinsics: Intrinsics | None = None
    exposure: float | None = None  # seconds, where the camera tells

    def add(self, stamp: int, arrival: int, image: Image) -> None:
        if self.image is not None:
            same_picture = np.array_equal(fingerprint(image), fingerprint(self.image))
            self.repeats += same_picture or stamp == self.stamps[-1]
        self.image = image
        self.stamps.append(stamp)
        self.arrivals.append(arrival)

    @property
    def duration(self) -> float:
        return (self.arrivals[-1] - self.arrivals[0]) * 1e-9 if self.arrivals else 0.0

    @property
    def complete(self) -> bool:
        return self.duration >= _DURATION or len(self.arrivals) >= _MOST_IMAGES

    @property
    def ages(self) -> Floats:
        return np.asarray(np.subtract(self.arrivals, self.stamps) * 1e-9)

    @property
    def rate(self) -> float:
        """New images a second, as they arrived."""
        return (len(self.arrivals) - 1 - self.repeats) / self.duration if self.duration else 0.0
