"""The folder that a run leaves its files in."""

import itertools
import os
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from simreal_ros.config.resources import user_path
from simreal_ros.errors import InputError


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @property
    def bag(self) -> Path:
        return self.path / "bag"

    @property
    def calibration(self) -> Path:
        return self.path / "calibration.yaml"

    @property
    def plot(self) -> Path:
        return self.path / "run.png"

    @property
    def policy(self) -> Path:
        return self.path / "policy.yaml"

    @property
    def report(self) -> Path:
        return self.path / "report.html"

    @classmethod
    def choose(cls, out: str | os.PathLike[str] | None) -> "RunFolder":
        """``out`` if no run is there, or else a new name under ``runs/``. Creates nothing."""
        if out:
            folder = cls(user_path(out).absolute())
            folder.check_unused()
            return folder
        return cls(dated())

    def check_unused(self) -> None:
        for file in (self.bag, self.calibration, self.plot, self.policy, self.report):
            if is_taken(file):
                raise InputError(
                    f"{file} already exists, and a run is never overwritten: choose another folder"
                )

    def claim(self) -> None:
        """Creates the folder. Of two runs that race for it, only one succeeds."""
        self.check_unused()
        try:
            self.bag.mkdir(parents=True)
        except OSError as error:
            raise InputError(f"cannot create {self.bag}: {error.strerror}") from error


def is_taken(path: Path) -> bool:
    """Refuses a name that no file can have, before any work is done for it."""
    try:
        path.lstat()
    except FileNotFoundError:
        return False
    except OSError as error:
        raise InputError(f"cannot create {path}: {error.strerror}") from error
    return True


def dated(prefix: str = "") -> Path:
    """A new name under ``runs/``."""
    return unused(Path("runs", f"{prefix}{datetime.now():%Y-%m-%d_%H-%M-%S}").absolute())


def unused(path: Path) -> Path:
    """``path``, or else the same with the first number that is free."""
    numbered = (path.with_stem(f"{path.stem}_{n}") for n in itertools.count(2))
    return next(name for name in itertools.chain([path], numbered) if not os.path.lexists(name))


def write_file(path: Path, content: bytes | Iterable[bytes]) -> None:
    """``replace_file``, with the folder made if need be, and with an error for users."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        replace_file(path, content)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from error


def replace_file(path: Path, content: bytes | Iterable[bytes]) -> None:
    """Writes ``path`` so that a reader, or a crash, finds all of the old file or all of the new."""
    draft = path.with_name(f".{path.name[:50]}.{os.getpid()}")  # a name has 255 bytes at most
    try:
        with draft.open("wb") as file:
            file.writelines([content] if isinstance(content, bytes) else content)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
