"""Draws a designed motion: the arm in some of its poses, and each joint's commands."""

from typing import TYPE_CHECKING

import numpy as np
from scipy.spatial import ConvexHull

from simreal_ros.common import plotting
from simreal_ros.common.arrays import Floats
from simreal_ros.common.plotting import BAD, FAINT, LINE
from simreal_ros.sysid.design.designer import DesignedMotion

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_VIEWS = {"from the side": (0, 2), "from the front": (1, 2), "from above": (0, 1)}
_POSES = 60


def picture(motion: DesignedMotion) -> bytes:
    """A PNG. Above is the space that the arm sweeps, and below are the commands."""
    count = len(motion.arm.names)
    drawn = plotting.figure(11, 4.6 + 0.85 * count)
    rows = drawn.add_gridspec(2, height_ratios=[4, 0.6 + 0.85 * count])
    above, below = drawn.add_subfigure(rows[0]), drawn.add_subfigure(rows[1])
    above.suptitle(
        f"{motion.arm.name}: its start (blue), the space it sweeps (grey), the tool's path (red)",
        parse_math=False,
    )
    _sweep(motion, list(above.subplots(1, len(_VIEWS))))
    _commands(motion, list(below.subplots(count, sharex=True, squeeze=False)[:, 0]))
    return plotting.png(drawn)


def _sweep(motion: DesignedMotion, views: list["Axes"]) -> None:
    from matplotlib.collections import PolyCollection

    shapes, m, qpos = motion.shapes, motion.shapes.model, motion.arm.qpos(motion.commands)
    outlines = [(m.geom_bodyid[g], shapes.outline(g)) for g in shapes.geoms if m.geom_rbound[g]]
    solids = [
        [data.xpos[body] + points @ data.xmat[body].reshape(3, 3).T for body, points in outlines]
        for data in map(shapes.posed, qpos[:: max(len(qpos) // _POSES, 1)])
    ]
    tips = shapes.tip_positions(qpos)
    moving = np.isin(m.body_rootid[[body for body, _ in outlines]], motion.arm.roots)
    points = np.vstack([pose[k] for pose in solids for k in np.flatnonzero(moving)])
    low, high = points.min(axis=0), points.max(axis=0)
    middle, half = (low + high) / 2, 0.56 * (high - low).max()
    for axes, (title, pair) in zip(views, _VIEWS.items(), strict=True):
        start, *later = ([_hull(one[:, pair]) for one in pose] for pose in solids)
        swept = [pose[k] for pose in later for k in np.flatnonzero(moving)]
        axes.add_collection(PolyCollection(swept, facecolors="#dddddd", edgecolors="#c8c8c8"))
        colours = [LINE if own else FAINT for own in moving]
        axes.add_collection(PolyCollection(start, facecolors=colours, edgecolors="white", zorder=3))
        axes.plot(tips[..., pair[0]], tips[..., pair[1]], color=BAD, linewidth=0.8)
        if pair[1] == 2 and np.isfinite(shapes.table):
            axes.axhspan(shapes.table - 4 * half, shapes.table, color="#b9a58a", zorder=0)
        across, up = ((middle[k] - half, middle[k] + half) for k in pair)
        labels = [f"{'xyz'[k]} (m)" for k in pair]
        axes.set(title=title, xlim=across, ylim=up, xlabel=labels[0], ylabel=labels[1], aspect=1)


def _commands(motion: DesignedMotion, rows: list["Axes"]) -> None:
    arm, limits = motion.arm, motion.limits
    for k, (axes, unit) in enumerate(zip(rows, arm.units, strict=True)):
        axes.plot(motion.times, motion.commands[:, k] - arm.offsets[k], color=LINE, linewidth=1)
        for end in (limits.lower[k], limits.upper[k]):
            axes.axhline(end - arm.offsets[k], color=FAINT, linestyle=":", linewidth=0.8)
        axes.set_ylabel(f"{arm.names[k]}\n({unit})", rotation=0, ha="right", parse_math=False)
    rows[0].set_title("commands, between their limits")
    rows[-1].set(xlabel="time (s)", xlim=(0, motion.times[-1]))


def _hull(points: Floats) -> Floats:
    return np.asarray(points[ConvexHull(points, qhull_options="QJ").vertices])
