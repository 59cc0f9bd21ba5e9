"""The registries of backends, which move the box, and of trackers, which see it.

An entry says what it can do, and names its code as ``module:Class`` so that it is imported only
when it is used. No other code tests an entry's name.
"""

from dataclasses import dataclass
from enum import Flag, auto

from simreal_ros.common.registry import Registry


class Sensing(Flag):
    """What a tracker needs, and what a backend offers."""

    NOTHING = 0
    MARKERS = auto()  # images that show the printed markers
    IMAGES = auto()  # colour images that show the box itself
    TAPE = auto()  # someone who reads a tape measure
    POSES = auto()  # another program that publishes box/pose


@dataclass(frozen=True)
class TrackerKind:
    """One way to see the box.

    Attributes:
        name: Its name for ``--tracker``.
        needs: What the backend must offer.
        code: The ``tracking.tracker.Tracker`` that the tracker node runs, if there is that node.
    """

    name: str
    needs: Sensing
    code: str = ""

    @property
    def uses_camera(self) -> bool:
        """Whether the tracker node finds the box in images."""
        return bool(self.code)

    @property
    def markerless(self) -> bool:
        """Whether it needs no marker, and so may see the box in spite of a hand over it."""
        return self.needs is Sensing.IMAGES

    @property
    def by_hand(self) -> bool:
        """Whether the operator measures each slide with a tape."""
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
    """One way to move the box. With none of ``scene``, ``bus`` and ``controller``, it is a replay.

    Attributes:
        name: Its name for ``--backend``.
        offers: What a tracker can use with it.
        scene: The ``worlds.scene.Scene`` that the simulator node steps.
        own_scene: The scene that plays a model of the user's own.
        batch: Whether its physics has a closed form, for thousands of trials at once.
        window: The command that shows it.
        bus: Whether the driver talks to servos on a serial port.
        emulated: Whether the emulator node plays those servos.
        controller: Whether the driver talks to ros2_control.
    """

    name: str
    offers: Sensing
    scene: str = ""
    own_scene: str = ""
    batch: bool = False
    window: tuple[str, ...] = ()
    bus: bool = False
    emulated: bool = False
    controller: bool = False

    @property
    def driven(self) -> bool:
        """Whether it has a driver, and so runs in real time."""
        return self.bus or self.controller

    @property
    def real(self) -> bool:
        """Whether it moves a real arm."""
        return self.driven and not self.emulated

    @property
    def replays(self) -> bool:
        """Whether it plays a recording, and moves nothing."""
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
