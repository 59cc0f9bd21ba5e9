"""Measures a constant offset in a camera driver's time stamps, and takes it out.

An image's age is its arrival less its stamp: the offset plus a delay. Delays only add, so the least
age is the best estimate of the offset. A constant delay is then taken for an offset too. That is
why the correction is bounded, and why a caller whose safety rests on fresh images can veto it.
"""

from simreal_ros.common.errors import InputError

# Seconds.
_AHEAD, _USUAL_AGE = 0.05, 0.2  # a well-stamped image is at most this new, and this old
_MOST_EARLY = 1.25  # usb_cam's whole second, and a camera's latency
_MOST_LATE = 60.0  # beyond which stamps are on another time line, as a recording's are
# No image passes for this long. That is more than the gaps that a track may have, so no measured
# motion spans two offsets.
_WINDOW = 1.2
_LEAST_IMAGES = 5


def is_usual(age: float) -> bool:
    """Whether an image of this age, in seconds, may be correctly stamped."""
    return -_AHEAD <= age <= _USUAL_AGE


def describe(age: float) -> str:
    """Put an image's age, in seconds, in words."""
    return f"the images are stamped {abs(age):.3f} s {'before' if age > 0 else 'after'} they arrive"


def why_uncorrected(age: float, veto: str) -> str:
    """Why stamps of this age must be left as they are, and what to do. Empty if they need not.

    ``veto`` is the caller's own reason against any correction, or empty.
    """
    if not -_MOST_LATE <= age <= _MOST_EARLY:
        return (
            "that is too much to take out: synchronise the camera's computer with this one, or "
            "shorten the images' way here (for a bag, set use_sim_time)"
        )
    return veto


class StampCorrector:
    """Corrects the stamps of one start of a camera driver. Stamps and arrivals are nanoseconds.

    The offset never rises once it is known, so a backlog that grows shows in the images' age. With
    a ``veto``, as for ``why_uncorrected``, every stamp is left as it is.
    """

    def __init__(self, veto: str) -> None:
        self._veto = veto
        self._offset: int | None = None
        self._ages: list[int] = []  # of the measurement under way
        self._since = 0
        self._last_stamp: int | None = None

    @property
    def offset(self) -> float | None:
        """The seconds that are added to each stamp: 0 if none need be, and None while unknown."""
        return None if self._offset is None else self._offset * 1e-9

    def why_uncorrected(self, age: float) -> str:
        """Why this corrector leaves stamps of this age as they are. Empty if it does not."""
        return why_uncorrected(age, self._veto)

    def capture_time(self, stamp: int, arrival: int) -> int:
        """The corrected stamp of an image.

        Raises InputError for one that must not be used: it repeats a stamp, or the offset is being
        measured.
        """
        repeated, self._last_stamp = stamp == self._last_stamp, stamp
        if repeated:
            raise InputError("the camera is frozen: it sends the same stamp again")
        age = arrival - stamp
        # A queue at the start may drain to a usual age. Late stamps must not age into one.
        if self._offset is None and is_usual(min([age, *self._ages]) * 1e-9):
            self._offset, self._ages = 0, []
        elif self._ages or self._needs_measuring(age * 1e-9):
            self._measure(age, arrival)
        if self._ages:
            raise InputError("the offset of the images' stamps is being measured")
        return stamp + (self._offset or 0)

    def _needs_measuring(self, age: float) -> bool:
        """No image arrives before its capture, so one that seems to shows the offset too large."""
        suspect = self.offset is None or age < self.offset - _AHEAD
        return suspect and not self.why_uncorrected(age)

    def _measure(self, age: int, arrival: int) -> None:
        if not self._ages:
            self._since = arrival
        self._ages.append(age)
        if arrival - self._since >= _WINDOW * 1e9 and len(self._ages) >= _LEAST_IMAGES:
            least = sorted(self._ages)[1]  # one wild stamp must not decide
            self._ages = []
            if not self.why_uncorrected(least * 1e-9):
                self._offset = least if self._offset is None else min(least, self._offset)
