"""``simreal gate``."""

from dataclasses import replace
from pathlib import Path

import click
from click.core import ParameterSource

from simreal_ros.cli import flags, output
from simreal_ros.common.paths import user_path
from simreal_ros.common.text import percent
from simreal_ros.data.recording import Selection
from simreal_ros.data.table.results import ResultTable
from simreal_ros.evaluation import gate as gates
from simreal_ros.evaluation import result_tables
from simreal_ros.pushing.analysis import audit, sessions, simulated_trials
from simreal_ros.pushing.analysis.audit import Audit
from simreal_ros.pushing.analysis.sessions import Session
from simreal_ros.pushing.estimation import offline
from simreal_ros.pushing.measurement import source
from simreal_ros.pushing.measurement.source import Source
from simreal_ros.pushing.rig import Rig


@click.command()
@click.argument(
    "paths", metavar="SOURCE...", nargs=-1, required=True, type=click.Path(path_type=Path)
)
@flags.source_rig
@flags.selection_options
@flags.table_policy
@click.option("--require", default=gates.USUAL, show_default=True, help="The success rate to show.")
@flags.json
def gate(
    paths: tuple[Path, ...],
    rig: str | None,
    selection: Selection,
    policy: str | None,
    require: float,
    as_json: bool,
) -> int:
    """Say whether the robot is fit to deploy. Look as often as you like.

    A SOURCE is a run, a bag, or a table of any task's trials, which needs only a column 'success'.
    Several of one frozen policy count as one sequence, in the order given. The exit status is 0 for
    pass, 1 for fail and 3 for inconclusive.
    """
    gates.check_requirement(require)
    paths, selection = tuple(map(user_path, paths)), replace(selection, policy=policy)
    named = Rig.load(rig) if rig else None
    judged: gates.Gate | Audit
    found = [source.read_trials(path, named, selection) for path in paths]
    tables = [one for one in found if isinstance(one, ResultTable)]
    if plain := len(tables) == len(found):
        judged, simulated = result_tables.gate(tables, require), None
        notes = result_tables.notes(tables)
        if named:
            notes = [*notes, "--rig was not used: it judges a target and a distance"]
    else:
        recorded = sessions.join(_sittings(paths, found, named, selection))
        result = offline.calibrate(recorded)
        judged = Audit.of(recorded, require, result.changed_at)
        simulated = simulated_trials.simulated_success(recorded, result.estimate)
        notes = recorded.notes + _other_requirement(recorded, require)
    output.notes(notes := notes + judged.notes)
    if as_json:
        summary = audit.WITHOUT_A_RIG | judged.summary()
        output.print_json(summary | {"simulated": simulated, "notes": notes})
    else:
        output.print_verdict(judged)
        if plain:
            output.field("judged by", result_tables.basis(tables))
        if simulated is not None:
            output.field("simulated", f"at best {percent(simulated)}: an upper bound, not evidence")
    return gates.EXIT_STATUS[judged.verdict].command


def _sittings(
    paths: tuple[Path, ...],
    found: list[Source | ResultTable],
    rig: Rig | None,
    selection: Selection,
) -> list[Session]:
    """Beside pushes, every table is one of pushes. What names no rig is judged by a run's."""
    runs = (one.rig for one in found if isinstance(one, Source) and one.info)
    shared, joined = None if rig else next(runs, None), []
    for path, one in zip(paths, found, strict=True):
        if isinstance(one, ResultTable) or (shared and not one.info):
            one = source.read(path, rig, selection, shared, judged=True)
        result_tables.check_one_policy(path, one.policies)
        joined.append(Session(path, one))
    return joined


def _other_requirement(recorded: Source, require: float) -> list[str]:
    own = recorded.info.gate if recorded.info else None
    given = click.get_current_context().get_parameter_source("require") != ParameterSource.DEFAULT
    if given or own in (None, require):
        return []
    return [f"the run's own gate was not at {require:g}: for its verdict, give --require {own:g}"]
