"""A table of trials on the robot, and how well they were predicted."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from simreal_ros.common.arrays import Floats
from simreal_ros.common.documents import Document
from simreal_ros.common.errors import InputError, listed
from simreal_ros.data.recording import Selection
from simreal_ros.data.table import results
from simreal_ros.data.table.grid import grids
from simreal_ros.data.table.headings import Key, Quantity, Vocabulary, split_unit
from simreal_ros.data.table.sheet import Column, Sheet, first_sheet, places
from simreal_ros.evaluation import result_tables
from simreal_ros.transfer import prediction
from simreal_ros.transfer.episodes import SUCCESS, TERMINATED
from simreal_ros.transfer.prediction import Prediction

Measured = dict[str, Floats]  # by metric, its value in each trial that has one


def read(
    path: Path, policies: Sequence[str], metrics: Collection[str], notes: list[str]
) -> dict[str, Measured]:
    """By policy, its trials' successes and those of the ``metrics`` that the table has.

    Raises:
        InputError: It has none of those for any of the policies, or is malformed.
    """
    found: dict[str, Measured] = {}
    columns = [*_successes(path, notes), *_numbers(path, set(metrics) - {SUCCESS, TERMINATED})]
    if not columns:
        wanted = listed([f"'{name}'" for name in dict.fromkeys([SUCCESS, *metrics])], 20)
        raise InputError(f"--real {path} must be a table with one of the columns {wanted}")
    for name, metric, values in columns:
        named = [p for p in policies if name in (p, p.rpartition(":")[2], Path(p).stem)]
        named = named if name else list(policies)
        if len(named) == 1 and len(values) > (metric != SUCCESS):
            found.setdefault(named[0], {})[metric] = values
    if not found:
        raise InputError(
            f"--real {path} has too few trials of {listed(policies)}: name them in its column "
            "'policy'"
        )
    return found


def compare(predicted: Prediction, measured: Mapping[str, Floats]) -> dict[str, Document]:
    """By metric: the robot's mean and its interval, and how far both models were from it."""
    found = {}
    for key, values in measured.items():
        if after := predicted.after.get(key):
            real = prediction.mean_of(key, values)
            before = predicted.before[key].mean if key in predicted.before else 0.0
            found[key] = real._asdict() | {
                "trials": len(values),
                "error_before": before - real.mean,
                "error_after": after.mean - real.mean,
                "agrees": real.low <= after.high and after.low <= real.high,
            }
    return found


def _successes(path: Path, notes: list[str]) -> Iterator[tuple[str, str, Floats]]:
    if table := result_tables.read_if_plain(path, Selection()):
        notes += [note for note in table.notes if not note.startswith("ignored the column")]
        for trials in table.policies:
            yield trials.policy, SUCCESS, np.array([t.success for t in trials if t.measured], float)


def _numbers(path: Path, metrics: Collection[str]) -> Iterator[tuple[str, str, Floats]]:
    def is_header(cells: list[str]) -> bool:
        return any(places(cells, name) for name in metrics)

    with grids(path) as readings:
        headed = (Sheet.under_header(path, grid, is_header) for grid in readings)
        if not (sheet := first_sheet(filter(None, headed))):
            return
        columns = {
            Key("metric", name): [Column(place, "", 0) for place in found]
            for name in sorted(metrics)
            if (found := places(sheet.headings, name))
        }
        for key, (column, *_) in columns.items():
            if (heading := sheet.headings[column.place]) != key.owner and split_unit(heading)[1]:
                raise sheet.error(
                    sheet.header_line,
                    f"'{heading}' states a unit, and the environment's is unknown. Give it in the "
                    f"environment's unit, and call it '{key.owner}'",
                )
        vocabulary = Vocabulary(results.POLICY_QUANTITIES | {"metric": Quantity()})
        sheet.read(columns | results.find_policy_columns(sheet.headings, {}), vocabulary)
    for policy, rows in results.rows_by_policy(sheet, None).items():
        for key in columns:
            values = sheet.numbers[key][rows]
            yield policy, key.owner, values[np.isfinite(values)]
