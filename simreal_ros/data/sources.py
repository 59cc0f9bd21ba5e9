"""Reads any SOURCE as time series: a run's folder, a bag, or a table."""

import os
from pathlib import Path

from simreal_ros.common.errors import InputError
from simreal_ros.data import run_parts
from simreal_ros.data.bag import series
from simreal_ros.data.bag.reader import is_bag
from simreal_ros.data.recording import AUTOMATIC, Recording, Selection
from simreal_ros.data.table import reader


def read(path: Path, selection: Selection = AUTOMATIC) -> Recording:
    if not os.path.exists(path):
        raise InputError(f"{path} does not exist")
    if is_bag(path):
        bags = run_parts.bags(path)
        if len(bags) > 1:  # the first part may have ended before anything moved
            bags = list(filter(run_parts.has_pushes, bags))
        first, *later = (series.read(bag, selection) for bag in bags)
        for part in later:
            first.trials += part.trials
            first.notes += [note for note in part.notes if note not in first.notes]
        return first
    return reader.recording(path, selection)
