"""The trajectory that brings a moving arm to rest, within the limits of the motion that it ends."""

import numpy as np

from simreal_ros.arrays import Floats
from simreal_ros.robot.chain import Chain
from simreal_ros.robot.trajectory import Trajectory

# Seconds to rest: from the motion's top speed, and at the least.
LONGEST, SHORTEST = 0.2, 0.05
_OVERRUN = 0.005  # rad or m that a joint may go beyond the motion's own range, limits permitting


class Brake:
    """Even deceleration, never faster than ``motion`` goes and no farther than it reaches.

    So a brake keeps to the limits that ``motion`` was checked against, whatever was measured.
    """

    def __init__(self, chain: Chain, motion: Trajectory) -> None:
        self._chain = chain
        positions, velocities = motion.sample(motion.dense_times())
        lowest, highest = positions.min(axis=0), positions.max(axis=0)
        # An arm that is being brought back from beyond a limit may stop where it is.
        self._limits = np.minimum(chain.lower, lowest), np.maximum(chain.upper, highest)
        self._range = np.clip([lowest - _OVERRUN, highest + _OVERRUN], *self._limits)
        self._speeds = np.minimum(velocities.min(axis=0), 0), np.maximum(velocities.max(axis=0), 0)
        self._top_speed = max(float((np.abs(velocities) / chain.max_velocity).max()), 1e-9)

    def plausible(self, velocities: Floats) -> Floats:
        """The nearest velocities that the motion can have given the joints."""
        return np.asarray(np.clip(velocities, *self._speeds))

    def plan(
        self, positions: Floats, velocities: Floats, late: float = 0.0, at_least: float = 0.0
    ) -> Trajectory:
        """From this state, at time zero, to rest.

        If the state may be ``late`` by so many seconds, it ends where the later brake would.
        It lasts ``at_least`` so long if there is room, as the rest of an earlier brake does.
        """
        chain, velocities = self._chain, self.plausible(velocities)
        speeds = np.abs(velocities)
        lowest, highest = (
            np.minimum(self._range[0], positions),
            np.maximum(self._range[1], positions),
        )
        room = np.where(velocities > 0, highest - positions, positions - lowest)
        seconds = LONGEST * (speeds / chain.max_velocity).max() / self._top_speed
        seconds = max(seconds + 2 * late, at_least)
        cramped = speeds * seconds / 2 > room + _OVERRUN
        seconds = max(np.min(2 * room[cramped] / speeds[cramped], initial=seconds), SHORTEST)
        # A joint that is nearly out of room sheds the rest of its speed at once.
        velocities = np.sign(velocities) * np.minimum(speeds, 2 * room / seconds)
        rest = positions + velocities * seconds / 2
        within = np.clip(rest, *self._limits)
        if (within != rest).any():  # it is beyond a limit already, and goes back at a safe speed
            velocities = np.zeros_like(velocities)
            seconds = max(seconds, (1.5 * np.abs(within - positions) / chain.max_velocity).max())
        return Trajectory(
            chain.names,
            np.array([0.0, seconds]),
            np.array([positions, within]),
            np.array([velocities, 0 * velocities]),
        )
