"""The simulated backends, by name."""

from collections.abc import Sequence

from simreal_ros.config.rig import Rig
from simreal_ros.errors import InputError
from simreal_ros.sim.builtin.scene import BuiltinScene
from simreal_ros.sim.gazebo import engine
from simreal_ros.sim.scene import Scene
from simreal_ros.sim.simulation import Simulation
from simreal_ros.sim.world import World
from simreal_ros.task.strike import StrikePlanner

NAMES = ("builtin", "gazebo")


def check(backend: str, rig_name: str, overrides: Sequence[str]) -> World:
    """Raises unless ``backend`` can play the rig's world."""
    if backend not in NAMES:
        raise InputError(f"there is no simulated backend '{backend}': use {' or '.join(NAMES)}")
    world = World.load(rig_name, overrides)
    if backend == "gazebo":
        engine.check(world)
    return world


def start(
    backend: str,
    rig_name: str,
    overrides: Sequence[str] = (),
    seed: int = 0,
    window: bool = False,
    camera: bool = False,
    box_marker: bool = True,
) -> Simulation:
    world = check(backend, rig_name, overrides)
    rig = Rig.load(rig_name, overrides)
    home = StrikePlanner(rig).home
    scene: Scene
    if backend == "gazebo":
        eye = None
        if camera:
            from simreal_ros.sim.gazebo.camera import GazeboCamera

            eye = GazeboCamera(rig, world, engine.check(world)[0], seed, box_marker)
        scene = engine.GazeboScene(rig, world, home, window, eye)
    elif camera:
        from simreal_ros.sim.camera import RenderedCamera  # OpenCV is slow to import

        scene = BuiltinScene(rig, world, home, RenderedCamera(rig, world, seed))
    else:
        scene = BuiltinScene(rig, world, home)
    return Simulation(rig, world, scene, seed)
