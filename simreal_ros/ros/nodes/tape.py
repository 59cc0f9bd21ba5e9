"""The tape node: stands in for camera and meter, by asking the operator how far the box slid."""

from diagnostic_msgs.msg import DiagnosticArray
from std_msgs.msg import String

from simreal_ros.common.documents import Document
from simreal_ros.common.errors import InputError
from simreal_ros.pushing.measurement import tape
from simreal_ros.pushing.measurement.meter import ExecutionJoin
from simreal_ros.pushing.records.push import Execution, Push, PushOutcome, Strike
from simreal_ros.ros.support import messages, topics
from simreal_ros.ros.support.box_node import BoxNode
from simreal_ros.ros.support.push_publisher import PushPublisher


class TapeNode(BoxNode):
    """Answers every ``strike`` with a ``push``, from the distance that is typed on ``reading``."""

    def __init__(self) -> None:
        super().__init__("tape")
        self._teleop = self.parameter(
            "teleop", False, "Whether speeds are typed too, not only readings"
        )
        self._executions: ExecutionJoin[Strike] = ExecutionJoin()
        self._asked: Strike | None = None
        self._prompt = self.advertise(topics.PROMPT)
        self.listen(topics.STRIKE, self._on_strike)
        self.listen(topics.EXECUTED, self._on_executed)
        self.listen(topics.READING, self._on_reading)
        self._pushes = PushPublisher(self)
        self.join_graph()

    def state(self) -> tuple[str, Document]:
        return f"waiting for {'a reading' if self._asked else 'a strike'}", {}

    def _on_strike(self, message: DiagnosticArray) -> None:
        strike = messages.to_record(Strike, message)
        self._pushes.announce(strike, self.stamp_of(message))
        if strike.declined:
            self._give_up(strike, PushOutcome.DECLINED)
        elif executed := self._executions.add(strike):
            self._ask(*executed)

    def _on_executed(self, message: DiagnosticArray) -> None:
        if executed := self._executions.add(messages.to_record(Execution, message)):
            self._ask(*executed)

    def _ask(self, strike: Strike, execution: Execution) -> None:
        if execution.problem:
            self._give_up(strike, PushOutcome.ABORTED)
            return
        self._asked = strike
        question = "did the box slide" if strike.step == 1 else "is the box from its mark now"
        self._say(f"Trial {strike.trial}: how far {question}? Type a distance {tape.HINT}.")

    def _give_up(self, strike: Strike, outcome: PushOutcome) -> None:
        push = strike.conclude(Push(strike.trial, outcome), self.rig.targets)
        self._pushes.publish(push, self.now())

    def _on_reading(self, message: String) -> None:
        try:
            if self._asked is None:
                if self._teleop:
                    return  # it is a speed, for the teleop policy
                raise InputError("no push is waiting for a reading")
            self._pushes.publish(tape.measure(self.rig, self._asked, message.data), self.now())
            self._asked = None
        except InputError as error:
            self._say(f"Refused: {error}.")

    def _say(self, text: str) -> None:
        self._prompt.publish(String(data=text))


NODE = TapeNode
