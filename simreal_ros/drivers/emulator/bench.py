"""Emulated servos behind a port, and the simulated arm that they move."""

import json
import math
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from pkgutil import resolve_name

import numpy as np

from simreal_ros.common import documents
from simreal_ros.common.arrays import Floats
from simreal_ros.common.errors import InputError
from simreal_ros.drivers.emulator.physics import PROFILE_STEPS, STEP, ArmPhysics
from simreal_ros.drivers.emulator.port import EmulatedPort
from simreal_ros.drivers.emulator.servo import RADIANS_PER_TICK, Device, Motor
from simreal_ros.drivers.servo import mapping
from simreal_ros.robot.config import RobotConfig
from simreal_ros.robot.servo_protocols import PROTOCOLS

_LONGEST_CATCH_UP = _LONGEST_FALL = 2.0  # s
_WARMING_PERIOD = 0.05  # s
_OUTLIVE_DRIVER_BY = 40.0  # s at most, for it to park in


def device_kind(robot: RobotConfig) -> type[Device]:
    """The class that emulates the robot's servos. Raises ``InputError`` if there is none."""
    mapping.servo_family(robot)
    protocol = PROTOCOLS[robot.hardware.protocol]
    if not protocol.emulator:
        raise InputError(f"there is no emulator of {protocol.name} servos")
    kind: type[Device] = resolve_name(protocol.emulator)
    return kind


def prepare(robot: RobotConfig, folder: Path) -> list[str]:
    """The overrides that point a driver at a bench in ``folder``, and never at a real arm.

    If the robot names a LeRobot calibration, one for the emulated arm is written there.
    """
    files = {"port": folder / "port"}
    if robot.hardware.lerobot:
        files["lerobot"] = folder / "arm.json"
        _write_lerobot_calibration(robot, files["lerobot"])
    return [documents.setting(f"hardware.{key}", str(path)) for key, path in files.items()]


def _write_lerobot_calibration(robot: RobotConfig, path: Path) -> None:
    """A calibration such as LeRobot would make of this arm: its ranges a little off centre."""
    entries = {}
    for index, joint in enumerate(robot.as_encoded.chain.joints):
        half = round((joint.upper - joint.lower) / 2 / RADIANS_PER_TICK)
        middle = 2048 + 23 * (index - 2)
        whole_turn = joint.name in robot.hardware.uncalibrated
        entries[joint.name] = {
            "id": index + 1,
            "drive_mode": 0,
            "homing_offset": 311 * (2 - index),
            "range_min": 0 if whole_turn else middle - half,
            "range_max": 4095 if whole_turn else middle + half,
        }
    path.write_text(json.dumps(entries, indent=4), encoding="utf-8")


class ServoBench:
    """A physics simulation behind emulated servos, which catches up with ``clock`` when looked at.

    Hold ``port.lock`` to change it. ``on_step`` is called every few milliseconds of its time.

    Args:
        robot: Its ``hardware`` names the port that is made, and the servos.
        physics: The arm.
        zeros: Each joint's true angle where its encoder reads zero.
        volts: The servos' supply.
        rest: The pose from which the arm has fallen limp.
        clock: Gives the time in seconds.
    """

    def __init__(
        self,
        robot: RobotConfig,
        physics: ArmPhysics,
        zeros: Floats,
        volts: float,
        rest: Mapping[str, float],
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self._robot, self.physics, self._volts, self._clock = robot, physics, volts, clock
        mappings = zip(mapping.load_mappings(robot.as_encoded), zeros, strict=True)
        self.devices = [
            self._device(index, mapped, zero) for index, (mapped, zero) in enumerate(mappings)
        ]
        self._let_arm_fall(rest)
        self.on_step: Callable[[], None] = lambda: None
        self.time = self._warmed = clock()
        self.port = EmulatedPort(Path(robot.hardware.port), robot.hardware.baud, self.devices)
        self.port.catch_up = self.advance

    def outlive_driver(self) -> None:
        """Waits until the driver has parked the arm and let go of the port, and then unplugs it."""
        deadline = time.monotonic() + _OUTLIVE_DRIVER_BY
        while self.port.in_use and time.monotonic() < deadline:
            time.sleep(0.05)
        self.port.unplug()

    def advance(self) -> float:
        """Catch up with the clock, and return its time."""
        with self.port.lock:
            now = self._clock()
            self.time = max(self.time, now - _LONGEST_CATCH_UP)
            while steps := min(math.floor((now - self.time) / STEP + 1e-6), PROFILE_STEPS):
                self.physics.advance(steps)
                self.time += steps * STEP
                self._stepped()
                for servo in self.devices:
                    servo.quiet_for(self.time - self.port.last_request)
                if self.time - self._warmed > _WARMING_PERIOD:
                    self._warm_servos()
                self.on_step()
            return now

    def _stepped(self) -> None:
        """For a subclass to note what else has moved."""

    def _warm_servos(self) -> None:
        seconds, self._warmed = self.time - self._warmed, self.time
        for servo, watts in zip(self.devices, self.physics.winding_losses.tolist(), strict=True):
            servo.warm(watts, seconds)

    def _let_arm_fall(self, rest: Mapping[str, float]) -> None:
        physics = self.physics
        goals = physics.goal.copy()  # as the servos' registers have them
        names = self._robot.chain.names
        lower, upper = np.transpose([physics.model.joint(name).range for name in names])
        # Whoever lays it down keeps each joint on the side of its encoder's wrap that is in use.
        chain = self._robot.chain
        angles = np.clip([rest.get(name, 0.0) for name in names], chain.lower, chain.upper)
        physics.put_arm(np.where(lower < upper, np.clip(angles, lower, upper), angles))
        physics.goal[:] = goals
        physics.powered[:] = False
        for _ in range(round(_LONGEST_FALL / STEP / PROFILE_STEPS)):
            physics.advance()
            if not physics.arm_moving:
                break

    def _device(self, index: int, mapped: mapping.ServoMapping, zero: float) -> Device:
        origin = (mapped.zero - zero * mapped.ticks_per_radian) * RADIANS_PER_TICK
        sign = math.copysign(1, mapped.ticks_per_radian)
        motor = Motor(self.physics, index, origin, sign, self._volts)
        servo = device_kind(self._robot)(mapped.id, motor)
        if mapped.expected:
            servo.calibrate(*mapped.expected)
        if mapped.expected and mapped.joint not in self._robot.hardware.uncalibrated:
            # The range was recorded from stop to stop, wherever the URDF has those.
            self.physics.put_stops(
                index, *(mapped.angle(end) + zero for end in mapped.expected[:2])
            )
        return servo
