"""Tables of any task's results, as one sequence for a gate or as the entries of a comparison."""

import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path

from simreal_ros.common.errors import InputError, listed
from simreal_ros.data.scores import Score
from simreal_ros.data.table.results import PolicyResults, ResultTable
from simreal_ros.evaluation.comparison import Entry
from simreal_ros.evaluation.gate import SUCCESSES, Gate

_OTHER_MIX = 0.01  # how often tasks that were drawn alike are refused


def gate(tables: Sequence[ResultTable], require: float) -> Gate:
    """On the tables' trials in the order given. Refuses several policies, and a table's copy."""
    for table in tables:
        check_one_policy(table.path, [trials.policy for trials in table.policies])
    sessions = [table.policies[0] for table in tables]
    for one, other in itertools.combinations(sessions, 2):
        if reason := _why_not_joined(one, other):
            raise InputError(f"{one.path} and {other.path} are not one sequence: {reason}")
    return Gate.of(_joined(sessions), require, SUCCESSES)


def basis(tables: Sequence[ResultTable]) -> str:
    """What says whether a trial succeeded, and whose trials they are."""
    columns = dict.fromkeys(f"'{heading}'" for table in tables for heading in table.columns)
    policy = next(filter(None, (table.policies[0].policy for table in tables)), "")
    whose = f", for the policy '{policy}'" if policy else ""
    return f"the column{'s' * (len(columns) > 1)} {' and '.join(columns)}{whose}"


def notes(tables: Sequence[ResultTable]) -> list[str]:
    """Among several tables, each note names its own."""
    if len(tables) == 1:
        return tables[0].notes
    return [f"{table.path}: {note}" for table in tables for note in table.notes]


def entries(table: ResultTable, name: str, alone: bool) -> list[Entry]:
    """One for each policy in a table that the user calls ``name``."""
    policies = [trials.policy for trials in table.policies]
    return list(map(Entry.of, entry_names(name, policies, alone), table.policies))


def check_same_tasks(tables: Sequence[ResultTable]) -> None:
    """Raises if the policies met different mixes of tasks: the worse one may then seem to win."""
    from scipy.stats import chi2_contingency  # slow to import

    policies = [trials for table in tables for trials in table.policies]
    for heading in dict.fromkeys(heading for trials in policies for heading in trials.tasks):
        mixes = [trials.mix(heading) for trials in policies if heading in trials.tasks]
        counts = [[mix[task] for mix in mixes] for task in set().union(*mixes)]
        if chi2_contingency(counts).pvalue < _OTHER_MIX:
            raise InputError(
                f"the policies were not tried on the same mix of '{heading}', so the worse one may "
                "have the better rate. Compare them on one at a time, or on the same share of each"
            )


def entry_names(name: str, policies: Sequence[str], alone: bool) -> list[str]:
    """A source's own name, unless it has several policies. ``alone``, theirs are enough."""
    if len(policies) < 2:
        return [name]
    return [policy if alone else f"{policy} in {name}" for policy in policies]


def check_one_policy(path: Path, policies: Sequence[str]) -> None:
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
