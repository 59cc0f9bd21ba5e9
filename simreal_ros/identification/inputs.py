"""Opens a model in its engine, and a recording as trials of that model."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from simreal_ros.config.resources import user_path
from simreal_ros.config.rig import Rig
from simreal_ros.errors import InputError
from simreal_ros.identification.model import Model
from simreal_ros.identification.replay import episodes
from simreal_ros.identification.replay.episodes import Trials
from simreal_ros.measurement import source
from simreal_ros.records import bag_reader, recordings, run_parts
from simreal_ros.records.selection import Selection
from simreal_ros.sim.gazebo import engine as gazebo
from simreal_ros.sim.models import files

ENGINES = ("mujoco", "gazebo")
File = str | os.PathLike[str]


class Inputs(NamedTuple):
    model: Model
    trials: Trials
    notes: list[str]


def read(
    model: File, recorded: File, engine: str | None, match: Mapping[str, str], selection: Selection
) -> Inputs:
    for given in (one for one in (model, recorded) if not isinstance(one, str | os.PathLike)):
        raise InputError(f"{given!r:.80} is not the path of a file")
    opened, path = open_model(user_path(model), engine), user_path(recorded)
    recording = recordings.read(path, selection)
    trials = episodes.prepare(recording, opened, match, _rig_of(path, selection))
    return Inputs(opened, trials, list(dict.fromkeys([*opened.notes, *recording.notes])))


def several(given: str | Sequence[str]) -> tuple[str, ...]:
    return (given,) if isinstance(given, str) else tuple(given)


def open_model(path: Path, engine: str | None = None) -> Model:
    """A URDF runs in Gazebo where that is installed, unless it has settings for MuJoCo."""
    kind = files.format_of(path)
    possible = {files.MJCF: ENGINES[:1], files.SDF: ENGINES[1:], files.URDF: ENGINES}[kind]
    if engine and engine not in possible:
        raise InputError(f"{path} runs in {' or '.join(possible)}, not in {engine}")
    if not engine and kind == files.URDF and b"<mujoco" not in path.read_bytes():
        engine = "gazebo" if gazebo.installed() else "mujoco"
    if (engine or possible[0]) == "mujoco":
        from simreal_ros.identification.mujoco.model import MujocoModel  # slow to import

        return MujocoModel(path)
    from simreal_ros.identification.gazebo.model import GazeboModel

    return GazeboModel(path)


def _rig_of(path: Path, selection: Selection) -> Rig | None:
    """None unless it is a run of this package's, with its box."""
    if not bag_reader.is_bag(path):
        return None
    channels = (channel for bag in run_parts.bags(path) for channel in bag.channels())
    roles = {channel.topic.rpartition("/")[2] for channel in channels}
    info = source.read(path, None, selection).info if {"run", "push"} <= roles else None
    return info.rig if info else None
