"""A simulated arm in gz-sim, which steps inside this process."""

import math
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from simreal_ros.common.arrays import Floats
from simreal_ros.common.errors import InputError
from simreal_ros.drivers.playback.stand_ins import ArmState
from simreal_ros.engines import drives, model_files
from simreal_ros.engines.gazebo import bindings
from simreal_ros.engines.gazebo.controller import PositionController, controller_plugin
from simreal_ros.engines.gazebo.sdf import SdfModel
from simreal_ros.engines.model_files import ModelEdits

_PERIOD = 0.004  # s between two commands


class GazeboArm:
    """The joints ``names`` of a URDF or an SDF, at rest at ``start``. It measures no efforts.

    Each joint has the control law with which ``identify`` replays it in Gazebo.
    """

    def __init__(self, path: Path, names: Sequence[str], start: Floats) -> None:
        if model_files.format_of(path) == model_files.MJCF:
            raise InputError(f"{path} is an MJCF, which runs in mujoco, not in gazebo")
        self._sim, self._model = bindings.load()[0], SdfModel(path)
        owners = (one for one in self._model.instances if len(one.path) == 1)
        having = [one for one in owners if {j.name for j in one.moving_joints} >= set(names)]
        if not having:
            raise InputError(f"{path} has no model with the joints {', '.join(names)}")
        self._name, self._mimics = having[0].path[0], drives.mimics(having[0].node)
        self._names, self._commands = list(names), start.tolist()
        self._steps = math.ceil(_PERIOD / self._model.step - 1e-9)
        self.period = self._steps * self._model.step
        self._joints: dict[str, Any] = {}
        self._drives: list[Callable[[float, float], None]] = []
        self._state: ArmState | None = None
        with (
            tempfile.TemporaryDirectory(prefix="simreal-") as folder,
            bindings.own_signal_handlers(),
        ):
            world = self._model.write_world(ModelEdits(self._model.files), Path(folder))
            self._fixture = self._sim.TestFixture(str(world))
            self._fixture.on_pre_update(self._before_step)
            self._fixture.finalize()
            self._server = self._fixture.server()
            self._server.run(True, 2, False)
        if not self._joints:
            raise InputError(f"Gazebo could not load {path}; its own errors are above")

    def step(self, commands: Floats) -> ArmState:
        self._commands, self._state = commands.tolist(), None
        self._server.run(True, self._steps, False)
        assert self._state is not None
        return self._state

    def close(self) -> None:
        with bindings.own_signal_handlers():
            del self._server, self._fixture

    def _before_step(self, info: Any, ecm: Any) -> None:
        if not self._joints:
            self._set_up(ecm)
            return
        angles = {name: joint.position(ecm)[0] for name, joint in self._joints.items()}
        if self._state is None:
            rates = [self._joints[name].velocity(ecm)[0] for name in self._names]
            places = [angles[name] for name in self._names]
            self._state = ArmState(np.array(places), np.array(rates), np.empty(0))
        for name, drive, goal in zip(self._names, self._drives, self._commands, strict=True):
            drive(goal, angles[name])
        for name, (leader, multiplier, offset) in self._mimics.items():
            error = multiplier * angles[leader] + offset - angles[name]
            self._joints[name].set_velocity(ecm, [error / self._model.step])

    def _set_up(self, ecm: Any) -> None:
        sim, model = self._sim, self._model
        arm = sim.Model(sim.World(sim.world_entity(ecm)).model_by_name(ecm, self._name))
        joints = {n: sim.Joint(arm.joint_by_name(ecm, n)) for n in (*self._names, *self._mimics)}
        if not all(joint.valid(ecm) for joint in joints.values()):
            return
        for joint in joints.values():
            joint.enable_position_check(ecm, True)
            joint.enable_velocity_check(ecm, True)
        for name, position in zip(self._names, self._commands, strict=True):
            joints[name].reset_position(ecm, [position])
            law = PositionController.of(controller_plugin(model.files, name))
            self._drives.append(law.driving(joints[name], ecm, model.step))
        self._joints = joints
