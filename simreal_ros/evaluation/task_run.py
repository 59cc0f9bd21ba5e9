"""A run of the user's own task: its tickets, its log of trials, and how its folder is read.

Each trial has a ticket that nobody can guess, and only a result that bears it counts. A trial is
logged twice: before it is asked for, and with its result. Each entry is on the disk before anything
follows from it. So a trial that was under way at a crash is found later, as unmeasured.
"""

import re
import secrets
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, replace
from enum import Enum
from pathlib import Path
from typing import TypeVar

import numpy as np

from simreal_ros.common.errors import InputError
from simreal_ros.data import key_values
from simreal_ros.data.bag import decoding
from simreal_ros.data.bag.reader import BagReader
from simreal_ros.data.bag.storage import Message
from simreal_ros.data.run_folder import BAG_METADATA, RunFolder
from simreal_ros.data.table.result_columns import TrialVerdict
from simreal_ros.data.table.results import PolicyResults, ResultTable

Entry = TypeVar("Entry")

VERSION = 1
_SETUP, _LOG = "/trial/setup", "/trial/log"  # how those topics' names end
_LONGEST_NOTE = 200  # characters


class TaskResult(str, Enum):
    """How a trial ended, or that it has only begun."""

    BEGUN = "begun"
    SUCCESS = "success"
    FAILURE = "failure"
    UNMEASURED = "unmeasured"


# No 0 or 1: to a shell they mean the opposite of what they do elsewhere.
_ANSWERS = {
    **dict.fromkeys(("success", "true"), TaskResult.SUCCESS),
    **dict.fromkeys(("failure", "false"), TaskResult.FAILURE),
    "unmeasured": TaskResult.UNMEASURED,
}
_FLAGS = ("true", "false", "yes", "no", "1", "0")
# What follows "success" where that was meant as a label, as in "success: tensor(False), it fell".
_DENIAL = re.compile(
    r"\W*([a-z]+[.(]\W*)?((false|none|null|nan|fail(ed|ure)?)(?![a-z])|(no|0\.?0*)\s*($|[^\w\s.]))"
    r"|\s*[:=]\s*0\s",
    re.IGNORECASE,
)
_VERDICTS = {TaskResult.SUCCESS: TrialVerdict.SUCCESS, TaskResult.FAILURE: TrialVerdict.FAILURE}


def read_answer(text: str) -> tuple[str, TaskResult, str]:
    """The ticket, the result and the note in a text such as "7-3fa9c1 failure it slipped".

    Raises:
        InputError: It lacks one of the first two, or could be read in two ways.
    """
    ticket, word, note = (*text.split(maxsplit=2), "", "", "")[:3]
    result = _ANSWERS.get(word.lower().removesuffix(":"))
    after = (":" if word.endswith(":") else "") + note[:_LONGEST_NOTE]
    denied = result is TaskResult.SUCCESS and _DENIAL.match(after)
    if not result or denied or note.strip().strip("=: ").lower() in _FLAGS:
        raise InputError(
            f"{text[:60]!r} is no result. Send the trial's ticket, a space, and success, failure "
            "or unmeasured"
        )
    words = "".join(char if char.isprintable() else " " for char in note[:_LONGEST_NOTE]).split()
    return ticket, result, " ".join(words)


@dataclass(frozen=True)
class TaskTrial:
    """An entry of the log.

    Attributes:
        trial: The trial's number, from 1.
        result: How it ended.
        ticket: What its request said, and its result had to repeat.
        part: The ``part`` of the setup under which it was made.
        seconds: The real time from its request to its end, if that is known.
        note: What the judge added to the result, or why there is none.
    """

    trial: int
    result: TaskResult
    ticket: str = ""
    part: str = ""
    seconds: float | None = None
    note: str = ""

    final = frozen = True

    @classmethod
    def begin(cls, trial: int, part: str) -> "TaskTrial":
        """The first entry of a trial, with a new ticket."""
        return cls(trial, TaskResult.BEGUN, f"{trial}-{secrets.token_hex(3)}", part)

    @property
    def success(self) -> bool:
        """Whether the trial is known to have succeeded."""
        return self.result is TaskResult.SUCCESS

    @property
    def measured(self) -> bool:
        """Whether its result is known."""
        return self.result in _VERDICTS

    def __str__(self) -> str:
        took = "" if self.seconds is None else f"{self.seconds:.1f} s"
        return f"trial {self.trial:>3}  {self.result.value:<10} {took:>8}  {self.note}".rstrip()


@dataclass(frozen=True)
class TaskSetup:
    """The first message in the bag of each start of a run. Most of its fields are its options.

    Attributes:
        version: That of the log's format.
        part: A random name for this start.
        follows: The ticket of the last trial before it, so that no part can be left out.
        topics: The full names of the recorded topics, with spaces between.
        domain: The ROS domain in which it ran.
    """

    version: int
    part: str
    follows: str
    namespace: str
    policy: str
    gate: float | None = None
    trials: int = 0
    timeout: float = 0.0
    topics: str = ""
    domain: int | None = None


@dataclass(frozen=True)
class TaskRun(ResultTable):
    """A run of the user's own task, which a gate and a comparison take as they do a table.

    Attributes:
        setup: That of its latest start.
        trials: The last entry of each trial, in order.
        messages: How many were recorded on each of the topics that the user named.
    """

    setup: TaskSetup
    trials: list[TaskTrial]
    messages: dict[str, int]


def read_if_own(path: Path) -> TaskRun | None:
    """Reads a run of ``simreal trials``, by its folder or anything in it. None for another SOURCE.

    Raises:
        InputError: Some of its trials are missing, or a newer release has made it.
    """
    folder = RunFolder.holding(path.parent if path.suffix == ".mcap" else path)
    bags = [part.bag for part in folder.parts] if folder.bag.is_dir() else [path]
    if not any(map(_begins_with_setup, bags)):
        return None
    trials: list[TaskTrial] = []
    setups, counts, resumed = [], Counter[str](), []
    for bag in map(BagReader, filter(_has_data, bags)):
        setup, own = _read_part(bag)
        if not setup:  # killed before its first message
            continue
        if setup.follows != (trials[-1].ticket if trials else ""):
            raise InputError(
                f"{bag.path} does not follow the {len(trials)} trials before it: a part of the run "
                "is missing, damaged or another run's, and the rest may flatter the policy"
            )
        resumed += [len(trials)] if trials and own else []
        trials += own
        setups.append(setup)
        for channel, count in bag.counts.items():
            counts[channel.topic] += count
    if [one.trial for one in trials] != list(range(1, len(trials) + 1)):
        raise InputError(f"the log in {path} lacks a trial, and the rest may flatter the policy")
    messages = {name: counts[name] for setup in setups for name in setup.topics.split()}
    results = _as_results(path, setups[-1].policy, trials)
    notes = _notes(trials, resumed, messages)
    return TaskRun(path, [results], [], notes, setups[-1], trials, messages)


def _has_data(bag: Path) -> bool:
    return not bag.is_dir() or any(bag.glob("*.mcap")) or (bag / BAG_METADATA).exists()


def _begins_with_setup(bag: Path) -> bool:
    """A bag that was converted or compressed is slow to open, so its metadata is asked first."""
    with suppress(InputError, OSError):  # whoever reads it next says what is wrong
        plain = bag.suffix == ".mcap" or any(bag.glob("*.mcap"))
        folder = bag if bag.is_dir() else bag.parent
        if plain or _SETUP.encode() in (folder / BAG_METADATA).read_bytes():
            first = next(BagReader(bag).messages(), None)
            return bool(first and first.topic.endswith(_SETUP))
    return False


def _read_part(bag: BagReader) -> tuple[TaskSetup | None, list[TaskTrial]]:
    """The setup in a bag, and the last entry of each of its trials."""
    setup, log, entries = None, "", {}
    for message in bag.messages(lambda channel: channel.topic.endswith((_SETUP, _LOG))):
        if not setup:
            setup, log = _read_setup(bag, message), message.topic.removesuffix(_SETUP) + _LOG
        elif message.topic == log:
            entry = _record(TaskTrial, message)
            entries[entry.trial] = entry
    if not bag.is_whole:
        raise InputError(f"{bag.warnings[-1]}. The trials that are left may flatter the policy")
    cut_short = "the log ends while it was under way"
    return setup, [
        replace(one, result=TaskResult.UNMEASURED, note=cut_short)
        if one.result is TaskResult.BEGUN
        else one
        for one in entries.values()
    ]


def _read_setup(bag: BagReader, message: Message) -> TaskSetup:
    if dict(decoding.pairs(decoding.decode(message))).get("version") != str(VERSION):
        raise InputError(f"{bag.path} is not a run that this release can read: update simreal_ros")
    return _record(TaskSetup, message)


def _record(kind: type[Entry], message: Message) -> Entry:
    return key_values.to_record(kind, decoding.pairs(decoding.decode(message)))


def _as_results(path: Path, policy: str, trials: list[TaskTrial]) -> PolicyResults:
    verdicts = np.array([_VERDICTS.get(one.result, TrialVerdict.VOID) for one in trials], np.int8)
    digests = np.array([hash((one.part, one.ticket)) for one in trials], np.intp)
    rows, frozen = np.arange(len(trials)), np.ones(len(trials), bool)
    return PolicyResults(path, policy, rows, verdicts, frozen, None, digests, {})


def _notes(trials: list[TaskTrial], resumed: list[int], messages: dict[str, int]) -> list[str]:
    notes = [f"the run was resumed after trial {', '.join(map(str, resumed))}"] if resumed else []
    silent = [name for name, count in messages.items() if trials and not count]
    return notes + [f"nothing was recorded on {name}: check its name" for name in silent]
