"""What a bag says of its controllers' settings, and the commands that they made of trajectories."""

import posixpath
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from simreal_ros.common.errors import InputError
from simreal_ros.data.bag import decoding
from simreal_ros.data.bag.joint_rows import CONTROLLER_STATE
from simreal_ros.data.bag.response import unexplained
from simreal_ros.data.bag.storage import Channel
from simreal_ros.data.bag.trajectories import ControllerRule, TimedPlan
from simreal_ros.data.clocks import BagClock, Samples
from simreal_ros.data.recording import Interface, JointSeries, Signal

PARAMETERS = "rcl_interfaces/msg/ParameterEvent"
_SCALING_INPUT = "control_msgs/msg/SpeedScalingFactor"
_FROM_DESIRED = ("interpolate_from_desired_state", "open_loop_control")  # its new and old names
# By ROS distribution, how many cycles ahead its controller samples a trajectory.
_AHEAD = {"humble": 0, "iron": 0, "jazzy": 1, "kilted": 1, "lyrical": 1, "rolling": 1}
_CLEARLY = 0.5  # the fraction of the unexplained motion that another reading must get below


def holds_scaling(channel: Channel) -> bool:
    """Whether a topic is a speed scaling, as a controller takes it or UR's driver gives it."""
    return channel.type == _SCALING_INPUT or (
        channel.type == "std_msgs/msg/Float64" and "speed_scaling" in channel.topic
    )


class ControllerSettings:
    """Collects controllers' parameters and speed scaling, from a bag of this ROS ``distro``."""

    def __init__(self, distro: str) -> None:
        self._distro = distro
        self._parameters: dict[tuple[str, str], Any] = {}
        self._scalings: dict[Channel, Samples] = {}

    def add(self, channel: Channel, arrival: int, message: Any) -> None:
        """Takes a decoded message of any kind, recorded at ``arrival`` (ns)."""
        if channel.type == PARAMETERS:
            for parameter in (*message.new_parameters, *message.changed_parameters):
                self._parameters[message.node, parameter.name] = parameter.value
        elif holds_scaling(channel) or hasattr(message, "speed_scaling_factor"):
            fields = ("data", "factor", "speed_scaling_factor")
            factor = next(getattr(message, name) for name in fields if hasattr(message, name))
            samples = self._scalings.setdefault(channel, Samples(channel.topic))
            samples.add(decoding.stamp(message), arrival, (factor,))

    def parameter(self, topic: str, name: str, kind: str) -> Any:
        """The field ``kind`` of a parameter of a topic's controller, if it was recorded."""
        return getattr(self._parameters.get((posixpath.dirname(topic), name)), kind, None)

    def commands(
        self,
        channel: Channel,
        sent: Mapping[str, Sequence[TimedPlan]],
        joints: Mapping[str, JointSeries],
        clock: BagClock,
        notes: list[str],
    ) -> dict[str, tuple[Signal, float]]:
        """Reconstructs what a controller made of the trajectories on its topic.

        A setting that was not recorded is taken to be the default, unless the motion clearly
        follows the alternative.

        Returns:
            Each joint's commands, and the time (s) from which they no longer depend on its
            set-point before the first trajectory, which is unknown.

        Raises:
            InputError: The trajectories were slowed by a speed scaling that was not recorded.
        """
        topic, first = channel.topic, next(iter(sent.values()))
        if (interface := first[0].plan.interface) is not Interface.POSITION:
            rule = ControllerRule(from_measured=False, ahead=0)
            notes.append(
                f"the trajectories on {topic} have no positions, so they are read as "
                f"{interface.value} commands, with straight lines between their points"
            )
        else:
            rules = self._rules(channel, clock, _streamed(first))
            source, rule = rules[0]
            if not _streamed(first):  # with a stream, a servo's gain can make up for any rule
                source, rule = self._best(topic, rules, sent, joints)
            start = "measured state" if rule.from_measured else "last command"
            scaled = f", at the speed scaling on {source}" if source else ""
            doubt = "The gains depend on that rule. " if _streamed(first) else ""
            notes.append(
                f"the commands were reconstructed from the trajectories on {topic}, each starting "
                f"from the {start}{scaled}. {doubt}For exact ones, record the controller's state"
            )
        found = {}
        for name, plans in sent.items():
            command = rule.commands(plans, joints[name])
            known = rule.from_measured or interface is not Interface.POSITION
            settled = command.times[0] if known else rule.reached(plans[0], command.times)
            found[name] = command, float(settled)
        return found

    def _rules(
        self, channel: Channel, clock: BagClock, streamed: bool
    ) -> list[tuple[str, ControllerRule]]:
        """The rules that a controller may follow, the likeliest first, by their scaling's topic."""
        stated = [self.parameter(channel.topic, name, "bool_value") for name in _FROM_DESIRED]
        if any(stated) or channel.encoding == "ros1msg":  # ROS 1's knew no other way
            starts = [False]
        else:
            starts = [True, False] if stated == [None, None] else [True]
        # A stream's points are never reached, so an unknown release is best taken halfway.
        ahead = _AHEAD.get(self._distro, 0.5 if streamed else 0.0)
        scalings = self._scalings_of(channel.topic, clock)
        return [
            (source, ControllerRule(from_measured, ahead, scaling))
            for from_measured in starts
            for source, scaling in scalings.items()
        ]

    def _best(
        self,
        topic: str,
        rules: Sequence[tuple[str, ControllerRule]],
        sent: Mapping[str, Sequence[TimedPlan]],
        joints: Mapping[str, JointSeries],
    ) -> tuple[str, ControllerRule]:
        """The first of the rules that no other clearly beats at explaining the motion."""
        # The first trajectory may start from an unknown set-point.
        first = next(iter(sent.values()))
        since = first[1 if len(first) > 2 else 0].arrival

        def score(rule: ControllerRule) -> float:
            commands = [rule.commands(plans, joints[name]) for name, plans in sent.items()]
            return unexplained(commands, [joints[name].position for name in sent], since)

        scores = [score(rule) for _, rule in rules]
        best = next(index for index, own in enumerate(scores) if _CLEARLY * own <= min(scores))
        if "scaled" in topic and not self._scalings:
            factors = [Signal(np.zeros(1), np.array([f])) for f in np.arange(0.1, 1, 0.05)]
            slowed = (rule._replace(scaling=factor) for _, rule in rules for factor in factors)
            if any(score(rule) < _CLEARLY**2 * scores[best] for rule in slowed):
                raise InputError(
                    f"the joints run the trajectories on {topic} more slowly than those ask, and "
                    "the bag has no speed scaling. Record again at full speed, or with the "
                    f"controller's state, {posixpath.dirname(topic)}/controller_state"
                )
        return rules[best]

    def _scalings_of(self, topic: str, clock: BagClock) -> dict[str, Signal | None]:
        """The factors that may slow a controller, by topic, the likeliest first. "" is for none."""
        own: dict[str, Signal | None] = {}
        shared: dict[str, Signal | None] = {}
        for channel, samples in sorted(
            self._scalings.items(), key=lambda item: item[0].type != CONTROLLER_STATE
        ):
            clock.synchronise(samples, coarse=True)
            times, values = clock.timed(samples)
            if not (factors := values[:, 0]).any():
                continue
            # UR's driver gives `speed_scaling` in per cent, and in ROS 1 `speed_scaling_factor`.
            if channel.type.startswith("std_msgs") and factors.max() > 1:
                factors = factors / 100
            if channel.type == _SCALING_INPUT:  # it is sent only to change the factor
                times, factors = np.r_[times[0] - 1, times], np.r_[1, factors]
            if posixpath.dirname(channel.topic) == posixpath.dirname(topic):
                own[channel.topic] = Signal(times, factors)
            elif channel.type.startswith("std_msgs") and (factors != 1).any():
                shared[channel.topic] = Signal(times, factors)
        return own | shared | {"": None} if "scaled" in topic else own | {"": None} | shared


def _streamed(sent: Sequence[TimedPlan]) -> bool:
    """Whether trajectories come so fast that they act as a stream of set-points."""
    return len(sent) > 10 and np.median(np.diff([one.arrival for one in sent])) < 0.25
