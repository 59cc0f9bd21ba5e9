"""The point of the arm that the operator sets on a mark, and the postures that bring it there."""

import math

import numpy as np
from numpy.typing import ArrayLike

from simreal_ros.arrays import Floats
from simreal_ros.config.rig import Rig
from simreal_ros.errors import InputError
from simreal_ros.robot import urdf

_UP = np.array([0.0, 0.0, 1.0])
_POSTURE_WEIGHT = 0.002  # m a radian, so that the point comes first


class Probe:
    """Positions are in the lane's frame as the rig states it, and angles are true ones.

    ``joints`` is how many of the chain's joints move it.
    """

    def __init__(self, rig: Rig) -> None:
        self._rig, self.link = rig.as_encoded, rig.arm.probe or rig.arm.tip
        robot, chain = urdf.parse(rig.urdf), rig.chain
        self.joints = len(chain.names) - len(chain.held)
        try:
            carrier, self._mounted = urdf.mount(robot, self.link, chain.names, np.eye(4))
        except InputError as error:
            raise InputError(f"'arm.probe': {error}") from error
        if carrier != self.joints - 1:
            raise InputError(
                f"'arm.probe' is '{self.link}', which is not fixed to the same moving link as "
                f"'arm.tip' ('{rig.arm.tip}')"
            )
        solid = [link.get("name") for link in robot.findall("link[collision]")] + [self.link]
        self._rigid = [
            link in solid and urdf.mount(robot, link, chain.names, np.eye(4))[0] == carrier
            for link in rig.links.names
        ]
        self._jaw = next((i for i, j in enumerate(chain.joints) if j.parent == carrier), None)

    @property
    def has_jaw(self) -> bool:
        """Whether there is a moving jaw, by which a person can tell how the wrist is rolled."""
        return self._jaw is not None

    def position(self, angles: ArrayLike) -> Floats:
        frame = self._rig.chain.frames(angles)[self.joints - 1]
        return np.asarray((frame @ self._mounted)[..., :3, 3])

    def footprint(self, angles: ArrayLike) -> Floats:
        """The probe's x and y, and the height of the lowest point of the part that it is on.

        A blunt probe that slants rests on its edge, with its very end above the paper.
        """
        position = self.position(angles)
        position[..., 2] = self._rig.links.heights(angles)[..., self._rigid].min(axis=-1)
        return position

    def posture(self, angles: Floats) -> tuple[float, float]:
        """The slant from straight down, away from the base; and how far left the jaw is rolled."""
        frames = self._rig.chain.frames(angles)
        wrist = frames[self.joints - 1]
        probe = (wrist @ self._mounted)[:3, 3]
        along = _unit(probe - wrist[:3, 3])
        outward = _unit((probe - frames[0][:3, 3]) * [1, 1, 0])
        slant = math.atan2(along @ outward, -along[2])
        if self._jaw is None:
            return slant, 0.0
        jaw, left = frames[self._jaw][:3, 3] - wrist[:3, 3], np.cross(_UP, outward)
        return slant, math.atan2(jaw @ left, jaw @ np.cross(along, left))

    def reach(self, point: Floats, slant: float, roll: float) -> Floats:
        """The angles that bring the footprint nearest to ``point``, in about that posture."""
        from scipy.optimize import least_squares  # slow to import

        chain, count = self._rig.chain, self.joints
        given = self._rig.arm.contact_pose | self._rig.arm.hold
        start = np.array([given.get(name, 0.0) for name in chain.names], dtype=float)
        if self.has_jaw:
            start[count - 1] = 0.0  # from where the wrist can roll either way
        start = np.clip(start, chain.lower, chain.upper)

        def misfit(moving: Floats) -> Floats:
            angles = np.r_[moving, start[count:]]
            awkward = np.subtract(self.posture(angles), (slant, roll))
            return np.asarray(np.r_[self.footprint(angles) - point, _POSTURE_WEIGHT * awkward])

        bounds = chain.lower[:count], chain.upper[:count]
        found = least_squares(misfit, start[:count], bounds=bounds, method="dogbox", max_nfev=30)
        return np.asarray(np.r_[found.x, start[count:]])


def _unit(vector: Floats) -> Floats:
    return np.asarray(vector / max(float(np.linalg.norm(vector)), 1e-12))
