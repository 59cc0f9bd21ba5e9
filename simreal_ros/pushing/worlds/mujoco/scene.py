"""The MuJoCo backend. Servos get their goals as the driver would send them, without a bus."""

import math
from collections import deque

import numpy as np

from simreal_ros.common.arrays import Floats
from simreal_ros.drivers.emulator.physics import PROFILE_STEPS, STEP
from simreal_ros.drivers.servo import mapping, streaming
from simreal_ros.drivers.servo.servos import TICKS
from simreal_ros.drivers.servo.streaming import GravityCompensation
from simreal_ros.pushing.rig import Rig
from simreal_ros.pushing.task import PlanarPose
from simreal_ros.pushing.worlds import batch, workbench
from simreal_ros.pushing.worlds.mujoco import model
from simreal_ros.pushing.worlds.mujoco.physics import Physics
from simreal_ros.pushing.worlds.scene import DrawnScene, SceneState, View
from simreal_ros.pushing.worlds.world import World
from simreal_ros.robot.trajectory import Trajectory

_PERIOD = PROFILE_STEPS * STEP
_TICK = math.tau / TICKS
_SETTLE = 0.15  # s after a motion, on top of three lags


class MujocoScene(DrawnScene):
    """The rig's arm and box in MuJoCo. Joint positions, in and out, are the encoders'."""

    def __init__(self, rig: Rig, world: World, home: Floats, view: View) -> None:
        super().__init__(rig, world, home, view)
        self._periods = max(round(1 / world.frame_rate / _PERIOD), 1)
        self.frame_period_ns = round(self._periods * _PERIOD * 1e9)
        self.physics = physics = Physics(rig, world)
        self._zero_errors = workbench.zero_errors(rig, world)
        self._compensation = None
        if physics.motor:  # from the gain and the voltage, which a driver reads off the servos
            stiffness = mapping.servo_family(rig).stiffness(physics.motor.gain, world.supply)
            self._compensation = GravityCompensation(rig, np.full(len(home), stiffness))
        self._commands: deque[tuple[Floats, Floats]] = deque()  # one for each period to come
        self._at_home = False
        self.reset(PlanarPose(0.0))

    @staticmethod
    def check(world: World) -> None:
        world.refuse(["stamp_offset"], "is for the emulator, whose camera has a clock of its own")

    def reset(self, box: PlanarPose) -> None:
        """Put the box there. An arm that came home by itself stays, with its gears as they lie."""
        self.physics.put_box(box)
        if self._commands or not self._at_home:
            self._commands.clear()
            angles = self._home + self._zero_errors
            self.physics.put_arm(
                angles, angles + (self._compensation.at(self._home) if self._compensation else 0)
            )
            self._at_home = True
            if self._compensation:
                self._compensation.forget()

    def follow(self, motion: Trajectory, rng: np.random.Generator) -> float:
        rig, duration = self._rig, motion.duration + _SETTLE + 3 * self._rig.lag
        self.physics.friction = float(batch.draw_friction(self._world, rng))
        self._at_home = bool(np.allclose(motion.positions[-1], self._home))
        times = np.arange(0, duration, _PERIOD)
        if self._compensation:
            cycles = np.floor(times * rig.hardware.rate + 1e-6) / rig.hardware.rate
            goals, speeds = streaming.goals(rig, self._compensation.begin(motion), cycles)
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
        if self._compensation:
            positions = _in_ticks(positions)
            if commanded:
                self._compensation.see(positions)
        self.box, self.box_lean = physics.box, physics.box_lean
        return SceneState(
            positions, physics.velocities, self.box, physics.box_moving, self.box_lean
        )


def _in_ticks(angles: Floats) -> Floats:
    """Rounded to the resolution of a servo's encoder."""
    return np.asarray(np.round(angles / _TICK) * _TICK)
