"""What an arm pushes with, and where it can push: a map of its reach over the table."""

import math
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from simreal_ros.common.arrays import Flags, Floats, Numbers
from simreal_ros.common.errors import InputError, listed
from simreal_ros.pushing.planning.strike import StrikePlanner, Swing
from simreal_ros.pushing.rig import Rig
from simreal_ros.robot.inverse_kinematics import Tool, place_tool, usable_range
from simreal_ros.robot.kinematics import ChainJoint
from simreal_ros.robot.links import Outline

ENGAGED = 0.45  # the fraction of the box's height by which the pusher reaches below its top
# A fence's width, as fractions of the box's narrower side: the least, the best and the most.
_NARROWEST, _BEST, _WIDEST = 0.45, 0.75, 0.9
_OPENINGS = 48  # that are tried, of each held joint

STANDOFF = 0.012  # m between the pusher and the box before a push, if the arm is well aligned
_MOST_TILT = math.radians(30)
_LEAST_ROLL = math.radians(225)  # for either side of a fence to face every way, and to steer
_CELLS_IN_A_BOX = 5
_BESIDE_THE_LANE = 2.5  # boxes: so much of the table is mapped
_OFF_THE_TURRET = 0.06  # m between the pusher and the arm's first link


def check_pushing(rig: Rig) -> None:
    """Check that the arm can push the box in every direction at its mark.

    The first call for a rig maps its workspace, which takes about a second.

    Raises:
        InputError: With the reason, if the arm has too few joints, nothing to push with, or too
            little reach.
    """
    Workspace.of(rig)


@dataclass(frozen=True, eq=False)
class Pusher:
    """The part of the arm that pushes, found from the collision shapes.

    It is what reaches below the top of the box when the tool points down. If that has a straight
    side, as two fingers a little apart do, it is a fence: the box lines up with it, and follows it.
    Anything else pushes at one point, from which the box tends to turn away.

    Attributes:
        centre: A tool amid the pusher. Like the others, its point is level with the box's top.
        sides: A tool at the middle of each side of a fence, which pushes to the right of its
            ``across``. A round pusher has none.
        half_width: Half the width of a fence, in metres, or else 0.
        radius: The radius of a round pusher, in metres, or else 0.
        posture: The joint positions that inverse kinematics starts from and stays near.
    """

    centre: Tool
    sides: tuple[Tool, ...]
    half_width: float
    radius: float
    posture: Floats

    @classmethod
    def of(cls, rig: Rig) -> "Pusher":
        """Find a rig's pusher. Raises InputError if it has too few joints, or no shape."""
        chain, contact = rig.chain, Swing.straight(rig).contact
        if np.linalg.matrix_rank(chain.jacobian(contact), tol=1e-4) < 3:
            raise InputError(
                f"its joints ({listed([joint.name for joint in chain.leading])}) cannot move the "
                "tip along the lane, across it and up, as they must to get round the box"
            )
        axes, rolls = _tool_axes(rig)
        width, best = min(rig.box.size[:2]), None
        for posture in _openings(rig, contact) if rolls else ():
            corners, depth = _footprint(rig, posture, axes)
            edges = np.roll(corners, -1, axis=0) - corners
            fractions = np.hypot(*edges.T) / width
            flat = (fractions > _NARROWEST) & (fractions < _WIDEST)
            miss = np.abs(fractions[flat] - _BEST).min(initial=np.inf)
            if flat.sum() >= 2 and (best is None or miss < best[0]):
                best = miss, posture, corners, depth, edges, flat
        if best is None:
            corners, depth = _footprint(rig, contact, axes)
            middle = (corners.min(axis=0) + corners.max(axis=0)) / 2
            radius = float(np.hypot(*(corners - middle).T).max())
            return cls(Tool(np.r_[middle, depth] @ axes, axes[2], axes[0]), (), 0, radius, contact)
        _, posture, corners, depth, edges, flat = best
        middles, lengths = (corners + edges / 2)[flat], np.hypot(*edges[flat].T)
        # The hull runs clockwise as seen from above, so each side's outside is to its left.
        sides = tuple(
            Tool(np.r_[middle, depth] @ axes, axes[2], -edge @ axes[:2] / length)
            for middle, edge, length in zip(middles, edges[flat], lengths, strict=True)
        )
        centre = Tool(np.r_[middles.mean(axis=0), depth] @ axes, axes[2], sides[0].across)
        return cls(centre, sides, float(lengths.min() / 2), 0.0, posture)


class Workspace:
    """A grid over the table of where the pusher reaches, and of the joint positions there.

    Positions are complex numbers, x + iy in the lane's frame. ``home`` is where the arm waits.
    """

    @staticmethod
    @lru_cache(maxsize=8)
    def of(rig: Rig) -> "Workspace":
        """The rig's workspace, which is mapped only once. Raises as ``check_pushing`` does."""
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
        positions = self._corner + xs[:, None] + 1j * ys
        angles, reached = self._survey(positions.ravel())
        self._angles = angles.reshape(*positions.shape, -1)
        inside = np.pad(reached.reshape(positions.shape), 1)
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

    def depth(self, positions: Numbers) -> Floats:
        """How far positions are within the pusher's reach, in metres. It is negative outside."""
        return self._interpolated(self._depth[..., None], positions)[..., 0]

    def seeds(self, positions: Numbers) -> Floats:
        """Joint positions that put the pusher about there, for ``solve`` to start from."""
        return self._interpolated(self._angles, positions)

    def solve(
        self,
        tool: Tool,
        positions: Numbers,
        seeds: Floats,
        headings: Floats | None = None,
        steps: int = 4,
    ) -> tuple[Floats, Flags]:
        """The joint positions that put ``tool`` at the height for pushing, and whether they do."""
        chain, posture = self.rig.chain, self.pusher.posture
        return place_tool(chain, tool, self._level(positions), seeds, posture, headings, steps)

    def _survey(self, positions: Numbers) -> tuple[Floats, Flags]:
        chain, pusher = self.rig.chain, self.pusher
        angles, reached = self.solve(pusher.centre, positions, pusher.posture, steps=16)
        reached &= pusher.centre.placed(chain, angles).tilt < _MOST_TILT
        if not chain.joints[0].slides:
            turret = self.outline.turret[:, :2] @ [1, 1j]
            reached &= abs(positions - turret[0]) > abs(turret - turret[0]).max() + _OFF_THE_TURRET
        return angles, reached

    def _level(self, positions: Numbers) -> Floats:
        """The positions as rows of x, y and z, at the height of the box's top."""
        return np.column_stack(
            [positions.real, positions.imag, [self.rig.box.size[2]] * len(positions)]
        )

    def _interpolated(self, grid: Floats, positions: Numbers) -> Floats:
        """Interpolate bilinearly in a grid whose last axis holds the values. Its edges extend."""
        at = (np.asarray(positions) - self._corner) / self._cell
        x = np.clip(at.real, 0, grid.shape[0] - 1.001)
        y = np.clip(at.imag, 0, grid.shape[1] - 1.001)
        i, j, u, v = x.astype(int), y.astype(int), (x % 1)[..., None], (y % 1)[..., None]
        near = (1 - v) * grid[i, j] + v * grid[i, j + 1]
        return np.asarray((1 - u) * near + u * ((1 - v) * grid[i + 1, j] + v * grid[i + 1, j + 1]))


def _tool_axes(rig: Rig) -> tuple[Floats, bool]:
    """A right-handed frame's axes in rows, the last pointing down; and whether a joint rolls it."""
    chain, zeros = rig.chain, np.zeros(len(rig.chain.names))
    last, frame = chain.leading[-1], chain.frames(zeros)[len(chain.leading) - 1]
    to_tip = (chain.position(zeros) - frame[:3, 3]) @ frame[:3, :3]
    along, length = float(to_tip @ last.axis), float(np.linalg.norm(to_tip))
    on_axis = abs(along) >= 0.7 * length
    down = last.axis * (np.sign(along) or 1) if on_axis else to_tip / length
    first = np.cross(down, np.eye(3)[np.abs(down).argmin()])
    first /= np.linalg.norm(first)
    return np.array([first, np.cross(down, first), down]), on_axis and not last.slides


def _openings(rig: Rig, contact: Floats) -> list[Floats]:
    """The contact pose, and that pose with one held joint anywhere in its travel."""
    chain, postures = rig.chain, [contact]
    lower, upper = np.clip(usable_range(chain), -np.pi, np.pi)
    for held in range(len(chain.leading), len(chain.names)):
        for position in np.linspace(lower[held], upper[held], _OPENINGS):
            postures.append(np.where(np.arange(len(contact)) == held, position, contact))
    return postures


def _footprint(rig: Rig, angles: Floats, axes: Floats) -> tuple[Floats, float]:
    """The hull of what reaches below the top of the box, and how far down the tool that top is."""
    from scipy.spatial import ConvexHull  # slow to import

    last = len(rig.chain.leading) - 1
    frame, links = rig.chain.frames(angles)[last], rig.links
    solids = [
        (points - frame[:3, 3]) @ frame[:3, :3] @ axes.T
        for link, points in links.solids(angles)
        if links.carriers[links.names.index(link)] >= last
    ]
    if not solids:
        unread = "".join(f" that could be read: {error}" for error in [*links.unread.values()][:1])
        raise InputError(f"the links at its end have no <collision> shape{unread}")
    top = max(points[:, 2].max() for points in solids) - ENGAGED * rig.box.size[2]
    flat = np.vstack([_beyond(points, top) for points in solids])[:, :2]
    return flat[ConvexHull(flat, qhull_options="QJ").vertices], float(top)


def _beyond(points: Floats, depth: float) -> Floats:
    """Points whose hull is the part of these points' hull that lies beyond ``depth``."""
    far, near = points[points[:, 2] > depth], points[points[:, 2] <= depth][:, None]
    crossings = far + (near - far) * (far[:, 2:] - depth) / (far[:, 2:] - near[..., 2:])
    return np.vstack([far, crossings.reshape(-1, 3)])


def _check_roll(roll: ChainJoint) -> None:
    if roll.upper - roll.lower < _LEAST_ROLL:
        raise InputError(
            f"'{roll.name}' can be driven only from {roll.describe(roll.lower)} to "
            f"{roll.describe(roll.upper)}, as its encoder wraps there. Run `lerobot-calibrate` "
            "again, from a middle pose with the moving jaw on top, and then `simreal align`"
        )
