"""Single pushes in a physics engine, without the graph."""

import os

from simreal_ros.pushing.backends import Backend
from simreal_ros.pushing.planning.strike import StrikePlanner
from simreal_ros.pushing.rig import Rig
from simreal_ros.pushing.task import Action, PlanarPose
from simreal_ros.pushing.worlds import simulation
from simreal_ros.pushing.worlds.gazebo import scene
from simreal_ros.pushing.worlds.world import World


class SinglePushes:
    def __init__(self, backend: Backend, rig: Rig, friction: float) -> None:
        os.environ.update(scene.environment())
        self._limits, self._planner = rig.speeds, StrikePlanner(rig)
        self._simulation = simulation.simulate(backend, rig, World(friction))

    def push(self, speed: float, start: float = 0.0) -> PlanarPose:
        """Where the box stops. With a ``start``, it is nudged from where it lies."""
        speed, planner = float(self._limits.clip(speed)), self._planner
        if not start:
            self._simulation.reset()
            self._play()
        self._simulation.follow(
            planner.plan_action(Action(speed), PlanarPose(start), 2 if start else 1)
        )
        return self._play()

    def close(self) -> None:
        self._simulation.close()

    def _play(self) -> PlanarPose:
        while self._simulation.busy:
            box = self._simulation.step().box
        return box
