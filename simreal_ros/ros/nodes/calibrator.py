"""The calibrator node: takes each push, and publishes the corrected friction."""

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus

from simreal_ros.common.documents import Document
from simreal_ros.data.recording import TrialId
from simreal_ros.pushing.records.push import Push
from simreal_ros.pushing.records.repeats import Repeats
from simreal_ros.pushing.report import wording
from simreal_ros.pushing.resume import catch_up
from simreal_ros.ros.support import box_messages, messages, topics
from simreal_ros.ros.support.box_node import BoxNode

_PUSHES_TO_RECOVER = 10


class CalibratorNode(BoxNode):
    """Answers every ``push`` with a ``calibration``, and warns when the world has changed."""

    def __init__(self) -> None:
        super().__init__("calibrator")
        start = self.starting_estimate()
        earlier = self.declare_progress().pushes
        self._calibrator = catch_up.restore_calibrator(self.rig, earlier, start)
        self._repeats, self._advised = Repeats(), False
        if start and (warning := start.set_up_warning(self.rig)):
            self.get_logger().warning(warning)

        self._friction = self.advertise(topics.FRICTION)
        self._calibration = self.advertise(topics.CALIBRATION)
        self._publish(None, self.now())
        self.listen(topics.PUSH, self._on_push)
        self.join_graph()

    def state(self) -> tuple[str, Document]:
        estimate = self._calibrator.estimate()
        figures = {
            "pushes": estimate.pushes,
            "outliers": len(estimate.outliers),
            "changes": len(estimate.changes),
            "repeats": self._repeats.count,
        }
        return f"{estimate.friction_name} {wording.interval(estimate.friction)}", figures

    def alarm(self) -> tuple[bytes, str] | None:
        estimate = self._calibrator.estimate()
        if estimate.changes and estimate.pushes - estimate.changes[-1] <= _PUSHES_TO_RECOVER:
            return DiagnosticStatus.WARN, f"the world has changed: now {self.state()[0]}"
        advice = wording.advice(estimate, self.rig)
        return (DiagnosticStatus.WARN, advice) if advice else None

    def _on_push(self, message: DiagnosticArray) -> None:
        push, stamp = messages.to_record(Push, message), messages.nanoseconds(message.header.stamp)
        before = self._calibrator.estimate()
        if self._repeats.is_new(push, stamp):
            self._calibrator.add(push)
        elif self._repeats.count == 1:
            self.get_logger().warning(
                f"the push of trial {push.trial} has come again, as in a replay: each counts once"
            )
        self._publish(push.trial, stamp)
        after = self._calibrator.estimate()
        if (after.changes, after.direction.changes) != (before.changes, before.direction.changes):
            self.get_logger().warning(f"the world has changed, as noticed at trial {push.trial}")
            self.health.report()
            self._advised = False
        if not self._advised and (advice := wording.advice(after, self.rig)):
            self.get_logger().warning(f"the box keeps going to one side: {advice}")
            self._advised = True

    def _publish(self, trial: TrialId | None, stamp: int) -> None:
        estimate = self._calibrator.estimate()
        self._friction.publish(messages.number(estimate.friction.mean))
        advice = self._calibrator.advice()
        self._calibration.publish(box_messages.from_estimate(estimate, trial, advice, stamp))


NODE = CalibratorNode
