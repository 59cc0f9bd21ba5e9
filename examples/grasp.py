"""A task of your own for `simreal trials`: pick up a block, in MuJoCo, by a noisy camera."""

import time
from contextlib import suppress
from pathlib import Path

import mujoco
import numpy as np
import rclpy
from rclpy.executors import ExternalShutdownException
from rclpy.node import Node
from sensor_msgs.msg import JointState
from std_msgs.msg import String

JOINTS = ["x", "y", "z", "left", "right"]


class Grasp(Node):
    def __init__(self) -> None:
        super().__init__("grasp")
        self.noise = self.declare_parameter("noise", 0.006).value  # of the camera, in m
        self.rate = self.declare_parameter("rate", 1.0).value  # times real time
        self.seed = self.declare_parameter("seed", time.time_ns()).value
        self.model = mujoco.MjModel.from_xml_path(str(Path(__file__).with_suffix(".xml")))
        self.joints = self.create_publisher(JointState, "joint_states", 100)
        self.result = self.create_publisher(String, "trial/result", 10)
        self.create_subscription(String, "trial/reset", self.trial, 10)  # last: this says "ready"

    def trial(self, ticket: String) -> None:
        # The reset: the block lies anywhere on the table, turned by up to 20 degrees.
        rng = np.random.default_rng([self.seed, int(ticket.data.split("-")[0])])
        data, place, turn = mujoco.MjData(self.model), rng.uniform(-0.2, 0.2, 2), rng.uniform(-1, 1)
        data.qpos[5:] = *place, 0.02, np.cos(0.17 * turn), 0, 0, np.sin(0.17 * turn)
        # The policy knows only what the camera says. It goes there, down, grips, lifts and holds.
        x, y = rng.normal(place, self.noise)
        for z, grip in [(0, 0), (-0.175, 0), (-0.175, 0.035), (0, 0.035), (0, 0.035)]:
            self.move(data, np.array([x, y, z, grip, grip]))
        # The judge looks at the block itself.
        height = data.body("block").xpos[2]
        result = "success" if height > 0.15 else "failure"
        self.result.publish(String(data=f"{ticket.data} {result} block at {height:.2f} m"))

    def move(self, data: mujoco.MjData, goal: np.ndarray) -> None:
        for command in np.linspace(data.ctrl, goal, 25):
            data.ctrl = command
            mujoco.mj_step(self.model, data, 10)
            state = JointState(name=JOINTS, position=data.qpos[:5].tolist())
            state.header.stamp = self.get_clock().now().to_msg()
            self.joints.publish(state)
            time.sleep(10 * self.model.opt.timestep / self.rate)


if __name__ == "__main__":
    rclpy.init()
    with suppress(KeyboardInterrupt, ExternalShutdownException):
        rclpy.spin(Grasp())
