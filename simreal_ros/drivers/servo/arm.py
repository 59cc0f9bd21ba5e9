"""An arm of bus servos: takes hold, streams goals that allow for its sag, holds, and lets go."""

import time
from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from simreal_ros.common.arrays import Floats
from simreal_ros.common.documents import Document
from simreal_ros.common.errors import InputError
from simreal_ros.drivers import motions
from simreal_ros.drivers.arm import Fault, JointReading
from simreal_ros.drivers.servo import streaming
from simreal_ros.drivers.servo.bus import PortLost
from simreal_ros.drivers.servo.link import ServoLink
from simreal_ros.drivers.servo.mapping import ServoMapping
from simreal_ros.drivers.servo.servos import TICKS, Reading
from simreal_ros.drivers.servo.streaming import GravityCompensation, SetPoints
from simreal_ros.robot.config import RobotConfig
from simreal_ros.robot.trajectory import Trajectory

_TORQUE_CHECK_PERIOD = _REOPEN_PERIOD = 0.25
_REST_MARGIN = 20  # ticks: an arm may lie against a stop, just outside its servo's range
_STICTION = 0.02  # rad from its goal at which a joint may come to rest, besides its sag
_SETTLED_FOR, _SETTLED_WITHIN = 2.0, 4  # s and ticks: an arm that is lowered has come to lie

_SAMPLES, _PERIOD = 15, 0.02  # readings of a limp arm that are averaged, and s between them
_MOST_WANDER = 0.001  # m of the tip, about its mean position


class _Stillness(NamedTuple):
    """Where each servo has been, in ticks, for so many polls."""

    positions: dict[int, int]
    polls: int


class ServoArm:
    """The ``Arm`` protocol on a bus of position servos.

    A goal may switch a servo's torque on. So only ``engage`` sends one to a limp servo, and every
    other goal follows at once on a reading that has not shown its servo limp.
    """

    longest_gap = streaming.LOOKAHEAD
    lets_go = True
    interlock = ""

    def __init__(self, robot: RobotConfig) -> None:
        self.holding = False
        self.voltage = 0.0  # the lowest that a servo reported on connecting
        self._robot, self._link = robot, ServoLink(robot)
        self._motors, self._ids = self._link.motors, self._link.ids
        unknown = np.full(len(self._ids), np.inf)  # until the servos have been asked
        self._sag = GravityCompensation(robot, unknown)
        self._playing: tuple[Trajectory, float] | None = None  # goals, and when they began
        self._goals: dict[int, int] = {}  # the last that each servo was sent
        self._set_points: SetPoints | None = None
        self._engaged = False
        self._unheld: set[int] = set()  # servos that have yet to be told to stop
        self._lowering: _Stillness | None = None
        self._next_check = self._next_open = 0.0

    @property
    def stopping(self) -> bool:
        return bool(self._unheld)

    @property
    def answers(self) -> bool:
        return self._link.answers

    @property
    def sunk_to(self) -> Floats | None:
        if not self._lowering or self._lowering.polls < _SETTLED_FOR * self._robot.hardware.rate:
            return None
        return self._angles(self._link.readings)

    @property
    def cut_out(self) -> float:
        return self._link.cut_out

    @property
    def temperatures(self) -> Mapping[str, float]:
        return self._link.temperatures

    def set_points(self, now: float) -> Floats | None:
        """The angles that the servos' position loops follow, while a motion plays."""
        return self._set_points.at(now) if self._playing and self._set_points else None

    def connect(self) -> None:
        link = self._link
        link.open()
        self._hold_pending()
        link.forget_readings()
        self._engaged = False
        readings = link.read_all()
        self.voltage = min(reading.voltage for reading in readings.values())
        self._sag.stiffness = np.array([self._stiffness(m, readings[m.id]) for m in self._motors])

    def poll(self, now: float) -> JointReading | None:
        try:
            if not self._link.is_open:
                if now < self._next_open:
                    return None
                self._next_open = now + _REOPEN_PERIOD
                self._link.open()
            self._hold_pending()
            fresh, problems = self._link.poll(driven=self._engaged)
            problems += self._check_torque(fresh, now)
            self._sink(fresh)
            self._link.check_health(fresh)
            if problems:
                raise Fault("; ".join(problems))
            self._stream(fresh, now)
            return self._joints(fresh)
        except PortLost:
            self._link.drop()
            raise

    def engage(self) -> bool:
        servos, readings = self._link.servos, self._link.read_all()
        self.check_supply()
        for motor in self._motors:
            position, setup = readings[motor.id].position, self._link.setups[motor.id]
            if not setup.lowest - _REST_MARGIN <= position <= setup.highest + _REST_MARGIN:
                raise Fault(
                    f"{motor} stands at {position}, outside its range of {setup.lowest} to "
                    f"{setup.highest}, and would jump: move it back by hand"
                )
        holding = [servo for servo in self._ids if servos.is_holding(servo)]
        self._goals = {servo: servos.goal_of(servo) for servo in holding}
        staying = self._goals_to_stay(readings)
        self._engaged, self.holding, self._lowering = True, True, None
        for motor in self._motors:
            servos.accept_goals(motor.id)
            # A limp joint carries no load yet, and takes it up as the first move begins.
            goal = staying[motor.id] if motor.id in holding else readings[motor.id].position
            for _ in range(3):  # nothing acknowledges a goal, so it is read back
                self._write({motor: (goal, streaming.CREEP)})
                if servos.goal_of(motor.id) == self._goals[motor.id]:
                    break
            else:
                raise Fault(f"{motor} does not take its goal")
            servos.set_torque(motor.id, True)
        return not holding

    def check_supply(self) -> None:
        """Raises Fault if the voltage that was read on connecting is too low for the task."""
        if shortfall := self._robot.supply_shortfall(self.voltage):
            raise Fault(shortfall)

    def check(self, motion: Trajectory) -> None:
        positions = motion.sample(motion.dense_times())[0]
        for motor, angles in zip(self._motors, positions.T, strict=True):
            setup = self._link.setups[motor.id]
            for angle in (angles.min(), angles.max()):
                if not setup.lowest <= motor.ticks(angle) <= setup.highest:
                    raise InputError(
                        f"the trajectory takes {motor} to {motor.ticks(angle)}, outside its stored "
                        f"range of {setup.lowest} to {setup.highest}"
                    )

    def follow(self, motion: Trajectory, now: float, sets_down: bool = False) -> None:
        goals = self._sag.begin(motion)
        first = np.array([motor.angle(self._goals[motor.id]) for motor in self._motors])
        last = goals.positions[-1]
        if sets_down:  # the table takes the weight, so that letting go drops nothing
            last = motion.positions[-1]
            self._sag.forget()
        self._playing = streaming.blended(goals, first, last), now
        self._set_points = SetPoints(first, now)
        with suppress(Fault):  # `poll` meets the same fault, and reports it
            for servo in self._ids:
                self._link.servos.accept_goals(servo)

    def lower(self) -> None:
        self._playing, self._lowering = None, self._lowering or _Stillness({}, 0)
        self._unheld.clear()

    def hold(self) -> None:
        if self._playing:
            self._sag.forget()
        moves = self._engaged or self._lowering
        self._playing = self._lowering = None
        if moves:
            self._unheld = set(self._ids)
            with suppress(Fault):  # `poll` tries again
                self._hold_pending()

    def release(self) -> None:
        servos, failed = self._link.servos, []
        self._playing, self._lowering, self._engaged = None, None, False
        self._unheld.clear()
        for motor in self._motors:
            try:
                servos.set_torque(motor.id, False)
            except Fault:
                failed.append(str(motor))
        self.holding = bool(failed)
        if failed:
            raise Fault(f"{', '.join(failed)} could not be released, and may still be holding")

    def figures(self) -> Document:
        return self._link.figures()

    def close(self) -> None:
        self._link.close()

    def _stiffness(self, motor: ServoMapping, reading: Reading) -> float:
        gain = self._link.gains[motor.id]
        if not (stiffness := self._link.family.stiffness(gain, reading.voltage)):
            raise Fault(
                f"{motor} has a P gain of {gain} at {reading.voltage:.1f} V, and could not hold "
                f"the arm: the usual gain is {self._link.family.usual_gain}"
            )
        return stiffness

    def _write(self, goals: dict[ServoMapping, tuple[int, float]]) -> None:
        """Takes each goal in ticks, and its speed in rad/s."""
        sent = {}
        for motor, (ticks, speed) in goals.items():
            setup = self._link.setups[motor.id]
            self._goals[motor.id] = min(max(ticks, setup.lowest), setup.highest)
            sent[motor.id] = self._goals[motor.id], speed * abs(motor.ticks_per_radian)
        self._link.servos.write_goals(sent)

    def _stream(self, fresh: dict[int, Reading], now: float) -> None:
        if self._playing is None:
            return
        motion, started = self._playing
        angles, speeds = streaming.goals(self._robot, motion, now - started)
        each = zip(self._motors, angles.tolist(), speeds.tolist(), strict=True)
        self._write({m: (m.ticks(angle), speed) for m, angle, speed in each if m.id in fresh})
        if points := self._set_points:
            points.at(now)
            points.goals = np.array([m.angle(self._goals[m.id]) for m in self._motors])
            points.speeds = np.where([m.id in fresh for m in self._motors], speeds, points.speeds)
        if now - started > motion.duration + motions.settling_time(self._robot):
            self._playing = None

    def _sink(self, fresh: dict[int, Reading]) -> None:
        """Each goal creeps after its joint. So the servos only ever brake, and gravity moves it."""
        if self._lowering is None or not fresh:
            return
        ticks = {servo: reading.position for servo, reading in _powered(fresh).items()}
        self._write({m: (ticks[m.id], streaming.CREEP) for m in self._motors if m.id in ticks})
        before, polls = self._lowering
        moved = any(abs(ticks[s] - before.get(s, -TICKS)) > _SETTLED_WITHIN for s in ticks)
        self._lowering = _Stillness(before | ticks, 0) if moved else _Stillness(before, polls + 1)

    def _goals_to_stay(self, readings: dict[int, Reading]) -> dict[int, int]:
        """The goals that keep these servos where they are, against gravity.

        One that already does so is kept, or each hold would let the arm down a little more.
        """
        angles = self._angles(self._link.readings | readings)
        sags, goals = self._sag.at(angles), {}
        for motor, angle, sag in zip(self._motors, angles, sags, strict=True):
            if reading := readings.get(motor.id):
                goals[motor.id] = motor.ticks(angle + sag)
                last = self._goals.get(motor.id, goals[motor.id])
                if reading.at_rest and abs(motor.angle(last) - angle - sag) <= _STICTION + abs(sag):
                    goals[motor.id] = last
        return goals

    def _hold_pending(self) -> None:
        """A servo that cannot be read is not guessed at: its last goal is never far off."""
        if not self._unheld:
            return
        servos, readings = self._link.servos, self._link.read(sorted(self._unheld))
        self._unheld -= {servo for servo, reading in readings.items() if reading.holding is False}
        goals = self._goals_to_stay(_powered(readings))
        each = zip(self._motors, self._robot.chain.max_velocity.tolist(), strict=True)
        self._write({motor: (goals[motor.id], top / 4) for motor, top in each if motor.id in goals})
        for servo in goals:
            # A goal may be lost on the way, or refused by a tripped watchdog.
            if servos.goal_of(servo) != self._goals[servo]:
                servos.accept_goals(servo)
            else:
                self._unheld.remove(servo)

    def _angles(self, readings: dict[int, Reading]) -> Floats:
        """A joint that has never been read counts as at zero."""
        each = (m.angle(readings[m.id].position) if m.id in readings else 0.0 for m in self._motors)
        return np.fromiter(each, float)

    def _joints(self, fresh: dict[int, Reading]) -> JointReading | None:
        if len(fresh) < len(self._ids):
            return None
        angles = self._angles(fresh)
        if self._playing:
            self._sag.see(angles)
        speeds = [fresh[motor.id].velocity / motor.ticks_per_radian for motor in self._motors]
        return JointReading(angles, np.array(speeds))

    def _check_torque(self, fresh: dict[int, Reading], now: float) -> list[str]:
        servos = self._link.servos
        torque = {servo: one.holding for servo, one in fresh.items() if one.holding is not None}
        # A motion has no time to spare for asking, and shows a limp joint by itself.
        if fresh and not torque and now >= self._next_check and self._playing is None:
            self._next_check = now + _TORQUE_CHECK_PERIOD
            torque = servos.torque(self._ids)
            if self._engaged and (limp := [servo for servo, on in torque.items() if not on]):
                torque |= servos.torque(limp)
        if len(torque) == len(self._ids):
            self.holding = any(torque.values())
        for servo, reading in fresh.items():
            # One that has cut its own output would spring back to its goal, once it had cooled.
            if reading.problem and reading.holding is False:
                servos.set_torque(servo, False)
        gone = [motor for motor in self._motors if self._engaged and not torque.get(motor.id, True)]
        return [f"{motor} has gone limp" for motor in gone]


def _powered(readings: dict[int, Reading]) -> dict[int, Reading]:
    """Those of servos that may be sent their own position as a goal."""
    return {
        servo: reading
        for servo, reading in readings.items()
        if reading.holding is not False and 0 <= reading.position < TICKS
    }


class LimpArm:
    """Reads the encoders of an arm that a person moves. It sends no goal and switches no torque.

    Angles are the encoders' own, whatever ``hardware.zeros`` are.
    """

    def __init__(self, robot: RobotConfig) -> None:
        self._chain = robot.chain
        self._arm = ServoArm(robot.as_encoded)

    def connect(self) -> None:
        """Finds the servos. Raises Fault unless they are sound, and limp."""
        self._arm.connect()
        self.steady_angles()

    def steady_angles(self) -> Floats | None:
        """The mean joint angles over a third of a second, or None if the arm moved in it."""
        samples: list[Floats] = []
        while len(samples) < _SAMPLES:  # `poll` raises for a servo that stays silent
            if joints := self._arm.poll(time.monotonic()):
                samples.append(joints.positions)
            if self._arm.holding:
                raise Fault(
                    "the arm is holding its position, and must be limp. Support it, and switch its "
                    "power off and on"
                )
            time.sleep(_PERIOD)
        tips = self._chain.position(samples)
        wander = np.sqrt(np.var(tips, axis=0).sum())
        return (
            np.asarray(np.unwrap(samples, axis=0).mean(axis=0)) if wander <= _MOST_WANDER else None
        )

    def close(self) -> None:
        """Disconnects."""
        self._arm.close()
