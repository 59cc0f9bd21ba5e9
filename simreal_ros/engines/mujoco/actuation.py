"""Runs a delay of commands and an actuator model inside ``mj_step``, whoever calls that.

MuJoCo asks Python for the gain of an actuator whose type is ``user``, just before it works out the
forces. A model's first actuator is given that type, and the answer is its own gain. Meanwhile the
actuators' constant biases and force ranges, and the joints' frictions, are set for that step.
Models without such an actuator never enter Python.
"""

import math
import weakref
from collections import deque
from collections.abc import Mapping
from typing import Any

import mujoco
import numpy as np

from simreal_ros.common.arrays import Floats
from simreal_ros.common.errors import InputError
from simreal_ros.data.recording import Interface
from simreal_ros.engines.actuator_model import PERIOD, ActuatorModel
from simreal_ros.engines.mujoco import mjcf
from simreal_ros.engines.mujoco.drivetrain import ActuatorInput, Drivetrain
from simreal_ros.engines.simulator import PdLoop

_GAIN, _BIAS = mujoco.mjtGain, mujoco.mjtBias
_SOON = 1e-9  # s, within which two times are the same
_HUGE = 1e12  # stands for no force limit, and unlike infinity can be multiplied by zero
_hooks: "weakref.WeakValueDictionary[int, Hook]" = weakref.WeakValueDictionary()
_others: list[Any] = []  # the callback that MuJoCo had before ours, if any


def is_plain(m: mujoco.MjModel, actuator: int) -> bool:
    """Whether its force is a gain times its control or its state, plus an affine bias."""
    biased = m.actuator_biastype[actuator] in (int(_BIAS.mjBIAS_NONE), int(_BIAS.mjBIAS_AFFINE))
    return bool(biased and m.actuator_gaintype[actuator] == int(_GAIN.mjGAIN_FIXED))


def modelled(m: mujoco.MjModel) -> dict[str, ActuatorInput]:
    """By joint, the actuators that an actuator model can run: direct, plain and without a state."""
    if not all(is_plain(m, index) for index in range(len(m.actuator_gaintype))):
        return {}
    driving = Drivetrain(m).driving
    return {
        name: one
        for name, joint in mjcf.joints(m).items()
        if (one := driving.get(joint)) and m.jnt_type[joint] == mjcf.HINGE
        if len(one.moments) == 1 and not (m.actuator_actnum[one.id] or m.actuator_delay[one.id])
    }


class LoopedMotor:
    """Puts a PD loop's feedback into a ``<motor>``, whose control is then the rest of the law.

    A drive's loop is far faster than a model's step, so MuJoCo must integrate it implicitly.
    """

    def __init__(self, m: mujoco.MjModel, motor: ActuatorInput) -> None:
        own = m.actuator(motor.id)
        self._biases, gain = own.biasprm.reshape(-1)[1:3], float(own.gainprm.flat[0])
        self._factor = gain / sum(motor.moments.values())
        if own.ctrllimited.flat[0]:
            ends = np.sort(own.ctrlrange.flat[:2] * gain)
            own.forcerange[:] = (
                ends.clip(*own.forcerange.flat[:2]) if own.forcelimited.any() else ends
            )
            own.ctrllimited[:], own.forcelimited[:] = False, True
        m.actuator_biastype[motor.id] = _BIAS.mjBIAS_AFFINE
        if m.opt.integrator != mujoco.mjtIntegrator.mjINT_IMPLICIT:
            m.opt.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST

    def close(self, loop: PdLoop | None) -> None:
        """Use this loop's gains from now on, or no feedback."""
        self._biases[:] = (-loop.kp * self._factor, -loop.kd * self._factor) if loop else 0


class Hook:
    """Acts on a model, which it alters, for as long as the hook is kept.

    Args:
        m: The model.
        loops: By joint, the PD loop from which the caller works out a ``<motor>``'s control. Only
            that loop's target is delayed.

    Raises:
        InputError: The model has an actuator whose force is not affine, such as a muscle.
    """

    def __init__(self, m: mujoco.MjModel, loops: Mapping[str, PdLoop] | None = None) -> None:
        count, drivetrain, ids = len(m.actuator_gaintype), Drivetrain(m), mjcf.joints(m)
        if odd := [index for index in range(count) if not is_plain(m, index)]:
            raise InputError(
                f"the actuator {m.actuator(odd[0]).name or odd[0]!r} has a force that is not "
                "affine, so neither a delay nor an actuator model can be run on this model"
            )
        self._m, self._modelled, self._gains = m, modelled(m), m.actuator_gainprm[:, 0]
        # Those whose first command counts as having long been there. The others start idle.
        self._holding = np.zeros(count, bool)
        self._holding[[one.id for one in drivetrain.actuators if one.servo]] = True
        self._loops = [
            (LoopedMotor(m, motor), motor.id, loop)
            for name, loop in (loops or {}).items()
            if name in ids and (motor := drivetrain.driving.get(ids[name]))
            if motor.interface is Interface.EFFORT
        ]
        self._looped = np.isin(np.arange(count), [index for _, index, _ in self._loops])
        self._holding |= self._looped
        self._stateful = np.flatnonzero(m.actuator_actnum)
        m.actuator_biasprm[m.actuator_biastype == int(_BIAS.mjBIAS_NONE)] = 0
        m.actuator_biastype[:] = _BIAS.mjBIAS_AFFINE
        m.actuator_gaintype[drivetrain.actuators[0].id] = _GAIN.mjGAIN_USER
        self._first = drivetrain.actuators[0].id
        self._own: list[tuple[Floats, Floats]] = []  # arrays that vary, with the model's values
        _hooks[id(m)] = self
        if (callback := mujoco.get_mjcb_act_gain()) is not _gain:
            _others[:] = filter(None, [callback])
            mujoco.set_mjcb_act_gain(_gain)

    def release(self) -> None:
        """Do nothing until ``start``, and put back the values that vary from step to step."""
        for array, own in self._own:
            array[:] = own
        self._own = []

    def start(self, actuators: ActuatorModel, delay: float) -> None:
        """Run this actuator model and this delay (s), on the values that the model now has."""
        m = self._m
        for motor, _, loop in self._loops:
            motor.close(loop)
        if lacking := [name for name in actuators.joints if name not in self._modelled]:
            raise InputError(f"the model has no plain actuator on the joint '{lacking[0]}'")
        varied = m.actuator_biasprm[:, 0], m.actuator_forcerange, m.dof_frictionloss
        self._own = [(array, array.copy()) for array in varied]
        self._actuators, self._delay, self._step = actuators, delay, float(m.opt.timestep)
        self._period = self._step * max(round(PERIOD / self._step), 1)
        # Runge-Kutta asks several times within a step, and the other integrators at its start.
        self._lead = self._step * (0.5 if m.opt.integrator == mujoco.mjtIntegrator.mjINT_RK4 else 1)
        limited = m.actuator_ctrllimited.astype(bool)[:, None]
        self._least, self._most = np.where(limited, m.actuator_ctrlrange, [-np.inf, np.inf]).T
        driven = [self._modelled[name] for name in actuators.joints]
        self._ids = ids = np.array([one.id for one in driven], int)
        self._dofs = m.jnt_dofadr[[joint for one in driven for joint in one.moments]]
        self._gears = gears = np.array([gear for one in driven for gear in one.moments.values()])
        self._terms = np.c_[self._gains[ids], m.actuator_biasprm[ids, :3]].T * gears
        self._stiffness = -self._terms[2] * gears
        forces = np.where(m.actuator_forcelimited[ids, None], m.actuator_forcerange[ids], _HUGE)
        self._limits = np.abs(forces).max(axis=1, initial=0) * np.abs(gears)
        self._frictions, self._gain = (
            m.dof_frictionloss[self._dofs],
            float(self._gains[self._first]),
        )
        self._forget()

    def _forget(self) -> None:
        """Begin an episode: no command is under way, and the actuators have no past."""
        self._actuators.reset(self._period)
        self._time, self._due, self._blank = -math.inf, -math.inf, False
        self._seen: bytes | None = None
        self._waiting: deque[tuple[float, Floats]] = deque()
        self._added = self._own[0][1].copy()
        self._late = np.zeros(len(self._gains))

    def __call__(self, data: mujoco.MjData) -> float:
        """Set the step's biases, ranges and frictions, and return the first actuator's gain."""
        if not self._own:
            return float(self._gains[self._first])
        now, stale = data.time, False
        if now < self._time - _SOON or (self._blank and now <= self._time):
            self._forget()
        # A reset leaves zeros in the controls, which are no command until a step is taken on them.
        self._blank = self._time == -math.inf and not data.ctrl.any()
        if self._delay or self._loops:
            stale = self._follow(data, now)
        self._time = now
        if now >= self._due and self._actuators.joints:
            self._due, stale = now + self._period - _SOON, True
            self._actuate(data)
        if stale:
            self._own[0][0][:] = self._added + self._gains * self._late
        if self._delay and len(self._stateful):
            self._delay_states(data)
        return self._gain

    def _follow(self, data: mujoco.MjData, now: float) -> bool:
        """Note a new command, and return whether the one in effect has changed."""
        waiting = self._waiting
        if fresh := (seen := data.ctrl.tobytes()) != self._seen or bool(self._loops):
            self._sent = sent = np.minimum(np.maximum(data.ctrl, self._least), self._most)
            if self._loops:  # the model now has the feedback that the caller has put in too
                feedback = self._m.actuator_biasprm[:, 1] * data.actuator_length
                feedback += self._m.actuator_biasprm[:, 2] * data.actuator_velocity
                sent = sent - self._looped * feedback / self._gains
            if self._seen is None:
                self._arrived = sent * self._holding
            self._seen = seen
            waiting.append((now + self._delay, sent))
        end = now + self._lead
        if not (fresh or (waiting and waiting[0][0] < end - _SOON)):
            return False
        while waiting and waiting[0][0] <= end - self._step + _SOON:
            self._arrived = waiting.popleft()[1]
        mean = before = self._arrived
        for arrival, command in waiting:
            if arrival >= end - _SOON:
                break
            mean, before = mean + (command - before) * ((end - arrival) / self._step), command
        self._late = mean - self._sent
        self._late_states = self._late[self._stateful]
        self._late[self._stateful] = 0
        return True

    def _delay_states(self, data: mujoco.MjData) -> None:
        """A filter or an integrator takes its control through its state's rate."""
        m, ids = self._m, self._stateful
        integrates = m.actuator_dyntype[ids] == int(mujoco.mjtDyn.mjDYN_INTEGRATOR)
        times = np.where(integrates, 1.0, m.actuator_dynprm[ids, 0].clip(mujoco.mjMINVAL))
        data.act_dot[m.actuator_actadr[ids]] += self._late_states / times

    def _actuate(self, data: mujoco.MjData) -> None:
        ids, dofs, gears = self._ids, self._dofs, self._gears
        (gain, bias, by_length, by_rate), velocity = self._terms, data.qvel[dofs]
        control = (np.minimum(np.maximum(data.ctrl, self._least), self._most) + self._late)[ids]
        pull = gain * control + bias + by_length * data.actuator_length[ids]
        torque, friction, least, most = self._actuators.update(
            pull, by_rate * gears * velocity, velocity, self._stiffness, self._limits
        )
        (_, biases), (ranges, own), (frictions, _) = self._own
        if torque is not None:
            self._added[ids] = biases[ids] + torque / gears
        if friction is not None:
            frictions[dofs] = self._frictions + friction
        if least is not None and most is not None:
            one, other = least / gears, most / gears
            ranges[ids, 0] = np.maximum(np.minimum(one, other), own[ids, 0])
            ranges[ids, 1] = np.minimum(np.maximum(one, other), own[ids, 1])


def _gain(m: mujoco.MjModel, data: mujoco.MjData, actuator: int) -> float:
    """MuJoCo has one callback for all models. A copy of a hooked one runs without the hook."""
    if hook := _hooks.get(id(m)):
        return hook(data)
    return float(_others[0](m, data, actuator) if _others else m.actuator_gainprm[actuator, 0])
