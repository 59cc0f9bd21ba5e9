"""Puts the values of a corrected model into another compiled model of the same robot, in place.

An environment holds on to its ``MjModel``, as its renderer does, and that may be a larger scene.
So elements are matched by name, and only what a correction changes is touched.
"""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import mujoco
import numpy as np

from simreal_ros.common.arrays import Flags, Floats, Indices
from simreal_ros.common.errors import InputError, listed
from simreal_ros.engines.mujoco import mjcf
from simreal_ros.engines.mujoco.drivetrain import Drivetrain, tendon_joints

# The arrays that corrections change, by the kind of element that their rows belong to.
_ARRAYS = {
    "body": ("pos", "quat", "mass", "ipos", "iquat", "inertia", "gravcomp"),
    "jnt": ("stiffness", "range"),
    "dof": ("damping", "frictionloss", "armature", "solimp"),
    "geom": ("friction", "solref", "solimp", "condim", "priority", "size", "pos", "rbound", "aabb"),
    "pair": ("friction", "solref", "solimp", "dim"),
    "actuator": ("gainprm", "biasprm", "gear", "forcerange", "ctrlrange"),
}
# The compiler builds shortcuts on these: frames that coincide, and trees of bounding boxes.
_GEOMETRY = ("body_ipos", "body_iquat", "geom_size", "geom_pos")
# What an encoder's offset moves.
_SHIFTED = (
    "qpos0",
    "qpos_spring",
    "jnt_range",
    "actuator_ctrlrange",
    "tendon_range",
    "tendon_lengthspring",
)
_WORDS = {"jnt": "joint", "dof": "joint", "pair": "contact pair"}


class Transplant:
    """Gives a target model the values of any of some models that differ only in values.

    Args:
        target: The model to change.
        fits: The model as it came, and then corrected ones. What differs must be in the target.
        draws: More of them, with every contact pair that a fit has. What only these change is
            left out if the target cannot take it.
        joints: The names of joints that the target must have.

    Attributes:
        joints: The target's id for each joint's name in the other models, or -1.
        actuators: Its ids of their actuators.

    Raises:
        InputError: The target lacks an element that the correction changes.
    """

    def __init__(
        self,
        target: mujoco.MjModel,
        fits: Sequence[mujoco.MjModel],
        draws: Sequence[mujoco.MjModel],
        joints: Collection[str],
    ) -> None:
        source, self._target = fits[0], target
        ids = _matched(source, target)
        self.joints = {name: int(ids["jnt"][k]) for name, k in mjcf.joints(source).items()}
        if lacking := [name for name in joints if self.joints[name] < 0]:
            raise InputError(
                f"the environment's model lacks the recorded joints {listed(lacking)}: "
                "it must hold the robot that was corrected, under the same names"
            )
        self._rows = {}
        for kind, array in ((k, f"{k}_{key}") for k, keys in _ARRAYS.items() for key in keys):
            needed, varied = (_differing(source, some, array) for some in (fits, draws))
            able = ids[kind] >= 0
            if array in ("body_ipos", "body_iquat"):  # a simple body's mass matrix has no room
                able &= (target.body_simple[ids[kind]] == 0) | ~_off_centre([*fits, *draws])
            if (needed & ~able).any():
                raise InputError(_lacking(source, kind, int((needed & ~able).argmax())))
            if (rows := np.flatnonzero((needed | varied) & able)).size:
                self._rows[array] = rows, ids[kind][rows]
        if self._rows.keys() & _GEOMETRY:
            target.opt.disableflags |= int(mujoco.mjtDisableBit.mjDSBL_MIDPHASE)
            for flags in (target.body_sameframe, target.geom_sameframe, target.site_sameframe):
                flags[:] = 0
        self.actuators = ids["actuator"][ids["actuator"] >= 0]
        turned = self._rows.get("body_quat", ((), ()))
        self._mounts = [
            _Mount.of(target, place, fits, row) for row, place in zip(*turned, strict=True)
        ]
        undelayed = ids["actuator"][source.actuator_delay == 0]
        target.actuator_delay[undelayed[undelayed >= 0]] = 0
        self._cones = len({one.opt.cone for one in fits}) > 1
        self._scratch, self._driving = mujoco.MjData(target), Drivetrain(target).driving
        self._unshifted = {array: getattr(target, array).copy() for array in _SHIFTED}

    def apply(self, source: mujoco.MjModel, offsets: Mapping[str, float]) -> None:
        """Take a model's values, and make each joint's position that which its encoder reads."""
        m = self._target
        for array, values in self._unshifted.items():
            getattr(m, array)[:] = values
        for array, (rows, places) in self._rows.items():
            getattr(m, array)[places] = getattr(source, array)[rows]
        for mount in self._mounts:
            mount.apply(m, source)
        if self._cones:
            m.opt.cone = source.opt.cone
        for name, offset in offsets.items():
            joint = self.joints[name]
            m.qpos0[m.jnt_qposadr[joint]] -= offset
            m.qpos_spring[m.jnt_qposadr[joint]] -= offset
            m.jnt_range[joint] -= offset
            for tendon in range(m.ntendon):
                shift = offset * tendon_joints(m, tendon).get(joint, 0.0)
                m.tendon_range[tendon] -= shift
                m.tendon_lengthspring[tendon] -= shift
            if (servo := self._driving.get(joint)) and servo.servo and len(servo.moments) == 1:
                m.actuator_ctrlrange[servo.address] -= offset * servo.scale
        mujoco.mj_setConst(m, self._scratch)


class _Mount(NamedTuple):
    """Where a scene has put a base whose tilt was fitted, relative to the model's own pose."""

    place: int
    row: int
    turn: Floats
    shift: Floats

    @classmethod
    def of(
        cls, m: mujoco.MjModel, place: int, fits: Sequence[mujoco.MjModel], row: int
    ) -> "_Mount":
        """The scene has that one of the ``fits`` from which it is turned most nearly about z."""
        turns = [_product(m.body_quat[place], one.body_quat[row] * [1, -1, -1, -1]) for one in fits]
        best = int(np.argmin([np.hypot(*turn[1:3]) for turn in turns]))
        return cls(place, row, turns[best], m.body_pos[place] - fits[best].body_pos[row])

    def apply(self, m: mujoco.MjModel, source: mujoco.MjModel) -> None:
        m.body_quat[self.place] = _product(self.turn, source.body_quat[self.row])
        m.body_pos[self.place] = source.body_pos[self.row] + self.shift


def _product(one: Floats, other: Floats) -> Floats:
    mujoco.mju_mulQuat(found := np.empty(4), one, other)
    return found


def _differing(source: mujoco.MjModel, others: Sequence[mujoco.MjModel], array: str) -> Flags:
    own = getattr(source, array)
    found = np.zeros(len(own), bool)
    for other in others:
        found |= (getattr(other, array) != own).any(axis=tuple(range(1, own.ndim)))
    return found


def _off_centre(models: Sequence[mujoco.MjModel]) -> Flags:
    """The bodies whose inertial frame is not their own in one of the models."""
    return np.asarray(np.any([m.body_simple == 0 for m in models], axis=0))


def _matched(source: mujoco.MjModel, target: mujoco.MjModel) -> dict[str, Indices]:
    """For each kind of element, the target's id for each of the source's, or -1.

    An attached model's prefix is ignored. A body without a name goes by its joints or its children,
    and any other element by its place in its body.
    """
    both = source, target

    def names(kind: str, count: str) -> list[list[str]]:
        return [[getattr(m, kind)(k).name for k in range(len(getattr(m, count)))] for m in both]

    def by_name(own: list[str], other: list[str]) -> Indices:
        found = np.full(len(own), -1)
        for index, name in enumerate(own):
            named = [k for k, one in enumerate(other) if name and one == name]
            named = named or [k for k, one in enumerate(other) if name and one.endswith(f"/{name}")]
            found[index] = named[0] if len(named) == 1 else -1
        return found

    def match(kind: str, count: str, owners: Sequence[Indices], known: Indices) -> Indices:
        own, other = names(kind, count)
        found = known if kind == "body" else by_name(own, other)
        for index in np.flatnonzero((found < 0) & (owners[0] >= 0)):
            if (parent := known[owners[0][index]]) >= 0:
                siblings = np.flatnonzero(owners[1] == parent)
                place = int((owners[0][:index] == owners[0][index]).sum())
                # A corrected file names the geoms of its pairs. Other names mean other things.
                able = place < len(siblings) and siblings[place] not in found
                if able and not (other[siblings[place]] and (own[index] or kind == "body")):
                    found[index] = siblings[place]
        return found

    bodies, joints = by_name(*names("body", "body_mass")), by_name(*names("joint", "jnt_type"))
    bodies[source.jnt_bodyid[joints >= 0]] = target.jnt_bodyid[joints[joints >= 0]]
    for body in range(source.nbody - 1, 0, -1):
        parent = source.body_parentid[body]
        if bodies[parent] < 0 <= bodies[body] and target.body_parentid[bodies[body]]:
            bodies[parent] = target.body_parentid[bodies[body]]
    bodies = match("body", "body_mass", [np.r_[-1, m.body_parentid[1:]] for m in both], bodies)
    joints = match("joint", "jnt_type", [m.jnt_bodyid for m in both], bodies)
    joints[source.jnt_type != np.append(target.jnt_type, -1)[joints]] = -1
    holders = [np.where(mjcf.can_collide(m), m.geom_bodyid, -1) for m in both]
    geoms = match("geom", "geom_type", holders, bodies)
    geoms[source.geom_type != np.append(target.geom_type, -1)[geoms]] = -1
    places = np.arange(source.nv) - source.jnt_dofadr[source.dof_jntid]
    owners = joints[source.dof_jntid]
    dofs = np.where(owners >= 0, np.append(target.jnt_dofadr, 0)[owners] + places, -1)
    ends = {
        frozenset(e): k
        for k, e in enumerate(zip(target.pair_geom1, target.pair_geom2, strict=True))
    }
    sides = zip(geoms[source.pair_geom1], geoms[source.pair_geom2], strict=True)
    pairs = np.array([ends.get(frozenset(one), -1) for one in sides], int)
    on_joint = int(mujoco.mjtTrn.mjTRN_JOINT)
    driven = [np.where(m.actuator_trntype == on_joint, m.actuator_trnid[:, 0], -1) for m in both]
    actuators = match("actuator", "actuator_trntype", driven, joints)
    return dict(zip(_ARRAYS, (bodies, joints, dofs, geoms, pairs, actuators), strict=True))


def _lacking(source: mujoco.MjModel, kind: str, row: int) -> str:
    if kind == "pair":
        name = " and ".join(
            source.geom(g[row]).name for g in (source.pair_geom1, source.pair_geom2)
        )
    else:
        index = int(source.dof_jntid[row]) if kind == "dof" else row
        name = getattr(source, _WORDS.get(kind, kind))(index).name or str(index)
    return (
        f"the correction changes the {_WORDS.get(kind, kind)} '{name}', which the environment's "
        "model lacks or has in another form. Let the environment load the corrected file"
    )
