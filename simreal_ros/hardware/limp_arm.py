"""Reads the encoders of an arm that a person moves. It sends no goal and switches no torque."""

import time

import numpy as np

from simreal_ros.arrays import Floats
from simreal_ros.config.rig import Rig
from simreal_ros.hardware.arm import Fault
from simreal_ros.hardware.servo_arm import ServoArm

_SAMPLES, _PERIOD = 15, 0.02  # s
_MOST_WANDER = 0.001  # m of the tip, about its middle place


class LimpArm:
    """Angles are the encoders' own, whatever the rig's ``hardware.zeros`` are."""

    def __init__(self, rig: Rig) -> None:
        self._chain = rig.chain
        self._arm = ServoArm(rig.as_encoded)

    def connect(self) -> None:
        self._arm.connect()
        self.steady_angles()

    def steady_angles(self) -> Floats | None:
        """The mean of a third of a second, or None if the arm moved in it."""
        samples: list[Floats] = []
        while len(samples) < _SAMPLES:  # `poll` raises for a servo that stays silent
            if joints := self._arm.poll(time.monotonic()):
                samples.append(joints.positions)
            if self._arm.holding:
                raise Fault(
                    "the arm is holding its position, and must be limp. Support it, and switch its "
                    "power off and on"
                )
            time.sleep(_PERIOD)
        tips = self._chain.position(samples)
        wander = np.sqrt(np.var(tips, axis=0).sum())
        return (
            np.asarray(np.unwrap(samples, axis=0).mean(axis=0)) if wander <= _MOST_WANDER else None
        )

    def close(self) -> None:
        self._arm.close()
