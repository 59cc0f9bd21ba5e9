"""Runs a delay of commands and an actuator model inside ``mj_step``, whoever calls that.

MuJoCo asks Python for the gain of an actuator whose type is ``user``, just before it works out the
forces. A model's first actuator is given that type, and the answer is its own gain. Meanwhile the
actuators' constant biases and force ranges, and the joints' frictions, are set for that step.
Models without such an actuator never enter Python.
"""

import math
import weakref
from collections import deque
from collections.abc import Mapping, Sequence
from typing import Any

import mujoco
import numpy as np

from simreal_ros.common.arrays import Floats, Indices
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


class _DelayLine:
    """Holds commands back, and gives the mean of those that are in effect during a step.

    Attributes:
        next: The time after which that mean changes, unless another command is sent.
    """

    def __init__(self, m: mujoco.MjModel, delay: float, first: Floats) -> None:
        self._delay, self._step, self._arrived = delay, float(m.opt.timestep), first
        # Runge-Kutta asks several times within a step, and the other integrators at its start.
        self._lead = self._step * (0.5 if m.opt.integrator == mujoco.mjtIntegrator.mjINT_RK4 else 1)
        self._waiting: deque[tuple[float, Floats]] = deque()
        self.next = math.inf

    def send(self, now: float, command: Floats) -> None:
        self._waiting.append((now + self._delay if self._delay else -math.inf, command))

    def mean(self, now: float) -> Floats:
        waiting, end = self._waiting, now + self._lead
        while waiting and waiting[0][0] <= end - self._step + _SOON:
            self._arrived = waiting.popleft()[1]
        mean = before = self._arrived
        for arrival, command in waiting:
            if arrival >= end - _SOON:
                break
            mean, before = mean + (command - before) * ((end - arrival) / self._step), command
        self.next = waiting[0][0] - self._lead + _SOON if waiting else math.inf
        return mean


class _Joints:
    """Runs an actuator model on the joints of a compiled model, whose present values it keeps."""

    def __init__(
        self, m: mujoco.MjModel, model: ActuatorModel, driven: Sequence[ActuatorInput]
    ) -> None:
        ids = np.array([one.id for one in driven], int)
        dofs = m.jnt_dofadr[[joint for one in driven for joint in one.moments]]
        self._model, self._ids, self._dofs = model, _as_slice(ids), _as_slice(dofs)
        self._gears = gears = np.array([gear for one in driven for gear in one.moments.values()])
        self._gain, self._bias, self._by_length, by_rate = (
            np.c_[m.actuator_gainprm[ids, 0], m.actuator_biasprm[ids, :3]].T * gears
        )
        self._by_velocity, self._stiffness = by_rate * gears, -self._by_length * gears
        self._ranges, self._frictions = m.actuator_forcerange, m.dof_frictionloss
        self._own_ranges, self._own_frictions = self._ranges[ids], self._frictions[dofs]
        forces = np.where(m.actuator_forcelimited[ids, None], self._own_ranges, _HUGE)
        self._limits = np.abs(forces).max(axis=1) * np.abs(gears)

    def command(self, controls: Floats) -> None:
        self._push = self._gain * controls[self._ids] + self._bias

    def update(self, data: mujoco.MjData, biases: Floats) -> bool:
        """Set the ranges and frictions. Return whether a torque was put into the ``biases`` too."""
        ids, gears, velocity = self._ids, self._gears, data.qvel[self._dofs]
        pull = self._push + self._by_length * data.actuator_length[ids]
        torque, friction, least, most = self._model.update(
            pull, self._by_velocity * velocity, velocity, self._stiffness, self._limits
        )
        if torque is not None:
            biases[ids] = (self._bias + torque) / gears
        if friction is not None:
            self._frictions[self._dofs] = self._own_frictions + friction
        if least is not None and most is not None:
            one, other = least / gears, most / gears
            self._ranges[ids, 0] = np.maximum(np.minimum(one, other), self._own_ranges[:, 0])
            self._ranges[ids, 1] = np.minimum(np.maximum(one, other), self._own_ranges[:, 1])
        return torque is not None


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
        self._m, self._modelled, self._first = m, modelled(m), drivetrain.actuators[0].id
        motors = {
            motor.id: (LoopedMotor(m, motor), loop)
            for name, loop in (loops or {}).items()
            if (motor := drivetrain.driving.get(ids[name])) and motor.interface is Interface.EFFORT
        }
        self._loops, self._looped = list(motors.values()), np.isin(np.arange(count), list(motors))
        # Those whose first command counts as having long been there. The others start idle.
        self._holding = self._looped.copy()
        self._holding[[one.id for one in drivetrain.actuators if one.servo]] = True
        self._stateful = np.flatnonzero(m.actuator_actnum).tolist()
        m.actuator_biasprm[m.actuator_biastype == int(_BIAS.mjBIAS_NONE)] = 0
        m.actuator_biastype[:] = _BIAS.mjBIAS_AFFINE
        m.actuator_gaintype[self._first] = _GAIN.mjGAIN_USER
        self._biases = m.actuator_biasprm[:, 0]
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
        m, step = self._m, float(self._m.opt.timestep)
        for motor, loop in self._loops:
            motor.close(loop)
        if lacking := [name for name in actuators.joints if name not in self._modelled]:
            raise InputError(f"the model has no plain actuator on the joint '{lacking[0]}'")
        driven = [self._modelled[name] for name in actuators.joints]
        self._actuators, self._joints = actuators, _Joints(m, actuators, driven) if driven else None
        self._delay, self._period = delay, step * max(round(PERIOD / step), 1)
        limited = m.actuator_ctrllimited.astype(bool)[:, None]
        self._least, self._most = np.where(limited, m.actuator_ctrlrange, [-np.inf, np.inf]).T
        self._gains = m.actuator_gainprm[:, 0].copy()
        self._gain, self._direct = (
            float(self._gains[self._first]),
            self._gains * (m.actuator_actnum == 0),
        )
        varied = self._biases, m.actuator_forcerange, m.dof_frictionloss
        self._own = [(array, array.copy()) for array in varied]
        self._forget()

    def _forget(self) -> None:
        """Begin an episode: no command is under way, and the actuators have no past."""
        self._actuators.reset(self._period)
        self._time, self._due, self._blank = -math.inf, -math.inf, False
        self._seen: bytes | None = None
        self._added = self._own[0][1].copy()

    def _send(self, data: mujoco.MjData, now: float) -> None:
        self._sent = sent = np.minimum(np.maximum(data.ctrl, self._least), self._most)
        if self._loops:  # the model now has the feedback that the caller has put in too
            feedback = self._m.actuator_biasprm[:, 1] * data.actuator_length
            feedback += self._m.actuator_biasprm[:, 2] * data.actuator_velocity
            sent = sent - self._looped * feedback / self._gains
        if self._seen is None:
            self._line = _DelayLine(self._m, self._delay, sent * self._holding)
        self._line.send(now, sent)

    def __call__(self, data: mujoco.MjData) -> float:
        """Set the step's biases, ranges and frictions, and return the first actuator's gain."""
        if not self._own:
            return float(self._m.actuator_gainprm[self._first, 0])
        now = data.time
        if now <= self._time and (self._blank or now < self._time - _SOON):
            self._forget()
        # A reset leaves zeros in the controls, which are no command until a step is taken on them.
        self._blank, self._time = self._seen is None and not data.ctrl.any(), now
        if stale := (seen := data.ctrl.tobytes()) != self._seen or bool(self._loops):
            self._send(data, now)
            self._seen = seen
        if stale := stale or now > self._line.next:
            self._control = self._line.mean(now)
            self._late = self._direct * (self._control - self._sent)
            if self._joints:
                self._joints.command(self._control)
        if self._joints and now >= self._due:
            self._due = now + self._period - _SOON
            stale = self._joints.update(data, self._added) or stale
        if stale:
            np.add(self._added, self._late, out=self._biases)
        if self._stateful:
            self._delay_states(data)
        return self._gain

    def _delay_states(self, data: mujoco.MjData) -> None:
        """A filter or an integrator takes its control through its state's rate."""
        m, ids = self._m, self._stateful
        integrates = m.actuator_dyntype[ids] == int(mujoco.mjtDyn.mjDYN_INTEGRATOR)
        times = np.where(integrates, 1.0, m.actuator_dynprm[ids, 0].clip(mujoco.mjMINVAL))
        data.act_dot[m.actuator_actadr[ids]] += (self._control - self._sent)[ids] / times


def _as_slice(indices: Indices) -> Indices | slice:
    """The same as a slice if they are in a row, which NumPy takes far quicker."""
    in_a_row = (np.diff(indices) == 1).all()
    return slice(int(indices[0]), int(indices[-1]) + 1) if in_a_row else indices


def _gain(m: mujoco.MjModel, data: mujoco.MjData, actuator: int) -> float:
    """MuJoCo has one callback for all models. A copy of a hooked one runs without the hook."""
    if hook := _hooks.get(id(m)):
        return hook(data)
    return float(_others[0](m, data, actuator) if _others else m.actuator_gainprm[actuator, 0])
