"""The errors that users are meant to read, each with the exit status it causes."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager


class SimrealError(Exception):
    """The base of the package's errors. Its message is for users, and says what failed.

    Attributes:
        exit_status: The status with which a command ends on it.
    """

    exit_status = 1


class InputError(SimrealError, ValueError):
    """Bad input: a file, an argument, a message or the set-up is wrong.

    It is a ``ValueError``. Its message names the cause and, where there is one, the cure. The
    object whose method raised it has not changed.

    Attributes:
        exit_status: 2, the status with which a command ends on it.

    Examples:
        >>> from simreal_ros import Calibrator, InputError
        >>> try:
        ...     Calibrator("gym").observe(speed=2.0, distance=-0.5)
        ... except InputError as error:
        ...     print(error)
        'distance' is -0.5, and must be above zero
    """

    exit_status = 2


class NotEnoughEvidence(SimrealError):
    """The input is well formed, but holds too little to answer."""

    exit_status = 3


def listed(items: Sequence[object], most: int = 10) -> str:
    """The first ``most`` of ``items``, joined by commas for a message."""
    return ", ".join(map(str, items[:most])) + (", ..." if len(items) > most else "")


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Turns a failed import within it into an error that names the pip ``extra`` to install."""
    try:
        yield
    except ImportError as error:
        cure = f"run `pip install '.[{extra}]'` in the checkout"
        raise InputError(f"this needs the '{extra}' extra ({error}): {cure}") from error
