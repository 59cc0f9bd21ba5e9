"""The tracker node: camera images in, ``box/pose`` out."""

import math
import queue
import threading
import time
from array import array
from collections import deque
from functools import partial
from pkgutil import resolve_name
from statistics import median

import cv2
from diagnostic_msgs.msg import DiagnosticStatus
from rclpy.executors import Executor
from sensor_msgs.msg import CameraInfo, CompressedImage
from std_msgs.msg import String

from simreal_ros.camera import frames, stamps
from simreal_ros.camera.frames import Image, UsbCamera
from simreal_ros.camera.intrinsics import Intrinsics
from simreal_ros.camera.stamps import StampCorrector
from simreal_ros.common.documents import Document
from simreal_ros.common.errors import InputError
from simreal_ros.pushing import backends
from simreal_ros.pushing.backends import TRACKERS
from simreal_ros.pushing.task import MAX_POSE_AGE, PlanarPose
from simreal_ros.pushing.tracking import systematic
from simreal_ros.pushing.tracking.tracker import Tracker, why_delay_is_unsafe
from simreal_ros.ros.support import box_messages, images, messages, topics
from simreal_ros.ros.support.box_node import BoxNode

_RESTART = 0.25  # s without an image, at the least, when a camera driver starts again
_PATIENCE = 1.5  # s without a fresh image or a pose, before the operator hears why

_STARTUP = 10.0  # s that a camera may take over its first image
_USB_POLL = 0.003  # s


class TrackerNode(BoxNode):
    """Finds the box in each image of a USB camera or of the camera's topic.

    It also publishes the systematic error that the camera may cause, and tells the operator when
    images or poses stop.
    """

    def __init__(self) -> None:
        super().__init__("tracker")
        cv2.setNumThreads(1)  # its windows are small, and the driver needs a core
        self._intrinsics = Intrinsics.configured(self.rig.camera, self.rig.folder)
        name, localiser = self.options.tracker, self.options.localiser
        implied = backends.LEARNED if localiser else backends.USUAL
        kind = TRACKERS.choose(name) if name else implied
        if not kind.uses_camera:
            raise InputError(f"the tracker '{name}' uses no camera, and so needs no tracker node")
        self._make_tracker = resolve_name(kind.code).factory(self.rig, localiser)
        self._colour = kind.markerless
        self._tracker: Tracker = self._make_tracker(self._intrinsics)
        confident = self._tracker.confidence is not None
        self._confidence = self.advertise(topics.CONFIDENCE) if confident else None
        self._info: tuple[float, ...] = ()
        self._periods: deque[int] = deque(maxlen=31)
        self._frames = self._dropped = self._last_stamp = 0
        self._last_image = self._last_pose = time.monotonic()
        self._warning = ""
        self._bound, self._error = systematic.LiveBound(self.rig), 0.0
        self._advised = 0

        self._errors = self.advertise(topics.SYSTEMATIC_ERROR)
        self._pose, self._prompt = self.advertise(topics.POSE), self.advertise(topics.PROMPT)
        self._captured: queue.Queue[tuple[int, Image] | InputError] = queue.Queue(maxsize=8)
        self._reader: threading.Thread | None = None
        self._image_clock: _ImageClock | None = None
        if self.rig.camera.device != "":
            self._preview = _Preview(self)
            camera = self._open_usb()
            self._reader = threading.Thread(target=self._read_usb, args=(camera,), daemon=True)
            self._reader.start()
        else:
            if not self.get_parameter("use_sim_time").value:
                self._image_clock = _ImageClock(self)
            if self._intrinsics is None:
                self.listen(topics.CAMERA_INFO, self._on_info)
            images.listen(self, self._on_image)
        self.join_graph()

    def state(self) -> tuple[str, Document]:
        figures: Document = {"frames": self._frames, "dropped_frames": self._dropped}
        if self._image_clock:
            figures |= self._image_clock.figures()
        if extrinsics := self._tracker.extrinsics:
            figures |= {
                "misfit_px": round(extrinsics.misfit, 3),
                "calibrated": not extrinsics.intrinsics.guessed,
                "systematic_error": self._error,
            }
        return self._tracker.problem or "following the box", figures

    def alarm(self) -> tuple[bytes, str] | None:
        return (DiagnosticStatus.WARN, self._warning) if self._warning else None

    def work(self) -> float:
        wait = super().work()
        if self._reader is None:
            return wait
        if self._captured.empty():
            return _USB_POLL
        if isinstance(captured := self._captured.get(), InputError):
            self.health.complain(str(captured))
        else:
            self._track(*captured)
            self._preview.offer(*captured)
        return 0.0

    def tick(self) -> None:
        now, problem = time.monotonic(), ""
        if now - self._last_image > (_PATIENCE if self._frames else _STARTUP):
            source = (
                self.rig.camera.device
                if self._reader
                else self.resolve_topic_name(topics.IMAGE.name)
            )
            problem = f"no image comes from the camera {source}: it is frozen, or not running"
        elif self._frames and now - self._last_pose > _PATIENCE:
            problem = self._tracker.problem
        elif self._image_clock:
            problem = self._image_clock.problem()
        if problem and problem != self._warning:
            self._prompt.publish(String(data=f"Camera: {problem}."))
            self.get_logger().warning(problem)
        self._warning = problem

    def close(self, executor: Executor) -> None:
        self.finished = True
        if self._reader:
            self._reader.join(2)

    def _on_info(self, message: CameraInfo) -> None:
        info = (message.width, message.height, *message.k, *message.d)
        if info != self._info:
            intrinsics = images.to_intrinsics(message)
            self._tracker, self._info = self._make_tracker(intrinsics), info
            if intrinsics and intrinsics.is_sample:
                self.get_logger().warning(
                    "the camera's driver sends usb_cam's sample calibration, so distances will be "
                    "wrong: `simreal doctor` says what to do"
                )

    def _on_image(self, message: images.Message) -> None:
        self._track(self.stamp_of(message), images.to_array(message, self._colour))

    def _track(self, stamp: int, image: Image) -> None:
        if not self._frames:
            self._last_pose = time.monotonic()
        self._last_image = time.monotonic()
        self._count(stamp)
        try:
            stamp = self._image_clock.capture_time(stamp) if self._image_clock else stamp
        except InputError as error:
            # Nothing is tracked, so no queue of this node's own is measured as an offset.
            self._tracker.problem = str(error)
            return
        if not self._tracker.is_repeat(image) and (
            pose := self._tracker.track(image, stamp * 1e-9)
        ):
            self._last_pose = time.monotonic()
            self._allow_for_errors(pose, len(image))
            stamp += round(1e9 * self._row_delay(pose, len(image)))
            self._pose.publish(
                box_messages.box_pose(stamp, pose.x, pose.y, self.rig.box.size[2] / 2, pose.yaw)
            )
        if self._confidence and self._tracker.confidence is not None:
            self._confidence.publish(messages.number(self._tracker.confidence))

    def _row_delay(self, pose: PlanarPose, height: int) -> float:
        """The seconds by which a rolling shutter saw the box later than the image's stamp."""
        readout, camera = self.rig.camera.readout, self._tracker.extrinsics
        if not (readout and camera):
            return 0.0
        return readout * systematic.row_fraction(camera, self.rig, height, pose.x, pose.y)

    def _allow_for_errors(self, pose: PlanarPose, height: int) -> None:
        self._bound.see(self._tracker, pose, height, 1e-9 * median(self._periods or [0]))
        if abs((error := self._bound.bound) - self._error) > systematic.NEGLIGIBLE:
            self._error = round(error, 4)
            self._errors.publish(messages.number(self._error))
            advice = self._bound.advice()
            for text in advice if len(advice) > self._advised else ():
                self.get_logger().warning(text)
            self._advised = max(self._advised, len(advice))

    def _count(self, stamp: int) -> None:
        if self._frames and stamp > self._last_stamp:
            self._periods.append(stamp - self._last_stamp)
            self._dropped += max(round(self._periods[-1] / median(self._periods)) - 1, 0)
        self._frames += 1
        self._last_stamp = stamp

    def _open_usb(self) -> UsbCamera:
        camera = UsbCamera(self.rig.camera, self._colour)
        if camera.refusal:
            self.get_logger().warning(camera.refusal)
        return camera

    def _read_usb(self, camera: UsbCamera | None) -> None:
        """Reading blocks, so it has a thread. A camera that is plugged back in is opened again."""
        while not self.finished:
            item: tuple[int, Image] | InputError
            try:
                camera = camera or self._open_usb()
                age, image = camera.read()
                item = self.now() - round(age * 1e9), image
            except InputError as error:
                if camera:
                    camera.close()
                camera, item = None, error
                time.sleep(0.5)
            if not self._captured.full():
                self._captured.put(item)
        if camera:
            camera.close()


class _ImageClock:
    """Finds when each image on the topic was captured, by the node's clock.

    Each new publisher has its stamps' offset measured. A stream that only stalls keeps its own.
    """

    def __init__(self, node: BoxNode) -> None:
        self._node = node
        veto = why_delay_is_unsafe(node.rig, unattended=node.options.reset == "arm")
        self._new_corrector = partial(StampCorrector, veto)
        self._corrector = self._new_corrector()
        self._publishers: set[bytes] = set()
        self._arrived = self._fresh = -math.inf
        self._age = 0.0
        self._warned = False

    def capture_time(self, stamp: int) -> int:
        """The corrected stamp, in ns. Raises ``InputError`` for an image that must give no pose."""
        arrival, now = self._node.now(), time.monotonic()
        if now - self._arrived > _RESTART and self._has_new_publisher():
            self._corrector, self._fresh, self._warned = self._new_corrector(), now, False
        self._arrived = now
        captured = self._corrector.capture_time(stamp, arrival)
        self._age = (arrival - captured) * 1e-9
        if abs(self._age) <= MAX_POSE_AGE:
            self._fresh = now
        if (offset := self._corrector.offset) and not self._warned:
            self._warned = True
            self._node.get_logger().warning(
                f"{stamps.describe(offset)}, which is taken out as an offset. If it is a real "
                "delay, a hand at the box is seen late: give the go only with the lane clear"
            )
        return captured

    def figures(self) -> Document:
        offset = self._corrector.offset
        return {"stamp_offset": offset and round(offset, 4), "image_age": round(self._age, 3)}

    def problem(self) -> str:
        """Why the driver takes the poses for stale, if it has for a while."""
        if abs(self._age) <= MAX_POSE_AGE or self._arrived - self._fresh < _PATIENCE:
            return ""
        advice = self._corrector.why_uncorrected(self._age)
        if advice and (self._corrector.offset is None or self._age < 0):
            wrong = f"the images' stamps are over {MAX_POSE_AGE:g} s from this clock, and {advice}"
            return wrong if "driver" in self._node.peers else ""  # without an arm, it may be a bag
        return (
            f"the images have fallen over {MAX_POSE_AGE:g} s behind: lower the camera's size or "
            "rate, and start its driver again"
        )

    def _has_new_publisher(self) -> bool:
        node = self._node
        present = {
            bytes(publisher.endpoint_gid)
            for topic in images.sources(node).values()
            for publisher in node.get_publishers_info_by_topic(node.resolve_topic_name(topic.name))
        }
        new = present - self._publishers
        self._publishers |= present
        return bool(new)


class _Preview:
    """Shows a USB camera, whose images are on no topic, to whoever subscribes."""

    def __init__(self, node: BoxNode) -> None:
        self._publisher = node.advertise(topics.PREVIEW)
        self._due = 0.0

    def offer(self, stamp: int, image: Image) -> None:
        if (now := time.monotonic()) >= self._due and self._publisher.get_subscription_count():
            self._due = now + frames.PREVIEW_PERIOD
            message = CompressedImage(header=messages.header(stamp), format="jpeg")
            message.data = array("B", frames.preview_jpeg(image))
            self._publisher.publish(message)


NODE = TrackerNode
