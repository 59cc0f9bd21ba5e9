"""Single pushes in Gazebo, without the graph."""

import os

from simreal_ros.config.rig import Rig
from simreal_ros.sim.gazebo import engine
from simreal_ros.sim.simulation import Simulation
from simreal_ros.sim.world import World
from simreal_ros.task.strike import StrikePlanner


class GazeboSlides:
    def __init__(self, rig: Rig, friction: float) -> None:
        os.environ.update(engine.environment())
        self._limits, self._planner, world = rig.speeds, StrikePlanner(rig), World(friction)
        scene = engine.GazeboScene(rig, world, self._planner.home)
        self._simulation = Simulation(rig, world, scene, 0)
        self.close = self._simulation.close

    def slide(self, speed: float, start: float = 0.0) -> float:
        """Where the box stops. With a ``start``, it is nudged from where it lies."""
        speed, planner = float(self._limits.clip(speed)), self._planner
        if not start:
            self._simulation.reset()
            self._play()
        self._simulation.follow(planner.plan_nudge(speed, start) if start else planner.plan(speed))
        return self._play()

    def _play(self) -> float:
        while self._simulation.busy:
            place = self._simulation.step().box[0]
        return place
