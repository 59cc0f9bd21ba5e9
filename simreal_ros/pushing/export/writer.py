"""What an export needs of each model format, and the messages that the formats share."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np

from simreal_ros.common.arrays import Floats
from simreal_ros.common.errors import InputError, listed
from simreal_ros.engines.model_files import ModelEdits, ModelFiles
from simreal_ros.engines.simulator import Simulator
from simreal_ros.pushing.slide import GRAVITY

SETTLING = 1.5  # s in which the box comes to rest on its support


class NotChecked(Exception):
    """The box cannot be slid, for the reason given. That says nothing against the copy."""


class FrictionChange(NamedTuple):
    """What to write.

    Attributes:
        friction: The coefficient between the box and its floor.
        floor: The floor's name. If empty, it is whatever the box rests on.
        isotropic: Whether to make the engine's friction the same in all directions too.
    """

    friction: float
    floor: str
    isotropic: bool = False


class FrictionWriter(Protocol):
    """Finds the box and its floor in a model of one format, and writes their friction.

    Attributes:
        files: The model's files.
        body: The box's name in the engine.
        worldless: Whether the file holds the box alone, without a world.
    """

    files: ModelFiles
    body: str
    worldless: bool

    def write(self, edits: ModelEdits, change: FrictionChange) -> list[str]:
        """Make the edits, and return a line on each, and on whatever the user must mind."""

    def open(self, copy: Path) -> Simulator:
        """Load an edited copy in its engine, or raise ``NotChecked`` if that cannot be tried."""

    def other_floors(self, friction: float) -> list[str]:
        """The names of other surfaces that would change the box's friction, if it rested there."""

    def causes(self) -> Iterator[str]:
        """A line on each thing in the model that acts on a slide, besides friction."""


def no_such_part(name: str, option: str, names: Iterable[str]) -> InputError:
    """The error for an ``option`` that names none of the model's ``names``."""
    known = listed(list(dict.fromkeys(filter(None, names))), 30) or "nothing"
    return InputError(
        f"the file has no '{name}': name the right part with {option}. It has: {known}"
    )


def no_floor(needed: str) -> str:
    """The note for a model in which no floor was found, with the friction that one needs."""
    return f"no floor was found: its friction must be {needed}, or name it with --floor"


def odd_gravity(gravity: Floats) -> Iterator[str]:
    """A line if gravity is more than 1% from that of the calibration."""
    if np.linalg.norm(gravity + np.array([0, 0, GRAVITY])) > 0.01 * GRAVITY:
        yield f"its gravity is {' '.join(f'{part:g}' for part in gravity)}, not 0 0 -{GRAVITY}"
