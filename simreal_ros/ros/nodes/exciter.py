"""The exciter node: runs joint sweeps instead of trials, each after the operator's go."""

from collections import deque

from diagnostic_msgs.msg import DiagnosticArray

from simreal_ros.common.documents import Document
from simreal_ros.pushing.planning import sweeps
from simreal_ros.pushing.records.push import Execution, TrialRequest
from simreal_ros.ros.support import messages, topics, trial_topics
from simreal_ros.ros.support.box_node import BoxNode


class ExciterNode(BoxNode):
    """The orchestrator of ``simreal excite``. It requests each sweep as a trial, and sends it."""

    def __init__(self) -> None:
        super().__init__("exciter")
        self._sweeps = deque(sweeps.plan(self.rig))
        self._total = len(self._sweeps)
        self._trial = 0
        self._reset, self._trajectory = (
            trial_topics.advertise_requests(self),
            self.advertise(topics.TRAJECTORY),
        )
        self.listen(topics.READY, self._on_ready)
        self.listen(topics.EXECUTED, self._on_executed)
        self.join_graph()

    def state(self) -> tuple[str, Document]:
        return f"{len(self._sweeps)} sweeps to go", {}

    def tick(self) -> None:
        if not self._trial and self.health.graph_is_up:
            self._ask_for_next()

    def _ask_for_next(self) -> None:
        self._trial += 1
        self._reset(TrialRequest(self._trial))

    def _on_ready(self, message: DiagnosticArray) -> None:
        if self._sweeps and messages.to_record(TrialRequest, message).trial == self._trial:
            self._trajectory.publish(messages.from_trajectory(self._sweeps[0]))

    def _on_executed(self, message: DiagnosticArray) -> None:
        execution = messages.to_record(Execution, message)
        if execution.trial != self._trial or not self._sweeps:
            return
        self._sweeps.popleft()
        result = f"left out: {execution.problem}" if execution.problem else "done"
        print(f"sweep {self._trial} of {self._total} {result}", flush=True)
        if self._sweeps:
            self._ask_for_next()
        self.finished = not self._sweeps


NODE = ExciterNode
