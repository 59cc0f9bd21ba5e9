"""Folders for the files that a launcher and its nodes share."""

import atexit
import shutil
import tempfile
from pathlib import Path


def folder() -> Path:
    """A new one, which is removed when this process ends."""
    path = tempfile.mkdtemp(prefix="simreal-")
    atexit.register(shutil.rmtree, path, ignore_errors=True)
    return Path(path)
