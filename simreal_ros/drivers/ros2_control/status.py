"""Whether a trajectory controller is active and at full speed: by its word, and by the readings."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from simreal_ros.common.arrays import Floats
from simreal_ros.drivers import motions
from simreal_ros.robot.config import RobotConfig
from simreal_ros.robot.trajectory import Trajectory

_SILENT = 0.5  # s
_FULL_SPEED = 0.98
# The error codes of control_msgs/FollowJointTrajectory.
_ERRORS = {
    -2: "the joints are not its own",
    -3: "the trajectory is too old",
    -4: "the arm left its path tolerance: it is blocked, or the swing is too fast for it",
    -5: "the arm missed its goal tolerance",
}
_SET_FULL_SPEED = (
    "set the speed slider or override to 100%, leave any reduced mode, and keep 'speeds.max' "
    "within the arm's own safety limits"
)

_SPACING, _MOST = 0.02, 40  # s between the readings that are kept, and how many are fitted
_LONGEST_LAG = 0.25  # s, on top of three of the arm's own lags
_SCALES = np.linspace(1, 0.06, 48)
_SLOW = 0.95
_BETTER = 4  # times smaller than at full speed, at the least, must a slow clock make the error
_UNMOVED = (
    "the readings show no motion at all: the controller may be inactive or have its speed scaled "
    "far down, or a relay may repeat old joint_states"
)


class Listed(NamedTuple):
    """One of the controller manager's controllers."""

    name: str
    state: str
    type: str


class ControllerStatus:
    """What a controller and its manager have said of it, put into words for the operator.

    Only an active controller publishes its state, so silence shows that it is inactive, if it
    ``reports`` at all. ``verdict`` says why the controller itself ended the trajectory that it was
    last sent.
    """

    def __init__(self, name: str) -> None:
        self.name = name
        self.reports = False
        self.listed: Sequence[Listed] | None = None
        self.verdict = ""
        self._heard = -math.inf
        self._scalings: dict[str, tuple[float, float]] = {}  # by source: when, and the factor

    def hear(self, now: float, scaling: float) -> None:
        """Takes a state message. A controller that knows no speed scaling leaves that at zero."""
        self._heard = now
        if scaling or self.name in self._scalings:
            self.hear_scaling(self.name, now, scaling)

    def hear_scaling(self, source: str, now: float, factor: float) -> None:
        """Takes one source's speed scaling, where 1 is full speed."""
        self._scalings[source] = now, factor

    def rejected(self) -> None:
        """Notes that the controller refused the last trajectory."""
        self.verdict = f"{self.name} rejected the trajectory: its log says why"

    def aborted(self, code: int, text: str) -> None:
        """Notes that it gave that up, with this FollowJointTrajectory error."""
        why = _ERRORS.get(code) or text.rstrip(".") or f"error {code}"
        self.verdict = f"{self.name} aborted the trajectory ({why})"

    def cancelled(self) -> None:
        """Notes that something else ended it."""
        self.verdict = f"{self.name} was deactivated, or another program cancelled the trajectory"

    def is_heard(self, now: float) -> bool:
        """Whether its state has come within the last half second."""
        return now - self._heard < _SILENT

    def inactivity(self, now: float) -> str:
        """Why the controller seems inactive. Empty if it is active, or if that cannot be known."""
        if self.is_heard(now):
            return ""
        if self._state() not in ("active", None):
            return self.absence()
        silent = f"{self.name} publishes no state: it is inactive, or its manager has stopped"
        return silent if self.reports else ""

    def absence(self) -> str:
        """What to say of a controller that does not answer."""
        if self.listed is None or self._state() == "active":
            return (
                f"nothing listens on {self.name}/joint_trajectory: is the controller active, and "
                "is its name in 'hardware.controller'?"
            )
        problem = f"the controller {self.name} is {self._state() or 'not loaded'}"
        if others := " or ".join(
            one.name for one in self.listed if one.state == "active" and "Trajectory" in one.type
        ):
            return f"{problem}, and {others} is active: name that in 'hardware.controller'"
        return f"{problem}: activate it (on a UR, start the External Control program)"

    def scaling(self, now: float) -> float:
        """The fraction of real time at which the controller's clock runs."""
        current = [factor for time, factor in self._scalings.values() if now - time < _SILENT]
        return min(current, default=1.0)

    def slowdown(self, now: float) -> str:
        """How far the arm is slowed, and the cure. Empty at full speed."""
        if not (scaling := self.scaling(now)) < _FULL_SPEED:
            return ""
        cure = _SET_FULL_SPEED if scaling else "its program is paused, or it has stopped itself"
        return f"the arm's speed is scaled to {scaling:.0%}: {cure}"

    def _state(self) -> str | None:
        name = self.name.rpartition("/")[2]
        return next((one.state for one in self.listed or () if one.name == name), None)


class SpeedScaling:
    """Finds from the readings alone that a controller ran slow, or that the arm never set out.

    It fits a time scale and a lag to them by grid search. Times are seconds since ``motion`` was
    sent.
    """

    def __init__(self, robot: RobotConfig, motion: Trajectory) -> None:
        self._robot, self.motion = robot, motion
        self._times: list[float] = []
        self._positions: list[Floats] = []

    def add(self, elapsed: float, positions: Floats) -> None:
        """Takes a reading of the joints' positions."""
        if not self._times or elapsed - self._times[-1] >= _SPACING:
            self._times.append(elapsed)
            self._positions.append(positions)

    def finding(self) -> str:
        """What went wrong. Empty if the arm kept pace, or if it failed to in another way."""
        times, positions = np.array(self._times), np.array(self._positions)
        longest_lag = _LONGEST_LAG + 3 * self._robot.lag
        if len(times) < 5:
            return ""
        if motions.near(self._robot, positions, positions[0]):
            due = self.motion.sample(times - longest_lag / 2)[0]
            return "" if motions.near(self._robot, due, positions[0]) else _UNMOVED
        kept = np.unique(np.linspace(0, len(times) - 1, _MOST).astype(int))
        delayed = times[kept] - np.linspace(0, longest_lag, 16)[:, None]
        expected = self.motion.sample(np.multiply.outer(_SCALES, delayed))[0]
        errors = np.abs(expected - positions[kept]).mean(axis=(2, 3)).min(axis=1)
        best = int(errors.argmin())
        if _BETTER * errors[best] >= errors[_SCALES > _SLOW].min():
            return ""
        return (
            f"the arm kept to its path at about {_SCALES[best]:.0%} of the planned speed: "
            f"{_SET_FULL_SPEED}. In a simulator, set 'use_sim_time'"
        )
