"""Requests and replies on a half-duplex servo bus."""

import errno
import select
import shlex
import termios
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress

import serial

from simreal_ros.drivers.arm import Fault
from simreal_ros.drivers.servo import packets
from simreal_ros.drivers.servo.packets import Codec, Reply

# A USB adapter may sit on a reply for 16 ms, in each direction.
TIMEOUT = 0.05
_TRIES = 4


class PortLost(Fault):
    """The port cannot be opened, or has gone."""


class Bus:
    """A serial port with servos on it, whose registers it reads and writes.

    A request to one servo is retried, and raises Fault if it is never answered. A port that cannot
    be used raises PortLost. No state is kept between requests, so one that is interrupted does not
    spoil the next.
    """

    def __init__(self, path: str, baud: int, codec: Codec, timeout: float = TIMEOUT) -> None:
        self.path, self.baud, self._codec, self._timeout = path, baud, codec, timeout
        self.missed = 0  # replies that did not come, or came spoilt
        self.round_trip = 0.0  # seconds, smoothed
        try:
            self._port = serial.Serial(path, baud, timeout=0, write_timeout=0.2, exclusive=True)
        except (OSError, ValueError, termios.error) as error:
            raise PortLost(_why_not_open(path, error)) from error
        with suppress(ValueError, OSError):  # not every adapter has the setting
            self._port.set_low_latency_mode(True)

    def read(self, servo: int, address: int, size: int, tries: int = _TRIES) -> Reply:
        """Reads ``size`` bytes of one servo's registers."""
        return self._ask(servo, packets.READ, self._codec.fields(address, size), size, tries)

    def write(self, servo: int, address: int, data: bytes) -> Reply:
        """Writes to one servo's registers, and waits for its acknowledgement."""
        return self._ask(servo, packets.WRITE, self._codec.fields(address) + data, 0, _TRIES)

    def reboot(self, servo: int) -> Reply:
        """Restarts one servo, which loses its torque. This is never retried."""
        return self._ask(servo, packets.REBOOT, b"", 0, 1)

    def sync_read(self, servos: Sequence[int], address: int, size: int) -> dict[int, Reply]:
        """Reads the same registers of several servos. Returns the replies that came, by id."""
        parameters = self._codec.fields(address, size) + bytes(servos)
        request = self._codec.encode(packets.BROADCAST, packets.SYNC_READ, parameters)
        return self._exchange(request, servos, size)

    def sync_write(self, address: int, data: Mapping[int, bytes]) -> None:
        """Writes each servo's own data to the same address. No servo answers this."""
        if data:
            parameters = self._codec.fields(address, len(next(iter(data.values()))))
            parameters += b"".join(bytes([servo]) + value for servo, value in data.items())
            with self._using_port():
                self._port.write(
                    self._codec.encode(packets.BROADCAST, packets.SYNC_WRITE, parameters)
                )

    def close(self) -> None:
        """Closes the port. Never raises."""
        with suppress(OSError):
            self._port.close()

    def _ask(self, servo: int, instruction: int, parameters: bytes, size: int, tries: int) -> Reply:
        request = self._codec.encode(servo, instruction, parameters)
        for _ in range(tries):
            if replies := self._exchange(request, [servo], size):
                return replies[servo]
        raise Fault(f"servo {servo} does not answer on {self.path} at {self.baud} baud")

    def _exchange(self, request: bytes, servos: Sequence[int], size: int) -> dict[int, Reply]:
        def wanted(reply: Reply, packet: bytes) -> bool:
            # Some adapters echo the request, and Feetech's requests look like replies.
            return reply.id in servos and len(reply.data) == size and packet != request

        replies: dict[int, Reply] = {}
        received = bytearray()
        on_the_wire = (len(request) + len(servos) * (size + 11)) * 10 / self.baud
        with self._using_port():
            self._port.reset_input_buffer()
            self._port.write(request)
            sent = time.monotonic()
            left = allowed = self._timeout + on_the_wire
            while len(replies) < len(servos) and left > 0:
                if select.select([self._port.fileno()], [], [], left)[0]:
                    received += self._port.read(4096)
                while reply := self._codec.take(received, wanted):
                    replies[reply.id] = reply
                left = sent + allowed - time.monotonic()
        self.missed += len(servos) - len(replies)
        if len(replies) == len(servos):
            self.round_trip += 0.1 * (allowed - left - self.round_trip)
        return replies

    @contextmanager
    def _using_port(self) -> Iterator[None]:
        """On an unplugged port pyserial raises its own error, OSError or termios.error, by call."""
        try:
            yield
        except (OSError, termios.error) as error:
            raise PortLost(f"the port {self.path} has gone: is the cable unplugged?") from error


def _why_not_open(path: str, error: Exception) -> str:
    number = getattr(error, "errno", None)
    if number == errno.ENOENT:
        return f"the port {path} does not exist: is the cable unplugged?"
    if number == errno.EACCES:
        return (
            f"no permission to use the port {path}: run `sudo usermod -aG dialout $USER`, "
            "and log in again"
        )
    if number in (errno.EAGAIN, errno.EBUSY):
        finder = shlex.join(["fuser", "-v", str(path)])
        return f"the port {path} is in use by another program: `{finder}` names it"
    return f"cannot open {path} as a serial port: {error}"
