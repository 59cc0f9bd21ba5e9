"""A joint trajectory, interpolated the way ros2_control's trajectory controller does it."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from simreal_ros.common.arrays import Floats
from simreal_ros.common.errors import InputError
from simreal_ros.robot.kinematics import Chain

MAX_DURATION = 60.0  # s, of a motion that a policy or a user gives
_LONGEST = 900.0  # s, of one that has been slowed down
_BESIDE_A_POINT = 0.001  # s
_PAST_ITS_END = 0.002  # rad or m beyond its limits that a gripper at its end stop may read
_MANY_POINTS, _MOST_BETWEEN = 120, 4000  # a driver cannot answer while it checks a motion


@dataclass(frozen=True, eq=False)
class Trajectory:
    """Waypoints in joint space, joined by cubic Hermite splines. It ends at rest.

    Attributes:
        names: The joints, in the order of the columns.
        times: Seconds from the start to each point.
        positions: A row for each point, in radians or metres.
        velocities: Likewise, per second.

    Raises:
        InputError: If the shapes disagree, a value is not finite, the times do not increase or pass
            15 minutes, or the last point is not at rest.
    """

    names: tuple[str, ...]
    times: Floats
    positions: Floats
    velocities: Floats

    def __post_init__(self) -> None:
        shape = (len(self.times), len(self.names))
        if not all(shape):
            raise InputError("the trajectory has no points or no joints")
        for label, values in (("position", self.positions), ("velocity", self.velocities)):
            if values.shape != shape:
                raise InputError(f"each point of the trajectory needs one {label} per joint")
            if not np.isfinite(values).all():
                point, joint = np.argwhere(~np.isfinite(values))[0]
                raise InputError(
                    f"the trajectory's {label} of '{self.names[joint]}' at point {point} "
                    f"is {values[point, joint]}"
                )
        if self.times[0] < 0 or (np.diff(self.times) <= 0).any():
            raise InputError("the trajectory's times must increase from point to point")
        if self.duration > _LONGEST:
            raise InputError(f"the trajectory lasts longer than {_LONGEST:g} s")
        if np.abs(self.velocities[-1]).max() > 1e-7:
            raise InputError("the trajectory must end at rest")

    @property
    def duration(self) -> float:
        """Seconds from the start to the last point."""
        return float(self.times[-1])

    @property
    def begins(self) -> float:
        """The time until which the joints keep still."""
        away = np.abs(self.positions - self.positions[0]) + np.abs(self.velocities) > 1e-9
        return float(self.times[max(away.any(axis=1).argmax() - 1, 0)])

    @property
    def sets_out(self) -> float:
        """The time of the last point at rest before the first one that is passed at speed."""
        moving = np.flatnonzero(self.velocities.any(axis=1))
        return float(self.times[max(moving[0] - 1, 0)]) if len(moving) else 0.0

    def delayed(self, seconds: float) -> "Trajectory":
        """The same motion, after a wait at its first point."""
        return Trajectory(
            self.names,
            np.r_[self.times[0], self.times + seconds],
            np.vstack([self.positions[0], self.positions]),
            np.vstack([0 * self.velocities[0], self.velocities]),
        )

    def slowed(self, factor: float) -> "Trajectory":
        """The same path, taking ``factor`` times as long."""
        return Trajectory(self.names, self.times * factor, self.positions, self.velocities / factor)

    def sample(self, time: ArrayLike) -> tuple[Floats, Floats]:
        """Positions and velocities at ``time``. The first and the last position hold beyond it."""
        if len(self.times) == 1:
            still = np.zeros((*np.shape(time), len(self.names)))
            return still + self.positions[0], still
        time = np.clip(np.asarray(time, dtype=float), self.times[0], self.times[-1])
        index = np.searchsorted(self.times[1:-1], time, side="right")
        span = np.diff(self.times)[index][..., None]
        phase = (time - self.times[index])[..., None] / span
        rise = self.positions[index + 1] - self.positions[index]
        first, last = self.velocities[index] * span, self.velocities[index + 1] * span
        square, cube = 3 * rise - 2 * first - last, first + last - 2 * rise
        return (
            self.positions[index] + phase * (first + phase * (square + phase * cube)),
            (first + phase * (2 * square + 3 * phase * cube)) / span,
        )

    def accelerations(self, time: Floats) -> Floats:
        """Accelerations at times between the points, where they jump. Zero beyond the ends."""
        index = np.searchsorted(self.times[1:-1], time, side="right")
        span = np.diff(self.times)[index][:, None]
        phase = (time - self.times[index])[:, None] / span
        mean = (self.positions[index + 1] - self.positions[index]) / span
        first, last = self.velocities[index] - mean, self.velocities[index + 1] - mean
        within = (phase >= 0) & (phase <= 1)
        return np.asarray(within * (first * (6 * phase - 4) + last * (6 * phase - 2)) / span)

    def beside_points(self) -> Floats:
        """The times just before and after each point but the first.

        A controller that is given accelerations joins points by quintics. Through the states at
        these times those are this motion's own cubics, whereas through the points they overshoot.
        """
        offset = min(_BESIDE_A_POINT, np.diff(self.times).min() / 4)
        return np.asarray(np.add.outer(self.times[1:], [-offset, offset]).ravel())

    def executed_by(self, chain: Chain, start: Floats) -> "Trajectory":
        """The whole motion of an arm that stands at ``start``, in the chain's joint order.

        A held joint that is not named stays where it is.

        Raises:
            InputError: If the joints are not the chain's, a point at time 0 is not at ``start``, or
                the motion breaks a limit of the URDF, at a point or between two.
        """
        names = (*self.names, *(name for name in chain.held if name not in self.names))
        if sorted(names) != sorted(chain.names):
            raise InputError(
                f"the trajectory names the joints {', '.join(self.names)}; "
                f"the arm has {', '.join(chain.names)}"
            )
        within = np.clip(start, chain.lower, chain.upper)
        at_its_end = np.isin(chain.names, chain.held) & (np.abs(within - start) < _PAST_ITS_END)
        start = np.where(at_its_end, within, start)
        named = [chain.names.index(name) for name in self.names]
        times, positions = self.times, np.tile(start, (len(self.times), 1))
        velocities = np.zeros_like(positions)
        positions[:, named], velocities[:, named] = self.positions, self.velocities
        if times[0] > 0:
            times = np.r_[0.0, times]
            positions = np.vstack([start, positions])
            velocities = np.vstack([np.zeros_like(start), velocities])
        elif np.abs(positions[0] - start).max() > 1e-3:
            raise InputError("the trajectory's point at time 0 is not where the arm stands")
        motion = Trajectory(chain.names, times, positions, velocities)
        motion.check_limits(chain)
        return motion

    def dense_times(self) -> Floats:
        """Times close enough together to check the whole motion by."""
        if len(self.times) > _MANY_POINTS:
            spans = np.diff(self.times)  # however short one is, it may hold a step
            parts = 4 * np.ceil(spans / spans.sum() * _MOST_BETWEEN / 4)
            ends = np.r_[0, np.cumsum(parts)]
            return np.asarray(np.interp(np.arange(ends[-1] + 1), ends, self.times))
        between = self.times[:-1, None] + np.diff(self.times)[:, None] * np.linspace(0, 1, 33)
        return np.concatenate([self.times, between.ravel()])

    def check_limits(self, chain: Chain) -> None:
        """Raise InputError if the motion breaks a limit of position or velocity.

        Its joints must be in the chain's order.
        """
        positions, velocities = self.sample(self.dense_times())
        for joint, position, velocity in zip(chain.joints, positions.T, velocities.T, strict=True):
            for reached in (position.min(), position.max()):
                if not joint.lower - 1e-6 <= reached <= joint.upper + 1e-6:
                    raise InputError(
                        f"the trajectory takes '{joint.name}' to {reached:.3f}, "
                        f"outside its limits of {joint.lower:g} to {joint.upper:g}"
                    )
            if (fastest := np.abs(velocity).max()) > joint.max_velocity + 1e-6:
                raise InputError(
                    f"the trajectory moves '{joint.name}' at {fastest:.3f}, "
                    f"above its velocity limit of {joint.max_velocity:g}"
                )
