"""``simreal report``."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import click

from simreal_ros.cli import flags, output, sources
from simreal_ros.common import pages
from simreal_ros.common.errors import InputError
from simreal_ros.common.paths import user_path
from simreal_ros.data import run_folder
from simreal_ros.data.recording import Selection
from simreal_ros.data.table.results import ResultTable
from simreal_ros.evaluation import gate, result_tables
from simreal_ros.pushing.measurement import source
from simreal_ros.pushing.report import page
from simreal_ros.pushing.rig import Rig
from simreal_ros.version import __version__


@click.command()
@sources.options
@flags.table_policy
@click.option(
    "--require", type=float, help="The success rate to show.  [default: the run's, or 0.95]"
)
@click.option("--out", type=click.Path(path_type=Path), help="[default: a new report.html here]")
@flags.json
def report(
    path: Path,
    rig: str | None,
    selection: Selection,
    policy: str | None,
    require: float | None,
    out: Path | None,
    as_json: bool,
) -> None:
    """Write one offline HTML page: the verdict, predictions, friction, gaps and failures.

    For a table of another task's results, the page has the verdict alone.
    """
    out = out or run_folder.unused(Path("report.html").absolute())
    output.check_unused(out)
    if require is not None:
        gate.check_requirement(require)
    selection = replace(selection, policy=policy)
    found = source.read_trials(path := user_path(path), Rig.load(rig) if rig else None, selection)
    if isinstance(found, ResultTable):
        found = _as_pushes(path, selection) or found
    if isinstance(found, ResultTable):
        content, notes = _verdict_page([found], require or gate.USUAL)
    else:
        result_tables.check_one_policy(path, found.policies)
        content, notes = page.render(found, path, require), found.notes
    output.notes(notes)
    output.write_new(out, content)
    if as_json:
        output.print_json({"report": str(out), "notes": notes})
    else:
        output.field("report", out)


def _as_pushes(path: Path, selection: Selection) -> source.Source | None:
    """A table of results is of the box task if it has speeds, and agrees with the default rig."""
    if path.is_file():  # a pipe can be read only once
        with suppress(InputError):
            read = source.read(path, None, selection, judged=True)
            agreed = (
                p.known_speed and p.success == p.is_hit(read.rig.targets) for p in read.pushes
            )
            return read if read.own_results and all(agreed) else None
    return None


def _verdict_page(tables: list[ResultTable], require: float) -> tuple[bytes, list[str]]:
    judged = result_tables.gate(tables, require)
    notes = result_tables.notes(tables) + judged.notes
    content = pages.fill(
        "simreal_ros.evaluation",
        "verdict.html.j2",
        title=tables[0].path.name,
        gate=judged.summary(),
        explanation=judged.explain(),
        facts=[("judged by", result_tables.basis(tables)), *judged.facts()],
        notes=notes,
        version=__version__,
    )
    return content, notes
