"""Reads trials for ``gate``, ``compare`` and ``report``, which take those of any task.

The box task is imported only where a SOURCE may be its own, so that a table of plain results is
judged without it.
"""

from pathlib import Path
from typing import TYPE_CHECKING

from simreal_ros.data.recording import Selection
from simreal_ros.data.table.results import ResultTable
from simreal_ros.evaluation import result_tables

if TYPE_CHECKING:
    from simreal_ros.pushing.measurement.source import Source
    from simreal_ros.pushing.rig import Rig


def load_rig(name: str | None) -> "Rig | None":
    """The rig that ``--rig`` names, if it was given."""
    if not name:
        return None
    from simreal_ros.pushing.rig import Rig

    return Rig.load(name)


def read(path: Path, rig: "Rig | None", selection: Selection) -> "ResultTable | Source":
    """A SOURCE's trials: a table that its own results judge, or else the box task's pushes."""
    if table := result_tables.read_if_plain(path, selection):
        return table
    from simreal_ros.pushing.measurement import source

    return source.read_trials(path, rig, selection)
