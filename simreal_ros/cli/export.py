"""``simreal export``."""

from pathlib import Path

import click

from simreal_ros.calibration.estimate import Estimate
from simreal_ros.cli import flags, output, sources
from simreal_ros.config.text import read_bytes
from simreal_ros.errors import InputError
from simreal_ros.identification.export import models, ranges
from simreal_ros.records import bag_reader
from simreal_ros.records.selection import Selection

_FILE = click.Path(path_type=Path)
_MAX_MODEL_BYTES = 2**24


@click.command()
@click.argument("path", metavar="SOURCE", type=_FILE)
@click.argument("model", type=_FILE, required=False)
@click.option(
    "--box", default="box", show_default=True, help="The box's model, link, body or geom."
)
@click.option("--floor", default="", help="The floor's.  [default: every plane]")
@click.option(
    "--out", type=_FILE, help="The copy of MODEL.  [default: beside it, as NAME_calibrated]"
)
@click.option(
    "--ranges", "ranges_file", type=_FILE, help="[default: beside the copy, as NAME_ranges.yaml]"
)
@sources.selection_options
@flags.json
def export(
    path: Path,
    model: Path | None,
    box: str,
    floor: str,
    out: Path | None,
    ranges_file: Path | None,
    selection: Selection,
    as_json: bool,
) -> None:
    """Write the calibrated friction into a copy of an SDF, URDF or MJCF MODEL, and ranges as YAML.

    SOURCE is a calibration file, a run, a bag or a table.
    """
    estimate = _estimate(path, selection)
    if out and not model:
        raise InputError("--out names the copy of a MODEL, and none is given")
    if model:
        out = out or model.with_stem(f"{model.stem}_calibrated")
    ranges_file = ranges_file or (
        out.with_name(f"{out.stem}_ranges.yaml") if out else Path("ranges.yaml")
    )
    output.check_unused(*filter(None, (out, ranges_file)))
    done: list[str] = []
    if model and out:
        content = read_bytes(model, _MAX_MODEL_BYTES)
        content, done = models.set_friction(content, str(model), estimate.friction.mean, box, floor)
        output.write_new(out, content)
    output.write_new(ranges_file, ranges.to_yaml(estimate).encode())
    done += ranges.cautions(estimate)
    if as_json:
        files = {"model": str(out) if out else None, "ranges": str(ranges_file)}
        output.print_json(ranges.describe(estimate) | files | {"notes": done})
        return
    output.print_estimate(estimate)
    for line in done:
        click.echo(line)
    for label, file in (("model", out), ("ranges", ranges_file)):
        if file:
            output.field(label, file)


def _estimate(path: Path, selection: Selection) -> Estimate:
    if bag_reader.is_document(path):
        return Estimate.load(path)
    return sources.estimate(path, sources.read(path, selection=selection))
