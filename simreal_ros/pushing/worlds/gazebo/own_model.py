"""The Gazebo backend in a world of the user's own. The rig lends its arm, if that has none."""

import math
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np

from simreal_ros.common.arrays import Floats
from simreal_ros.common.errors import InputError
from simreal_ros.engines import model_files
from simreal_ros.engines.gazebo import bindings, controller, sdf
from simreal_ros.engines.gazebo.controller import PositionController
from simreal_ros.engines.gazebo.sdf import tag, value
from simreal_ros.engines.model_files import ModelEdits
from simreal_ros.pushing.rig import Rig
from simreal_ros.pushing.task import PlanarPose
from simreal_ros.pushing.worlds import own_model
from simreal_ros.pushing.worlds.gazebo import world_file
from simreal_ros.pushing.worlds.gazebo.scene import GazeboScene
from simreal_ros.pushing.worlds.scene import View
from simreal_ros.pushing.worlds.world import World
from simreal_ros.robot.trajectory import Trajectory

_LENT = "simreal_arm"  # the name of the rig's arm, in a world that has none


class GazeboModelScene(GazeboScene):
    """The task in a user's SDF or URDF, whose box must have its origin in its middle."""

    def __init__(self, rig: Rig, world: World, home: Floats, view: View) -> None:
        path = Path(world.model)
        if view.camera or view.window:
            raise InputError("Gazebo's camera and window are for the package's own world")
        self._model = model = sdf.SdfModel(path)
        free = {one.path[0]: one for one in model.free}
        if not (name := own_model.box_among(free, path)):
            raise InputError(f"{path} has no free model to be struck")
        size = np.array(rig.box.size)
        collisions = (one for link in free[name].links for one in link.all("collision"))
        if shape := next((box for one in collisions for box in one.below("box")), None):
            size = sdf.numbers(shape, ["size"], "1 1 1")
            own_model.check_size(rig, size, path)
        self._start = free[name].position if model.world else np.array([0, 0, size[2] / 2])
        jointed = {joint.name: one for one in model.instances for joint in one.moving_joints}
        self._own_arm = set(rig.chain.names) <= set(jointed)
        self._lane = own_model.beside_arm(rig, self._start) if self._own_arm else np.eye(4)
        if not self._own_arm:
            self._lane[:3, 3] = self._start - [0, 0, size[2] / 2]
        self.arm_name = jointed[rig.chain.names[0]].path[0] if self._own_arm else _LENT
        self.box_name, self.step_ns = name, round(model.step * 1e9)
        self._drives: list[Any] = []
        self._box_yaw: float | None = None
        super().__init__(rig, world, home, view)

    @staticmethod
    def check(world: World) -> None:
        own_model.check(world)
        if model_files.format_of(Path(world.model)) == model_files.MJCF:
            raise InputError(f"{world.model} is an MJCF, so it needs the mujoco backend")
        bindings.release()

    def follow(self, motion: Trajectory, rng: np.random.Generator) -> float:
        delay = self._model.files.delay
        return super().follow(motion.delayed(delay) if delay else motion, rng)

    def _write_world(self, world: World, view: View, folder: Path) -> Path:
        added = ""
        if not self._own_arm:
            arm = folder / world_file.ARM_FILE
            ElementTree.ElementTree(world_file.arm(self._rig, world)).write(arm, encoding="utf-8")
            pose = value("pose", *self._lane[:3, 3], 0, 0, 0)
            added = ElementTree.tostring(
                tag("include", value("uri", arm), value("name", _LENT), pose), "unicode"
            )
        return self._model.write_world(ModelEdits(self._model.files), folder / "own", added)

    def _begin_motion(self, ecm: Any) -> None:
        """There is no rotor of the ground to turn back."""

    def _command(self, ecm: Any, goals: list[float], rates: list[float]) -> None:
        if not self._own_arm:
            super()._command(ecm, goals, rates)
            return
        self._drives = self._drives or [
            PositionController.of(controller.controller_plugin(self._model.files, name)).driving(
                joint, ecm, self.step_ns * 1e-9
            )
            for name, joint in zip(self._rig.chain.names, self._joints, strict=True)
        ]
        for drive, joint, goal in zip(self._drives, self._joints, goals, strict=True):
            drive(goal, joint.position(ecm)[0])

    def _put_box(self, ecm: Any, box: PlanarPose) -> None:
        self._drives = []
        if self._box_yaw is None:
            self._box_yaw = self._box_link.world_pose(ecm).yaw()
        x, y, _, _ = self._lane @ [box.x, box.y, 0, 1]
        pose = self._math.Pose3d(x, y, self._start[2], 0, 0, box.yaw + self._box_yaw)
        self._box.set_world_pose_cmd(ecm, pose)

    def _box_pose(self, ecm: Any) -> PlanarPose:
        pose = self._box_link.world_pose(ecm)
        x, y, _, _ = np.linalg.solve(self._lane, [pose.x(), pose.y(), pose.z(), 1])
        return PlanarPose(
            float(x), float(y), math.remainder(pose.yaw() - (self._box_yaw or 0), math.tau)
        )
