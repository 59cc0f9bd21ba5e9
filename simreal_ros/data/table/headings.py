"""What a column's heading means: which quantity, of which body or joint, and in which unit."""

import math
import re
import unicodedata
from collections.abc import Callable
from typing import NamedTuple

from simreal_ros.data.recording import UNNAMED


class Units(NamedTuple):
    """The units that a quantity may be given in, each with the factor that takes it to SI."""

    usual: str  # for a message
    factors: dict[str, float]

    def factor(self, unit: str) -> float | None:
        """A unit's factor, or None if it is unknown. 'm/s', 'm_per_s' and 'm s^-1' are alike."""
        return self.factors.get(re.sub(r"per|[\s_/*·^.]|[-\N{MINUS SIGN}]1$", "", unit.lower()))


def _spelt(sizes: dict[str, float]) -> dict[str, float]:
    return {name: size for names, size in sizes.items() for name in names.split()}


def _per_second(sizes: dict[str, float]) -> dict[str, float]:
    return {
        f"{name}{s}": size for name, size in sizes.items() for s in ("s", "ps", "sec", "second")
    }


_LENGTHS = _spelt(
    {
        "m meter meters metre metres": 1.0,
        "cm centimeter centimeters centimetre centimetres": 0.01,
        "mm millimeter millimeters millimetre millimetres": 0.001,
        "in inch inches": 0.0254,
        "ft foot feet": 0.3048,
    }
)
_ANGLES = _spelt({"rad radian radians": 1.0, "deg degree degrees °": math.pi / 180})


def _per_travel(turning: str, sliding: str) -> dict[str, float]:
    pairs = ((turning, _ANGLES), (sliding, _LENGTHS))
    return {f"{each}{name}": 1 / size for each, sizes in pairs for name, size in sizes.items()}


_TIMES = {
    "s sec secs second seconds": 1.0,
    "ms msec millis milliseconds": 1e-3,
    "us \N{GREEK SMALL LETTER MU}s usec micros microseconds": 1e-6,
    "ns nsec nanos nanoseconds": 1e-9,
}

NONE = Units("", {})
LENGTH = Units("m, cm, mm, in, ft", _LENGTHS)
ANGLE = Units("rad, deg", _ANGLES)
TRAVEL = Units("rad, deg, m, mm", _ANGLES | _LENGTHS)  # of a joint, which turns or slides
TIME = Units("s, ms, us, ns", _spelt(_TIMES))
SPEED = Units(
    "m/s, cm/s, mm/s, in/s, ft/s, km/h",
    _per_second(_LENGTHS) | _spelt({"kmh kph kmph": 1 / 3.6, "mph": 0.44704, "fps": 0.3048}),
)
ANGULAR_SPEED = Units("rad/s, deg/s, rpm", _per_second(_ANGLES) | {"rpm": math.pi / 30})
JOINT_SPEED = Units("rad/s, deg/s, rpm, m/s, mm/s", ANGULAR_SPEED.factors | _per_second(_LENGTHS))
ACCELERATION = Units("m/s^2, g", _spelt({"ms2 ms-2 ms\N{MINUS SIGN}2 mss": 1.0, "g": 9.80665}))
EFFORT = Units("N m, mN m, N", _spelt({"nm n-m n": 1.0, "mnm nmm": 1e-3, "ncm": 1e-2}))
STIFFNESS = Units("N m/rad, N m/deg, N/m, N/mm", _per_travel("nm", "n"))
DAMPING = Units("N m s/rad, N m s/deg, N s/m, N s/mm", _per_travel("nms", "ns"))


_LONGEST = 300  # characters of a heading
_BRACKETED = re.compile(r"(.*?)\s*[(\[]\s*([^()\[\]\d][^()\[\]]*?)\s*[)\]]")
_WORD = re.compile(r"[A-Z]?[a-z]+\d*|[A-Z]+\d*(?![a-z])|[^\W_]+")


class Key(NamedTuple):
    """What a column holds: a quantity, and whose it is. It prints as in ``elbow.position``."""

    name: str
    owner: str = UNNAMED  # a body or a joint

    def __str__(self) -> str:
        return f"{self.owner}.{self.name}" if self.owner else self.name


class Meaning(NamedTuple):
    """A heading's key and unit. Of two headings with one key, the lower ``rank`` is meant."""

    key: Key
    rank: int = 0
    unit: str = ""


class Quantity(NamedTuple):
    """Something that a column may hold.

    ``others`` has its other names, best first and between spaces. ``kind`` is ``number``, ``time``,
    ``flag`` or ``label``. An ``optional`` column is ignored if it has an unknown unit or a double.
    """

    units: Units = NONE
    others: str = ""
    kind: str = "number"
    optional: bool = False


class Vocabulary:
    """The quantities of one kind of table.

    ``owned`` reads a heading that also names an owner. ``exported`` reads those of a header's
    headings that are another program's.
    """

    def __init__(
        self,
        quantities: dict[str, Quantity],
        owned: Callable[[str], Key | None] = lambda _: None,
        exported: Callable[[list[str]], list[Meaning | None]] = lambda row: [None] * len(row),
    ) -> None:
        self.quantities, self._owned, self._exported = quantities, owned, exported
        self._names = {
            re.sub("[_.]", "", other): Meaning(Key(name), rank)
            for name, quantity in quantities.items()
            for rank, other in enumerate([name, *quantity.others.split()])
        }

    def meanings(self, header: list[str]) -> list[Meaning | None]:
        """What each heading of a header means."""
        pairs = zip(self._exported(header), header, strict=True)
        return [exported or self.meaning(heading) for exported, heading in pairs]

    def meaning(self, heading: str) -> Meaning | None:
        """What a heading means here, if anything.

        'Launch Speed (m/s)', 'launchSpeed' and 'launch_speed_mps' are all ``launch_speed``.
        """
        if len(heading) > _LONGEST:
            return None
        name, unit = split_unit("no" if heading.strip() == "#" else heading)
        if found := self._named(name):
            return found._replace(unit=unit)
        for gap in () if unit else re.finditer(r"[\s_/,]+(?:in[\s_]+)?|(?<=[a-z])(?=[A-Z])", name):
            found, unit = self._named(name[: gap.start()]), name[gap.end() :]
            if found and self.quantities[found.key.name].units.factor(unit):
                return found._replace(unit=unit)
        return None

    def _named(self, name: str) -> Meaning | None:
        if found := self._names.get(re.sub(r"[\s_.{}-]", "", name.lower())):
            return found
        key = self._owned(name)
        return Meaning(key, len(self._names)) if key else None


def tidy(heading: str) -> str:
    """A heading with its spaces and Unicode normalised, and without a leading comment mark."""
    return " ".join(unicodedata.normalize("NFKC", heading).split()).lstrip("#%' ")


def split_unit(heading: str) -> tuple[str, str]:
    """A heading's name and its unit in brackets, if any: 'x (mm)' gives 'x' and 'mm'."""
    match = _BRACKETED.fullmatch(heading := tidy(heading)[:_LONGEST])
    return (match[1], match[2]) if match else (heading, "")


def words(heading: str) -> list[str]:
    """A heading's words in lower case: 'isSuccess?' has 'is' and 'success'."""
    return [word.lower() for word in _WORD.findall(tidy(heading)[:_LONGEST])]


def last_word(text: str) -> tuple[str, str]:
    """What comes before the last word, and that word in lower case."""
    found = list(_WORD.finditer(text))
    if not found or text[found[-1].end() :].strip():
        return text, ""
    return text[: found[-1].start()].rstrip(" _./:-"), found[-1][0].lower()
