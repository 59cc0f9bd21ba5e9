"""``simreal report``."""

from pathlib import Path

import click

from simreal_ros.cli import flags, output, sources
from simreal_ros.evaluation import gate
from simreal_ros.records import run_folder
from simreal_ros.records.selection import Selection
from simreal_ros.report import page


@click.command()
@sources.options
@click.option(
    "--require", type=float, help="The success rate to show.  [default: the run's, or 0.95]"
)
@click.option("--out", type=click.Path(path_type=Path), help="[default: a new report.html here]")
@flags.json
def report(
    path: Path,
    rig: str | None,
    selection: Selection,
    require: float | None,
    out: Path | None,
    as_json: bool,
) -> None:
    """Write one offline HTML page: the verdict, predictions, friction, gaps and failures."""
    out = out or run_folder.unused(Path("report.html").absolute())
    output.check_unused(out)
    if require is not None:
        gate.check_requirement(require)
    recorded = sources.read(path, rig, selection, judged=True)
    output.write_new(out, page.render(recorded, path, require))
    if as_json:
        output.print_json({"report": str(out), "notes": recorded.notes})
    else:
        output.field("report", out)
