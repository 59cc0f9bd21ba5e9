"""The meter node: watches ``box/pose``, and publishes each finished push."""

from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import PoseStamped

from simreal_ros.common.documents import Document
from simreal_ros.common.errors import InputError
from simreal_ros.pushing.measurement.meter import Confirmation, Meter, PlacementMeter, StrikeOrder
from simreal_ros.pushing.measurement.segmenter import MAX_GAP
from simreal_ros.pushing.records.push import Execution, Push, Strike
from simreal_ros.pushing.records.repeats import Repeats
from simreal_ros.ros.support import box_messages, frames, messages, topics
from simreal_ros.ros.support.box_node import BoxNode
from simreal_ros.ros.support.frames import BoxBroadcaster
from simreal_ros.ros.support.node import TICK
from simreal_ros.ros.support.push_publisher import PushPublisher


class MeterNode(BoxNode):
    """Answers every ``strike`` with exactly one ``push``, whatever became of the box."""

    def __init__(self) -> None:
        super().__init__("meter")
        unannounced = self.parameter(
            "unannounced",
            True,
            "Whether a free slide counts as a push without a `strike` before it",
        )
        confirmed = self.parameter("confirmed", False, "Whether each push waits for `executed`")
        self._confirmation = Confirmation(awaited=confirmed)
        self._meter = Meter(self.rig, unannounced)
        self._placement = PlacementMeter(self.rig)
        self._strikes, self._repeats = StrikeOrder(self._meter), Repeats()
        self._poses = self._ticks_unseen = 0
        self._position = 0.0, 0.0  # of the latest pose
        self._ended = 0, self._position  # when and where the latest push did
        self._age, self._refusal = 0.0, ""

        self.listen(topics.STRIKE, self._on_strike)
        self.listen(topics.EXECUTED, self._on_executed)
        frames.listen_poses(self, self._on_pose, refused=self._on_refusal)
        self._pushes, self._box_frame = PushPublisher(self), BoxBroadcaster(self)
        self.join_graph()

    def state(self) -> tuple[str, Document]:
        """The orchestrator goes by these values when it waits for an external tracker."""
        seen = self._poses and not self._starved()
        return f"the box is {'in' if seen else 'not in'} sight", {
            "pushes": self._pushes.count,
            "repeats": self._repeats.count,
            "poses": self._poses,
            "pose_age": round(self._age, 3) if seen else None,
            "refusal": self._refusal or None,
        }

    def tick(self) -> None:
        self._ticks_unseen += 1
        self._announce()
        # Both must hold: a backlog of poses trails the clock, and a paused world sends none.
        if self._starved() and self._meter.overdue(self.now()):
            self._publish(self._meter.lose_sight())

    def _starved(self) -> bool:
        """Whether no pose has come for longer than a track may have a gap, in real time."""
        return self._ticks_unseen * TICK > MAX_GAP

    def _on_strike(self, message: DiagnosticArray) -> None:
        self._strikes.add(messages.to_record(Strike, message), self.stamp_of(message))
        self._announce()

    def _announce(self, stamp: int | None = None) -> None:
        """Hands on the strikes due before the pose with this stamp, and any finished slow push."""
        while due := self._strikes.pop(stamp, self._starved()):
            if due[0].is_slow:
                self._placement.announce(due[0])
            else:
                self._publish(self._meter.announce(*due))
                self._pushes.announce(*due)
                self._confirmation.begin()
        if placed := self._placement.pop(self._starved()):
            self._ended = self._meter.last_seen or self.now(), self._position
            self._send([placed])

    def _on_executed(self, message: DiagnosticArray) -> None:
        execution = messages.to_record(Execution, message)
        self._placement.executed(execution, self.stamp_of(message))
        self._send(self._confirmation.add(execution))
        self._announce()

    def _on_pose(self, message: PoseStamped) -> None:
        stamp, pose = self.stamp_of(message), box_messages.to_pose(message)
        self._announce(stamp)
        pushes = self._meter.see(stamp, *pose)
        self._position = float(pose.x), float(pose.y)
        self._placement.see(stamp, pose)
        self._publish(pushes)
        self._box_frame.send(message, stamp)
        self._poses += 1
        self._ticks_unseen, self._age, self._refusal = 0, (self.now() - stamp) * 1e-9, ""
        if self._poses == 1:
            self.health.report()

    def _on_refusal(self, error: InputError) -> None:
        self._refusal = str(error)
        self.report_refusal(topics.POSE, error)

    def _publish(self, pushes: list[Push]) -> None:
        for push in pushes:
            self._ended = self._meter.last_seen or self.now(), self._position
            self._send(self._confirmation.add(push))

    def _send(self, pushes: list[Push]) -> None:
        for push in pushes:
            self._placement.forget()
            stamp, position = self._ended
            if self._repeats.is_new(push, stamp, position if push.stop else None):
                self._pushes.publish(push, stamp)
            elif self._repeats.count == 1:
                self.get_logger().warning("these poses are a replay: no push is published twice")


NODE = MeterNode
