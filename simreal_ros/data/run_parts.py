"""Finds the bags of a run that was resumed: one for each time that it was started."""

from pathlib import Path

from simreal_ros.data.bag import reader
from simreal_ros.data.bag.reader import BagReader
from simreal_ros.data.run_folder import RunFolder


def folder_of(path: Path) -> RunFolder:
    """The folder of the whole run, from that, a part's folder, a bag or its metadata.yaml."""
    path = path.parent if path.name == reader.METADATA else path
    if not RunFolder(path).bag.is_dir() and path.resolve().name == RunFolder(path).bag.name:
        path = path.resolve().parent
    return RunFolder(path).run


def bags(path: Path) -> list[BagReader]:
    """Any name for any part stands for the whole run. A later part needs a push to count."""
    first, *later = folder_of(path).parts
    if not later:
        return [BagReader(path)]
    opened = [BagReader(part.bag) for part in later if any(part.bag.iterdir())]
    return [BagReader(first.bag), *filter(has_pushes, opened)]


def has_pushes(bag: BagReader) -> bool:
    return any(channel.topic.endswith("/push") for channel in bag.channels())
