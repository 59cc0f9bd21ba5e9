"""Where the box rests, from the camera's noisy poses."""

from collections import deque

import numpy as np

from simreal_ros.arrays import Floats, Numbers
from simreal_ros.config.rig import Rig
from simreal_ros.robot.inverse import wrapped
from simreal_ros.task.pose import STALE, PlanarPose, symmetry
from simreal_ros.task.pushing.mechanics import Pose

_WINDOW = 0.6  # s of poses that are averaged, at most
_ENOUGH, _FEWEST = 8, 3  # poses; a slow camera's few will do once they span half the window
_GLITCH = 4.0  # times the median distance from the median, beyond which a pose is left out


class Sightings:
    """Yaws that differ by ``period`` count as the same."""

    def __init__(self, rig: Rig, period: float) -> None:
        self._rig, self._period = rig, period
        self._seen: deque[tuple[float, float, float, float]] = deque()

    def add(self, now: float, pose: PlanarPose) -> None:
        if np.isfinite(pose).all():
            self._seen.append((now, *pose))
        while self._seen and self._seen[0][0] < now - _WINDOW:
            self._seen.popleft()

    def lost(self, now: float) -> bool:
        return not self._seen or now - self._seen[-1][0] > STALE

    def resting(self, now: float, since: float, near_yaw: float) -> Pose | None:
        """From the poses after ``since``. None while they are too few, or show a motion.

        Of the yaws that count as the same, it has that nearest to ``near_yaw``.
        """
        rows = [row for row in self._seen if row[0] >= since]
        if self.lost(now) or len(rows) < _FEWEST:
            return None
        times, xs, ys, yaws = np.array(rows).T
        if len(rows) < _ENOUGH and times[-1] - times[0] < _WINDOW / 2:
            return None
        places, third = xs + 1j * ys, len(rows) // 3
        if abs(_median(places[:third]) - _median(places[-third:])) > self._rig.tracking.moved:
            return None
        off, alike = abs(places - _median(places)), symmetry(self._rig.box)
        sound = off <= _GLITCH * np.median(off)
        # A pose that mistakes one face for another spoils only the rough mean.
        rough = _mean_angle(yaws[sound], self._period)
        yaw = rough + _mean_angle(yaws[sound] - rough, alike)
        turned = float(wrapped(yaw - near_yaw, self._period))
        return Pose(complex(places[sound].mean()), near_yaw + turned)


def _mean_angle(angles: Floats, period: float) -> float:
    return float(np.angle(np.exp(2j * np.pi * angles / period).sum()) * period / (2 * np.pi))


def _median(places: Numbers) -> complex:
    return complex(np.median(places.real), np.median(places.imag))
