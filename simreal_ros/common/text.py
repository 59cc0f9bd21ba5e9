"""Reads text files in whichever encoding an editor saved them, and formats percentages.

Each reader takes a ``limit`` in bytes, and raises InputError for a file that is larger, cannot be
read, or should be text and is not.
"""

import io
from collections.abc import Generator
from pathlib import Path

import ftfy

from simreal_ros.common.errors import InputError

_BLOCK = 2**20  # bytes that tell the encoding, and characters in the longest line


def check_size(path: Path, size: int, limit: int) -> None:
    """Raises InputError if the file's ``size`` is above the ``limit``, both in bytes."""
    if size > limit:
        raise InputError(f"{path} is larger than the limit of {limit / 2**20:g} MiB")


def read_bytes(path: Path, limit: int) -> bytes:
    """The contents of a file of at most ``limit`` bytes."""
    try:
        check_size(path, path.stat().st_size, limit)
        with path.open("rb") as file:
            return file.read(path.stat().st_size or limit)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error


def read_text(path: Path, limit: int) -> str:
    """The text of a file of at most ``limit`` bytes, in UTF-8, UTF-16 or Windows-1252."""
    text = ftfy.fix_encoding(ftfy.guess_bytes(read_bytes(path, limit))[0]).removeprefix("\ufeff")
    if "\0" in text:
        raise InputError(f"{path} is not a text file")
    return text


def read_lines(path: Path, limit: int) -> Generator[str, None, None]:
    """Yields the lines of a file, decoded as by ``read_text``, without holding them all."""
    try:
        check_size(path, path.stat().st_size, limit)
        with io.BufferedReader(io.FileIO(path), _BLOCK) as file:
            text = io.TextIOWrapper(file, ftfy.guess_bytes(file.peek())[1], errors="replace")
            size = 0
            while line := text.readline(_BLOCK):
                if "\0" in line or len(line) == _BLOCK:
                    raise InputError(f"{path} is not a text file")
                if (size := size + len(line)) > limit:  # a pipe has no size to ask for
                    check_size(path, size, limit)
                yield line if line.isascii() else ftfy.fix_encoding(line).removeprefix("\ufeff")
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    except UnicodeError as error:
        raise InputError(f"{path} is not a text file: {error}") from error


def percent(fraction: float) -> str:
    """A fraction in whole percents, with more digits where that would round up to 100%."""
    if not 0.99 < fraction < 1:
        return f"{fraction:.0%}"
    return f"{fraction:.1%}" if fraction < 0.999 else f"{min(fraction, 0.9999):.2%}"
