"""What the box task's commands share: reading a SOURCE's pushes, and calibrating on them."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from simreal_ros.cli import flags, output
from simreal_ros.common.errors import NotEnoughEvidence, listed
from simreal_ros.common.paths import user_path
from simreal_ros.data.recording import AUTOMATIC, Selection
from simreal_ros.pushing.estimation import offline
from simreal_ros.pushing.estimation.curve import Interval
from simreal_ros.pushing.estimation.estimate import Estimate
from simreal_ros.pushing.measurement import source
from simreal_ros.pushing.measurement.source import Source
from simreal_ros.pushing.report import wording
from simreal_ros.pushing.rig import Rig

_SHOWN_ERROR = 0.005  # the least systematic error that is mentioned, as a fraction of the friction


def options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Adds SOURCE and its flags, which the command gets as ``path``, ``rig`` and ``selection``."""
    path = click.argument("path", metavar="SOURCE", type=click.Path(path_type=Path))
    return path(flags.source_rig(flags.selection_options(command)))


def read(
    path: Path, rig: str | None = None, selection: Selection = AUTOMATIC, judged: bool = False
) -> Source:
    """Reads a SOURCE's pushes as ``source.read`` does, and prints the notes on stderr."""
    recorded = source.read(
        user_path(path), Rig.load(rig) if rig else None, selection, judged=judged
    )
    output.notes(recorded.notes)
    return recorded


def estimate(path: Path, recorded: Source) -> Estimate:
    """Calibrates on a SOURCE's pushes, and raises NotEnoughEvidence if none can be used.

    The trials that were left out, and any cautions, are printed and added to the source's notes.
    """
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


def print_estimate(estimate: Estimate, rig: Rig | None = None) -> None:
    """Prints the friction, the launch gain and what else was found. With the rig, also advice."""
    summary = estimate.summary()
    friction = f"{wording.interval(estimate.friction)} at {summary['friction']['at_speed']:.2f} m/s"
    if estimate.effective:
        friction += "; effective: with no launch speed measured, it includes the arm's gain"
    output.field("friction", friction)
    if estimate.systematic_error >= _SHOWN_ERROR:
        error = f"{estimate.systematic_error:.1%}"
        output.field(
            "camera", f"the interval allows {error} for an off-size sheet or a rolling shutter"
        )
    if estimate.gain:
        output.field(
            "launch gain",
            f"{wording.interval(estimate.gain)} at {summary['gain']['at_speed']:.2f} m/s",
        )
    if arm := summary["arm_gain"]:
        ratio = Interval(arm["mean"], arm["low"], arm["high"])
        output.field(
            "arm's gain", f"{wording.interval(ratio)}: the tip's speed at contact, by the joints"
        )
    slope, wear = summary["speed_dependence"], summary["wear"]
    if slope["low"] * slope["high"] > 0:
        output.field(
            "with speed",
            f"friction goes as speed to the power {wording.interval(Interval(**slope))}",
        )
    if wear["low"] * wear["high"] > 0:
        output.field("wear", f"{wear['mean']:+.1%} of friction in a hundred pushes")
    if estimate.changes:
        output.field(
            "changes",
            f"noticed at push {', '.join(str(index + 1) for index in estimate.changes[-10:])}",
        )
    for label, text in wording.facts(estimate, rig):
        output.field(label, text)
