"""Reads the text files that people save, whichever editor saved them."""

import codecs
from pathlib import Path

from simreal_ros.errors import InputError

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),  # begins with UTF-16's mark, so it goes first
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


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
    """The text of a file of at most ``limit`` bytes, in UTF-8, -16, -32 or Windows-1252."""
    data = read_bytes(path, limit)
    encoding = next((name for mark, name in _MARKS if data.startswith(mark)), "utf-8-sig")
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError:
        text = data.decode("cp1252", errors="replace")
    if "\0" in text:
        raise InputError(f"{path} is not a text file")
    return text
