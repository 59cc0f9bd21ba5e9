"""Photographs of a rig by Gazebo's camera, with the box and the distractors put where asked."""

import os
import tempfile
import time
from pathlib import Path

import numpy as np

from simreal_ros import Rig
from simreal_ros.engines.gazebo import bindings
from simreal_ros.pushing.planning.strike import StrikePlanner
from simreal_ros.pushing.worlds.gazebo import world_file
from simreal_ros.pushing.worlds.gazebo.camera import GazeboCamera
from simreal_ros.pushing.worlds.world import World

Place = tuple[float, float, float]  # x, y and yaw


class Studio:
    """With ``file``, that world is loaded. Otherwise one is written for the rig."""

    def __init__(
        self, rig: str, settings: list[str], box_marker: bool = True, file: Path | None = None
    ) -> None:
        os.environ.update(bindings.environment())
        self.rig, world = Rig.load(rig, settings), World.load(rig, settings)
        self.world = world
        self._sim, self._math = bindings.load()
        self._camera = GazeboCamera(self.rig, world, 0, box_marker=False)  # for colour
        self.intrinsics, self._steps = self._camera.intrinsics, round(1000 / world.frame_rate)
        self._moves: dict[str, Place] = {}
        self._home, self._now = StrikePlanner(self.rig).home.tolist(), 0
        with tempfile.TemporaryDirectory() as folder:
            file = file or world_file.write(self.rig, world, Path(folder), False, True, box_marker)
            self._fixture = self._sim.TestFixture(str(file))
            self._fixture.on_pre_update(self._before_step)
            self._fixture.finalize()
            self._server = self._fixture.server()
            self._server.run(True, 1, False)

    def photograph(self, **places: Place) -> np.ndarray:
        """An RGB image, once the models of these names have been moved."""
        self._moves, settled = places, self._now + 5 * 10**6
        for _ in range(200):
            self._server.run(True, self._steps, False)
            time.sleep(0.02)
            if fresh := [image for stamp, image in self._camera.take() if stamp > settled]:
                return fresh[-1]
        raise TimeoutError("Gazebo's camera gives no image")

    def close(self) -> None:
        self._camera.close()
        del self._server, self._fixture

    def _before_step(self, info: object, ecm: object) -> None:
        sim, self._now = self._sim, info.iterations * 10**6
        world = sim.World(sim.world_entity(ecm))
        arm = sim.Model(world.model_by_name(ecm, world_file.ARM))
        for name, position in zip(self.rig.chain.names, self._home, strict=True):
            joint = sim.Joint(arm.joint_by_name(ecm, name))
            joint.reset_position(ecm, [position])
            joint.set_velocity(ecm, [0.0])
        moves, self._moves = self._moves, {}
        for name, (x, y, yaw) in moves.items():
            z = self.rig.box.size[2] / 2 if name == world_file.BOX else 0
            pose = self._math.Pose3d(x, y, z, 0, 0, yaw)
            sim.Model(world.model_by_name(ecm, name)).set_world_pose_cmd(ecm, pose)
