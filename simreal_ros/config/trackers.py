"""The trackers: what may see the box."""

from dataclasses import dataclass
from enum import Flag, auto

from simreal_ros.config.registry import Registry


class Sensing(Flag):
    """What a tracker needs, and what a backend offers."""

    NOTHING = 0
    MARKERS = auto()  # images that show the printed markers
    IMAGES = auto()  # colour images that show the box itself
    TAPE = auto()  # someone who reads a tape measure
    POSES = auto()  # another program that publishes box/pose


@dataclass(frozen=True)
class TrackerKind:
    """``code`` is the ``vision.tracker.Tracker`` that the tracker node runs, if any."""

    name: str
    needs: Sensing
    code: str = ""

    @property
    def uses_camera(self) -> bool:
        return bool(self.code)

    @property
    def markerless(self) -> bool:
        """It may see the box in spite of a hand, which would hide a marker."""
        return self.needs is Sensing.IMAGES

    @property
    def by_hand(self) -> bool:
        return self.needs is Sensing.TAPE


TRACKERS = Registry(
    "tracker",
    TrackerKind("aruco", Sensing.MARKERS, "simreal_ros.vision.tracker:Tracker"),
    TrackerKind("learned", Sensing.IMAGES, "simreal_ros.vision.learned.tracker:LearnedTracker"),
    TrackerKind("manual", Sensing.TAPE),
    TrackerKind("external", Sensing.POSES),
)
USUAL, BY_HAND, LEARNED = TRACKERS["aruco"], TRACKERS["manual"], TRACKERS["learned"]
