"""Finds an installed message type by its name, and describes it for a bag."""

import importlib
import re
from pathlib import Path
from typing import Any

from simreal_ros.common.errors import InputError
from simreal_ros.data.bag.decoding import SEPARATOR


def name_of(message_type: Any) -> str:
    """A type's full name, as in ``std_msgs/msg/String``."""
    return "/".join([*message_type.__module__.split(".")[:2], message_type.__name__])


def load(name: str) -> Any:
    """The class of a type, by its full name. Raises ``InputError`` if it is not installed."""
    *package, message = name.split("/")
    try:
        module = importlib.import_module(".".join(package))
        if message.endswith("_FeedbackMessage"):  # on an action's topic
            return getattr(module, message.removesuffix("_FeedbackMessage")).Impl.FeedbackMessage
        return getattr(module, message)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(
            f"the type {name} is not installed here: source the workspace that has it"
        ) from error


def definition(message_type: Any) -> str:
    """The ``ros2msg`` schema of MCAP: the type's .msg file, and then each dependency's.

    It makes a bag readable without ROS. It is empty for a type that has no such file.
    """
    names = [name_of(message_type).replace("/msg/", "/")]
    texts: list[str] = []
    for name in names:  # grows as it is walked
        if (text := _read_msg_file(name)) is None:
            return ""
        texts.append(f"{name}\n{text}" if texts else text)
        for field in load(name.replace("/", "/msg/")).get_fields_and_field_types().values():
            names += [used for used in re.findall(r"\w+/\w+", field) if used not in names]
    return SEPARATOR.join(texts)


def _read_msg_file(name: str) -> str | None:
    """The text of a .msg file. It is found beside the Python package: pip has no ament index."""
    package, _, message = name.partition("/")
    for prefix in Path(importlib.import_module(package).__path__[0]).parents:
        if (file := prefix / "share" / package / "msg" / f"{message}.msg").is_file():
            return file.read_text(encoding="utf-8")
    return None
