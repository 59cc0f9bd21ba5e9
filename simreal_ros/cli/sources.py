"""What the commands that read a SOURCE share."""

from pathlib import Path

import click

from simreal_ros.calibration import offline
from simreal_ros.calibration.estimate import Estimate
from simreal_ros.cli import output
from simreal_ros.cli.flags import Command
from simreal_ros.config.resources import user_path
from simreal_ros.config.rig import Rig
from simreal_ros.errors import NotEnoughEvidence
from simreal_ros.measurement import source
from simreal_ros.measurement.source import Source

rig_option = click.option(
    "--rig", help="A bundled rig, or a rig file.  [default: the bag's own, or gym]"
)

namespace_option = click.option("--namespace", help="Which robot to take from a bag of several.")


def options(command: Command) -> Command:
    """The arguments ``path``, ``rig`` and ``namespace``."""
    path = click.argument("path", metavar="SOURCE", type=click.Path(path_type=Path))
    return path(rig_option(namespace_option(command)))


def read(
    path: Path, rig: str | None = None, namespace: str | None = None, judged: bool = False
) -> Source:
    """Tells the user of whatever was left out."""
    recorded = source.read(
        user_path(path), Rig.load(rig) if rig else None, namespace, judged=judged
    )
    for text in recorded.notes:
        output.note(f"Note: {text}")
    return recorded


def estimate(path: Path, recorded: Source) -> Estimate:
    """Adds the trials that say nothing about a slide to the source's notes."""
    result = offline.calibrate(recorded)
    for reason, trials in result.unused.items():
        text = (
            f"{len(trials)} left out as {reason.replace('_', ' ')}: trial {source.listed(trials)}"
        )
        recorded.notes.append(text)
        output.note(f"Note: {text}")
    if not result.estimate.pushes:
        raise NotEnoughEvidence(f"{path} holds no push with a speed and a distance")
    return result.estimate
