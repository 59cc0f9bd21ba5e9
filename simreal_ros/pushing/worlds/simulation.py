"""Starts a simulated backend, and reports its scene as the sensors would, frame by frame."""

import os
from collections.abc import Sequence
from pkgutil import resolve_name
from typing import NamedTuple

import numpy as np

from simreal_ros.common.arrays import Floats
from simreal_ros.common.errors import InputError
from simreal_ros.engines.gazebo import bindings
from simreal_ros.pushing.backends import SIMULATORS, Backend
from simreal_ros.pushing.planning.strike import StrikePlanner
from simreal_ros.pushing.rig import Rig
from simreal_ros.pushing.task import Action, PlanarPose
from simreal_ros.pushing.worlds import batch, workbench
from simreal_ros.pushing.worlds.scene import Scene, View
from simreal_ros.pushing.worlds.world import World
from simreal_ros.robot.actuator import STEP
from simreal_ros.robot.trajectory import MAX_DURATION, Trajectory

_UNWATCHED = View()


class Frame(NamedTuple):
    """The measured joints, and the measured pose of the box."""

    positions: Floats
    velocities: Floats
    box: PlanarPose


class Simulation:
    """Steps a scene of any backend, and adds the world's latency and errors of measurement.

    Each push draws from its own random stream, so waiting between pushes changes nothing.

    Attributes:
        world: The true values.
        scene: The scene that it steps.
        period: The seconds between frames.
        period_ns: The same in nanoseconds.
    """

    def __init__(self, rig: Rig, world: World, scene: Scene, seed: int) -> None:
        self._rig, self.world, self.scene = rig, world, scene
        self._seeds = np.random.SeedSequence(seed)
        self._rng = np.random.default_rng(self._seeds.spawn(1)[0])
        self._hand = np.random.default_rng([seed, 2])
        self.period = scene.frame_period_ns * 1e-9
        self.period_ns = scene.frame_period_ns
        # After anything moves, enough frames follow for the meter to see the box at rest.
        self._rest_frames = round(2 * rig.tracking.settle / self.period) + 3
        self._arm_frames = 0
        self._state = scene.step()
        self.reset()

    @property
    def busy(self) -> bool:
        """Whether a push or a reset is still being played."""
        return self._busy_frames > 0

    @property
    def box_lean(self) -> float:
        """The angle between the box's top and the table, which a tracker of whole poses sees."""
        return self._state.box_lean

    def reset(self) -> None:
        """Put the box back on its mark, as well as a hand does, and the arm at home."""
        self.scene.reset(workbench.draw_placement(self._rig, self.world, self._hand))
        self._forget_errors()
        self._arm_frames, self._busy_frames = 0, self._rest_frames

    def measure_anew(self) -> None:
        """Drop the last slide's error, and give the jitter a new stream, before slow pushing."""
        self._forget_errors()
        self._rng = np.random.default_rng(self._seeds.spawn(1)[0])

    def follow(self, trajectory: Trajectory) -> None:
        """Start a strike, or refuse the whole of it with ``InputError``."""
        if self._arm_frames or self._state.box_moving:
            raise InputError("a trajectory came while the arm or the box was still moving")
        self.stroke(trajectory.executed_by(self._rig.chain, self._state.positions))
        self._next_error = self._rng.normal(0, self.world.sensor_noise)
        self._next_glitch = float(batch.draw_glitch(self.world, self._rng)), self._state.box.x

    def stroke(self, motion: Trajectory) -> None:
        """Start a motion that has been checked, and begins where the arm stands."""
        if self._rig.actuators:
            motion = _as_followed(self._rig, motion)
        if self.world.latency:
            motion = motion.delayed(self.world.latency)
        self._play(motion)

    def hold(self) -> None:
        """Stop the arm where it is."""
        here = self._state.positions[None]
        self._play(Trajectory(self._rig.chain.names, np.zeros(1), here, 0 * here))

    def step(self) -> Frame:
        """Let one frame period pass, and return what is then measured."""
        if self.busy:
            self._state = self.scene.step()
            self._busy_frames -= 1
            self._arm_frames = max(self._arm_frames - 1, 0)
            if self._state.box_moving:
                # The error of this push's distance: it holds wherever the box is not where it was.
                self._error = self._next_error
                self._fraction, self._origin = self._next_glitch
                self._busy_frames = max(self._busy_frames, self._rest_frames)
        else:
            self.scene.idle()
        x, y, yaw = self._state.box
        x = self.world.sensor_scale * (x - (1 - self._fraction) * (x - self._origin))
        y *= self.world.sensor_scale
        if self.world.jitter:
            x, y = self._rng.normal((x, y), self.world.jitter)
        return Frame(
            self._state.positions, self._state.velocities, PlanarPose(x + self._error, y, yaw)
        )

    def close(self) -> None:
        """Release the scene's engine and camera."""
        self.scene.close()

    def _play(self, motion: Trajectory) -> None:
        self._rng = np.random.default_rng(self._seeds.spawn(1)[0])
        duration = self.scene.follow(motion, self._rng)
        self._arm_frames = self._busy_frames = int(duration / self.period) + 2

    def _forget_errors(self) -> None:
        self._error = self._next_error = 0.0
        # A glitch shows only a fraction of the slide from its origin.
        self._fraction, self._origin = self._next_glitch = 1.0, 0.0


def _as_followed(rig: Rig, motion: Trajectory) -> Trajectory:
    """The motion that the rig's measured actuators would make of ``motion``."""
    times = np.arange(0, min(motion.duration + 5 * rig.lag + 0.05, MAX_DURATION), STEP)
    positions = motion.sample(times)[0]
    for index, name in enumerate(motion.names):
        if name in rig.actuators:
            positions[:, index] = rig.actuators[name].follow(positions[:, index])
    velocities = np.gradient(positions, STEP, axis=0)
    velocities[[0, -1]] = 0
    return Trajectory(motion.names, times, positions, velocities)


def scene_for(backend: Backend, world: World) -> type[Scene]:
    """The class of scene in which ``backend`` plays ``world``, or else an ``InputError``."""
    kind: type[Scene] = resolve_name(backend.own_scene if world.model else backend.scene)
    kind.check(world)
    return kind


def simulate(
    backend: Backend, rig: Rig, world: World, seed: int = 0, view: View = _UNWATCHED
) -> Simulation:
    """Start a simulation of a rig, with the arm at home and the box on its mark.

    Args:
        backend: A simulated backend.
        rig: The arm, the lane and the box.
        world: The true values.
        seed: That of the scatter and of the errors of measurement.
        view: Whether there is a camera or a window.

    Raises:
        InputError: The backend is not installed, or cannot play this rig or this world.
    """
    scene = scene_for(backend, world)(rig, world, StrikePlanner(rig).home, view)
    return Simulation(rig, world, scene, seed)


def start(
    backend: str,
    rig_name: str,
    overrides: Sequence[str] = (),
    seed: int = 0,
    view: View = _UNWATCHED,
) -> Simulation:
    """Like ``simulate``, from the names of a backend and a rig, in that rig's own world."""
    chosen, rig = SIMULATORS.choose(backend), Rig.load(rig_name, overrides)
    world = World.load(rig_name, overrides, any_model=bool(chosen.own_scene))
    return simulate(chosen, rig, world, seed, view)


class SinglePushes:
    """Strikes the box in a physics engine one push at a time, without ROS and without noise."""

    def __init__(self, backend: Backend, rig: Rig, friction: float) -> None:
        os.environ.update(bindings.environment())
        self._limits, self._planner = rig.speeds, StrikePlanner(rig)
        self._simulation = simulate(backend, rig, World(friction))

    def push(self, speed: float, start: float = 0.0) -> PlanarPose:
        """Where the box stops after a push at ``speed``: from its mark, by default.

        With a ``start``, it is nudged again from that x, where it must be lying.
        """
        speed, planner = float(self._limits.clip(speed)), self._planner
        if not start:
            self._simulation.reset()
            self._play()
        self._simulation.follow(
            planner.plan_action(Action(speed), PlanarPose(start), 2 if start else 1)
        )
        return self._play()

    def close(self) -> None:
        """Release the engine."""
        self._simulation.close()

    def _play(self) -> PlanarPose:
        while self._simulation.busy:
            box = self._simulation.step().box
        return box
