"""``simreal compare``: which of several policies is the best.

The box task is imported only where it is needed: see ``trials``.
"""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import click

from simreal_ros.cli import flags, outcomes, output
from simreal_ros.common.documents import Document
from simreal_ros.common.errors import InputError, NotEnoughEvidence, listed
from simreal_ros.common.paths import user_path
from simreal_ros.common.text import percent
from simreal_ros.data.bag import reader
from simreal_ros.data.recording import Selection
from simreal_ros.data.table.results import ResultTable
from simreal_ros.evaluation import result_tables
from simreal_ros.evaluation.comparison import Comparison, Entry

if TYPE_CHECKING:
    from simreal_ros.pushing.analysis.comparison import Contender
    from simreal_ros.pushing.rig import Rig

_TOO_FEW = "give two or more runs, bags and tables; or two or more policies"


@dataclass
class _Candidates:
    """All the ``entries``. Those of the box task are also ``contenders``, on the ``rig``."""

    entries: list[Entry] = field(default_factory=list)
    contenders: "list[Contender]" = field(default_factory=list)
    rig: "Rig | None" = None
    notes: list[str] = field(default_factory=list)


@click.command()
@click.argument("names", metavar="A B [C ...]", nargs=-1, required=True)
@flags.source_rig
@flags.selection_options
@click.option(
    "--set",
    "overrides",
    multiple=True,
    metavar="KEY=VALUE",
    help="Change a key of the rig or its world, for policies that are played. May be repeated.",
)
@click.option(
    "--practice",
    type=click.IntRange(0, 10**5),
    default=10,
    show_default=True,
    help="The pushes that a policy learns from, before it is frozen.",
)
@click.option(
    "--trials",
    type=click.IntRange(1, 10**6),
    default=2000,
    show_default=True,
    help="The most trials that a policy plays.",
)
@click.option(
    "--seed", type=click.IntRange(0), default=0, show_default=True, help="Of the simulated trials."
)
@flags.json
def compare(
    names: tuple[str, ...],
    rig: str | None,
    selection: Selection,
    overrides: tuple[str, ...],
    as_json: bool,
    **play: int,
) -> int:
    """Test which of several runs or policies has the highest success rate.

    The test is sequential, so its verdict holds however often you look.

    Runs, bags and tables are judged by their trials. A table may be of any task: it needs only a
    column 'success', and may hold several policies, in a column 'policy'. Policies by name are
    played in the rig's simulated world, after --practice pushes, until the answer is known or
    --trials are made. With three or more, it also says how well simulation predicts their order.
    """
    kinds = {_is_policy(name) for name in names}
    played = kinds == {True}
    if len(kinds) > 1 or (played and len(names) < 2):
        raise InputError(_TOO_FEW)
    if overrides and not played:
        raise InputError(
            "--set changes the simulated world, and recorded trials are not played in it"
        )
    candidates = _played(names, rig, overrides, play) if played else _read(names, rig, selection)
    if len(candidates.entries) < 2:
        raise InputError(f"{_TOO_FEW}. One table will do if it has a column 'policy'")
    compared = Comparison(candidates.entries)
    found = compared.summary()
    found |= {"stand_in": played, "notes": candidates.notes + compared.notes}
    found["ranking"] = _ranking(candidates, found["entries"])
    output.notes(found["notes"])
    if as_json:
        output.print_json(found)
    else:
        _print(found)
    return 0 if found["winner"] else NotEnoughEvidence.exit_status


def _is_policy(name: str) -> bool:
    """Whether a name is that of a policy to play, and not that of recorded trials."""
    path = user_path(name)
    if path.exists():
        return reader.is_document(path)
    from simreal_ros.pushing.policies import catalog

    return catalog.saved_at(name) is None  # raises for a name that is nothing at all


def _played(
    names: tuple[str, ...], rig: str | None, overrides: tuple[str, ...], play: dict[str, int]
) -> _Candidates:
    from simreal_ros.pushing.analysis import comparison
    from simreal_ros.pushing.options import RunOptions
    from simreal_ros.pushing.rig import Rig
    from simreal_ros.pushing.worlds.world import World

    rig = rig or RunOptions.rig
    loaded = Rig.load(rig, overrides)
    contenders = comparison.play(names, loaded, World.load(rig, overrides), **play)
    return _Candidates([one.entry for one in contenders], contenders, loaded)


def _read(names: tuple[str, ...], rig: str | None, selection: Selection) -> _Candidates:
    """Reads recorded trials, and raises if a success does not mean the same in all of them."""
    read, named = _Candidates(), outcomes.load_rig(rig)
    rigs, tables, alone = [], [], len(names) == 1
    for name in names:
        found = outcomes.read(user_path(name), named, selection)
        if isinstance(found, ResultTable):
            read.entries += result_tables.entries(found, name, alone)
            tables.append(found)
        else:
            from simreal_ros.pushing.analysis import comparison

            contenders = comparison.recorded(name, found, named, selection, alone)
            read.entries += (one.entry for one in contenders)
            read.contenders += contenders
            rigs.append(found.rig)
        read.notes += found.notes if alone else (f"{name}: {note}" for note in found.notes)
    result_tables.check_same_tasks(tables)
    if len({one.targets for one in rigs}) > 1:
        raise InputError(
            "these trials' rigs differ in their 'targets', so a hit does not mean the same in "
            "each. Name one rig to judge them all by, with --rig"
        )
    if len(names_of_rigs := dict.fromkeys(one.name for one in rigs)) > 1:
        read.notes.append(f"these were made on different rigs: {listed(list(names_of_rigs))}")
    read.rig = next(iter(rigs), None)
    return read


def _ranking(candidates: _Candidates, rows: list[Document]) -> Document | None:
    """How well simulation predicts the entries' order, if all of them are of the box task."""
    if not candidates.rig or len(candidates.contenders) < len(candidates.entries):
        return None
    from simreal_ros.pushing.analysis import comparison

    return comparison.ranking(candidates.rig, candidates.contenders, rows)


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
