"""A folder for each thread, in which it tries edited copies of models."""

import shutil
import tempfile
import threading
import weakref
from pathlib import Path

_local = threading.local()


class _Folder:
    def __init__(self) -> None:
        self.path = Path(tempfile.mkdtemp(prefix="simreal-"))
        weakref.finalize(self, shutil.rmtree, self.path, ignore_errors=True)


def folder(name: str) -> Path:
    """It keeps its path, by which MuJoCo remembers the meshes that it has processed."""
    if not hasattr(_local, "folder"):
        _local.folder = _Folder()
    return Path(_local.folder.path, name)
