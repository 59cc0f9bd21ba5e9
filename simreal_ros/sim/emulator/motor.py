"""One servo's share of the physics. Angles are radians of its encoder."""

from typing import Any

from simreal_ros.sim.mujoco.physics import Physics


class _Element:
    """The motor's own element of the array of the same name in ``Physics``."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, motor: "Motor", owner: type) -> Any:
        return getattr(motor.physics, self._name)[motor.index].item()

    def __set__(self, motor: "Motor", value: float) -> None:
        getattr(motor.physics, self._name)[motor.index] = value


class Motor:
    """The encoder reads ``origin`` where the joint's true angle is zero, and counts ``sign``."""

    powered, blocked, speed_limit, gain = _Element(), _Element(), _Element(), _Element()

    def __init__(
        self, physics: Physics, index: int, origin: float, sign: float, volts: float
    ) -> None:
        self.physics, self.index, self.volts = physics, index, volts
        self._origin, self._sign = origin, sign

    @property
    def angle(self) -> float:
        return self._encoded(self.physics.angles[self.index])

    @property
    def velocity(self) -> float:
        return self._sign * float(self.physics.velocities[self.index])

    @property
    def profile(self) -> float:
        return self._encoded(self.physics.profile[self.index])

    @property
    def goal(self) -> float:
        return self._encoded(self.physics.goal[self.index])

    @goal.setter
    def goal(self, angle: float) -> None:
        self.physics.goal[self.index] = self._sign * (angle - self._origin)

    def _encoded(self, true_angle: float) -> float:
        return self._origin + self._sign * float(true_angle)
