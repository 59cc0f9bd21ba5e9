"""The calibrator: pushes go in, estimates come out."""

from simreal_ros.calibration.estimate import Estimate
from simreal_ros.calibration.next_push import most_informative_speed
from simreal_ros.calibration.regression import Regression
from simreal_ros.errors import InputError
from simreal_ros.model import slide
from simreal_ros.model.rig import Rig
from simreal_ros.records.push import Push


class Calibrator:
    """Starts from what the rig's simulator believes, or from a saved estimate."""

    def __init__(self, rig: Rig, start: Estimate | None = None) -> None:
        if start and start.rig != rig.name:
            raise InputError(f"the calibration is of the rig '{start.rig}', not of '{rig.name}'")
        self._rig = rig
        belief, middle = rig.belief.friction, (rig.targets.min + rig.targets.max) / 2
        speed = (2 * slide.GRAVITY * belief * middle) ** 0.5
        self._reach = Regression(belief, speed, start.reach if start else None)
        self._floor = Regression(belief, speed, start.floor if start else None)
        self._launch = Regression(1.0, speed, start.launch if start else None)
        self._estimate: Estimate | None = None

    def observe(self, speed: float, distance: float, launch_speed: float | None = None) -> None:
        """Takes one push: the speed commanded, the distance slid, and the launch speed if measured.

        Its trial id, as ``Estimate.outliers`` gives it, is its index from zero.
        """
        self.add(
            Push(
                self._reach.count,
                speed=_number("speed", speed),
                distance=_number("distance", distance),
                launch_speed=None
                if launch_speed is None
                else _number("launch_speed", launch_speed),
            )
        )

    def add(self, push: Push) -> bool:
        """Takes a push as recorded. Returns False for one that says nothing about a slide."""
        speed, launch, distance = (
            push.speed or push.launch_speed,
            push.launch_speed,
            push.free_distance,
        )
        if speed is None or distance is None:
            return False
        self._reach.add(push.trial, speed, float(slide.friction_for(speed, distance)), distance)
        if launch:
            self._floor.add(
                push.trial, launch, float(slide.friction_for(launch, distance)), distance
            )
        if launch and push.speed:
            # An error in the distance moves a speed by half as much, relatively.
            self._launch.add(push.trial, speed, launch / speed, 2 * distance)
        self._estimate = None
        return True

    def estimate(self) -> Estimate:
        """The estimate from all pushes so far."""
        if self._estimate is None:
            reach, outliers = self._reach.fit()
            floor, launch = (
                part.fit()[0] if part.informed else None for part in (self._floor, self._launch)
            )
            self._estimate = Estimate(
                self._rig.name, self._reach.count, outliers, reach, floor, launch
            )
        return self._estimate

    def next_push(self) -> float:
        """The most informative speed that keeps the box on the lane."""
        return most_informative_speed(self.estimate(), self._rig)


def _number(name: str, value: float) -> float:
    try:
        return float(value)
    except (TypeError, ValueError) as error:
        raise InputError(f"'{name}' is {value!r}, not a number") from error
