"""Imports a user's own code by name, and turns what it raises into one line that says where."""

import importlib
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from operator import attrgetter
from pathlib import Path
from typing import Any

from simreal_ros.common.errors import InputError

_PACKAGE = str(Path(__file__).parents[1])


def find(name: str, what: str) -> Any:
    """The object that ``module:name`` or ``file.py:name`` names. ``what`` it is goes into errors.

    The module may lie in the working folder.
    """
    module, _, attribute = name.rpartition(":")
    if not (module and attribute):
        raise InputError(f"write the {what} '{name}' as MODULE:NAME, such as my_task:make")
    folder, file = Path.cwd(), Path(module).absolute()
    if file.suffix == ".py":
        folder, module = file.parent, file.stem
    if str(folder) not in sys.path:
        sys.path.append(str(folder))
    with blaming(f"the {what} '{name}' cannot be imported"):
        found = importlib.import_module(module)
        if file.suffix == ".py" and not file.samefile(found.__file__ or ""):
            raise ImportError(f"'{module}' is also the name of {found.__file__}: rename yours")
        return attrgetter(attribute)(found)


@contextmanager
def blaming(what: str, kind: type[InputError] = InputError) -> Iterator[None]:
    """Raises an error of this ``kind``, which begins with ``what``, for any error within it."""
    try:
        yield
    except Exception as error:
        frame = traceback.extract_tb(error.__traceback__)[-1]
        theirs = not frame.filename.startswith((_PACKAGE, "<"))
        place = f" ({frame.filename}, line {frame.lineno})" if theirs else ""
        cause = "" if isinstance(error, InputError) and not theirs else f"{type(error).__name__}: "
        raise kind(f"{what}: {cause}{error}{place}") from error
