"""``simreal compare``."""

from pathlib import Path

import click

from simreal_ros.cli import flags, output, sources
from simreal_ros.config.documents import Document
from simreal_ros.config.options import RunOptions
from simreal_ros.config.resources import user_path
from simreal_ros.config.rig import Rig
from simreal_ros.errors import InputError, NotEnoughEvidence
from simreal_ros.evaluation import comparison
from simreal_ros.evaluation.comparison import Entry
from simreal_ros.policies import catalog
from simreal_ros.records import bag_reader
from simreal_ros.records.run_folder import RunFolder
from simreal_ros.records.selection import Selection
from simreal_ros.report.wording import percent
from simreal_ros.sim.world import World


@click.command()
@click.argument("names", metavar="A B [C ...]", nargs=-1, required=True)
@sources.rig_option
@sources.selection_options
@flags.run_options("overrides")
@click.option("--practice", type=click.IntRange(0, 10**5), default=10, show_default=True)
@click.option("--trials", type=click.IntRange(1, 10**6), default=2000, show_default=True)
@click.option("--seed", type=click.IntRange(0), default=0, show_default=True)
@flags.json
def compare(
    names: tuple[str, ...],
    rig: str | None,
    selection: Selection,
    overrides: tuple[str, ...],
    as_json: bool,
    **play: int,
) -> int:
    """Say which of several runs or policies is the best. Look as often as you like.

    Runs, bags and tables are judged by their trials. Policies are played in the rig's simulated
    world, after --practice pushes, until the answer is known or --trials are made. With three or
    more, it also says how well simulation predicts their order.
    """
    kinds = {_is_policy(name) for name in names}
    if len(names) < 2 or len(kinds) > 1:
        raise InputError("give two or more runs, bags and tables; or two or more policies")
    if kinds == {True}:
        used = Rig.load(rig or RunOptions.rig, overrides)
        entries = comparison.play(names, used, World.load(rig or RunOptions.rig, overrides), **play)
    elif overrides:
        raise InputError(
            "--set changes the simulated world, and recorded trials are not played in it"
        )
    else:
        used, entries = _recorded(names, rig, selection)
    found = comparison.compare(used, entries) | {"stand_in": kinds == {True}}
    if as_json:
        output.print_json(found)
    else:
        _print(found)
    return 0 if found["winner"] else NotEnoughEvidence.exit_status


def _is_policy(name: str) -> bool:
    path = user_path(name)
    if path.exists():
        return bag_reader.is_document(path)
    return catalog.saved_at(name) is None  # raises for a name that is nothing at all


def _recorded(
    names: tuple[str, ...], rig: str | None, selection: Selection
) -> tuple[Rig, list[Entry]]:
    read, entries = [sources.read(Path(name), rig, selection, judged=True) for name in names], []
    for name, source in zip(names, read, strict=True):
        saved = RunFolder(user_path(name)).policy
        needed = not rig and any(push.step > 1 for push in source.pushes)  # to simulate its nudges
        policy = catalog.make(str(saved), source.rig) if needed and saved.exists() else None
        simulable = policy if policy and not policy.corrects else None
        entries.append(comparison.recorded(name, source, simulable))
    if len({(source.rig.name, source.rig.targets) for source in read}) > 1:
        output.note("Note: these differ in their rig or its targets, and so in their task")
    return read[0].rig, entries


def _print(found: Document) -> None:
    simulators = list(found["ranking"] or ())
    output.table(
        [
            "in the simulated world" if found["stand_in"] else "",
            "hits",
            "rate",
            "bounds",
            *simulators,
        ],
        [
            [
                row["name"] + (" (still learning)" if row["learning"] else ""),
                f"{row['successes']} of {row['trials']}",
                percent(row["success"]),
                f"{percent(row['low'])} to {percent(row['high'])}",
                *(percent(row[name]) for name in simulators),
            ]
            for row in found["entries"]
        ],
    )
    if found["winner"]:
        click.echo(f"\n{found['winner']} is the best, with 95% confidence.")
    elif more := found["more_trials"]:
        click.echo(f"\nInconclusive. At these rates it takes about {more} more trials of each.")
    else:
        click.echo("\nInconclusive. At these rates no number of trials would tell.")
    for name in simulators:
        ranking = found["ranking"][name]
        correlation = "none" if ranking["correlation"] is None else f"{ranking['correlation']:.2f}"
        click.echo(
            f"The simulator as {name} has a rank violation of {ranking['rank_violation']:.3f} "
            f"(0 is the same order), and a correlation of {correlation}."
        )
