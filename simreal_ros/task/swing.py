"""The line in joint space along which an arm of any kind meets the box."""

import math
from dataclasses import dataclass

import numpy as np

from simreal_ros.arrays import Floats
from simreal_ros.config.rig import Rig
from simreal_ros.errors import InputError
from simreal_ros.task.pose import PlanarPose

_CHECK_THE_PLACE = ". Check 'lane.origin' and 'arm.contact_pose'"
_NEWTON_STEPS = 4


@dataclass(frozen=True, eq=False)
class Swing:
    """``direction`` holds the joint velocities for 1 m/s of tip at the ``contact`` pose.

    Places and the ``acceleration`` along the line are in the same units, so about metres.
    """

    contact: Floats
    direction: Floats
    acceleration: float

    @classmethod
    def straight(cls, rig: Rig, box_at: float = 0.0) -> "Swing":
        """Down the middle of the lane, at a box that lies ``box_at`` along it."""
        return cls._through(rig, _contact_pose(rig, box_at), 0.0)

    def steered(self, rig: Rig, box: PlanarPose, heading: float, offset: float) -> "Swing":
        """The nearby swing whose line has that heading, and passes ``offset`` left of the box."""
        chain, back = rig.chain, rig.box.size[0] / 2
        side = offset / math.cos(heading) - back * math.tan(heading)
        goal = np.array([box.x - back, box.y + side, chain.position(self.contact)[2]])
        contact = self.contact
        for _ in range(_NEWTON_STEPS):
            contact = contact + _joint_motion(rig, contact, goal - chain.position(contact))
        if np.abs(goal - chain.position(contact)).max() > 1e-3:
            raise InputError(
                f"the joints in 'arm.swing' ({', '.join(rig.arm.swing)}) cannot steer: they do not "
                f"bring the tip to {np.round(goal, 3).tolist()} in the lane's frame"
            )
        return self._through(rig, contact, heading)

    def at(self, places: Floats | float) -> Floats:
        """The joint positions so far past contact."""
        return np.asarray(self.contact + np.multiply.outer(places, self.direction))

    @classmethod
    def _through(cls, rig: Rig, contact: Floats, heading: float) -> "Swing":
        wanted = np.array([math.cos(heading), math.sin(heading), 0.0])
        direction = _joint_motion(rig, contact, wanted)
        velocity = rig.chain.jacobian(contact) @ direction
        along = float(velocity @ wanted)
        if along < 0.5 or np.linalg.norm(velocity - along * wanted) > 0.2 * along:
            raise InputError(
                f"the joints in 'arm.swing' ({', '.join(rig.arm.swing)}) do not move the tip down "
                "the lane where it meets the box. Check 'lane.heading' and 'arm.contact_pose'"
            )
        direction = direction / along
        limits = np.array([rig.arm.swing.get(name, math.inf) for name in rig.chain.names])
        return cls(contact, direction, float(1 / np.max(np.abs(direction) / limits)))


def _joint_motion(rig: Rig, angles: Floats, tip_motion: Floats) -> Floats:
    """How the swinging joints best give the tip a small motion, sparing the slow ones."""
    chain = rig.chain
    share = np.where([name in rig.arm.swing for name in chain.names], chain.max_velocity, 0.0)
    weighted = chain.jacobian(angles) * share
    return np.asarray(share * np.linalg.lstsq(weighted, tip_motion, rcond=1e-6)[0])


def _contact_pose(rig: Rig, box_at: float) -> Floats:
    """The pose near ``arm.contact_pose`` that puts the tip on the middle of the box's rear face."""
    from scipy.optimize import least_squares  # slow to import

    chain = rig.chain
    length, width, height = rig.box.size
    goal = np.array([box_at - length / 2, 0.0, height / 2])
    given = rig.arm.contact_pose | rig.arm.hold
    angles = np.array([given.get(name, 0.0) for name in chain.names], dtype=float)
    # Reaching the face matters most: an arm of few joints may have to meet it off its middle.
    weights = np.array([1.0, 1e-2, 1e-2])
    angles = least_squares(
        lambda angles: weights * (chain.position(angles) - goal),
        np.clip(angles, chain.lower, chain.upper),
        lambda angles: weights[:, None] * chain.jacobian(angles),
        bounds=(chain.lower, chain.upper),
        method="dogbox",  # takes the shortest steps, so a redundant arm stays near its start
        gtol=1e-15,
    ).x
    tip = chain.position(angles)
    if (np.abs(tip - goal) > [1e-3, width / 4, height / 2]).any():
        raise InputError(
            f"the tip '{rig.arm.tip}' cannot reach the box: its rear face is at "
            f"{np.round(goal, 3).tolist()} in the lane's frame, and the tip gets to "
            f"{np.round(tip, 3).tolist()}{'' if box_at else _CHECK_THE_PLACE}"
        )
    return np.asarray(angles)
