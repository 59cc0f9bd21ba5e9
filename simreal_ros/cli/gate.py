"""``simreal gate``."""

from pathlib import Path

import click

from simreal_ros.calibration import offline
from simreal_ros.cli import flags, output, sources
from simreal_ros.config.resources import user_path
from simreal_ros.config.rig import Rig
from simreal_ros.evaluation import fitted_worlds, sittings
from simreal_ros.evaluation import gate as gates
from simreal_ros.evaluation.audit import Audit
from simreal_ros.evaluation.sittings import Sitting
from simreal_ros.measurement import source
from simreal_ros.records.selection import Selection
from simreal_ros.report.wording import percent


@click.command()
@click.argument(
    "paths", metavar="SOURCE...", nargs=-1, required=True, type=click.Path(path_type=Path)
)
@sources.rig_option
@sources.selection_options
@click.option("--require", default=gates.USUAL, show_default=True, help="The success rate to show.")
@flags.json
def gate(
    paths: tuple[Path, ...], rig: str | None, selection: Selection, require: float, as_json: bool
) -> int:
    """Say whether the robot is fit to deploy. Look as often as you like.

    Several runs of one frozen policy count as one sequence, in the order given. The exit status is
    0 for pass, 1 for fail and 3 for inconclusive.
    """
    gates.check_requirement(require)
    recorded = sittings.join(_read(paths, Rig.load(rig) if rig else None, selection))
    result = offline.calibrate(recorded)
    judged = Audit.of(recorded, require, result.changed_at)
    notes = recorded.notes + judged.notes
    for text in notes:
        output.note(f"Note: {text}")
    simulated = fitted_worlds.simulated_success(recorded, result.estimate)
    if as_json:
        output.print_json(judged.summary() | {"simulated": simulated, "notes": notes})
    else:
        output.print_verdict(judged)
        if simulated is not None:
            output.field("simulated", f"at best {percent(simulated)}: an upper bound, not evidence")
    return gates.EXIT_STATUS[judged.verdict].command


def _read(paths: tuple[Path, ...], rig: Rig | None, selection: Selection) -> list[Sitting]:
    """What names no rig is judged by that of a run beside it."""

    def read(path: Path, fallback: Rig | None = None) -> Sitting:
        return Sitting(path, source.read(path, rig, selection, fallback, judged=True))

    found = [read(user_path(path)) for path in paths]
    shared = next((one.source.rig for one in found if one.source.info), None)
    if rig or not shared:
        return found
    return [one if one.source.info else read(one.path, shared) for one in found]
