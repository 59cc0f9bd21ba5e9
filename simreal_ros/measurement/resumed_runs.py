"""Joins the parts of a resumed run into one sequence of pushes."""

from collections.abc import Sequence
from pathlib import Path

from simreal_ros.errors import InputError, listed
from simreal_ros.measurement.bag_pushes import BagPushes
from simreal_ros.records.progress import Progress
from simreal_ros.records.push import Push


def join(parts: Sequence[tuple[Path, BagPushes]], judged: bool) -> BagPushes:
    """Each part must follow on exactly the pushes before it.

    Where one does not, trials are missing. That is refused if they are ``judged``, and else noted.
    """
    pushes: list[Push] = []
    stamps: list[int] = []
    notes: list[str] = []
    resumed_after = []
    for path, part in parts:
        progress = Progress.after(pushes)
        if part.info and part.info.follows != progress.fingerprint():
            gap = _gap(path, part, len(progress.trials))
            if judged:
                raise InputError(f"{gap}. A run is judged or resumed only with all of its parts")
            notes.append(gap)
        elif part.info and pushes:
            resumed_after.append(len(progress.trials))
        unstamped = [0] * (len(progress.pushes) - len(stamps)) if pushes else []
        pushes, stamps = [*progress.pushes, *part.pushes], [*stamps, *unstamped, *part.stamps]
        notes += part.notes
    if resumed_after:
        notes.append(f"the run was resumed after trial {listed(resumed_after, 10)}")
    return parts[0][1]._replace(pushes=pushes, notes=notes, stamps=stamps)


def _gap(path: Path, part: BagPushes, found: int) -> str:
    expected = part.info.follows["trials"] if part.info and part.info.follows else 0
    before = "other trials are" if found == expected else f"{found} trials are"
    return f"{path} carries a run on after trial {expected}, but {before} recorded before it"
