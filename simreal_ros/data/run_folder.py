"""The folder that a run leaves its files in, and the safe writing of any output file."""

import fcntl
import glob
import itertools
import os
import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from simreal_ros.common.errors import InputError
from simreal_ros.common.paths import user_path

BAG_METADATA = "metadata.yaml"
_LONGEST_NAMESPACE = 200  # characters, within the 255 of a name
_PART = re.compile(r"part_([1-9][0-9]*)")


@dataclass(frozen=True)
class RunFolder:
    """The paths in a run's folder, which need not exist yet.

    Each time that a run is resumed, it records into a new folder within its own: a part. The
    calibration, plot, policy and report are then those of the latest part that made a trial.
    """

    path: Path

    @property
    def bag(self) -> Path:
        """The folder of this part's bag."""
        return self.path / "bag"

    @property
    def is_recorded(self) -> bool:
        """Whether this part's bag has a file. It has none if the run was killed as it began."""
        return any(self.bag.glob("*"))

    @property
    def calibration(self) -> Path:
        """The file of the latest calibration."""
        return self._latest / "calibration.yaml"

    @property
    def plot(self) -> Path:
        """The file of the latest plot."""
        return self._latest / "run.png"

    @property
    def policy(self) -> Path:
        """The file of the latest saved policy."""
        return self._latest / "policy.yaml"

    @property
    def report(self) -> Path:
        """The file of the latest HTML report."""
        return self._latest / "report.html"

    @property
    def reports(self) -> list[Path]:
        """Where this part's report goes: to the top of the run, and to each part that has one."""
        top, *later = (part.path / self.report.name for part in self.run.parts)
        return list(dict.fromkeys([self.report, top, *filter(os.path.exists, later)]))

    @property
    def run(self) -> "RunFolder":
        """The folder of the whole run: this one, unless it is a later part."""
        path = Path(os.path.realpath(self.path))
        above = RunFolder(path.parent)
        return above if _PART.fullmatch(path.name) and os.path.isdir(above.bag) else self

    @property
    def parts(self) -> list["RunFolder"]:
        """This folder, and its later parts in order."""
        return [self, *map(self._part, self._numbers())]

    @property
    def next_part(self) -> "RunFolder":
        """The folder that the run records into if it is resumed."""
        return self._part(max(self._numbers(), default=1) + 1)

    @property
    def _latest(self) -> Path:
        later = (part.path for part in self.parts[:0:-1] if os.path.exists(part.calibration))
        return next(later, self.path)

    def _part(self, number: int) -> "RunFolder":
        return RunFolder(self.path / f"part_{number}")

    def _numbers(self) -> list[int]:
        names = map(os.path.dirname, glob.glob("part_*/bag", root_dir=self.path))
        return sorted(int(match[1]) for name in names if (match := _PART.fullmatch(name)))

    def lock(self) -> ExitStack:
        """Marks the whole run as going on, until the result is closed or this process ends."""
        held, path = ExitStack(), self.run.path
        try:
            held.callback(os.close, descriptor := os.open(path, os.O_RDONLY))
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError as error:
            held.close()
            raise InputError(f"the run in {path} is still going on: stop it first") from error
        except OSError:  # some network file systems cannot lock a folder, and a run may do without
            pass
        return held

    @classmethod
    def holding(cls, path: Path) -> "RunFolder":
        """The folder of the whole run, given that, a part's folder, a bag or its metadata.yaml."""
        path = path.parent if path.name == BAG_METADATA else path
        if not cls(path).bag.is_dir() and path.resolve().name == cls(path).bag.name:
            path = path.resolve().parent
        return cls(path).run

    @classmethod
    def choose(
        cls, out: str | os.PathLike[str] | None, namespace: str = "", prefix: str = ""
    ) -> "RunFolder":
        """The folder for a new run: ``out``, if unused, or a ``dated`` one. It is not created."""
        if out:
            folder = cls(user_path(out).absolute())
            folder.check_unused()
            return folder
        return cls(dated(prefix, namespace))

    def check_unused(self) -> None:
        """Raises an InputError if any file of a run is there already."""
        bags = (part.bag for part in self.parts)
        for file in (*bags, self.calibration, self.plot, self.policy, self.report):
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
    """Whether anything is at ``path``. Raises an InputError for a name that no file can have."""
    try:
        path.lstat()
    except FileNotFoundError:
        return False
    except OSError as error:
        raise InputError(f"cannot create {path}: {error.strerror}") from error
    return True


def dated(prefix: str = "", namespace: str = "") -> Path:
    """An unused path under ``runs/``, named by the date, the time and the robot's ROS namespace.

    The parts of a namespace are joined by a hyphen, which none of them can hold.
    """
    robot = "-".join(re.findall(r"\w+", namespace, re.ASCII))[-_LONGEST_NAMESPACE:]
    name = f"{prefix}{datetime.now():%Y-%m-%d_%H-%M-%S}_{robot}"
    return unused(Path("runs", name if robot else name[:-1]).absolute())


def unused(path: Path) -> Path:
    """``path`` if nothing is there, or else the same with the first number that is free."""
    numbered = (path.with_stem(f"{path.stem}_{n}") for n in itertools.count(2))
    return next(name for name in itertools.chain([path], numbered) if not os.path.lexists(name))


def write_file(path: Path, content: bytes | Iterable[bytes]) -> None:
    """Writes a file atomically, and makes its folder if need be. A failure is an InputError."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        replace_file(path, content)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from error


def write_all(files: Mapping[Path, bytes | Path]) -> None:
    """Writes all of some new files or none, each from its content or as a copy of another file.

    The first is written last, so that even a killed process never leaves it without the others.

    Raises:
        InputError: One of them exists already, or cannot be written.
    """
    if taken := next(filter(is_taken, files), None):
        raise InputError(f"{taken} already exists, and is not overwritten: choose another folder")
    new = {folder for path in files for folder in path.parents if not os.path.lexists(folder)}
    with ExitStack() as undo:
        for folder in sorted(new):
            undo.callback(_remove, folder.rmdir)
        for path, content in reversed(list(files.items())):
            undo.callback(_remove, path.unlink)
            write_file(path, content if isinstance(content, bytes) else content.read_bytes())
        undo.pop_all()


def _remove(remove: Callable[[], None]) -> None:
    with suppress(OSError):
        remove()


def replace_file(path: Path, content: bytes | Iterable[bytes]) -> None:
    """Writes a file atomically: a reader, or a crash, finds all of the old one or of the new."""
    draft = path.with_name(f".{path.name[:50]}.{os.getpid()}")  # a name has 255 bytes at most
    try:
        with draft.open("wb") as file:
            file.writelines([content] if isinstance(content, bytes) else content)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
