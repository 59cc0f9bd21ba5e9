"""The flags that commands share. Those of a run come from the table of run options."""

from collections.abc import Callable
from typing import Any, TypeVar

import click

from simreal_ros.pushing.backends import BACKENDS
from simreal_ros.pushing.options import OPTIONS, Option

Command = TypeVar("Command", bound=Callable[..., Any])

json = click.option(
    "--json", "as_json", is_flag=True, help="Print one JSON object, and nothing else, on stdout."
)
scheduler = click.option(
    "--scheduler", default="", metavar="ADDRESS", help="A Dask scheduler to do the work."
)


def run_options(*names: str) -> Callable[[Command], Command]:
    """The flags of these run options, or of all."""

    def decorate(command: Command) -> Command:
        for name in reversed(names or [name for name, entry in OPTIONS.items() if entry.flag]):
            command = click.option(OPTIONS[name].flag, name, **_details(OPTIONS[name]))(command)
        return command

    return decorate


def _details(entry: Option) -> dict[str, Any]:
    details = {"default": entry.default, "help": entry.help}
    if entry.kind is bool:
        return details | {"is_flag": True, "callback": lambda *call: call[2] or entry.default}
    details |= {"metavar": entry.metavar, "show_default": bool(entry.default)}
    if entry.kind is tuple:
        return details | {"multiple": True, "help": f"{entry.help} May be repeated."}
    # A backend that replays has a command of its own.
    choices = [name for name in entry.choices if not (name in BACKENDS and BACKENDS[name].replays)]
    return details | {"type": click.Choice(choices) if choices else entry.kind}
