"""Reads any SOURCE as a ``Recording``, by one table of the kinds of SOURCE.

To add a kind, write a module with a function that recognises its path and one that reads it, and
add them to ``READERS``. Every command and function that takes a SOURCE then takes that kind too.
"""

import os
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from simreal_ros.common.errors import InputError
from simreal_ros.data import lerobot
from simreal_ros.data.bag import series as bag_series
from simreal_ros.data.bag.reader import is_bag
from simreal_ros.data.recording import AUTOMATIC, Recording, Selection
from simreal_ros.data.table import series as table_series

BAG, TABLE = "bag", "table"


class SourceReader(NamedTuple):
    """How one kind of SOURCE is recognised and read.

    Attributes:
        recognises: Whether a path, which exists, is of this kind. It should be quick.
        read: Reads the selected bodies and joints, or raises an InputError that names the cause.
            It imports any slow or optional library itself.
    """

    recognises: Callable[[Path], bool]
    read: Callable[[Path, Selection], Recording]


# The first that recognises a path reads it. Any folder passes for a bag, and any file for a table,
# so a new kind goes above those two.
READERS = {
    "lerobot": SourceReader(lerobot.is_dataset, lerobot.read_dataset),
    BAG: SourceReader(is_bag, bag_series.read_bag),
    TABLE: SourceReader(lambda path: True, table_series.read_table),
}


def kind_of(path: Path) -> str:
    """The key in ``READERS`` of the reader for a path. Raises an InputError if it is missing."""
    if not os.path.exists(path):
        raise InputError(f"{path} does not exist")
    return next(kind for kind, reader in READERS.items() if reader.recognises(path))


def read(path: Path, selection: Selection = AUTOMATIC) -> Recording:
    """Reads a SOURCE of any kind as time series.

    No task's conventions are applied, so a bag is one trial. The box task cuts its own runs into
    strikes in ``pushing.records.recordings``.

    Args:
        path: A table, a bag's folder or data file, or whatever else ``READERS`` recognises.
        selection: Which topics, frames or columns to read, where several could be meant.

    Returns:
        The bodies' poses and the joints' positions and commands, in SI units, with notes on what
        was assumed or left out.

    Raises:
        InputError: The path does not exist, cannot be read, or holds no poses and no joints.
    """
    return READERS[kind_of(path)].read(path, selection)
