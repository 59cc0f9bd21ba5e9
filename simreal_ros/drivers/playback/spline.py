"""Turns a table's rows into a smooth motion with few points, from rest to rest."""

import numpy as np
from scipy.interpolate import CubicHermiteSpline, PchipInterpolator, make_lsq_spline

from simreal_ros.common.arrays import Floats
from simreal_ros.common.errors import InputError
from simreal_ros.robot.kinematics import Chain
from simreal_ros.robot.trajectory import MAX_DURATION, Trajectory

PER_RADIAN = 0.2  # m of a prismatic joint, in any limit or tolerance that is given in radians
HOLD = 0.5  # s for which the first and the last row are held
_SPARSE = 0.11  # s between rows, from which they are waypoints rather than samples
_STEP = 0.005  # s between the samples that are fitted
_WIDEST, _FINEST = 80, 5  # of those steps, between two points
# Radians from the table: as wanted, as wanted of one that is coarsely rounded, and at most.
_WANTED, _ROUNDED, _FARTHEST = 2e-4, 1e-3, 2e-3


def per_radian(chain: Chain) -> Floats:
    """For each joint, the distance that counts as a radian does."""
    return np.array([PER_RADIAN if joint.slides else 1.0 for joint in chain.joints])


def fitted(chain: Chain, times: Floats, positions: Floats) -> Trajectory:
    """The least-squares cubic spline of a table, with points added wherever it strays.

    A controller gets the whole motion in one message, so it cannot have a point for each row. The
    fit also keeps the rows' rounding from becoming an acceleration. Rows that are far apart are
    joined without overshoot. The table's time 0 is the motion's ``HOLD``.

    Args:
        chain: The joints. A table that touches a limit is drawn 2 mrad away from it.
        times: In seconds, increasing from 0.
        positions: A row for each time.

    Raises:
        InputError: The table lasts too long, or no smooth motion keeps within 2 mrad of it.
    """
    if times[-1] > MAX_DURATION:
        raise InputError(
            f"it lasts {times[-1]:.5g} s, and the most is {MAX_DURATION:g} s. If 't' is not in "
            "seconds, give its unit in the header, as in 't (ms)'"
        )
    held = np.r_[0.0, times + HOLD, times[-1] + 2 * HOLD]
    names, units = chain.names, per_radian(chain)
    rows = _off_the_limits(chain, np.vstack([positions[0], positions, positions[-1]])) / units
    rounding = [np.diff(np.unique(column)).min(initial=_ROUNDED) for column in rows.T]
    wanted = np.maximum(rounding, _WANTED)
    spans = int(np.ceil(held[-1] / _STEP / _WIDEST))
    grid, table = np.linspace(0, held[-1], spans * _WIDEST + 1), _joined(held, rows)
    knots, samples = np.arange(spans + 1) * _WIDEST, table(grid)
    while True:
        ends = np.r_[[0.0] * 3, grid[knots], [grid[-1]] * 3]
        spline = make_lsq_spline(grid, samples, ends)
        strays = (np.abs(spline(grid) - samples) > wanted).any(axis=1)
        split = np.logical_or.reduceat(strays, knots[:-1]) & (np.diff(knots) > _FINEST)
        if not split.any():
            break
        knots = np.union1d(knots, (knots[:-1] + knots[1:])[split] // 2)
    places, rates = spline(grid[knots]), spline(grid[knots], 1)
    places[[0, -1]], rates[[0, -1]] = rows[[0, -1]], 0.0
    motion = Trajectory(names, grid[knots], places * units, rates * units)
    checked = np.union1d(grid, held)
    apart = np.abs(motion.sample(checked)[0] / units - table(checked))
    if apart.max() > _FARTHEST:
        row, joint = np.unravel_index(apart.argmax(), apart.shape)
        raise InputError(
            f"'{names[joint]}' jumps or jerks at {max(checked[row] - HOLD, 0):.2f} s. A motion "
            "must be smooth, and must begin and end at rest"
        )
    return motion


def _joined(times: Floats, rows: Floats) -> CubicHermiteSpline:
    """Monotone cubics through waypoints. They would flatten the peaks between close samples."""
    close = np.diff(times) < _SPARSE
    sampled = np.r_[False, close] & np.r_[close, False]
    monotone = PchipInterpolator(times, rows)(times, 1)
    slopes = np.where(sampled[:, None], np.gradient(rows, times, axis=0), monotone)
    return CubicHermiteSpline(times, rows, slopes)


def _off_the_limits(chain: Chain, positions: Floats) -> Floats:
    """With room for the fit to stray in. A joint that passes a limit is left so, to be refused."""
    room, columns = _FARTHEST * per_radian(chain), []
    for joint, margin, column in zip(chain.joints, room, positions.T, strict=True):
        ends = np.array([column.min(), column.max()])
        within = joint.lower <= ends[0] and ends[1] <= joint.upper
        inner = np.clip(ends, joint.lower + margin, joint.upper - margin)
        columns.append(np.interp(column, ends, inner) if within else column)
    return np.column_stack(columns)
