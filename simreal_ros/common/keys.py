"""Declares each key of a YAML file once, as a field of the dataclass that holds its value.

The field gives the key's default, limits, unit and meaning. The file's JSON schema, which
``documents.check`` applies, is derived from the fields.

Example:
    >>> @dataclass(frozen=True)
    ... class Wheel:
    ...     radius: float = key(number(0.01, 1), "Of the tyre.", unit="m", default=0.1)
    >>> documents.check(document, schema_of(Wheel), "wheel.yaml")
    >>> wheel = Wheel(**values_of(Wheel, document))
"""

import copy
from dataclasses import MISSING, Field, field, fields
from typing import Any

from simreal_ros.common.documents import Document, number, section

TEXT = {"type": "string", "minLength": 1}


def key(allowed: Document | type, meaning: str, *, unit: str = "", default: Any = MISSING) -> Any:
    """A dataclass field that is a key of a file.

    Args:
        allowed: The schema of its value, or the dataclass of a section that has keys of its own.
        meaning: What the value stands for.
        unit: Its unit, if it has one.
        default: Its value where the file leaves it out. Without one, the key is required.
    """
    metadata = {"allowed": allowed, "meaning": meaning, "unit": unit}
    if isinstance(default, dict | list):
        return field(default_factory=lambda: copy.deepcopy(default), metadata=metadata)
    return field(default=default, metadata=metadata)


def schema_of(holder: type) -> Document:
    """The schema of a mapping that may have the keys of this dataclass, and no others."""
    properties, optional = {}, []
    for entry in _keys(holder):
        allowed = entry.metadata["allowed"]
        properties[entry.name] = schema_of(allowed) if isinstance(allowed, type) else allowed
        if entry.default is not MISSING or entry.default_factory is not MISSING:
            optional.append(entry.name)
    return section(properties, optional)


def values_of(holder: type, document: Document) -> Document:
    """The dataclass's arguments from a checked ``document``, with each section as its own class."""
    values = {}
    for entry in _keys(holder):
        if entry.name in document:
            allowed, value = entry.metadata["allowed"], document[entry.name]
            is_section = isinstance(allowed, type)
            values[entry.name] = allowed(**values_of(allowed, value)) if is_section else value
    return values


def integer(low: int, high: int) -> Document:
    """The schema of a whole number from ``low`` to ``high``."""
    return number(low, high) | {"type": "integer"}


def by_name(item: Document) -> Document:
    """The schema of a mapping from any names, such as joints', to such items."""
    return {"type": "object", "additionalProperties": item}


def _keys(holder: type) -> list[Field[Any]]:
    return [entry for entry in fields(holder) if "allowed" in entry.metadata]
