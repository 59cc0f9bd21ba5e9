"""Checks an arm's poses for links that meet each other, or anything that its model fixes nearby."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import mujoco
import numpy as np

from simreal_ros.common.arrays import Flags, Floats, Indices
from simreal_ros.engines.mujoco import mjcf, tree
from simreal_ros.engines.mujoco.drivetrain import Drivetrain

MARGIN = 0.003  # m that shapes must keep apart
_TOUCHING = 0.002  # m, within which two shapes that are never farther apart count as joined
_UNSURE = 0.008  # m that a link which rests on the table may seem to sink, as it sets out
_LEVEL = 0.999  # the z of the normal of a plane that is a floor
_SAMPLES = 200  # poses, which show how far apart two shapes can be


class Collision(NamedTuple):
    """The index of a pose, and the names of two links that meet in it."""

    pose: int
    links: tuple[str, str]


class SelfCollision:
    """The collision shapes of a model, each as its convex hull, moved by the joints ``names``.

    Left out are floors, loose bodies, links that share a joint, whose limits must guard them, the
    fingers of one gripper, pairs that the model excludes, and shapes that touch in every pose.

    A link whose joint follows another's, as a second finger does, is also kept above the height
    ``table``. A kinematic chain knows nothing of its motion.
    """

    def __init__(self, m: mujoco.MjModel, names: Sequence[str], table: float) -> None:
        self._m, self._data, self._drivetrain = m, mujoco.MjData(m), Drivetrain(m)
        self._joints = [mjcf.joints(m)[name] for name in names]
        fixed = ~np.isin(m.body_rootid[m.geom_bodyid], list(mjcf.free_bodies(m).values()))
        solid = m.geom_type > int(mujoco.mjtGeom.mjGEOM_HFIELD)
        mujoco.mj_kinematics(m, self._data)
        planes = m.geom_type == int(mujoco.mjtGeom.mjGEOM_PLANE)
        walls = planes & (self._data.geom_xmat[:, -1] < _LEVEL)
        self._bounds = np.where(walls, np.inf, m.geom_rbound)
        geoms = np.flatnonzero(mjcf.can_collide(m) & fixed & (solid | walls))
        self._table, self._followers = table, self._outlines_of_followers(geoms)
        pairs = geoms[np.transpose(np.triu_indices(len(geoms), 1))]
        bodies = np.sort(m.geom_bodyid[pairs], axis=1)
        links = m.body_weldid[bodies]
        joined = links[:, 0] == links[:, 1]
        # All that is fixed is one link to MuJoCo. Of that, only what carries the arm is its base.
        carries = np.zeros(m.nbody, bool)
        for body in range(m.nbody - 1, 0, -1):
            carries[body] |= m.body_weldid[body] > 0
            carries[m.body_parentid[body]] |= carries[body] and m.body_parentid[body] > 0
        neighbours = (m.body_weldid[m.body_parentid[links]] == links[:, ::-1]).any(axis=1)
        joined |= neighbours & carries[bodies].all(axis=1)
        joined |= np.isin((bodies[:, 0] << 16) + bodies[:, 1], m.exclude_signature)
        joined |= links.all(axis=1) & self._of_one_gripper(bodies)
        self._pairs = pairs[~joined]
        self._least = np.full(len(self._pairs), 2 * MARGIN)

        limited = m.jnt_limited[self._joints, None].astype(bool)
        lower, upper = np.where(limited, m.jnt_range[self._joints], [-np.pi, np.pi]).T
        poses = np.random.default_rng(0).uniform(lower, upper, (_SAMPLES, len(lower)))
        most = self._distances(poses).max(axis=0)
        self._pairs, self._least = self._pairs[most > _TOUCHING], most[most > _TOUCHING] / 2

    def first(self, poses: Floats, resting: Floats | None = None) -> Collision | None:
        """The first of these poses in which two shapes are within 3 mm, if there is one.

        Shapes that seem so near in a ``resting`` pose, as a folded arm's hulls do, may stay so.
        """
        least = self._least
        if resting is not None:
            apart = self._distances(resting).min(axis=0)
            least = np.where(apart < least, apart - MARGIN, least)
        for pose, pair, distance in self._near(poses):
            if distance < least[pair]:
                one, other = map(self._name, self._pairs[pair].tolist())
                return Collision(pose, (one, other))
        if not self._followers:
            return None
        lowest = np.full(len(self._followers), MARGIN)
        if resting is not None:
            heights = self._heights(resting).min(axis=0)
            lowest = np.where(heights < lowest, heights - _UNSURE, lowest)
        for pose, follower in np.argwhere(self._heights(poses) < lowest).tolist():
            return Collision(pose, (self._name(list(self._followers)[follower]), "the table"))
        return None

    def _of_one_gripper(self, bodies: Indices) -> Flags:
        """Which pairs of bodies move against each other by one joint and its followers alone."""
        m, found = self._m, np.zeros(len(bodies), bool)
        carried = m.jnt_bodyid == np.arange(m.nbody)[:, None]
        for body in range(1, m.nbody):
            carried[body] |= carried[m.body_parentid[body]]
        between = carried[bodies[:, 0]] ^ carried[bodies[:, 1]]
        for joint in self._joints:
            tied = np.isin(np.arange(m.njnt), list(self._drivetrain.positions({joint: 0.0})))
            found |= (tied.sum() > 1) & ~between[:, ~tied].any(axis=1)
        return found

    def _outlines_of_followers(self, geoms: Indices) -> dict[int, Floats]:
        """For each geom that a following joint moves, rows of a sphere's centre and its radius."""
        m, led = self._m, self._drivetrain.positions(dict.fromkeys(self._joints, 0.0))
        follows = np.isin(np.arange(m.nbody), m.jnt_bodyid[list(led.keys() - set(self._joints))])
        for body in range(1, m.nbody):
            follows[body] |= follows[m.body_parentid[body]]
        return {
            geom: np.array([(*centre, radius) for centre, radius in tree.spheres_of(m, geom)])
            for geom in geoms[follows[m.geom_bodyid[geoms]]].tolist()
        }

    def _heights(self, poses: Floats) -> Floats:
        """Of each follower over the table, with a row for each pose."""
        placed = [(data.xpos[:, 2].copy(), data.xmat[:, 6:].copy()) for data in self._posed(poses)]
        origins, ups = map(np.array, zip(*placed, strict=True))
        heights = []
        for geom, balls in self._followers.items():
            body = self._m.geom_bodyid[geom]
            below = (ups[:, body] @ balls[:, :3].T - balls[:, 3]).min(axis=1)
            heights.append(origins[:, body] + below - self._table)
        return np.column_stack(heights)

    def _posed(self, poses: Floats) -> Iterator[mujoco.MjData]:
        known = self._drivetrain.positions(dict(zip(self._joints, poses.T, strict=True)))
        addresses = self._m.jnt_qposadr[list(known)]
        for positions in np.column_stack(list(known.values())):
            self._data.qpos[addresses] = positions
            mujoco.mj_kinematics(self._m, self._data)
            yield self._data

    def _name(self, geom: int) -> str:
        body = self._m.geom_bodyid[geom]
        return mjcf.link_name(self._m, body) if body else self._m.geom(geom).name or f"geom{geom}"

    def _distances(self, poses: Floats) -> Floats:
        """A row for each pose. None is more than the pair's least."""
        distances = np.tile(self._least, (len(poses), 1))
        for pose, pair, distance in self._near(poses):
            distances[pose, pair] = distance
        return distances

    def _near(self, poses: Floats) -> Iterator[tuple[int, int, float]]:
        """Each pose and pair whose distance is below that pair's least, with that distance."""
        m, pairs, (one, other) = self._m, self._pairs.tolist(), self._pairs.T
        reach = self._bounds[one] + self._bounds[other] + self._least
        for pose, data in enumerate(self._posed(poses)):
            apart = np.linalg.norm(data.geom_xpos[one] - data.geom_xpos[other], axis=1)
            for pair in np.flatnonzero(apart < reach).tolist():
                least = self._least[pair]
                distance = mujoco.mj_geomDistance(m, data, *pairs[pair], least, None)
                if distance < least:
                    yield pose, pair, distance
