"""The emulated bench: servos behind a port, the arm that they move, and the box that it strikes.

Faults can be injected into it, to rehearse what goes wrong on a real one.
"""

import math
import time
from collections import deque
from collections.abc import Callable

import numpy as np

from simreal_ros.common.arrays import Floats
from simreal_ros.common.errors import InputError
from simreal_ros.drivers.emulator.bench import ServoBench
from simreal_ros.pushing.rig import Rig
from simreal_ros.pushing.task import PlanarPose
from simreal_ros.pushing.worlds import batch, workbench
from simreal_ros.pushing.worlds.mujoco.physics import Physics
from simreal_ros.pushing.worlds.world import World

_OUT_OF_REACH = PlanarPose(100.0)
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


class EmulatedBench(ServoBench):
    """The rig's arm and box behind emulated servos. The arm has fallen limp from ``world.rest``."""

    physics: Physics

    def __init__(
        self, rig: Rig, world: World, seed: int = 0, clock: Callable[[], float] = time.monotonic
    ) -> None:
        self._rig, self._world, self._rng = rig, world, np.random.default_rng(seed)
        self._box_history: deque[tuple[float, ...]] = deque(maxlen=_BOX_HISTORY)
        physics, zeros = Physics(rig, world), workbench.joint_zeros(rig, world)
        physics.put_box(_OUT_OF_REACH)
        super().__init__(rig, physics, zeros, world.supply, world.rest, clock)
        with self.port.lock:
            for servo in self.devices:
                servo.temperature = servo.idle_temperature = world.idle_temperature
            self.place_box()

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

    def _stepped(self) -> None:
        self._box_history.append((self.time, *self.physics.box))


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
