"""A correction and its draws as numbers for each joint and body, in no trainer's terms yet.

They are read from compiled models, so a payload, a gear or a damping ratio needs no rule here.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass

import mujoco
import numpy as np
from numpy.typing import ArrayLike

from simreal_ros.common.arrays import Floats
from simreal_ros.common.errors import InputError
from simreal_ros.data.recording import Interface
from simreal_ros.engines.mujoco import contact, mjcf, tree
from simreal_ros.engines.mujoco.actuation import is_plain
from simreal_ros.engines.mujoco.drivetrain import ActuatorInput, Drivetrain
from simreal_ros.engines.parameters import DELAY
from simreal_ros.sysid.correction import Correction
from simreal_ros.sysid.logged import LoggedJoint

# The last parts of the names of the fitted values that the quantities stand for.
_OF_JOINTS = ("armature", "dry_friction", "damping", "offset")
_OF_DRIVES = ("gain", "velocity_gain", "gear", "motor_constant", "force_limit")
_OF_BODIES = (
    *("mass", "inertia", "payload", "payload_radius"),
    *(f"{point}_{axis}" for point in ("centre", "payload") for axis in "xyz"),
)
_OF_GROUND = ("friction", "contact_time", "contact_damping", "contact_softness")


@dataclass(frozen=True)
class RobotQuantities:
    """What a trainer needs of a corrected robot, in SI units. Gains and limits are at the joint.

    Attributes:
        columns: By quantity and then by name, the nominal value followed by that of each draw.
        joints: The names of the robot's joints.
        bodies: The names of the bodies whose inertia was corrected, or varies.
        commands: For each joint that has a plain actuator, ``position``, ``velocity`` or
            ``effort``.
        feet: The bodies whose contact with the ground was fitted.
        left_out: What no column holds, in words.
    """

    columns: dict[str, dict[str, Floats]]
    joints: list[str]
    bodies: list[str]
    commands: dict[str, str]
    feet: list[str]
    left_out: list[str]


def measure(correction: Correction, draws: int) -> RobotQuantities:
    """Read the corrected model, and its draws with the seeds from 0 to ``draws`` - 1.

    Raises:
        InputError: It has no named joint that was recorded, is Gazebo's, or cannot be drawn from.
    """
    cases = [correction, *map(correction.draw, range(draws))]
    fitted = {name for case in cases for name in case.values}
    original = correction.with_values({}).model()
    robot = _Robot(original, correction, fitted)
    rows = [robot.read(case) for case in cases]
    columns = {
        quantity: {name: np.array([row[quantity][name] for row in rows], float) for name in names}
        for quantity, names in rows[0].items()
    }
    bodies = []
    for name, body in robot.bodies.items():
        own = _inertia(original, body)
        if all(np.allclose(columns[key][name], own[key], atol=1e-12) for key in own):
            for key in own:
                del columns[key][name]
        else:
            bodies.append(name)
    commands = {
        name: Interface.POSITION if name in robot.loops else one.interface
        for name, one in robot.drives.items()
    }
    return RobotQuantities(
        {quantity: column for quantity, column in columns.items() if column},
        list(robot.joints),
        bodies,
        {name: interface.name.lower() for name, interface in commands.items()},
        list(dict.fromkeys(original.body(original.geom_bodyid[g]).name for g in robot.feet)),
        robot.left_out(correction),
    )


class _Robot:
    """The named parts of the kinematic trees that hold a recorded joint."""

    def __init__(self, m: mujoco.MjModel, correction: Correction, fitted: Collection[str]) -> None:
        named = {name: joint for name, joint in mjcf.joints(m).items() if m.joint(joint).name}
        roots = {name: int(m.body_rootid[m.jnt_bodyid[joint]]) for name, joint in named.items()}
        bases = {roots[name] for name in correction.joints if name in named}
        if not bases:
            raise InputError(
                "an export is for a robot with named joints, and this recording moved none. "
                "Give the trainer the corrected model's own file"
            )
        self._m = m
        self.joints = {name: joint for name, joint in named.items() if roots[name] in bases}
        self.bodies = {
            name: body
            for body in range(m.nbody)
            if (name := m.body(body).name) and m.body_rootid[body] in bases
        }
        actuators = Drivetrain(m).actuators
        self.drives, self._indirect = dict[str, ActuatorInput](), list[str]()
        for name, joint in self.joints.items():
            own = [one for one in actuators if joint in one.moments]
            if len(own) == 1 and _is_direct(m, own[0]):
                self.drives[name] = own[0]
            elif own:
                self._indirect.append(name)
        self.loops = {
            name: logged
            for name, logged in correction.joints.items()
            if name in self.drives and logged.kp is not None
        }
        self.feet, self._ground = self._feet(bases, fitted)

    def _feet(self, bases: Collection[int], fitted: Collection[str]) -> tuple[list[int], list[str]]:
        """The geoms on which it stands and the name of their contact, if that was fitted."""
        m = self._m
        for name, base in mjcf.free_bodies(m).items():
            feet = tree.foot_geoms(m, base) if base in bases else []
            ends = [geom for geom in feet if m.body(m.geom_bodyid[geom]).name]
            if not ends:
                continue
            _, foot, floor = contact.first_contact(m, ends)
            if floor is not None:
                label = m.geom(floor).name or "floor"
                labels = [label, f"{name}_{label}"]
                if any(one in fitted for one in _names(labels, _OF_GROUND)):
                    return contact.alike(m, foot, ends), labels
        return [], []

    def read(self, case: Correction) -> dict[str, dict[str, ArrayLike]]:
        """The quantities of one correction or draw, each by name."""
        m, found = case.model(), defaultdict[str, dict[str, ArrayLike]](dict)
        for name, joint in self.joints.items():
            dof, offset = m.jnt_dofadr[joint], case.offsets.get(name, 0.0)
            found["armature"][name] = m.dof_armature[dof]
            found["dry_friction"][name] = m.dof_frictionloss[dof]
            found["damping"][name] = m.dof_damping[dof]
            found["encoder_bias"][name] = -offset
            found["encoder_zero"][name] = m.qpos0[m.jnt_qposadr[joint]] - offset
            if name in self.drives:
                for key, value in _drive(m, self.drives[name], self.loops.get(name)).items():
                    found[key][name] = value
        for name, body in self.bodies.items():
            for key, numbers in _inertia(m, body).items():
                found[key][name] = numbers
        if self.feet:
            ground = contact.first_contact(m, self.feet)[0]
            found["friction"]["ground"] = ground.friction[0]
            found["solref"]["ground"], found["solimp"]["ground"] = ground.solref, ground.solimp
        found["delay"]["commands"] = case.simulator.delay_with(case.values)
        return found

    def left_out(self, correction: Correction) -> list[str]:
        """What the correction holds and the quantities do not, in words."""
        held = {DELAY, *_names(self.joints, _OF_JOINTS), *_names(self.drives, _OF_DRIVES)}
        held |= {*_names(self.bodies, _OF_BODIES), *_names(self._ground, _OF_GROUND)}
        notes = []
        if model := correction.actuators:
            notes.append(
                f"the actuator model ({', '.join(model.parts)}) is left out. With it, the held-out "
                f"error was {model.remaining:.0%} of that of these plain values"
            )
        if others := [name for name in correction.values if name not in held]:
            notes.append(
                "these fitted values are left out, and only the corrected model's own file has "
                f"them: {', '.join(others)}"
            )
        if self._indirect:
            notes.append(
                "these joints keep the trainer's own actuators, without the delay, since theirs "
                f"have a tendon or a state, or are several: {', '.join(self._indirect)}"
            )
        ranges = {name: _force_range(self._m, one) for name, one in self.drives.items()}
        if uneven := [name for name, (low, high) in ranges.items() if low != -high]:
            notes.append(f"the larger force limit is used both ways for {', '.join(uneven)}")
        return notes


def _names(owners: Iterable[str], kinds: Iterable[str]) -> list[str]:
    return [f"{owner}.{kind}" for owner in owners for kind in kinds]


def _is_direct(m: mujoco.MjModel, actuator: ActuatorInput) -> bool:
    """Whether it is a motor or a servo on one joint, without a state."""
    on_tendon = m.actuator_trntype[actuator.id] == int(mujoco.mjtTrn.mjTRN_TENDON)
    return is_plain(m, actuator.id) and not (on_tendon or m.actuator_actnum[actuator.id])


def _force_range(m: mujoco.MjModel, actuator: ActuatorInput) -> Floats:
    """The least and the greatest effort at its joint, after every clamp on the way."""
    own, (joint,) = m.actuator(actuator.id), actuator.moments
    ends, gear = np.array([-np.inf, np.inf]), own.gear.flat[0]
    if actuator.interface is Interface.EFFORT and own.ctrllimited.flat[0]:
        ends = np.sort(own.ctrlrange.flat[:2] * own.gainprm.flat[0])
    if own.forcelimited.flat[0]:
        ends = ends.clip(*own.forcerange.flat[:2])
    ends = np.sort(ends * gear)
    return ends.clip(*m.jnt_actfrcrange[joint]) if m.jnt_actfrclimited[joint] else ends


def _drive(
    m: mujoco.MjModel, actuator: ActuatorInput, loop: LoggedJoint | None
) -> dict[str, float]:
    """A servo's gains, or a motor's effort for a command of 1 and the gains of its PD loop."""
    own = m.actuator(actuator.id)
    gear = float(own.gear.flat[0])
    if actuator.interface is Interface.EFFORT:
        gear *= own.gainprm.flat[0]
        kp, kd = (loop.kp or 0.0, loop.kd or 0.0) if loop else (0.0, 0.0)
        found = {"kp": kp * gear, "kd": kd * gear, "gear": gear}
    else:
        kp, kd = -own.biasprm.flat[1:3] * gear**2
        found = {"kp": kp, "kd": kd}
    limit = float(np.abs(_force_range(m, actuator)).max())
    return found | ({"limit": limit} if np.isfinite(limit) else {})


def _inertia(m: mujoco.MjModel, body: int) -> dict[str, ArrayLike]:
    return {
        "mass": m.body_mass[body],
        "centre": m.body_ipos[body].copy(),
        "moments": m.body_inertia[body].copy(),
        "axes": m.body_iquat[body].copy(),
        "tensor": tree.inertial(m, body).inertia.ravel(),
    }
