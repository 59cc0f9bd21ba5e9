"""Parameters as a point: zero is the model as it came, and one is a common error of each."""

from collections.abc import Sequence

import numpy as np

from simreal_ros.arrays import Floats
from simreal_ros.identification.parameters import KINDS, Parameter

_ALIKE = 0.75  # the correlation of the errors within a family


class Space:
    """``precision`` is that of a weak prior, which settles what the recording leaves open."""

    def __init__(self, parameters: Sequence[Parameter]) -> None:
        self.parameters, self.size = list(parameters), len(parameters)
        starts, self._lows, self._highs, self._offsets = np.array(
            [(one.start, one.low, one.high, one.offset) for one in parameters]
        ).T
        self.spreads = np.array([KINDS[one.kind].spread for one in parameters])
        self.measured = np.array([KINDS[one.kind].measured for one in parameters])
        self._origins = starts.clip(self._lows, self._highs)
        self._displaced = self._origins != starts  # by the user's bounds
        self.lower, self.upper = (
            np.log((ends + self._offsets) / (self._origins + self._offsets)) / self.spreads
            for ends in (self._lows, self._highs)
        )
        groups = np.array([one.family or one.name for one in parameters])
        alike = groups[:, None] == groups
        self.precision = np.linalg.inv(_ALIKE * alike + (1 - _ALIKE) * np.eye(self.size))
        searched = np.array(list(dict.fromkeys(groups[~self.measured])))
        # A column for each family, or lone parameter, that the global search moves as one.
        self.families = (groups[:, None] == searched).astype(float)

    def clip(self, point: Floats) -> Floats:
        return np.asarray(point.clip(self.lower, self.upper))

    def numbers(self, point: Floats) -> Floats:
        moved = (self._origins + self._offsets) * np.expm1(self.clip(point) * self.spreads)
        return np.asarray((self._origins + moved).clip(self._lows, self._highs))

    def share(self, point: Floats, share: float) -> Floats:
        """How far a point moves when each of its numbers changes by this small share."""
        numbers = self.numbers(point)
        return np.asarray(share * np.abs(numbers) / (numbers + self._offsets) / self.spreads)

    def values(self, point: Floats) -> dict[str, float]:
        """Only those that differ from the model's."""
        numbers, changed = self.numbers(point).tolist(), (self.clip(point) != 0) | self._displaced
        return {self.parameters[k].name: numbers[k] for k in np.flatnonzero(changed)}
