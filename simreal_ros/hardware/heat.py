"""Whether an arm's servos are too warm to go on."""

from collections.abc import Mapping

_WARM, _COOLED = 10.0, 15.0  # °C below the limit


class Heat:
    """A thermostat on the warmest servo.

    It is ``warm`` from 10 °C below ``limit`` until it has cooled by 5 °C, and ``hot`` above
    ``limit``. An STS3215 cuts its own output 5 °C above the default limit, and drops its load.
    """

    def __init__(self, limit: float) -> None:
        self.limit = limit
        self.warm = self.hot = False
        self._joint, self._degrees = "", 0.0

    def see(self, temperatures: Mapping[str, float]) -> None:
        """Takes each joint's servo's temperature, in °C."""
        if temperatures:
            self._joint, self._degrees = max(temperatures.items(), key=lambda item: item[1])
            self.warm = self._degrees > self.limit - (_COOLED if self.warm else _WARM)
            self.hot = self._degrees > self.limit

    def __str__(self) -> str:
        return (
            f"the servo of '{self._joint}' is at {self._degrees:g} °C, and must cool to "
            f"{self.limit - _COOLED:g} °C"
        )
