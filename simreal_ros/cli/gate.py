"""``simreal gate``."""

from pathlib import Path

import click

from simreal_ros.calibration import offline
from simreal_ros.cli import flags, output, sources
from simreal_ros.evaluation import fitted_worlds
from simreal_ros.evaluation import gate as gates
from simreal_ros.evaluation.gate import Gate
from simreal_ros.records.selection import Selection
from simreal_ros.report.wording import percent


@click.command()
@sources.options
@click.option("--require", default=gates.USUAL, show_default=True, help="The success rate to show.")
@flags.json
def gate(path: Path, rig: str | None, selection: Selection, require: float, as_json: bool) -> int:
    """Say whether the robot is fit to deploy. Look as often as you like.

    The exit status is 0 for pass, 1 for fail and 3 for inconclusive.
    """
    gates.check_requirement(require)
    recorded = sources.read(path, rig, selection, judged=True)
    judged = Gate.of(recorded.pushes, require)
    simulated = fitted_worlds.simulated_success(recorded, offline.calibrate(recorded).estimate)
    if as_json:
        output.print_json(judged.summary() | {"simulated": simulated, "notes": recorded.notes})
    else:
        output.print_verdict(judged)
        if simulated is not None:
            output.field("simulated", f"at best {percent(simulated)}: an upper bound, not evidence")
    return gates.EXIT_STATUS[judged.verdict].command
