"""The meter node: watches ``box/pose``, and publishes each finished push."""

from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import PoseStamped

from simreal_ros.config.documents import Document
from simreal_ros.measurement.confirmation import Confirmation
from simreal_ros.measurement.meter import MAX_GAP, Meter
from simreal_ros.nodes import messages, topics
from simreal_ros.nodes.base import TICK, GraphNode
from simreal_ros.nodes.push_publisher import PushPublisher
from simreal_ros.records.push import Execution, Push, Strike


class MeterNode(GraphNode):
    def __init__(self) -> None:
        super().__init__("meter")
        unannounced = self.parameter(
            "unannounced",
            True,
            "Whether a free slide counts as a push without a `strike` before it",
        )
        confirmed = self.parameter("confirmed", False, "Whether each push waits for `executed`")
        self._confirmation = Confirmation() if confirmed else None
        self._meter = Meter(self.rig, unannounced)
        self._poses = self._ticks_unseen = 0

        self.listen(topics.STRIKE, self._on_strike)
        self.listen(topics.EXECUTED, self._on_executed)
        self.listen(topics.POSE, self._on_pose)
        self._pushes = PushPublisher(self)
        self.join_graph()

    def state(self) -> tuple[str, Document]:
        seen = self._poses and not self._starved()
        return f"the box is {'in' if seen else 'not in'} sight", {
            "pushes": self._pushes.count,
            "poses": self._poses,
        }

    def tick(self) -> None:
        self._ticks_unseen += 1
        # Both must hold: a backlog of poses trails the clock, and a paused world sends none.
        if self._starved() and self._meter.overdue(self.now()):
            self._publish(self._meter.lose_sight())

    def _starved(self) -> bool:
        return self._ticks_unseen * TICK > MAX_GAP

    def _on_strike(self, message: DiagnosticArray) -> None:
        strike = messages.to_record(Strike, message)
        self._publish(self._meter.announce(strike, self.stamp_of(message)))
        self._pushes.announce(strike, message)

    def _on_executed(self, message: DiagnosticArray) -> None:
        if self._confirmation:
            self._send(self._confirmation.add(messages.to_record(Execution, message)))

    def _on_pose(self, message: PoseStamped) -> None:
        self._publish(self._meter.see(self.stamp_of(message), *messages.to_pose(message)))
        self._poses += 1
        self._ticks_unseen = 0

    def _publish(self, pushes: list[Push]) -> None:
        for push in pushes:
            self._send(self._confirmation.add(push) if self._confirmation else [push])

    def _send(self, pushes: list[Push]) -> None:
        for push in pushes:
            self._pushes.publish(push, self._meter.last_seen or self.now())


NODE = MeterNode
