"""How far an arm's links are from each other, from the table, and from what else its model holds.

Each shape is its convex hull. A link without collision shapes has its visual ones checked, and one
without either gets capsules along its bones, as thick as its inertia suggests.
"""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import mujoco
import numpy as np

from simreal_ros.common.arrays import Flags, Floats, Indices
from simreal_ros.common.errors import InputError, listed
from simreal_ros.engines.mujoco import mjcf, tree
from simreal_ros.sysid.design.arm import ServoedArm

_GEOM = mujoco.mjtGeom
_TABLE = "simreal table"
_CLEARANCE, _CLEARANCES = 0.05, (0.01, 0.1)  # of the arm's reach, and its bounds in m
_OWN = 0.4  # of the clearance, between the arm's links: their places are better known
_THICKER, _THINNEST, _THICKEST = 1.2, 0.005, 0.08  # than a solid rod; in m; of the reach
_SAMPLES = 64  # poses, which show what distance a pair of shapes can ever have
_STILL, _TOUCHING = 1e-4, 2e-3  # m


class Gap(NamedTuple):
    """The distance between a pair of shapes in one of some poses, in m."""

    pose: int
    pair: int
    distance: float


class ArmShapes:
    """The pairs of shapes that must keep apart.

    Left out are those whose distance no joint changes, those that touch in every pose, and those
    that meet at the joint between their links, which its limits must guard.

    Args:
        arm: Its description gains the table and any capsules.
        table: The height of an endless level plane, in m. By default that of the arm's base.
            Minus infinity for none.
        clearance: The least distance from the table and from other things, in m. By default it
            suits the arm's size.

    Attributes:
        required: For each pair, its least distance. That is never more than half of what it can be.
        tips: The far end of each last link: its body, and a point in that one's frame.

    Raises:
        InputError: A link is under the table in every pose, or a shape cannot be checked.
    """

    def __init__(self, arm: ServoedArm, table: float | None, clearance: float | None) -> None:
        self._arm, spec = arm, arm.spec.copy()
        spec.compiler.discardvisual = False
        m = spec.compile()
        self._own = np.isin(m.body_rootid, arm.roots)
        reach = _reach(m, self._own)
        self.table = _base_height(m, arm) if table is None else table
        self.clearance = clearance or round(float(np.clip(_CLEARANCE * reach, *_CLEARANCES)), 3)
        if np.isfinite(self.table):
            plane = _add(spec.worldbody, _GEOM.mjGEOM_PLANE, 1.0)
            plane.name, plane.pos = _TABLE, [0, 0, self.table]
        self._add_capsules(spec, m, reach)
        self.model = m = spec.compile()
        self._data, self.geoms = mujoco.MjData(m), self._checked_geoms()
        self._moving = self._own[m.geom_bodyid] & (m.body_weldid[m.geom_bodyid] > 0)
        self.tips = list(self._tips())
        self._choose_pairs()

    def gaps(self, qpos: Floats, within: float) -> list[Gap]:
        """In each pose, the pairs that are nearer than so many times what is required."""
        return [gap for gap, _ in self._near(qpos, within * self.required)]

    def slopes(self, positions: Floats, within: float) -> tuple[list[Gap], Floats]:
        """The same for the arm's joints' positions, with each gap's change for each joint."""
        m, data, found, rows = self.model, self._data, [], []
        jacobians = np.empty((2, 3, m.nv))
        for gap, ends in self._near(self._arm.qpos(positions), within * self.required):
            if abs(gap.distance) > 1e-9:
                mujoco.mj_comPos(m, data)
                for jacobian, end, geom in zip(jacobians, ends, self._pairs[gap.pair], strict=True):
                    mujoco.mj_jac(m, data, jacobian, None, end, m.geom_bodyid[geom])
                rows.append((ends[1] - ends[0]) / gap.distance @ (jacobians[1] - jacobians[0]))
                found.append(gap)
        return found, np.reshape(rows, (-1, m.nv)) @ self._arm.coupling

    def tip_jacobians(self, positions: Floats) -> Floats:
        """Each tip's velocity for each joint's: poses × tips × 3 × joints."""
        m, data = self.model, self._data
        found = np.empty((len(positions), len(self.tips), 3, m.nv))
        for jacobians, qpos in zip(found, self._arm.qpos(positions), strict=True):
            points = self.tip_positions(qpos[None])[0]
            mujoco.mj_comPos(m, data)
            for jacobian, point, (body, _) in zip(jacobians, points, self.tips, strict=True):
                mujoco.mj_jac(m, data, jacobian, None, point, body)
        return np.asarray(found @ self._arm.coupling)

    def tip_positions(self, qpos: Floats) -> Floats:
        """Poses × tips × 3."""
        return np.array(
            [
                [data.xpos[body] + data.xmat[body].reshape(3, 3) @ at for body, at in self.tips]
                for data in map(self.posed, qpos)
            ]
        )

    def posed(self, qpos: Floats) -> mujoco.MjData:
        """The places of the bodies and the geoms, until the next call."""
        self._data.qpos[:] = qpos
        mujoco.mj_kinematics(self.model, self._data)
        return self._data

    def described(self, pair: int) -> str:
        """Such as "'forearm' and the table"."""
        return " and ".join(map(self._label, self._pairs[pair][::-1]))

    def outline(self, geom: int) -> Floats:
        """Points in its body's frame, whose hull is about the geom."""
        around = np.array([one for one in itertools.product((-1, 0, 1), repeat=3) if any(one)])
        around = around / np.linalg.norm(around, axis=1, keepdims=True)
        balls = tree.spheres_of(self.model, geom)
        return np.vstack(
            [centre + radius * around if radius else centre for centre, radius in balls]
        )

    def _near(self, qpos: Floats, reaches: Floats) -> Iterator[tuple[Gap, Floats]]:
        """Each gap with its nearest points. The model stays in that pose until the next gap."""
        m, (first, second), ends = self.model, self._pairs.T, np.empty(6)
        planes = np.flatnonzero(m.geom_type[first] == int(_GEOM.mjGEOM_PLANE))
        bounds = m.geom_rbound[first] + m.geom_rbound[second] + reaches
        pairs, limits = self._pairs.tolist(), reaches.tolist()
        for index, data in enumerate(map(self.posed, qpos)):
            between = data.geom_xpos[second] - data.geom_xpos[first]
            apart = np.sqrt((between * between).sum(axis=1))
            apart[planes] = (between[planes] * data.geom_xmat[first[planes], 2::3]).sum(axis=1)
            for pair in np.flatnonzero(apart < bounds).tolist():
                distance = mujoco.mj_geomDistance(m, data, *pairs[pair], limits[pair], ends)
                if distance < limits[pair]:
                    yield Gap(index, pair, distance), ends.reshape(2, 3)

    def _choose_pairs(self) -> None:
        m, arm = self.model, self._arm
        welds = m.body_weldid[m.geom_bodyid]
        pairs = [
            (one, other) if self._moving[other] else (other, one)
            for one, other in itertools.combinations(self.geoms.tolist(), 2)
            if welds[one] != welds[other] and (self._moving[one] or self._moving[other])
        ]
        self._pairs = np.array(pairs, int).reshape(-1, 2)
        own = self._own[m.geom_bodyid[self._pairs[:, 0]]]
        wanted = self.clearance * np.where(own, _OWN, 1.0)
        middle = np.clip(0.0, arm.lower, arm.upper)
        low, high = np.maximum(arm.lower, middle - np.pi), np.minimum(arm.upper, middle + np.pi)
        poses = np.random.default_rng(0).uniform(low, high, (_SAMPLES, len(low)))
        distances = np.tile(2 * wanted, (_SAMPLES + 1, 1))
        for gap, _ in self._near(arm.qpos(np.vstack([middle, poses])), 2 * wanted):
            distances[gap.pose, gap.pair] = gap.distance
        most = distances.max(axis=0)
        changes = (np.ptp(distances, axis=0) > _STILL) | (most == 2 * wanted)
        planes = m.geom_type[self._pairs[:, 0]] == int(_GEOM.mjGEOM_PLANE)
        for pair in np.flatnonzero(planes & changes & (most < _TOUCHING)).tolist():
            raise InputError(
                f"{self.described(pair)} meet in every pose. If the table is not at a height of "
                f"{self.table:g} m in the model, give --table HEIGHT, or --table none"
            )
        hinged = own & self._joined() & (distances[0] < 2 * wanted)
        kept = changes & (most > _TOUCHING) & ~hinged
        self._pairs, self.required = self._pairs[kept], np.minimum(wanted, most / 2)[kept]

    def _joined(self) -> Flags:
        """The pairs whose links share a joint, or that the model says may overlap.

        A rod is too rough a shape to tell whether it meets the next link but one, as in a wrist.
        """
        m = self.model
        bodies = np.sort(m.geom_bodyid[self._pairs], axis=1)
        welds = m.body_weldid[bodies]
        parents = m.body_weldid[m.body_parentid[welds]]
        excluded = np.isin((bodies[:, 0] << 16) + bodies[:, 1], m.exclude_signature)
        beyond = (m.body_weldid[m.body_parentid[parents]] == welds[:, ::-1]).any(axis=1)
        beyond &= np.isin(bodies, self._bare).any(axis=1)
        return np.asarray((parents == welds[:, ::-1]).any(axis=1) | beyond | excluded)

    def _links(self, m: mujoco.MjModel) -> Indices:
        """For each body, the first one that it is welded to within its own robot."""
        return np.asarray(np.where(m.body_weldid > 0, m.body_weldid, m.body_rootid))

    def _checked_geoms(self) -> Indices:
        m = self.model
        links, able = self._links(m)[m.geom_bodyid], mjcf.can_collide(m)
        kept = able | ~self._own[m.geom_bodyid] | ~np.isin(links, links[able])
        rough = np.isin(m.geom_type, [int(_GEOM.mjGEOM_HFIELD), int(_GEOM.mjGEOM_SDF)])
        for geom in np.flatnonzero(kept & rough).tolist():
            raise InputError(
                f"{self._label(geom)} is a height field or an SDF, whose distance from the arm "
                "cannot be checked. Put a box around it, in a copy of the model"
            )
        return np.flatnonzero(kept)

    def _add_capsules(self, spec: mujoco.MjSpec, m: mujoco.MjModel, reach: float) -> None:
        links, bare = self._links(m), []
        bodies = spec.bodies
        self._bare = np.flatnonzero(self._own & ~np.isin(links, links[m.geom_bodyid]))
        for body in self._bare.tolist():
            mass, children = m.body_mass[body], m.body_pos[m.body_parentid == body]
            rod = np.sqrt(2 * m.body_inertia[body].min() / mass) if mass else 0.0
            radius = np.clip(_THICKER * rod, _THINNEST, max(_THICKEST * reach, _THINNEST))
            beyond = m.body_ipos[body] * (1 if len(children) else 2)
            for end in (*children, beyond, *m.site_pos[m.site_bodyid == body]):
                if np.linalg.norm(end) > _THINNEST:
                    _add(bodies[body], _GEOM.mjGEOM_CAPSULE, radius).fromto = [0, 0, 0, *end]
                else:
                    _add(bodies[body], _GEOM.mjGEOM_SPHERE, radius)
            bare += [repr(mjcf.link_name(m, body))] * bool(mass)
        if bare:
            self._arm.notes.append(
                f"the model gives no shape for {listed(bare)}, so each is taken to be a rod as "
                "thick as its inertia suggests. Check in the picture that the real links are no "
                "larger, or raise --clearance"
            )

    def _tips(self) -> Iterator[tuple[int, Floats]]:
        m, data = self.model, self.posed(self.model.qpos0)
        for link in np.unique(m.body_weldid[self._own & (m.body_weldid > 0)]).tolist():
            if not tree.is_last_link(m, link):
                continue
            welded = m.body_weldid == link
            points = [*data.xpos[welded], *data.site_xpos[welded[m.site_bodyid]]]
            for geom in self.geoms[welded[m.geom_bodyid[self.geoms]]]:
                body = m.geom_bodyid[geom]
                points += [*data.xpos[body] + self.outline(geom) @ data.xmat[body].reshape(3, 3).T]
            local = (np.array(points) - data.xpos[link]) @ data.xmat[link].reshape(3, 3)
            yield link, local[np.linalg.norm(local, axis=1).argmax()]

    def _label(self, geom: int) -> str:
        m = self.model
        if m.geom(geom).name == _TABLE:
            return "the table"
        body = m.geom_bodyid[geom]
        return repr(mjcf.link_name(m, body) if body else m.geom(geom).name or f"geom {geom}")


def _add(body: mujoco.MjsBody, kind: mujoco.mjtGeom, size: float) -> mujoco.MjsGeom:
    """A shape at a body's origin that weighs nothing, whatever the model's defaults are."""
    geom = body.add_geom(type=kind, size=[size] * 3, mass=0, contype=0, conaffinity=0)
    geom.pos, geom.quat, geom.fromto[0], geom.meshname = [0, 0, 0], [1, 0, 0, 0], np.nan, ""
    geom.alt.type = mujoco.mjtOrientation.mjORIENTATION_QUAT
    return geom


def _reach(m: mujoco.MjModel, own: Flags) -> float:
    """The length of the arm's longest chain, from its first joint to about the end of its last."""
    lengths = np.zeros(m.nbody)
    for body in np.flatnonzero(own & (m.body_weldid[m.body_parentid] > 0)):
        lengths[body] = lengths[m.body_parentid[body]] + np.linalg.norm(m.body_pos[body])
    return float((lengths + 2 * np.linalg.norm(m.body_ipos, axis=1))[own].max())


def _base_height(m: mujoco.MjModel, arm: ServoedArm) -> float:
    """Zero, or more if the model has put an upright arm's base on something."""
    data = mujoco.MjData(m)
    mujoco.mj_kinematics(m, data)
    mujoco.mj_comPos(m, data)
    heights = data.xpos[arm.roots, 2]
    stands = (m.body_jntnum[arm.roots] == 0) & (data.subtree_com[arm.roots, 2] > heights)
    return float(np.where(stands, heights, 0.0).min().clip(0))
