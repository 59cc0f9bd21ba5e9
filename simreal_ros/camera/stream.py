"""Receiving a camera's live stream: which transport to take, and how well its images arrive."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from simreal_ros.camera.frames import Image
from simreal_ros.camera.intrinsics import Intrinsics
from simreal_ros.common.arrays import Floats

RAW, COMPRESSED = "raw", "compressed"

SILENCE = 1.0  # s without an image, after which both are listened to again
_COMPARED_FOR = 1.0  # s
_ENOUGH = 0.8  # of the compressed images' count, for the raw ones to be preferred

_SAMPLE_DURATION = 2.0  # s
_MOST_IMAGES = 120  # from a fast camera, or from a file, which nothing paces


class TransportChoice:
    """Chooses between a camera's raw and compressed images, so that each frame is taken once.

    It takes the first that is heard. Where both are, it settles on the raw images, unless those get
    lost on the way. They are never mixed: a frozen camera's two versions of one picture would look
    like new ones. ``wanted`` has the transports to listen to, and ``now`` is in seconds of real
    time.
    """

    def __init__(self) -> None:
        self.wanted = {RAW, COMPRESSED}
        self._active = ""
        self._counts: Counter[str] = Counter()
        self._compared_since: float | None = None
        self._heard = 0.0
        self._stamp = self._taken_until = 0

    def takes(self, transport: str, stamp: int, now: float) -> bool:
        """Whether to use an image that has come by ``transport``, with a stamp in nanoseconds."""
        self.check(now)
        if transport not in self.wanted:
            return False
        self._active, self._heard = self._active or transport, now
        if transport != self._active and self._compared_since is None:
            self._compared_since = now
        if self._compared_since is not None and len(self.wanted) > 1:
            self._counts[transport] += 1
            if now - self._compared_since >= _COMPARED_FOR:
                self._settle()
        taken = stamp and 0 <= self._taken_until - stamp <= SILENCE * 1e9
        if transport != self._active or taken:
            return False
        self._stamp, self._taken_until = stamp, 0
        return True

    def check(self, now: float) -> None:
        """Listen to both again if the camera has fallen silent: it may come back with either."""
        if self._active and now - self._heard > SILENCE:
            self.wanted, self._active, self._compared_since = {RAW, COMPRESSED}, "", None
            self._counts.clear()

    def _settle(self) -> None:
        chosen = RAW if self._counts[RAW] >= _ENOUGH * self._counts[COMPRESSED] else COMPRESSED
        if chosen != self._active:  # its next frames may be some that the other has given
            self._taken_until = self._stamp
        self.wanted, self._active = {chosen}, chosen


@dataclass
class StreamSample:
    """Up to two seconds of a camera's stream, from which its rate and latency are judged.

    ``image`` is the last one. Stamps and arrivals are nanoseconds.
    """

    image: Image | None = None
    stamps: list[int] = field(default_factory=list)
    arrivals: list[int] = field(default_factory=list)
    repeats: int = 0  # images that were the one before again, or had its stamp
    intrinsics: Intrinsics | None = None
    exposure: float | None = None  # seconds, if the camera reports it

    def add(self, stamp: int, arrival: int, image: Image) -> None:
        """Take the next image."""
        if self.image is not None:
            same_picture = np.array_equal(fingerprint(image), fingerprint(self.image))
            self.repeats += same_picture or stamp == self.stamps[-1]
        self.image = image
        self.stamps.append(stamp)
        self.arrivals.append(arrival)

    @property
    def duration(self) -> float:
        """Seconds from the first arrival to the last."""
        return (self.arrivals[-1] - self.arrivals[0]) * 1e-9 if self.arrivals else 0.0

    @property
    def complete(self) -> bool:
        """Whether the sample is long enough."""
        return self.duration >= _SAMPLE_DURATION or len(self.arrivals) >= _MOST_IMAGES

    @property
    def ages(self) -> Floats:
        """Each image's arrival less its stamp, in seconds."""
        return np.asarray(np.subtract(self.arrivals, self.stamps) * 1e-9)

    @property
    def rate(self) -> float:
        """New images a second, as they arrived."""
        return (len(self.arrivals) - 1 - self.repeats) / self.duration if self.duration else 0.0


def fingerprint(image: Image) -> Image:
    """A subsample of an image's pixels, by which a repeat of it can be recognised."""
    return image[::7, ::7].copy()
