"""The result of one check."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Check:
    """A ``note`` is about something that a run can do without."""

    check: str
    status: Literal["ok", "note", "fail"]
    detail: str
    fix: str = ""
