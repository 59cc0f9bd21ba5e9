"""One watch from start to end: feeds a ``Watcher`` recordings or messages, and writes its files."""

import json
import math
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import cast

import numpy as np

from simreal_ros.common import assignments
from simreal_ros.common.documents import Document
from simreal_ros.common.errors import InputError
from simreal_ros.common.paths import user_path
from simreal_ros.data import sources
from simreal_ros.data.bag import series, stream
from simreal_ros.data.bag.reader import BagReader
from simreal_ros.data.bag.storage import Message
from simreal_ros.data.bag.writer import BagTopic, BagWriter
from simreal_ros.data.recording import Base, Recording, Selection
from simreal_ros.data.run_folder import is_taken, unused, write_file
from simreal_ros.sysid.conditions import Conditions
from simreal_ros.sysid.drift.balance import AFTER, BEFORE
from simreal_ros.sysid.drift.options import WatchOptions
from simreal_ros.sysid.drift.refit import WatchedModel
from simreal_ros.sysid.drift.watcher import LEARNS, WAITING, LogPiece, RobotChange, Watcher, cut

SUMMARY_FILE = "watch.json"
_KIND, _FORMAT = "watch", 1
_EARLIER, _LATER, _MOST_MESSAGES = 30.0, 5.0, 100_000  # a bag's s around a change's report
_MOST_LISTED = 1000  # changes


class WatchSession:
    """Watches one robot, and keeps a folder for each change: its model, and the bag around it.

    Args:
        options: With an ``out``, that folder is made when there is something to write.
        on_change: Is called with each change's entry in the summary.

    Attributes:
        changes: Those entries.
        problem: Why the latest messages could not be watched, if they could not.

    Raises:
        InputError: The model cannot be watched, or the folder holds an earlier watch.
    """

    def __init__(self, options: WatchOptions, on_change: Callable[[Document], None]) -> None:
        options.check()
        folder = user_path(options.out) if options.out else None
        if folder and any(is_taken(folder / name) for name in (SUMMARY_FILE, "change_1")):
            raise InputError(
                f"{folder} holds an earlier watch, which is not overwritten: choose another"
            )
        conditions = Conditions(cast(Base, options.base) or None, assignments.gains(options.pd))
        opened = WatchedModel.open(user_path(options.model))
        self.watcher = Watcher(opened, conditions, assignments.matches(options.match))
        ranges = {name: (one.lower, one.upper) for name, one in opened.simulator.joints.items()}
        columns = assignments.columns(options.column)
        self.selection = Selection(
            options.namespace or None, options.topic, (), columns, joints=ranges
        )
        self.changes, self.problem, self.count = deque[Document](maxlen=_MOST_LISTED), "", 0
        self._folder, self._keep, self._on_change = folder, options.keep, on_change
        self._stream: stream.MessageStream | None = None
        self._messages = deque[tuple[float, Message]](maxlen=_MOST_MESSAGES)
        self._bags = list[tuple[float, BagWriter, set[str]]]()  # with their ends and topics
        self._done = 0.0

    @property
    def seconds(self) -> float:
        """For how long the robot has been watched."""
        return self._stream.elapsed if self._stream else self._done

    def write_summary(self) -> None:
        """Writes the summary into the folder, if there is one. Raises InputError if that fails."""
        if self._folder:
            write_file(self._folder / SUMMARY_FILE, json.dumps(self.summary(), indent=1).encode())

    def read(self, source: Path) -> None:
        """Watches a whole recording. A bag goes message by message, exactly as it would live.

        Raises:
            InputError: It cannot be read, or none of it can be watched.
        """
        if sources.kind_of(source) != sources.BAG:
            self.replay(sources.read(source, self.selection))
            return
        series.check_selection(bag := BagReader(source), self.selection)
        self.listen(bag.path, bag.distro)
        for message in bag.messages(lambda channel: stream.is_wanted(channel, self.selection)):
            self.hear(message)
        self.watcher.note(bag.warnings)
        if not self._done:
            raise InputError(
                f"{bag.path} holds less than a second of joint states. {bag.contents()}"
            )
        if self.problem and not self.watcher.usual:
            raise InputError(self.problem)

    def replay(self, recording: Recording) -> None:
        """Watches a recording's trials, one after another."""
        logs = [log for trial in recording.trials for log in trial.joints.values()]
        if not any(log.command for log in logs):
            raise InputError(
                f"watching needs joints' positions and commands. {recording.hint}".strip()
            )
        for trial in (one for one in recording.trials if one.joints):
            times = max((log.position.times for log in trial.joints.values()), key=len)
            for second in np.unique(np.floor((times - times[0]) / stream.PERIOD)) * stream.PERIOD:
                begin, end = times[0] + second, times[0] + second + stream.PERIOD
                part = replace(recording, trials=[cut(trial, begin - BEFORE, end + AFTER)])
                self._add(LogPiece(part, begin, end, begin, self._done + second))
            self._done += math.ceil(times[-1] - times[0])

    def listen(self, name: Path, distro: str) -> None:
        """Begins a stream of messages, of this name, from controllers of this ROS distribution."""
        self._stream = stream.MessageStream(self.selection, name, distro)

    def hear(self, message: Message) -> None:
        """Takes the next message. What is wrong with it or the stream becomes ``problem``."""
        assert self._stream
        try:
            due, now = self._stream.add(message), self._stream.elapsed
            self._record(message, now)
            if due:
                begin, self._done = max(self._done, now - 2 * stream.PERIOD), now - AFTER
                recording, latest, skew = self._stream.read()
                since = latest - (now - begin)
                part = replace(recording, trials=[cut(recording.trials[0], since - BEFORE, np.inf)])
                self._add(LogPiece(part, since, latest - AFTER, begin, begin, skew))
                sent = any(log.command for log in recording.trials[0].joints.values())
                if self.watcher.state == WAITING:
                    self.problem = "" if sent else f"no commands are heard. {recording.hint}"
                elif not self.watcher.refused:
                    self.problem = ""
        except InputError as error:
            self.problem = str(error)
            if self.watcher.usual:
                self.watcher.note([f"some messages were left out: {error}"])

    def summary(self) -> Document:
        """What ``simreal watch --json`` prints."""
        watcher, notes = self.watcher, [*self.watcher.notes, *filter(None, [self.problem])]
        if not watcher.usual:
            notes.append(
                f"too little commanded motion to judge: the first {LEARNS:g} s of it are needed to "
                "learn what is usual"
            )
        return {
            "kind": _KIND,
            "format": _FORMAT,
            "seconds": round(self.seconds, 1),
            "moving": round(watcher.moving, 1),
            "fits": not watcher.fault if watcher.usual else None,
            "reason": watcher.fault,
            "gap": {"first": watcher.usual, "last": watcher.gap},
            "changes": list(self.changes),
            "notes": notes,
        }

    def close(self) -> None:
        """Finishes the bags, and writes the summary. Raises InputError if that fails."""
        with self._writing():
            while self._bags:
                self._bags.pop()[1].close()
        self.write_summary()

    def _add(self, stretch: LogPiece) -> None:
        if not (change := self.watcher.add(stretch)):
            return
        self.count += 1
        entry = change.summary() | {"model": None, "bag": None}
        if self._folder and self.count <= self._keep:
            with self._writing():
                self._save(change, unused(self._folder / f"change_{self.count}"), entry)
        elif self._folder:
            self.watcher.note([f"only the first {self._keep} changes have a folder: see --keep"])
        self.changes.append(entry)
        with self._writing():
            self.write_summary()
        self._on_change(entry)

    def _save(self, change: RobotChange, folder: Path, entry: Document) -> None:
        if change.model:
            entry["model"] = str(change.model.save(folder))
        channels = {message.channel for _, message in self._messages}
        if not channels or any(channel.encoding != "ros2msg" for channel in channels):
            return  # a table, or a bag of a kind that is not written
        (bag := folder / "bag").mkdir(parents=True)
        topics = {c.topic: BagTopic(c.topic, c.type, c.definition) for c in sorted(channels)}
        writer = BagWriter(bag, list(topics.values()))
        for _, message in self._messages:
            writer.write(message.topic, message.time_ns, message.data)
        writer.commit()
        self._bags.append((change.time + _LATER, writer, set(topics)))
        entry["bag"] = str(bag)

    def _record(self, message: Message, now: float) -> None:
        self._messages.append((now, message))
        while self._messages[0][0] < now - _EARLIER:
            self._messages.popleft()
        for bag in list(self._bags):
            until, writer, topics = bag
            self._bags.remove(bag)
            with self._writing():
                if message.topic in topics:
                    writer.write(message.topic, message.time_ns, message.data)
                if now > until:
                    writer.close()
                else:
                    self._bags.append(bag)

    @contextmanager
    def _writing(self) -> Iterator[None]:
        """A full disk must not end the watch."""
        try:
            yield
        except (InputError, OSError) as error:
            self.watcher.note([f"a file was not written: {error}"])
