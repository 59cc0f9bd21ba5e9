"""The console node: shows the operator what to do, and takes their word from the keyboard."""

import os
import select
import termios
import time
from contextlib import suppress
from typing import Any

from rclpy.executors import Executor
from std_msgs.msg import String
from std_srvs.srv import Trigger

from simreal_ros.config.documents import Document
from simreal_ros.nodes import topics
from simreal_ros.nodes.base import GraphNode

_COMMANDS = ("go", "stop", "clear", "park", "release")
_MOVING = ("homing", "ready", "striking", "parking")
_HELP = "Enter gives the go, and stops an arm that moves. Or type: {}."
# Seconds. An Enter this soon after the arm was moving, or after a go, was meant to stop it.
_STILL_A_STOP = 1.5
_OUTLIVE_DRIVER_BY = 50.0
_POLL = 0.02


class ConsoleNode(GraphNode):
    def __init__(self) -> None:
        super().__init__("console")
        source = self.parameter("keyboard", "/dev/tty", "The terminal to read, or - for stdin")
        held = self.parameter("ros2_control", False, "Whether the arm is never parked or let go")
        self._help = _HELP.format("stop, clear" if held else "stop, clear, park, release")
        self._keyboard: int | None = None
        with suppress(OSError):
            self._keyboard = 0 if source == "-" else os.open(source, os.O_RDONLY | os.O_NOCTTY)
        self._typed = b""
        self._closing = False
        self._arm_state = ""
        self._last_active = -_STILL_A_STOP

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
        self._read_keyboard()
        return _POLL

    def close(self, executor: Executor) -> None:
        """The arm parks as the run ends, and the keyboard must be able to stop that too."""
        self._closing, deadline = True, time.monotonic() + _OUTLIVE_DRIVER_BY
        while self._arm_state not in ("", "disarmed", "stopped") and time.monotonic() < deadline:
            if not self.count_publishers(topics.ARM_STATE.name):
                break
            self._read_keyboard()
            executor.spin_once(timeout_sec=_POLL)

    def _read_keyboard(self) -> None:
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

    def _on_state(self, message: String) -> None:
        if not self._arm_state:
            if self._keyboard is not None:
                with suppress(termios.error):
                    termios.tcflush(self._keyboard, termios.TCIFLUSH)
            self._explain()
        if self._arm_state in _MOVING:
            self._last_active = time.monotonic()
        self._arm_state = message.data

    def _explain(self) -> None:
        service = self.resolve_service_name("arm/go")
        call = f"ros2 service call {service} std_srvs/srv/Trigger"
        _say(
            f"There is no keyboard. Give the go with: {call}"
            if self._keyboard is None
            else self._help
        )

    def _on_line(self, line: str) -> None:
        command, now = line.lower(), time.monotonic()
        just_active = now - self._last_active < _STILL_A_STOP
        if self._closing or (self._arm_state in _MOVING and command != "park"):
            command = "stop"
        elif not command:
            command = "stop" if just_active else "go"
        if command == "go":
            self._last_active = now
        if command not in _COMMANDS:
            if not self._reading.get_subscription_count():
                _say(self._help)
            self._reading.publish(String(data=line))
        elif command != "go" or self._arm_state:
            call = self._services_by_name[command].call_async(Trigger.Request())
            call.add_done_callback(self._on_answer)

    def _on_answer(self, call: Any) -> None:
        if not call.result().success:
            self._last_active = -_STILL_A_STOP  # nothing moves, so the next Enter is a go again
            _say(f"Refused: {call.result().message}.")


def _say(text: str) -> None:
    print(f">> {text}", flush=True)


NODE = ConsoleNode
