"""Whether an arm's servos are too warm to go on, and when its load is to be taken off."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

_WARM, _COOLED = 10.0, 15.0  # °C below the limit
_BELOW_CUT_OUT = 5.0  # °C: the highest limit, which leaves time to put the arm down
TOO_WARM, UNANSWERED = "a servo got too warm", "nobody answered its call"


class Heat:
    """A thermostat on the warmest servo.

    It is ``warm`` from 10 °C below ``limit`` until it has cooled by 5 °C, and ``hot`` above
    ``limit``.
    """

    def __init__(self, limit: float) -> None:
        self.limit = limit
        self.warm = self.hot = False
        self._joint, self._degrees = "", 0.0

    def see(self, temperatures: Mapping[str, float], cut_out: float) -> None:
        """Takes each joint's servo's temperature, and that at which one drops its load, in °C."""
        self.limit = min(self.limit, cut_out - _BELOW_CUT_OUT)
        if temperatures:
            self._joint, self._degrees = max(temperatures.items(), key=lambda item: item[1])
            self.warm = self._degrees > self.limit - (_COOLED if self.warm else _WARM)
            self.hot = self._degrees > self.limit

    def __str__(self) -> str:
        return (
            f"the servo of '{self._joint}' is at {self._degrees:g} °C, and must cool to "
            f"{self.limit - _COOLED:g} °C"
        )


@dataclass
class Relief:
    """When an arm that holds a load will be put down, although nobody has asked for that.

    ``reason`` is why it last was. An operator who stops a hot arm's sinking has ``forbidden`` it.
    """

    due: float = math.inf
    reason: str = ""
    forbidden: bool = False

    def within(self, seconds: float, now: float) -> None:
        self.due = math.inf if self.forbidden else min(self.due, now + seconds)

    def cancel(self) -> None:
        self.due = math.inf
