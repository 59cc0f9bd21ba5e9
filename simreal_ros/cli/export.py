"""``simreal export``: a calibrated friction, written into the user's own model."""

import os
from dataclasses import asdict
from pathlib import Path

import click

from simreal_ros.cli import flags, output, sources
from simreal_ros.common.errors import InputError
from simreal_ros.data.bag import reader
from simreal_ros.data.recording import Selection
from simreal_ros.pushing.estimation.estimate import Estimate
from simreal_ros.pushing.export import models, ranges

_FILE = click.Path(path_type=Path)


@click.command()
@click.argument("path", metavar="SOURCE", type=_FILE)
@click.argument("model", type=_FILE, required=False)
@click.option(
    "--box", default="box", show_default=True, help="The box's model, link, body or geom."
)
@click.option(
    "--floor", default="", help="The same for its floor.  [default: what the box rests on]"
)
@click.option(
    "--out", type=_FILE, help="The copy of MODEL.  [default: beside it, as NAME_calibrated]"
)
@click.option(
    "--ranges",
    "ranges_file",
    type=_FILE,
    help="The ranges to randomise over.  [default: beside the copy, as NAME_ranges.yaml]",
)
@click.option("--no-check", is_flag=True, help="Write only the friction, and run no engine.")
@flags.selection_options
@flags.json
def export(
    path: Path,
    model: Path | None,
    box: str,
    floor: str,
    out: Path | None,
    ranges_file: Path | None,
    no_check: bool,
    selection: Selection,
    as_json: bool,
) -> None:
    """Write the calibrated friction into a copy of an SDF, URDF or MJCF MODEL, and ranges as YAML.

    SOURCE is a calibration file, a run, a bag or a table. The box is then slid in the model's own
    engine, and the exit status is 1 if it does not go as far as calibrated.
    """
    estimate = _estimate(path, selection)
    if out and not model:
        raise InputError("--out names the copy of a MODEL, and none is given")
    if model:
        out = out or model.with_stem(f"{model.stem}_calibrated")
    ranges_file = ranges_file or _ranges_beside(out)
    output.check_unused(*filter(None, (out, ranges_file)))
    copy = models.Exported({}, [], None)
    if model and out:
        copy = models.export(model, out, estimate.friction.mean, box, floor, not no_check)
    output.check_unused(*copy.files)
    for place, content in copy.files.items():
        output.write_new(place, content)
    notes = copy.notes + [f"it includes the new file {file.name}" for file in list(copy.files)[1:]]
    output.write_new(ranges_file, ranges.to_yaml(estimate).encode())
    notes += ranges.cautions(estimate)
    if as_json:
        files = {"model": str(out) if out else None, "ranges": str(ranges_file)}
        checked = {"check": asdict(copy.check) if copy.check else None}
        output.print_json(ranges.describe(estimate) | files | checked | {"notes": notes})
        return
    sources.print_estimate(estimate)
    for line in notes:
        click.echo(line)
    if copy.check:
        output.field("checked", copy.check)
    for label, file in (("model", out), ("ranges", ranges_file)):
        if file:
            output.field(label, file)


def _ranges_beside(out: Path | None) -> Path:
    """The ranges' default file. A model of the same name in another format may have taken it."""
    if not out:
        return Path("ranges.yaml")
    usual = out.with_name(f"{out.stem}_ranges.yaml")
    longer = out.with_name(f"{out.stem}_{out.suffix[1:]}_ranges.yaml")
    return longer if os.path.lexists(usual) else usual


def _estimate(path: Path, selection: Selection) -> Estimate:
    """A saved calibration, or one that is made from the pushes in ``path``."""
    if reader.is_document(path):
        return Estimate.load(path)
    return sources.estimate(path, sources.read(path, selection=selection))
