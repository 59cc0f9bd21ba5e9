"""Names the joints that a table only numbers, as in ``actual_q_0`` or ``positions[0]``."""

import itertools
import re
from collections import defaultdict
from collections.abc import Collection, Iterator

import numpy as np

from simreal_ros.common.arrays import Floats
from simreal_ros.common.errors import listed
from simreal_ros.data.joint_order import in_model_order
from simreal_ros.data.table import formats
from simreal_ros.data.table.cells import BLANK
from simreal_ros.data.table.headings import Key
from simreal_ros.data.table.quantities import COMMANDS, bodies_in, joints_in
from simreal_ros.data.table.sheet import Sheet

# By how much a numbered joint's log differs from each named one's, as a fraction of its rms value.
Errors = dict[str, float]

_ALIKE = 0.1  # the most that two logs of one joint differ
_CLEARLY = 3  # times as much as any other joint's log must differ


def is_numbered(owner: str) -> bool:
    """Whether this stands for a joint's number, as ``formats.meanings`` writes it."""
    return bool(re.search(r" #\d{1,3}$", owner))


def name_joints(sheet: Sheet, times: Floats, model: Collection[str]) -> None:
    """Gives the numbered columns of a sheet that has been read to their joints, or drops them.

    A number takes its name from ``--column``, from a column of names, from a named column with the
    same motion, or else from the order of the ``model``'s joints. ``times`` has each row's time.
    Raises an InputError if that leaves the table without a joint or a body.
    """
    owners = dict.fromkeys(key.owner for key in sheet.numbers if is_numbered(key.owner))
    topics = defaultdict(list)
    for owner in sorted(owners, key=lambda owner: int(owner.rpartition("#")[2])):
        topics[owner.rpartition(" #")[0]].append(owner)
    names = dict(_stated(sheet))
    for group in topics.values():
        errors = {one: _errors(sheet, times, one) for one in group if one not in names}
        for how, guess in (("by their motion", _by_motion), ("in the model's order", _by_order)):
            left = {owner: errors[owner] for owner in group if owner not in names}
            if new := guess(left, {names[owner] for owner in group if owner in names}, model):
                heading = sheet.heading(_first(sheet, next(iter(new))))
                sheet.notes.append(
                    f"the numbered joints, from '{heading}' on, were taken for "
                    f"{listed(list(new.values()), 30)}, {how}. --column can name them otherwise"
                )
            names |= new
    unnamed = [_first(sheet, one) for group in topics.values() for one in group if one not in names]
    if unnamed:
        headings = listed([f"'{sheet.heading(key)}'" for key in unnamed])
        sheet.notes.append(f"left out, since it is not clear which joints they are: {headings}")
    measured = [sheet.layout[key] for key in unnamed if key.name == "position"]
    _rename(sheet, names)
    if measured and not (joints_in(sheet.numbers) or bodies_in(sheet.numbers)):
        has = f", and the model has {len(model)}: {listed(list(model), 30)}" if model else ""
        examples = model or [f"joint{n + 1}" for n in range(len(measured))]
        options = map(sheet.option, (Key("position", name) for name in examples), measured)
        raise sheet.error(
            sheet.header_line,
            f"it has {len(measured)} joints by number{has}. Name the position of each that is to "
            f"be read, and its other columns follow: {' '.join(options)}",
        )


def _first(sheet: Sheet, owner: str) -> Key:
    """The column that stands for a joint: its position, or else its command, or else any."""
    keys = [Key(name, owner) for name in ("position", *COMMANDS)]
    return next(
        key for key in (*keys, *sheet.numbers) if key.owner == owner and key in sheet.numbers
    )


def _stated(sheet: Sheet) -> Iterator[tuple[str, str]]:
    """The names that the table gives to numbers, and then those that the user gives."""
    for key, labels in sheet.labels.items():
        codes = np.unique(labels.codes[labels.codes != BLANK]) if is_numbered(key.owner) else ()
        if len(codes) > 1:
            problem = f"'{sheet.heading(key)}' names several joints. Give the bag itself"
            raise sheet.error(sheet.header_line, problem)
        yield from ((key.owner, str(labels.label(int(code)))) for code in codes)
    meanings = formats.meanings(sheet.headings)
    for key in sorted(sheet.layout, key=lambda key: key.name == "position"):
        meaning = meanings[sheet.layout[key].place]
        if meaning and is_numbered(meaning.key.owner) and key.owner and not is_numbered(key.owner):
            yield meaning.key.owner, key.owner


def _errors(sheet: Sheet, times: Floats, owner: str) -> Errors:
    key = _first(sheet, owner)
    own = sheet.numbers[key]
    rows = np.flatnonzero(~np.isnan(own + times))
    if key.name not in ("position", "position_command") or not own[rows].any():
        return {}
    errors = {}
    for joint in itertools.filterfalse(is_numbered, joints_in(sheet.numbers)):
        named = sheet.numbers[Key("position", joint)]
        if len(logged := np.flatnonzero(~np.isnan(named + times))):
            unique, first = np.unique(times[logged], return_index=True)
            if len(unique) > 0.9 * len(logged):
                beside = np.interp(times[rows], unique, named[logged[first]])
            else:  # each trial has the same times
                beside = np.interp(rows, logged, named[logged])
            errors[joint] = float(np.linalg.norm(beside - own[rows]) / np.linalg.norm(own[rows]))
    return errors


def _by_motion(left: dict[str, Errors], taken: set[str], _: Collection[str]) -> dict[str, str]:
    """A controller's order may be any, but its positions are those of the named joints."""
    names: dict[str, str] = {}
    for owner, errors in left.items():
        best, *others = _closest(errors) or [""]
        if errors.get(best, 1) < _ALIKE and not others and best not in {*taken, *names.values()}:
            names[owner] = best
    return names


def _by_order(left: dict[str, Errors], taken: set[str], model: Collection[str]) -> dict[str, str]:
    """None at all, if the motion of one shows that the order is another."""
    free = in_model_order(len(left), (name for name in model if name not in taken))
    names = dict(zip(left, free, strict=False))
    checked = ((name, left[owner]) for owner, name in names.items() if name in left[owner])
    return names if all(name in _closest(errors) for name, errors in checked) else {}


def _closest(errors: Errors) -> list[str]:
    return [name for name, error in errors.items() if error <= _CLEARLY * min(errors.values())]


def _rename(sheet: Sheet, names: dict[str, str]) -> None:
    """A column that names its joint goes before a numbered one."""
    commanded = {key.owner for key in sheet.numbers if key.name in COMMANDS}
    numbered = [key for key in sheet.numbers if is_numbered(key.owner)]
    for key in sorted(numbered, key=lambda key: max(sheet.layout[key].rank, 0)):
        values, column = sheet.numbers.pop(key), sheet.layout[key]
        if key.owner not in names:
            del sheet.layout[key]
            continue
        new = key._replace(owner=names[key.owner])
        if key.name in COMMANDS and new.owner in commanded:
            continue
        if new not in sheet.numbers:
            sheet.numbers[new], sheet.layout[new] = values, sheet.layout.pop(key)
        elif key.name in COMMANDS and sheet.layout[new].rank == column.rank:
            raise sheet.clash(new, [sheet.layout[new], column])
