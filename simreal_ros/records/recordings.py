"""Reads any SOURCE as time series: a run's folder, a bag, or a table."""

import os
from pathlib import Path

from simreal_ros.errors import InputError
from simreal_ros.records import bag_reader, bag_series
from simreal_ros.records.bag_reader import BagReader
from simreal_ros.records.selection import AUTOMATIC, Selection
from simreal_ros.records.series import Recording
from simreal_ros.records.table import reader


def read(path: Path, selection: Selection = AUTOMATIC) -> Recording:
    if not os.path.exists(path):
        raise InputError(f"{path} does not exist")
    if bag_reader.is_bag(path):
        return bag_series.read(BagReader(path), selection)
    return reader.recording(path, selection)
