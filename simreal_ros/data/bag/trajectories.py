"""Reconstructs the commands that ros2_control's joint_trajectory_controller makes of trajectories.

A trajectory replaces the last one as it arrives. The controller then interpolates from the joint's
measured state, or from its last command if ``interpolate_from_desired_state`` is set, to the first
point. Speed scaling slows the clock by which it does so.
"""

import math
from collections.abc import Sequence
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from simreal_ros.common.arrays import Floats
from simreal_ros.common.errors import InputError
from simreal_ros.data.bag import decoding
from simreal_ros.data.recording import Interface, JointSeries, Signal

if TYPE_CHECKING:
    from scipy.interpolate import PPoly

TRAJECTORY = "trajectory_msgs/msg/JointTrajectory"
_LONGEST = 3600.0  # s
_SLOWEST, _FAST = 0.021, 0.002  # s between the cycles of a controller
_MOST_UNSEEN = 1000  # cycles that are filled in between two states
# The fields of a point that give each quantity and its derivatives.
_FIELDS = {
    Interface.POSITION: ("positions", "velocities", "accelerations"),
    Interface.VELOCITY: ("velocities",),
    Interface.EFFORT: ("effort",),
}


class JointPlan(NamedTuple):
    """One joint's part of a JointTrajectory.

    Attributes:
        times: Of its points, in seconds from its start.
        values: A row for the commanded quantity, and one for each derivative that is given.
        interface: That quantity.
    """

    times: Floats
    values: Floats
    interface: Interface

    def spline(self, start: Floats, lead: float = 0.0) -> "PPoly":
        """The command up to the last point: lines, cubics or quintics, as ``values`` allow.

        Args:
            start: The state at time 0, like a column of ``values``. A point by then replaces it.
            lead: The time (s) at which the trajectory itself starts.
        """
        from scipy.interpolate import PPoly  # slow to import

        knots, values, orders = self.times + lead, self.values, len(self.values)
        if knots[0] > 0 or len(knots) == 1:
            knots = np.concatenate([[0.0 if knots[0] > 0 else knots[0] - 1], knots])
            values = np.column_stack([start[:orders], values])
        powers = np.diff(knots) ** np.arange(2 * orders)[:, None]
        ends = np.vstack([values[:, :-1] * powers[:orders], values[:, 1:] * powers[:orders]])
        return PPoly.construct_fast((_hermite(orders) @ ends / powers)[::-1].copy(), knots)


class TimedPlan(NamedTuple):
    """A plan on the bag's clock: its ``arrival``, and its stamp's ``lead`` over that, in s."""

    arrival: float
    lead: float
    plan: JointPlan


def plans(message: Any) -> dict[str, JointPlan]:
    """Splits a JointTrajectory by joint. Raises an InputError if it could not be carried out."""
    points, count = message.points, len(message.joint_names)
    if not points:
        return {}
    times = np.array([decoding.nanoseconds(point.time_from_start) for point in points]) * 1e-9
    interface = next(
        (kind for kind, fields in _FIELDS.items() if len(getattr(points[0], fields[0]))),
        Interface.POSITION,
    )
    rows = []
    for field in _FIELDS[interface]:
        if any(len(getattr(point, field)) != count for point in points):
            break
        rows.append([getattr(point, field) for point in points])
    if not rows:
        raise InputError(f"each point of a trajectory needs a {interface.value} for each joint")
    if times[0] < 0 or (np.diff(times) <= 0).any() or times[-1] > _LONGEST:
        raise InputError("a trajectory's times must increase, and end within an hour")
    if not np.isfinite(values := np.array(rows)).all():
        raise InputError("a trajectory's values must be finite")
    return {
        name: JointPlan(times, values[..., index], interface)
        for index, name in enumerate(message.joint_names)
    }


class ControllerRule(NamedTuple):
    """How a controller turns trajectories into commands.

    Attributes:
        from_measured: Whether each starts from the measured state, or from the last command.
        ahead: How many cycles ahead it samples them: 1 from ros2_controllers 4.17 on, or else 0.
        scaling: The speed scaling factor, which is 1 at full speed.
    """

    from_measured: bool
    ahead: float
    scaling: Signal | None = None

    def commands(self, sent: Sequence[TimedPlan], joint: JointSeries) -> Signal:
        """A joint's command in each control cycle, from the arrival of the first of its plans.

        A plan of velocities or efforts starts at its first point.
        """
        arrivals = np.array([one.arrival for one in sent])
        cycles, period = _cycles(joint.position.times, arrivals[0], arrivals[-1])
        firsts = np.searchsorted(cycles, arrivals - min(period / 10, 1e-3))
        clock, values = self._clock(cycles), np.zeros(len(cycles))
        states = np.zeros((len(sent), 3))
        states[:, 0] = np.interp(cycles[firsts], *joint.position)
        if "velocity" in joint.channels:
            states[:, 1] = np.interp(cycles[firsts], *joint.channels["velocity"])
        state, ends = states[0], [*firsts[1:], len(cycles)]
        for (arrival, lead, plan), first, end, actual in zip(
            sent, firsts, ends, states, strict=True
        ):
            if plan.interface is not Interface.POSITION:
                state = plan.values[:, 0]
            elif self.from_measured:
                state = actual
            spline = plan.spline(state, lead + arrival - cycles[first] if lead else 0.0)
            elapsed, last = clock[first : end + 1] - clock[first], spline.x[-1]
            values[first:end] = spline(
                (elapsed[: end - first] + self.ahead * period).clip(max=last)
            )
            if not self.from_measured:
                moving = elapsed[-1] < last
                state = np.array(
                    [spline(elapsed[-1], n) for n in range(3)]
                    if moving
                    else [plan.values[0, -1], 0, 0]
                )
        return Signal(cycles[firsts[0] :], values[firsts[0] :])

    def reached(self, first: TimedPlan, times: Floats) -> float:
        """Of these times (s), which begin with a plan, the earliest past its first point."""
        clock = self._clock(times)
        due = np.searchsorted(clock - clock[0], first.lead + first.plan.times[0])
        return float(times[min(int(due), len(times) - 1)])

    def _clock(self, cycles: Floats) -> Floats:
        """The scaled time (s) at each cycle."""
        if not self.scaling:
            return cycles
        latest = np.searchsorted(self.scaling.times, cycles[1:], "right") - 1
        return np.asarray(
            np.r_[0, np.cumsum(np.diff(cycles) * self.scaling.values[latest.clip(0)])]
        )


def _cycles(states: Floats, first: float, last: float) -> tuple[Floats, float]:
    """The times of a controller's cycles, which span ``first`` to ``last``, and their period (s).

    joint_state_broadcaster publishes in every cycle. Slower states than any controller's are a
    relay's, and then the cycles are taken to be short.
    """
    period = float(np.median(np.diff(states))) if len(states) > 1 else np.inf
    period = period if period <= _SLOWEST else _FAST
    known = np.unique(np.r_[min(first, states[0]), states, max(last, states[-1])])
    counts = np.r_[0, np.round(np.diff(known) / period).clip(1, _MOST_UNSEEN).cumsum()]
    return np.interp(np.arange(counts[-1] + 1), counts, known), period


@cache
def _hermite(orders: int) -> Floats:
    """Turns a value and its derivatives at 0, then at 1, into a polynomial's coefficients."""
    conditions = [
        [math.perm(power, order) * end ** max(power - order, 0) for power in range(2 * orders)]
        for end in (0, 1)
        for order in range(orders)
    ]
    return np.asarray(np.linalg.inv(conditions), float)
