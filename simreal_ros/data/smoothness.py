"""How noisy a sampled track is, and for how long it follows one smooth curve.

Nothing here assumes a physical parameter but gravity, so a fit may build on it without bias.
"""

import bisect
import math

import numpy as np
from numpy.polynomial import polynomial

from simreal_ros.common.arrays import Floats
from simreal_ros.data.recording import PoseSeries

LEAST_LENGTH = 3e-4  # m that a frame may always be off its curve
_LONGEST = 1.0  # s over which one polynomial is tried


def noise(rows: Floats) -> float:
    """The standard deviation of the measurement noise in the noisiest column, in its own unit.

    It is the median absolute third difference, scaled for Gaussian noise, so that smooth motion
    and a few impacts do not count. It is 0 where there are too few samples to tell.
    """
    bends = np.abs(np.diff(rows, 3, axis=0))
    bends = bends[bends.max(axis=1) > 1e-12]  # a value that is only repeated has none
    return float(np.median(bends, axis=0).max() / 0.6745 / math.sqrt(20)) if len(bends) > 4 else 0.0


def misfit(times: Floats, rows: Floats, degree: int) -> float:
    """The largest residual of a least-squares polynomial in time through each column."""
    powers = polynomial.polyvander(times, degree)
    return float(np.abs(powers @ np.linalg.lstsq(powers, rows, rcond=None)[0] - rows).max())


def smooth_frames(times: Floats, rows: Floats, degree: int, allowed: float) -> int:
    """How many of the first frames follow one polynomial to within ``allowed``, for up to 1 s.

    ``times`` are seconds from the first frame, and grow in size.
    """
    counts = range(degree + 2, int(np.searchsorted(np.abs(times), _LONGEST)) + 1)
    fitting = bisect.bisect(counts, allowed, key=lambda n: misfit(times[:n], rows[:n], degree))
    return min(degree + 1 + fitting, len(rows))


def flight(poses: PoseSeries, gravity: Floats) -> int:
    """For how many of its first frames a body falls freely, under ``gravity`` in m/s^2."""
    times, positions = poses.times - poses.times[0], poses.positions
    allowed = 4 * noise(positions) + LEAST_LENGTH
    weightless = positions - np.outer(times**2 / 2, gravity)
    count = smooth_frames(times, weightless, 1, allowed)
    longer = smooth_frames(times, positions, 2, allowed)  # as if lengths were a little off
    if longer > max(count, 5):
        pull = 2 * polynomial.polyfit(times[:longer], positions[:longer], 2)[2]
        if np.linalg.norm(pull - gravity) < 0.15 * np.linalg.norm(gravity):
            return longer
    falling, straight = (misfit(times[:count], rows[:count], 1) for rows in (weightless, positions))
    return count if count > 3 and falling < straight / 2 else 0
