"""The arm, its servos, the table and the box, as time passes in MuJoCo."""

import math

import mujoco
import numpy as np

from simreal_ros.common.arrays import Indices
from simreal_ros.drivers.emulator.physics import PROFILE_STEPS, STEP, ArmPhysics, motor_of
from simreal_ros.pushing.rig import Rig
from simreal_ros.pushing.task import PlanarPose, yaw_of
from simreal_ros.pushing.worlds import batch
from simreal_ros.pushing.worlds.mujoco import model
from simreal_ros.pushing.worlds.world import World

_NEAR_STEPS = 4  # into which a step is split while the tip is at the box
_NEAR = 0.02  # m
_BOX_AT_REST = 5e-4  # m/s


class Physics(ArmPhysics):
    """The bench's rigid-body dynamics, which the MuJoCo backend and the emulator both step.

    A rig without servos has no ``motor``: its joints are stiff drives, which reach each goal by the
    end of the next ``advance``.
    """

    def __init__(self, rig: Rig, world: World) -> None:
        self._rig, self._world = rig, world
        motor = motor_of(rig, world.supply) if rig.hardware.protocol else None
        super().__init__(model.build(rig, world, motor), rig.chain.names, motor, world.servo_lag)
        m = self.model
        box = m.joint(model.BOX)
        self._box_pose = self.data.qpos[box.qposadr[0] :][:7]
        self._box_twist = self.data.qvel[box.dofadr[0] :][:6]
        self._box_force = self.data.xfrc_applied[m.body(model.BOX).id]
        self._table, self._box = m.geom(model.TABLE).id, m.geom(model.BOX).id
        self._striker = _last_shapes(m, m.joint(rig.chain.leading[-1].name).id)
        self._near = math.hypot(*rig.box.size) / 2 + _NEAR + m.geom_rbound[self._striker]

        self.friction = world.friction  # of the box on the table
        self.table_touches = 0  # how many advances have ended with a link on the table
        self._struck = False
        self.put_box(PlanarPose(0.0))

    def put_box(self, pose: PlanarPose) -> None:
        """Set the box down at rest on the table."""
        half = pose.yaw / 2
        height = self._rig.box.size[2] / 2
        self._box_pose[:] = pose.x, pose.y, height, math.cos(half), 0, 0, math.sin(half)
        self._box_twist[:] = 0.0
        self.model.geom_conaffinity[self._box], self._struck = 1, False

    def throw_box(self, forward: float, left: float = 0.0, yaw_rate: float = 0.0) -> None:
        """Give the box a velocity, in m/s and rad/s."""
        self._box_twist[:] = forward, left, 0, 0, 0, yaw_rate

    @property
    def box(self) -> PlanarPose:
        """The box's pose on the table."""
        x, y, _, qw, qx, qy, qz = self._box_pose.tolist()
        return PlanarPose(x, y, yaw_of(qx, qy, qz, qw))

    @property
    def box_lean(self) -> float:
        """The angle between the box's top and the table."""
        return 2 * math.asin(min(math.hypot(*self._box_pose[4:6]), 1.0))

    @property
    def box_moving(self) -> bool:
        """Whether the box moves by more than soft contacts let it creep down a slope."""
        forward, left, up, *angular = self._box_twist.tolist()
        rim = math.hypot(*angular) * self._rig.box.size[0] / 2
        creep = 0.05 * math.hypot(*self.model.opt.gravity[:2])
        return math.hypot(forward, left, up, rim) > _BOX_AT_REST + creep

    def advance(self, steps: int = PROFILE_STEPS) -> None:
        m, data, seconds = self.model, self.data, steps * STEP
        if self.motor:
            self._run_servos(self.motor, seconds)
        else:
            data.ctrl[:] = (self.goal - data.act) / seconds
            data.qfrc_applied[self._dofs] = data.qfrc_bias[self._dofs]
        self._set_floor()
        apart = data.geom_xpos[self._striker] - self._box_pose[:3]
        split = _NEAR_STEPS if ((apart * apart).sum(axis=1) < self._near**2).any() else 1
        m.opt.timestep = STEP / split
        resting = None if self.box_moving or split > 1 else self._box_pose[:2].copy()
        mujoco.mj_step(m, data, steps * split)
        if resting is not None and not self.box_moving:
            self._box_pose[:2] = resting
        pairs = data.contact.geom.tolist()
        self.table_touches += any(self._table in pair and self._box not in pair for pair in pairs)
        if self._world.gain != 1 or self._world.gain_drop:
            self._weaken_blow()

    def _set_floor(self) -> None:
        """Apply the friction under the box, and any viscous drag."""
        world, friction = self._world, self.friction
        if world.patch and world.patch["start"] <= self._box_pose[0] < world.patch["end"]:
            friction *= world.patch["friction"] / world.friction
        self.model.pair_friction[0, :2] = friction
        if world.drag:
            self._box_force[:2] = -world.drag * self._rig.box.mass * self._box_twist[:2]

    def _weaken_blow(self) -> None:
        """Scale the box's launch by ``world.gain``, and keep the arm from making up for it."""
        speed = math.hypot(*self._box_twist[:2])
        if self._struck and not self.box_moving and not self.arm_moving:
            self.model.geom_conaffinity[self._box], self._struck = 1, False
        elif not self._struck and speed > self._rig.speeds.min / 2:
            self._box_twist *= float(batch.launch_speed(self._world, speed)) / speed
            self.model.geom_conaffinity[self._box], self._struck = 0, True


def _last_shapes(m: mujoco.MjModel, joint: int) -> Indices:
    """The shapes that move with a joint, and with none after it."""
    return np.flatnonzero(m.body_weldid[m.geom_bodyid] == m.jnt_bodyid[joint])
