"""The services that pause a run between two trials, and let it go on."""

from collections.abc import Callable

from diagnostic_msgs.msg import DiagnosticArray
from std_srvs.srv import Trigger

from simreal_ros.nodes import messages, topics
from simreal_ros.nodes.base import GraphNode
from simreal_ros.records.push import Strike


class Pause:
    """A pause holds back the next trial, never the arm: a trial that has begun is played out.

    ``under_way`` gives the number of that trial, if there is one.
    """

    def __init__(self, node: GraphNode, under_way: Callable[[], int | None]) -> None:
        self._node, self._under_way = node, under_way
        self._has_arm = "driver" in node.peers
        self._last_strike: Strike | None = None
        self._told = "no"
        self.asked = False
        node.listen(topics.STRIKE, self._on_strike)
        node.create_service(Trigger, "run/pause", self._on_pause)
        node.create_service(Trigger, "run/resume", self._on_resume)

    @property
    def state(self) -> str:
        if not self.asked:
            return "no"
        return "paused" if self._under_way() is None else "pausing"

    def tell(self) -> None:
        """Reports a change of state at once."""
        if self.state != self._told:
            self._told = self.state
            self._node.health.report()
            if self.state == "paused":
                self._node.get_logger().info("paused: no trial begins until the run is resumed")

    def _on_strike(self, message: DiagnosticArray) -> None:
        self._last_strike = messages.to_record(Strike, message)

    def _on_pause(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        self.asked = True
        trial, strike = self._under_way(), self._last_strike
        if trial is None:
            return self._answer(response, "paused: no trial begins until the run is resumed")
        text = f"pausing once trial {trial} is over"
        if self._has_arm:
            announced = strike and strike.trial == trial and strike.final
            motion = "finishes its strike" if announced else "still strikes for it, perhaps unasked"
            text += f". The arm {motion}: to keep it still, stop it"
        return self._answer(response, text)

    def _on_resume(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        was, self.asked = self.state, False
        if was == "no":
            return self._answer(response, "the run was not paused")
        arm = (
            "The arm needs a new go" if was == "paused" else "Stand clear: the arm may move unasked"
        )
        return self._answer(response, "the run goes on" + (f". {arm}" if self._has_arm else ""))

    def _answer(self, response: Trigger.Response, text: str) -> Trigger.Response:
        self.tell()
        response.success, response.message = True, text
        return response
