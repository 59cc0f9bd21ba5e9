"""What a column's heading means: which quantity, of which body or joint, and in which unit."""

import re
import unicodedata
from collections.abc import Callable
from typing import NamedTuple

from simreal_ros.records.series import UNNAMED
from simreal_ros.records.table import units
from simreal_ros.records.table.units import Units

_LONGEST = 300
_BRACKETED = re.compile(r"(.*?)\s*[(\[]\s*([^()\[\]\d][^()\[\]]*?)\s*[)\]]")
_WORD = re.compile(r"[A-Z]?[a-z]+\d*|[A-Z]+\d*(?![a-z])|[^\W_]+")


class Key(NamedTuple):
    name: str
    owner: str = UNNAMED  # a body or a joint

    def __str__(self) -> str:
        return f"{self.owner}.{self.name}" if self.owner else self.name


class Meaning(NamedTuple):
    """Of two headings with one key, that of the lower ``rank`` is meant."""

    key: Key
    rank: int = 0
    unit: str = ""


class Quantity(NamedTuple):
    """``others`` are its other names, best first. ``kind`` is number, time, flag or label."""

    units: Units = units.NONE
    others: str = ""
    kind: str = "number"


class Vocabulary:
    """The quantities of one kind of table. ``owned`` reads a heading that also names an owner."""

    def __init__(
        self,
        quantities: dict[str, Quantity],
        owned: Callable[[str], Key | None] = lambda _: None,
    ) -> None:
        self.quantities, self._owned = quantities, owned
        self._names = {
            other.replace("_", ""): Meaning(Key(name), rank)
            for name, quantity in quantities.items()
            for rank, other in enumerate([name, *quantity.others.split()])
        }

    def meaning(self, heading: str) -> Meaning | None:
        """'Launch Speed (m/s)', 'launchSpeed' and 'launch_speed_mps' are all ``launch_speed``."""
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
    return " ".join(unicodedata.normalize("NFKC", heading).split()).lstrip("#%' ")


def split_unit(heading: str) -> tuple[str, str]:
    match = _BRACKETED.fullmatch(heading := tidy(heading)[:_LONGEST])
    return (match[1], match[2]) if match else (heading, "")


def words(heading: str) -> list[str]:
    """In lower case: 'isSuccess?' has 'is' and 'success'."""
    return [word.lower() for word in _WORD.findall(tidy(heading)[:_LONGEST])]


def last_word(text: str) -> tuple[str, str]:
    """What comes before the last word, and that word in lower case."""
    found = list(_WORD.finditer(text))
    if not found or text[found[-1].end() :].strip():
        return text, ""
    return text[: found[-1].start()].rstrip(" _./:-"), found[-1][0].lower()
