"""Reads any SOURCE as time series: a run's folder, a bag, or a table."""

from pathlib import Path

import numpy as np

from simreal_ros.errors import InputError
from simreal_ros.records import bag_reader, bag_series, tables
from simreal_ros.records.bag_reader import BagReader
from simreal_ros.records.selection import AUTOMATIC, Selection
from simreal_ros.records.series import UNNAMED, Poses, Recording, Trial


def read(path: Path, selection: Selection = AUTOMATIC) -> Recording:
    if not path.exists():
        raise InputError(f"{path} does not exist")
    if bag_reader.is_bag(path):
        return bag_series.read(BagReader(path), selection)
    slides = {trial: np.array(frames) for trial, frames in tables.read(path).slides.items()}
    return Recording(
        [Trial(n, {UNNAMED: Poses(rows[:, 0] * 1e-9, rows[:, 1:])}) for n, rows in slides.items()]
    )
