"""Simulates episodes in a compiled model, and decides what the parts do that were not logged."""

from collections.abc import Collection, Mapping
from enum import Enum
from typing import NamedTuple

import mujoco
import mujoco.rollout
import numpy as np

from simreal_ros.common.arrays import Floats
from simreal_ros.data.recording import Interface
from simreal_ros.engines.actuator_model import ActuatorModel
from simreal_ros.engines.mujoco import mjcf
from simreal_ros.engines.mujoco.actuation import Hook, LoopedMotor
from simreal_ros.engines.mujoco.drivetrain import ActuatorInput, Drivetrain
from simreal_ros.engines.mujoco.rolling import Rolling, Rover
from simreal_ros.engines.simulator import Episode, Rollout

_STATE = mujoco.mjtState.mjSTATE_FULLPHYSICS
_IMMOVABLE = 1e9  # kg m² or kg of armature, which clamps a joint and leaves the model's ids alone
_ALOFT = 100.0  # m, where a robot on a stand touches nothing
# Unlogged joints settle in rounds (s), each from rest, until one hardly moves them (rad or m).
_ROUND, _MOST_ROUNDS, _SETTLED = 0.05, 20, 1e-4
_CONTACT = int(mujoco.mjtConstraint.mjCNSTR_CONTACT_FRICTIONLESS)  # and all later types
_FIRST_SINKING, _SEATED, _MOST_SINKINGS = 1e-3, 1e-4, 8  # m, m, and steps
_SLIPPING = 0.02  # rad/s or m/s, from which dry friction has its full size


class Staging(NamedTuple):
    """How a model stands before an episode's own state is put into it.

    Attributes:
        keyframe: The id of the keyframe that poses the robots, if any.
        held: The free bodies that are clamped.
        aloft: Whether those are lifted clear of everything, as on a stand.
        standing: The free base that is set down on the floor, whatever height an episode gives it.
        looped: The joints whose motors are driven by a PD loop outside the model.
        rolling: The base that drives on the floor. Of its poses, only the plane's part counts.
    """

    keyframe: int | None = None
    held: tuple[str, ...] = ()
    aloft: bool = False
    standing: str | None = None
    looped: tuple[str, ...] = ()
    rolling: Rolling | None = None


class Unlogged(Enum):
    """What a joint does that a log of other joints leaves out. The value says so in words."""

    COUPLED = "moved by the joints that it is coupled to"
    SERVOED = "held by its servo at"
    CLAMPED = "clamped, since its motor's commands are unknown, at"
    PASSIVE = "left to swing from"

    @classmethod
    def of(cls, drivetrain: Drivetrain, joint: int, logged: Collection[int]) -> "Unlogged":
        """What this joint does, where those others were logged."""
        group = drivetrain.groups[joint]
        drives = [one for one in drivetrain.actuators if not group.isdisjoint(one.moments)]
        if not group.isdisjoint(logged):
            return cls.COUPLED
        if any(one.servo or one.integrates for one in drives):
            return cls.SERVOED
        return cls.CLAMPED if drives else cls.PASSIVE


class Stepper:
    """Simulates episodes, each in one call of MuJoCo. It alters the model that it gets."""

    def __init__(
        self, m: mujoco.MjModel, delay: float, actuators: ActuatorModel, staging: Staging
    ) -> None:
        m.opt.disableflags |= int(mujoco.mjtDisableBit.mjDSBL_SENSOR)
        self._m, self._data, self._delay, self._staging = m, mujoco.MjData(m), delay, staging
        self._joints, self._drivetrain = mjcf.joints(m), Drivetrain(m)
        self._free = {name: m.body_jntadr[body] for name, body in mjcf.free_bodies(m).items()}
        self._inertias = m.dof_armature.copy(), m.dof_M0.copy()
        self._tolerance = m.opt.tolerance
        self._clamped: Collection[int] = ()
        self._loops = {
            name: LoopedMotor(m, self._drivetrain.driving[self._joints[name]])
            for name in staging.looped
        }
        self._rover = Rover(m, staging.rolling) if staging.rolling else None
        self._actuators, self._hook = actuators, Hook(m) if actuators.joints else None

    def run(self, episode: Episode) -> Rollout | None:
        """The episode's rollout, or None if it diverges."""
        if not self._rover:
            return self._run(episode)
        rollout = self._run(self._rover.with_run_up(episode))
        return rollout and self._rover.from_recorded_start(rollout, episode)

    def _run(self, episode: Episode) -> Rollout | None:
        m, data, step = self._m, self._data, self._m.opt.timestep
        count = int(episode.duration / step) + 1
        states = np.empty((1, count + 1, mujoco.mj_stateSize(m, _STATE)))
        try:
            if self._hook:
                self._hook.release()
            controls = self._start(episode, count)
            raised = self._set_down(episode)
            if self._hook:
                self._hook.start(self._actuators, 0.0)  # the controls are late already
            mujoco.mj_getState(m, data, states[0, 0], _STATE)
            mujoco.rollout.rollout(
                [m],
                [data],
                states[:, 0],
                controls[None] if controls.size else None,
                skip_checks=True,
                nstep=count,
                state=states[:, 1:],
            )
        except mujoco.FatalError:
            return None
        if data.warning.number.any() or not np.isfinite(states[0, -1]).all():
            return None
        qpos = _resampled(states[0, :, 1 : 1 + m.nq], step, episode.times)
        if self._staging.standing in episode.bodies:
            qpos[:, m.jnt_qposadr[self._free[self._staging.standing]] + 2] -= raised
        poses = {name: qpos[:, m.jnt_qposadr[self._free[name]] :] for name in episode.bodies}
        return Rollout(
            {name: pose[:, [0, 1, 2, 4, 5, 6, 3]] for name, pose in poses.items()},
            {name: qpos[:, m.jnt_qposadr[self._joints[name]]] for name in episode.joints},
        )

    def _start(self, episode: Episode, count: int) -> Floats:
        """Set the initial state, and return the controls, with a row for each step."""
        m, data, drivetrain = self._m, self._data, self._drivetrain
        self._stage()
        for name, body in episode.bodies.items():
            address, dof = m.jnt_qposadr[self._free[name]], m.jnt_dofadr[self._free[name]]
            data.qpos[address : address + 7] = *body.position, *mjcf.to_wxyz(body.orientation)
            data.qvel[dof : dof + 6] = *body.velocity, *body.angular_velocity
        logged = {self._joints[name]: state for name, state in episode.joints.items()}
        if self._rover:
            self._rover.place(data, episode)
        known = drivetrain.positions({joint: one.position for joint, one in logged.items()})
        rates = drivetrain.velocities({j: one.velocity for j, one in logged.items()}, known)
        for joint, position in known.items():
            data.qpos[m.jnt_qposadr[joint]], data.qvel[m.jnt_dofadr[joint]] = position, rates[joint]
        roles = {
            joint: Unlogged.of(drivetrain, joint, logged)
            for joint in self._joints.values()
            if logged and joint not in known
        }
        clamped = [self._free[name] for name in self._staging.held]
        clamped += [joint for joint, role in roles.items() if role is Unlogged.CLAMPED]
        self._clamp(clamped)
        commands = {
            joint: one.demand(m.opt.timestep, count, self._delay)
            for joint, one in logged.items()
            if one.command
        }
        for name, motor in self._loops.items():
            motor.close(episode.joints[name].loop if name in episode.joints else None)
        accelerations = np.zeros(m.nv)
        accelerations[m.jnt_dofadr[list(logged)]] = [one.acceleration for one in logged.values()]
        controls = self._controls(commands, known, accelerations, count)
        if loose := [
            j for j, role in roles.items() if role in (Unlogged.COUPLED, Unlogged.SERVOED)
        ]:
            self._settle(loose, controls[0])
            self._clamp(clamped)
        self._hold(controls[0])
        return controls

    def _set_down(self, episode: Episode) -> float:
        """Move a standing base up or down until the floor bears it, and return by how much.

        How far its feet sink in depends on the very values that are being tried.
        """
        m, data, name = self._m, self._data, self._staging.standing
        if name is None or name not in episode.bodies:
            return 0.0
        joint, rising = self._free[name], np.broadcast_to(episode.bodies[name].acceleration, 3)[2]
        load = m.body_subtreemass[m.jnt_bodyid[joint]] * (rising - m.opt.gravity[2])
        height = m.jnt_qposadr[joint] + 2
        given, step = data.qpos[height], _FIRST_SINKING
        for _ in range(_MOST_SINKINGS if load > 0 else 0):
            mujoco.mj_fwdPosition(m, data)
            rows = data.efc_type >= _CONTACT
            rows[rows] = (m.geom_bodyid[data.contact.geom[data.efc_id[rows]]] == 0).any(axis=1)
            depths = (data.efc_margin - data.efc_pos)[rows]
            stiffness = (data.efc_KBIP[:, 0] * data.efc_KBIP[:, 2] * data.efc_D)[rows]
            if (total := stiffness.sum()) > 0:
                move = (stiffness @ depths - load) / total
            else:
                move, step = -step, 2 * step
            data.qpos[height] += move
            if abs(move) < _SEATED:
                break
        return float(data.qpos[height] - given)

    def _stage(self) -> None:
        m, data, (keyframe, held, aloft, *_) = self._m, self._data, self._staging
        mujoco.mj_resetData(m, data)
        if keyframe is not None:
            data.qpos[:], data.ctrl[:] = m.key_qpos[keyframe], m.key_ctrl[keyframe]
        for name, joint in self._free.items():
            pose = slice(m.jnt_qposadr[joint], m.jnt_qposadr[joint] + 7)
            if name not in held:
                data.qpos[pose] = m.qpos0[pose]
            elif aloft:
                data.qpos[pose.start + 2] += _ALOFT

    def _clamp(self, joints: Collection[int]) -> None:
        """Clamp these joints, and release all others."""
        if joints == self._clamped:
            return
        m, self._clamped = self._m, joints
        added = _IMMOVABLE * np.isin(m.dof_jntid, list(joints))
        m.dof_armature[:], m.dof_M0[:] = (own + added for own in self._inertias)
        # The solver's tolerance is relative to the inertia. Beside a clamp's, it would stop at its
        # warm start, and leave a light joint's dry friction pushing the wrong way.
        m.opt.tolerance = self._tolerance * (m.stat.meaninertia / _IMMOVABLE if joints else 1)

    def _controls(
        self,
        commands: Mapping[int, Floats],
        known: Mapping[int, float],
        accelerations: Floats,
        count: int,
    ) -> Floats:
        """An actuator without commands holds still, or else has its keyframe's control.

        This also sets the set-points that actuators integrate.
        """
        m, data, drivetrain = self._m, self._data, self._drivetrain
        by_interface = {Interface.EFFORT: commands}
        by_interface[Interface.POSITION] = drivetrain.positions(commands)
        controls, keyed, ready = np.tile(data.ctrl, (count, 1)), data.ctrl.any(), False
        for actuator in drivetrain.actuators:
            if actuator.interface not in by_interface:
                by_interface[Interface.VELOCITY] = drivetrain.velocities(commands, known)
            given = by_interface[actuator.interface]
            observed = any(joint in known for joint in actuator.moments)
            commanded = any(joint in given for joint in actuator.moments)
            commanded = commanded and drivetrain.takes_commands(actuator)
            if observed:
                controls[:, actuator.address] = actuator.control(given) if commanded else 0
            if not (actuator.integrates or (actuator.servo and not commanded)):
                continue
            if not ready:
                mujoco.mj_forward(m, data)
                ready = True
            goal = float(data.actuator(actuator.id).length.flat[0]) * actuator.per_length
            goal += self._deflection(actuator, accelerations * commanded) if observed else 0.0
            if actuator.integrates:
                data.act[m.actuator_actadr[actuator.id]] = goal
            elif observed or not keyed:
                controls[:, actuator.address] = goal
        return controls

    def _deflection(self, actuator: ActuatorInput, accelerations: Floats) -> float:
        """How far a servo's set-point must lead, as a control, to bear its joints' loads."""
        m, data = self._m, self._data
        dofs, moments = m.jnt_dofadr[list(actuator.moments)], np.array([*actuator.moments.values()])
        friction = m.dof_frictionloss[dofs] * np.clip(data.qvel[dofs] / _SLIPPING, -1, 1)
        inertial = np.zeros(m.nv)
        mujoco.mj_mulM(m, data, inertial, accelerations)
        loads = (inertial + data.qfrc_bias - data.qfrc_passive)[dofs] + friction
        force = loads @ moments / (moments @ moments)
        bias = m.actuator_biasprm[actuator.id]
        force -= bias[0] + bias[2] * (data.qvel[dofs] @ moments)
        return float(force / m.actuator_gainprm[actuator.id, 0])

    def _settle(self, loose: list[int], controls: Floats) -> None:
        """Let some joints sag under their loads and close their loops, while all others wait."""
        m, data = self._m, self._data
        qpos, qvel, act = data.qpos.copy(), data.qvel.copy(), data.act.copy()
        self._clamp(set(range(m.njnt)) - set(loose))
        self._hold(controls)
        addresses = m.jnt_qposadr[loose]
        for _ in range(_MOST_ROUNDS):
            data.qvel[:], before = 0, qpos[addresses]
            mujoco.mj_step(m, data, max(round(_ROUND / m.opt.timestep), 1))
            qpos[addresses] = data.qpos[addresses]
            if np.abs(qpos[addresses] - before).max() < _SETTLED:
                break
        mujoco.mj_resetData(m, data)
        data.qpos[:], data.qvel[:], data.act[:] = qpos, qvel, act

    def _hold(self, controls: Floats) -> None:
        for actuator in self._drivetrain.actuators:
            actuator.hold(self._m, self._data, controls[actuator.address])


def _resampled(rows: Floats, step: float, times: Floats) -> Floats:
    """Interpolate linearly between rows that are ``step`` seconds apart."""
    steps = times / step
    before = np.minimum(steps.astype(int), len(rows) - 2)
    return np.asarray(rows[before] + (steps - before)[:, None] * (rows[before + 1] - rows[before]))
