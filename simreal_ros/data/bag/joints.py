"""Collects joints' measured states from a bag: positions, and any velocities and efforts."""

import re
import shlex
from typing import Any

import numpy as np

from simreal_ros.common.errors import InputError, listed
from simreal_ros.data.bag import decoding, publishers
from simreal_ros.data.bag.joint_rows import CONTROLLER_STATE, JOINT_STATE, JointRows, state_point
from simreal_ros.data.bag.reader import BagReader
from simreal_ros.data.bag.storage import Channel
from simreal_ros.data.clocks import BagClock, Samples
from simreal_ros.data.recording import JointSeries, Selection, Signal

COMMAND_TOPIC = re.compile("command|cmd|target|goal|desired|setpoint|reference", re.IGNORECASE)


def holds_states(channel: Channel, selection: Selection) -> bool:
    """Whether a topic holds measured joints. A JointState does unless it is named as commands."""
    if channel.type == JOINT_STATE:
        given = Selection(selection.namespace, (selection.columns.get("command", ""),))
        return not (COMMAND_TOPIC.search(channel.topic) or given.names(channel.topic))
    return channel.type == CONTROLLER_STATE


class JointTopics:
    """Collects the joints on the topics that a selection means, which are its ``channels``.

    A joint's state comes from joint states, or else from its controller's state.
    """

    def __init__(self, bag: BagReader, selection: Selection) -> None:
        present = [channel for channel in bag.channels() if holds_states(channel, selection)]
        named = [channel for channel in present if selection.names(channel.topic)]
        self.channels = named or [channel for channel in present if selection.covers(channel.topic)]
        self.notes: list[str] = []
        self._path = bag.path
        self._rows = {channel: JointRows(channel.topic) for channel in self.channels}

    def add(self, channel: Channel, arrival: int, message: Any) -> None:
        """Takes a decoded message, recorded at ``arrival`` (ns)."""
        if channel.type == JOINT_STATE:
            names, fields = message.name, (message.position, message.velocity, message.effort)
        else:
            names, fields = message.joint_names, state_point(message, "feedback", "actual")
        if len(fields[0]):
            self._rows[channel].add(names, decoding.stamp(message), arrival, *fields)

    def streams(self, mend: bool) -> dict[str, Samples]:
        """Each joint's positions, velocities and efforts, from the one topic that gives them.

        With ``mend``, a second publisher's messages are left out.

        Raises:
            InputError: A joint is on several topics of equal standing, or has two publishers of
                which neither is known to be the robot.
        """
        offered: dict[str, dict[Channel, Samples]] = {}
        for channel, rows in self._rows.items():
            if mend and channel.type == JOINT_STATE:
                found = publishers.robots_own(rows, self.notes)
            else:
                found = {name: Samples.merged(parts) for name, parts in rows.by_joint().items()}
            for name, samples in found.items():
                offered.setdefault(name, {})[channel] = samples
        return {name: self._chosen(name, topics, mend) for name, topics in offered.items()}

    def _chosen(self, joint: str, topics: dict[Channel, Samples], mend: bool) -> Samples:
        states = [samples for channel, samples in topics.items() if channel.type == JOINT_STATE]
        feedback = [samples for channel, samples in topics.items() if channel.type != JOINT_STATE]
        first, *others = states or feedback
        if others:
            raise InputError(
                f"{self._path} has the joint '{joint}' on several topics "
                f"({listed([one.name for one in (first, *others)])}): choose with --topic or "
                "--namespace. If one of them holds the commands, as a leader arm's states do, "
                f"say so as in --column {shlex.quote(f'command={others[0].name}')}"
            )
        if not (mend and states and publishers.alternates(first)):
            return first
        if len(feedback) != 1:
            raise InputError(
                f"{self._path}: '{joint}' keeps jumping between two paths on {first.name}, so that "
                "topic seems to have a second publisher, and it is not known which is the robot. "
                f"Find it with `ros2 topic info -v {shlex.quote(first.name)}`, stop it, and record "
                "again; or name another topic of the robot's states with --topic"
            )
        self.notes.append(
            f"{first.name} seems to have a second publisher, so the joints that it disturbs "
            f"were read from {feedback[0].name}"
        )
        return feedback[0]


def measured(samples: Samples, clock: BagClock, retime: bool) -> JointSeries:
    """One of ``JointTopics.streams`` on the bag's clock, as a joint without commands.

    With ``retime``, stamps that the motion shows to be unsound are replaced.
    """
    times, rows = clock.timed_rows(samples[:, :1], smooth=int(retime))
    positions, *others = samples.values[rows].T
    channels = {
        name: Signal(times[known], values[known])
        for name, values in zip(("velocity", "effort"), others, strict=True)
        if values[known := np.isfinite(values)].any()  # drivers fill in NaN or 0 for "not measured"
    }
    return JointSeries(Signal(times, positions), channels=channels)
