"""The console node: shows the operator what to do, and takes their word from the keyboard."""

import os
import select
import termios
import time
from contextlib import suppress
from typing import Any

from std_msgs.msg import String
from std_srvs.srv import Trigger

from simreal_ros.model.documents import Document
from simreal_ros.nodes import topics
from simreal_ros.nodes.base import GraphNode

_COMMANDS = ("go", "stop", "clear", "park", "release")
_MOVING = ("homing", "ready", "striking", "parking")
_HELP = "Enter gives the go, and stops an arm that moves. Or type: stop, clear, park, release."
# Seconds. A key that bounces, or is held down, must not give a go that nobody has read about.
_GO_AFTER_QUIET = 0.7
_POLL = 0.02


class ConsoleNode(GraphNode):
    def __init__(self) -> None:
        super().__init__("console")
        source = self.parameter("keyboard", "/dev/tty", "The terminal to read, or - for stdin")
        self._keyboard: int | None = None
        with suppress(OSError):
            self._keyboard = 0 if source == "-" else os.open(source, os.O_RDONLY | os.O_NOCTTY)
        self._typed = b""
        self._arm_state = ""
        self._last_line = 0.0

        self._services_by_name = {
            name: self.create_client(Trigger, f"arm/{name}") for name in _COMMANDS
        }
        self._reading = self.advertise(topics.READING)
        self.listen(topics.ARM_STATE, self._on_state)
        self.listen(topics.PROMPT, lambda message: _say(message.data))
        self.join_graph()

    def state(self) -> tuple[str, Document]:
        return "no keyboard" if self._keyboard is None else "reading the keyboard", {}

    def work(self) -> float:
        super().work()
        if self._keyboard is not None and select.select([self._keyboard], [], [], 0)[0]:
            try:
                data = os.read(self._keyboard, 4096)
            except OSError:
                data = b""
            *lines, self._typed = (self._typed + data)[-8192:].split(b"\n")
            for line in lines:
                self._on_line(line.decode(errors="replace").strip())
            if not data:
                self._keyboard = None
                self._explain()
        return _POLL

    def _on_state(self, message: String) -> None:
        if not self._arm_state:
            if self._keyboard is not None:
                with suppress(termios.error):
                    termios.tcflush(self._keyboard, termios.TCIFLUSH)
            self._explain()
        self._arm_state = message.data

    def _explain(self) -> None:
        service = self.resolve_service_name("arm/go")
        call = f"ros2 service call {service} std_srvs/srv/Trigger"
        _say(f"There is no keyboard. Give the go with: {call}" if self._keyboard is None else _HELP)

    def _on_line(self, line: str) -> None:
        quiet, self._last_line = time.monotonic() - self._last_line, time.monotonic()
        command = (
            "stop"
            if self._arm_state in _MOVING and line.lower() != "park"
            else line.lower() or "go"
        )
        if command not in _COMMANDS:
            if not self._reading.get_subscription_count():
                _say(_HELP)
            self._reading.publish(String(data=line))
        elif command != "go" or (quiet > _GO_AFTER_QUIET and self._arm_state):
            call = self._services_by_name[command].call_async(Trigger.Request())
            call.add_done_callback(_show_refusal)


def _show_refusal(call: Any) -> None:
    if not call.result().success:
        _say(f"Refused: {call.result().message}.")


def _say(text: str) -> None:
    print(f">> {text}", flush=True)


NODE = ConsoleNode
