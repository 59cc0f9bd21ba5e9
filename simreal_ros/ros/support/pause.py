"""The services that pause a run, and let it go on."""

from collections.abc import Callable

from diagnostic_msgs.msg import DiagnosticArray
from std_msgs.msg import String
from std_srvs.srv import Trigger

from simreal_ros.drivers.operator import OperatorRules
from simreal_ros.pushing.records.push import Push, Strike
from simreal_ros.ros.support import messages, topics
from simreal_ros.ros.support.node import GraphNode

_PAUSED = "paused: nothing begins until the run is resumed"


class Pause:
    """A pause holds back the next trial. A driver hears of it, and withdraws its strike too.

    ``under_way`` gives the number of the trial that has begun, if there is one.
    """

    def __init__(self, node: GraphNode, under_way: Callable[[], int | None]) -> None:
        self._node, self._under_way = node, under_way
        self._has_arm, self._rules = "driver" in node.peers, OperatorRules()
        self._struck = self._measured = (0, 0)  # the latest trial and step of each
        self._told = "no"
        self.asked = False
        if self._has_arm:
            node.listen(topics.ARM_STATE, self._on_arm)
            node.listen(topics.STRIKE, self._on_strike)
        node.create_service(Trigger, "run/pause", self._on_pause)
        node.create_service(Trigger, "run/resume", self._on_resume)

    @property
    def state(self) -> str:
        """One of no, pausing and paused. An arm's run is paused once the arm is at rest."""
        if not self.asked:
            return "no"
        if self._has_arm:
            return "pausing" if self._rules.moving or self._struck > self._measured else "paused"
        return "paused" if self._under_way() is None else "pausing"

    def see_push(self, push: Push) -> None:
        """Takes each push once it is on record."""
        self._measured = self._under_way() or 0, push.step

    def tell(self) -> None:
        """Reports a change of state at once."""
        if self.state != self._told:
            self._told = self.state
            self._node.health.report()
            if self.state == "paused":
                self._node.get_logger().info(_PAUSED)

    def _on_arm(self, message: String) -> None:
        self._rules.arm = message.data

    def _on_strike(self, message: DiagnosticArray) -> None:
        strike = messages.to_record(Strike, message)
        if strike.trial == self._under_way():
            self._struck = strike.trial, strike.step

    def _on_pause(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        self.asked = True
        if self.state == "paused":
            return self._answer(response, _PAUSED)
        if self._has_arm:
            text = "pausing: the arm ends a motion that has begun. To keep it still, stop it"
            return self._answer(response, text)
        return self._answer(response, f"pausing once trial {self._under_way()} is over")

    def _on_resume(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        was, self.asked = self.asked, False
        if not was:
            return self._answer(response, "the run was not paused")
        arm = ". The arm needs a new go" if self._has_arm else ""
        return self._answer(response, f"the run goes on{arm}")

    def _answer(self, response: Trigger.Response, text: str) -> Trigger.Response:
        self.tell()
        response.success, response.message = True, text
        return response
