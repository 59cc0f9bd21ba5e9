"""The emulated bench: servos behind a port, the arm that they move, and the box that it strikes."""

import json
import math
import time
from collections.abc import Callable
from pathlib import Path
from pkgutil import resolve_name

import numpy as np

from simreal_ros.arrays import Floats
from simreal_ros.config import documents
from simreal_ros.config.protocols import PROTOCOLS
from simreal_ros.config.rig import Rig
from simreal_ros.errors import InputError
from simreal_ros.hardware import wiring
from simreal_ros.sim.builtin import batch, floor
from simreal_ros.sim.emulator.device import RADIANS_PER_TICK, Device
from simreal_ros.sim.emulator.motor import Motor
from simreal_ros.sim.emulator.port import EmulatedPort
from simreal_ros.sim.world import World

_STEP = 0.001
_LONGEST_CATCH_UP = 2.0


def device_kind(rig: Rig) -> type[Device]:
    """Raises unless the rig's servos can be emulated."""
    wiring.family(rig)
    protocol = PROTOCOLS[rig.hardware.protocol]
    if not protocol.emulator:
        raise InputError(f"there is no emulator of {protocol.name} servos")
    kind: type[Device] = resolve_name(protocol.emulator)
    return kind


def prepare(rig: Rig, folder: Path) -> list[str]:
    """The overrides that point a driver at a bench in ``folder``, and never at a real arm."""
    files = {"port": folder / "port"}
    if rig.hardware.lerobot:
        files["lerobot"] = folder / "arm.json"
        _write_lerobot_calibration(rig, files["lerobot"])
    return [documents.setting(f"hardware.{key}", str(path)) for key, path in files.items()]


def _write_lerobot_calibration(rig: Rig, path: Path) -> None:
    """A calibration such as LeRobot would make of this arm: its ranges a little off centre."""
    entries = {}
    for index, joint in enumerate(rig.chain.joints):
        half = round((joint.upper - joint.lower) / 2 / RADIANS_PER_TICK)
        middle = 2048 + 23 * (index - 2)
        entries[joint.name] = {
            "id": index + 1,
            "drive_mode": 0,
            "homing_offset": 311 * (2 - index),
            "range_min": middle - half,
            "range_max": middle + half,
        }
    path.write_text(json.dumps(entries, indent=4), encoding="utf-8")


class EmulatedBench:
    """Runs in real time, and catches up whenever it is looked at. Hold ``port.lock`` to change it.

    The arm starts limp. ``on_step`` is called after each catch-up.
    """

    def __init__(self, rig: Rig, world: World, seed: int = 0) -> None:
        self._rig, self._world, self._rng = rig, world, np.random.default_rng(seed)
        rest = np.array([world.rest.get(name, 0.0) for name in rig.chain.names])
        self._wires = wiring.load(rig)
        self.devices = [
            self._device(wire, angle) for wire, angle in zip(self._wires, rest, strict=True)
        ]
        self.time = time.monotonic()
        self.tip_speed = 0.0
        self.on_step: Callable[[], None] = lambda: None
        self._tip = rig.chain.position(rest)
        self.place_box(0.0)
        self.port = EmulatedPort(
            Path(rig.hardware.port), rig.hardware.baud, self.devices, self.advance
        )

    def place_box(self, x: float) -> None:
        self._friction = float(batch.draw_friction(self._world, self._rng))
        self._launch = (self.time, x, 0.0)  # when, where and how fast the box last left the tip

    def box_x(self, when: float) -> float:
        since, start, speed = self._launch
        return start + float(
            floor.travelled(self._world, when - since, speed, self._friction, start)
        )

    def angles(self) -> list[float]:
        """The true joint positions."""
        pairs = zip(self._wires, self.devices, strict=True)
        return [wire.angle(servo.motor.link / RADIANS_PER_TICK) for wire, servo in pairs]

    def advance(self) -> None:
        with self.port.lock:
            now = time.monotonic()
            self.time = max(self.time, now - _LONGEST_CATCH_UP)
            count = math.floor((now - self.time) / _STEP)
            if not count:
                return
            motors, path = [servo.motor for servo in self.devices], []
            for servo in self.devices:
                servo.quiet_for(now - self.port.last_request)
            moving = any(m.powered and abs(m.goal - m.angle) > 1e-5 for m in motors)
            for _ in range(count if moving else 1):
                for motor in motors:
                    motor.step(_STEP)
                path.append(self.angles())
            self.tip_speed = 0.0
            if moving:
                self._sweep(self._rig.chain.position(path))
            self.time += count * _STEP
            self.on_step()

    def _sweep(self, tips: Floats) -> None:
        """Where the tip runs into the box's rear face, the box takes on its speed."""
        length, width, height = self._rig.box.size
        for index, tip in enumerate(tips, 1):
            (x, y, z), before, self._tip = tip.tolist(), self._tip[0], tip
            self.tip_speed = (x - before) / _STEP
            if self.tip_speed > 0 and abs(y) <= width / 2 and 0 <= z <= height:
                when = self.time + index * _STEP
                if 0 <= x - (self.box_x(when) - length / 2) <= 2 * (x - before):
                    speed = float(batch.launch_speed(self._world, self.tip_speed))
                    self._launch = (when, x + length / 2, speed)

    def _device(self, wire: wiring.Wire, angle: float) -> Device:
        kind = device_kind(self._rig)
        shaft = wire.ticks(angle) * RADIANS_PER_TICK
        servo = kind(
            wire.id,
            Motor(shaft, kind.TOP_SPEED, self._world.servo_lag or 0.05, self._world.backlash),
        )
        if wire.expected:
            servo.calibrate(*wire.expected)
        return servo
