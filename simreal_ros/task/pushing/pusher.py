"""The part of the arm that pushes, found from the collision shapes.

It is what reaches below the top of the box when the tool points down. If that has a straight side,
as two fingers a little apart do, it is a fence: the box lines up with it, and follows it. Anything
else pushes at one point, from which the box tends to turn away.
"""

from dataclasses import dataclass

import numpy as np

from simreal_ros.common.arrays import Floats
from simreal_ros.common.errors import InputError, listed
from simreal_ros.pushing.planning.strike import Swing
from simreal_ros.pushing.rig import Rig
from simreal_ros.robot.inverse_kinematics import Tool, usable_range

ENGAGED = 0.45  # the share of the box's height by which the pusher reaches below its top
# A fence's width, as shares of the box's narrower side: the least, the best and the most.
_NARROWEST, _BEST, _WIDEST = 0.45, 0.75, 0.9
_OPENINGS = 48  # that are tried, of each held joint


@dataclass(frozen=True, eq=False)
class Pusher:
    """All tools' points are level with the top of the box. ``centre`` is amid the pusher.

    Each of the ``sides`` of a fence has its point in the middle, and pushes to the right of its
    ``across``. A round pusher has no sides, and a ``radius``. ``posture`` is a pose to start from.
    """

    centre: Tool
    sides: tuple[Tool, ...]
    half_width: float
    radius: float
    posture: Floats

    @classmethod
    def of(cls, rig: Rig) -> "Pusher":
        """Raises if the arm has too few joints, or nothing to push with."""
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
            shares = np.hypot(*edges.T) / width
            flat = (shares > _NARROWEST) & (shares < _WIDEST)
            miss = np.abs(shares[flat] - _BEST).min(initial=np.inf)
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
