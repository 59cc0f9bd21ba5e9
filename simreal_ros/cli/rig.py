"""``simreal rig``: checks a rig file, and prints it."""

from pathlib import Path

import click

from simreal_ros.cli import flags, output
from simreal_ros.common import documents
from simreal_ros.common.errors import InputError
from simreal_ros.common.text import read_text
from simreal_ros.pushing import rig_file
from simreal_ros.pushing.planning import preflight
from simreal_ros.pushing.planning.preflight import Survey
from simreal_ros.pushing.report import swing_plot
from simreal_ros.pushing.rig import Rig
from simreal_ros.pushing.worlds.world import World


@click.command()
@click.argument("name", metavar="RIG")
@click.option(
    "--picture",
    type=click.Path(path_type=Path, dir_okay=False),
    help="Draw the swing into this PNG, also if it is refused.",
)
@flags.json
def rig(name: str, picture: Path | None, as_json: bool) -> None:
    """Check a rig, and print its file. Nothing moves.

    Every strike that it allows is checked against the table and the URDF's limits.

    To start one of your own: simreal rig gym > my_rig.yaml
    """
    if picture and picture.suffix.lower() != ".png":
        raise InputError(f"the picture is a PNG, so its name must end in .png: {picture}")
    survey = Survey(Rig.load(name))
    if picture:
        output.write_new(picture, swing_plot.png(survey))
    notes = preflight.review(survey)
    path, document = rig_file.read(name, ())
    if "world" in document:
        World.load(name, any_model=True)
    if as_json:
        output.print_json(document)
    else:
        click.echo(read_text(path, documents.MAX_BYTES), nl=False)
        for label, text in margins(survey):
            output.note(f"{label:<12} {text}")
    output.notes(notes)


def margins(survey: Survey) -> list[tuple[str, str]]:
    """Labelled lines on how near the rig's strikes come to the table and the effort limits."""
    lowest, heaviest = survey.lowest, survey.heaviest
    facts = [("clearance", f"{1000 * lowest.height:.1f} mm over the table, at '{lowest.link}'")]
    if heaviest.load:
        facts.append(("torque", f"{heaviest.load:.0%} of the effort limit, at '{heaviest.joint}'"))
    return facts
