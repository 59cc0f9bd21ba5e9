"""The policy that inverts the latest estimate. Before any push, that is the simulator's belief."""

from simreal_ros.calibration.estimate import Estimate
from simreal_ros.errors import InputError
from simreal_ros.model.rig import Rig


class OutOfReach(InputError):
    """No speed of the rig's is expected to stop the box on the target."""


class CalibratedPolicy:
    def __init__(self, rig: Rig, estimate: Estimate) -> None:
        self._rig = rig
        self.estimate = estimate

    def speed_for(self, target: float) -> float:
        """The speed for ``target``, or the nearest within the limits if that might still hit."""
        limits, tolerance = self._rig.speeds, self._rig.targets.tolerance
        wanted = self.estimate.speed_for(target)
        speed = float(min(max(wanted, limits.min), limits.max))
        if speed != wanted:
            expected = self.estimate.predict(speed)
            if not expected.low - tolerance <= target <= expected.high + tolerance:
                raise OutOfReach(
                    f"the target at {target:.3f} m is out of reach: it needs {wanted:.2f} m/s, "
                    f"and the rig's speeds are {limits.min:g} to {limits.max:g} m/s"
                )
        return speed
