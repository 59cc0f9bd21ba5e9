"""The entry point, and how errors become messages and exit statuses."""

import itertools
import os
import sys
from collections import UserDict
from collections.abc import Iterator
from contextlib import contextmanager
from pkgutil import resolve_name
from typing import Any

import click

from simreal_ros.cli import output
from simreal_ros.common.errors import InputError, SimrealError
from simreal_ros.version import __version__

_BY_TASK = {
    "The main loop": ["run", "calibrate", "diagnose", "gate", "report"],
    "Policies": ["study", "train", "compare", "regress"],
    "Correcting a simulator": ["validate", "identify", "export", "excite", "twin"],
    "Setting up": ["rig", "doctor", "markers", "align", "vision"],
    "Recordings and fleets": ["table", "track", "replay", "fleet"],
}
_MODULES = {"replay": "run"}  # of the commands whose module has another name


class _LazyCommands(UserDict[str, click.Command]):
    """Imports a command when it is asked for: all of them take longer than most commands run."""

    def __iter__(self) -> Iterator[str]:
        return itertools.chain(*_BY_TASK.values())

    def __len__(self) -> int:
        return sum(map(len, _BY_TASK.values()))

    def __contains__(self, name: object) -> bool:
        return name in tuple(self)

    def __missing__(self, name: str) -> click.Command:
        if name not in self:
            raise KeyError(name)
        command: click.Command = resolve_name(f"simreal_ros.cli.{_MODULES.get(name, name)}:{name}")
        return command


class _PipeClosed(Exception):
    """Carries a broken pipe past click, which would exit with a failed gate's status."""


@contextmanager
def _writing() -> Iterator[None]:
    try:
        yield
    except BrokenPipeError as error:
        raise _PipeClosed from error


class _GroupedByTask(click.Group):
    @_writing()
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        return super().parse_args(ctx, args)

    @_writing()
    def invoke(self, ctx: click.Context) -> Any:
        return super().invoke(ctx)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for task, names in _BY_TASK.items():
            with formatter.section(task):
                rows = [(f"{one:<9}", self.commands[one].get_short_help_str(200)) for one in names]
                formatter.write_dl(rows)


@click.group(
    cls=_GroupedByTask,
    commands=_LazyCommands(),
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(__version__, prog_name="simreal")
def simreal() -> None:
    """Close the sim-to-real gap of a pushing task with a handful of real trials."""


def main(arguments: list[str] | None = None) -> int:
    try:
        return _answer(sys.argv[1:] if arguments is None else arguments)
    except _PipeClosed:
        for stream in (sys.stdout, sys.stderr):  # which Python would try to flush again at exit
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        return output.PIPE_CLOSED


@_writing()
def _answer(arguments: list[str]) -> int:
    try:
        return simreal.main(arguments, prog_name="simreal", standalone_mode=False) or 0
    except click.ClickException as error:
        error.show()
        problem, status = error.format_message(), InputError.exit_status
    except SimrealError as error:
        click.echo(f"Error: {error}", err=True)
        problem, status = str(error), error.exit_status
    except OSError as error:  # such as a name that is too long, or a full disk
        problem = f"{error.filename}: {error.strerror}" if error.filename else str(error)
        status = InputError.exit_status
        click.echo(f"Error: {problem}", err=True)
    except MemoryError:
        problem = "out of memory. Split a long recording into trials, or into several files"
        status = InputError.exit_status
        click.echo(f"Error: {problem}", err=True)
    except click.Abort:
        problem, status = "interrupted", output.INTERRUPTED
    if "--json" in arguments:
        output.print_json({"error": problem})
    return status
