"""Reads messages as they come, live or from a bag, as a series of short recordings.

Every second, the latest messages are given to the collectors that read a whole bag. Memory so stays
flat, and a clock that jumps spoils no more than the moment at which it does.
"""

import re
from collections import Counter, deque
from collections.abc import Collection, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, cast

import numpy as np

from simreal_ros.data.bag import commands, decoding, forward, series
from simreal_ros.data.bag.controllers import PARAMETERS, holds_scaling
from simreal_ros.data.bag.joints import COMMAND_TOPIC, holds_states
from simreal_ros.data.bag.reader import BagReader
from simreal_ros.data.bag.storage import Channel, Message
from simreal_ros.data.bag.trajectories import TRAJECTORY
from simreal_ros.data.clocks import SAME_CLOCK
from simreal_ros.data.recording import Recording, Selection

PERIOD = 1.0  # s of the robot's time between readings
_READ, _READ_UNSETTLED = 2.6, 6.0  # s that are read; while an array's joints are not known
_MOST_MESSAGES = 50_000  # that are kept, should the states stop while commands go on
_JUMP = 0.25  # s by which a stamp's step may differ from that of its arrival
_AGREEING = 3  # readings that settle an array's joints
_EARLIER = {TRAJECTORY: 2, PARAMETERS: 200}  # messages that are kept from before; otherwise 10


class StreamReading(NamedTuple):
    """The latest messages, as a recording of one trial.

    Attributes:
        recording: Its commands reach back to those that were still in force.
        latest: The time of its last state, on its own clock.
        skew: By how many seconds the states' stamps are older on arrival than the commands'. It
            changes when one computer's clock is set.
    """

    recording: Recording
    latest: float
    skew: float


class _Heard(NamedTuple):
    message: Message
    decoded: Any
    elapsed: float


def is_wanted(channel: Channel, selection: Selection) -> bool:
    """Whether a topic may hold the selected robot's states or commands, or their settings."""
    given = [re.sub(r"\[\d+\]$", "", topic) for topic in selection.columns.values()]
    if replace(selection, topics=(*selection.topics, *given)).names(channel.topic):
        return channel.type in commands.TYPES
    if channel.type in forward.ARRAYS and not COMMAND_TOPIC.search(channel.topic):
        return holds_scaling(channel) and selection.covers(channel.topic)
    known = channel.type in commands.TYPES or holds_scaling(channel)
    return channel.type == PARAMETERS or (known and selection.covers(channel.topic))


class MessageStream:
    """Takes messages in the order of their arrival. To the collectors, it looks like a bag.

    Attributes:
        path: What messages call it.
        distro: The ROS distribution of the robot's controllers, if it is known.
        elapsed: The seconds since the first state, by the states' stamps and across their jumps.
        jumps: How often those have jumped.
    """

    def __init__(self, selection: Selection, path: Path, distro: str) -> None:
        self.path, self.distro, self.warnings = path, distro, list[str]()
        self.elapsed, self.jumps = 0.0, 0
        self._selection, self._due = selection, PERIOD
        self._window = deque[_Heard](maxlen=_MOST_MESSAGES)
        self._earlier = dict[Channel, deque[list[_Heard]]]()
        self._states = dict[Channel, bool]()  # whether each channel holds them
        self._lead: _Heard | None = None  # the latest state of the most joints
        self._left: _Heard | None = None  # and the latest of them to leave the window
        self._awaiting: list[_Heard] = []  # a trajectory that has left, until the next state does
        self._latencies = dict[Channel, float]()
        self._order, self._agreed, self._counts = dict[str, str](), 0, Counter[Channel]()

    def add(self, message: Message) -> bool:
        """Takes a message, and returns whether ``read`` is due. Raises InputError if it is none."""
        channel, decoded = message.channel, decoding.decode(message)
        if channel not in self._states:
            self._states[channel] = holds_states(channel, self._selection)
        heard, stamp = _Heard(message, decoded, self.elapsed), decoding.stamp(decoded)
        if self._states[channel] and self._leads(heard):
            if self._lead:
                self._advance(self._lead, heard)
            self._lead = heard = heard._replace(elapsed=self.elapsed)
        if stamp and channel.type != TRAJECTORY:
            latency = (message.time_ns - stamp) * 1e-9
            self._latencies[channel] = min(latency, self._latencies.get(channel, latency))
        self._window.append(heard)
        return self.elapsed >= self._due

    def read(self) -> StreamReading:
        """Reads the latest messages.

        Raises:
            InputError: As for a bag of them.
        """
        assert self._lead
        latencies, self._latencies, self._due = self._latencies, {}, self.elapsed + PERIOD
        order = self._order if self._agreed >= _AGREEING else {}
        arrays = any(c.type in forward.ARRAYS and not holds_scaling(c) for c in self._states)
        self._trim(_READ_UNSETTLED if arrays and not order else _READ)
        selection = replace(self._selection, columns={**order, **self._selection.columns})
        bag = cast(BagReader, self)
        topics = series.collectors(bag, selection)
        for message, decoded, _ in self._kept():
            for collector in topics:
                if message.channel in collector.channels:
                    collector.add(message.channel, message.time_ns, decoded)
        recording, _ = series.assemble(bag, selection, topics, [])
        self._settle(topics.commands.order, recording)
        skew = sum(
            latency if self._states[channel] else -latency
            for channel, latency in latencies.items()
            if abs(latency) < SAME_CLOCK
        )
        latest = max(
            (log.position.times[-1] for log in recording.trials[0].joints.values()), default=0
        )
        return StreamReading(recording, float(latest), skew)

    def channels(self) -> Counter[Channel]:
        """Those of the messages that are read, with their counts."""
        return self._counts

    def decoded(self, channels: Collection[Channel]) -> Iterator[tuple[Message, Any]]:
        """The messages of these channels."""
        return (
            (one.message, one.decoded) for one in self._kept() if one.message.channel in channels
        )

    def contents(self) -> str:
        """What is heard, for an error's message."""
        return f"Its messages are on: {', '.join(one.topic for one in self._counts)}"

    def _leads(self, heard: _Heard) -> bool:
        if not (lead := self._lead) or heard.message.time_ns - lead.message.time_ns > 10**9:
            return True
        own, best = _width(heard), _width(lead)
        return own > best or (own == best and heard.message.channel == lead.message.channel)

    def _advance(self, before: _Heard, now: _Heard) -> None:
        waited = (now.message.time_ns - before.message.time_ns) * 1e-9
        step = (decoding.stamp(now.decoded) - decoding.stamp(before.decoded)) * 1e-9
        if not decoding.stamp(now.decoded):
            step = waited
        if abs(step - waited) > _JUMP or waited < -_JUMP:
            self.jumps, step = self.jumps + 1, min(max(waited, 0), step if step > 0 else np.inf)
            self._window.clear()
            self._earlier = {c: own for c, own in self._earlier.items() if c.type == PARAMETERS}
            self._left, self._due = None, self.elapsed + step + _READ
        self.elapsed += step

    def _trim(self, seconds: float) -> None:
        """Commands may hold for long, so the last few stay, and the states around a trajectory."""
        while self._window[0].elapsed < self.elapsed - seconds:
            heard = self._window.popleft()
            if not self._states[channel := heard.message.channel]:
                kept = self._earlier.setdefault(
                    channel, deque(maxlen=_EARLIER.get(channel.type, 10))
                )
                kept.append([heard])
                if channel.type == TRAJECTORY and self._left:
                    kept[-1].insert(0, self._left)
                    self._awaiting = kept[-1]
            elif self._lead and _width(heard) == _width(self._lead):
                self._left = heard
                if 0 < len(self._awaiting) < 4:
                    self._awaiting.append(heard)
        latest = {one.message.channel: one for one in self._window}
        for channel, kept in list(self._earlier.items()):  # another controller may have taken over
            own = next(one for one in kept[-1] if one.message.channel == channel)
            others = (
                one
                for c, one in latest.items()
                if not self._states[c] or hasattr(one.decoded, "reference")
            )
            if channel not in latest and _width(own) and _width(own) in map(_width, others):
                del self._earlier[channel]
        self._counts = Counter(one.message.channel for one in self._kept())

    def _kept(self) -> Iterator[_Heard]:
        earlier = {
            id(one): one for kept in self._earlier.values() for group in kept for one in group
        }
        yield from sorted(earlier.values(), key=lambda one: one.message.time_ns)
        yield from self._window

    def _settle(self, found: dict[str, str], recording: Recording) -> None:
        """An array's joints are settled once a few readings in which all of them move agree."""
        joints = recording.trials[0].joints
        sent = [joints[key.removesuffix(".command")].command for key in found]
        if self._agreed < _AGREEING:
            moving = bool(sent) and all(one and np.ptp(one.values) for one in sent)
            self._agreed = (self._agreed * (found == self._order) + 1) * moving
            self._order = found
        elif not any(
            self._order[key].startswith(f"{one.message.topic}[")
            for key in list(self._order)[:1]
            for one in self._window
        ):
            self._agreed = 0  # another controller may have taken over


def _width(heard: _Heard) -> int:
    """For how many joints a message is."""
    message = heard.decoded
    if hasattr(message, "layout"):
        return len(message.data)
    return len(getattr(message, "joint_names", None) or getattr(message, "name", ()))
