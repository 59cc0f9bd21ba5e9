"""The arm, its servos, the table and the box, as time passes in MuJoCo."""

import math
from pkgutil import resolve_name

import mujoco
import numpy as np

from simreal_ros.common.arrays import Floats, Indices
from simreal_ros.common.errors import InputError
from simreal_ros.drivers.emulator.motors import MotorModel
from simreal_ros.pushing.rig import Rig
from simreal_ros.pushing.task import PlanarPose, yaw_of
from simreal_ros.pushing.worlds import batch
from simreal_ros.pushing.worlds.mujoco import model
from simreal_ros.pushing.worlds.world import World
from simreal_ros.robot.servo_protocols import PROTOCOLS

STEP = 0.001  # s
PROFILE_STEPS = 5  # between two updates of the servos' profiles
_NEAR_STEPS = 4  # into which a step is split while the tip is at the box
_NEAR = 0.02  # m
_BOX_AT_REST, _ARM_AT_REST = 5e-4, 2e-3  # m/s and rad/s
_LOCKED = 1e3  # N m of friction


class Physics:
    """The bench's rigid-body dynamics, which the MuJoCo backend and the emulator both step.

    Joint angles are the true ones, in radians and in the chain's order. Each servo runs a
    trapezoidal profile to its ``goal``, no faster than its ``speed_limit``, and pulls its joint
    toward that profile by its P ``gain``. These, ``powered`` and ``blocked`` are arrays that may be
    written at any time. A rig without servos has no ``motor``: its joints are stiff drives, which
    reach each goal by the end of the next ``advance``.
    """

    def __init__(self, rig: Rig, world: World) -> None:
        self._rig, self._world = rig, world
        self.motor = _motor(rig, world)
        self.model = m = model.build(rig, world, self.motor)
        self.data = mujoco.MjData(m)
        names, count = rig.chain.names, len(rig.chain.names)
        joints = [m.joint(name).id for name in names]
        self._addresses, self._dofs = m.jnt_qposadr[joints], m.jnt_dofadr[joints]
        loose = [
            m.joint(model.BACKLASH + name).id for name in names if self.motor and world.backlash
        ]
        self._backlash_addresses, self._backlash_dofs = m.jnt_qposadr[loose], m.jnt_dofadr[loose]
        box = m.joint(model.BOX)
        self._box_pose = self.data.qpos[box.qposadr[0] :][:7]
        self._box_twist = self.data.qvel[box.dofadr[0] :][:6]
        self._box_force = self.data.xfrc_applied[m.body(model.BOX).id]
        self._table, self._box = m.geom(model.TABLE).id, m.geom(model.BOX).id
        self._striker = _last_shapes(m, joints[count - len(rig.chain.held) - 1])
        self._near = math.hypot(*rig.box.size) / 2 + _NEAR + m.geom_rbound[self._striker]

        self.goal, self.speed_limit = np.zeros(count), np.full(count, math.inf)
        self.gain = np.full(count, float(self.motor.gain if self.motor else 0))
        self.powered, self.blocked = np.ones(count, bool), np.zeros(count, bool)
        self.friction = world.friction  # of the box on the table
        self.table_touches = 0  # how many advances have ended with a link on the table
        self._struck = False
        self.put_box(PlanarPose(0.0))

    def put_arm(self, angles: Floats, goal: Floats | None = None) -> None:
        """Set the arm down at rest, with its servos' profiles at ``goal``, or else there too."""
        data = self.data
        data.qpos[self._addresses], data.qpos[self._backlash_addresses] = angles, 0.0
        data.qvel[self._dofs], data.qvel[self._backlash_dofs], data.ctrl[:] = 0.0, 0.0, 0.0
        data.act[:] = self.goal[:] = angles if goal is None else goal
        mujoco.mj_forward(self.model, data)

    def put_stops(self, index: int, lower: float, upper: float) -> None:
        """Narrow the travel of the chain's joint at ``index``."""
        travel = self.model.joint(self._rig.chain.names[index]).range
        travel[:] = np.clip(travel, lower, upper)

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
    def angles(self) -> Floats:
        """The joints' angles, backlash included, as an encoder on the output shaft sees them."""
        return np.asarray(
            self.data.qpos[self._addresses]
            + self._backlash(self.data.qpos, self._backlash_addresses)
        )

    @property
    def velocities(self) -> Floats:
        """The rates of ``angles``."""
        return np.asarray(
            self.data.qvel[self._dofs] + self._backlash(self.data.qvel, self._backlash_dofs)
        )

    @property
    def profile(self) -> Floats:
        """Where each servo's profile has got to."""
        return np.array(self.data.act)

    @property
    def winding_losses(self) -> Floats:
        """The heat that each servo's current makes, in watts."""
        assert self.motor is not None
        torques = self.data.actuator_force - self.motor.back_emf * self.data.qvel[self._dofs]
        return np.asarray(self.powered * torques**2 / self.motor.back_emf)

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

    @property
    def arm_moving(self) -> bool:
        """Whether a joint moves, or a powered servo's profile has yet to reach its goal."""
        under_way = self.powered & (np.abs(self.goal - self.data.act) > 1e-6)
        return bool(under_way.any() or np.abs(self.velocities).max() > _ARM_AT_REST)

    def advance(self, steps: int = PROFILE_STEPS) -> None:
        """Let so many steps of ``STEP`` seconds pass, at most ``PROFILE_STEPS``."""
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

    def _run_servos(self, motor: MotorModel, seconds: float) -> None:
        """Advance each servo's profile, and set its joint's stiffness, damping and friction."""
        m, data, dofs = self.model, self.data, self._dofs
        left = self.goal - data.act
        stoppable = np.sqrt(2 * motor.acceleration * np.abs(left))
        fastest = np.minimum(np.minimum(self.speed_limit, motor.top_speed), stoppable)
        wanted = np.minimum(np.maximum(left / seconds, -fastest), fastest)
        change = motor.acceleration * seconds
        data.ctrl += np.minimum(np.maximum(wanted - data.ctrl, -change), change)
        if not self.powered.all():
            limp = ~self.powered
            data.act[limp], data.ctrl[limp] = self.angles[limp], 0.0

        stiffness = self.powered * self.gain * (motor.duty * motor.stall)
        damping = self.powered * motor.back_emf + motor.viscous
        if self._world.servo_lag is not None:
            stiffness = (
                self.powered * damping / max(self._world.servo_lag, 2 * STEP * PROFILE_STEPS)
            )
        m.actuator_gainprm[:, 0], m.actuator_biasprm[:, 1] = stiffness, -stiffness
        m.actuator_biasprm[:, 0] = -stiffness * self._backlash(data.qpos, self._backlash_addresses)
        m.dof_damping[dofs] = damping
        # A gear loses a fraction of what passes through it: from the motor, and from the arm.
        driving = data.actuator_force - damping * data.qvel[dofs]
        load = np.abs(driving + data.qfrc_bias[dofs])
        m.dof_frictionloss[dofs] = (
            motor.friction + motor.load_friction * load + _LOCKED * self.blocked
        )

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

    @staticmethod
    def _backlash(values: Floats, addresses: Indices) -> Floats | float:
        return np.asarray(values[addresses]) if len(addresses) else 0.0


def _motor(rig: Rig, world: World) -> MotorModel | None:
    if not rig.hardware.protocol:
        return None
    protocol = PROTOCOLS[rig.hardware.protocol]
    if not protocol.motor:
        raise InputError(f"there is no model of the motors of {protocol.name} servos")
    motor: MotorModel = resolve_name(protocol.motor)(world.supply)
    return motor


def _last_shapes(m: mujoco.MjModel, joint: int) -> Indices:
    """The shapes that move with a joint, and with none after it."""
    return np.flatnonzero(m.body_weldid[m.geom_bodyid] == m.jnt_bodyid[joint])
