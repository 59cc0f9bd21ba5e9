"""The records of a run in which the arm puts the box back: its fetches, and its calls for help."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Fetch:
    """The arm has pushed the box back to its mark for a trial, unless there is a ``problem``."""

    trial: int
    pushes: int
    duration: float
    problem: str = ""


@dataclass(frozen=True)
class Call:
    """The arm cannot go on without the operator."""

    trial: int
    reason: str
