"""The emulator node: servos on a pty, a rendered camera, and an operator who puts the box back."""

import math
import sys
import time

import cv2
import numpy as np
from diagnostic_msgs.msg import DiagnosticArray
from rclpy.executors import Executor
from rclpy.task import Future
from std_msgs.msg import String
from std_srvs.srv import Trigger

from simreal_ros.camera.frames import Image
from simreal_ros.common.documents import Document
from simreal_ros.pushing.records.push import Execution, TrialRequest
from simreal_ros.pushing.trials.box_watch import TIPPED
from simreal_ros.pushing.worlds.camera import RenderedCamera
from simreal_ros.pushing.worlds.emulator import EmulatedBench, FaultInjector
from simreal_ros.pushing.worlds.world import World
from simreal_ros.ros.bringup import isolation
from simreal_ros.ros.support import messages, topics, trial_topics
from simreal_ros.ros.support.box_node import BoxNode
from simreal_ros.ros.support.images import CameraPublisher
from simreal_ros.ros.support.node import TICK

_BLUR_SAMPLES = 5
_HANDS_AWAY = 1.0  # s between putting the box back for a call, and the go
_WELL_PLACED = 0.8  # of `hardware.placement`
_SWITCH_INTERVAL = 0.0005  # s that rendering may keep the servos' thread waiting


class EmulatorNode(BoxNode):
    """Plays all that the driver and the tracker meet on a real bench, in real time.

    It injects the faults that are named on ``world/mishap``.
    """

    def __init__(self) -> None:
        super().__init__("emulator")
        cv2.setNumThreads(1)
        sys.setswitchinterval(_SWITCH_INTERVAL)
        seed = self.options.seed or 0
        rendering = self.parameter(
            "camera", True, "Whether to render images, or else to read the tape"
        )
        self._world = World.load(self.options.rig, self.options.overrides)
        self._camera = RenderedCamera(self.rig, self._world, seed) if rendering else None
        self._claim = isolation.claim_as_emulated(self.rig.hardware.port)
        self._bench = EmulatedBench(self.rig, self._world, seed)
        self._faults = FaultInjector(self._bench)
        self._image: Image | None = None
        self._next_frame = self._next_go = 0.0
        self._arm_state = ""
        self._to_place = self._to_measure = False

        self._image_publisher = (
            CameraPublisher(self, self._camera.intrinsics) if self._camera else None
        )
        self._reading, self._go = (
            self.advertise(topics.READING),
            self.create_client(Trigger, "arm/go"),
        )
        self._asking: Future | None = None
        self.advertise(topics.WORLD).publish(String(data=self._world.to_json()))
        if self.options.reset == "arm":
            self.listen(topics.CALL, self._on_call)
        else:
            trial_topics.listen_requests(self, self._on_reset)
        self.listen(topics.EXECUTED, self._on_executed)
        self.listen(topics.ARM_STATE, self._on_state)
        self.listen(topics.MISHAP, self._on_mishap)
        self.join_graph()

    def state(self) -> tuple[str, Document]:
        figures = {"mishap": self._faults.active or None, "armed": self._faults.armed or None}
        return f"emulating {self.rig.hardware.protocol} servos", figures

    def work(self) -> float:
        super().work()
        if not (self._image_publisher and self.health.graph_is_up):
            return TICK
        if (now := time.monotonic()) >= self._next_frame:
            period = 1 / self._world.frame_rate
            self._next_frame = max(self._next_frame, now - period) + period
            self._image_publisher.publish(*self._photograph())
        return max(self._next_frame - time.monotonic(), 0.0)

    def tick(self) -> None:
        if "driver" in self.peers:  # one that was started by hand may have any name
            self.refuse_other_publishers(topics.JOINTS.name)
        self._play_the_operator()

    def _play_the_operator(self) -> None:
        with self._bench.port.lock:
            self._bench.advance()
            box, moving = self._bench.physics.box, self._bench.physics.box_moving
            astray = math.hypot(box.x, box.y) > _WELL_PLACED * self.rig.hardware.placement
            if self._to_place and self._arm_state == "waiting" and astray and not moving:
                self._bench.place_box()  # it was put down badly, or the arm's way home moved it
        if not self._world.operator or time.monotonic() < self._next_go:
            return
        if self._arm_state in ("disarmed", "waiting") and (not self._asking or self._asking.done()):
            self._asking = (
                self._go.call_async(Trigger.Request()) if self._go.service_is_ready() else None
            )
        if self._to_measure and not moving:
            self._to_measure = False
            self._reading.publish(
                String(data="off" if box.x > self.rig.lane.length else f"{100 * box.x:.1f} cm")
            )

    def close(self, executor: Executor) -> None:
        self._bench.outlive_driver()

    def _photograph(self) -> tuple[int, Image]:
        assert self._camera is not None
        bench, exposure = self._bench, self._world.exposure
        with bench.port.lock:
            bench.advance()
            stamp = self.now() - round((time.monotonic() - bench.time + exposure / 2) * 1e9)
            stamp += round(self._world.stamp_offset * 1e9)
            poses = bench.box_at(np.linspace(bench.time - exposure, bench.time, _BLUR_SAMPLES))
            tipped = bench.physics.box_lean > TIPPED
            lift = None if tipped else self._faults.box_height(bench.time)
        boxes = [] if lift is None else [(x, y, yaw, lift) for x, y, yaw in poses]
        if self._image is None or self._faults.active != "freeze":
            self._image = self._camera.render(boxes)
        return stamp, self._image

    def _on_reset(self, request: TrialRequest) -> None:
        if request.step == 1:
            with self._bench.port.lock:
                self._bench.place_box()
            self._to_place = True

    def _on_call(self, _: DiagnosticArray) -> None:
        """As in any rehearsal, the box is put back even for an operator who gives the go."""
        with self._bench.port.lock:
            self._bench.place_box_clear_of_the_arm()
        self._next_go = time.monotonic() + _HANDS_AWAY

    def _on_executed(self, message: DiagnosticArray) -> None:
        self._to_measure = not (self._camera or messages.to_record(Execution, message).problem)

    def _on_state(self, message: String) -> None:
        self._arm_state = message.data
        self._to_place &= message.data != "striking"

    def _on_mishap(self, message: String) -> None:
        with self._bench.port.lock:
            self._faults.arm(message.data)


NODE = EmulatorNode
