"""An arm of hobby servos in MuJoCo: the ``ServoPhysics`` behind the emulated devices."""

import math
from collections.abc import Sequence
from pkgutil import resolve_name

import mujoco
import numpy as np

from simreal_ros.common.arrays import Floats, Indices
from simreal_ros.common.errors import InputError
from simreal_ros.drivers.emulator.motors import MotorModel
from simreal_ros.robot.config import RobotConfig
from simreal_ros.robot.servo_protocols import PROTOCOLS

STEP = 0.001  # s
PROFILE_STEPS = 5  # between two updates of the servos' profiles
FIRM = (0.004, 1.0)  # the time constant in seconds, and the damping, of a stop or a table
_BACKLASH = "simreal/play/"
_AT_REST = 2e-3  # rad/s
_LOCKED = 1e3  # N m of friction


class ArmPhysics:
    """Steps a model in which ``add_drive`` has given each of the joints ``names`` its actuator.

    Joint angles are the true ones, in radians and in that order. Each servo runs a trapezoidal
    profile to its ``goal``, no faster than its ``speed_limit``, and pulls its joint toward that
    profile by its P ``gain``, or else with the time constant ``lag``. These, ``powered`` and
    ``blocked`` are arrays that may be written at any time. Without a ``motor``, a subclass drives
    the joints.
    """

    def __init__(
        self,
        m: mujoco.MjModel,
        names: Sequence[str],
        motor: MotorModel | None,
        lag: float | None = None,
    ) -> None:
        self.model, self.data, self.motor = m, mujoco.MjData(m), motor
        self._names, self._lag, count = names, lag, len(names)
        joints = [m.joint(name).id for name in names]
        self._addresses, self._dofs = m.jnt_qposadr[joints], m.jnt_dofadr[joints]
        loose = [joint for joint in range(m.njnt) if m.joint(joint).name.startswith(_BACKLASH)]
        loose.sort(key=lambda joint: names.index(m.joint(joint).name.removeprefix(_BACKLASH)))
        self._backlash_addresses, self._backlash_dofs = m.jnt_qposadr[loose], m.jnt_dofadr[loose]
        self.goal, self.speed_limit = np.zeros(count), np.full(count, math.inf)
        self.gain = np.full(count, float(motor.gain if motor else 0))
        self.powered, self.blocked = np.ones(count, bool), np.zeros(count, bool)

    def put_arm(self, angles: Floats, goal: Floats | None = None) -> None:
        """Set the arm down at rest, with its servos' profiles at ``goal``, or else there too."""
        data = self.data
        data.qpos[self._addresses], data.qpos[self._backlash_addresses] = angles, 0.0
        data.qvel[self._dofs], data.qvel[self._backlash_dofs], data.ctrl[:] = 0.0, 0.0, 0.0
        data.act[:] = self.goal[:] = angles if goal is None else goal
        mujoco.mj_forward(self.model, data)

    def put_stops(self, index: int, lower: float, upper: float) -> None:
        """Narrow the travel of the joint at ``index``."""
        travel = self.model.joint(self._names[index]).range
        travel[:] = np.clip(travel, lower, upper)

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
    def arm_moving(self) -> bool:
        """Whether a joint moves, or a powered servo's profile has yet to reach its goal."""
        under_way = self.powered & (np.abs(self.goal - self.data.act) > 1e-6)
        return bool(under_way.any() or np.abs(self.velocities).max() > _AT_REST)

    def advance(self, steps: int = PROFILE_STEPS) -> None:
        """Let so many steps of ``STEP`` seconds pass, at most ``PROFILE_STEPS``."""
        assert self.motor is not None
        self._run_servos(self.motor, steps * STEP)
        self.model.opt.timestep = STEP
        mujoco.mj_step(self.model, self.data, steps)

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
        if self._lag is not None:
            stiffness = self.powered * damping / max(self._lag, 2 * STEP * PROFILE_STEPS)
        m.actuator_gainprm[:, 0], m.actuator_biasprm[:, 1] = stiffness, -stiffness
        m.actuator_biasprm[:, 0] = -stiffness * self._backlash(data.qpos, self._backlash_addresses)
        m.dof_damping[dofs] = damping
        # A gear loses a fraction of what passes through it: from the motor, and from the arm.
        driving = data.actuator_force - damping * data.qvel[dofs]
        load = np.abs(driving + data.qfrc_bias[dofs])
        m.dof_frictionloss[dofs] = (
            motor.friction + motor.load_friction * load + _LOCKED * self.blocked
        )

    @staticmethod
    def _backlash(values: Floats, addresses: Indices) -> Floats | float:
        return np.asarray(values[addresses]) if len(addresses) else 0.0


def motor_of(robot: RobotConfig, volts: float) -> MotorModel:
    """The model of the robot's servos on this supply. Raises InputError if there is none."""
    protocol = PROTOCOLS[robot.hardware.protocol]
    if not protocol.motor:
        raise InputError(f"there is no model of the motors of {protocol.name} servos")
    motor: MotorModel = resolve_name(protocol.motor)(volts)
    return motor


def add_drive(
    spec: mujoco.MjSpec, joint: mujoco.MjsJoint, motor: MotorModel | None, backlash: float
) -> None:
    """Add a joint's actuator and, for a servo, its rotor, its friction and any backlash."""
    actuator = spec.add_actuator(
        target=joint.name,
        trntype=mujoco.mjtTrn.mjTRN_JOINT,
        dyntype=mujoco.mjtDyn.mjDYN_INTEGRATOR,
        biastype=mujoco.mjtBias.mjBIAS_AFFINE,
    )
    joint.solref_limit = FIRM
    if motor is None:
        return
    actuator.forcerange = [-motor.stall, motor.stall]
    joint.actfrclimited = mujoco.mjtLimited.mjLIMITED_FALSE  # the motor's own limit holds instead
    joint.armature, joint.frictionloss = motor.rotor, motor.friction
    # By default, dry friction is so soft that a loaded joint creeps.
    joint.solref_friction, joint.solimp_friction[:2] = FIRM, 0.9999
    if backlash:
        joint.parent.add_joint(
            name=_BACKLASH + joint.name,
            axis=joint.axis,
            pos=joint.pos,
            range=[-backlash / 2, backlash / 2],
            solref_limit=FIRM,
            armature=motor.rotor / 100,
            frictionloss=0.01,
        )
