"""The table of physics engines, and the choice of one for a model file."""

from dataclasses import dataclass
from pathlib import Path
from pkgutil import resolve_name

from simreal_ros.common.errors import InputError
from simreal_ros.common.registry import Registry
from simreal_ros.engines.gazebo.ros2_control import LaunchArguments
from simreal_ros.engines.gazebo.xacro_files import is_xacro
from simreal_ros.engines.model_files import MJB, MJCF, SDF, URDF, format_of
from simreal_ros.engines.simulator import Simulator


@dataclass(frozen=True)
class Engine:
    """A physics engine in which a user's model can run.

    Attributes:
        name: What ``--engine`` calls it.
        formats: The file formats that it reads.
        simulator: Its ``Simulator``, as ``module:Class``, so that it is imported only when used.
        claims: Text that marks a file of a shared format as written for this engine.
    """

    name: str
    formats: tuple[str, ...]
    simulator: str
    claims: bytes = b""

    def load(self) -> type[Simulator]:
        """Import the engine's ``Simulator``."""
        kind: type[Simulator] = resolve_name(self.simulator)
        return kind


# In order of preference, for a format that several read.
ENGINES = Registry(
    "engine",
    Engine("gazebo", (SDF, URDF), "simreal_ros.engines.gazebo.simulator:GazeboSimulator"),
    Engine(
        "mujoco", (MJCF, URDF), "simreal_ros.engines.mujoco.simulator:MujocoSimulator", b"<mujoco"
    ),
)


def open_model(
    source: object, engine: str | None = None, launch: LaunchArguments | None = None
) -> Simulator:
    """Load a model in a physics engine.

    Args:
        source: The ``Path`` of an MJCF, an SDF, a URDF or an MJB, or a ``mujoco.MjSpec`` or
            ``mujoco.MjModel``, which is copied as it is now.
        engine: A name from ``ENGINES``. By default, of the engines that read the format, the one
            that the file has settings for, or else the first that is installed.
        launch: What a launch file would add to a description. With any, it runs in Gazebo, as a
            xacro file does.

    Raises:
        InputError: The engine does not read this format, is not installed, or refuses the model.
    """
    gazebo = ENGINES["gazebo"]
    if isinstance(source, Path) and source.suffix != MJB and engine in (None, gazebo.name):
        macros = is_xacro(source)
        if (macros and gazebo.load().installed()) or (
            launch and (macros or format_of(source) in gazebo.formats)
        ):
            described: Simulator = resolve_name(gazebo.simulator)(source, launch)
            return described
    if launch:
        raise InputError(
            "--controllers, --update-rate and --xacro-arg need a URDF, an SDF or a xacro file, "
            "in Gazebo"
        )
    if not isinstance(source, Path) or source.suffix == MJB:
        if engine not in (None, "mujoco"):
            raise InputError(f"a model that is no XML file runs in mujoco, not in {engine}")
        return ENGINES["mujoco"].load()(source)
    path, kind = source, format_of(source)
    able = {name: one for name, one in ENGINES.items() if kind in one.formats}
    if engine and engine not in able:
        raise InputError(f"{path} runs in {' or '.join(able)}, not in {engine}")
    chosen = able[engine] if engine else _preferred(list(able.values()), path.read_bytes())
    return chosen.load()(path)


def _preferred(engines: list[Engine], content: bytes) -> Engine:
    """If none is installed, the first, which then says how to install it."""
    for engine in engines:
        if engine.claims and engine.claims in content:
            return engine
    return next((engine for engine in engines if engine.load().installed()), engines[0])
