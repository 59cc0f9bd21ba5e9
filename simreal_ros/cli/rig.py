"""``simreal rig``."""

import click

from simreal_ros.cli import flags, output
from simreal_ros.config import documents, rig_file
from simreal_ros.config.rig import Rig
from simreal_ros.config.text import read_text
from simreal_ros.sim.world import World
from simreal_ros.task.strike import StrikePlanner


@click.command()
@click.argument("name", metavar="RIG")
@flags.json
def rig(name: str, as_json: bool) -> None:
    """Check a rig, and print its file.

    To start one of your own: simreal rig gym > my_rig.yaml
    """
    StrikePlanner(Rig.load(name))
    path, document = rig_file.read(name, ())
    if "world" in document:
        World.load(name, any_model=True)
    if as_json:
        output.print_json(document)
    else:
        click.echo(read_text(path, documents.MAX_BYTES), nl=False)
