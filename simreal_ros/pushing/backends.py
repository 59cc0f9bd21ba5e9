"""The backends: what may move the box."""

from dataclasses import dataclass
from enum import Flag, auto

from simreal_ros.common.registry import Registry

# MERGED The trackers: what may see the box.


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
    TrackerKind("aruco", Sensing.MARKERS, "simreal_ros.pushing.tracking.tracker:Tracker"),
    TrackerKind(
        "learned", Sensing.IMAGES, "simreal_ros.pushing.tracking.learned.tracker:LearnedTracker"
    ),
    TrackerKind("manual", Sensing.TAPE),
    TrackerKind("external", Sensing.POSES),
)
USUAL, BY_HAND, LEARNED = TRACKERS["aruco"], TRACKERS["manual"], TRACKERS["learned"]


@dataclass(frozen=True)
class Backend:
    """An entry with none of ``scene``, ``bus`` and ``controller`` plays a recording."""

    name: str
    offers: Sensing
    scene: str = ""  # the ``sim.scene.Scene`` that the simulator node steps
    own_scene: str = ""  # and the one that plays a model of the user's own
    batch: bool = False  # whether that has a closed form, for thousands of trials at once
    window: tuple[str, ...] = ()  # the command that shows it
    bus: bool = False  # whether the driver talks to servos on a serial port
    emulated: bool = False  # and whether the emulator node plays those
    controller: bool = False  # whether the driver talks to ros2_control

    @property
    def driven(self) -> bool:
        """Whether it has a driver, and so runs in real time."""
        return self.bus or self.controller

    @property
    def real(self) -> bool:
        return self.driven and not self.emulated

    @property
    def replays(self) -> bool:
        return not (self.scene or self.driven)


_ANY = ~Sensing.NOTHING
BACKENDS = Registry(
    "backend",
    Backend(
        "builtin", Sensing.MARKERS, "simreal_ros.pushing.worlds.builtin:BuiltinScene", batch=True
    ),
    Backend(
        "mujoco",
        Sensing.MARKERS,
        "simreal_ros.pushing.worlds.mujoco.scene:MujocoScene",
        "simreal_ros.pushing.worlds.mujoco.own_model:MujocoModelScene",
    ),
    Backend(
        "gazebo",
        Sensing.MARKERS | Sensing.IMAGES,
        "simreal_ros.pushing.worlds.gazebo.scene:GazeboScene",
        "simreal_ros.pushing.worlds.gazebo.own_model:GazeboModelScene",
        window=("gz", "sim", "-g"),
    ),
    Backend("hardware", _ANY, bus=True),
    Backend("ros2_control", _ANY, controller=True),
    Backend("emulator", Sensing.MARKERS | Sensing.TAPE, bus=True, emulated=True),
    Backend("replay", Sensing.NOTHING),
)
SIMULATORS = Registry("simulated backend", *(one for one in BACKENDS.values() if one.scene))
