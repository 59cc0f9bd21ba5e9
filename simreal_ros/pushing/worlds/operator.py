"""Plays the person who sets the limp arm on the marks of the simulated bench."""

import math

import numpy as np

from simreal_ros.common.arrays import Floats
from simreal_ros.common.documents import Document
from simreal_ros.common.errors import InputError
from simreal_ros.drivers.servo.servos import TICKS
from simreal_ros.pushing.alignment.touches import BOX, Probe, Touch
from simreal_ros.pushing.planning.strike import stated_pose
from simreal_ros.pushing.rig import Rig
from simreal_ros.pushing.worlds import workbench
from simreal_ros.pushing.worlds.world import World
from simreal_ros.robot.inverse_kinematics import trust_region

_TOUCH_ERROR = 0.001  # m on each axis
_SLANT_ERROR, _ROLL_ERROR = 0.17, 0.26  # rad: 10° and 15°
_TICK = math.tau / TICKS


class SimulatedOperator:
    """Touches each mark for an alignment, with a person's errors of position and posture."""

    def __init__(self, rig: Rig, world: World, seed: int | None) -> None:
        self._rig, self._probe, self._rng = rig, Probe(rig), np.random.default_rng(seed)
        self._base, self._zeros = workbench.base_pose(rig, world), workbench.joint_zeros(rig, world)
        self._to_stated = rig.base_pose @ np.linalg.inv(self._base)  # from the true lane's frame

    def touch(self, touch: Touch) -> Floats:
        """The joint angles that the encoders read while the tip is on a mark."""
        point = touch.point + self._rng.normal(0, _TOUCH_ERROR, 3)
        if touch.mark == BOX:
            angles = self._against_face(point[0])
        else:
            posture = self._rng.normal([touch.slant, touch.roll or 0], [_SLANT_ERROR, _ROLL_ERROR])
            stated = (self._to_stated @ np.r_[point, 1])[:3]
            angles = self._probe.reach(stated, *posture)
            if np.linalg.norm(self._probe.footprint(angles) - stated) > _TOUCH_ERROR:
                raise InputError(
                    f"the simulated arm cannot reach mark {touch.mark}: check 'world.shift'"
                )
        ticks = np.round((angles - self._zeros) / _TICK)
        return np.asarray(((ticks + TICKS // 2) % TICKS - TICKS // 2) * _TICK)

    def same_bench(self, aligned: Rig) -> Document:
        """The keys of ``world`` that describe this bench to a rig with another lane and zeros."""
        lane = aligned.base_pose @ np.linalg.inv(self._base)
        return {
            "joint_zeros": dict(zip(self._rig.chain.names, self._zeros.tolist(), strict=True)),
            "heading": round(math.atan2(lane[1, 0], lane[0, 0]), 6),
            "shift": np.round(lane[:3, 3], 6).tolist(),
        }

    def _against_face(self, x: float) -> Floats:
        """The angles once the first joint alone has brought the tip to this x of the true lane."""
        chain, down_the_lane = self._rig.chain, np.linalg.inv(self._to_stated)[0]
        return trust_region(
            lambda angles: down_the_lane @ np.r_[chain.position(angles), 1] - x,
            stated_pose(self._rig),
            moving=1,
        )
