"""Prints where a resting arm's joints are, for ``simreal align``. It commands nothing."""

import math
import time

import yaml
from sensor_msgs.msg import JointState

from simreal_ros.common.documents import Document
from simreal_ros.common.errors import InputError, listed
from simreal_ros.ros.support import topics
from simreal_ros.ros.support.box_node import BoxNode

_WAIT, _WATCH = 5.0, 0.5  # s
_STILL = 2e-3  # rad or m


class JointSnapshotNode(BoxNode):
    """Prints the joints' names and positions as YAML, or fails if any is missing or moving."""

    def __init__(self) -> None:
        super().__init__("joint_snapshot")
        self._wanted = self.parameter("joints", [""], "The joints to wait for")
        self._topic = self.resolve_topic_name(topics.JOINTS.name)
        self._readings: dict[str, list[float]] = {}
        self._deadline = time.monotonic() + _WAIT
        self._first_heard, self._watched = 0.0, False
        self.listen(topics.JOINTS, self._on_joints)
        self.join_graph()

    def state(self) -> tuple[str, Document]:
        return "waiting for joint states", {}

    def tick(self) -> None:
        if self._watched:
            self._print()
            self.finished = True
        elif time.monotonic() > self._deadline:
            raise InputError(self._problem())

    def _on_joints(self, message: JointState) -> None:
        for name, position in zip(message.name, message.position, strict=False):
            if math.isfinite(position):
                self._readings.setdefault(name, []).append(position)
        if not self._missing() and self._wanted[0] in message.name:
            self._first_heard = self._first_heard or time.monotonic()
            self._deadline = self._first_heard + _WAIT
            self._watched = time.monotonic() > self._first_heard + _WATCH

    def _missing(self) -> list[str]:
        return [name for name in self._wanted if name not in self._readings]

    def _print(self) -> None:
        for name in self._wanted:
            if max(self._readings[name]) - min(self._readings[name]) > _STILL:
                raise InputError(
                    f"'{name}' is moving on {self._topic}: let the arm rest, and see that no "
                    "other node publishes that joint"
                )
        last = {name: values[-1] for name, values in self._readings.items()}
        print(yaml.safe_dump({"name": list(last), "position": list(last.values())}), flush=True)

    def _problem(self) -> str:
        if not self._readings:
            return (
                f"nothing came on {self._topic} within {_WAIT:g} s. Bring up the arm's driver, and "
                "check ROS_DOMAIN_ID and --namespace; or type the pose, with --pose"
            )
        if self._missing():
            return (
                f"{self._topic} lacks {listed(self._missing())}. It has: "
                f"{listed(list(self._readings))}. Is the URDF this arm's, with the same prefix?"
            )
        return f"{self._topic} fell silent: see that the arm's driver runs"


NODE = JointSnapshotNode
