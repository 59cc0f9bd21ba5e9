"""Tables and runs of any task, as one sequence for a gate or as the entries of a comparison."""

import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path

from simreal_ros.common import pages
from simreal_ros.common.errors import InputError, NotEnoughEvidence, listed
from simreal_ros.data import sources
from simreal_ros.data.recording import Selection
from simreal_ros.data.run_folder import RunFolder
from simreal_ros.data.scores import Score
from simreal_ros.data.table import results
from simreal_ros.data.table.grid import grids
from simreal_ros.data.table.headings import Vocabulary
from simreal_ros.data.table.results import PolicyResults, ResultSheet, ResultTable
from simreal_ros.data.table.sheet import first_sheet
from simreal_ros.evaluation import task_run
from simreal_ros.evaluation.comparison import Entry
from simreal_ros.evaluation.gate import SUCCESSES, USUAL, Gate
from simreal_ros.evaluation.task_run import TaskRun
from simreal_ros.version import __version__

_OTHER_MIX = 0.01  # how often tasks that were drawn alike are refused
_DISTANCES = Vocabulary({"distance": results.DISTANCE})


def read_if_plain(path: Path, selection: Selection) -> ResultTable | None:
    """Reads a run of the user's own task, or a table of results that a task need not judge anew.

    Returns None for any other SOURCE, such as a table with distances. A pipe is left unread too, as
    it can be read only once.

    Raises:
        InputError: The path does not exist, or a row could count in two ways.
    """
    kind = sources.kind_of(path)
    if kind == sources.BAG and (run := task_run.read_if_own(path)):
        if selection.policy not in (None, run.setup.policy):
            raise InputError(f"{path} is not a run of the policy '{selection.policy}'")
        if not run.trials:
            raise NotEnoughEvidence(f"{path} holds no trials")
        return run
    if kind != sources.TABLE or not path.is_file():
        return None
    if not all(map(results.VOCABULARY.meaning, selection.columns)):
        return None
    with grids(path) as readings:
        cells = (cell for grid in readings for _, row in grid.top for cell in row)
        if any(map(_DISTANCES.meaning, cells)):
            return None
        found = (ResultSheet.find(path, grid, selection.columns) for grid in readings)
        sheet = first_sheet(one for one in found if one and one.shows_results)
        return results.read(sheet, selection.policy) if sheet else None


def gate(tables: Sequence[ResultTable], require: float) -> Gate:
    """A gate that has counted the tables' trials, in the order given.

    Raises an InputError if they hold several policies, or if one may be a copy of another.
    """
    for table in tables:
        check_one_policy(table.path, [trials.policy for trials in table.policies])
    runs = [table for table in tables if isinstance(table, TaskRun) and table.trials]
    for run, copy in itertools.combinations(runs, 2):
        if run.trials[0].part == copy.trials[0].part:
            raise InputError(
                f"{run.path} and {copy.path} are not one sequence: they begin with the same "
                "trials, which count only once"
            )
    sessions = [table.policies[0] for table in tables]
    for one, other in itertools.combinations(sessions, 2):
        if reason := _why_not_joined(one, other):
            raise InputError(f"{one.path} and {other.path} are not one sequence: {reason}")
    return Gate.of(_joined(sessions), require, SUCCESSES)


def basis(tables: Sequence[ResultTable]) -> str:
    """Says by what the trials were judged, and whose trials they are."""
    columns = dict.fromkeys(f"'{heading}'" for table in tables for heading in table.columns)
    policy = next(filter(None, (table.policies[0].policy for table in tables)), "")
    whose = f", for the policy '{policy}'" if policy else ""
    judges = [f"the column{'s' * (len(columns) > 1)} {' and '.join(columns)}"] if columns else []
    if any(isinstance(table, TaskRun) for table in tables):
        judges.append("the task's own nodes")
    return " and ".join(judges) + whose


def notes(tables: Sequence[ResultTable]) -> list[str]:
    """The tables' notes for the user. Among several tables, each note names its own."""
    if len(tables) == 1:
        return tables[0].notes
    return [f"{table.path}: {note}" for table in tables for note in table.notes]


def verdict_page(table: ResultTable, require: float | None) -> tuple[bytes, list[str]]:
    """The gate's verdict as an HTML page, and the notes for the user that it shows.

    A run's page also has its trials, and by default its own requirement.
    """
    run = table if isinstance(table, TaskRun) else None
    judged = gate([table], require or (run and run.setup.gate) or USUAL)
    shown = table.notes + judged.notes
    page = pages.fill(
        __package__,
        "verdict.html.j2",
        title=RunFolder.holding(table.path.absolute()).path.name if run else table.path.name,
        run=run,
        gate=judged.summary(),
        explanation=judged.explain(),
        facts=[("judged by", basis([table])), *judged.facts()],
        notes=shown,
        version=__version__,
    )
    return page, shown


def entries(table: ResultTable, name: str, alone: bool) -> list[Entry]:
    """A comparison's entry for each policy in a table, which is ``alone`` if it is the only one."""
    policies = [trials.policy for trials in table.policies]
    named = zip(entry_names(name, policies, alone), table.policies, strict=True)
    return [Entry.of(name, trials, timed=isinstance(table, TaskRun)) for name, trials in named]


def check_same_tasks(tables: Sequence[ResultTable]) -> None:
    """Raises an InputError if a chi-squared test shows the policies to have met different tasks.

    The worse policy may then seem to win, by Simpson's paradox.
    """
    from scipy.stats import chi2_contingency  # slow to import

    policies = [trials for table in tables for trials in table.policies]
    for heading in dict.fromkeys(heading for trials in policies for heading in trials.tasks):
        mixes = [trials.mix(heading) for trials in policies if heading in trials.tasks]
        counts = [[mix[task] for mix in mixes] for task in set().union(*mixes)]
        if chi2_contingency(counts).pvalue < _OTHER_MIX:
            raise InputError(
                f"the policies were not tried on the same mix of '{heading}', so the worse one may "
                "have the better rate. Compare them on one at a time, or on the same mix"
            )


def entry_names(name: str, policies: Sequence[str], alone: bool) -> list[str]:
    """The names of the entries from a source that the user calls ``name``.

    That is its own name, unless it has several policies. Theirs are enough if it is compared
    ``alone``, without other sources.
    """
    if len(policies) < 2:
        return [name]
    return [policy if alone else f"{policy} in {name}" for policy in policies]


def check_one_policy(path: Path, policies: Sequence[str]) -> None:
    """Raises an InputError if the source at ``path`` holds the trials of several policies."""
    if len(policies) > 1:
        raise InputError(
            f"{path} holds the trials of {len(policies)} policies: {listed(policies)}. "
            "Choose one with --policy NAME, or rank them with `simreal compare`"
        )


def _why_not_joined(one: PolicyResults, other: PolicyResults) -> str:
    if one.policy and other.policy and one.policy != other.policy:
        return f"they are of the policies {one.policy} and {other.policy}"
    if one.may_repeat(other):
        return (
            "every row of one is also in the other, so they may hold the same trials, which count "
            "only once. If they do not, put them into one table, and number the trials through"
        )
    return ""


def _joined(sessions: Sequence[PolicyResults]) -> Iterator[Score]:
    for trials in sessions:
        for score in trials:
            named = len(sessions) > 1
            yield score._replace(trial=f"{score.trial} of {trials.path}") if named else score
