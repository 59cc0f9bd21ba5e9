"""Single pushes in a physics engine, without the graph."""

import os

from simreal_ros.config.backends import Backend
from simreal_ros.config.rig import Rig
from simreal_ros.sim import backends
from simreal_ros.sim.gazebo import engine
from simreal_ros.sim.world import World
from simreal_ros.task.action import Action
from simreal_ros.task.pose import PlanarPose
from simreal_ros.task.strike import StrikePlanner


class SinglePushes:
    def __init__(self, backend: Backend, rig: Rig, friction: float) -> None:
        os.environ.update(engine.environment())
        self._limits, self._planner = rig.speeds, StrikePlanner(rig)
        self._simulation = backends.simulate(backend, rig, World(friction))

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
