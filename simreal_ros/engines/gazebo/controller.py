"""Drives a joint of a user's model by its commands, in step with Gazebo's physics."""

import itertools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

from simreal_ros.data.recording import Interface
from simreal_ros.engines.drives import Mimic
from simreal_ros.engines.gazebo import sdf
from simreal_ros.engines.model_files import ModelFiles
from simreal_ros.engines.xml_edits import XmlNode

_IDEAL_GAIN = 50.0  # 1/s
_DEFAULTS = {"p_gain": "1", "i_gain": "0.1", "d_gain": "0.01", "i_max": "1", "cmd_max": "1000"}


class PositionController(NamedTuple):
    """The control law of a joint's ``JointPositionController``, if the model has ``stated`` one.

    That system itself takes its commands over a topic, which no rollout could time. It is a PID
    loop if it works ``by_force``, and otherwise commands a velocity. A joint without it is a
    velocity servo within its limits of speed and effort.
    """

    stated: bool = False
    by_force: bool = False
    p_gain: float = 0.0
    i_gain: float = 0.0
    d_gain: float = 0.0
    i_max: float = 0.0
    cmd_max: float = 1000.0

    @classmethod
    def of(cls, plugin: XmlNode | None) -> "PositionController":
        """The controller that a plugin states, with Gazebo's defaults for what it leaves out."""
        if not plugin:
            return cls()
        gains = (float(sdf.numbers(plugin, [key], text)[0]) for key, text in _DEFAULTS.items())
        return cls(True, plugin.value("use_velocity_commands") not in ("true", "1"), *gains)

    def driving(self, joint: Any, ecm: Any, step: float) -> Callable[[float, float], None]:
        """A function that drives a gz-sim joint. Before each step, give it goal and position."""
        limit = self.cmd_max if self.cmd_max >= 0 else float("inf")
        gain = 1 / step if self.stated else _IDEAL_GAIN
        last, summed = None, 0.0

        def by_speed(goal: float, position: float) -> None:
            joint.set_velocity(ecm, [min(max(gain * (goal - position), -limit), limit)])

        def by_force(goal: float, position: float) -> None:
            nonlocal last, summed
            error = goal - position
            summed = min(max(summed + self.i_gain * step * error, -self.i_max), self.i_max)
            rate, last = (0.0 if last is None else (error - last) / step), error
            force = self.p_gain * error + summed + self.d_gain * rate
            joint.set_force(ecm, [min(max(force, -limit), limit)])

        return by_force if self.by_force else by_speed


class EnforcedLimits(NamedTuple):
    """A joint's range, in rad or m, and its top speed."""

    lower: float = -math.inf
    upper: float = math.inf
    speed: float = math.inf


class ControlLoop(NamedTuple):
    """The law of gz_ros2_control, whose plugin takes commands over topics that no rollout can time.

    At each update it reads a joint's command and position. It then sends the velocity ``gain`` ×
    ``rate`` × their difference until the next, and a velocity or an effort as it comes. If it
    ``enforces_limits``, a commanded position is first kept within the joint's range and speed.
    """

    gain: float
    rate: int
    enforces_limits: bool = False

    def steps(self, step: float) -> int:
        """The physics steps from one update to the next: the fewest that fill its period."""
        return math.ceil(1 / self.rate / step - 1e-6)

    def law(
        self, interface: Interface, limits: EnforcedLimits, period: float
    ) -> Callable[[float, float], float]:
        """A function from each update's command and position to what the joint is sent."""
        factor, reach, goal = self.gain * self.rate, limits.speed * period, None

        def limited(command: float, position: float) -> float:
            nonlocal goal
            last = position if goal is None else goal
            goal = min(max(command, last - reach, limits.lower), last + reach, limits.upper)
            return factor * (goal - position)

        if interface is not Interface.POSITION:
            return lambda command, _: command
        return limited if self.enforces_limits else lambda command, at: factor * (command - at)


class JointDrive(NamedTuple):
    """What moves a joint in a rollout.

    Attributes:
        controller: Its control law for positions.
        interface: The quantity that its commands set. None for a passive joint.
        holds: Whether it keeps still, and does not swing, when it is recorded without commands.
        mimic: The joint that it follows instead of any command, as under gz_ros2_control.
        loop: The law of gz_ros2_control, which replaces ``controller``, if that plugin drives it.
        limits: Those of the joint.
    """

    controller: PositionController
    interface: Interface | None = Interface.POSITION
    holds: bool = False
    mimic: Mimic | None = None
    loop: ControlLoop | None = None
    limits: EnforcedLimits = EnforcedLimits()

    def commanding(self, joint: Any, ecm: Any, step: float) -> Callable[[float, float], None]:
        """A function that drives a gz-sim joint. Before each step, give it command and position."""
        send = joint.set_force if self.interface is Interface.EFFORT else joint.set_velocity
        if not (self.loop and self.interface):
            if self.interface in (Interface.EFFORT, Interface.VELOCITY):
                return lambda command, _: send(ecm, [command])
            return self.controller.driving(joint, ecm, step)
        every, sent = self.loop.steps(step), [0.0]
        law = self.loop.law(self.interface, self.limits, every * step)
        phases = itertools.cycle(range(every))

        def at_its_rate(command: float, position: float) -> None:
            if not next(phases):
                sent[0] = law(command, position)
            send(ecm, sent)

        return at_its_rate

    def mimic_gain(self, step: float) -> float:
        """A mimic's velocity for each rad or m by which it is off."""
        return self.loop.rate if self.loop else 1 / step


def controller_plugin(files: ModelFiles, joint: str) -> XmlNode | None:
    """The ``<plugin>`` of the joint's ``JointPositionController``, if it has one."""
    for plugin in files.every("plugin"):
        named = [one.text.strip().rpartition("::")[2] for one in plugin.all("joint_name")]
        if plugin.name.endswith("JointPositionController") and joint in named:
            return plugin
    return None
