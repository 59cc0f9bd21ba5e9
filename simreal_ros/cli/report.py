"""``simreal report``: one HTML page on a SOURCE.

The box task is imported only where it is needed: see ``trials``.
"""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import click

from simreal_ros.cli import flags, outcomes, output
from simreal_ros.common.errors import InputError
from simreal_ros.common.paths import user_path
from simreal_ros.data import run_folder
from simreal_ros.data.recording import Selection
from simreal_ros.data.table.results import ResultTable
from simreal_ros.evaluation import gate, result_tables

if TYPE_CHECKING:
    from simreal_ros.pushing.measurement.source import Source
    from simreal_ros.pushing.rig import Rig


@click.command()
@click.argument("path", metavar="SOURCE", type=click.Path(path_type=Path))
@flags.source_rig
@flags.selection_options
@flags.table_policy
@click.option(
    "--require", type=float, help="The success rate to show.  [default: the run's, or 0.95]"
)
@click.option(
    "--out", type=click.Path(path_type=Path), help="The page.  [default: a new report.html here]"
)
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

    For another task's results, the page has the verdict, and a run's trials.
    """
    out = out or run_folder.unused(Path("report.html").absolute())
    output.check_unused(out)
    if require is not None:
        gate.check_requirement(require)
    path, selection = user_path(path), replace(selection, policy=policy)
    named = outcomes.load_rig(rig)
    found = result_tables.read_if_plain(path, selection) or _read(path, named, selection)
    if isinstance(found, ResultTable):
        content, notes = result_tables.verdict_page(found, require)
    else:
        from simreal_ros.pushing.report import page

        result_tables.check_one_policy(path, found.policies)
        content, notes = page.render(found, path, require), found.notes
    output.notes(notes)
    output.write_new(out, content)
    if as_json:
        output.print_json({"report": str(out), "notes": notes})
    else:
        output.field("report", out)


def _read(path: Path, rig: "Rig | None", selection: Selection) -> "ResultTable | Source":
    """Reads a SOURCE that may be of the box task, whose report says more than the verdict.

    A table of results is taken to be if it has speeds, and agrees with the default rig.
    """
    from simreal_ros.pushing.measurement import source

    found = source.read_trials(path, rig, selection)
    if isinstance(found, ResultTable) and path.is_file():  # a pipe can be read only once
        with suppress(InputError):
            read = source.read(path, None, selection, judged=True)
            agreed = (
                p.known_speed and p.success == p.is_hit(read.rig.targets) for p in read.pushes
            )
            return read if read.own_results and all(agreed) else found
    return found
