"""Records as the key-value pairs of a DiagnosticStatus, live or in a bag.

A value is JSON, except that a plain word goes without quotes. So numbers arrive exactly, plotting
tools can plot them, and a person can type them. Nested keys are joined with dots.
"""

import dataclasses
import functools
import json
import typing
from collections.abc import Iterable, Iterator
from enum import Enum
from typing import Any, TypeVar

from simreal_ros.common.documents import Document
from simreal_ros.common.errors import InputError

Pairs = Iterable[tuple[str, str]]
Record = TypeVar("Record")  # a dataclass of numbers, words and enums


def flatten(document: Document, prefix: str = "") -> Iterator[tuple[str, str]]:
    """The key-value pairs of a nested mapping. A value of None is left out."""
    for key, value in document.items():
        if isinstance(value, dict):
            yield from flatten(value, f"{prefix}{key}.")
        elif isinstance(value, Enum):
            yield prefix + key, value.value
        elif value is not None:
            bare = isinstance(value, str) and _decode(value) == value
            yield prefix + key, value if bare else json.dumps(value)


def nest(pairs: Pairs) -> Document:
    """The nested mapping that ``flatten`` turned into these pairs."""
    document: Document = {}
    for path, text in pairs:
        *sections, key = path.split(".")
        parent = document
        for section in sections:
            parent = parent.setdefault(section, {})
            if not isinstance(parent, dict):
                raise InputError(f"'{section}' is both a value and a section")
        parent[key] = _decode(text)
    return document


def from_record(record: object) -> Pairs:
    """The key-value pairs of a record's fields, without those that are None."""
    return flatten(vars(record))


def to_record(kind: type[Record], pairs: Pairs) -> Record:
    """The record of that ``kind`` which the pairs describe.

    Keys that it does not have are passed over: a newer release may have written them.

    Raises:
        InputError: A required key is missing, or a value has the wrong type or is out of range.
    """
    given, values = dict(pairs), {}
    for key, types, required in _fields(typing.cast(type, kind)):
        if key in given:
            values[key] = _convert(key, _decode(given[key]), types)
        elif required:
            raise InputError(f"'{key}' is missing")
    return kind(**values)


@functools.cache
def _fields(kind: type) -> list[tuple[str, tuple[type, ...], bool]]:
    """Of each field: its name, its types, and whether it is required."""
    hints = typing.get_type_hints(kind)
    return [
        (
            field.name,
            typing.get_args(hints[field.name]) or (hints[field.name],),
            field.default is dataclasses.MISSING,
        )
        for field in dataclasses.fields(kind)
    ]


def _convert(name: str, value: Any, types: tuple[type, ...]) -> Any:
    if type(value) in types:
        return value
    wanted = types[0]
    try:
        if issubclass(wanted, Enum) or (wanted is float and not isinstance(value, bool)):
            return wanted(value)
    except (TypeError, ValueError, OverflowError):
        pass
    words = {float: "a number", int: "a whole number", bool: "true or false"}
    raise InputError(f"'{name}' is {value!r}, not {words.get(wanted, 'a known value')}")


def _decode(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text
