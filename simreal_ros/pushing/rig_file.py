"""Finds and reads rig files, and keeps their relative paths right when they are copied."""

import copy
import os
from collections.abc import Iterable
from pathlib import Path

from simreal_ros.common import documents, paths
from simreal_ros.common.documents import Document
from simreal_ros.common.errors import InputError
from simreal_ros.common.paths import user_path
from simreal_ros.common.text import read_text
from simreal_ros.robot.config import JOGGED

# The first line of a rig from a jogged pose. In one that has no `aligned_on`, nothing else tells.
JOGGED_HEADER = "# Aligned by `simreal align`, from a jogged pose. Units are SI.\n"

_ANCHORED = ("/", "~", "package://")
_PATHS = (
    ("arm", "urdf"),
    ("arm", "actuator"),
    ("camera", "info"),
    ("hardware", "lerobot"),
    ("scene", "floor"),
)


def bundled() -> dict[str, Path]:
    """The files of the rigs that come with the package, by name."""
    return paths.bundled_rigs()


def locate(rig: str | os.PathLike[str]) -> Path:
    """The file of a bundled rig's name, or of a path."""
    if isinstance(rig, str) and (file := bundled().get(rig)):
        return file
    if not isinstance(rig, str | os.PathLike):
        raise InputError(f"a rig is given by its name or its file, not as {rig!r:.80}")
    path = user_path(rig)
    if not os.path.isfile(path):
        raise InputError(f"the rig '{rig}' is neither a file nor one of: {', '.join(bundled())}")
    return path


def read(rig: str | os.PathLike[str], overrides: Iterable[str]) -> tuple[Path, Document]:
    """A rig file's path, and its contents after the overrides, not yet checked."""
    path = locate(rig)
    text = read_text(path, documents.MAX_BYTES)
    document = documents.parse(text, str(path))
    hardware = document.get("hardware") or {}
    if text.startswith(JOGGED_HEADER.strip()) and isinstance(hardware, dict):
        document["hardware"] = hardware | {"aligned_on": hardware.get("aligned_on", JOGGED)}
    return path, documents.override(document, overrides)


def relocated(document: Document, old_folder: Path, new_folder: Path) -> Document:
    """A copy of a rig's contents, whose relative paths lead to the same files from a new folder."""
    document = copy.deepcopy(document)
    for part, key in _PATHS:
        name = document.get(part, {}).get(key)
        if not isinstance(name, str) or name.removeprefix("file://").startswith(_ANCHORED):
            continue
        file = paths.resolve(name, old_folder)
        if key != "lerobot" or file.is_file():  # that key may hold an id instead
            file = file.parent.resolve() / file.name
            document[part][key] = os.path.relpath(file, new_folder.resolve())
    return document
