"""The box task's dashboard node: hears the arm, the box and the pushes for the live page."""

import math
import time
from contextlib import suppress
from dataclasses import replace

import numpy as np
from geometry_msgs.msg import PointStamped, PoseStamped
from rclpy.qos import QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import JointState
from std_msgs.msg import String

from simreal_ros.camera.frames import preview_jpeg
from simreal_ros.common.errors import InputError
from simreal_ros.pushing import task
from simreal_ros.pushing.records.push import Execution, Push, Strike, TrialRequest
from simreal_ros.pushing.records.run_info import RunInfo
from simreal_ros.pushing.rig import LANE_FRAME
from simreal_ros.ros.dashboard.box_monitor import BoxMonitor
from simreal_ros.ros.dashboard.monitor import FRESH_FOR
from simreal_ros.ros.support import box_messages, frames, images, messages, topics, trial_topics
from simreal_ros.ros.support.box_node import BoxNode
from simreal_ros.ros.support.page_node import PageNode


class DashboardNode(PageNode, BoxNode):
    """Feeds a ``BoxMonitor`` from the run's topics.

    Its subscriptions keep only the newest of a stream, so no publisher ever waits for it.
    """

    def __init__(self) -> None:
        super().__init__()
        camera = self.parameter("camera", False, "Whether the run has a camera to show")
        self._reading = self.advertise(topics.READING)
        self._monitor = BoxMonitor(self.rig, self.rules, self.nodes)
        fetches = self.parameter("unattended", False, "Whether the arm keeps moving after a go")
        self._monitor.update(unattended=fetches)
        self._image: tuple[images.Message, float] | None = None  # and when it came
        self.serve(self._monitor, camera)
        self._listen_to_the_run()
        if camera and self.rig.camera.device != "":
            self.listen(topics.PREVIEW, self._on_image)
        elif camera:
            images.listen(self, self._on_image)
        self.join_graph()

    def _listen_to_the_run(self) -> None:
        monitor = self._monitor
        newest = QoSProfile(depth=1, reliability=ReliabilityPolicy.BEST_EFFORT)
        frames.listen_poses(self, self._on_pose, depth=1, refused=frames.ignore, qos=newest)
        self.listen(topics.JOINTS, self._on_joints, qos=newest)
        frames.listen_targets(self, self._on_target)
        trial_topics.listen_requests(self, monitor.see_request)
        self.listen(topics.RUN, self._on_run, adapt=False)
        self.follow_driver()
        self.listen(
            topics.CALIBRATION, lambda m: monitor.see_estimate(box_messages.to_estimate(m)[0])
        )
        self.listen(topics.STRIKE, lambda m: monitor.see_strike(messages.to_record(Strike, m)))
        self.listen(topics.READY, lambda m: monitor.see_ready(messages.to_record(TrialRequest, m)))
        self.listen(
            topics.EXECUTED, lambda m: monitor.see_execution(messages.to_record(Execution, m))
        )
        pushes = replace(topics.PUSH, depth=20)
        self.listen(pushes, lambda m: monitor.see_push(messages.to_record(Push, m)))

    def tick(self) -> None:
        self._monitor.update(takes_readings=bool(self._reading.get_subscription_count()))
        super().tick()

    def take_reading(self, text: str) -> None:
        self._reading.publish(String(data=text))

    def photograph(self) -> bytes | None:
        if (latest := self._image) and time.monotonic() - latest[1] < FRESH_FOR:
            with suppress(InputError):  # the tracker says what is wrong with it
                return preview_jpeg(images.to_array(latest[0], colour=True))
        return None

    def _on_image(self, message: images.Message) -> None:
        self._image = message, time.monotonic()

    def _on_pose(self, message: PoseStamped) -> None:
        if all(map(math.isfinite, pose := box_messages.to_pose(message))):
            self._monitor.see_box(pose, time.monotonic())

    def _on_joints(self, message: JointState) -> None:
        order = self.rig.chain.order_in(message.name[: len(message.position)])
        if order and np.isfinite(angles := np.array(message.position)[order]).all():
            self._monitor.joints = angles

    def _on_target(self, message: PointStamped) -> None:
        point = message.point
        with suppress(InputError):  # the policy says why it is refused
            aim = task.target_at(self.rig, LANE_FRAME, (point.x, point.y, point.z))
            self._monitor.see_target(aim)

    def _on_run(self, message: String) -> None:
        if not self._monitor.status.backend:
            info = RunInfo.from_json(message.data, "the message")
            self._monitor.update(backend=str(info.backend), policy=str(info.policy))


NODE = DashboardNode
