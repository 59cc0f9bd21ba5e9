"""Reads a LeRobot dataset, of version 2 or 3, as a ``Recording`` with a trial for each episode.

Both versions keep their frames in parquet files under ``data/``, and the names of each vector's
parts in ``meta/info.json``. A frame's state is read before its action is sent, so the action holds
from that frame's time until the next. ``lerobot_units`` finds the units, which are not stored.
"""

import json
import os
import re
import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from simreal_ros.common import requirements
from simreal_ros.common.arrays import Floats
from simreal_ros.common.errors import InputError, listed
from simreal_ros.common.text import read_text
from simreal_ros.data import lerobot_units
from simreal_ros.data.checks import checked
from simreal_ros.data.recording import Interface, JointSeries, Recording, Selection, Signal, Trial

_INFO = Path("meta", "info.json")
_LARGEST_INFO = 2**22  # bytes
_MOST_NUMBERS = 50_000_000  # in the states and actions together
_FEATURES = {"position": "observation.state", "command": "action"}
_EPISODE, _TIME = "episode_index", "timestamp"
_POSITION = re.compile(r"\.(pos|position|q)$")
_NO_POSITION = re.compile(r"\.(vel|velocity|dq|torque|tau|effort|current|load|kp|kd)$")
_SIX_MOTORS = ("shoulder_pan", "shoulder_lift", "elbow_flex", "wrist_flex", "wrist_roll", "gripper")
_JUMP, _AT_REST = 0.1, 0.01  # rad: from a state to its action, and to the next state


class _Frames(NamedTuple):
    """A dataset's rows, in the order of their episodes and times."""

    episodes: Floats
    times: Floats
    states: Floats
    actions: Floats


def is_dataset(path: Path) -> bool:
    """Whether a path is a dataset's folder, its ``info.json``, or parquet that may be its data."""
    if path.is_dir():
        return (path / _INFO).is_file() or any(path.glob("data/chunk-*/*.parquet"))
    return path.suffix == ".parquet" or path.absolute().parts[-2:] == _INFO.parts


def read_dataset(path: Path, selection: Selection) -> Recording:
    """Reads the joints of a whole dataset, or of one of its parquet files.

    ``selection.columns`` may name the features that hold the ``position`` and the ``command``.
    A unit may follow either, as in ``observation.state (deg)``.

    Raises:
        InputError: A file is missing or damaged, or the data does not show its units.
    """
    root = _root(path)
    info = _info(root)
    state, action, unit = _chosen_features(info, selection, root)
    files = [path] if path.suffix == ".parquet" and path.is_file() else _data_files(root)
    frames, notes = _frames(root, files, state, action), list[str]()
    total = info.get("total_frames")
    if files != [path] and isinstance(total, int) and total != len(frames.times):
        notes.append(f"{_INFO} counts {total} frames, but the data files hold {len(frames.times)}")
    state_names, action_names = _vector_names(info, frames, state, action, selection, notes)
    states, actions = (
        _positions(state_names, frames.states),
        _positions(action_names, frames.actions),
    )
    if others := [name for name in state_names if _NO_POSITION.search(name)]:
        notes.append(f"left out, since they are not positions: {listed(others)}")
    dataset = lerobot_units.RawJoints(
        states, actions, frames.episodes, state_names, str(info.get("robot_type") or ""), state
    )
    conversions = lerobot_units.conversions(dataset, unit, selection.joints, notes)
    interface = Interface.POSITION if any(map(_POSITION.search, action_names)) else None
    trials = []
    for rows in np.split(
        np.arange(len(frames.times)), np.flatnonzero(np.diff(frames.episodes)) + 1
    ):
        trial = Trial(int(frames.episodes[rows[0]]))
        times = _on_frames(frames.times[rows], info.get("fps"))
        for name, conversion in conversions.items():
            position, command = Signal(times, conversion.of_states(states[name][rows])), None
            if name in actions:
                command = _command(position, conversion.of_actions(actions[name][rows]))
            trial.joints[name] = JointSeries(
                position, command, {}, interface, conversion.scale != 1 or bool(unit)
            )
        trials.append(trial)
    hint = (
        f"The dataset's '{action}' has {listed(action_names) or 'nothing'}. If another feature has "
        f"the joints' targets, name it with --column command=FEATURE: {listed(_vectors(info))}"
    )
    return checked(Recording(trials, notes, hint=hint))


def _root(path: Path) -> Path:
    """The dataset's folder. Links are not followed, since Hugging Face's cache is made of them."""
    path = Path(os.path.abspath(path))
    for folder in (path, *path.parents[:3]):
        if (folder / _INFO).is_file():
            return folder
    raise InputError(
        f"{path} is read as a LeRobot dataset, but there is no {_INFO} to name its joints: copy "
        "the dataset's meta folder too. Save any other parquet table as CSV"
    )


def _info(root: Path) -> dict[str, Any]:
    try:
        info = json.loads(read_text(root / _INFO, _LARGEST_INFO))
    except (json.JSONDecodeError, RecursionError) as error:
        raise InputError(f"{root / _INFO} is not JSON: {error}") from error
    version = info.get("codebase_version") if isinstance(info, dict) else None
    if not re.match(r"v?[23]\.", str(version)):
        raise InputError(
            f"{root / _INFO} has the codebase_version {version}, and only LeRobot's versions 2 "
            "and 3 are read"
        )
    features = info.get("features")
    if not (isinstance(features, dict) and all(isinstance(f, dict) for f in features.values())):
        raise InputError(f"{root / _INFO} does not describe its 'features'")
    return dict(info)


def _vectors(info: dict[str, Any]) -> list[str]:
    """The features that could hold joints."""
    features = info["features"].items()
    return [key for key, one in features if "float" in str(one.get("dtype")) and key != _TIME]


def _chosen_features(
    info: dict[str, Any], selection: Selection, root: Path
) -> tuple[str, str, str]:
    """The feature of the positions, that of the commands if any, and the unit if one is given."""
    chosen, units = dict(_FEATURES), set[str]()
    for role, given in selection.columns.items():
        if role not in chosen:
            raise InputError(
                f"of a LeRobot dataset, --column names position or command, not {role}"
            )
        chosen[role], _, unit = (part.strip(" )") for part in given.partition("("))
        units |= {unit} - {""}
    if len(units) > 1 or not units <= set(lerobot_units.UNITS):
        known = listed(lerobot_units.UNITS)
        raise InputError(f"--column gives the unit {listed(sorted(units))}. Give one of: {known}")
    for role in ("position", *selection.columns):
        if chosen[role] not in info["features"]:
            raise InputError(
                f"{root} has no feature '{chosen[role]}'. Name the one with the joints' {role}s, "
                f"as --column {role}=FEATURE. It has: {listed(_vectors(info))}"
            )
    action = chosen["command"] if chosen["command"] in info["features"] else ""
    return chosen["position"], action, min(units, default="")


def _data_files(root: Path) -> list[Path]:
    files = sorted(root.glob("data/**/[!.]*.parquet"))
    if not files:
        raise InputError(f"{root} has no parquet files under data/: download that folder too")
    return files


@contextmanager
def _reading(root: Path, file: Path) -> Iterator[None]:
    """Turns pyarrow's errors into one that names the file, and the likely cause."""
    import pyarrow

    try:
        yield
    except (pyarrow.ArrowException, OSError) as error:
        if os.access(file, os.R_OK) and file.is_file():
            with file.open("rb") as opened:
                if opened.read(40).startswith(b"version https://git-lfs"):
                    pull = shlex.join(["git", "-C", str(root), "lfs", "pull", "--include=data"])
                    raise InputError(
                        f"{file} is a Git LFS pointer, not the data. Run: {pull}"
                    ) from error
        raise InputError(
            f"cannot read {file}, whose download or recording may have been cut short: {error}"
        ) from error


def _frames(root: Path, files: list[Path], state: str, action: str) -> _Frames:
    try:
        import pyarrow.parquet
    except ImportError as error:  # it is missing, or does not suit the NumPy
        raise InputError(
            f"datasets need pyarrow ({error}). Run: {requirements.command()}"
        ) from error

    columns, parts, count = [_EPISODE, _TIME, state, *filter(None, [action])], [], 0
    for file in files:
        with _reading(root, file), pyarrow.parquet.ParquetFile(file) as opened:
            if lacking := [key for key in columns if key not in opened.schema_arrow.names]:
                raise InputError(f"{file} has no column '{lacking[0]}'")
            # Images may be stored in the same file, and are never loaded.
            for batch in opened.iter_batches(columns=list(dict.fromkeys(columns))):
                parts.append([_matrix(batch[key], f"'{key}' in {file}") for key in columns])
                if (count := count + sum(one.size for one in parts[-1][2:])) > _MOST_NUMBERS:
                    raise InputError(
                        f"{root} holds over {_MOST_NUMBERS:,} states and actions, which is the "
                        "limit. Give some of its parquet files instead"
                    )
    if not parts:
        raise InputError(f"{root} holds no frames")
    if len({tuple(one.shape[1] for one in part) for part in parts}) > 1:
        raise InputError(f"the files of {root} do not all have the same number of joints")
    episodes, times, states, *actions = map(np.concatenate, zip(*parts, strict=True))
    if not (np.isfinite(episodes).all() and np.isfinite(times).all()):
        raise InputError(f"some frames of {root} have no '{_EPISODE}' or no '{_TIME}'")
    order = np.lexsort((times[:, 0], episodes[:, 0]))
    episodes, times = episodes[order, 0], times[order, 0]
    if len(again := np.flatnonzero((np.diff(episodes) == 0) & (np.diff(times) == 0))):
        raise InputError(
            f"episode {episodes[again[0]]:g} of {root} has two frames at {times[again[0]]:g} s. "
            "If data/ holds a copy of a file, or the files of two versions, move those away"
        )
    return _Frames(episodes, times, states[order], (actions or [states[:, :0]])[0][order])


def _matrix(column: Any, what: str) -> Floats:
    """A column of numbers, or of lists of them, with a row for each frame. A null becomes NaN."""
    present = column.drop_null()
    widths = {1}
    if hasattr(present, "flatten") and hasattr(present, "value_lengths"):
        widths, present = set(present.value_lengths().unique().to_pylist()), present.flatten()
    values = present.to_numpy(zero_copy_only=False)
    if len(widths) != 1 or values.dtype.kind not in "fiu":
        raise InputError(f"{what} must hold the same count of numbers in each frame")
    matrix = np.full((len(column), min(widths)), np.nan)
    valid = column.is_valid().to_numpy(zero_copy_only=False)
    matrix[valid] = values.reshape(int(valid.sum()), min(widths))
    return matrix


def _stated_names(feature: dict[str, Any], count: int) -> list[str]:
    """The names of a vector's parts: a list, perhaps within a list or a dict. Else none."""
    names = feature.get("names")
    if isinstance(names, dict):
        indexed = all(isinstance(index, int) for index in names.values())
        names = sorted(names, key=names.__getitem__) if indexed else list(names.values())
    if not isinstance(names, list):
        return []
    flat = [str(name) for one in names for name in (one if isinstance(one, list) else [one])]
    return flat if len(flat) == len(set(flat)) == count else []


def _vector_names(
    info: dict[str, Any],
    frames: _Frames,
    state: str,
    action: str,
    selection: Selection,
    notes: list[str],
) -> tuple[list[str], list[str]]:
    """The names in the state and in the action. One without any takes the other's, if as long."""
    count, commands = frames.states.shape[1], frames.actions.shape[1]
    states = _stated_names(info["features"][state], count)
    actions = _stated_names(info["features"].get(action, {}), commands)
    if not states and commands == count:
        states = actions
    if not states:
        states = [f"motor_{index}" for index in range(count)]
        if count == 6 and re.match(r"so[-_]?(10[01]|follower)|koch", str(info.get("robot_type"))):
            states = list(_SIX_MOTORS)
        if count == len(selection.joints) and set(states) != set(selection.joints):
            states = list(selection.joints)
        notes.append(f"the dataset names no joints, so they are taken to be: {listed(states, 40)}")
    if not actions:
        actions = states if commands == count else [f"action_{k}" for k in range(commands)]
    return states, actions


def _positions(names: list[str], matrix: Floats) -> dict[str, Floats]:
    """The columns that hold positions, by their joints' names."""
    return {
        _POSITION.sub("", name).removeprefix(lerobot_units.OLD_PREFIX): column
        for name, column in zip(names, matrix.T, strict=True)
        if not _NO_POSITION.search(name)
    }


def _on_frames(times: Floats, fps: object) -> Floats:
    """Times that count frames, without the rounding of their 32 bits. Others stay as they are."""
    if not (isinstance(fps, int | float) and 0 < fps < 1e6):
        return times
    exact = np.round(times * fps) / fps
    return exact if np.allclose(exact, times, rtol=1e-6, atol=1e-7) else times


def _command(position: Signal, actions: Floats) -> Signal:
    """The actions. A joint that rests far from its first one was told to stay there until then."""
    times, states = position
    if len(times) > 1 and abs(actions[0] - states[0]) > _JUMP and np.ptp(states[:2]) < _AT_REST:
        return Signal(np.r_[2 * times[0] - times[1], times], np.r_[states[0], actions])
    return Signal(times, actions)
