"""``simreal study``: compares the methods in simulation."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import TypeVar

import click

from simreal_ros.cli import flags, output
from simreal_ros.common import workers
from simreal_ros.common.documents import Document
from simreal_ros.common.errors import InputError
from simreal_ros.common.paths import user_path
from simreal_ros.data import run_folder
from simreal_ros.data.table import csv_out
from simreal_ros.pushing.analysis import study as studies
from simreal_ros.pushing.analysis.study import Study
from simreal_ros.pushing.report import study_plot
from simreal_ros.pushing.rig import Rig
from simreal_ros.pushing.worlds.world import World

Item = TypeVar("Item")


@click.command()
@flags.run_options("rig", "overrides")
@click.option("--methods", default="all", show_default=True, help="Names, or a module:Class.")
@click.option(
    "--worlds", default="reference", show_default=True, help=f"{', '.join(studies.WORLDS)}, or all."
)
@click.option(
    "--real-trials",
    help="The real pushes that a method learns from.  [default: 1,3,10,30,100; with a sweep, 10]",
)
@click.option(
    "--sweep",
    "sweeps",
    multiple=True,
    metavar="KEY=A,B,C",
    help="Values of width, world.KEY, data.KEY, wobble or blunders. May be repeated.",
)
@click.option(
    "--targets",
    type=click.IntRange(1, 10**7),
    default=Study.targets,
    show_default=True,
    help="The new targets on which each trained method is tried.",
)
@click.option(
    "--repeats",
    type=click.IntRange(2, 10**5),
    default=Study.repeats,
    show_default=True,
    help="How often each method is trained afresh.",
)
@click.option(
    "--seed",
    type=click.IntRange(0),
    default=Study.seed,
    show_default=True,
    help="Of all that is random.",
)
@click.option(
    "--out",
    default="",
    metavar="DIR",
    help="For the table and the plot.  [default: runs/study_DATE]",
)
@flags.scheduler
@flags.json
def study(
    rig: str,
    overrides: tuple[str, ...],
    methods: str,
    worlds: str,
    real_trials: str | None,
    sweeps: tuple[str, ...],
    out: str,
    scheduler: str,
    as_json: bool,
    **sizes: int,
) -> None:
    """Compare the methods on simulated worlds, by how many real pushes each may use.

    Lists are separated by commas. Example: simreal study --methods randomized,calibrated
    --sweep world.friction=0.15,0.25,0.35
    """
    usual = (10,) if sweeps else Study.real_trials
    counts = _listed("--real-trials", real_trials, int) if real_trials else usual
    pairs = [one.partition("=") for one in sweeps]
    loaded = Rig.load(rig, overrides)
    plan = Study(
        loaded,
        World.load(rig, overrides),
        studies.methods_for(loaded) if methods == "all" else _listed("--methods", methods, str),
        studies.WORLDS if worlds == "all" else _listed("--worlds", worlds, str),
        counts,
        sweep={key: _listed(f"--sweep {key}", values, float) for key, _, values in pairs},
        **sizes,
    )
    folder = user_path(out) if out else run_folder.dated("study_")
    table, plot = folder / "study.csv", folder / "study.png"
    output.check_unused(table, plot)
    tasks = plan.tasks()
    rows = studies.rows(
        tasks, output.progress("Studying", workers.run(tasks, scheduler), len(tasks))
    )
    output.write_new(table, csv_out.table([{"rig": plan.rig.name} | row for row in rows]))
    output.write_new(plot, study_plot.png(rows, list(plan.sweep)))
    if as_json:
        output.print_json({"rows": rows, "table": str(table), "plot": str(plot)})
        return
    _print(rows, list(plan.sweep))
    output.field("table", table)
    output.field("plot", plot)


def _listed(option: str, text: str, kind: Callable[[str], Item]) -> list[Item]:
    try:
        items = [kind(item) for item in text.replace(",", " ").split()]
    except ValueError:
        items = []
    if not items or "nan" in map(str, items):
        raise InputError(f"{option} is '{text}', and must be a list with commas between its items")
    return list(dict.fromkeys(items))


def _print(rows: Sequence[Document], sweep: list[str]) -> None:
    """Prints a table for each world. The last swept key, or else the real trials, runs across."""
    *others, across = ["real_trials", *sweep]
    blocks: defaultdict[str, defaultdict[str, dict[float, str]]] = defaultdict(
        lambda: defaultdict(dict)
    )
    for row in rows:
        title = ", ".join([row["world"], *(f"{key} {row[key]:g}" for key in others)])
        digits = 2 if 0.99 < row["success"] < 1 else 1
        half = max(row["high"] - row["success"], row["success"] - row["low"])
        cell = f"{100 * row['success']:.{digits}f} ±{100 * half:.{digits}f}"
        blocks[title][row["method"]][row[across]] = cell
    for title, lines in blocks.items():
        columns = sorted(next(iter(lines.values())))
        click.echo(f"{title}: % of targets hit, with 95% intervals")
        output.table(
            [across.replace("_", " "), *(f"{column:g}" for column in columns)],
            [[method, *(cells[column] for column in columns)] for method, cells in lines.items()],
        )
        click.echo()
