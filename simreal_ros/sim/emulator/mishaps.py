"""Things that go wrong on a bench, for rehearsing them. Each waits for its moment."""

import math

from simreal_ros.errors import InputError
from simreal_ros.sim.emulator.bench import EmulatedBench
from simreal_ros.task.pose import PlanarPose

IN_THE_SWING = ("unplug", "silent", "overload", "overheat", "block", "power_cut")
IN_THE_SLIDE = ("freeze", "hide", "lift", "fall")
IN_A_PUSH = ("hand",)
AT_ONCE = ("warm", "mend")

_SWINGING = 0.3  # m/s at the tip
_PUSHED_FOR = 0.3  # s that the box has been moving slowly
_SHOVE = 0.08  # m to the side
_WARM, _OVERHEATED = 58, 85  # °C
_SLID = 0.03  # m
_LIFT_SPEED, _LIFT_HEIGHT = 1.0, 0.15


class Mishaps:
    """``active`` is the one that has happened. The camera and the box's height follow from it."""

    def __init__(self, bench: EmulatedBench) -> None:
        self._bench = bench
        self.armed = self.active = ""
        self._since = self._slow_since = 0.0
        bench.on_step = self._on_step

    def arm(self, name: str) -> None:
        """Lets ``name`` happen at its next moment. `mend` puts everything right at once."""
        *known, last = *IN_THE_SWING, *IN_THE_SLIDE, *IN_A_PUSH, *AT_ONCE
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
        in_swing = name in IN_THE_SWING and bench.tip_speed() > _SWINGING
        in_slide = name in IN_THE_SLIDE and physics.box_moving and physics.box.x > _SLID
        if not (name in IN_A_PUSH and 0 < bench.box_speed() < _SWINGING):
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
