"""``simreal gate``: whether a policy is fit to deploy.

The box task is imported only where it is needed: see ``trials``.
"""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import click
from click.core import ParameterSource

from simreal_ros.cli import flags, outcomes, output
from simreal_ros.common.errors import InputError
from simreal_ros.common.paths import user_path
from simreal_ros.common.text import percent
from simreal_ros.data.recording import Selection
from simreal_ros.data.table.results import ResultTable
from simreal_ros.evaluation import result_tables
from simreal_ros.evaluation.gate import EXIT_STATUS, USUAL, Gate, check_requirement
from simreal_ros.evaluation.task_run import TaskRun

if TYPE_CHECKING:
    from simreal_ros.pushing.analysis.audit import Audit
    from simreal_ros.pushing.measurement.source import Source
    from simreal_ros.pushing.rig import Rig

# The JSON always has the keys that a rig adds. These are their values where none judged the trials.
_WITHOUT_A_RIG = {
    **dict.fromkeys(("rig", "tolerance", "width", "range")),
    **dict.fromkeys(("out_of_range", "untargeted"), 0),
}


@click.command()
@click.argument(
    "paths", metavar="SOURCE...", nargs=-1, required=True, type=click.Path(path_type=Path)
)
@flags.source_rig
@flags.selection_options
@flags.table_policy
@click.option("--require", default=USUAL, show_default=True, help="The success rate to show.")
@flags.json
def gate(
    paths: tuple[Path, ...],
    rig: str | None,
    selection: Selection,
    policy: str | None,
    require: float,
    as_json: bool,
) -> int:
    """Test whether a policy's success rate is high enough to deploy it.

    The test is sequential, so its verdict holds however often you look.

    A SOURCE is a run, a bag, or a table of any task's trials, which needs only a column 'success'.
    Several of one frozen policy count as one sequence, in the order given. The exit status is 0 for
    pass, 1 for fail and 3 for inconclusive.
    """
    check_requirement(require)
    paths, selection = tuple(map(user_path, paths)), replace(selection, policy=policy)
    named = outcomes.load_rig(rig)
    judged: Gate | Audit
    found = [outcomes.read(path, named, selection) for path in paths]
    tables = [one for one in found if isinstance(one, ResultTable)]
    if plain := len(tables) == len(found):
        judged, simulated = result_tables.gate(tables, require), None
        notes = result_tables.notes(tables)
        if len(tables) == 1 and isinstance(tables[0], TaskRun):
            notes = notes + _other_requirement(tables[0].setup.gate, require)
        if named:
            notes = [*notes, "--rig was not used: it judges a target and a distance"]
    elif own := [table.path for table in tables if isinstance(table, TaskRun)]:
        raise InputError(f"{own[0]} is a run of your own task, and another SOURCE is not")
    else:
        judged, simulated, notes = _audit(paths, found, named, selection, require)
    output.notes(notes := notes + judged.notes)
    if as_json:
        summary = _WITHOUT_A_RIG | judged.summary()
        output.print_json(summary | {"simulated": simulated, "notes": notes})
    else:
        output.print_verdict(judged)
        if plain:
            output.field("judged by", result_tables.basis(tables))
        if simulated is not None:
            output.field("simulated", f"at best {percent(simulated)}: an upper bound, not evidence")
    return EXIT_STATUS[judged.verdict].command


def _audit(
    paths: tuple[Path, ...],
    found: "list[ResultTable | Source]",
    rig: "Rig | None",
    selection: Selection,
    require: float,
) -> "tuple[Audit, float | None, list[str]]":
    """The verdict on the box task's pushes, the simulated success rate, and notes for the user."""
    from simreal_ros.pushing.analysis import sessions, simulated_trials
    from simreal_ros.pushing.analysis.audit import Audit
    from simreal_ros.pushing.estimation import offline

    recorded = sessions.join(sessions.as_sessions(paths, found, rig, selection))
    result = offline.calibrate(recorded)
    return (
        Audit.of(recorded, require, result.changed_at),
        simulated_trials.simulated_success(recorded, result.estimate),
        recorded.notes + _other_requirement(recorded.info.gate if recorded.info else None, require),
    )


def _other_requirement(own: float | None, require: float) -> list[str]:
    """A note, if the run's own gate had another requirement and the user did not choose one."""
    given = click.get_current_context().get_parameter_source("require") != ParameterSource.DEFAULT
    if given or own in (None, require):
        return []
    return [f"the run's own gate was not at {require:g}: for its verdict, give --require {own:g}"]
