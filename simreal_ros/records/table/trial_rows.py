"""Makes sure that each trial of a table of results counts once, and in its place in time."""

import re
from collections.abc import Mapping
from contextlib import suppress

import numpy as np
from numpy.typing import NDArray

from simreal_ros.arrays import Flags, Indices
from simreal_ros.records.table import sheet as sheets
from simreal_ros.records.table.cells import BLANK
from simreal_ros.records.table.headings import Key, Quantity, Vocabulary, tidy
from simreal_ros.records.table.result_columns import Results
from simreal_ros.records.table.result_words import Result
from simreal_ros.records.table.sheet import Found, Sheet

TRIAL, _STEP, _COUNT = Key("trial"), Key("step"), Key("count")
QUANTITIES = {
    "trial": Quantity(
        others="trial_id trial_no trial_num trial_number trial_index trial_idx episode episode_id "
        "episode_no episode_num episode_number episode_index episode_idx episode_ix ep rollout "
        "rollout_id attempt no nr",
        kind="label",
    ),
    "session": Quantity(  # within which the trials are numbered
        others="session_id run run_id day batch seed task task_id task_name task_index env env_id "
        "scene object robot operator",
        kind="label",
    ),
    "count": Quantity(others="counts frequency freq tally trials episodes", kind="label"),
    "step": Quantity(others="timestep step_index step_idx frame frame_index", kind="label"),
}
_VOCABULARY = Vocabulary(QUANTITIES)
_CLOCKS = Vocabulary({"t": Quantity(others="time timestamp stamp time_s t_s")})
_QUICKEST_TRIAL, _MOSTLY = 0.45, 0.9  # s; a share of the rows


def find(headings: list[str], given: Mapping[str, str]) -> Found:
    """The columns that say which trial, and which step of it, a row is of."""
    found = sheets.find(headings, _VOCABULARY, given)
    sessions = sheets.find_every("session", headings, _VOCABULARY, given) if TRIAL in found else {}
    return {key: found[key] for key in (TRIAL, _STEP, _COUNT) if key in found} | sessions


def one_each(sheet: Sheet, rows: Indices, results: Results) -> Indices:
    """Of one policy's ``rows``, that which has each trial's result, in the order of the trials.

    Raises an InputError if rows repeat a trial, unless they are its steps and leave no doubt.
    """
    _refuse_tallies(sheet, rows)
    ids = sheet.labels.get(TRIAL)
    if not ids or (ids.codes[rows] == BLANK).all():
        _refuse_steps(sheet, rows)
        return sheet.oldest_first(rows)
    codes = ids.codes[rows]
    _refuse_totals(sheet, rows, results)
    own = np.where(codes == BLANK, rows, -1)  # a row without an id repeats no other
    if _repeats(codes, own).any():
        sessions = [one.codes[rows] for key, one in sheet.labels.items() if key.name == "session"]
        trials = _groups(codes, own, *sessions)
        if (again := _repeats(trials)).any():
            return _last_steps(sheet, rows, trials, again, results)
        counting_down = codes.min() >= 0 and np.mean(np.diff(codes) == -1) > 0.5
        return sheet.oldest_first(rows, counting_down)
    if (codes == BLANK).any():
        _refuse_steps(sheet, rows)
    times = ids.in_time()
    if times is None or (np.diff(times[rows]) > 0).all():
        return sheet.oldest_first(rows)
    sheet.notes.append("the rows were put in the order of their trials")
    return rows[np.argsort(times[rows])]


def _groups(*columns: NDArray[np.int64]) -> Indices:
    """A number for each row, which is the same where all the columns are."""
    return np.unique(np.column_stack(columns), axis=0, return_inverse=True)[1].ravel()


def _repeats(*columns: NDArray[np.int64]) -> Flags:
    """Which rows are the same as an earlier one."""
    order = np.lexsort(columns)
    again = np.zeros(len(order), bool)
    again[order[1:]] = np.logical_and.reduce([np.diff(one[order]) == 0 for one in columns])
    return again


def _last_steps(
    sheet: Sheet, rows: Indices, trials: Indices, again: Flags, results: Results
) -> Indices:
    """Each trial's last step with a result. Some tasks ask for success then, some at any step."""
    steps = sheet.labels[_STEP].codes[rows] if _STEP in sheet.labels else np.full(len(rows), BLANK)
    if (steps >= 0).all():
        again = _repeats(trials, steps)
    if again.any():
        row = int(rows[again.argmax()])
        raise sheet.error(
            sheet.line(row),
            f"trial {_name(sheet, row)} comes again, and must count only once. Keep one row for "
            "each trial, or name the column that tells them apart: --column policy=HEADER, "
            "session=HEADER or step=HEADER",
        )
    order = np.lexsort((steps, results[rows] != Result.BLANK, trials))
    last = rows[order[np.diff(trials[order], append=-1) != 0]]
    ever = np.bincount(trials, results[rows] == Result.SUCCESS) > 0
    if (undone := ever & (results[last] == Result.FAILURE)).any():
        row = int(last[undone].min())
        raise sheet.error(
            sheet.line(row),
            f"trial {_name(sheet, row)} says success at an earlier step, but not at its last, and "
            "either may be what counts. Keep one row for each trial, with its result",
        )
    sheet.notes.append("the rows are steps, and each trial counts once, by its last")
    return np.sort(last)


def _name(sheet: Sheet, row: int) -> object:
    ids = sheet.labels[TRIAL]
    return ids.label(int(ids.codes[row]))


def _refuse_tallies(sheet: Sheet, rows: Indices) -> None:
    """A count that is the same on every row, or that counts the rows, is none."""
    counts = sheet.labels[_COUNT].codes[rows] if _COUNT in sheet.labels else np.zeros(1)
    if counts.max() > 1 and np.ptp(counts) and not (np.diff(counts) == 1).all():
        raise sheet.error(
            sheet.line(int(rows[np.argmax(counts > 1)])),
            "by its count, the row may stand for several trials. Give each trial a row, or rename "
            "that column if it counts something else",
        )


def _refuse_totals(sheet: Sheet, rows: Indices, results: Results) -> None:
    """Among numbered trials, a success without a number may be the mean of a group of them."""
    ids = sheet.labels[TRIAL]
    codes = ids.codes[rows]
    if np.mean(codes >= 0) > 0.5:
        for row in rows[(codes < 0) & (results[rows] == Result.SUCCESS)].tolist():
            if not re.search(r"\d", str(_name(sheet, row))):
                raise sheet.error(
                    sheet.line(row),
                    "the row has no trial's number, and may be a total. Number it, or delete it",
                )


def _refuse_steps(sheet: Sheet, rows: Indices) -> None:
    """Rows that name no trial must not be the instants of one."""
    signs = {}
    if _STEP in sheet.labels:
        signs["step"] = np.diff(sheet.labels[_STEP].codes[rows]) == 1
    for column in sheets.find(sheet.headings, _CLOCKS, {}).get(Key("t"), []):
        with suppress(ValueError):
            ticks = np.diff([float(cell.replace(",", ".")) for cell in sheet.sample(column)])
            signs[tidy(sheet.headings[column.place])] = (ticks > 0) & (ticks < _QUICKEST_TRIAL)
    for name, ticking in signs.items():
        if ticking.sum() > _MOSTLY * len(ticking) > 2:
            raise sheet.error(
                sheet.header_line,
                f"by their '{name}', the rows are steps, and not all of them name a trial. Keep "
                "one row for each trial, or name the trials' column with --column trial=HEADER",
            )
