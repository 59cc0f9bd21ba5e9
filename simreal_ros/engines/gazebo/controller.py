"""Drives a joint of a user's model by its commands, in step with Gazebo's physics."""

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
    velocity servo, as under ros2_control, within its limits of speed and effort.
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


class JointDrive(NamedTuple):
    """What moves a joint in a rollout.

    Attributes:
        controller: Its control law for positions.
        interface: The quantity that its commands set. None for a passive joint.
        holds: Whether it keeps still, and does not swing, when it is recorded without commands.
        mimic: The joint that it follows instead of any command, as under gz_ros2_control.
    """

    controller: PositionController
    interface: Interface | None = Interface.POSITION
    holds: bool = False
    mimic: Mimic | None = None

    def commanding(self, joint: Any, ecm: Any, step: float) -> Callable[[float, float], None]:
        """A function that drives a gz-sim joint. Before each step, give it command and position."""
        if self.interface is Interface.EFFORT:
            return lambda effort, _: joint.set_force(ecm, [effort])
        if self.interface is Interface.VELOCITY:
            return lambda velocity, _: joint.set_velocity(ecm, [velocity])
        return self.controller.driving(joint, ecm, step)


def controller_plugin(files: ModelFiles, joint: str) -> XmlNode | None:
    """The ``<plugin>`` of the joint's ``JointPositionController``, if it has one."""
    for plugin in files.every("plugin"):
        named = [one.text.strip().rpartition("::")[2] for one in plugin.all("joint_name")]
        if plugin.name.endswith("JointPositionController") and joint in named:
            return plugin
    return None
