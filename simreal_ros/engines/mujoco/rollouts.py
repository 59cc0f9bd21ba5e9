"""Replays episodes in MuJoCo, each in one call that needs no Python."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import mujoco
import numpy as np
from mujoco import rollout

from simreal_ros.common.arrays import Floats
from simreal_ros.engines.mujoco import mjcf
from simreal_ros.engines.simulator import Episode, Rollout, per_step, sampled

_STATE = mujoco.mjtState.mjSTATE_FULLPHYSICS


class _MutedWarnings:
    """MuJoCo prints each warning, and logs it to a file in the working folder."""

    def __init__(self) -> None:
        self._lock, self._users, self._usual = threading.Lock(), 0, None

    @contextmanager
    def __call__(self) -> Iterator[None]:
        with self._lock:
            if not self._users:
                self._usual = mujoco.get_mju_user_warning()
                mujoco.set_mju_user_warning(lambda message: None)
            self._users += 1
        try:
            yield
        finally:
            with self._lock:
                self._users -= 1
                if not self._users:
                    mujoco.set_mju_user_warning(self._usual)


silenced = _MutedWarnings()


def replay(file: Path, episodes: Sequence[Episode], delay: float) -> list[Rollout | None]:
    with silenced():
        try:
            spec = mjcf.read(file)
            spec.option.disableflags |= int(mujoco.mjtDisableBit.mjDSBL_SENSOR)
            player = _Stepper(spec.compile(), delay)
        except ValueError:  # these values make no valid model
            return [None] * len(episodes)
        return [player.play(episode) for episode in episodes]


class _Stepper:
    def __init__(self, m: mujoco.MjModel, delay: float) -> None:
        self._m, self._data, self._delay = m, mujoco.MjData(m), delay
        self._joints, self._actuators = mjcf.joints(m), mjcf.actuators(m)
        self._free = {name: m.body_jntadr[body] for name, body in mjcf.free_bodies(m).items()}

    def play(self, episode: Episode) -> Rollout | None:
        m, data, step = self._m, self._data, self._m.opt.timestep
        count = int(episode.duration / step) + 1
        controls = self._start(episode, count)
        states = np.empty((1, count + 1, mujoco.mj_stateSize(m, _STATE)))
        mujoco.mj_getState(m, data, states[0, 0], _STATE)
        try:
            rollout.rollout(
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
        qpos = sampled(states[0, :, 1 : 1 + m.nq], step, episode.times)
        poses = {name: qpos[:, m.jnt_qposadr[self._free[name]] :] for name in episode.bodies}
        return Rollout(
            {name: pose[:, [0, 1, 2, 4, 5, 6, 3]] for name, pose in poses.items()},
            {name: qpos[:, m.jnt_qposadr[self._joints[name]]] for name in episode.joints},
        )

    def _start(self, episode: Episode, count: int) -> Floats | None:
        """Sets the first state, and returns the controls. A servo without commands holds still."""
        m, data = self._m, self._data
        mujoco.mj_resetData(m, data)
        for name, body in episode.bodies.items():
            place, dof = m.jnt_qposadr[self._free[name]], m.jnt_dofadr[self._free[name]]
            data.qpos[place : place + 7] = *body.position, *mjcf.to_wxyz(body.orientation)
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
