"""The link to an arm's servos: opens it, checks them, reads them, and leaves them as found."""

import math
import statistics
import time
from collections import deque
from collections.abc import Iterator
from contextlib import closing, suppress

from simreal_ros.common.documents import Document
from simreal_ros.common.errors import InputError
from simreal_ros.drivers.arm import Fault
from simreal_ros.drivers.servo.bus import Bus, PortLost
from simreal_ros.drivers.servo.mapping import ServoMapping, load_mappings, servo_family
from simreal_ros.drivers.servo.servos import TICKS, Reading, Registers, Servos, Setup
from simreal_ros.robot.config import RobotConfig

_SILENCE, _SILENT_CYCLES = 0.25, 4  # a servo is given up after this long, and this many requests
_SLOW_ROUND_TRIP = 0.015
_AT_GOAL = 160  # ticks: a loaded joint rests this far off on a weak supply
_COMES_TO_REST = 0.5  # s
# About 1% of a moving STS3215's temperature readings are spikes. The median of so many is not.
_FEWEST_TEMPERATURES, _MOST_TEMPERATURES = 5, 25

_VOLTAGE_TRIES = 3
_LEAST_VOLTS = 3.0  # V: no servo runs on less


class _NoAnswer(Fault):
    """A servo does not answer."""


class ServoLink:
    """The connection to all of an arm's servos. It moves nothing.

    ``motors`` has each joint's mapping. ``setups``, ``gains`` and ``readings`` are by servo id.
    """

    def __init__(self, robot: RobotConfig) -> None:
        self._robot, self.family, self.motors = robot, servo_family(robot), load_mappings(robot)
        self.ids = [motor.id for motor in self.motors]
        self.setups: dict[int, Setup] = {}
        self.gains: dict[int, int] = {}
        self.readings: dict[int, Reading] = {}
        self.cut_out = math.inf  # °C: the lowest of the servos' own limits
        self._servos: Servos | None = None
        self._found: dict[int, Registers] = {}  # before this program wrote to them
        self._heard: dict[int, tuple[float, int]] = {}  # when last, and requests missed since
        self._temperatures = {servo: deque[int](maxlen=_MOST_TEMPERATURES) for servo in self.ids}
        self._not_set_up: dict[ServoMapping, _NoAnswer] = {}  # since the port was last opened
        self._missed_before = 0

    @property
    def is_open(self) -> bool:
        """Whether the port is open."""
        return self._servos is not None

    @property
    def servos(self) -> Servos:
        """The servos on the open port. Raises PortLost if it is closed."""
        if self._servos is None:
            raise PortLost(
                f"the port {self._robot.hardware.port} is not open: is the cable unplugged?"
            )
        return self._servos

    @property
    def answers(self) -> bool:
        """Whether the port is open, and any servo has been heard of late."""
        silent = [missed >= _SILENT_CYCLES for _, missed in self._heard.values()]
        return self.is_open and not (silent and all(silent))

    @property
    def temperatures(self) -> dict[str, int]:
        """Each joint's servo's median temperature in °C, once there are enough readings."""
        return {
            motor.joint: statistics.median_low(self._temperatures[motor.id])
            for motor in self.motors
            if len(self._temperatures[motor.id]) >= _FEWEST_TEMPERATURES
        }

    def open(self) -> None:
        """Opens the port anew. Raises Fault unless every servo is as configured, and is set up.

        Once that has succeeded, a silent servo leaves the port open: the others may hold a load.
        """
        self.drop()
        hardware, first = self._robot.hardware, not self._found
        self._servos = self.family(Bus(hardware.port, hardware.baud, self.family.codec))
        silences = self._not_set_up = {}
        try:
            for motor in self.motors:
                try:
                    self._set_up(motor)
                except _NoAnswer as silence:
                    if len(self.setups) < len(self.motors):
                        raise
                    silences[motor] = silence
        except BaseException:
            if first:  # later it is tried again and again, and must not hold up the driver
                self.close()
            self.drop()
            raise
        if silences:
            raise next(iter(silences.values()))

    def forget_readings(self) -> None:
        """Drops what was heard so far, so that a new connection is judged on its own."""
        self.readings.clear()
        self._heard.clear()

    def read(self, ids: list[int]) -> dict[int, Reading]:
        """The state of each of these servos that answers.

        It asks again before it believes a surprise: one spoilt reply in 256 passes a checksum.
        """
        readings = self.servos.read(ids)
        for motor in [motor for motor in self._not_set_up if motor.id in readings]:
            self._set_up(motor)
            del self._not_set_up[motor]
        if suspect := [
            servo for servo, reading in readings.items() if self._surprising(servo, reading)
        ]:
            readings = {servo: readings[servo] for servo in readings if servo not in suspect}
            readings |= self.servos.read(suspect)
        return readings

    def read_all(self) -> dict[int, Reading]:
        """The state of every servo. Raises Fault unless each answers, and is healthy."""
        readings: dict[int, Reading] = {}
        for _ in range(_SILENT_CYCLES):
            readings |= self.read([servo for servo in self.ids if servo not in readings])
            if len(readings) == len(self.ids):
                self.check_health(readings)
                return readings
        raise Fault(f"{next(m for m in self.motors if m.id not in readings)} does not answer")

    def poll(self, driven: bool) -> tuple[dict[int, Reading], list[str]]:
        """The readings that came, and what they and the missing ones say is wrong with the link."""
        fresh = self.read(self.ids)
        problems = list(self._problems(fresh, time.monotonic(), driven))
        self.readings |= fresh
        for servo, reading in fresh.items():
            self._temperatures[servo].append(reading.temperature)
        return fresh, problems

    def check_health(self, readings: dict[int, Reading]) -> None:
        """Raises Fault if a servo reports an error, or a position outside one turn."""
        for motor in self.motors:
            if (reading := readings.get(motor.id)) is None:
                continue
            if reading.problem:
                raise Fault(f"{motor} reports {reading.problem}")
            if not 0 <= reading.position < TICKS:
                raise Fault(
                    f"{motor} reports the position {reading.position}, outside one turn: switch it "
                    "off and on, and calibrate it again"
                )

    def figures(self) -> Document:
        """The bus's errors and round trip, and each servo's state, for /diagnostics."""
        bus = self._servos.bus if self._servos else None
        figures: Document = {"bus_errors": self._missed_before + (bus.missed if bus else 0)}
        if bus:
            figures["round_trip"] = round(bus.round_trip, 5)
            if bus.round_trip > _SLOW_ROUND_TRIP:
                figures["advice"] = "replies are slow: lower the USB adapter's latency_timer to 1"
        temperatures = self.temperatures
        for motor in self.motors:
            if reading := self.readings.get(motor.id):
                figures[motor.joint] = {
                    "temperature": temperatures.get(motor.joint),
                    "voltage": reading.voltage,
                    "gain": self.gains[motor.id],
                }
        return figures

    def close(self) -> None:
        """Restores the registers of each servo that is limp or at rest at its goal, and closes."""
        deadline = time.monotonic() + _COMES_TO_REST
        for servo, found in self._found.items():
            with suppress(Fault):
                holding = self.servos.is_holding(servo)
                if not holding or self._rests_by(servo, deadline):
                    self.servos.restore(servo, found, holding)
        self.drop()

    def drop(self) -> None:
        """Closes the port without another word to the servos."""
        if self._servos:
            self._missed_before += self._servos.bus.missed
            self._servos.bus.close()
        self._servos = None

    def _set_up(self, motor: ServoMapping) -> None:
        servos = self.servos
        try:
            model = servos.model_of(motor.id)
        except PortLost:
            raise
        except Fault as error:
            raise _NoAnswer(
                f"{error}. Check its power and its id, and whether the baud rate is wrong: "
                "`simreal doctor` searches for it"
            ) from error
        if model != servos.model[0]:
            raise Fault(f"{motor} is model {model}, not {servos.model[0]} ({servos.model[1]})")
        if motor.id not in self._found:
            self._found[motor.id] = servos.save(motor.id)
        setup = servos.set_up(motor.id)
        if motor.expected and setup != motor.expected:
            raise Fault(
                f"{motor} holds {setup}, but the LeRobot calibration has {motor.expected}: it is "
                "another arm's, or LeRobot has not written it to this one"
            )
        self.setups[motor.id], self.gains[motor.id] = setup, servos.gain_of(motor.id)
        self.cut_out = min(servos.cut_outs.values())

    def _rests_by(self, servo: int, deadline: float) -> bool:
        """The speed that was found is often no limit at all, so it must have nowhere to go."""
        while reading := self.read([servo]).get(servo):
            if reading.at_rest:
                return abs(reading.position - self.servos.goal_of(servo)) <= _AT_GOAL
            if time.monotonic() > deadline:
                break
            time.sleep(0.02)
        return False

    def _surprising(self, servo: int, reading: Reading) -> bool:
        before = self.readings.get(servo)
        if before is None or reading.problem or reading.holding != before.holding:
            return True
        return abs(reading.position - before.position) > 40 + 0.1 * abs(before.velocity)

    def _problems(self, fresh: dict[int, Reading], now: float, driven: bool) -> Iterator[str]:
        for motor in self.motors:
            last, missed = self._heard.get(motor.id, (now, 0))
            if motor.id not in fresh:
                self._heard[motor.id] = last, missed + 1
                if now - last > _SILENCE and missed + 1 >= _SILENT_CYCLES:
                    yield f"{motor} does not answer: check its cable and its power"
                continue
            self._heard[motor.id] = now, 0
            before, after = self.readings.get(motor.id, fresh[motor.id]), fresh[motor.id]
            if driven and abs(after.position - before.position) > 0.75 * TICKS:
                yield (
                    f"{motor} jumped from {before.position} to {after.position}: its encoder wraps "
                    "within its travel. Centre and calibrate it again"
                )


def measure_supply(robot: RobotConfig) -> float | None:
    """The lowest voltage that a servo reports, or None if none can be asked. It only reads."""
    with suppress(InputError):
        family, ids = (servo_family(robot), [motor.id for motor in load_mappings(robot)])
        with closing(Bus(robot.hardware.port, robot.hardware.baud, family.codec)) as bus:
            for _ in range(_VOLTAGE_TRIES):
                readings = family(bus).read(ids).values()
                if volts := [one.voltage for one in readings if one.voltage >= _LEAST_VOLTS]:
                    return min(volts)
    return None
