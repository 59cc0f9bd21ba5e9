"""A few points on each link, for checks that must be quick."""

import itertools

import numpy as np

from simreal_ros.arrays import Floats
from simreal_ros.robot.chain import Chain
from simreal_ros.robot.links import Links

_DIRECTIONS = np.array([one for one in itertools.product((-1, 0, 1), repeat=3) if any(one)])


class Outline:
    """The extreme points of each collision shape in 26 directions, which include a box's corners.

    The points of one link lie together, from its index in ``starts``. The first joint's links,
    a turret or a carriage, are left out: ``turret`` holds their points at the joints' zeros.
    """

    def __init__(self, chain: Chain, links: Links) -> None:
        self._chain = chain
        zeros = np.zeros(len(chain.names))
        frames, carriers = chain.frames(zeros), dict(zip(links.names, links.carriers, strict=True))
        extremes: dict[str, list[Floats]] = {}
        for link, points in links.solids(zeros):
            local = (points - frames[carriers[link]][:3, 3]) @ frames[carriers[link]][:3, :3]
            chosen = np.unique((local @ _DIRECTIONS.T).argmax(axis=0))
            extremes.setdefault(link, []).append(local[chosen] if carriers[link] else points)
        joined = [(carriers[link], np.vstack(shapes)) for link, shapes in extremes.items()]
        self.turret = np.vstack([frames[0][:3, 3], *(p for carrier, p in joined if not carrier)])
        self._links = [(carrier, points) for carrier, points in joined if carrier]
        self.starts = np.cumsum([0, *(len(points) for _, points in self._links)])[:-1]

    def points(self, angles: Floats) -> Floats:
        """Of shape ``(..., 3, points)``."""
        frames = self._chain.frames(angles)
        placed = [
            frames[carrier][..., :3, :3] @ points.T + frames[carrier][..., :3, 3:]
            for carrier, points in self._links
        ]
        return np.concatenate(placed, axis=-1)
