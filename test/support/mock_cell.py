"""The real ros2_control on its mock hardware, and a box for that arm to strike."""

import os
import time
from xml.etree import ElementTree

import numpy as np
import pytest
import yaml
from ament_index_python import get_package_prefix, get_packages_with_prefixes

from simreal_ros.pushing.planning.strike import StrikePlanner
from simreal_ros.pushing.records.push import TrialRequest
from simreal_ros.ros.support import box_messages, messages, topics

NEEDED = {"ros2launch", "controller_manager", "joint_trajectory_controller"}
NEEDS_ROS2_CONTROL = [
    pytest.mark.ros2,
    pytest.mark.realtime,
    pytest.mark.skipif(
        not (os.environ.get("AMENT_PREFIX_PATH") and {*get_packages_with_prefixes()} >= NEEDED),
        reason="ros2_control and its controllers are not installed",
    ),
]
FRICTION = 0.35
JOINT = """
<joint name="{}">
  <command_interface name="position"/>
  <state_interface name="position"><param name="initial_value">{}</param></state_interface>
  <state_interface name="velocity"/>
</joint>
"""
SYSTEM = """
<ros2_control name="arm" type="system">
  <hardware>
    <plugin>mock_components/GenericSystem</plugin>
    <param name="calculate_dynamics">true</param>
  </hardware>
  {}
</ros2_control>
"""


def start_controller(
    spawn, rig, folder, active=True, sim_time=False, urdf="", start=None, **parameters
):
    """The arm stands at ``start``, or else a little away from its home."""
    name, names = rig.hardware.controller, list(rig.chain.names)
    robot = ElementTree.fromstring(urdf or rig.urdf)
    start = StrikePlanner(rig).home - 0.05 if start is None else start
    joints = "".join(map(JOINT.format, names, start))
    robot.append(ElementTree.fromstring(SYSTEM.format(joints)))
    nodes = {
        "/**": {"use_sim_time": sim_time},
        "robot_state_publisher": {"robot_description": ElementTree.tostring(robot, "unicode")},
        "controller_manager": {
            "update_rate": 125,
            "joint_state_broadcaster": {"type": "joint_state_broadcaster/JointStateBroadcaster"},
            name: {"type": "joint_trajectory_controller/JointTrajectoryController"},
        },
        name: {
            "joints": names,
            "command_interfaces": ["position"],
            "state_interfaces": ["position", "velocity"],
            **parameters,
        },
    }
    file = folder / "controllers.yaml"
    file.write_text(yaml.safe_dump({node: {"ros__parameters": nodes[node]} for node in nodes}))

    def run(package, program, *arguments):
        return spawn([f"{get_package_prefix(package)}/lib/{package}/{program}", *arguments])

    run("robot_state_publisher", "robot_state_publisher", "--ros-args", "--params-file", file)
    run("controller_manager", "ros2_control_node", "--ros-args", "--params-file", file)
    return [
        run("controller_manager", "spawner", "joint_state_broadcaster"),
        run("controller_manager", "spawner", name, *["--inactive"] * (not active)),
    ]


class Box:
    """Leaves at the speed that the joint states show for the tip, and is put back when asked.

    With a ``pace`` it also publishes a /clock that runs at that share of real time.
    """

    def __init__(self, probe, rig, pace=None):
        self._rig, self._pace, self._began = rig, pace, time.time_ns()
        self._launch, self._behind = None, False
        self.stamps, self.positions, self.speeds = [], [], []
        node = probe.node
        self._poses = node.create_publisher(topics.POSE.type, topics.POSE.name, 100)
        node.create_subscription(topics.JOINTS.type, topics.JOINTS.name, self._on_joints, 1000)
        node.create_subscription(topics.RESET.type, "reset", self._on_reset, topics.RESET.qos())
        node.create_timer(0.02, self._show)
        if pace:
            clock = node.create_publisher(topics.CLOCK.type, topics.CLOCK.name, 1)
            node.create_timer(0.002, lambda: clock.publish(messages.clock(self.now())))

    def now(self):
        return round((time.time_ns() - self._began) * self._pace) if self._pace else time.time_ns()

    def _on_reset(self, message):
        if messages.to_record(TrialRequest, message).step == 1:
            self._launch, self._behind = None, False

    def _on_joints(self, message):
        chain, stamp = self._rig.chain, messages.nanoseconds(message.header.stamp)
        angles = np.array([message.position[message.name.index(name)] for name in chain.names])
        self.stamps.append(stamp)
        self.positions.append(angles)
        beyond = chain.position(angles)[0] + self._rig.box.size[0] / 2
        self._behind |= beyond < -0.05
        if self._behind and beyond > 0 and not self._launch:
            seconds = (np.array(self.stamps[-5:]) - stamp) * 1e-9
            self.speeds.append(np.polyfit(seconds, chain.position(self.positions[-5:])[:, 0], 1)[0])
            self._launch = stamp, self.speeds[-1]

    def _show(self):
        now, slid = self.now(), 0.0
        if self._launch:
            (struck, speed), slowing = self._launch, FRICTION * 9.81
            seconds = np.clip((now - struck) * 1e-9, 0, speed / slowing)
            slid = speed * seconds - slowing * seconds**2 / 2
        self._poses.publish(box_messages.box_pose(now, slid, 0.0, self._rig.box.size[2] / 2))
