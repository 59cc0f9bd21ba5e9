"""The result of one check."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Check:
    """What was checked, how it went, what was found, and how to mend it.

    The status ``note`` is for something that a run can do without.
    """

    check: str
    status: Literal["ok", "note", "fail"]
    detail: str
    fix: str = ""
