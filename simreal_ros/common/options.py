"""How an option is declared once, as a flag, a launch argument and a node's parameter."""

import functools
import shlex
import typing
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields
from typing import Any, NamedTuple

from simreal_ros.common.errors import InputError

EVERY_NODE = "*"
_TRUTHS = ("true", "false", "True", "False", "1", "0")  # those that launch's conditions take


@dataclass(frozen=True)
class Option:
    """One option, under its three names.

    Each of those follows from ``name`` unless it is given, and an empty one means that there is
    none.

    Attributes:
        name: The field of its ``OptionTable``.
        kind: The type of its value.
        flag: Its name for ``simreal``.
        argument: Its name for ``ros2 launch``.
        parameter: Its name for the nodes.
        limits: The least and the greatest value of a number.
        launch_only: Those of the ``choices`` that the flag does not offer.
        nodes: The nodes that get it as a parameter.
        alone: For any of those, another default for when that node is started by itself.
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
    launch_only: tuple[str, ...] = ()
    metavar: str | None = None
    nodes: tuple[str, ...] = ()
    alone: Mapping[str, Any] = field(default_factory=dict)

    def is_for(self, node: str) -> bool:
        """Whether ``node`` gets this option as a parameter."""
        return node in self.nodes or EVERY_NODE in self.nodes

    def default_for(self, node: str) -> Any:
        """The default of the node's parameter. That cannot be unset, so None becomes a zero."""
        if self.kind is tuple:
            return [""]  # an empty list would have no type
        return self.alone.get(node, self.kind() if self.default is None else self.default)

    def check(self, value: Any) -> None:
        """Raises ``InputError`` if a number is outside the limits."""
        low, high = self.limits
        if self.kind in (int, float) and value is not None and not low <= value <= high:
            raise InputError(f"'{self.name}' is {value}, and must be from {low} to {high}")

    def to_text(self, value: Any) -> str:
        """The value as a launch argument. None is empty."""
        if value is None:
            return ""
        if self.kind is bool:
            return str(value).lower()
        return shlex.join(value) if self.kind is tuple else str(value)

    def from_text(self, text: str) -> Any:
        """The value in a launch argument. Raises ``InputError`` if it is of the wrong kind."""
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
    """A parameter's value in the type of its ``default``, or else an ``InputError``.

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


class LaunchArgument(NamedTuple):
    """What ``DeclareLaunchArgument`` needs to know of an option."""

    name: str
    default: str
    choices: list[str] | None
    description: str


@dataclass(frozen=True)
class OptionTable:
    """The values of a command's options. A subclass declares each as a field, with ``option``."""

    @classmethod
    def table(cls) -> dict[str, Option]:
        """The options by name."""
        return _options_of(typing.cast(type, cls))

    @classmethod
    def launch_arguments(cls) -> list[LaunchArgument]:
        """A launch file's arguments: one for each option that has a name there."""
        arguments = []
        for entry in (entry for entry in cls.table().values() if entry.argument):
            default = entry.to_text(entry.default)
            choices = list(_TRUTHS if entry.kind is bool else entry.choices)
            if choices and default not in choices:
                choices.append(default)
            arguments.append(LaunchArgument(entry.argument, default, choices or None, entry.help))
        return arguments

    @classmethod
    def from_launch(cls, given: Mapping[str, str]) -> dict[str, Any]:
        """The values of those options that are among the launch arguments, from their text."""
        return {
            name: entry.from_text(given[entry.argument])
            for name, entry in cls.table().items()
            if entry.argument in given
        }

    def check(self) -> None:
        """Raises ``InputError`` if a number is outside its limits."""
        for name, entry in self.table().items():
            entry.check(getattr(self, name))

    def parameters_for(self, node: str) -> dict[str, Any]:
        """The options that ``node`` gets, as ROS parameters.

        What is unset is left out, as is an empty list: it has no type, so ROS refuses it.
        """
        return {
            entry.parameter: list(value) if entry.kind is tuple else entry.kind(value)
            for name, entry in self.table().items()
            if entry.is_for(node) and (value := getattr(self, name)) not in (None, ())
        }


@dataclass(frozen=True)
class GraphOptions(OptionTable):
    """The options of every command that starts nodes."""

    peer_timeout: int = option(
        10, "Seconds of a node's silence that end the run.", limits=(2, 86400), nodes=(EVERY_NODE,)
    )


@dataclass(frozen=True)
class PageOptions(GraphOptions):
    """The options of a command that can serve the live page."""

    dashboard: bool = option(False, "Serve a live page of the run.")
    dashboard_address: str = option(
        "127.0.0.1", "Where that page listens.", metavar="HOST[:PORT]", nodes=("dashboard",)
    )


@functools.cache
def _options_of(table: type) -> dict[str, Option]:
    """The fields that are options, by name. Each has its field's type, less any ``| None``."""
    hints, found = typing.get_type_hints(table), {}
    for entry in (entry for entry in fields(table) if entry.metadata):
        name, hint = entry.name, hints[entry.name]
        kind = tuple if typing.get_origin(hint) is tuple else (*typing.get_args(hint), hint)[0]
        names = {"flag": "--" + name.replace("_", "-"), "argument": name, "parameter": name}
        found[name] = Option(name, kind, entry.default, **{**names, **entry.metadata})
    return found
