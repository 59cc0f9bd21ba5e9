"""What a standing robot's encoder offsets may be off by in all trials alike.

No jackknife shows that. Nothing on board measures the base's height, so a leg that is a little
longer passes for a foot that sinks in less, and legs that differ for a tilted IMU.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from simreal_ros.common.arrays import Floats
from simreal_ros.engines.parameters import OFFSET
from simreal_ros.engines.rigid_body import LinkMotion
from simreal_ros.engines.simulator import Simulator
from simreal_ros.sysid.logged import LoggedJoint

_LENGTH, _ALIKE = 0.01, 0.7  # a leg's standard deviation, of the height; the legs' correlation
_OWN = 0.005  # rad, the standard deviation of each joint besides
_LOW, _STRAIGHT = 0.3, 0.1  # of the height: where feet are, and a lever that is as good as none


class SharedError(NamedTuple):
    """The covariance of an error in some values, by their names."""

    names: tuple[str, ...] = ()
    covariance: Floats = np.zeros((0, 0))

    @property
    def margins(self) -> dict[str, float]:
        """Half of each value's 95% interval."""
        return dict(zip(self.names, 1.96 * np.sqrt(np.diag(self.covariance)), strict=True))


def of(model: Simulator, logged: Mapping[str, LoggedJoint]) -> SharedError:
    """The error of the offsets, in the middle of the logged poses. A fixed robot has none."""
    if not (model.standing and (tree := model.tree)):
        return SharedError()
    joints = [logged.get(joint.name) for joint in tree.joints]
    pose = np.array([[(one.low + one.high) / 2 if one else 0.0 for one in joints]])
    base = LinkMotion.at_rest(tree.links[0].rotation, np.zeros(3), 1)
    links = tree.motion(base, pose, 0 * pose, 0 * pose)
    soles = tree.soles(links)[0][0]
    height = abs(soles[:, 2].min())
    low = np.flatnonzero(soles[:, 2] < soles[:, 2].min() + _LOW * height)
    feet = {int(tree.surface.links[sole]): soles[sole] for sole in low}
    moves = []
    for link in feet.keys() - {tree.links[foot].parent for foot in feet}:
        levers = tree.jacobian(links, link, feet[link][None])[0, :3, 6:]
        damped = levers @ levers.T + (_STRAIGHT * height) ** 2 * np.eye(3)
        moves.append(levers.T @ np.linalg.solve(damped, [0, 0, _LENGTH * height]))
    legs = np.reshape(moves, (-1, len(joints)))
    covariance = legs.T @ np.maximum(np.eye(len(legs)), _ALIKE) @ legs
    names = tuple(joint.name + OFFSET for joint in tree.joints)
    return SharedError(names, covariance + _OWN**2 * np.eye(len(joints)))
