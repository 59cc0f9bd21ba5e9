"""``simreal markers``: prints the markers that the camera tracks."""

from pathlib import Path

import click

from simreal_ros.cli import flags, output
from simreal_ros.pushing.rig import Rig


@click.command()
@flags.run_options("rig", "overrides")
@click.option("--paper", type=click.Choice(["a4", "letter"]), default="a4", show_default=True)
@click.option("--out", type=click.Path(path_type=Path), default="markers.pdf", show_default=True)
@flags.json
def markers(rig: str, overrides: tuple[str, ...], paper: str, out: Path, as_json: bool) -> None:
    """Make a true-to-scale PDF of the camera's markers, and the marks for `simreal align`."""
    from simreal_ros.pushing.tracking import printing  # OpenCV is slow to import

    output.check_unused(out)
    output.write_new(out, printing.pdf(Rig.load(rig, overrides), paper))
    if as_json:
        output.print_json({"pdf": str(out)})
    else:
        click.echo(f"Print {out} at 100%, not 'fit to page'. Each page says what to do with it.")
