"""Carries the operator's commands to the services of the driver and of the orchestrator."""

import time
from collections.abc import Callable
from typing import Any

from rclpy.executors import Executor
from std_srvs.srv import Trigger

from simreal_ros.drivers.operator import Command, OperatorRules
from simreal_ros.ros.support import topics
from simreal_ros.ros.support.node import GraphNode

Answer = Callable[[bool, str], None]  # whether the command was carried out, and what was said

_OUTLIVE_DRIVER_BY = 50.0  # s at most


class OperatorLink:
    """The service clients of the console or the live page, with the operator's ``rules``."""

    def __init__(self, node: GraphNode) -> None:
        held = node.parameter("ros2_control", False, "Whether the arm is never parked or let go")
        pauses = node.parameter("pauses", True, "Whether the run can be paused")
        self.rules = OperatorRules(lets_go=not held, pauses=pauses)
        self._node = node
        self._clients = {one: node.create_client(Trigger, one.service) for one in Command}

    def served(self) -> set[Command]:
        """The commands whose services are there."""
        return {command for command, client in self._clients.items() if client.service_is_ready()}

    def send(self, command: Command, answer: Answer) -> None:
        """Calls the command's service without waiting, and gives the result to ``answer``.

        A stop is sent even to a driver that seems to be gone.
        """

        def on_done(call: Any) -> None:
            if command is Command.GO and not call.result().success:
                self.rules.refused()
            answer(call.result().success, call.result().message)

        client = self._clients[command]
        if command is not Command.STOP and not client.service_is_ready():
            answer(False, f"no node serves {self._node.resolve_service_name(command.service)}")
            return
        self.rules.given(command, time.monotonic())
        client.call_async(Trigger.Request()).add_done_callback(on_done)

    def outlive_driver(self, executor: Executor, work: Callable[[], float]) -> None:
        """Keeps spinning while the arm parks at the end of the run, so that it can be stopped.

        ``work`` is called between callbacks, and returns the most seconds to wait for the next.
        """
        self.rules.closing, deadline = True, time.monotonic() + _OUTLIVE_DRIVER_BY
        while self.rules.may_yet_park and time.monotonic() < deadline:
            if not self._node.count_publishers(topics.ARM_STATE.name):
                break
            executor.spin_once(timeout_sec=work())
