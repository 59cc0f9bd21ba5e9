"""The builtin backend: an arm that keeps exactly to its path, and a box that slides by formula."""

import math
from collections import deque

import numpy as np

from simreal_ros.common.arrays import Floats
from simreal_ros.pushing.rig import Rig
from simreal_ros.pushing.task import PlanarPose
from simreal_ros.pushing.worlds import batch
from simreal_ros.pushing.worlds.scene import DrawnScene, SceneState, View
from simreal_ros.pushing.worlds.world import World
from simreal_ros.robot.trajectory import Trajectory

_CONTACT_SEARCH_STEP = 0.002  # s
_LEAST_SCALING = 0.4  # below this gain, the rest is lost in the blow


class BuiltinScene(DrawnScene):
    """Works out a whole push when its trajectory arrives, and then hands it out frame by frame."""

    def __init__(self, rig: Rig, world: World, home: Floats, view: View) -> None:
        super().__init__(rig, world, home, view)
        self.frame_period_ns = round(1e9 / world.frame_rate)
        self._future: deque[SceneState] = deque()
        self.reset(PlanarPose(0.0))

    @staticmethod
    def check(world: World) -> None:
        batch.check(world)

    def reset(self, box: PlanarPose) -> None:
        self._future.clear()
        self._state = SceneState(self._home, np.zeros_like(self._home), box, False)
        self.box = box

    def follow(self, motion: Trajectory, rng: np.random.Generator) -> float:
        world, (start, start_y, _) = self._world, self._state.box
        contact, (forward, left) = self._contact(motion, self._state.box)
        # The box leaves along the tip's line. An arm that cannot steer has the lane's.
        heading = math.atan2(left, forward) if self._rig.arm.steering and forward else 0.0
        tip_speed = forward / math.cos(heading)
        launch = float(batch.launch_speed(world, tip_speed))
        friction = float(batch.draw_friction(world, rng))
        # A weak arm plays its motion slowly, and its joints show that.
        scaling = max(launch / tip_speed, _LEAST_SCALING) if tip_speed else 1.0
        begins = motion.begins
        contact, duration = (
            begins + (time - begins) / scaling for time in (contact, motion.duration)
        )
        rest = contact + batch.duration(world, launch, friction, start)

        period = self.frame_period_ns * 1e-9
        times = period * np.arange(1, math.ceil(max(duration, rest) / period) + 2)
        positions, velocities = motion.sample(begins + np.maximum(times - begins, 0) * scaling)
        slid = batch.travelled(world, times - contact, launch, friction, start)
        points = np.outer(slid, [math.cos(heading), math.sin(heading)]) + np.r_[start, start_y]
        self._future = deque(
            SceneState(position, scaling * velocity, PlanarPose(*point), contact < time < rest)
            for time, position, velocity, point in zip(
                times.tolist(), positions, velocities, points.tolist(), strict=True
            )
        )
        return duration

    def step(self) -> SceneState:
        if self._future:
            self._state = self._future.popleft()
        self.box = self._state.box
        return self._state

    def _contact(self, motion: Trajectory, box: PlanarPose) -> tuple[float, tuple[float, float]]:
        """When the tip first enters the box's rear face, and its velocity. Zeros if never."""
        chain = self._rig.chain
        length, width, height = self._rig.box.size
        times = np.arange(0, motion.duration + _CONTACT_SEARCH_STEP, _CONTACT_SEARCH_STEP)
        x, y, z = chain.position(motion.sample(times)[0]).T
        depth = x - (box.x - length / 2)
        facing = (np.abs(y - box.y) <= width / 2) & (z >= 0) & (z <= height)
        entering = np.flatnonzero((depth[:-1] < 0) & (depth[1:] >= 0) & facing[1:])
        if not len(entering):
            return 0.0, (0.0, 0.0)
        around = slice(entering[0], entering[0] + 2)
        time = float(np.interp(0, depth[around], times[around]))
        position, velocity = motion.sample(time)
        forward, left, _ = (float(row @ velocity) for row in chain.jacobian(position))
        return time, (max(forward, 0.0), left)
