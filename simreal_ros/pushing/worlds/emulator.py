"""The emulated bench: servos behind a port, the arm that they move, and the box that it strikes.

Faults can be injected into it, to rehearse what goes wrong on a real one.
"""

import json
import math
import time
from collections import deque
from collections.abc import Callable
from pathlib import Path
from pkgutil import resolve_name

import numpy as np

from simreal_ros.common import documents
from simreal_ros.common.arrays import Floats
from simreal_ros.common.errors import InputError
from simreal_ros.drivers.emulator.port import EmulatedPort
from simreal_ros.drivers.emulator.servo import RADIANS_PER_TICK, Device, Motor
from simreal_ros.drivers.servo import mapping
from simreal_ros.pushing.rig import Rig
from simreal_ros.pushing.task import PlanarPose
from simreal_ros.pushing.worlds import batch, workbench
from simreal_ros.pushing.worlds.mujoco.physics import PROFILE_STEPS, STEP, Physics
from simreal_ros.pushing.worlds.world import World
from simreal_ros.robot.servo_protocols import PROTOCOLS

_LONGEST_CATCH_UP = _LONGEST_FALL = 2.0  # s
_OUT_OF_REACH = PlanarPose(100.0)
_WARMING_PERIOD = 0.05  # s
_BOX_HISTORY = 100  # poses, which outlast any exposure

# The faults that can be injected, by when each strikes.
_IN_THE_SWING = ("unplug", "silent", "overload", "overheat", "block", "power_cut")
_IN_THE_SLIDE = ("freeze", "hide", "lift", "fall")
_IN_A_PUSH = ("hand",)
_AT_ONCE = ("warm", "mend")

_SWINGING = 0.3  # m/s at the tip
_PUSHED_FOR = 0.3  # s that the box has been moving slowly
_SHOVE = 0.08  # m to the side
_WARM, _OVERHEATED = 58, 85  # °C
_SLID = 0.03  # m
_LIFT_SPEED, _LIFT_HEIGHT = 1.0, 0.15  # m/s and m


def device_kind(rig: Rig) -> type[Device]:
    """The class that emulates the rig's servos. Raises ``InputError`` if there is none."""
    mapping.servo_family(rig)
    protocol = PROTOCOLS[rig.hardware.protocol]
    if not protocol.emulator:
        raise InputError(f"there is no emulator of {protocol.name} servos")
    kind: type[Device] = resolve_name(protocol.emulator)
    return kind


def prepare(rig: Rig, folder: Path) -> list[str]:
    """The overrides that point a driver at a bench in ``folder``, and never at a real arm.

    If the rig names a LeRobot calibration, one for the emulated arm is written there.
    """
    files = {"port": folder / "port"}
    if rig.hardware.lerobot:
        files["lerobot"] = folder / "arm.json"
        _write_lerobot_calibration(rig, files["lerobot"])
    return [documents.setting(f"hardware.{key}", str(path)) for key, path in files.items()]


def _write_lerobot_calibration(rig: Rig, path: Path) -> None:
    """A calibration such as LeRobot would make of this arm: its ranges a little off centre."""
    entries = {}
    for index, joint in enumerate(rig.as_encoded.chain.joints):
        half = round((joint.upper - joint.lower) / 2 / RADIANS_PER_TICK)
        middle = 2048 + 23 * (index - 2)
        whole_turn = joint.name in rig.hardware.uncalibrated
        entries[joint.name] = {
            "id": index + 1,
            "drive_mode": 0,
            "homing_offset": 311 * (2 - index),
            "range_min": 0 if whole_turn else middle - half,
            "range_max": 4095 if whole_turn else middle + half,
        }
    path.write_text(json.dumps(entries, indent=4), encoding="utf-8")


class EmulatedBench:
    """A physics simulation behind emulated servos, which catches up with ``clock`` when looked at.

    Hold ``port.lock`` to change it. The arm starts limp, as it has fallen from ``world.rest``.
    ``on_step`` is called every few milliseconds of its time.
    """

    def __init__(
        self, rig: Rig, world: World, seed: int = 0, clock: Callable[[], float] = time.monotonic
    ) -> None:
        self._rig, self._world, self._clock = rig, world, clock
        self._rng = np.random.default_rng(seed)
        self.physics = Physics(rig, world)
        mappings = zip(
            mapping.load_mappings(rig.as_encoded), workbench.joint_zeros(rig, world), strict=True
        )
        self.devices = [
            self._device(index, mapped, zero) for index, (mapped, zero) in enumerate(mappings)
        ]
        self._let_arm_fall()
        self.on_step: Callable[[], None] = lambda: None
        self._box_history: deque[tuple[float, ...]] = deque(maxlen=_BOX_HISTORY)
        self.time = self._warmed = clock()
        self.place_box()
        self.port = EmulatedPort(Path(rig.hardware.port), rig.hardware.baud, self.devices)
        self.port.catch_up = self.advance

    def place_box(self, pose: PlanarPose | None = None) -> None:
        """Put the box at a pose, or else on its mark as well as a hand does."""
        rig, world = self._rig, self._world
        self.physics.friction = float(batch.draw_friction(world, self._rng))
        self.physics.put_box(pose or workbench.draw_placement(rig, world, self._rng))
        self._box_history.clear()
        self._box_history.append((self.time, *self.physics.box))

    def place_box_clear_of_the_arm(self) -> None:
        """Put the box on its mark or, if the arm has halted there, further down the lane."""
        side, tip = max(self._rig.box.size[:2]), self._rig.chain.position(self.physics.angles)
        in_the_way = math.hypot(*tip[:2]) < 1.25 * side
        self.place_box(PlanarPose(max(tip[0], 0) + 2 * side) if in_the_way else None)

    def remove_box(self) -> None:
        """Take the box out of reach and out of sight."""
        self.place_box(_OUT_OF_REACH)

    def box_at(self, times: Floats) -> list[list[float]]:
        """The box's x, y and yaw at moments of the recent past."""
        known, x, y, yaw = np.array(self._box_history).T
        columns = [np.interp(times, known, values) for values in (x, y, np.unwrap(yaw))]
        return list(np.transpose(columns).tolist())

    def box_speed(self) -> float:
        """The box's speed in m/s."""
        if len(self._box_history) < 2 or not self.physics.box_moving:
            return 0.0
        (then, *before, _), (now, *here, _) = self._box_history[-2], self._box_history[-1]
        return math.dist(before, here) / (now - then)

    def tip_speed(self) -> float:
        """The tip's velocity down the lane, in m/s."""
        return float(self._rig.chain.jacobian(self.physics.angles)[0] @ self.physics.velocities)

    def advance(self) -> float:
        """Catch up with the clock, and return its time."""
        with self.port.lock:
            now = self._clock()
            self.time = max(self.time, now - _LONGEST_CATCH_UP)
            while steps := min(math.floor((now - self.time) / STEP + 1e-6), PROFILE_STEPS):
                self.physics.advance(steps)
                self.time += steps * STEP
                self._box_history.append((self.time, *self.physics.box))
                for servo in self.devices:
                    servo.quiet_for(self.time - self.port.last_request)
                if self.time - self._warmed > _WARMING_PERIOD:
                    self._warm_servos()
                self.on_step()
            return now

    def _warm_servos(self) -> None:
        seconds, self._warmed = self.time - self._warmed, self.time
        for servo, watts in zip(self.devices, self.physics.winding_losses.tolist(), strict=True):
            servo.warm(watts, seconds)

    def _let_arm_fall(self) -> None:
        physics, rest = self.physics, self._world.rest
        goals = physics.goal.copy()  # as the servos' registers have them
        physics.put_box(_OUT_OF_REACH)
        names = self._rig.chain.names
        lower, upper = np.transpose([physics.model.joint(name).range for name in names])
        # Whoever lays it down keeps each joint on the side of its encoder's wrap that is in use.
        chain = self._rig.chain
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
        motor = Motor(self.physics, index, origin, sign, self._world.supply)
        servo = device_kind(self._rig)(mapped.id, motor)
        servo.temperature = servo.idle_temperature = self._world.idle_temperature
        if mapped.expected:
            servo.calibrate(*mapped.expected)
        if mapped.expected and mapped.joint not in self._rig.hardware.uncalibrated:
            # The range was recorded from stop to stop, wherever the URDF has those.
            self.physics.put_stops(
                index, *(mapped.angle(end) + zero for end in mapped.expected[:2])
            )
        return servo


class FaultInjector:
    """Makes one thing go wrong on an emulated bench, in the next swing, slide or slow push.

    ``armed`` names the fault that waits for its moment, and ``active`` the one that has happened,
    from which the camera's images and the box's height follow.
    """

    def __init__(self, bench: EmulatedBench) -> None:
        self._bench = bench
        self.armed = self.active = ""
        self._since = self._slow_since = 0.0
        bench.on_step = self._on_step

    def arm(self, name: str) -> None:
        """Let the fault ``name`` happen at its next moment. ``mend`` puts all right at once."""
        *known, last = *_IN_THE_SWING, *_IN_THE_SLIDE, *_IN_A_PUSH, *_AT_ONCE
        if name not in (*known, last):
            raise InputError(f"there is no mishap '{name}': use {', '.join(known)}, or {last}")
        self.armed, servo = name, self._bench.devices[0]
        if name == "warm":
            self.armed, self.active, servo.temperature = "", name, _WARM
        elif name == "mend":
            self.armed = self.active = ""
            servo.temperature, servo.motor.blocked = servo.idle_temperature, False
            for each in self._bench.devices:
                each.silent = False
            if servo.width == 1:  # Feetech's flags clear by themselves; Dynamixel's need a reboot
                servo.error = 0
            self._bench.port.plug()

    def box_height(self, when: float) -> float | None:
        """How far the box is above the table, or None if its marker cannot be seen."""
        if self.active == "lift":
            return min(_LIFT_SPEED * (when - self._since), _LIFT_HEIGHT)
        return None if self.active in ("hide", "fall") else 0.0

    def _on_step(self) -> None:
        bench, name = self._bench, self.armed
        physics = bench.physics
        in_swing = name in _IN_THE_SWING and bench.tip_speed() > _SWINGING
        in_slide = name in _IN_THE_SLIDE and physics.box_moving and physics.box.x > _SLID
        if not (name in _IN_A_PUSH and 0 < bench.box_speed() < _SWINGING):
            self._slow_since = bench.time
        if not (in_swing or in_slide or bench.time - self._slow_since > _PUSHED_FOR):
            return
        self.armed, self.active, self._since = "", name, bench.time
        servo = bench.devices[0]
        servo.silent, servo.motor.blocked = name == "silent", name == "block"
        if name == "unplug":
            bench.port.unplug()
        elif name == "overload":
            servo.trip(32)
        elif name == "overheat":
            servo.temperature = _OVERHEATED
        elif name == "power_cut":
            for each in bench.devices:
                each.lose_power()
                each.silent = True
        elif name == "lift":
            bench.place_box(physics.box)
        elif name == "fall":
            bench.remove_box()
        elif name == "hand":
            x, y, yaw = physics.box
            bench.place_box(PlanarPose(x, y - math.copysign(_SHOVE, y), yaw))
