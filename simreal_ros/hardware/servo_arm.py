"""An arm of bus servos.

Each cycle gives every servo a goal a little way ahead on the trajectory, and the trajectory's
present speed as its limit. So the servo's own profile sets the pace, a late cycle does not show in
the strike, and a host that dies leaves a goal no further off than that little way.
"""

import time
from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from simreal_ros.config.documents import Document
from simreal_ros.config.rig import Rig
from simreal_ros.errors import InputError
from simreal_ros.hardware import wiring
from simreal_ros.hardware.arm import Fault, Joints
from simreal_ros.hardware.bus import Bus, PortLost
from simreal_ros.hardware.servos import TICKS, Reading, Servos, Setup
from simreal_ros.hardware.wiring import Wire
from simreal_ros.robot.trajectory import Trajectory

_LOOKAHEAD = 0.06  # s
_CREEP = 0.15  # rad/s: the least speed, at which a joint takes up what is left of an error
_SILENCE, _SILENT_CYCLES = 0.25, 4  # a servo is given up after this long, and this many requests
_TORQUE_CHECK_PERIOD = _REOPEN_PERIOD = 0.25
_REST_MARGIN = 20  # ticks: an arm may lie against a stop, just outside its servo's range
_SLOW_ROUND_TRIP = 0.015


class ServoArm:
    """Implements ``Arm``. No goal is written before ``engage``: a goal may switch torque on."""

    longest_gap = _LOOKAHEAD

    def __init__(self, rig: Rig) -> None:
        self.holding = False
        self._rig, self._family, self._wires = rig, wiring.family(rig), wiring.load(rig)
        self._ids = [wire.id for wire in self._wires]
        self._servos: Servos | None = None
        self._setups: dict[int, Setup] = {}
        self._readings: dict[int, Reading] = {}
        self._heard: dict[int, tuple[float, int]] = {}  # when last, and requests missed since
        self._motion: tuple[Trajectory, float] | None = None
        self._engaged = False
        self._unheld: set[int] = set()  # servos that have yet to be told to stop
        self._next_check = self._next_open = 0.0
        self._missed_before = 0

    @property
    def stopping(self) -> bool:
        return bool(self._unheld)

    def connect(self) -> None:
        self._open()
        self._readings.clear()
        self._heard.clear()
        self._hold_pending()
        self._engaged = False
        self._check_health(self._read_all())

    def poll(self, now: float) -> Joints | None:
        try:
            if self._servos is None:
                if now < self._next_open:
                    return None
                self._next_open = now + _REOPEN_PERIOD
                self._open()
            self._hold_pending()
            self._stream(now)
            return self._measure(now)
        except PortLost:
            self.close()
            raise

    def engage(self) -> bool:
        servos, readings = self._connected(), self._read_all()
        self._check_health(readings)
        for wire in self._wires:
            position, setup = readings[wire.id].position, self._setups[wire.id]
            if not setup.lowest - _REST_MARGIN <= position <= setup.highest + _REST_MARGIN:
                raise Fault(
                    f"{wire} stands at {position}, outside its range of {setup.lowest} to "
                    f"{setup.highest}, and would jump: move it back by hand"
                )
        torque = servos.torque(self._ids)
        limp = len(torque) == len(self._ids) and not any(torque.values())
        self._engaged = True
        for wire in self._wires:
            servos.accept_goals(wire.id)
            goal = self._goal(wire, readings[wire.id].position, _CREEP)
            for _ in range(3):  # nothing acknowledges a goal, so it is read back
                servos.write_goals({wire.id: goal})
                if servos.goal_of(wire.id) == goal[0]:
                    break
            else:
                raise Fault(f"{wire} does not take its goal, so its torque stays off")
            self.holding = True
            servos.set_torque(wire.id, True)
        return limp

    def check(self, motion: Trajectory) -> None:
        positions = motion.sample(motion.dense_times())[0]
        for wire, angles in zip(self._wires, positions.T, strict=True):
            setup = self._setups[wire.id]
            for angle in (angles.min(), angles.max()):
                if not setup.lowest <= wire.ticks(angle) <= setup.highest:
                    raise InputError(
                        f"the trajectory takes {wire} to {wire.ticks(angle)}, outside its stored "
                        f"range of {setup.lowest} to {setup.highest}"
                    )

    def follow(self, motion: Trajectory, now: float) -> None:
        self._motion = motion, now
        with suppress(Fault):  # `poll` meets the same fault, and reports it
            for servo in self._ids:
                self._connected().accept_goals(servo)

    def hold(self) -> None:
        self._motion = None
        if self._engaged:
            self._unheld = set(self._ids)
            with suppress(Fault):  # `poll` tries again
                self._hold_pending()

    def release(self) -> None:
        servos, failed = self._connected(), []
        self._motion, self._engaged = None, False
        self._unheld.clear()
        for wire in self._wires:
            try:
                servos.set_torque(wire.id, False)
            except Fault:
                failed.append(str(wire))
        self.holding = bool(failed)
        if failed:
            raise Fault(f"{', '.join(failed)} could not be released, and may still be holding")

    def figures(self) -> Document:
        bus = self._servos.bus if self._servos else None
        figures: Document = {"bus_errors": self._missed_before + (bus.missed if bus else 0)}
        if bus:
            figures["round_trip"] = round(bus.round_trip, 5)
            if bus.round_trip > _SLOW_ROUND_TRIP:
                figures["advice"] = "replies are slow: lower the USB adapter's latency_timer to 1"
        for wire in self._wires:
            if reading := self._readings.get(wire.id):
                figures[wire.joint] = {
                    "temperature": reading.temperature,
                    "voltage": reading.voltage,
                }
        return figures

    def close(self) -> None:
        if self._servos:
            self._missed_before += self._servos.bus.missed
            self._servos.bus.close()
        self._servos = None

    def _open(self) -> None:
        self.close()
        hardware = self._rig.hardware
        servos = self._family(Bus(hardware.port, hardware.baud, self._family.codec))
        try:
            self._setups = {wire.id: _checked_setup(servos, wire) for wire in self._wires}
        except BaseException:
            servos.bus.close()
            raise
        self._servos = servos

    def _connected(self) -> Servos:
        if self._servos is None:
            raise PortLost(
                f"the port {self._rig.hardware.port} is not open: is the cable unplugged?"
            )
        return self._servos

    def _read(self, ids: list[int]) -> dict[int, Reading]:
        """Asks again before it believes a surprise: one spoilt reply in 256 passes a checksum."""
        readings = self._connected().read(ids)
        if suspect := [
            servo for servo, reading in readings.items() if self._surprising(servo, reading)
        ]:
            readings = {servo: readings[servo] for servo in readings if servo not in suspect}
            readings |= self._connected().read(suspect)
        return readings

    def _surprising(self, servo: int, reading: Reading) -> bool:
        before = self._readings.get(servo)
        if before is None or reading.problem or abs(reading.temperature - before.temperature) > 2:
            return True
        return abs(reading.position - before.position) > 40 + 0.1 * abs(before.velocity)

    def _read_all(self) -> dict[int, Reading]:
        readings: dict[int, Reading] = {}
        for _ in range(_SILENT_CYCLES):
            readings |= self._read([servo for servo in self._ids if servo not in readings])
            if len(readings) == len(self._ids):
                return readings
        raise Fault(f"{next(w for w in self._wires if w.id not in readings)} does not answer")

    def _goal(self, wire: Wire, ticks: int, speed: float) -> tuple[int, float]:
        setup = self._setups[wire.id]
        return min(max(ticks, setup.lowest), setup.highest), speed * abs(wire.ticks_per_radian)

    def _stream(self, now: float) -> None:
        if self._motion is None:
            return
        motion, started = self._motion
        period = 1 / self._rig.hardware.rate
        here, soon, ahead = motion.sample(now - started + np.array([0, period, _LOOKAHEAD]))[0]
        speeds = np.clip(np.abs(soon - here) / period, _CREEP, self._rig.chain.max_velocity)
        self._connected().write_goals(
            {
                wire.id: self._goal(wire, wire.ticks(angle), speed)
                for wire, angle, speed in zip(
                    self._wires, ahead.tolist(), speeds.tolist(), strict=True
                )
            }
        )
        if now - started > motion.duration + _LOOKAHEAD:
            self._motion = None

    def _hold_pending(self) -> None:
        """A servo that cannot be read is not guessed at: its last goal is never far off."""
        if not self._unheld:
            return
        servos, goals = self._connected(), {}
        readings = self._read(sorted(self._unheld))
        for wire, joint in zip(self._wires, self._rig.chain.joints, strict=True):
            if wire.id in readings and 0 <= readings[wire.id].position < TICKS:
                goals[wire.id] = self._goal(
                    wire, readings[wire.id].position, joint.max_velocity / 4
                )
        servos.write_goals(goals)
        for servo, (goal, _) in goals.items():
            if servos.goal_of(servo) != goal:  # lost on the way, or refused by a tripped watchdog
                servos.accept_goals(servo)
            else:
                self._unheld.remove(servo)

    def _measure(self, now: float) -> Joints | None:
        servos = self._connected()
        fresh = self._read(self._ids)
        problems = list(self._link_problems(fresh, time.monotonic()))
        self._readings |= fresh
        # A motion has no time to spare for this, and shows a limp joint by itself.
        if now >= self._next_check and self._motion is None:
            self._next_check = now + _TORQUE_CHECK_PERIOD
            torque = servos.torque(self._ids)
            if self._engaged and (limp := [servo for servo, on in torque.items() if not on]):
                torque |= servos.torque(limp)
                problems += [
                    f"{w} has gone limp" for w in self._wires if not torque.get(w.id, True)
                ]
            if len(torque) == len(self._ids):
                self.holding = any(torque.values())
        self._check_health(fresh)
        if problems:
            raise Fault("; ".join(problems))
        if len(fresh) < len(self._ids):
            return None
        return Joints(
            np.array([wire.angle(fresh[wire.id].position) for wire in self._wires]),
            np.array([fresh[wire.id].velocity / wire.ticks_per_radian for wire in self._wires]),
        )

    def _link_problems(self, fresh: dict[int, Reading], now: float) -> Iterator[str]:
        for wire in self._wires:
            last, missed = self._heard.get(wire.id, (now, 0))
            if wire.id not in fresh:
                self._heard[wire.id] = last, missed + 1
                if now - last > _SILENCE and missed + 1 >= _SILENT_CYCLES:
                    yield f"{wire} does not answer: check its cable and its power"
                continue
            self._heard[wire.id] = now, 0
            before, after = self._readings.get(wire.id, fresh[wire.id]), fresh[wire.id]
            if self._engaged and abs(after.position - before.position) > 0.75 * TICKS:
                yield (
                    f"{wire} jumped from {before.position} to {after.position}: its encoder wraps "
                    "within its travel. Centre and calibrate it again"
                )

    def _check_health(self, readings: dict[int, Reading]) -> None:
        for wire in self._wires:
            if (reading := readings.get(wire.id)) is None:
                continue
            if reading.problem:
                raise Fault(f"{wire} reports {reading.problem}")
            if reading.temperature > self._rig.hardware.max_temperature:
                raise Fault(f"{wire} is overheating at {reading.temperature} °C: let it cool")
            if not 0 <= reading.position < TICKS:
                raise Fault(
                    f"{wire} reports the position {reading.position}, outside one turn: switch it "
                    "off and on, and calibrate it again"
                )


def _checked_setup(servos: Servos, wire: Wire) -> Setup:
    try:
        model = servos.model_of(wire.id)
    except PortLost:
        raise
    except Fault as error:
        raise Fault(
            f"{error}. Check its power and its id, and whether the baud rate is wrong: "
            "`simreal doctor` searches for it"
        ) from error
    if model != servos.model[0]:
        raise Fault(f"{wire} is model {model}, not {servos.model[0]} ({servos.model[1]})")
    setup = servos.set_up(wire.id)
    if wire.expected and setup != wire.expected:
        raise Fault(
            f"{wire} holds {setup}, but the LeRobot calibration has {wire.expected}: it is another "
            "arm's, or LeRobot has not written it to this one"
        )
    return setup
