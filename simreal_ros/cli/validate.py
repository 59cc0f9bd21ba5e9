"""``simreal validate``, and what ``identify`` shares with it."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import click

from simreal_ros import api
from simreal_ros.cli import flags, output
from simreal_ros.common import assignments
from simreal_ros.common.errors import InputError
from simreal_ros.data.recording import Selection
from simreal_ros.engines.catalog import ENGINES
from simreal_ros.sysid import report
from simreal_ros.sysid.residuals import Error, distinct

_WORST_SHOWN = 10


def pd_gains(
    context: click.Context, option: click.Parameter, given: tuple[str, ...]
) -> dict[str, tuple[float, float]] | None:
    """Reads each ``--pd [JOINT=]KP,KD``."""
    return assignments.gains(given)


def model_and_source(command: Callable[..., Any]) -> Callable[..., Any]:
    """Gives a command ``model``, ``source`` and ``selection``, and keywords that ``api`` takes."""
    command = flags.selection_options(command)
    for option in (
        click.option(
            "--total-mass",
            type=float,
            metavar="KG",
            help="What the robot weighed, with all that it carried. It fixes the scale of forces.",
        ),
        click.option(
            "--pd",
            multiple=True,
            metavar="[JOINT=]KP,KD",
            callback=pd_gains,
            help="The gains of the PD loop that drives a <motor> to commanded positions. JOINT may "
            "be a pattern. May be repeated.  [default: those logged]",
        ),
        click.option(
            "--base",
            type=click.Choice(["fixed", "free"]),
            help="Whether the robot was held, or stood on the floor.  [default: as the log shows]",
        ),
        click.option(
            "--match",
            multiple=True,
            metavar="RECORDED=MODEL",
            callback=lambda *call: assignments.matches(call[2]),
            help="Which body or joint of the model a recorded one is. RECORDED= leaves it out.",
        ),
        click.option(
            "--engine",
            type=click.Choice(list(ENGINES)),
            help="The engine for a URDF.  [default: Gazebo if it is installed]",
        ),
        click.argument("source", nargs=-1, required=True, type=click.Path(path_type=Path)),
        click.argument("model", type=click.Path(path_type=Path)),
    ):
        command = option(command)
    return command


def _arguments(
    context: click.Context, option: click.Parameter, given: tuple[str, ...]
) -> dict[str, str]:
    if bad := [text for text in given if "=" not in text]:
        raise InputError(f"--xacro-arg {bad[0]}: write NAME:=VALUE, as in ur_type:=ur5e")
    pairs = (text.partition("=") for text in given)
    return {name.removesuffix(":"): value for name, _, value in pairs}


def launch_arguments(command: Callable[..., Any]) -> Callable[..., Any]:
    """Gives a command the keywords of ``api`` for what a launch file adds to a description."""
    for option in (
        click.option(
            "--xacro-arg",
            "xacro_args",
            multiple=True,
            metavar="NAME:=VALUE",
            callback=_arguments,
            help="An argument of a xacro MODEL. May be repeated.",
        ),
        click.option(
            "--update-rate",
            type=int,
            metavar="HZ",
            help="The controllers' rate under gz_ros2_control.  [default: that in their YAML]",
        ),
        click.option(
            "--controllers",
            multiple=True,
            metavar="FILE",
            help="The controllers' YAML for gz_ros2_control. May be repeated.  "
            "[default: those that the plugin names]",
        ),
    ):
        command = option(command)
    return command


def keywords(selection: Selection) -> dict[str, Any]:
    """A selection as the keywords of ``api.identify`` and ``api.validate``."""
    return {
        "namespace": selection.namespace,
        "topic": selection.topics,
        "frame": selection.frames,
        "columns": selection.columns,
    }


@click.command()
@model_and_source
@launch_arguments
@flags.json
def validate(
    model: Path,
    source: tuple[Path, ...],
    selection: Selection,
    as_json: bool,
    **options: Any,
) -> None:
    """Measure how far a simulator's MODEL is from a recording.

    MODEL is an MJCF, SDF, URDF or xacro file. Each SOURCE is a table, a bag, a LeRobot dataset or a
    run, with the poses of free bodies, the commands and positions of joints, or both. Each trial is
    simulated open loop from its recorded start.
    """
    result = api.validate(model, source, **options, **keywords(selection))
    output.notes(result.notes)
    if as_json:
        output.print_json(result.summary())
        return
    trials = {str(name): error for name, error in result.by_trial.items()}
    heading = "trial"
    if len(trials) > 2 * _WORST_SHOWN:
        worst = sorted(trials, key=lambda name: -next(iter(trials[name].values())))[:_WORST_SHOWN]
        heading, trials = "worst trials", {name: trials[name] for name in worst}
    _print(heading, trials, set())
    _print("body or joint", result.by_part, result.sliding)
    error = report.format_errors(result.error)
    count = f"{len(result.trials)} trial{'s' * (len(result.trials) > 1)}"
    output.field("error", f"{error}, over {count} in {result.engine}")
    output.field("", f"that is {report.format_fraction(result.fraction_of_motion)} of the motion")
    if result.with_actuators:
        error = report.format_errors(result.with_actuators)
        output.field("actuators", f"{error} with the actuator model, which the file cannot hold")


def _print(heading: str, errors: Mapping[str, Error], sliding: set[str]) -> None:
    errors = {name: distinct(error) for name, error in errors.items()}
    measures = list({measure: None for error in errors.values() for measure in error})
    rows = [
        [
            name,
            *(
                report.format_error(m, error[m], name in sliding) if m in error else ""
                for m in measures
            ),
        ]
        for name, error in errors.items()
    ]
    output.table([heading, *measures], rows)
    click.echo()
