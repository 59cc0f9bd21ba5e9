"""How commands reach the joints of a compiled model: by actuators, tendons and equalities."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple, TypeVar

import mujoco
import numpy as np
from numpy.polynomial import polynomial

from simreal_ros.common.arrays import Floats
from simreal_ros.data.recording import Interface

_DYN, _TRN, _EQ = mujoco.mjtDyn, mujoco.mjtTrn, mujoco.mjtEq
_FILTERS = int(_DYN.mjDYN_FILTER), int(_DYN.mjDYN_FILTEREXACT)
_ON_JOINT = int(_TRN.mjTRN_JOINT), int(_TRN.mjTRN_JOINTINPARENT)
_SCALAR = int(mujoco.mjtJoint.mjJNT_SLIDE), int(mujoco.mjtJoint.mjJNT_HINGE)

Value = TypeVar("Value", float, Floats)


class ActuatorInput(NamedTuple):
    """How to command an actuator.

    Attributes:
        id: Its id in the model.
        address: Its place in ``ctrl``.
        interface: The quantity that it takes.
        per_length: Its control for a length, or a velocity, of 1.
        moments: By joint, its change of length for a unit of that joint's motion. It has none
            unless it is on a hinge, a slide or a fixed tendon.
        integrates: Whether it sums its velocity commands into a set-point for its length.
    """

    id: int
    address: int
    interface: Interface
    per_length: float
    moments: Mapping[int, float]
    integrates: bool

    @property
    def servo(self) -> bool:
        """Whether it takes positions."""
        return self.interface is Interface.POSITION

    @property
    def scale(self) -> float:
        """Its control for a command of 1, if it is on one joint."""
        effort = self.interface is Interface.EFFORT
        return 1.0 if effort else self.per_length * sum(self.moments.values())

    def control(self, commands: Mapping[int, Floats]) -> Floats:
        """Its control, for commands to some of its joints in those joints' own units.

        The others are taken to move alike, as a gripper's fingers do. An effort goes in as it is.
        """
        given = {joint: moment for joint, moment in self.moments.items() if joint in commands}
        if self.interface is Interface.EFFORT:
            return commands[next(iter(given))]
        length = sum(moment * commands[joint] for joint, moment in given.items())
        fraction = sum(map(abs, given.values())) / sum(map(abs, self.moments.values()))
        return np.asarray(self.per_length * length / fraction)

    def hold(self, m: mujoco.MjModel, data: mujoco.MjData, control: float) -> None:
        """Set its control, filter and history as if it had long had this control."""
        data.ctrl[self.address] = control
        if m.actuator_dyntype[self.id] in _FILTERS:
            data.act[m.actuator_actadr[self.id]] = control
        if samples := m.actuator_history[self.id, 0]:
            mujoco.mj_initCtrlHistory(m, data, self.id, None, np.full(samples, control))


class Drivetrain:
    """A model's actuators, and the couplings between its joints. Joints go by their ids.

    Attributes:
        actuators: All that are enabled.
        driving: For each joint that can take commands, its actuator. Of several, one on the joint
            itself is preferred, and then a servo.
        groups: For each joint, those that move with it, itself among them: through an equality, a
            closed loop, or an actuator's tendon.
    """

    def __init__(self, m: mujoco.MjModel) -> None:
        enabled = (
            index
            for index, group in enumerate(m.actuator_group.tolist())
            if not (0 <= group < 31 and m.opt.disableactuator >> group & 1)
        )
        self.actuators = [_input(m, index) for index in enabled]
        self.driving = dict[int, ActuatorInput]()
        for joint in {joint for one in self.actuators for joint in one.moments}:
            able = [one for one in self.actuators if joint in one.moments]
            best = min(able, key=lambda one: (len(one.moments) > 1, not one.servo))
            # An effort at a joint does not say what each of several tendons pulls.
            if best.interface is not Interface.EFFORT or 1 in (len(best.moments), len(able)):
                self.driving[joint] = best
        self._polynomials = [
            (int(m.eq_obj1id[index]), int(m.eq_obj2id[index]), m.eq_data[index, :5].copy())
            for index in np.flatnonzero(m.eq_active0 & (m.eq_type == int(_EQ.mjEQ_JOINT)))
            if m.eq_obj2id[index] >= 0
        ]
        self._zeros = m.qpos0[m.jnt_qposadr]
        self.groups = {joint: {joint} for joint in range(m.njnt)}
        for coupled in (*(set(one.moments) for one in self.actuators), *_constrained(m)):
            group = set[int]().union(*(self.groups[joint] for joint in coupled))
            self.groups.update(dict.fromkeys(group, group))

    def takes_commands(self, actuator: ActuatorInput) -> bool:
        """Whether its joints' commands are for it. Several servos of one kind share them."""
        return any(
            best is actuator
            or (
                best.interface is actuator.interface is not Interface.EFFORT
                and len(best.moments) == len(actuator.moments)
            )
            for best in map(self.driving.get, actuator.moments)
            if best
        )

    def positions(self, known: Mapping[int, Value]) -> dict[int, Value]:
        """Some joints' positions, with those that follow from them by the joint equalities."""
        found, zeros = dict(known), self._zeros
        for _ in self._polynomials:  # enough for a chain of them in any order
            count = len(found)
            for follower, leader, terms in self._polynomials:
                if leader in found and follower not in found:
                    moved = polynomial.polyval(found[leader] - zeros[leader], terms)
                    found[follower] = zeros[follower] + moved
                elif follower in found and leader not in found and terms[1] and not terms[2:].any():
                    moved = (found[follower] - zeros[follower] - terms[0]) / terms[1]
                    found[leader] = zeros[leader] + moved
            if len(found) == count:
                break
        return found

    def velocities(self, known: Mapping[int, Value], at: Mapping[int, float]) -> dict[int, Value]:
        """The same for velocities, where those joints have the positions ``at``."""
        step = 1e-6
        before = self.positions({joint: at[joint] for joint in known})
        after = self.positions({joint: at[joint] + step * rate for joint, rate in known.items()})
        return {joint: (after[joint] - before[joint]) / step for joint in after} | dict(known)


def _input(m: mujoco.MjModel, index: int) -> ActuatorInput:
    gain, (stiffness, damping) = m.actuator_gainprm[index, 0], -m.actuator_biasprm[index, 1:3]
    interface, per_length = Interface.EFFORT, 1.0
    integrator = m.actuator_dyntype[index] == int(_DYN.mjDYN_INTEGRATOR)
    if m.actuator_biastype[index] == int(mujoco.mjtBias.mjBIAS_AFFINE) and gain:
        if stiffness > 0:
            interface = Interface.VELOCITY if integrator else Interface.POSITION
            per_length = float(stiffness / gain)
        elif damping > 0 and not integrator:
            interface, per_length = Interface.VELOCITY, float(damping / gain)
    kind, target = m.actuator_trntype[index], int(m.actuator_trnid[index, 0])
    joints = dict[int, float]()
    if kind in _ON_JOINT and m.jnt_type[target] in _SCALAR:
        joints = {target: 1.0}
    elif kind == int(_TRN.mjTRN_TENDON):
        joints = tendon_joints(m, target)
    gear = float(m.actuator(index).gear.flat[0])
    moments = {joint: gear * factor for joint, factor in joints.items() if gear * factor}
    # An actuator can have several controls only in those versions that have this array.
    address = int(m.actuator_ctrladr[index]) if hasattr(m, "actuator_ctrladr") else index
    integrates = bool(integrator and interface is Interface.VELOCITY)
    return ActuatorInput(index, address, interface, per_length, moments, integrates)


def tendon_joints(m: mujoco.MjModel, tendon: int) -> dict[int, float]:
    """A fixed tendon's coefficient for each of its joints. A spatial one has none."""
    return {
        int(m.wrap_objid[wrap]): float(m.wrap_prm[wrap])
        for wrap in range(m.tendon_adr[tendon], m.tendon_adr[tendon] + m.tendon_num[tendon])
        if m.wrap_type[wrap] == int(mujoco.mjtWrap.mjWRAP_JOINT)
    }


def _constrained(m: mujoco.MjModel) -> Iterator[set[int]]:
    """The joints that each active equality ties together."""
    for index in np.flatnonzero(m.eq_active0):
        ends = [int(end) for end in (m.eq_obj1id[index], m.eq_obj2id[index]) if end >= 0]
        if m.eq_type[index] == int(_EQ.mjEQ_JOINT):
            yield set(ends)
        elif m.eq_type[index] == int(_EQ.mjEQ_TENDON):
            yield {joint for tendon in ends for joint in tendon_joints(m, tendon)}
        elif m.eq_type[index] in (int(_EQ.mjEQ_CONNECT), int(_EQ.mjEQ_WELD)):
            by_site = m.eq_objtype[index] == int(mujoco.mjtObj.mjOBJ_SITE)
            loop = set[int]()  # the joints above one end, and not above both
            for body in m.site_bodyid[ends] if by_site else ends:
                while body:
                    loop ^= set(np.flatnonzero(m.jnt_bodyid == body).tolist())
                    body = m.body_parentid[body]
            yield loop
