"""Collects what a bag's joints were commanded, and finds the topic that drove each."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from simreal_ros.common.arrays import Floats
from simreal_ros.common.errors import InputError, listed
from simreal_ros.data.bag import decoding, forward, trajectories
from simreal_ros.data.bag.controllers import PARAMETERS, ControllerSettings, holds_scaling
from simreal_ros.data.bag.joint_rows import CONTROLLER_STATE, JOINT_STATE, JointRows, state_point
from simreal_ros.data.bag.joints import COMMAND_TOPIC, holds_states
from simreal_ros.data.bag.reader import BagReader
from simreal_ros.data.bag.response import FilteredMotion, moves
from simreal_ros.data.bag.storage import Channel
from simreal_ros.data.bag.trajectories import TRAJECTORY, JointPlan, TimedPlan
from simreal_ros.data.bag.twists import TwistTopic
from simreal_ros.data.clocks import SAME_CLOCK, BagClock, Samples
from simreal_ros.data.recording import Interface, JointSeries, Selection, Signal
from simreal_ros.robot.actuator import STEP

TYPES = (JOINT_STATE, CONTROLLER_STATE, TRAJECTORY, *forward.ARRAYS)
_COLUMN = re.compile(r"(.+?)(?:\[([0-9]{1,6})\])?")  # a topic, and perhaps an index
_INPUT = re.compile(  # a topic that is plainly what joints are sent
    r"controller.*/commands?$|(pos|vel|eff|torque).*(command|cmd)|(command|cmd).*(pos|vel|eff|torque)"
)
_ACTIVE = 250_000_000  # ns around a controller's state in which it is known to be active
_LINGERS = 4 * 10**9  # ns for which one message counts as driving a joint

Offers = dict[Channel, Samples]  # one joint's commands, on each topic that has some


class CommandTopics:
    """Collects the commands on the topics that a selection means, which are its ``channels``.

    For each joint, a topic that is named goes first, and then a trajectory controller's state.
    Commands are otherwise trajectories, joint states that are named as commands, or bare arrays.
    ``twists`` has those of a wheeled base. Once they are attached, ``order`` has each joint's place
    in an array, as ``Selection.columns`` takes it.
    """

    def __init__(self, bag: BagReader, selection: Selection) -> None:
        self.notes: list[str] = []
        self._path, self._selection = bag.path, selection
        self._present = [c for c in bag.channels() if selection.covers(c.topic)]
        self._given = {
            key.removesuffix(".command"): _array_column(bag, selection, key)
            for key in selection.columns
            if key.endswith(".command")
        }
        whole = replace(selection, topics=(*selection.topics, selection.columns.get("command", "")))
        self._named = [c for c in bag.channels() if c.type in TYPES and whole.names(c.topic)]
        self._named += [channel for channel, _ in self._given.values()]
        self._named = [c for c in self._named if not _measured(c, selection)]
        self.channels = self._named + [
            c
            for c in self._present
            if c.type in TYPES
            and not _measured(c, selection)
            and (c.type not in forward.ARRAYS or COMMAND_TOPIC.search(c.topic))
        ]
        if any(channel.type in (TRAJECTORY, *forward.ARRAYS) for channel in self.channels):
            self.channels += filter(holds_scaling, self._present)
            self.channels += [channel for channel in bag.channels() if channel.type == PARAMETERS]
        self._settings = ControllerSettings(bag.distro)
        self._rows = {channel: JointRows(channel.topic) for channel in self.channels}
        self._arrays: dict[Channel, dict[int, Samples]] = {}  # by their length
        self._labels: dict[Channel, list[str]] = {}
        self._plans: list[JointPlan] = []  # a trajectory's row holds its place in this list
        self._interfaces: dict[tuple[Channel, str], Interface | None] = {}
        self._used: set[Channel] = set()
        self.order: dict[str, str] = {}
        self.twists = TwistTopic(bag, selection)
        self.channels += self.twists.channels
        self.notes += self.twists.notes

    def add(self, channel: Channel, arrival: int, message: Any) -> None:
        """Takes a decoded message, recorded at ``arrival`` (ns)."""
        if channel in self.twists.channels:
            self.twists.add(channel, arrival, message)
            return
        self._settings.add(channel, arrival, message)
        stamp, rows = decoding.stamp(message), self._rows[channel]
        if channel.type == JOINT_STATE:
            rows.add(
                message.name, stamp, arrival, message.position, message.velocity, message.effort
            )
        elif channel.type == CONTROLLER_STATE:
            reference = state_point(message, "reference", "desired")
            rows.add(
                message.joint_names, stamp, arrival, *reference, state_point(message, "output")[0]
            )
        elif channel.type == TRAJECTORY:
            try:
                plans = trajectories.plans(message)
            except InputError as error:
                self.notes.append(f"left out a message on {channel.topic}: {error}")
            else:
                rows.add(list(plans), stamp, arrival, len(self._plans) + np.arange(len(plans)))
                self._plans += plans.values()
        elif channel.type in forward.ARRAYS and not holds_scaling(channel):
            values = np.atleast_1d(message.data)
            if len(values) and np.isfinite(values).all():  # the controller drops any other
                lengths = self._arrays.setdefault(channel, {})
                lengths.setdefault(len(values), Samples(channel.topic)).add(0, arrival, values)
                if hasattr(message, "layout") and channel not in self._labels:
                    labels = " ".join(dimension.label for dimension in message.layout.dim)
                    self._labels[channel] = re.findall(r"[^\s,;]+", labels)

    def attach(self, joints: Mapping[str, JointSeries], clock: BagClock) -> dict[str, JointSeries]:
        """The joints with their commands, each cut to the time in which those are known.

        Raises:
            InputError: It is not clear which topic drove a joint, which joints an array is for,
                or on which clock the commands are.
        """
        offers: dict[str, Offers] = {name: {} for name in joints}
        for channel, rows in self._rows.items():
            for name, samples in self._named_commands(channel, rows).items():
                offers.get(name, {})[channel] = samples
        self._offer_arrays(offers, joints, clock)
        chosen = {name: self._driver(name, topics) for name, topics in offers.items() if topics}
        self._used = {channel for channel, _ in chosen.values()}
        result = dict(joints)
        for channel in [c for c in self._rows if c in self._used]:
            own = {name: offers[name][channel] for name in chosen if chosen[name][0] == channel}
            for name, (command, settled) in self._signals(channel, own, joints, clock).items():
                interface = self._interfaces[channel, name]
                joint = replace(joints[name], command=command, interface=interface)
                end = clock.at_stamp(0, chosen[name][1]) if chosen[name][1] else np.inf
                result[name] = self._while_known(joint, settled, end, joints, channel.topic)
        return result

    def hint(self) -> str:
        """Says which unread topics may hold commands, and how to have them read."""
        unread = [c for c in self._present if c not in self._used and not holds_scaling(c)]
        if arrays := [channel.topic for channel in unread if channel.type in forward.ARRAYS]:
            arrays.sort(key=lambda topic: not COMMAND_TOPIC.search(topic))
            return (
                f"Commands may be on {listed(arrays)}: read one with --topic, or give each "
                f"of its values to a joint, as in {forward.option(arrays[0], ['JOINT'])}"
            )
        likely = [
            f"{c.topic} ({c.type})"
            for c in unread
            if COMMAND_TOPIC.search(c.topic) or c.type == TRAJECTORY
        ]
        return (
            f"Commands may be on {listed(likely)}, but none for these joints could be read there. "
            if likely
            else ""
        ) + (
            "In a bag, commands are read from a trajectory controller's controller_state (record "
            "it if the goals go to its action), a JointTrajectory, a forward controller's "
            "Float64MultiArray, or the JointState that --column command=TOPIC names"
        )

    def _named_commands(self, channel: Channel, rows: JointRows) -> dict[str, Samples]:
        """The commands on a topic that names its joints: the one field that is filled in."""
        joints = {name: Samples.merged(parts) for name, parts in rows.by_joint().items()}
        if channel.type == TRAJECTORY or not joints:
            return joints
        filled = np.any([np.nan_to_num(one.values).any(axis=0) for one in joints.values()], axis=0)
        found = {}
        for name, samples in joints.items():
            values = samples.values
            given = np.flatnonzero(np.isfinite(values[:, :3]).any(axis=0))
            if len(given):  # publishers fill the fields that they do not use with NaN, or zeros
                field = int(max(given, key=filled.__getitem__))
                self._interfaces[channel, name] = list(Interface)[field]
                if channel.type == JOINT_STATE and field < 2 and np.nan_to_num(values[:, 2]).any():
                    self.notes.append(
                        f"the efforts beside the commands on {channel.topic} are not applied"
                    )
                # The reference is for this cycle. The joint was sent the output, one cycle ahead.
                if channel.type == CONTROLLER_STATE and _agree(values[:, 0], values[:, 3]):
                    field = 3
                found[name] = samples[np.isfinite(values[:, field]), field : field + 1]
        return found

    def _offer_arrays(
        self, offers: dict[str, Offers], joints: Mapping[str, JointSeries], clock: BagClock
    ) -> None:
        """Gives each array's columns to joints. The plainest topics choose first."""
        arrays = {c: max(lengths.values(), key=len) for c, lengths in self._arrays.items()}
        for name, (channel, index) in self._given.items():
            if (
                name not in joints
                or channel not in arrays
                or index >= arrays[channel].values.shape[1]
            ):
                raise InputError(
                    f"{self._path}: --column {name}.command names a joint that is not recorded, or "
                    f"a value that {channel.topic} lacks. The joints are {listed(list(joints), 40)}"
                )
        order = [Interface.POSITION, Interface.VELOCITY, None, Interface.EFFORT]
        ranks = {
            c: (
                c not in self._named,
                not _INPUT.search(c.topic),
                order.index(forward.interface_of(c.topic)),
            )
            for c in arrays
        }
        for channel in sorted(arrays, key=ranks.__getitem__):
            samples = arrays[channel]
            if odd := sum(map(len, self._arrays[channel].values())) - len(samples):
                self.notes.append(f"{odd} messages on {channel.topic} left out for their length")
            stated = self._settings.parameter(channel.topic, "interface_name", "string_value")
            interface = next(
                (i for i in Interface if i == stated), forward.interface_of(channel.topic)
            )
            for name, index in self._columns(channel, samples, offers, joints, clock).items():
                offers[name][channel] = samples[:, index : index + 1]
                self.order[f"{name}.command"] = f"{channel.topic}[{index}]"
                self._interfaces[channel, name] = interface

    def _columns(
        self,
        channel: Channel,
        samples: Samples,
        offers: dict[str, Offers],
        joints: Mapping[str, JointSeries],
        clock: BagClock,
    ) -> dict[str, int]:
        """Each joint's place in an array: as the user says, or the bag, or else the motion."""
        topic, width = channel.topic, samples.values.shape[1]
        if given := {name: index for name, (c, index) in self._given.items() if c == channel}:
            return given
        for names in (
            self._settings.parameter(topic, "joints", "string_array_value"),
            self._labels.get(channel),
        ):
            if names and len(set(names)) == width and any(name in joints for name in names):
                return {name: index for index, name in enumerate(names) if name in joints}
        free = [name for name in joints if not offers[name]]
        if len(free) < width:  # controllers may have been switched
            free = [
                n for n in joints if not any(_covers(c, s, samples) for c, s in offers[n].items())
            ]
        if len(free) < width and channel in self._named:
            free = [name for name in joints if not set(offers[name]) & set(self._named)]
        # What is not plainly a controller's input is read only if the joints are seen to follow it.
        required = channel in self._named or bool(_INPUT.search(topic) and not self._named)
        if len(free) < width or not any(moves(joints[name].position.values) for name in free):
            if required:
                self.notes.append(
                    f"{topic} was not read: it has {width} values, and no such number of joints "
                    "moves without other commands. With --topic, it goes before those"
                )
            return {}
        clock.synchronise(samples := samples[:, :])
        times, values = clock.timed(samples)
        columns = [Signal(times, column) for column in values.T]
        positions = {name: joints[name].position for name in free}
        model_order = list(self._selection.joints)
        names = forward.joints_of(topic, columns, positions, model_order, required, self.notes)
        return {name: index for index, name in enumerate(names)}

    def _driver(self, joint: str, offers: Offers) -> tuple[Channel, int]:
        """The topic that drove a joint longest, and when (ns) another took over, or else 0."""
        states = [channel for channel in offers if channel.type == CONTROLLER_STATE]

        def together(one: Channel, other: Channel) -> bool:
            first, second = offers[one], offers[other]
            return _covers(one, first, second) or _covers(other, second, first)

        def standing(channel: Channel) -> tuple[bool, ...]:
            # What is sent to a controller while it reports its state is only its input.
            covered = any(_covers(state, offers[state], offers[channel]) for state in states)
            given = joint in self._given and self._given[joint][0] == channel
            return given, channel in self._named, channel in states or not covered

        highest = max(map(standing, offers))
        equals = [channel for channel in offers if standing(channel) == highest]
        best = max(equals, key=lambda c: np.diff(offers[c].arrivals).clip(0, _LINGERS).sum())
        rivals = [c for c in equals if (c in states) == (best in states) and together(c, best)]
        if len(rivals) > 1:
            raise InputError(
                f"{self._path} has commands for '{joint}' on several topics at once "
                f"({listed([c.topic for c in rivals])}): choose with --topic or --namespace"
            )
        others = [channel for channel in offers if not together(channel, best)]
        if others:
            self.notes.append(
                f"the joints of {best.topic} were at other times driven from "
                f"{listed([c.topic for c in others])}: that part is read instead with --topic"
            )
        arrivals = np.concatenate([[], *(offers[channel].arrivals for channel in others)])
        later = arrivals[arrivals > offers[best].arrivals[0]]
        return best, int(later.min()) if len(later) else 0

    def _signals(
        self,
        channel: Channel,
        offers: Mapping[str, Samples],
        joints: Mapping[str, JointSeries],
        clock: BagClock,
    ) -> dict[str, tuple[Signal, float]]:
        """One topic's commands on the bag's clock, with the time (s) from which they are known."""
        if channel.type == TRAJECTORY:
            sent = {name: self._timed(samples, clock) for name, samples in offers.items()}
            for name, plans in sent.items():
                self._interfaces[channel, name] = plans[0].plan.interface
            return self._settings.commands(channel, sent, joints, clock, self.notes)
        found = {}
        for name, samples in offers.items():
            clock.synchronise(samples)
            times, values = clock.timed(samples)
            if len(times):
                command = Signal(times, values[:, 0])
                goals = self._interfaces[channel, name] is Interface.POSITION
                held = goals and channel.type != CONTROLLER_STATE
                found[name] = _held(command) if held else command, float(times[0])
        return found

    def _timed(self, samples: Samples, clock: BagClock) -> list[TimedPlan]:
        """A joint's trajectories that its controller accepts. It reads stamps by its own clock."""
        stamps, plans = samples.stamps, [self._plans[int(i)] for i in samples.values[:, 0]]
        arrived = Samples.of(samples.name, 0 * stamps, samples.arrivals, samples.values)
        clock.synchronise(arrived)
        sent = []
        for time, row in zip(*clock.timed_rows(arrived), strict=True):
            lead = clock.at_stamp(int(stamps[row]), 0) - time if stamps[row] else 0.0
            by_recorder = (stamps[row] - samples.arrivals[row]) * 1e-9
            if abs(by_recorder) < SAME_CLOCK < abs(lead - by_recorder):
                lead = 0.0  # it was stamped on sending, by a clock that the robot does not share
            if plans[row].interface is plans[0].interface:
                sent.append(TimedPlan(time, lead, plans[row]))
        accepted = [one for one in sent if one.lead + one.plan.times[-1] >= 0]
        if 2 * len(accepted) <= len(sent):  # then it was no controller that minds stamps
            return [one._replace(lead=0.0) for one in sent]
        if dropped := len(samples) - len(accepted):
            self.notes.append(
                f"{dropped} trajectories on {samples.name} left out: they had ended before they "
                "arrived, or command another quantity than the first"
            )
        return accepted

    def _while_known(
        self,
        joint: JointSeries,
        settled: float,
        end: float,
        joints: Mapping[str, JointSeries],
        topic: str,
    ) -> JointSeries:
        """Cuts a joint's log to its commands, unless it only waits for them while others work."""
        assert joint.command
        (times, positions), first = joint.position, joint.command.times[0]
        before = positions[times < first]
        waits = len(before) and np.ptp(before) <= 0.1 * np.ptp(positions)
        busy = any(
            moves(values[known < first]) for known, values in (j.position for j in joints.values())
        )
        if waits and (busy or joint.interface is Interface.VELOCITY):
            servo = joint.interface is Interface.POSITION or (
                not joint.interface
                and FilteredMotion(joint.position, first).mismatch(
                    joint.command, Interface.POSITION
                )
                < 0.5
            )
            rest = before[-1] if servo else 0.0
            command = Signal(
                np.r_[times[0], joint.command.times], np.r_[rest, joint.command.values]
            )
            joint, settled = replace(joint, command=_held(command)), -np.inf
        elif not waits and moves(before) and first - times[0] > SAME_CLOCK:
            self.notes.append(f"the motion before the first command on {topic} was left out")

        def cut(signal: Signal) -> Signal:
            kept = (signal.times >= settled - 1e-3) & (signal.times <= end)
            return Signal(signal.times[kept], signal.values[kept])

        if len(cut(joint.position).times) < 2:
            self.notes.append(f"{topic} was not read: no states were recorded while it commanded")
            return replace(joint, command=None, interface=None)
        channels = {name: cut(signal) for name, signal in joint.channels.items()}
        kept = {name: signal for name, signal in channels.items() if len(signal.times)}
        return replace(joint, position=cut(joint.position), channels=kept)


def _measured(channel: Channel, selection: Selection) -> bool:
    return channel.type == JOINT_STATE and holds_states(channel, selection)


def _array_column(bag: BagReader, selection: Selection, key: str) -> tuple[Channel, int]:
    """The topic and the index that ``--column JOINT.command=TOPIC[INDEX]`` gives."""
    arrays = [channel for channel in bag.channels() if channel.type in forward.ARRAYS]
    if parts := _COLUMN.fullmatch(selection.columns[key]):
        for channel in arrays:
            if Selection(selection.namespace, (parts[1],)).names(channel.topic):
                return channel, int(parts[2] or 0)
    raise InputError(
        f"{bag.path}: --column {key}={selection.columns[key]} must give TOPIC[INDEX], of a topic "
        f"of bare numbers. It has: {listed([channel.topic for channel in arrays], 40) or 'none'}"
    )


def _agree(reference: Floats, output: Floats) -> bool:
    """Whether a controller's output is its reference, a moment ahead, and not left unset."""
    return bool(np.median(np.abs(output - reference)) <= 0.1 * np.ptp(reference) and output.any())


def _covers(channel: Channel, own: Samples, other: Samples) -> bool:
    """Whether most of another topic's messages came while this one was in use."""
    times, asked = own.arrivals, other.arrivals
    if channel.type != CONTROLLER_STATE:
        return bool(np.mean((asked >= times[0] - _ACTIVE) & (asked <= times[-1] + _ACTIVE)) >= 0.5)
    near = np.searchsorted(times, asked + _ACTIVE) > np.searchsorted(times, asked - _ACTIVE)
    return bool(near.mean() >= 0.5)


def _held(command: Signal) -> Signal:
    """Holds each goal until the next: across a pause, a line between two would be a false ramp."""
    pauses = np.flatnonzero(np.diff(command.times) > 0.1) + 1
    return Signal(
        np.insert(command.times, pauses, command.times[pauses] - STEP),
        np.insert(command.values, pauses, command.values[pauses - 1]),
    )
