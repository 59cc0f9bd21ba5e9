"""Starts a simulated backend."""

from collections.abc import Sequence
from pkgutil import resolve_name

from simreal_ros.config.backends import SIMULATORS, Backend
from simreal_ros.config.rig import Rig
from simreal_ros.sim.scene import Scene, View
from simreal_ros.sim.simulation import Simulation
from simreal_ros.sim.world import World
from simreal_ros.task.strike import StrikePlanner

_UNWATCHED = View()


def scene_for(backend: Backend, world: World) -> type[Scene]:
    """Raises unless ``backend`` can play ``world``."""
    kind: type[Scene] = resolve_name(backend.own_scene if world.model else backend.scene)
    kind.check(world)
    return kind


def simulate(
    backend: Backend, rig: Rig, world: World, seed: int = 0, view: View = _UNWATCHED
) -> Simulation:
    scene = scene_for(backend, world)(rig, world, StrikePlanner(rig).home, view)
    return Simulation(rig, world, scene, seed)


def start(
    backend: str,
    rig_name: str,
    overrides: Sequence[str] = (),
    seed: int = 0,
    view: View = _UNWATCHED,
) -> Simulation:
    """The same from names, with the rig's own world."""
    chosen, rig = SIMULATORS.choose(backend), Rig.load(rig_name, overrides)
    world = World.load(rig_name, overrides, any_model=bool(chosen.own_scene))
    return simulate(chosen, rig, world, seed, view)
