"""The options of ``simreal record`` and of its launch file, and the backends that it plays on."""

from dataclasses import dataclass
from typing import NamedTuple

from simreal_ros.common.errors import InputError
from simreal_ros.common.options import GraphOptions, option
from simreal_ros.common.registry import Registry

# No real arm has a controller of this name, and a simulated run sends to no other.
SIMULATED_CONTROLLER = "simreal_simulated_controller"
_WORLD, _BAG = ("simulated_arm",), ("recorder",)
_ARM = ("driver", *_WORLD)


class ArmBackend(NamedTuple):
    """What plays the motion: ``real`` or not, and on a servo ``bus`` or behind a controller."""

    name: str
    real: bool = False
    bus: bool = False


BACKENDS = Registry(
    "backend",
    ArmBackend("mujoco"),
    ArmBackend("gazebo"),
    ArmBackend("emulator", bus=True),
    ArmBackend("ros2_control", real=True),
    ArmBackend("hardware", real=True, bus=True),
)


@dataclass(frozen=True)
class RecordOptions(GraphOptions):
    """The values of all options of a recording. Each field's help text says what it means."""

    model: str = option("", "The arm's URDF or MJCF.", flag="", nodes=_ARM)
    motion: str = option(
        "", "A table of t and JOINT.command.", flag="", argument="table", nodes=_ARM
    )
    backend: str = option(
        "mujoco",
        "What plays it. Only ros2_control and hardware move a real arm.",
        choices=BACKENDS,
        nodes=(*_ARM, *_BAG),
    )
    robot: str = option(
        "",
        "A robot file or a rig: the table, the servos and their zeros.",
        metavar="FILE",
        nodes=_ARM,
    )
    overrides: tuple[str, ...] = option(
        (),
        "Changes to that, each as in hardware.max_tool_speed=1.",
        flag="--set",
        argument="set",
        parameter="set",
        metavar="KEY=VALUE",
        nodes=_ARM,
    )
    controller: str = option(
        "", "The trajectory controller, for ros2_control.", metavar="NAME", nodes=(*_ARM, *_BAG)
    )
    port: str = option("", "The servos' serial port, such as /dev/ttyACM0.", nodes=_ARM)
    table_height: float | None = option(
        None,
        "The table's height in the model, in m. A real arm needs it, or a robot file.",
        limits=(-100, 100),
        metavar="M",
    )
    max_speed: float | None = option(
        None,
        "Refuse a joint faster than this, in rad/s. By default the URDF's limits alone hold.",
        limits=(0, 50),
        metavar="V",
        nodes=_ARM,
    )
    max_acceleration: float = option(
        10.0,
        "Refuse a joint that accelerates more, in rad/s².",
        limits=(0.01, 500),
        metavar="A",
        nodes=_ARM,
    )
    world: str = option(
        "", "Another model, for the simulated arm to be instead.", metavar="FILE", nodes=_WORLD
    )
    alter: int | None = option(
        None,
        "Give the simulated arm a payload and friction, drawn with this seed.",
        limits=(0, 2**31),
        metavar="SEED",
    )
    ask: bool = option(
        False, "Have a simulated arm wait for your go, and move in real time.", nodes=_WORLD
    )
    out: str = option(
        "", "The run's folder; a new one under runs/ by default.", metavar="DIR", nodes=_BAG
    )
    namespace: str = option("", "The ROS namespace of the arm, and of all nodes.")
    use_sim_time: bool = option(False, "Keep the time of /clock, as a controller in Gazebo does.")
    domain: int | None = option(
        None,
        "The ROS domain. By default an unused one, or yours for a real arm.",
        limits=(0, 232),
        argument="",
    )
    network: bool = option(False, "Let other computers reach the nodes of a servo arm over ROS.")

    @property
    def arm(self) -> ArmBackend:
        """The backend that is named."""
        return BACKENDS.choose(self.backend)

    def check(self) -> None:
        """Also refuses an option that the backend would ignore: the user may mean another one."""
        super().check()
        arm = self.arm
        if not (self.model and self.motion):
            raise InputError("name the arm's 'model', and the 'table' of the motion")
        applies = {
            "controller": arm.real and not arm.bus,
            "use_sim_time": arm.real and not arm.bus,
            "port": arm.real and arm.bus,
            "network": arm.real,
            **dict.fromkeys(("world", "alter", "ask"), not arm.real),
        }
        for name in (name for name in applies if not applies[name]):
            if getattr(self, name) != self.table()[name].default:
                raise InputError(f"'{name}' is not for the backend {arm.name}: give 'backend' too")
        if self.world and self.alter is not None:
            raise InputError("give either 'world' or 'alter'")
        if self.max_speed == 0:
            raise InputError("'max_speed' must be above 0")
