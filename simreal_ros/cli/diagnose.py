"""``simreal diagnose``: the gaps between the simulator and recorded pushes."""

from pathlib import Path

import click

from simreal_ros.cli import flags, output, sources
from simreal_ros.common.text import percent
from simreal_ros.data.recording import Selection
from simreal_ros.pushing.analysis import diagnosis


@click.command()
@sources.options
@flags.json
def diagnose(path: Path, rig: str | None, selection: Selection, as_json: bool) -> None:
    """Rank the gaps between the simulator and recorded trials, by the success that each costs."""
    recorded = sources.read(path, rig, selection)
    found = diagnosis.diagnose(recorded)
    output.notes(found["notes"])
    if as_json:
        output.print_json(found | {"notes": recorded.notes + found["notes"]})
        return
    if not found["gaps"]:
        click.echo(
            f"No gap was found: these {found['pushes']} pushes are as the simulator expects."
        )
        return
    click.echo(
        f"A push that trusts the simulator hits {percent(found['simulated'])} there and "
        f"{percent(found['real'])} here. Calibrated, it would hit {percent(found['calibrated'])}."
    )
    for gap in found["gaps"]:
        click.echo()
        output.field(gap["kind"].replace("_", " "), f"{percent(gap['share'])} of the loss")
        output.field("  evidence", gap["evidence"])
        output.field("  next", gap["next"])
    for ambiguity in found["ambiguous"]:
        between = " from ".join(ambiguity["between"])
        click.echo(f"\nThese data cannot tell {between}. {ambiguity['measure']}")
