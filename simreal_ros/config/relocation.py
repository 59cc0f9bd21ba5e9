"""Keeps a rig's relative paths right when its file is written into another folder."""

import copy
import os
from pathlib import Path

from simreal_ros.config import resources
from simreal_ros.config.documents import Document

_ANCHORED = ("/", "~", "package://")
_PATHS = (
    ("arm", "urdf"),
    ("arm", "actuator"),
    ("camera", "info"),
    ("hardware", "lerobot"),
    ("scene", "floor"),
)


def relocated(document: Document, old_folder: Path, new_folder: Path) -> Document:
    document = copy.deepcopy(document)
    for section, key in _PATHS:
        name = document.get(section, {}).get(key)
        if not isinstance(name, str) or name.removeprefix("file://").startswith(_ANCHORED):
            continue
        file = resources.resolve(name, old_folder)
        if key != "lerobot" or file.is_file():  # that key may hold an id instead
            file = file.parent.resolve() / file.name
            document[section][key] = os.path.relpath(file, new_folder.resolve())
    return document
