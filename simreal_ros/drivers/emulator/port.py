"""A servo bus on a pseudo-terminal, with the faults that a real one has."""

import math
import os
import random
import select
import termios
import threading
import time
import tty
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from simreal_ros.drivers.emulator import servo as device
from simreal_ros.drivers.emulator.servo import Device

_BAUDS = {getattr(termios, name): int(name[1:]) for name in dir(termios) if name[1:].isdigit()}


class EmulatedPort:
    """Serves ``devices`` from a thread, at the link ``path``.

    ``catch_up`` brings the world to the present, and returns that time. It runs
    before each request, and often while none comes.
    ``spoil`` holds what is to go wrong with the next replies: drop, checksum, half or noise.
    """

    def __init__(self, path: Path, baud: int, devices: list[Device]) -> None:
        self.path, self.baud = path, baud
        self.devices = {servo.id: servo for servo in devices}
        self.lock = threading.RLock()
        self.spoil: deque[str] = deque()
        self.echo = False
        self.delay = 0.0
        self.last_request = math.inf
        self.heard: deque[bytes] = deque(maxlen=1000)
        self.in_use = False
        self.catch_up: Callable[[], float] = time.monotonic
        self._kind = type(devices[0])
        self._random = random.Random(0)
        self._plugged = threading.Event()
        self._thread: threading.Thread | None = None
        self.plug()

    def plug(self) -> None:
        """Makes the port appear at ``path``, as a USB adapter does when it is plugged in."""
        if self._plugged.is_set():
            return
        if self._thread:
            self._thread.join()
        master, slave = os.openpty()
        tty.setraw(slave)
        self.path.symlink_to(os.ttyname(slave))
        os.close(slave)
        self._plugged.set()
        self._thread = threading.Thread(target=self._serve, args=(master,), daemon=True)
        self._thread.start()

    def unplug(self) -> None:
        """Makes the port vanish, even in mid-request. The servos keep their state."""
        self._plugged.clear()
        self.path.unlink(missing_ok=True)

    def _serve(self, master: int) -> None:
        received = bytearray()
        while self._plugged.is_set():
            if not select.select([master], [], [], 0.02)[0]:
                received.clear()  # a servo gives up on a packet that stalls
                self.in_use = True
                self.catch_up()
                continue
            try:
                data = os.read(master, 4096)
            except OSError:  # nobody has the other end open
                self.in_use = False
                self.catch_up()
                time.sleep(0.005)
                continue
            self.in_use = True
            self.heard.append(data)
            # A pty carries bytes at any rate, but a servo hears only its own.
            if _BAUDS.get(termios.tcgetattr(master)[4]) == self.baud:
                received += data
            answer = self._answer(received)
            if answer and self.delay:
                time.sleep(self.delay)
            if self._plugged.is_set():
                with suppress(OSError):
                    os.write(master, data * self.echo + answer)
        self.in_use = False
        os.close(master)

    def _answer(self, received: bytearray) -> bytes:
        replies = []
        for request in self._kind.requests(received):
            with self.lock:
                self.last_request = self.catch_up()
                if self._plugged.is_set():
                    replies += device.answer(self.devices, request)
        return b"".join(map(self._spoilt, replies))

    def _spoilt(self, reply: bytes) -> bytes:
        fault = self.spoil.popleft() if self.spoil else ""
        if fault == "checksum":  # the data is what is wrong: accepting it would show
            return reply[:-7] + bytes(byte ^ 0x35 for byte in reply[-7:-2]) + reply[-2:]
        if fault == "noise":
            return self._random.randbytes(9) + reply[:5] + self._random.randbytes(3) + reply
        return {"drop": b"", "half": reply[: len(reply) // 2]}.get(fault, reply)
