"""The backends: what may move the box."""

from dataclasses import dataclass

from simreal_ros.config.registry import Registry
from simreal_ros.config.trackers import Sensing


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
    Backend("builtin", Sensing.MARKERS, "simreal_ros.sim.builtin.scene:BuiltinScene", batch=True),
    Backend(
        "mujoco",
        Sensing.MARKERS,
        "simreal_ros.sim.mujoco.scene:MujocoScene",
        "simreal_ros.sim.mujoco.own_model:OwnModelScene",
    ),
    Backend(
        "gazebo",
        Sensing.MARKERS | Sensing.IMAGES,
        "simreal_ros.sim.gazebo.engine:GazeboScene",
        "simreal_ros.sim.gazebo.own_model:OwnModelScene",
        window=("gz", "sim", "-g"),
    ),
    Backend("hardware", _ANY, bus=True),
    Backend("ros2_control", _ANY, controller=True),
    Backend("emulator", Sensing.MARKERS | Sensing.TAPE, bus=True, emulated=True),
    Backend("replay", Sensing.NOTHING),
)
SIMULATORS = Registry("simulated backend", *(one for one in BACKENDS.values() if one.scene))
