"""Reads the text files that people save, whichever editor saved them."""

from pathlib import Path

import ftfy

from simreal_ros.errors import InputError


def read_bytes(path: Path, limit: int) -> bytes:
    """A file of at most ``limit`` bytes."""
    try:
        if path.stat().st_size > limit:
            raise InputError(f"{path} is larger than the limit of {limit / 2**20:g} MiB")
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
