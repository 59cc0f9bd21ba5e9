"""Collects joints' positions and commands from a bag's states and trajectories."""

import re
from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np

from simreal_ros.common.arrays import Floats
from simreal_ros.common.errors import InputError, listed
from simreal_ros.data.bag import decoding
from simreal_ros.data.bag.reader import BagReader
from simreal_ros.data.bag.storage import Channel
from simreal_ros.data.clocks import BagClock, Samples
from simreal_ros.data.recording import JointSeries, Selection, Signal
from simreal_ros.robot.actuator import STEP

STATES = "sensor_msgs/msg/JointState"
TRAJECTORY = "trajectory_msgs/msg/JointTrajectory"
_CONTROLLER = "control_msgs/msg/JointTrajectoryControllerState"
_COMMAND_TOPIC = re.compile("command|cmd|target|goal|desired|setpoint|reference")
_LONGEST_TRAJECTORY = 3600.0  # s


class JointPlan(NamedTuple):
    """One joint's part of a JointTrajectory.

    It begins at ``stamp`` or, if that is 0, at its ``arrival`` (both in ns). ``times`` are in
    seconds from then.
    """

    stamp: int
    arrival: int
    times: Floats
    positions: Floats
    velocities: Floats | None

    def sample(self, times: Floats, start: float) -> Floats:
        """The commanded positions at these times, for a joint that is at ``start`` at time 0.

        They are interpolated as in ros2_control: by cubic splines or, without velocities, by lines.
        """
        from scipy.interpolate import CubicHermiteSpline

        first = 0 if self.times[0] > 0 else 1  # a point at time 0 replaces the start
        knots, positions = np.r_[0.0, self.times][first:], np.r_[start, self.positions][first:]
        if self.velocities is None or len(knots) == 1:
            return np.asarray(np.interp(times, knots, positions))
        spline = CubicHermiteSpline(knots, positions, np.r_[0.0, self.velocities][first:])
        return np.asarray(spline(np.clip(times, 0, knots[-1])))


def holds_joints(channel: Channel) -> bool:
    """Whether a topic's type holds positions of joints, or commands for them."""
    return channel.type in (STATES, TRAJECTORY, _CONTROLLER)


class JointTopics:
    """Collects the joints on the topics that a selection means, which are its ``channels``.

    A joint's position comes from joint states, or else from its controller's state. Its command
    comes from that state, or else from trajectories or joint states that are named as commands.
    """

    def __init__(self, bag: BagReader, selection: Selection) -> None:
        present = [channel for channel in bag.channels() if holds_joints(channel)]
        named = [channel for channel in present if selection.names(channel.topic)]
        self.channels = [channel for channel in present if selection.covers(channel.topic)]
        if named:  # a topic that is named displaces only those with the same role
            roles = {role for channel in named for role in _roles(channel)}
            self.channels = named + [c for c in self.channels if not roles & _roles(c)]
        self.notes: list[str] = []
        self._path = bag.path
        # By joint, then by channel.
        self._positions: defaultdict[str, dict[Channel, Samples]] = defaultdict(dict)
        self._commands: defaultdict[str, dict[Channel, Samples]] = defaultdict(dict)
        self._plans: defaultdict[str, dict[Channel, list[JointPlan]]] = defaultdict(dict)

    def add(self, channel: Channel, arrival: int, message: Any) -> None:
        """Takes a decoded message, recorded at ``arrival`` (ns)."""
        stamp = decoding.stamp(message)
        if channel.type == TRAJECTORY:
            try:
                for name, plan in plans(message, arrival).items():
                    self._plans[name].setdefault(channel, []).append(plan)
            except InputError as error:
                self.notes.append(f"left out a message on {channel.topic}: {error}")
            return
        if channel.type == STATES:
            names = message.name
            table = self._commands if "command" in _roles(channel) else self._positions
            columns = [(table, message.position)]
        else:
            names = message.joint_names
            columns = [
                (self._positions, _point(message, "feedback", "actual")),
                (self._commands, _point(message, "reference", "desired")),
            ]
        for table, values in columns:
            for name, value in zip(names, values, strict=False):
                if channel not in table[name]:
                    table[name][channel] = Samples(channel.topic)
                table[name][channel].add(stamp, arrival, (value,))

    def streams(self) -> list[Samples]:
        """The measured positions, from which a clock can be made."""
        return [samples for topics in self._positions.values() for samples in topics.values()]

    def joints(self, clock: BagClock, retime: bool) -> dict[str, JointSeries]:
        """Each joint's positions and commands, on the bag's clock.

        With ``retime``, stamps that the motion shows to be unsound are replaced. Raises an
        InputError if a joint is on several topics of equal standing.
        """
        joints = {}
        for name, topics in self._positions.items():
            states = [c for c in topics if c.type == STATES]
            position = _signal(
                topics[self._only(name, states or list(topics))], clock, smooth=int(retime)
            )
            commands, planned = self._commands[name], self._plans[name]
            controllers = [c for c in commands if c.type == _CONTROLLER]
            if not len(position.times):
                continue
            if not (commands or planned):
                joints[name] = JointSeries(position)
            elif (channel := self._only(name, controllers or [*commands, *planned])) in planned:
                joints[name] = JointSeries(position, _followed(planned[channel], position, clock))
            else:
                command = _signal(commands[channel], clock, smooth=0)
                held = command if controllers else _held(command)
                joints[name] = JointSeries(position, held if len(command.times) else None)
        return joints

    def _only(self, joint: str, channels: list[Channel]) -> Channel:
        if len(channels) > 1:
            raise InputError(
                f"{self._path} has the joint '{joint}' on several topics "
                f"({listed([c.topic for c in channels])}): choose with --topic or --namespace"
            )
        return channels[0]


def plans(message: Any, arrival: int) -> dict[str, JointPlan]:
    """Splits a JointTrajectory by joint. Raises an InputError if it could not be carried out."""
    points, count = message.points, len(message.joint_names)
    times = np.array([decoding.nanoseconds(point.time_from_start) for point in points]) * 1e-9
    if not points:
        return {}
    if any(len(point.positions) != count for point in points):
        raise InputError("each point of a trajectory needs a position for each joint")
    if times[0] < 0 or (np.diff(times) <= 0).any() or times[-1] > _LONGEST_TRAJECTORY:
        raise InputError("a trajectory's times must increase, and end within an hour")
    cubic = all(len(point.velocities) == count for point in points)
    values = np.array([[p.positions, p.velocities if cubic else p.positions] for p in points]).T
    if not np.isfinite(values).all():
        raise InputError("a trajectory's values must be finite")
    stamp = decoding.stamp(message)
    return {
        name: JointPlan(stamp, arrival, times, positions, velocities if cubic else None)
        for name, (positions, velocities) in zip(message.joint_names, values, strict=True)
    }


def _roles(channel: Channel) -> set[str]:
    if channel.type == _CONTROLLER:
        return {"position", "command"}
    commanding = channel.type == TRAJECTORY or _COMMAND_TOPIC.search(channel.topic.lower())
    return {"command" if commanding else "position"}


def _point(state: Any, *names: str) -> Any:
    """The positions under the first name that has any: the fields were renamed during Humble."""
    points = (getattr(state, name).positions for name in names if hasattr(state, name))
    return next((positions for positions in points if len(positions)), ())


def _signal(samples: Samples, clock: BagClock, smooth: int) -> Signal:
    times, values = clock.timed(samples, smooth)
    return Signal(times, values[:, 0])


def _held(command: Signal) -> Signal:
    """Holds each goal until the next: across a pause, a line between two would be a false ramp."""
    steps = np.diff(command.times)
    pauses = np.flatnonzero(steps > 0.1) + 1
    return Signal(
        np.insert(command.times, pauses, command.times[pauses] - STEP),
        np.insert(command.values, pauses, command.values[pauses - 1]),
    )


def _followed(planned: list[JointPlan], position: Signal, clock: BagClock) -> Signal:
    """The commands that a controller makes of trajectories: each takes over from the last."""
    began = [clock.at_stamp(plan.stamp, plan.arrival) for plan in planned]
    order = sorted(range(len(planned)), key=began.__getitem__)
    ends = [*(began[index] for index in order[1:]), np.inf]
    start = float(np.interp(began[order[0]], *position))
    times, values = [position.times[:1]], [np.array([start])]
    for index, end in zip(order, ends, strict=True):
        plan, lasts = planned[index], end - began[index]
        grid = np.arange(0, min(plan.times[-1] + STEP, lasts), STEP)
        if STEP / 10 < lasts < np.inf:
            grid = np.r_[grid, lasts - STEP / 10]
        *commands, start = plan.sample(np.r_[grid, min(lasts, plan.times[-1])], start)
        times.append(began[index] + grid)
        values.append(np.array(commands))
    all_times = np.concatenate([*times, position.times[-1:]])
    all_values = np.concatenate([*values, [start]])
    new = all_times > np.maximum.accumulate(np.r_[-np.inf, all_times[:-1]])
    return Signal(all_times[new], all_values[new])
