"""The text of a message type and of all that it uses, which makes a bag readable without ROS."""

import importlib
import re
from pathlib import Path
from typing import Any

from simreal_ros.errors import InputError
from simreal_ros.records.bag_decoding import SEPARATOR


def type_name(message_type: Any) -> str:
    return f"{message_type.__module__.partition('.')[0]}/msg/{message_type.__name__}"


def definition(message_type: Any) -> str:
    """The ``ros2msg`` schema of MCAP: the type's .msg file, and then each dependency's."""
    names = [type_name(message_type).replace("/msg/", "/")]
    for name in names:  # grows as it is walked
        for field in _load(name).get_fields_and_field_types().values():
            names += [used for used in re.findall(r"\w+/\w+", field) if used not in names]
    return SEPARATOR.join([_read(names[0]), *(f"{name}\n{_read(name)}" for name in names[1:])])


def _load(name: str) -> Any:
    package, _, message = name.partition("/")
    return getattr(importlib.import_module(f"{package}.msg"), message)


def _read(name: str) -> str:
    """Looks beside the Python package, because the ament index is not set up under pip."""
    package, _, message = name.partition("/")
    for prefix in Path(importlib.import_module(package).__path__[0]).parents:
        if (file := prefix / "share" / package / "msg" / f"{message}.msg").is_file():
            return file.read_text(encoding="utf-8")
    raise InputError(f"{message}.msg is missing from the installation of {package}")
