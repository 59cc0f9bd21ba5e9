"""Opens a model in its engine, and a recording as trials of that model."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from simreal_ros.common.errors import InputError
from simreal_ros.common.paths import user_path
from simreal_ros.data import run_parts, sources
from simreal_ros.data.bag import reader
from simreal_ros.data.recording import Selection
from simreal_ros.engines.catalog import open_model
from simreal_ros.engines.simulator import Simulator
from simreal_ros.pushing.measurement import source
from simreal_ros.pushing.rig import Rig
from simreal_ros.sysid import episodes
from simreal_ros.sysid.episodes import Trials

File = str | os.PathLike[str]


class Problem(NamedTuple):
    model: Simulator
    trials: Trials
    notes: list[str]


def read(
    model: File, recorded: File, engine: str | None, match: Mapping[str, str], selection: Selection
) -> Problem:
    for given in (one for one in (model, recorded) if not isinstance(one, str | os.PathLike)):
        raise InputError(f"{given!r:.80} is not the path of a file")
    opened, path = open_model(user_path(model), engine), user_path(recorded)
    recording = sources.read(path, selection)
    trials = episodes.prepare(recording, opened, match, _rig_of(path, selection))
    return Problem(opened, trials, list(dict.fromkeys([*opened.notes, *recording.notes])))


def several(given: str | Sequence[str]) -> tuple[str, ...]:
    return (given,) if isinstance(given, str) else tuple(given)


def _rig_of(path: Path, selection: Selection) -> Rig | None:
    """None unless it is a run of this package's, with its box."""
    if not reader.is_bag(path):
        return None
    channels = (channel for bag in run_parts.bags(path) for channel in bag.channels())
    roles = {channel.topic.rpartition("/")[2] for channel in channels}
    info = source.read(path, None, selection).info if {"run", "push"} <= roles else None
    return info.rig if info else None
