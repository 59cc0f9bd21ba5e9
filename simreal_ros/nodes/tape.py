"""The tape node: stands in for camera and meter, by asking the operator how far the box slid."""

from diagnostic_msgs.msg import DiagnosticArray
from sensor_msgs.msg import JointState
from std_msgs.msg import String

from simreal_ros.config.documents import Document
from simreal_ros.errors import InputError
from simreal_ros.measurement import tape
from simreal_ros.measurement.tip import TipWatch
from simreal_ros.nodes import messages, topics
from simreal_ros.nodes.base import GraphNode
from simreal_ros.records.push import Execution, Outcome, Push, Strike


class TapeNode(GraphNode):
    def __init__(self) -> None:
        super().__init__("tape")
        self._teleop = self.parameter(
            "teleop", False, "Whether speeds are typed too, not only readings"
        )
        self._strike: Strike | None = None
        self._execution: Execution | None = None
        self._asked: Strike | None = None
        self._push, self._prompt = self.advertise(topics.PUSH), self.advertise(topics.PROMPT)
        self.listen(topics.STRIKE, self._on_strike)
        self.listen(topics.EXECUTED, self._on_executed)
        self.listen(topics.READING, self._on_reading)
        self._tip = TipWatch(self.rig)
        self.listen(topics.JOINTS, self._on_joints)
        self.join_graph()

    def state(self) -> tuple[str, Document]:
        return f"waiting for {'a reading' if self._asked else 'a strike'}", {}

    def _on_strike(self, message: DiagnosticArray) -> None:
        self._strike = messages.to_record(Strike, message)
        self._tip.announce(self._strike, messages.nanoseconds(message.header.stamp))
        self._ask()

    def _on_joints(self, message: JointState) -> None:
        self._tip.add(*messages.to_joint_sample(message))

    def _on_executed(self, message: DiagnosticArray) -> None:
        self._execution = messages.to_record(Execution, message)
        self._ask()

    def _ask(self) -> None:
        strike, execution = self._strike, self._execution
        if strike is None or not (
            strike.declined or (execution and execution.trial == strike.trial)
        ):
            return
        self._strike = self._execution = None
        if execution and not (strike.declined or execution.problem):
            self._asked = strike
            question = "did the box slide" if strike.step == 1 else "is the box from its mark now"
            self._say(f"Trial {strike.trial}: how far {question}? Type a distance {tape.HINT}.")
        else:
            outcome = Outcome.DECLINED if strike.declined else Outcome.ABORTED
            self._publish(strike.conclude(Push(strike.trial, outcome), self.rig.targets.tolerance))

    def _on_reading(self, message: String) -> None:
        try:
            if self._asked is None:
                if self._teleop:
                    return  # it is a speed, for the teleop policy
                raise InputError("no push is waiting for a reading")
            self._publish(tape.measure(self.rig, self._asked, message.data))
            self._asked = None
        except InputError as error:
            self._say(f"Refused: {error}.")

    def _say(self, text: str) -> None:
        self._prompt.publish(String(data=text))

    def _publish(self, push: Push) -> None:
        self._push.publish(messages.from_record(self._tip.annotate(push), self.now()))


NODE = TapeNode
