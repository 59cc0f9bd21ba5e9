"""Runs a delay of commands and an actuator model inside ``mj_step``, whoever calls that.

MuJoCo asks Python for the gain of an actuator whose type is ``user``, just before it works out the
forces. A model's first actuator is given that type, and the answer is its own gain. Meanwhile the
actuators' constant biases and force ranges, and the joints' frictions, are set for that step.
Models without such an actuator never enter Python.
"""

import copy
import math
import weakref
from collections import deque
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import mujoco
import numpy as np

from simreal_ros.common.arrays import Flags, Floats, Indices
from simreal_ros.common.errors import InputError
from simreal_ros.data.recording import Interface
from simreal_ros.engines.actuator_model import PERIOD, ActuatorModel
from simreal_ros.engines.mujoco import mjcf
from simreal_ros.engines.mujoco.drivetrain import ActuatorInput, Drivetrain
from simreal_ros.engines.simulator import PdLoop

_GAIN, _BIAS = mujoco.mjtGain, mujoco.mjtBias
_SOON = 1e-9  # s, within which two times are the same
_AT_A_LIMIT, _SIDES = 1e-4, np.array([-1.0, 1.0])  # a control within which it was clipped there
_OF_A_STEP = 2  # of the arrays that vary, those that are read in the step that sets them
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
        if m.actuator_trntype[one.id] == int(mujoco.mjtTrn.mjTRN_JOINT)
        if not (m.actuator_actnum[one.id] or m.actuator_delay[one.id])
    }


class LoopedMotor:
    """Puts a PD loop's feedback into a ``<motor>``, whose control is then the rest of the law.

    A drive's loop is far faster than a model's step, so MuJoCo must integrate it implicitly.
    """

    def __init__(self, m: mujoco.MjModel, motor: ActuatorInput) -> None:
        own = m.actuator(motor.id)
        self._biases, gain = own.biasprm.reshape(-1)[1:3], float(own.gainprm.flat[0])
        self._gain, self._gears = gain, own.gear.reshape(-1)
        self._moment = sum(motor.moments.values()) / self._gears[0]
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
        factor = self._gain / (self._moment * self._gears[0])
        self._biases[:] = (-loop.kp * factor, -loop.kd * factor) if loop else 0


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
        self._sides: deque[Floats] = deque()  # of the latest commands, while any is clipped
        self.next = math.inf

    def send(self, now: float, command: Floats) -> None:
        self._waiting.append((now + self._delay if self._delay else -math.inf, command))

    def unclip(self, sides: Floats) -> None:
        """Note which entries of the latest command are only a lower (1) or an upper (-1) bound.

        A clipped torque shows only that a PD loop's target is far. The commands that follow show
        more, as the joint comes nearer, and so take the place of those that are still waiting.
        """
        if self._sides:
            (_, latest), *earlier = reversed(self._waiting)
            run = self._sides[-1] * (self._sides[-1] * sides >= 0)
            for (_, command), own in zip(earlier, reversed(self._sides), strict=False):
                run = run * (own == run)
                command += run * np.maximum(run * (latest - command), 0)
        self._sides.append(sides)
        if not sides.any():
            self._sides.clear()
        elif len(self._sides) > len(self._waiting):
            self._sides.popleft()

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
    """Runs an actuator model on the joints of a compiled model, whose present values it keeps.

    The model's own ``frictions`` are given, since an earlier episode's load may still be in it.
    """

    def __init__(
        self,
        m: mujoco.MjModel,
        model: ActuatorModel,
        driven: Sequence[ActuatorInput],
        frictions: Floats,
    ) -> None:
        ids = np.array([one.id for one in driven], int)
        dofs = m.jnt_dofadr[[joint for one in driven for joint in one.moments]]
        self._model, self._ids, self._dofs = model, _as_slice(ids), _as_slice(dofs)
        self.period = m.opt.timestep * max(round(PERIOD / m.opt.timestep), 1)
        model.reset(self.period)
        self._gears = gears = m.actuator_gear[ids, 0]
        self._gain, self._bias, self._by_length, by_rate = (
            np.c_[m.actuator_gainprm[ids, 0], m.actuator_biasprm[ids, :3]].T * gears
        )
        self._by_velocity, self._stiffness = by_rate * gears, -self._by_length * gears
        self._ranges, self._frictions = m.actuator_forcerange, m.dof_frictionloss
        self._own_ranges, self._own_frictions = self._ranges[ids], frictions[dofs]
        forces = np.where(m.actuator_forcelimited[ids, None], self._own_ranges, _HUGE)
        self._limits = np.abs(forces).max(axis=1) * np.abs(gears)

    def command(self, controls: Floats) -> None:
        self._push = self._gain * controls[self._ids] + self._bias

    def update(self, data: mujoco.MjData, biases: Floats, stepping: bool) -> bool:
        """Set the ranges and frictions. Return whether a torque was put into the ``biases`` too."""
        ids, gears, velocity = self._ids, self._gears, data.qvel[self._dofs]
        pull = self._push + self._by_length * data.actuator_length[ids]
        torque, friction, least, most = self._model.update(
            pull, self._by_velocity * velocity, velocity, self._stiffness, self._limits
        )
        if torque is not None:
            biases[ids] = (self._bias + torque) / gears
        # MuJoCo reads it at the next step, which may be that of another MjData than a scratch one.
        if friction is not None and stepping:
            self._frictions[self._dofs] = self._own_frictions + friction
        if least is not None and most is not None:
            one, other = least / gears, most / gears
            self._ranges[ids, 0] = np.maximum(np.minimum(one, other), self._own_ranges[:, 0])
            self._ranges[ids, 1] = np.minimum(np.maximum(one, other), self._own_ranges[:, 1])
        return torque is not None


class _Wiring(NamedTuple):
    """What is known of each of a model's actuators.

    Attributes:
        late: Whether it is the robot's, and so has the delay.
        holding: Whether its first command counts as having long been there. The others start idle.
        looped: Whether the caller works its control out from a PD loop.
        clips: The two controls at which the caller of such a loop may clip it, or NaN.
    """

    late: Flags
    holding: Flags
    looped: Flags
    clips: Floats


class _Timeline:
    """One episode of one ``MjData``, on the values that the model has as it begins."""

    def __init__(
        self, m: mujoco.MjModel, wiring: _Wiring, delay: float, joints: _Joints | None, now: float
    ) -> None:
        self.began = self.time = now
        self._m, self._wiring, self._delay, self._joints = m, wiring, delay, joints
        self._looping, self._due = bool(wiring.looped.any()), -math.inf
        limited = m.actuator_ctrllimited.astype(bool)[:, None]
        self._least, self._most = np.where(limited, m.actuator_ctrlrange, [-np.inf, np.inf]).T
        self._gains, self._biases = m.actuator_gainprm[:, 0].copy(), m.actuator_biasprm[:, 0]
        self._direct = self._gains * (wiring.late & (m.actuator_actnum == 0))
        self._stateful = np.flatnonzero(wiring.late & (m.actuator_actnum > 0)).tolist()
        self._added = self._biases.copy()
        self._seen: bytes | None = None

    def _send(self, data: mujoco.MjData, now: float) -> None:
        _, holding, looped, clips = self._wiring
        self._sent = sent = np.minimum(np.maximum(data.ctrl, self._least), self._most)
        if self._looping:  # the model now has the feedback that the caller has put in too
            feedback = self._m.actuator_biasprm[:, 1] * data.actuator_length
            feedback += self._m.actuator_biasprm[:, 2] * data.actuator_velocity
            sent = sent - looped * feedback / self._gains
        if self._seen is None:
            self._line = _DelayLine(self._m, self._delay, sent * holding)
        self._line.send(now, sent)
        if self._looping:
            self._line.unclip((np.abs(self._sent[:, None] - clips) < _AT_A_LIMIT) @ _SIDES)

    def step(self, data: mujoco.MjData, now: float) -> None:
        """Set the step's biases, force ranges and frictions."""
        self.time = now
        if stale := (seen := data.ctrl.tobytes()) != self._seen or self._looping:
            self._send(data, now)
            self._seen = seen
        if stale := stale or now > self._line.next:
            self._control = self._line.mean(now)
            self._late = self._direct * (self._control - self._sent)
            if self._joints:
                self._joints.command(self._control)
        if self._joints and now >= self._due:
            self._due = now + self._joints.period - _SOON
            stale = self._joints.update(data, self._added, now > self.began) or stale
        if stale:
            np.add(self._added, self._late, out=self._biases)
        if ids := self._stateful:  # a filter or an integrator takes its control through its rate
            m = self._m
            integrates = m.actuator_dyntype[ids] == int(mujoco.mjtDyn.mjDYN_INTEGRATOR)
            times = np.where(integrates, 1.0, m.actuator_dynprm[ids, 0].clip(mujoco.mjMINVAL))
            data.act_dot[m.actuator_actadr[ids]] += (self._control - self._sent)[ids] / times


class Hook:
    """Acts on a model, which it alters, for as long as the hook is kept.

    Each ``MjData`` has its own commands under way, and begins anew when its time goes back.

    Args:
        m: The model.
        loops: By joint, the PD loop from which the caller works out a ``<motor>``'s control. Only
            that loop's target is delayed.
        own: The ids of the actuators that have the delay. By default all.

    Raises:
        InputError: The model has an actuator whose force is not affine, such as a muscle.
    """

    def __init__(
        self,
        m: mujoco.MjModel,
        loops: Mapping[str, PdLoop] | None = None,
        own: Indices | None = None,
    ) -> None:
        every, drivetrain = np.arange(len(m.actuator_gaintype)), Drivetrain(m)
        if odd := [index for index in every.tolist() if not is_plain(m, index)]:
            raise InputError(
                f"the actuator {m.actuator(odd[0]).name or odd[0]!r} has a force that is not "
                "affine, so neither a delay nor an actuator model can be run on this model"
            )
        self._m, self._modelled, first = m, modelled(m), drivetrain.actuators[0].id
        motors = {
            motor.id: (LoopedMotor(m, motor), loop)
            for name, loop in (loops or {}).items()
            if (motor := drivetrain.driving.get(mjcf.joints(m)[name]))
            if motor.interface is Interface.EFFORT
        }
        self._loops, looped = list(motors.values()), np.isin(every, list(motors))
        servos = np.isin(every, [one.id for one in drivetrain.actuators if one.servo])
        clips = np.full((len(every), 2), np.nan)
        limited = looped & m.actuator_forcelimited.astype(bool)
        clips[limited] = np.sort(m.actuator_forcerange[limited] / m.actuator_gainprm[limited, :1])
        late = np.isin(every, every if own is None else own)
        self._wiring = _Wiring(late, looped | servos, looped, clips)
        m.actuator_biasprm[m.actuator_biastype == int(_BIAS.mjBIAS_NONE)] = 0
        m.actuator_biastype[:] = _BIAS.mjBIAS_AFFINE
        m.actuator_gaintype[first] = _GAIN.mjGAIN_USER
        self._gain = m.actuator_gainprm[first]
        self._varied = m.actuator_biasprm[:, 0], m.actuator_forcerange, m.dof_frictionloss
        self._own: list[Floats] = []  # the model's values of those, while it is started
        self._data: mujoco.MjData | None = None  # the one for which they are now set
        self._run: _Timeline | None = None
        self._paused = weakref.WeakKeyDictionary[mujoco.MjData, tuple[_Timeline, list[Floats]]]()
        _hooks[id(m)] = self
        if (callback := mujoco.get_mjcb_act_gain()) is not _gain:
            _others[:] = filter(None, [callback])
            mujoco.set_mjcb_act_gain(_gain)

    def release(self) -> None:
        """Do nothing until ``start``, and put back the values that vary from step to step."""
        self._set(self._own)
        for motor, _ in self._loops:
            motor.close(None)
        self._own, self._data, self._run = [], None, None
        self._paused.clear()

    def start(self, actuators: ActuatorModel, delay: float) -> None:
        """Run this actuator model and this delay (s), on the values that the model now has."""
        if lacking := [name for name in actuators.joints if name not in self._modelled]:
            raise InputError(f"the model has no plain actuator on the joint '{lacking[0]}'")
        for motor, loop in self._loops:
            motor.close(loop)
        self._actuators, self._delay = actuators, delay
        self._own = [array.copy() for array in self._varied]

    def __call__(self, data: mujoco.MjData) -> float:
        """Act on this step, and return the first actuator's gain."""
        if self._own:
            if data is not self._data:
                self._switch(data)
            now, run = data.time, self._run
            # What a reset leaves in the controls is no command until a step is taken on it.
            if not run or now <= run.began or now < run.time - _SOON:
                run = self._run = self._begin(now)
            run.step(data, now)
        return float(self._gain[0])

    def _begin(self, now: float) -> _Timeline:
        self._set(self._own[:_OF_A_STEP])
        driven = [self._modelled[name] for name in self._actuators.joints]
        actuators, frictions = copy.copy(self._actuators), self._own[-1]
        joints = _Joints(self._m, actuators, driven, frictions) if driven else None
        return _Timeline(self._m, self._wiring, self._delay, joints, now)

    def _switch(self, data: mujoco.MjData) -> None:
        if self._run:
            values = [array.copy() for array in self._varied[:_OF_A_STEP]]
            self._paused[self._data] = self._run, values
        self._data, (self._run, values) = data, self._paused.pop(data, (None, self._own))
        self._set(values[:_OF_A_STEP])

    def _set(self, values: Sequence[Floats]) -> None:
        for array, own in zip(self._varied, values, strict=False):
            array[:] = own


def _as_slice(indices: Indices) -> Indices | slice:
    """The same as a slice if they are in a row, which NumPy takes far quicker."""
    in_a_row = (np.diff(indices) == 1).all()
    return slice(int(indices[0]), int(indices[-1]) + 1) if in_a_row else indices


def _gain(m: mujoco.MjModel, data: mujoco.MjData, actuator: int) -> float:
    """MuJoCo has one callback for all models. A copy of a hooked one runs without the hook."""
    if hook := _hooks.get(id(m)):
        return hook(data)
    return float(_others[0](m, data, actuator) if _others else m.actuator_gainprm[actuator, 0])
