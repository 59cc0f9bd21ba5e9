"""The libraries that rosdep cannot install, and the command that does."""

import os
import re
import shlex
import sys
import sysconfig
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path

from simreal_ros.common.errors import InputError
from simreal_ros.common.paths import share


def listed() -> dict[str, str]:
    """The libraries in ``requirements.txt``, each with its oldest usable version, or "" for any."""
    return dict(re.findall(r"^(\w+)(?:>=)?([\d.]*)", _file().read_text(), re.MULTILINE))


def lacking() -> list[str]:
    """The libraries that are missing or too old, as pip's requirement specifiers."""
    return [
        f"{name}>={oldest}" if oldest else name
        for name, oldest in listed().items()
        if not find_spec(name) or _is_older(name, oldest)
    ]


def command() -> str:
    """The shell command that installs the libraries for this very Python.

    It pins the installed NumPy, which a distribution's OpenCV needs. A distribution's own Python is
    left alone: the libraries go to the virtual environment that ``config/libraries.sh`` names.
    """
    numpy = [f"numpy=={version}"] if (version := _version("numpy")) else []
    install = ["-m", "pip", "install", "-r", str(_file()), *numpy]
    marker = Path(sysconfig.get_path("stdlib"), "EXTERNALLY-MANAGED")
    if sys.prefix != sys.base_prefix or not marker.exists():
        return shlex.join([sys.executable, *install])
    sourced = os.environ.get("SIMREAL_VENV")
    venv = sourced or ".simreal_venv"
    steps = [
        [sys.executable, "-m", "venv", "--system-site-packages", "--without-pip", venv],
        [f"{venv}/bin/python", *install],
    ]
    if not sourced:
        steps.append([".", f"{venv}/bin/activate"])
    return " && ".join(map(shlex.join, steps))


@contextmanager
def explained() -> Iterator[None]:
    """Turns the failed import of a listed library into an InputError that says what to run."""
    try:
        yield
    except ModuleNotFoundError as error:
        if (name := (error.name or "").partition(".")[0]) not in listed():
            raise
        raise InputError(f"the library {name} is not installed. Run: {command()}") from error


def _file() -> Path:
    return share() / "requirements.txt"


def _version(name: str) -> str:
    from importlib import metadata  # slow to import

    try:
        return metadata.version(name)
    except metadata.PackageNotFoundError:
        return ""


def _is_older(name: str, oldest: str) -> bool:
    found, needed = ([*map(int, re.findall(r"\d+", text))] for text in (_version(name), oldest))
    return bool(found) and found < needed
