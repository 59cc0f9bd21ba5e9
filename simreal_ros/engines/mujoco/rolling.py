"""Starts a differential drive on its wheels, and moves its rollout to where it was recorded.

Its height and pitch depend on the very radius that is being tried, and a recording's origin need
not be on the model's floor. So it drives from where the model has it, and only the motion in the
floor's plane is compared.
"""

from dataclasses import replace
from typing import NamedTuple

import mujoco
import numpy as np

from simreal_ros.common.arrays import Floats
from simreal_ros.data.recording import Interface, Signal
from simreal_ros.engines.differential_drive import DifferentialDrive, headings, turned
from simreal_ros.engines.mujoco import mjcf
from simreal_ros.engines.mujoco.drivetrain import Drivetrain
from simreal_ros.engines.simulator import Episode, Rollout

_RESEATING = 0.3  # s in which a base at rest sinks onto wheels of another size
_RUN_UP = 0.3  # s


class Rolling(NamedTuple):
    """A differential drive, and the ``qpos`` in which the model as it came rests on its wheels."""

    drive: DifferentialDrive
    rest: Floats


class Rover:
    """A differential drive in one compiled model."""

    def __init__(self, m: mujoco.MjModel, rolling: Rolling) -> None:
        self._m, self._drive, self._rest = m, rolling.drive, rolling.rest
        joint = m.body_jntadr[mjcf.free_bodies(m)[rolling.drive.base]]
        self._orientation = slice(m.jnt_qposadr[joint] + 3, m.jnt_qposadr[joint] + 7)
        self._dof, self._seated = m.jnt_dofadr[joint], False
        self._upright = mjcf.to_xyzw(m.qpos0[self._orientation])
        joints, driving = mjcf.joints(m), Drivetrain(m).driving
        self._takes_speeds = all(
            driving[joints[name]].interface is Interface.VELOCITY for name in rolling.drive.wheels
        )

    def with_run_up(self, episode: Episode) -> Episode:
        """The episode from a little earlier, if its commands are known then.

        Wheels that take speeds soon forget their first state, so a run-up finds their speeds, their
        slip and the casters' angles better than differences of noisy poses do.
        """
        sent = [one.command for one in episode.joints.values() if one.command]
        known = -max((one.times[0] for one in sent), default=0.0)
        looped = any(one.loop for one in episode.joints.values())
        lead = float(np.clip(known, 0, _RUN_UP)) if self._takes_speeds and not looped else 0.0
        joints = {
            name: one._replace(
                position=0.0 if np.isnan(one.position) else one.position,
                command=one.command and Signal(one.command.times + lead, one.command.values),
            )
            for name, one in episode.joints.items()
        }
        return replace(episode, times=episode.times + lead, joints=joints)

    def place(self, data: mujoco.MjData, episode: Episode) -> None:
        """Sets its pose and velocity. Without a recorded pose, that follows from its wheels'."""
        m, drive = self._m, self._drive
        if not self._seated:
            alone = mujoco.MjData(m)
            alone.qpos[:], alone.ctrl[:] = self._rest, data.ctrl
            mujoco.mj_step(m, alone, round(_RESEATING / m.opt.timestep))
            self._rest, self._seated = alone.qpos.copy(), True
        data.qpos[:] = self._rest
        resting, axes = mjcf.to_xyzw(self._rest[self._orientation]), np.empty(9)
        mujoco.mju_quat2Mat(axes, self._rest[self._orientation])
        heading, velocity, turning = self._heading(resting), 0j, 0.0
        if state := episode.bodies.get(drive.base):
            turning = float(state.angular_velocity @ axes[6:])
            back = turning * episode.times[0]  # as far as it turns in the run-up
            turn = np.array([self._heading(state.orientation) - back - heading])
            data.qpos[self._orientation] = mjcf.to_wxyz(turned(resting, turn)[0])
            velocity = complex(*state.velocity[:2]) * np.exp(-1j * back)
        elif drive.wheels.keys() <= episode.joints.keys():
            speeds = [episode.joints[name].velocity for name in drive.wheels]
            ahead, turning = np.linalg.pinv(drive.kinematics(drive.geometry)) @ speeds
            velocity = ahead * np.exp(1j * (heading + drive.forward))
        data.qvel[self._dof : self._dof + 6] = velocity.real, velocity.imag, 0, *turning * axes[6:]

    def from_recorded_start(self, rollout: Rollout, episode: Episode) -> Rollout:
        """A rollout that begins at the recorded pose and wheel angles, and keeps to the plane."""
        joints, bodies = dict(rollout.joints), {}
        for name in self._drive.wheels.keys() & joints.keys():
            first = np.nan_to_num(episode.joints[name].position)
            joints[name] = joints[name] - joints[name][0] + first
        for name, poses in rollout.bodies.items():
            start, angles = episode.bodies[name], headings(poses[:, 3:], self._upright)[0]
            turn = self._heading(start.orientation) - angles[0]
            path = (poses[:, :2] - poses[0, :2]) @ [1, 1j] * np.exp(1j * turn)
            positions = start.position + np.c_[path.real, path.imag, 0 * angles]
            bodies[name] = np.c_[positions, turned(self._upright, angles + turn)]
        return Rollout(bodies, joints)

    def _heading(self, orientation: Floats) -> float:
        return float(headings(orientation[None], self._upright)[0][0])
