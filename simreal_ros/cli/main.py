"""The ``simreal`` command: its list of subcommands, and how errors become exit statuses."""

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

# Each command's line in `simreal --help`, by heading. They are here so that listing the commands
# imports none of them.
_SECTIONS = {
    "For any robot and any task": {
        "design": "Design the motion that tells most about a model's parameters.",
        "record": "Play a designed motion on an arm, and keep the bag.",
        "identify": "Fit a simulator model to a recording, and write a corrected copy.",
        "validate": "Measure how far a simulator model is from a recording.",
        "evaluate": "Predict what a policy will do on the robot, in the corrected model.",
        "trainer": "Export a correction to mjlab, MuJoCo Playground or Isaac Lab.",
        "regress": "Keep each failure as a test case, and try later policies on them.",
        "watch": "Watch a working robot, and correct its model when it changes.",
        "trials": "Run trials of your own task, until a gate has its verdict.",
        "gate": "Test whether a policy succeeds often enough to deploy.",
        "compare": "Test which of several policies succeeds most often.",
    },
    "The live example, an arm that strikes a box so that it slides onto a target": {
        "run": "Run simulated or real trials, and estimate the friction live.",
        "calibrate": "Estimate the box's friction from a run, a bag or a table.",
        "diagnose": "Rank the sim-to-real gaps by the success that each costs.",
        "report": "Write an HTML report of a run.",
        "export": "Write the estimated friction into a copy of a simulator model.",
    },
    "The example's policies": {
        "train": "Train a policy on recorded pushes, and save it.",
        "study": "Compare the methods in simulation, by the real trials needed.",
    },
    "The example's arm and camera": {
        "rig": "Check and print a rig: the file of the arm, the lane and the box.",
        "doctor": "Check the software, the arm and the camera. Nothing moves.",
        "markers": "Make a PDF of the ArUco markers for the table and the box.",
        "align": "Measure where the box's lane lies relative to the arm.",
        "excite": "Sweep the arm's joints, and fit their delay, lag and backlash.",
        "twin": "Make a rig and a Gazebo world from a photo of the table.",
        "vision": "Train a tracker that finds the box without a marker.",
    },
    "The example's recordings": {
        "table": "Write a recording's pushes, or its camera frames, as CSV.",
        "track": "Turn a video of the sliding box into a table of positions.",
        "replay": "Play a table of slides through the live ROS nodes.",
        "fleet": "Pool the friction of several robots, and name any outlier.",
    },
}
_MODULES = {"replay": "run"}  # of the commands whose module has another name


class _LazyCommands(UserDict[str, click.Command]):
    """Imports a command when it is asked for: all of them take longer than most commands run."""

    def __iter__(self) -> Iterator[str]:
        return itertools.chain(*_SECTIONS.values())

    def __len__(self) -> int:
        return sum(map(len, _SECTIONS.values()))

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


class _SectionedGroup(click.Group):
    """Lists its commands under headings, and lets a broken pipe through."""

    @_writing()
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        return super().parse_args(ctx, args)

    @_writing()
    def invoke(self, ctx: click.Context) -> Any:
        return super().invoke(ctx)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for heading, summaries in _SECTIONS.items():
            with formatter.section(heading):
                formatter.write_dl([(f"{name:<9}", text) for name, text in summaries.items()])


@click.group(
    cls=_SectionedGroup,
    commands=_LazyCommands(),
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(__version__, prog_name="simreal")
def simreal() -> None:
    """System identification for sim-to-real transfer.

    Give it your robot's model (MJCF, SDF or URDF) and a recording of the real robot (a rosbag or a
    table). It fits the model, checks the fit on held-out trials, and writes a corrected copy:

    \b
        simreal identify robot.xml recording.csv --out corrected

    `simreal COMMAND --help` explains each command.
    """


def main(arguments: list[str] | None = None) -> int:
    """Runs ``simreal`` with ``arguments``, or with the process's own, and returns the exit status.

    Bad input is not raised: it is printed on stderr and, with ``--json``, as ``{"error": ...}``.
    """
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
