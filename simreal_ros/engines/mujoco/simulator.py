"""A user's model in MuJoCo. Every candidate is loaded from edited files, as the result will be."""

from collections.abc import Collection, Sequence
from pathlib import Path

import mujoco
import mujoco.rollout
import numpy as np

from simreal_ros.common.arrays import Floats
from simreal_ros.engines import model_files
from simreal_ros.engines.model_files import ModelEdits
from simreal_ros.engines.mujoco import contact, mjcf
from simreal_ros.engines.mujoco.mjcf import ActuatorInput, MjcfModel
from simreal_ros.engines.mujoco.parameters import parameter_sets
from simreal_ros.engines.parameters import DELAY, StructuralOption, Values
from simreal_ros.engines.simulator import (
    Episode,
    FreeBody,
    ModelJoint,
    Rollout,
    Simulator,
    per_step,
)

_ELLIPTIC = "elliptic cone"
_STEP_COST = 1e-6  # s, for each degree of freedom
_STATE = mujoco.mjtState.mjSTATE_FULLPHYSICS


class MujocoSimulator(Simulator):
    """An MJCF or a URDF in MuJoCo. Its one structural option is an elliptic friction cone."""

    engine = "MuJoCo"

    def __init__(self, path: Path) -> None:
        model = MjcfModel(path, flatten=True)
        m, actuators = model.compiled, mjcf.actuators(model.compiled)
        self.files, self.notes, self._scratch = model.files, model.notes, model.scratch
        self._pyramidal = m.opt.cone == mujoco.mjtCone.mjCONE_PYRAMIDAL
        self.gravity = np.array(m.opt.gravity)
        self.cost = _STEP_COST * max(m.nv, 3) / m.opt.timestep
        if m.opt.integrator != mujoco.mjtIntegrator.mjINT_RK4:
            self.velocity_lag = m.opt.timestep / 2
        self.bodies = {name: _free_body(m, body) for name, body in mjcf.free_bodies(m).items()}
        self.joints = {
            name: _model_joint(m, joint, actuators.get(joint))
            for name, joint in mjcf.joints(m).items()
        }
        self.parameter_sets = parameter_sets(model, self.bodies)

    def structural_options(self, recorded: Collection[str]) -> list[StructuralOption]:
        if not (self._pyramidal and set(recorded) & set(self.bodies)):
            return []
        text = "the friction cone is now elliptic: the pyramid's friction depends on direction"
        return [StructuralOption(text, {_ELLIPTIC: 1})]

    def edits(self, values: Values) -> ModelEdits:
        edits = super().edits(values)
        if _ELLIPTIC in values:
            contact.make_cone_elliptic(edits)
        return edits

    def rollout(self, values: Values, episodes: Sequence[Episode]) -> list[Rollout | None]:
        file = model_files.lay_out(self.copy(values, model_files.scratch_folder(self._scratch)))
        with mjcf.silenced():
            try:
                spec = mjcf.read_spec(file)
                spec.option.disableflags |= int(mujoco.mjtDisableBit.mjDSBL_SENSOR)
                stepper = _Stepper(spec.compile(), values.get(DELAY, self.files.delay))
            except ValueError:  # these values make no valid model
                return [None] * len(episodes)
            return [stepper.run(episode) for episode in episodes]


class _Stepper:
    """Simulates episodes in a compiled model, each in one call that runs no Python."""

    def __init__(self, m: mujoco.MjModel, delay: float) -> None:
        self._m, self._data, self._delay = m, mujoco.MjData(m), delay
        self._joints, self._actuators = mjcf.joints(m), mjcf.actuators(m)
        self._free = {name: m.body_jntadr[body] for name, body in mjcf.free_bodies(m).items()}

    def run(self, episode: Episode) -> Rollout | None:
        """The episode's rollout, or None if it diverges."""
        m, data, step = self._m, self._data, self._m.opt.timestep
        count = int(episode.duration / step) + 1
        controls = self._start(episode, count)
        states = np.empty((1, count + 1, mujoco.mj_stateSize(m, _STATE)))
        mujoco.mj_getState(m, data, states[0, 0], _STATE)
        try:
            mujoco.rollout.rollout(
                [m],
                [data],
                states[:, 0],
                controls,
                skip_checks=True,
                nstep=count,
                state=states[:, 1:],
            )
        except mujoco.FatalError:
            return None
        if data.warning.number.any() or not np.isfinite(states[0, -1]).all():
            return None
        qpos = _resampled(states[0, :, 1 : 1 + m.nq], step, episode.times)
        poses = {name: qpos[:, m.jnt_qposadr[self._free[name]] :] for name in episode.bodies}
        return Rollout(
            {name: pose[:, [0, 1, 2, 4, 5, 6, 3]] for name, pose in poses.items()},
            {name: qpos[:, m.jnt_qposadr[self._joints[name]]] for name in episode.joints},
        )

    def _start(self, episode: Episode, count: int) -> Floats | None:
        """Set the initial state, and return the controls. A servo without commands holds still."""
        m, data = self._m, self._data
        mujoco.mj_resetData(m, data)
        for name, body in episode.bodies.items():
            address, dof = m.jnt_qposadr[self._free[name]], m.jnt_dofadr[self._free[name]]
            data.qpos[address : address + 7] = *body.position, *mjcf.to_wxyz(body.orientation)
            data.qvel[dof : dof + 6] = *body.velocity, *body.angular_velocity
        commands = {}
        for name, state in episode.joints.items():
            joint = self._joints[name]
            data.qpos[m.jnt_qposadr[joint]] = state.position
            data.qvel[m.jnt_dofadr[joint]] = state.velocity
            if state.command:
                commands[joint] = per_step(state.command, m.opt.timestep, count, self._delay)
        controls = np.zeros((1, count, len(data.ctrl)))
        for joint, actuator in self._actuators.items():
            idle = np.full(1, data.qpos[m.jnt_qposadr[joint]] * actuator.servo)
            command = commands.get(joint, idle)
            controls[0, :, actuator.address] = command * actuator.scale
            mjcf.hold(m, data, actuator, command[0])
        return controls if controls.size else None


def _free_body(m: mujoco.MjModel, body: int) -> FreeBody:
    joint = m.joint(m.body_jntadr[body])
    pose = m.qpos0[joint.qposadr[0] :][:7]
    heaviest = max(np.flatnonzero(m.body_weldid == body), key=lambda one: m.body_mass[one])
    radius = np.sqrt(m.body_inertia[heaviest].sum() / 2 / m.body_mass[heaviest])
    aliases = joint.name, *(m.geom(geom).name for geom in mjcf.colliding(m, body))
    return FreeBody(pose[:3].copy(), mjcf.to_xyzw(pose[3:]), float(radius), aliases)


def _model_joint(m: mujoco.MjModel, joint: int, actuator: ActuatorInput | None) -> ModelJoint:
    """A joint, whose limits are narrowed to its servo's control range."""
    lower, upper = m.jnt_range[joint] if m.jnt_limited[joint] else (-np.inf, np.inf)
    if actuator and actuator.servo and m.actuator(actuator.id).ctrllimited.flat[0]:
        ends = np.sort(m.actuator(actuator.id).ctrlrange.flat[:2] / np.array(actuator.scale))
        lower, upper = max(lower, ends[0]), min(upper, ends[1])
    servo = bool(actuator and actuator.servo)
    return ModelJoint(
        float(lower),
        float(upper),
        sliding=bool(m.jnt_type[joint] == mjcf.SLIDE),
        interface=actuator.interface if actuator else None,
        needs_commands=servo,
        aliases=(m.actuator(actuator.id).name,) if actuator else (),
    )


def _resampled(rows: Floats, step: float, times: Floats) -> Floats:
    """Interpolate linearly between rows that are ``step`` seconds apart."""
    steps = times / step
    before = np.minimum(steps.astype(int), len(rows) - 2)
    return np.asarray(rows[before] + (steps - before)[:, None] * (rows[before + 1] - rows[before]))
