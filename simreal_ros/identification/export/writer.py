"""What an export needs of each kind of model."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np

from simreal_ros.arrays import Floats
from simreal_ros.errors import InputError, listed
from simreal_ros.identification.model import Model
from simreal_ros.sim.models.files import Draft
from simreal_ros.task.slide import GRAVITY


class Edit(NamedTuple):
    """An empty ``floor`` is what the box rests on. ``isotropic`` rounds the friction pyramid."""

    friction: float
    floor: str
    isotropic: bool = False


class Writer(Protocol):
    """``body`` is the box's name in the engine. ``lone`` is set for a file that has no world."""

    body: str
    lone: bool

    def write(self, draft: Draft, edit: Edit) -> Iterator[str]:
        """Yields a line on each thing that it does, or that the user must mind."""

    def open(self, copy: Path) -> Model:
        """Raises ``NotChecked`` if the engine is not installed."""

    def other_floors(self, friction: float) -> list[str]:
        """What else the box may rest on, that would change its friction."""

    def causes(self) -> Iterator[str]:
        """Whatever in the model acts on a slide, besides friction."""


def no_such_part(name: str, option: str, names: Iterable[str]) -> InputError:
    known = listed(list(dict.fromkeys(filter(None, names))), 30) or "nothing"
    return InputError(
        f"the file has no '{name}': name the right part with {option}. It has: {known}"
    )


def no_floor(needed: str) -> str:
    return f"no floor was found: its friction must be {needed}, or name it with --floor"


def odd_gravity(gravity: Floats) -> Iterator[str]:
    if np.linalg.norm(gravity + np.array([0, 0, GRAVITY])) > 0.01 * GRAVITY:
        yield f"its gravity is {' '.join(f'{part:g}' for part in gravity)}, not 0 0 -{GRAVITY}"
