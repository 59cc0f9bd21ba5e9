"""The flags that commands share. Those of a run come from the table of run options."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar

import click

from simreal_ros.common import assignments
from simreal_ros.common.options import Option, OptionTable
from simreal_ros.data.recording import Selection

Command = TypeVar("Command", bound=Callable[..., Any])

json = click.option(
    "--json", "as_json", is_flag=True, help="Print one JSON object, and nothing else, on stdout."
)
source_rig = click.option(
    "--rig", help="A bundled rig, or a rig file.  [default: the bag's own, or gym]"
)
table_policy = click.option("--policy", metavar="NAME", help="One of several policies in a table.")
scheduler = click.option(
    "--scheduler", default="", metavar="ADDRESS", help="A Dask scheduler to do the work."
)


def selection_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Adds the flags that choose within a SOURCE, which the command gets as ``selection``."""

    @click.option("--namespace", help="The robot's ROS namespace, as in a bag of several.")
    @click.option("--topic", multiple=True, metavar="NAME", help="A bag's topic to read.")
    @click.option("--frame", multiple=True, metavar="NAME", help="A bag's TF frame to follow.")
    @click.option("--column", multiple=True, metavar="NAME=HEADER", help="A table's column to use.")
    @functools.wraps(command)
    def selecting(
        namespace: str | None,
        topic: tuple[str, ...],
        frame: tuple[str, ...],
        column: tuple[str, ...],
        **others: Any,
    ) -> Any:
        return command(
            selection=Selection(namespace, topic, frame, assignments.columns(column)), **others
        )

    return selecting


def table_options(table: type[OptionTable], *names: str) -> Callable[[Command], Command]:
    """The flags of these options of a table, or of all."""
    options = table.table()

    def decorate(command: Command) -> Command:
        for name in reversed(names or [name for name, entry in options.items() if entry.flag]):
            command = click.option(options[name].flag, name, **_details(options[name]))(command)
        return command

    return decorate


def run_options(*names: str) -> Callable[[Command], Command]:
    """The flags of these options of the box task's runs, or of all."""
    # Commands for any robot use this module too, and must not load the box task.
    from simreal_ros.pushing.options import RunOptions

    return table_options(RunOptions, *names)


def _details(entry: Option) -> dict[str, Any]:
    details = {"default": entry.default, "help": entry.help}
    if entry.kind is bool:
        return details | {"is_flag": True, "callback": lambda *call: call[2] or entry.default}
    details |= {"metavar": entry.metavar, "show_default": bool(entry.default)}
    if entry.kind is tuple:
        return details | {"multiple": True, "help": f"{entry.help} May be repeated."}
    choices = [name for name in entry.choices if name not in entry.launch_only]
    return details | {"type": click.Choice(choices) if choices else entry.kind}
