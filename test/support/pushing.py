"""Slow pushing in MuJoCo, seen through a camera that is noisy and late."""

import math
import time
from collections import deque
from functools import cache
from typing import NamedTuple

import numpy as np

from simreal_ros import Rig
from simreal_ros.pushing.task import PlanarPose
from simreal_ros.pushing.worlds.mujoco.scene import MujocoScene
from simreal_ros.pushing.worlds.scene import View
from simreal_ros.pushing.worlds.world import World
from simreal_ros.robot.trajectory import Trajectory
from simreal_ros.task.pushing.pushing import Pushing
from simreal_ros.task.pushing.stroke import Outcome, Stroke
from simreal_ros.task.pushing.workspace import Workspace

NOISE, LATENCY, FRAME_RATE = (0.001, 0.001, math.radians(1)), 0.05, 30


class Job(NamedTuple):
    """``box`` is the true pose at the end, and ``seconds`` the robot's time.

    ``knocked`` is the most that the box moved in a stroke before the push was to begin, and
    ``unexplained`` counts the poses that a watcher would have put down to something else.
    """

    outcome: Outcome
    box: PlanarPose
    seconds: float
    strokes: list[Stroke]
    knocked: float
    unexplained: int
    slowest_call: float


@cache
def loaded(name, settings=()):
    """One object for each rig, so that its workspace is mapped once."""
    return Rig.load(name, settings)


class Table:
    """``scene`` is one of the same rig that something else plays too."""

    def __init__(self, name, settings=(), seed=0, scene=None):
        self.rig, world = loaded(name, tuple(settings)), World.load(name, settings)
        self.workspace = Workspace.of(self.rig)
        self.scene = scene or MujocoScene(self.rig, world, self.workspace.home, View())
        self.rng, self.now, self.hidden = np.random.default_rng(seed), 0.0, False
        self._on_their_way, self._next_frame = deque(), 0.0
        self.state = self.scene.step()

    def put(self, box):
        self.scene.reset(box)
        self._on_their_way.clear()
        self.state = self.scene.step()

    def random_pose(self):
        """Anywhere in the workspace, at any yaw."""
        lane = self.rig.lane
        while True:
            x, y = self.rng.uniform([-0.1, -lane.width / 2], [lane.length, lane.width / 2])
            if self.workspace.holds(x, y):
                return PlanarPose(x, y, self.rng.uniform(-math.pi, math.pi))

    def tick(self):
        """Lets a step of the scene pass, and returns the poses that arrive."""
        self.state = self.scene.step()
        self.now += self.scene.frame_period_ns * 1e-9
        if self.now >= self._next_frame:
            self._next_frame = max(self._next_frame + 1 / FRAME_RATE, self.now)
            pose = PlanarPose(*self.rng.normal(self.state.box, NOISE).tolist())
            self._on_their_way.append((self.now + LATENCY, pose))
        arrived = []
        while self._on_their_way and self._on_their_way[0][0] <= self.now:
            arrived.append(self._on_their_way.popleft()[1])
        return [] if self.hidden else arrived

    def start(self, trajectory):
        """Returns when it will have ended, and the arm settled."""
        motion = trajectory.executed_by(self.rig.chain, self.state.positions)
        return self.now + self.scene.follow(motion, self.rng)

    def hold(self):
        """Stops the arm where it is, and waits for it to settle."""
        here = self.state.positions[None]
        until = self.start(Trajectory(self.rig.chain.names, np.zeros(1), here, 0 * here))
        while self.now < until:
            self.tick()

    def push(self, goal, each_stroke=lambda stroke: None):
        """Each call of ``step`` takes a step of the scene, so that planning takes its time."""
        pushing, began, strokes = Pushing(self.rig, goal), self.now, []
        knocked, unexplained, slowest = 0.0, 0, 0.0
        while True:
            for pose in self.tick():
                pushing.see(self.now, pose)
            called = time.thread_time()
            step = pushing.step(self.now, self.state.positions)
            slowest = max(slowest, time.thread_time() - called)
            if isinstance(step, Outcome):
                seconds = self.now - began
                return Job(step, self.state.box, seconds, strokes, knocked, unexplained, slowest)
            if step is None:
                continue
            strokes.append(step)
            since, before, until = self.now, self.state.box, self.start(step.trajectory)
            while self.now < until:
                for pose in self.tick():
                    pushing.see(self.now, pose)
                    unexplained += not step.explains(pose, self.now - since)
                if step.touches_at is None or self.now - since < step.touches_at:
                    knocked = max(knocked, math.dist(before[:2], self.state.box[:2]))
            each_stroke(step)
