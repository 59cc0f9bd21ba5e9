"""The errors that users are meant to read, each with the exit status it causes."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager


class SimrealError(Exception):
    """Something failed, and the message says what."""

    exit_status = 1


class InputError(SimrealError, ValueError):
    """A file, an argument, a message or the set-up is wrong."""

    exit_status = 2


class NotEnoughEvidence(SimrealError):
    """The input is well formed, but holds too little to answer."""

    exit_status = 3


def listed(items: Sequence[object], most: int = 10) -> str:
    """The first few of ``items``, for a message."""
    return ", ".join(map(str, items[:most])) + (", ..." if len(items) > most else "")


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Around the import of a library that only one of the package's extras installs."""
    try:
        yield
    except ImportError as error:
        cure = f"run `pip install '.[{extra}]'` in the checkout"
        raise InputError(f"this needs the '{extra}' extra ({error}): {cure}") from error
