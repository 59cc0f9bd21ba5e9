"""The dashboard node: hears the run for the live page, and passes on the page's commands."""

import math
import posixpath
import queue
import signal
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus
from geometry_msgs.msg import PointStamped, PoseStamped
from rclpy.executors import Executor
from rclpy.qos import QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import JointState
from std_msgs.msg import String

from simreal_ros.camera.frames import preview_jpeg
from simreal_ros.common.documents import Document
from simreal_ros.common.errors import InputError
from simreal_ros.data import key_values
from simreal_ros.drivers.operator import Command
from simreal_ros.pushing import task
from simreal_ros.pushing.records.push import Execution, Push, Strike, TrialRequest
from simreal_ros.pushing.records.run_info import RunInfo
from simreal_ros.pushing.report.conclusion import Conclusion
from simreal_ros.pushing.rig import LANE_FRAME
from simreal_ros.ros.dashboard.access import ListenAddress
from simreal_ros.ros.dashboard.monitor import FRESH_FOR, RunMonitor
from simreal_ros.ros.dashboard.server import PageRequest, PageServer
from simreal_ros.ros.dashboard.status import NodeHealth
from simreal_ros.ros.support import box_messages, frames, images, messages, topics, trial_topics
from simreal_ros.ros.support.box_node import BoxNode
from simreal_ros.ros.support.node import TICK
from simreal_ros.ros.support.operator_link import OperatorLink

_LEVELS = {DiagnosticStatus.OK: "ok", DiagnosticStatus.WARN: "warn"}
_SWITCH_INTERVAL = 0.001  # s that either thread may keep the other waiting, and with it a stop
_LAST_REPORTS, _LINGERS = 0.2, 20.0  # s


class DashboardNode(BoxNode):
    """Feeds a ``RunMonitor`` from the run's topics, and carries out the page's requests.

    Its subscriptions keep only the newest of a stream, so no publisher ever waits for it. It
    outlives the other nodes, to show how the run has ended.
    """

    def __init__(self) -> None:
        super().__init__("dashboard")
        sys.setswitchinterval(_SWITCH_INTERVAL)
        camera = self.parameter("camera", False, "Whether the run has a camera to show")
        self._link, self._reading = OperatorLink(self), self.advertise(topics.READING)
        self._monitor = RunMonitor(self.rig, self._link.rules, list(filter(None, self.peers)))
        fetches = self.parameter("unattended", False, "Whether the arm keeps moving after a go")
        self._monitor.update(unattended=fetches)
        self._conclusion = self.parameter(
            "conclusion", "", "The file in which the launcher will say how the run has ended"
        )
        self._image: tuple[images.Message, float] | None = None  # and when it came
        self._requests: queue.SimpleQueue[PageRequest] = queue.SimpleQueue()
        self._requested = self.create_guard_condition(self._on_requests)

        address = ListenAddress.parse(self.options.dashboard_address)
        about = {"namespace": self.get_namespace(), "camera": camera}
        self._server = PageServer(address, self._monitor, self._submit, self._photograph, about)
        # Printed, and not logged: /rosout would carry the token to the whole network.
        print(f"Live page: {self._server.access.link}", flush=True)
        if not self._server.private:
            self.get_logger().warning(
                "the page is on the network, unencrypted: whoever has the link commands the run"
            )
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
        self.listen(topics.ARM_STATE, lambda m: monitor.see_arm(m.data, time.monotonic()))
        self.listen(topics.PROMPT, lambda m: monitor.see_prompt(m.data))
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
        self.listen(topics.DIAGNOSTICS, self._on_reports)

    def state(self) -> tuple[str, Document]:
        return f"serving http://{self._server.address}", {"pages": len(self._server.pages)}

    def tick(self) -> None:
        self._monitor.update(takes_readings=bool(self._reading.get_subscription_count()))
        self._monitor.tick(time.monotonic(), self._link.served())

    def close(self, executor: Executor) -> None:
        def keep_up() -> float:
            self.tick()
            return TICK

        self._link.outlive_driver(executor, keep_up)
        self._monitor.conclude(self._await_conclusion(executor, keep_up))
        self._linger()
        self._server.close()

    def _await_conclusion(self, executor: Executor, work: Callable[[], float]) -> Conclusion:
        """The launcher gives it once every other node has ended."""
        file = Path(self._conclusion)
        while self._conclusion and not (file.exists() or self.is_orphaned):
            executor.spin_once(timeout_sec=work())
        heard_until = time.monotonic() + _LAST_REPORTS
        while time.monotonic() < heard_until:
            executor.spin_once(timeout_sec=work() / 10)
        if self._conclusion and file.exists():
            return Conclusion.load(file)
        if self._conclusion:
            return Conclusion(failure="the process that started this run is gone")
        return Conclusion(interrupted=True)

    def _linger(self) -> None:
        """A page that was open can be loaded again for a while, unless a new signal comes."""
        if not (self._conclusion and self._server.is_wanted):
            return
        print(f"The live page stays up for {_LINGERS:g} s. Ctrl-C closes it now.", flush=True)
        deadline, signals = time.monotonic() + _LINGERS, []
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            signal.signal(number, lambda number, _: signals.append(number))
        while self._server.is_wanted and time.monotonic() < deadline:
            if signals or self.is_orphaned:
                break
            time.sleep(TICK)

    def _submit(self, request: PageRequest) -> None:
        if self._monitor.status.conclusion:
            request.answer.set_result((False, "the run has ended"))
        else:
            self._requests.put(request)
            self._requested.trigger()

    def _on_requests(self) -> None:
        while not self._requests.empty():
            request = self._requests.get()
            try:
                self._carry_out(request)
            except InputError as error:
                request.answer.set_result((False, str(error)))

    def _carry_out(self, request: PageRequest) -> None:
        shown = request.revision, request.time, time.monotonic()
        if isinstance(request.content, Command):
            command = self._monitor.admit(request.content, *shown)
            self._link.send(command, lambda *answer: request.answer.set_result(answer))
        else:
            self._monitor.admit_input(*shown)
            self._reading.publish(String(data=request.content))
            request.answer.set_result((True, "sent"))

    def _photograph(self) -> bytes | None:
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

    def _on_reports(self, message: DiagnosticArray) -> None:
        """/diagnostics is shared with other robots, other runs and other software."""
        for entry in message.status:
            namespace, name = posixpath.split(entry.name)
            pairs = {item.key: item.value for item in entry.values}
            ours = pairs.get("run") == str(self.supervisor) if self.supervisor else "run" in pairs
            if ours and namespace == self.get_namespace():
                health = NodeHealth(name, _LEVELS.get(entry.level, "error"), entry.message)
                self._monitor.see_report(health, key_values.nest(pairs.items()), time.monotonic())


NODE = DashboardNode
