"""The MuJoCo backend. Servos get their goals as the driver would send them, without a bus."""

import math
from collections import deque
from typing import TYPE_CHECKING

import numpy as np

from simreal_ros.common.arrays import Floats
from simreal_ros.drivers.servo import mapping, streaming
from simreal_ros.drivers.servo.servos import TICKS
from simreal_ros.drivers.servo.streaming import GravityCompensation
from simreal_ros.pushing.rig import Rig
from simreal_ros.pushing.task import PlanarPose
from simreal_ros.pushing.trials.box_watch import TIPPED
from simreal_ros.pushing.worlds import batch, workbench
from simreal_ros.pushing.worlds.mujoco import model
from simreal_ros.pushing.worlds.mujoco.physics import PROFILE_STEPS, STEP, Physics
from simreal_ros.pushing.worlds.scene import SceneState, View
from simreal_ros.pushing.worlds.world import World
from simreal_ros.robot.trajectory import Trajectory

if TYPE_CHECKING:  # OpenCV is slow to import, and needed only with a camera
    from simreal_ros.camera.frames import Image

_PERIOD = PROFILE_STEPS * STEP
_TICK = math.tau / TICKS
_SETTLE = 0.15  # s after a motion, on top of three lags


class Watched:
    """What both of MuJoCo's scenes share: a rendered camera, which sees ``box`` unless it tips."""

    box, box_lean = PlanarPose(0.0), 0.0

    def __init__(self, rig: Rig, world: World, view: View) -> None:
        self._camera = None
        if view.camera:
            from simreal_ros.pushing.worlds.camera import RenderedCamera  # OpenCV is slow to import

            self._camera = RenderedCamera(rig, world, view.seed)
        self.intrinsics = self._camera.intrinsics if self._camera else None

    def images(self) -> list[tuple[int, "Image"]]:
        places = [(*self.box, 0.0)] if self.box_lean <= TIPPED else []
        return [(0, self._camera.render(places))] if self._camera else []

    def idle(self) -> None:
        pass

    def close(self) -> None:
        pass


class MujocoScene(Watched):
    """Joint positions, both ways, are as the encoders read them."""

    def __init__(self, rig: Rig, world: World, home: Floats, view: View) -> None:
        super().__init__(rig, world, view)
        self._periods = max(round(1 / world.frame_rate / _PERIOD), 1)
        self.frame_period_ns = round(self._periods * _PERIOD * 1e9)
        self._rig, self._world, self._home = rig, world, home
        self.physics = physics = Physics(rig, world)
        self._zero_errors = workbench.zero_errors(rig, world)
        self._sag = None
        if physics.motor:  # from the gain and the voltage, which a driver reads off the servos
            stiffness = mapping.servo_family(rig).stiffness(physics.motor.gain, world.supply)
            self._sag = GravityCompensation(rig, np.full(len(home), stiffness))
        self._commands: deque[tuple[Floats, Floats]] = deque()  # one for each period to come
        self._at_home = False
        self.reset(PlanarPose(0.0))

    @staticmethod
    def check(world: World) -> None:
        world.refuse(["stamp_offset"], "is for the emulator, whose camera has a clock of its own")

    def reset(self, box: PlanarPose) -> None:
        """An arm that has come home by itself stays as it is, with its gears as they lie."""
        self.physics.put_box(box)
        if self._commands or not self._at_home:
            self._commands.clear()
            angles = self._home + self._zero_errors
            self.physics.put_arm(angles, angles + (self._sag.at(self._home) if self._sag else 0))
            self._at_home = True
            if self._sag:
                self._sag.forget()

    def follow(self, motion: Trajectory, rng: np.random.Generator) -> float:
        rig, duration = self._rig, motion.duration + _SETTLE + 3 * self._rig.lag
        self.physics.friction = float(batch.draw_friction(self._world, rng))
        self._at_home = bool(np.allclose(motion.positions[-1], self._home))
        times = np.arange(0, duration, _PERIOD)
        if self._sag:
            cycles = np.floor(times * rig.hardware.rate + 1e-6) / rig.hardware.rate
            goals, speeds = streaming.goals(rig, self._sag.begin(motion), cycles)
            goals, speeds = _in_ticks(goals), _in_ticks(speeds)
        else:
            goals = motion.sample(times + _PERIOD + model.drive_lead())[0]
            speeds = np.full(goals.shape, math.inf)
        self._commands = deque(zip(goals + self._zero_errors, speeds, strict=True))
        return duration

    def step(self) -> SceneState:
        physics, commanded = self.physics, bool(self._commands)
        for _ in range(self._periods):
            if self._commands:
                physics.goal[:], physics.speed_limit[:] = self._commands.popleft()
            physics.advance()
        positions = physics.angles - self._zero_errors
        if self._sag:
            positions = _in_ticks(positions)
            if commanded:
                self._sag.see(positions)
        self.box, self.box_lean = physics.box, physics.box_lean
        return SceneState(
            positions, physics.velocities, self.box, physics.box_moving, self.box_lean
        )


def _in_ticks(angles: Floats) -> Floats:
    return np.asarray(np.round(angles / _TICK) * _TICK)
