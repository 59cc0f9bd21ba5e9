"""The entry point, and how errors become messages and exit statuses."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import click

from simreal_ros.cli import output
from simreal_ros.cli.align import align
from simreal_ros.cli.calibrate import calibrate
from simreal_ros.cli.compare import compare
from simreal_ros.cli.diagnose import diagnose
from simreal_ros.cli.doctor import doctor
from simreal_ros.cli.excite import excite
from simreal_ros.cli.export import export
from simreal_ros.cli.fleet import fleet
from simreal_ros.cli.gate import gate
from simreal_ros.cli.identify import identify
from simreal_ros.cli.markers import markers
from simreal_ros.cli.regress import regress
from simreal_ros.cli.report import report
from simreal_ros.cli.rig import rig
from simreal_ros.cli.run import replay, run
from simreal_ros.cli.study import study
from simreal_ros.cli.table import table
from simreal_ros.cli.track import track
from simreal_ros.cli.train import train
from simreal_ros.cli.twin import twin
from simreal_ros.cli.validate import validate
from simreal_ros.cli.vision import vision
from simreal_ros.errors import InputError, SimrealError
from simreal_ros.version import __version__

_BY_TASK: dict[str, list[click.Command]] = {
    "The main loop": [run, calibrate, diagnose, gate, report],
    "Policies": [study, train, compare, regress],
    "Correcting a simulator": [validate, identify, export, excite, twin],
    "Setting up": [rig, doctor, markers, align, vision],
    "Recordings and fleets": [table, track, replay, fleet],
}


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
        for task, commands in _BY_TASK.items():
            with formatter.section(task):
                rows = [(f"{one.name:<9}", one.get_short_help_str(200)) for one in commands]
                formatter.write_dl(rows)


@click.group(
    cls=_GroupedByTask,
    commands=[command for commands in _BY_TASK.values() for command in commands],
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
    except click.Abort:
        problem, status = "interrupted", output.INTERRUPTED
    if "--json" in arguments:
        output.print_json({"error": problem})
    return status
