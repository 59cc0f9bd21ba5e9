"""``simreal compare``."""

from collections.abc import Iterator
from dataclasses import replace

import click

from simreal_ros.cli import flags, output
from simreal_ros.common.documents import Document
from simreal_ros.common.errors import InputError, NotEnoughEvidence, listed
from simreal_ros.common.paths import user_path
from simreal_ros.common.text import percent
from simreal_ros.data.bag import reader
from simreal_ros.data.recording import Selection
from simreal_ros.data.run_folder import RunFolder
from simreal_ros.data.table.results import ResultTable
from simreal_ros.evaluation import result_tables
from simreal_ros.evaluation.comparison import Comparison
from simreal_ros.pushing.analysis import comparison
from simreal_ros.pushing.analysis.comparison import Contender
from simreal_ros.pushing.measurement import source
from simreal_ros.pushing.options import RunOptions
from simreal_ros.pushing.policies import catalog
from simreal_ros.pushing.rig import Rig
from simreal_ros.pushing.worlds.world import World

_TOO_FEW = "give two or more runs, bags and tables; or two or more policies"


@click.command()
@click.argument("names", metavar="A B [C ...]", nargs=-1, required=True)
@flags.source_rig
@flags.selection_options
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

    Runs, bags and tables are judged by their trials. A table may be of any task: it needs only a
    column 'success', and may hold several policies, in a column 'policy'. Policies by name are
    played in the rig's simulated world, after --practice pushes, until the answer is known or
    --trials are made. With three or more, it also says how well simulation predicts their order.
    """
    kinds = {_is_policy(name) for name in names}
    played = kinds == {True}
    if len(kinds) > 1 or (played and len(names) < 2):
        raise InputError(_TOO_FEW)
    notes: list[str] = []
    used: Rig | None
    if played:
        used = Rig.load(rig or RunOptions.rig, overrides)
        world = World.load(rig or RunOptions.rig, overrides)
        contenders = comparison.play(names, used, world, **play)
    elif overrides:
        raise InputError(
            "--set changes the simulated world, and recorded trials are not played in it"
        )
    else:
        used, contenders = _recorded(names, Rig.load(rig) if rig else None, selection, notes)
    if len(contenders) < 2:
        raise InputError(f"{_TOO_FEW}. One table will do if it has a column 'policy'")
    compared = Comparison([one.entry for one in contenders])
    found: Document = compared.summary() | {"stand_in": played, "notes": notes + compared.notes}
    found["ranking"] = used and comparison.ranking(used, contenders, found["entries"])
    output.notes(found["notes"])
    if as_json:
        output.print_json(found)
    else:
        _print(found)
    return 0 if found["winner"] else NotEnoughEvidence.exit_status


def _is_policy(name: str) -> bool:
    path = user_path(name)
    if path.exists():
        return reader.is_document(path)
    return catalog.saved_at(name) is None  # raises for a name that is nothing at all


def _recorded(
    names: tuple[str, ...], rig: Rig | None, selection: Selection, notes: list[str]
) -> tuple[Rig | None, list[Contender]]:
    """The contenders, and the rig of the first that is of the box task. Adds to ``notes``."""
    contenders: list[Contender] = []
    rigs, tables, alone = [], [], len(names) == 1
    for name in names:
        found = source.read_trials(user_path(name), rig, selection)
        if isinstance(found, ResultTable):
            contenders += map(Contender, result_tables.entries(found, name, alone))
            tables.append(found)
        else:
            contenders += _of_pushes(name, found, rig, selection, alone)
            rigs.append(found.rig)
        notes += found.notes if alone else (f"{name}: {note}" for note in found.notes)
    result_tables.check_same_tasks(tables)
    if len({one.targets for one in rigs}) > 1:
        raise InputError(
            "these trials' rigs differ in their 'targets', so a hit does not mean the same in "
            "each. Name one rig to judge them all by, with --rig"
        )
    if len(names_of_rigs := dict.fromkeys(one.name for one in rigs)) > 1:
        notes.append(f"these were made on different rigs: {listed(list(names_of_rigs))}")
    return next(iter(rigs), None), contenders


def _of_pushes(
    name: str, recorded: source.Source, rig: Rig | None, selection: Selection, alone: bool
) -> Iterator[Contender]:
    path, policies = user_path(name), recorded.policies
    if len(policies) > 1:
        names = result_tables.entry_names(name, policies, alone)
        for own_name, one in zip(names, policies, strict=True):
            own = source.read(path, rig, replace(selection, policy=one), judged=True)
            yield comparison.recorded(own_name, own, None)
        return
    saved = RunFolder(path).policy
    needed = not rig and any(push.step > 1 for push in recorded.pushes)  # to simulate its nudges
    policy = catalog.make(str(saved), recorded.rig) if needed and saved.exists() else None
    yield comparison.recorded(name, recorded, policy if policy and not policy.corrects else None)


def _print(found: Document) -> None:
    simulators = list(found["ranking"] or ())
    output.table(
        [
            "in the simulated world" if found["stand_in"] else "",
            "successes",
            "rate",
            "bounds",
            *simulators,
        ],
        [
            [
                row["name"] + (" (still learning)" if row["learning"] else ""),
                f"{row['successes']} of {row['trials']}"
                + (f" ({row['unmeasured']} unmeasured)" if row["unmeasured"] else ""),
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
    click.echo(f"This assumes that each entry's {found['assumes']}.")
    if any(row["unmeasured"] for row in found["entries"]):
        click.echo("An unmeasured trial counts against its entry's win, and never toward its loss.")
    for name in simulators:
        ranking = found["ranking"][name]
        correlation = "none" if ranking["correlation"] is None else f"{ranking['correlation']:.2f}"
        click.echo(
            f"The simulator as {name} has a rank violation of {ranking['rank_violation']:.3f} "
            f"(0 is the same order), and a correlation of {correlation}."
        )
