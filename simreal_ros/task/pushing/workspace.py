"""Where an arm can push: a map of its reach over the table, and the joint positions there."""

import math
from dataclasses import replace
from functools import lru_cache

import numpy as np

from simreal_ros.common.arrays import Flags, Floats, Numbers
from simreal_ros.common.errors import InputError
from simreal_ros.pushing.planning.strike import StrikePlanner
from simreal_ros.pushing.rig import Rig
from simreal_ros.robot.inverse_kinematics import Tool, place_tool
from simreal_ros.robot.kinematics import ChainJoint
from simreal_ros.robot.links import Outline
from simreal_ros.task.pushing.pusher import Pusher

STANDOFF = 0.012  # m between the pusher and the box before a push, if the arm is well aligned
_MOST_LEAN = math.radians(30)
_LEAST_ROLL = math.radians(225)  # for either side of a fence to face every way, and to steer
_CELLS_IN_A_BOX = 5
_BESIDE_THE_LANE = 2.5  # boxes: so much of the table is mapped
_OFF_THE_TURRET = 0.06  # m between the pusher and the arm's first link


def check_pushing(rig: Rig) -> None:
    """Raises, with the reason, unless the arm can push the box every way at its mark."""
    Workspace.of(rig)


def _check_roll(roll: ChainJoint) -> None:
    if roll.upper - roll.lower < _LEAST_ROLL:
        raise InputError(
            f"'{roll.name}' can be driven only from {roll.describe(roll.lower)} to "
            f"{roll.describe(roll.upper)}, as its encoder wraps there. Run `lerobot-calibrate` "
            "again, from a middle pose with the moving jaw on top, and then `simreal align`"
        )


class Workspace:
    """Places are complex numbers, x + iy in the lane's frame."""

    @staticmethod
    @lru_cache(maxsize=8)
    def of(rig: Rig) -> "Workspace":
        try:
            return Workspace(rig)
        except InputError as error:
            raise InputError(f"the rig '{rig.name}' cannot push the box: {error}") from error

    def __init__(self, rig: Rig) -> None:
        from scipy.ndimage import distance_transform_edt  # slow to import

        self.rig, self.home = rig, StrikePlanner(rig).home
        pusher = Pusher.of(rig)
        roll = rig.chain.leading[-1]
        if pusher.sides and roll.name in rig.hardware.uncalibrated:
            _check_roll(roll)
        self.outline = Outline(rig.chain, rig.links)
        # The posture that the arm keeps near is its own halfway to the farthest target.
        middle = self._level(np.array([rig.targets.max / 2 + 0j]))
        posture = pusher.posture
        for _ in range(4):
            posture = place_tool(rig.chain, pusher.centre, middle, posture, posture)[0][0]
        self.pusher = replace(pusher, posture=posture)

        side = max(rig.box.size[:2])
        self._cell, margin = side / _CELLS_IN_A_BOX, _BESIDE_THE_LANE * side
        self._corner = complex(-margin, -rig.lane.width / 2 - margin)
        xs = np.arange(0, rig.lane.length + 2 * margin, self._cell)
        ys = np.arange(0, rig.lane.width + 2 * margin, self._cell)
        places = self._corner + xs[:, None] + 1j * ys
        angles, reached = self._survey(places.ravel())
        self._angles = angles.reshape(*places.shape, -1)
        inside = np.pad(reached.reshape(places.shape), 1)
        depth = distance_transform_edt(inside) - distance_transform_edt(~inside)
        self._depth = self._cell * (depth - np.sign(depth) / 2)[1:-1, 1:-1]
        self._around = side / 2 + pusher.radius + 2 * STANDOFF
        if not self.holds(0.0, 0.0):
            raise InputError(
                "with its tool pointing down, the arm cannot reach every side of the box on its "
                "mark. Move 'lane.origin' toward the middle of its reach"
            )

    def holds(self, x: float, y: float) -> bool:
        """Whether a box there is on the lane, and the arm can push it every way."""
        lane, behind = self.rig.lane, max(self.rig.box.size[:2]) / 2
        on_lane = -behind <= x <= lane.length and abs(y) <= lane.width / 2
        return on_lane and bool(self.room(complex(x, y)) >= 0)

    def room(self, boxes: Numbers) -> Floats:
        """How far boxes are from where a side would be out of reach. It is negative beyond."""
        return self.depth(boxes) - self._around

    def depth(self, places: Numbers) -> Floats:
        """How far places are within the pusher's reach. It is negative outside."""
        return self._interpolated(self._depth[..., None], places)[..., 0]

    def seeds(self, places: Numbers) -> Floats:
        """Joint positions that put the pusher about there."""
        return self._interpolated(self._angles, places)

    def solve(
        self,
        tool: Tool,
        places: Numbers,
        seeds: Floats,
        headings: Floats | None = None,
        steps: int = 4,
    ) -> tuple[Floats, Flags]:
        """The joint positions that put ``tool`` at the height for pushing, and whether they do."""
        chain, posture = self.rig.chain, self.pusher.posture
        return place_tool(chain, tool, self._level(places), seeds, posture, headings, steps)

    def _survey(self, places: Numbers) -> tuple[Floats, Flags]:
        chain, pusher = self.rig.chain, self.pusher
        angles, reached = self.solve(pusher.centre, places, pusher.posture, steps=16)
        reached &= pusher.centre.placed(chain, angles).tilt < _MOST_LEAN
        if not chain.joints[0].slides:
            turret = self.outline.turret[:, :2] @ [1, 1j]
            reached &= abs(places - turret[0]) > abs(turret - turret[0]).max() + _OFF_THE_TURRET
        return angles, reached

    def _level(self, places: Numbers) -> Floats:
        return np.column_stack([places.real, places.imag, [self.rig.box.size[2]] * len(places)])

    def _interpolated(self, grid: Floats, places: Numbers) -> Floats:
        """Bilinearly, in a grid whose last axis holds the values. Its edges go on for ever."""
        at = (np.asarray(places) - self._corner) / self._cell
        x = np.clip(at.real, 0, grid.shape[0] - 1.001)
        y = np.clip(at.imag, 0, grid.shape[1] - 1.001)
        i, j, u, v = x.astype(int), y.astype(int), (x % 1)[..., None], (y % 1)[..., None]
        near = (1 - v) * grid[i, j] + v * grid[i, j + 1]
        return np.asarray((1 - u) * near + u * ((1 - v) * grid[i + 1, j] + v * grid[i + 1, j + 1]))
