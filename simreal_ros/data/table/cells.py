"""Turns a column's cells into numbers or labels, a batch at a time, and keeps them compactly."""

import math
import re
import unicodedata
from array import array
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime, timezone

import numpy as np
from numpy.typing import NDArray

from simreal_ros.common.arrays import Floats
from simreal_ros.data.recording import TrialId

BLANK = -1  # the code of a label that is missing
_TRUTH = {
    **dict.fromkeys(("true", "yes", "y", "t", "on", "ok", "hit", "pass", "passed", "success"), 1),
    **dict.fromkeys(("false", "no", "n", "f", "off", "miss", "missed", "fail", "failed"), 0),
    "failure": 0,
}
BLANKS = ("", "nan", "na", "n/a", "#n/a", "-", "null", "none", "<na>", "nat")
NUMERIC = re.compile(r"\s*[+-]?[.,]?\d[\d.,eE+-]*\s*")
_MOST_NAMES = 10**6
_PLAUSIBLE = 20.0  # the largest value in SI units that a cell such as 1,615 is taken to mean
_OTHER_MARK = {".": ",", ",": "."}
_GROUPED = re.compile(
    r"[+-]?[1-9]\d{0,2}(?P<group>[.,' \u2019])\d{3}(?P<more>(?P=group)\d{3})*"
    r"(?:(?!(?P=group))(?P<decimal>[.,])\d*)?"
)
_CLOCK = re.compile(
    r"(?:(\d{4}-\d\d-\d\d)[T ])?(\d+):(\d\d):(\d\d(?:[.,]\d+)?) ?(Z|[+-]\d\d:\d\d)?"
)


class BadCell(Exception):
    """A cell that cannot be read. ``row`` counts the table's rows of data from 0."""

    def __init__(self, row: int, problem: str) -> None:
        super().__init__(problem)
        self.row = row


class Numbers:
    """A column of numbers, times or flags, in whichever locale. A blank is NaN.

    A cell such as 1,615 is held as a decimal until ``settle`` has seen the whole file.

    Attributes:
        decimal_marks: Those that some cell has shown beyond doubt.
        dated: Whether times were given as dates or by the clock.
    """

    def __init__(self, kind: str) -> None:
        self.decimal_marks: set[str] = set()
        self.dated = False
        self._kind, self._values = kind, array("d")
        self._doubtful = {mark: array("I") for mark in _OTHER_MARK}
        self._examples: dict[str, str] = {}

    def add(self, cells: Sequence[str]) -> None:
        """Parses the next cells. Raises ``BadCell`` for one that is no number."""
        text = "".join(cells)
        if "_" not in text and ("." in self.decimal_marks or "." not in text):
            with suppress(ValueError):
                plain = array("d", [float(cell or "nan") for cell in cells])
                if not np.isinf(plain).any():
                    self._values.extend(plain)
                    return
        for cell in cells:
            self._values.append(self._parse(cell))

    def settle(self, file_marks: set[str], factor: float) -> Floats:
        """The values times ``factor``, given the decimal marks that the whole file has shown.

        Raises ``BadCell`` if it stays unclear whether a mark separates thousands.
        """
        values = np.frombuffer(self._values)
        for mark, listed in self._doubtful.items():
            if listed and mark not in self.decimal_marks:
                rows = np.frombuffer(listed, np.uint32)
                if self._are_thousands(values, rows, mark, file_marks, factor):
                    values[rows] = np.round(values[rows] * 1000)
        values *= factor
        return values

    def _are_thousands(
        self, values: Floats, rows: NDArray[np.uint32], mark: str, marks: set[str], factor: float
    ) -> bool:
        """The file's convention decides, unless the rest of the column speaks against it."""
        certain = np.ones(len(values), bool)
        certain[rows] = False
        among_hundreds = (certain & ((values >= 100) | (values <= -100))).any()
        small_unit = factor < 1 and (
            self._kind == "time" or np.median(abs(values[rows])) * 1000 * factor <= _PLAUSIBLE
        )
        if not among_hundreds and (not small_unit or marks == {mark}):
            return False
        if marks == {_OTHER_MARK[mark]} and (among_hundreds or 2 * len(rows) > len(values)):
            return True
        text = self._examples[mark]
        raise BadCell(
            int(rows[0]),
            f"is {text!r}, which may mean {text.replace(mark, '')} or {float(values[rows[0]]):g}, "
            "and the rest of the file does not say which. Save it without thousands separators, "
            "or with a fourth decimal",
        )

    def _parse(self, cell: str) -> float:
        text = unicodedata.normalize("NFKC", cell).strip().replace("\N{MINUS SIGN}", "-")
        if text.lower() in BLANKS:
            return math.nan
        if self._kind == "flag" and text.lower() in _TRUTH:
            return _TRUTH[text.lower()]
        with suppress(ValueError):
            if self._kind == "time" and (clock := _CLOCK.fullmatch(text)):
                self.dated = True
                return _seconds(*clock.groups())
            if "_" not in text and math.isfinite(value := float(self._with_point(text))):
                return value
        wanted = "true or false" if self._kind == "flag" else "a number"
        hint = ". A unit goes in the header" if re.fullmatch(r"[\d.,-]+ ?[a-z/]+", text) else ""
        raise BadCell(len(self._values), f"is {cell.strip()[:60]!r}, not {wanted}{hint}")

    def _with_point(self, text: str) -> str:
        if not (grouped := _GROUPED.fullmatch(text)):
            self.decimal_marks.update(mark for mark in _OTHER_MARK if mark in text)
        elif (mark := grouped["group"]) in _OTHER_MARK and not (
            grouped["more"] or grouped["decimal"]
        ):
            self._doubtful[mark].append(len(self._values))
            self._examples.setdefault(mark, text)
        else:
            self.decimal_marks.update(grouped["decimal"] or _OTHER_MARK.get(mark, ""))
            text = text.replace(mark, "")
        return text.replace(",", ".")


def _seconds(date: str | None, hours: str, minutes: str, seconds: str, zone: str | None) -> float:
    since_midnight = 3600 * int(hours) + 60 * int(minutes) + float(seconds.replace(",", "."))
    offset = zone.replace("Z", "+00:00") if zone else "+00:00"
    midnight = datetime.fromisoformat(f"{date or '1970-01-01'}T00:00{offset}")
    return midnight.astimezone(timezone.utc).timestamp() + since_midnight


class Labels:
    """A column of labels, each kept as an integer code.

    A whole number is its own code, an empty cell is ``BLANK``, and ``names`` have the codes below.
    """

    def __init__(self) -> None:
        self.names: list[str] = []
        self._codes, self._known = array("q"), {"": BLANK}

    @property
    def codes(self) -> NDArray[np.int64]:
        """Each row's code."""
        return np.frombuffer(self._codes, np.int64)

    def add(self, cells: Sequence[str]) -> None:
        """Takes the next cells."""
        codes = {
            cell: self._code(unicodedata.normalize("NFC", cell.strip()))
            for cell in dict.fromkeys(cells)
        }
        self._codes.extend(map(codes.__getitem__, cells))

    def label(self, code: int) -> TrialId:
        """The number or the name that a code stands for."""
        return code if code >= 0 else "" if code == BLANK else self.names[BLANK - 1 - code]

    def in_time(self) -> NDArray[np.int64] | None:
        """Each row's order in time, if all labels are numbers, or one name and a number."""
        codes = self.codes
        if (codes >= 0).all():
            return codes
        parts = [re.fullmatch(r"(\D*)(\d{1,18})(\D*)", name) for name in self.names]
        matched = [part for part in parts if part]
        numbers = [int(part[2]) for part in matched]
        alike = len({part.group(1, 3) for part in matched}) == 1 and len(set(numbers)) == len(parts)
        return np.array(numbers)[BLANK - 1 - codes] if alike and (codes < BLANK).all() else None

    def _code(self, text: str) -> int:
        digits = re.sub(r"[.,](0{1,2}|0{4,})$", "", text)  # 7.0 is 7, but 7,000 may not be
        if digits.isdecimal() and len(digits) < 19:
            return int(digits)
        if text not in self._known:
            if len(self.names) == _MOST_NAMES:
                raise BadCell(len(self._codes) - 1, "has over a million names: use numbers")
            self._known[text] = BLANK - 1 - len(self.names)
            self.names.append(text[1:] if re.match(r"'\s*[=+@-]", text) else text)
        return self._known[text]
