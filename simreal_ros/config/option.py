"""How a run option is declared, and how its value is read and checked."""

import shlex
import typing
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields
from typing import Any

from simreal_ros.errors import InputError

EVERY_NODE = "*"


@dataclass(frozen=True)
class Option:
    """``flag`` is its name for ``simreal run``, ``argument`` for launch, ``parameter`` for nodes.

    Each follows from ``name`` unless it is given, and an empty one means that there is none.
    ``nodes`` get the option as a parameter. ``alone`` has the default of any of them that differs
    when that node is started by itself.
    """

    name: str
    kind: type
    default: Any
    help: str
    flag: str
    argument: str
    parameter: str
    limits: tuple[float, float] = (0, 0)
    choices: Iterable[str] = ()
    metavar: str | None = None
    nodes: tuple[str, ...] = ()
    alone: Mapping[str, Any] = field(default_factory=dict)

    def is_for(self, node: str) -> bool:
        return node in self.nodes or EVERY_NODE in self.nodes

    def default_for(self, node: str) -> Any:
        """A parameter cannot be unset, so None becomes its type's zero."""
        if self.kind is tuple:
            return [""]  # an empty list would have no type
        return self.alone.get(node, self.kind() if self.default is None else self.default)

    def check(self, value: Any) -> None:
        low, high = self.limits
        if self.kind in (int, float) and value is not None and not low <= value <= high:
            raise InputError(f"'{self.name}' is {value}, and must be from {low} to {high}")

    def to_text(self, value: Any) -> str:
        if value is None:
            return ""
        if self.kind is bool:
            return str(value).lower()
        return shlex.join(value) if self.kind is tuple else str(value)

    def from_text(self, text: str) -> Any:
        if self.kind is bool:
            return text.lower() in ("true", "1") if text else self.default
        if not text and self.kind is not str:
            return self.default
        try:
            return tuple(shlex.split(text)) if self.kind is tuple else self.kind(text)
        except ValueError as error:
            wanted = {int: "a whole number", float: "a number"}.get(self.kind, "properly quoted")
            raise InputError(f"'{self.argument}' is '{text}', not {wanted}") from error


def typed_like(default: Any, name: str, value: Any) -> Any:
    """A parameter's value, in the type of its ``default``.

    YAML has its own idea of the type: 1 is no float, and one entry is no list.
    """
    if isinstance(default, list):
        value = [value] if isinstance(value, str) else value or default
        if isinstance(value, list) and all(isinstance(entry, str) for entry in value):
            return value
    elif type(value) is type(default) or (type(value), type(default)) == (int, float):
        return type(default)(value)
    wanted = {
        bool: "true or false",
        int: "a whole number",
        float: "a number",
        str: "text: put it in quotes",
        list: "a list of texts",
    }
    raise InputError(f"the parameter '{name}' is {value!r}, and must be {wanted[type(default)]}")


def option(default: Any, help: str, **details: Any) -> Any:
    """A dataclass field that is an option. ``details`` are fields of ``Option``."""
    return field(default=default, metadata={"help": help, **details})


def options_of(table: type) -> dict[str, Option]:
    """An option's ``kind`` is its field's annotation, less any ``| None``."""
    hints, found = typing.get_type_hints(table), {}
    for entry in fields(table):
        name, hint = entry.name, hints[entry.name]
        kind = tuple if typing.get_origin(hint) is tuple else (*typing.get_args(hint), hint)[0]
        names = {"flag": "--" + name.replace("_", "-"), "argument": name, "parameter": name}
        found[name] = Option(name, kind, entry.default, **{**names, **entry.metadata})
    return found
