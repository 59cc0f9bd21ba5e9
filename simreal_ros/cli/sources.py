"""What the commands that read a SOURCE share."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from simreal_ros.cli import output
from simreal_ros.common.errors import InputError, NotEnoughEvidence, listed
from simreal_ros.common.paths import user_path
from simreal_ros.data.recording import AUTOMATIC, Selection
from simreal_ros.pushing.estimation import offline
from simreal_ros.pushing.estimation.estimate import Estimate
from simreal_ros.pushing.measurement import source
from simreal_ros.pushing.measurement.source import Source
from simreal_ros.pushing.rig import Rig

rig_option = click.option(
    "--rig", help="A bundled rig, or a rig file.  [default: the bag's own, or gym]"
)
policy_option = click.option("--policy", metavar="NAME", help="One of several policies in a table.")


def selection_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """The flags that make up the argument ``selection``."""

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
        return command(selection=Selection(namespace, topic, frame, _columns(column)), **others)

    return selecting


def _columns(given: tuple[str, ...]) -> dict[str, str]:
    columns = {}
    for text in given:
        name, _, header = map(str.strip, text.partition("="))
        if not (name and header):
            raise InputError(f"--column {text}: write NAME=HEADER, as in --column speed=v0")
        if name in columns:
            raise InputError(f"--column names '{name}' twice")
        columns[name] = header
    return columns


def options(command: Callable[..., Any]) -> Callable[..., Any]:
    """The arguments ``path``, ``rig`` and ``selection``."""
    path = click.argument("path", metavar="SOURCE", type=click.Path(path_type=Path))
    return path(rig_option(selection_options(command)))


def read(
    path: Path, rig: str | None = None, selection: Selection = AUTOMATIC, judged: bool = False
) -> Source:
    """Tells the user of whatever was left out."""
    recorded = source.read(
        user_path(path), Rig.load(rig) if rig else None, selection, judged=judged
    )
    output.notes(recorded.notes)
    return recorded


def estimate(path: Path, recorded: Source) -> Estimate:
    """Adds the trials that say nothing about a slide, and any cautions, to the source's notes."""
    result = offline.calibrate(recorded)
    left_out = [
        f"{len(trials)} left out as {reason.replace('_', ' ')}: trial {listed(trials)}"
        for reason, trials in result.unused.items()
    ]
    for text in left_out + result.cautions:
        recorded.notes.append(text)
        output.note(f"Note: {text}")
    if not result.estimate.pushes:
        raise NotEnoughEvidence(f"{path} holds no push with a speed and a distance")
    return result.estimate
