"""Prints the doctor's checks of a trajectory controller. It sends the controller nothing."""

import json
import time
from dataclasses import asdict

from sensor_msgs.msg import JointState

from simreal_ros.common.documents import Document
from simreal_ros.pushing.planning.strike import with_poses
from simreal_ros.ros.doctor import arm
from simreal_ros.ros.support import topics
from simreal_ros.ros.support.box_node import BoxNode
from simreal_ros.ros.support.controller import ControllerLink

_WATCH, _WAIT = 2.0, 5.0  # s, at the least and at the most


class ControllerSnapshotNode(BoxNode):
    """Watches the controller for 2 to 5 s, prints the checks as JSON, and ends."""

    def __init__(self) -> None:
        super().__init__("controller_snapshot")
        self._link = ControllerLink(self, with_poses(self.rig), time.monotonic)
        self._started = time.monotonic()
        self._arrivals: list[float] = []
        self.listen(topics.JOINTS, self._on_joints)
        self.join_graph()

    def state(self) -> tuple[str, Document]:
        return "looking at the controller", {}

    def tick(self) -> None:
        self._link.tick()
        self._link.listening()  # settles whether there is an action
        if (waited := time.monotonic() - self._started) < _WATCH:
            return
        link, clock = self._link, bool(self.count_publishers("/clock"))
        seen = arm.Seen(link.limitation, link.uncompared, self._arrivals, clock)
        checks = list(arm.judge(self._link.arm, seen))
        if waited > _WAIT or all(check.status != "fail" for check in checks):
            print(json.dumps([asdict(check) for check in checks]), flush=True)
            self.finished = True

    def _on_joints(self, message: JointState) -> None:
        if self.rig.chain.leading[0].name in message.name:
            self._arrivals.append(time.monotonic())


NODE = ControllerSnapshotNode
