"""``simreal validate``, and what ``identify`` shares with it."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import click

from simreal_ros.cli import flags, output
from simreal_ros.common.errors import InputError
from simreal_ros.data.recording import Selection
from simreal_ros.engines.catalog import ENGINES
from simreal_ros.sysid import summary, validation
from simreal_ros.sysid.residuals import Error

_WORST_SHOWN = 10


def _pairs(
    context: click.Context, option: click.Parameter, given: tuple[str, ...]
) -> dict[str, str]:
    for text in (text for text in given if "=" not in text):
        raise InputError(f"--match {text}: write RECORDED=MODEL, as in --match rigid_body_1=cube")
    return {name.strip(): own.strip() for name, _, own in (text.partition("=") for text in given)}


def replay_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """The arguments ``model``, ``source``, ``engine``, ``match`` and ``selection``."""
    command = flags.selection_options(command)
    for option in (
        click.option(
            "--match",
            multiple=True,
            metavar="RECORDED=MODEL",
            callback=_pairs,
            help="Which body or joint of the model a recorded one is. RECORDED= leaves it out.",
        ),
        click.option(
            "--engine",
            type=click.Choice(list(ENGINES)),
            help="What runs a URDF.  [default: Gazebo if it is installed]",
        ),
        click.argument("source", type=click.Path(path_type=Path)),
        click.argument("model", type=click.Path(path_type=Path)),
    ):
        command = option(command)
    return command


def keywords(selection: Selection) -> dict[str, Any]:
    """As the library's functions take it."""
    return {
        "namespace": selection.namespace,
        "topic": selection.topics,
        "frame": selection.frames,
        "columns": selection.columns,
    }


@click.command()
@replay_options
@flags.json
def validate(
    model: Path,
    source: Path,
    engine: str | None,
    match: dict[str, str],
    selection: Selection,
    as_json: bool,
) -> None:
    """Replay a recording in an MJCF, SDF or URDF MODEL, and report the error.

    SOURCE is a run, a bag or a table, with free bodies' poses, commanded joints, or both.
    """
    result = validation.validate(model, source, engine=engine, match=match, **keywords(selection))
    for text in result.notes:
        output.note(f"Note: {text}")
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
    output.field(
        "error",
        f"{summary.error(result.error)}, over {len(result.replays)} trials in {result.engine}",
    )


def _print(heading: str, errors: Mapping[str, Error], sliding: set[str]) -> None:
    measures = list({measure: None for error in errors.values() for measure in error})
    rows = [
        [
            name,
            *(summary.size(m, error[m], name in sliding) if m in error else "" for m in measures),
        ]
        for name, error in errors.items()
    ]
    output.table([heading, *measures], rows)
    click.echo()
