"""What the commands print alike."""

import json

import click

from simreal_ros.calibration.estimate import Estimate
from simreal_ros.evidence.trial_line import interval
from simreal_ros.model.documents import Document

INTERRUPTED = 130  # the shell's status for Ctrl-C

json_option = click.option(
    "--json", "as_json", is_flag=True, help="Print one JSON object, and nothing else, on stdout."
)
set_option = click.option(
    "--set",
    "overrides",
    multiple=True,
    metavar="KEY=VALUE",
    help="Change a value of the rig, such as world.friction=0.5. May be repeated.",
)


def print_json(document: Document) -> None:
    click.echo(json.dumps(document, allow_nan=False))


def note(text: str) -> None:
    click.echo(text, err=True)


def field(label: str, value: object) -> None:
    click.echo(f"{label:<12} {value}")


def print_estimate(estimate: Estimate) -> None:
    summary = estimate.summary()
    friction = f"{interval(estimate.friction)} at {summary['friction']['at_speed']:.2f} m/s"
    if estimate.effective:
        friction += "; effective: with no launch speed measured, it includes the arm's gain"
    field("friction", friction)
    if estimate.gain:
        field("launch gain", f"{interval(estimate.gain)} at {summary['gain']['at_speed']:.2f} m/s")
