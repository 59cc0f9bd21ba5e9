"""The picture of a rig's swing, for a look before anything moves."""

from typing import TYPE_CHECKING

import numpy as np

from simreal_ros.common import plotting
from simreal_ros.common.arrays import Floats
from simreal_ros.common.plotting import BAD, FAINT, GOOD, LINE
from simreal_ros.pushing.planning.preflight import Survey
from simreal_ros.robot.config import TOUCHING

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_WIND_UP, _END, _BOX = "#8a8a8a", "#8e5bb5", "#d99a1e"
_ABOVE, _BESIDE = [0, 1], [0, 2]


def png(survey: Survey) -> bytes:
    """Plots the surveyed strikes from above and from the side, with their clearance and load."""
    figure = plotting.figure(12, 8.5)
    (above, beside), (heights, loads) = figure.subplots(2, 2, height_ratios=[2.4, 1])
    rig = survey.rig
    figure.suptitle(
        f"{rig.name}: {len(survey.strikes)} strikes at the edges of what the rig allows"
    )
    for axes, plane in ((above, _ABOVE), (beside, _BESIDE)):
        _arm(axes, survey, plane)
        axes.set_aspect("equal", adjustable="datalim")
    _from_above(above, survey)
    _from_beside(beside, survey)
    above.legend(loc="upper center", bbox_to_anchor=(0.5, -0.12), ncols=4, frameon=False)

    lowest, heaviest = survey.lowest, survey.heaviest
    _over_time(heights, survey, 1000 * survey.heights.min(axis=1), 0, lowest.height < TOUCHING)
    heights.set(ylabel="above the table (mm)")
    heights.set_title(f"lowest: {lowest.link}, {1000 * lowest.height:.1f} mm")
    _over_time(loads, survey, 100 * survey.loads.max(axis=1), 100, heaviest.load > 1)
    loads.set(ylabel="of the effort limit (%)", ylim=(0, None))
    loads.set_title(f"most loaded: {heaviest.joint}, {heaviest.load:.0%}")
    return plotting.png(figure)


def _arm(axes: "Axes", survey: Survey, plane: list[int]) -> None:
    """The fastest strike in three poses, and the tip's path in every strike."""
    rig, fastest = survey.rig, survey.strikes[0].motion
    poses = (
        ("wound up", fastest.positions[0], _WIND_UP),
        ("end of the swing", fastest.positions[-2], _END),
        ("at the box", survey.contact, LINE),
    )
    for label, angles, colour in poses:
        joints = [frame[:3, 3] for frame in rig.chain.frames(angles)[: len(rig.chain.leading)]]
        bones = np.array([rig.base_pose[:3, 3], *joints, rig.chain.position(angles)])
        axes.plot(*bones[:, plane].T, color=colour, marker=".", lw=1.2, label=label)
        for _, points in rig.links.solids(angles):
            axes.fill(*_outline(points[:, plane]).T, color=colour, alpha=0.22, lw=0)
    axes.plot(*rig.base_pose[plane, 3], "ks", label="base")
    tips = rig.chain.position(survey.positions)[:, plane]
    for index in range(len(survey.strikes)):
        label = "" if index else "the tip's paths"
        axes.plot(*tips[survey.owners == index].T, color="black", lw=0.4, alpha=0.5, label=label)


def _from_above(axes: "Axes", survey: Survey) -> None:
    rig = survey.rig
    (length, width, _), lane, targets = rig.box.size, rig.lane, rig.targets
    shown, aside = min(lane.length, 1.25 * targets.max), targets.spread + targets.half_width
    axes.hlines([-lane.width / 2, lane.width / 2], 0, shown, color=FAINT, ls="--", lw=1)
    axes.fill_between(
        [targets.min, targets.max], -aside, aside, color=GOOD, alpha=0.4, lw=0, label="targets"
    )
    axes.fill_between([-length / 2, length / 2], -width / 2, width / 2, color=_BOX, label="box")
    axes.set(title="from above", xlabel="down the lane (m)", ylabel="to its left (m)")


def _from_beside(axes: "Axes", survey: Survey) -> None:
    length, _, height = survey.rig.box.size
    axes.fill_between([-length / 2, length / 2], 0, height, color=_BOX)
    axes.axhline(0, color="black", lw=1)
    axes.axhspan(-0.03, 0, color=FAINT, alpha=0.25, lw=0)
    axes.set(
        title="from the lane's right", xlabel="down the lane (m)", ylabel="above the table (m)"
    )


def _over_time(axes: "Axes", survey: Survey, values: Floats, limit: float, broken: bool) -> None:
    for index in range(len(survey.strikes)):
        own = survey.owners == index
        width, alpha = (0.5, 0.35) if index else (2, 1)
        axes.plot(
            survey.times[own], values[own], color=BAD if broken else LINE, lw=width, alpha=alpha
        )
    axes.axhline(limit, color="black", ls="--", lw=1)
    axes.set_xlabel("time (s); bold is the fastest strike down the middle")


def _outline(points: Floats) -> Floats:
    from scipy.spatial import ConvexHull  # slow to import

    # Joggling lets a shape that is seen edge on have an outline too.
    return points[ConvexHull(points, qhull_options="QJ").vertices] if len(points) > 3 else points
