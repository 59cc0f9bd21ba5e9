"""``simreal table``: writes any SOURCE as a CSV file."""

import itertools
from pathlib import Path

import click

from simreal_ros.cli import flags, output, sources
from simreal_ros.common.errors import InputError
from simreal_ros.common.paths import user_path
from simreal_ros.data import run_folder
from simreal_ros.data.recording import Selection
from simreal_ros.data.table import csv_out
from simreal_ros.pushing.measurement import rows
from simreal_ros.pushing.rig import Rig


@click.command()
@sources.options
@click.option("--frames", is_flag=True, help="One instant a row: the poses and the joints.")
@click.option(
    "--out",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="The CSV file.  [default: standard output; with --json, table.csv]",
)
@flags.json
def table(
    path: Path, rig: str | None, selection: Selection, frames: bool, out: Path | None, as_json: bool
) -> None:
    """Write the pushes of a run, a bag or a table as CSV, or its frames.

    Every command that reads a SOURCE reads the file back.
    """
    if out:
        output.check_unused(out := user_path(out))
        if out.suffix.lower().startswith((".xls", ".ods")):
            raise InputError(f"{out}: the table is written as CSV, so end its name in .csv")
    elif as_json:
        out = run_folder.unused(Path("table.csv"))
    found, notes = rows.read(user_path(path), Rig.load(rig) if rig else None, selection, frames)
    output.notes(notes)
    counter = itertools.count()
    parts = csv_out.table(row for row, _ in zip(found, counter, strict=False))
    if not out:
        for part in parts:
            click.echo(part, nl=False)
        return
    output.write_new(out, parts)
    if as_json:
        output.print_json({"table": str(out), "rows": next(counter), "notes": notes})
    else:
        output.field("rows", next(counter))
        output.field("table", out)
