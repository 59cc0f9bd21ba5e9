"""The console node: shows the operator what to do, and reads their commands from the keyboard."""

import os
import select
import signal
import termios
import time
from contextlib import suppress
from functools import partial
from pathlib import Path

from rclpy.executors import Executor
from std_msgs.msg import String

from simreal_ros.common.documents import Document
from simreal_ros.drivers.operator import Command
from simreal_ros.ros.support import topics
from simreal_ros.ros.support.node import GraphNode
from simreal_ros.ros.support.operator_link import OperatorLink

_POLL = 0.02
_READING = os.O_RDONLY | os.O_NOCTTY | os.O_NONBLOCK


class ConsoleNode(GraphNode):
    """Prints each ``prompt``, and turns each typed line into a command or a ``reading``.

    Where several arms share the keyboard, any line stops them all, and none takes a go from it.
    """

    def __init__(self) -> None:
        super().__init__("console")
        self.hardware_id = Path(self.parameter("rig", "gym", "The robot's file or name")).stem
        self.parameter("set", [""], "Changes to that, of which none concerns the console")
        source = self.parameter("keyboard", "/dev/tty", "The terminal to read, or - for stdin")
        shared = self.parameter(
            "shared_keyboard", False, "Whether several arms share it, and any line stops them all"
        )
        signal.signal(signal.SIGTTIN, signal.SIG_IGN)  # a read in the background would suspend it
        self._keyboard: int | None = None
        with suppress(OSError):
            self._keyboard = 0 if source == "-" else os.open(source, _READING)
        self._typed = b""

        self._link = OperatorLink(self)
        self._rules = self._link.rules
        self._reading = self.advertise(topics.READING)
        self._stop_all = self.advertise(topics.STOP_ALL) if shared else None
        if shared:
            self.listen(topics.STOP_ALL, self._on_stop_all)
        self.listen(topics.ARM_STATE, self._on_state)
        self.listen(topics.PROMPT, lambda message: _say(message.data))
        self.join_graph()

    def state(self) -> tuple[str, Document]:
        return "no keyboard" if self._keyboard is None else "reading the keyboard", {}

    def work(self) -> float:
        super().work()
        return self._read_keyboard()

    def close(self, executor: Executor) -> None:
        self._link.outlive_driver(executor, self._read_keyboard)

    def _read_keyboard(self) -> float:
        """Returns the time until it should be read again."""
        if self._keyboard is not None and select.select([self._keyboard], [], [], 0)[0]:
            try:
                data = os.read(self._keyboard, 4096)
            except BlockingIOError:  # another arm's console took the line
                return _POLL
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
        if not self._rules.arm:
            if self._keyboard is not None:
                with suppress(termios.error):
                    termios.tcflush(self._keyboard, termios.TCIFLUSH)
            self._explain()
        self._rules.see(message.data, time.monotonic())

    def _explain(self) -> None:
        service = self.resolve_service_name(Command.GO.service)
        call = f"ros2 service call {service} std_srvs/srv/Trigger"
        if self._keyboard is None:
            _say(f"There is no keyboard. Give the go with: {call}")
        elif self._stop_all:
            _say(f"Enter stops every arm. Give this one the go with: {call}")
        else:
            _say(self._rules.help)

    def _on_stop_all(self, message: String) -> None:
        if message.data == str(self.supervisor):
            self._link.send(Command.STOP, partial(_on_answer, Command.STOP))

    def _on_line(self, line: str) -> None:
        if self._stop_all:  # an Enter that was meant to stop one arm must not start another
            self._stop_all.publish(String(data=str(self.supervisor)))
            return
        command = self._rules.meaning(line, time.monotonic())
        if command is None:
            if not self._reading.get_subscription_count():
                _say(self._rules.help)
            self._reading.publish(String(data=line))
        elif command is not Command.GO or self._rules.arm:
            self._link.send(command, partial(_on_answer, command))


def _on_answer(command: Command, done: bool, message: str) -> None:
    if not done:
        _say(f"Refused: {message}.")
    elif command in (Command.PAUSE, Command.RESUME):  # the driver's prompts answer the others
        _say(f"{message[:1].upper()}{message[1:]}.")


def _say(text: str) -> None:
    print(f">> {text}", flush=True)


NODE = ConsoleNode
