"""Finds files: those that users name, and the package's own under colcon, pip or a checkout."""

import os
from functools import cache
from pathlib import Path

from simreal_ros.common.errors import InputError

PACKAGE = "simreal_ros"


@cache
def share() -> Path:
    """The package's ROS share folder, which holds ``config/``, ``urdf/`` and ``launch/``."""
    package = Path(__file__).resolve().parents[1]
    installed = (prefix / "share" / PACKAGE for prefix in package.parents)
    for folder in (package.parent, *installed):
        if (folder / "config" / "rigs").is_dir():
            return folder
    raise InputError(f"the bundled rigs were not installed beside {package}: reinstall {PACKAGE}")


def bundled_rigs() -> dict[str, Path]:
    """The files of the rigs that come with the package, by name."""
    return {path.stem: path for path in sorted(share().glob("config/rigs/*.yaml"))}


def user_path(given: str | os.PathLike[str]) -> Path:
    """Expands ``~`` as a shell does: a ``~name`` that is nobody's home is an ordinary name."""
    return Path(os.path.expanduser(given))


def resolve(reference: str, relative_to: Path) -> Path:
    """The file that a path, a ``file://`` or a ``package://NAME/...`` address stands for.

    A relative path starts in the folder ``relative_to``. Raises InputError for an unknown package.
    """
    if not reference.startswith("package://"):
        return relative_to / user_path(reference.removeprefix("file://"))
    package, _, rest = reference.removeprefix("package://").partition("/")
    if package == PACKAGE:
        return share() / rest
    for prefix in filter(None, os.environ.get("AMENT_PREFIX_PATH", "").split(os.pathsep)):
        if (folder := Path(prefix, "share", package)).is_dir():
            return folder / rest
    raise InputError(f"{reference}: no ROS package '{package}' is found. Source its workspace")
