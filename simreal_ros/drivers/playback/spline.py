"""Turns a table's rows into a smooth motion with few points, from rest to rest."""

import numpy as np
from scipy.interpolate import PchipInterpolator, make_lsq_spline

from simreal_ros.common.arrays import Floats
from simreal_ros.common.errors import InputError
from simreal_ros.robot.trajectory import MAX_DURATION, Trajectory

HOLD = 0.5  # s for which the first and the last row are held
_STEP = 0.005  # s between the samples that are fitted
_WIDEST, _FINEST = 80, 5  # of those steps, between two points
_WANTED, _FARTHEST = 2e-4, 2e-3  # rad from the table


def fitted(names: tuple[str, ...], times: Floats, positions: Floats, units: Floats) -> Trajectory:
    """The least-squares cubic spline of a table, with points added wherever it strays.

    A controller gets the whole motion in one message, so it cannot have a point for each row. The
    fit also keeps the rows' rounding from becoming an acceleration. Rows that are far apart are
    joined without overshoot. The table's time 0 is the motion's ``HOLD``.

    Args:
        names: The joints.
        times: In seconds, increasing from 0.
        positions: A row for each time.
        units: For each joint, the distance that counts as a radian does.

    Raises:
        InputError: The table lasts too long, or no smooth motion keeps within 2 mrad of it.
    """
    if times[-1] > MAX_DURATION:
        raise InputError(
            f"it lasts {times[-1]:.5g} s, and the most is {MAX_DURATION:g} s. If 't' is not in "
            "seconds, give its unit in the header, as in 't (ms)'"
        )
    held = np.r_[0.0, times + HOLD, times[-1] + 2 * HOLD]
    rows = np.vstack([positions[0], positions, positions[-1]]) / units
    spans = int(np.ceil(held[-1] / _STEP / _WIDEST))
    grid, table = np.linspace(0, held[-1], spans * _WIDEST + 1), PchipInterpolator(held, rows)
    knots, samples = np.arange(spans + 1) * _WIDEST, table(grid)
    while True:
        ends = np.r_[[0.0] * 3, grid[knots], [grid[-1]] * 3]
        spline = make_lsq_spline(grid, samples, ends)
        errors = np.maximum.reduceat(np.abs(spline(grid) - samples).max(axis=1), knots[:-1])
        split = (errors > _WANTED) & (np.diff(knots) > _FINEST)
        if not split.any():
            break
        knots = np.union1d(knots, (knots[:-1] + knots[1:])[split] // 2)
    places, rates = spline(grid[knots]), spline(grid[knots], 1)
    places[[0, -1]], rates[[0, -1]] = rows[[0, -1]], 0.0
    # A table that rests on a joint's limit must not be carried over it by the fit.
    for end, beyond in ((rows.min(axis=0), np.less_equal), (rows.max(axis=0), np.greater_equal)):
        rates[beyond(places, end)] = 0.0
        places = np.where(beyond(places, end), end, places)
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
