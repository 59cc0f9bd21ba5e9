"""The guard and the servo driver on an emulated bench: real bytes over a real pty, without ROS."""

import time

import numpy as np

from simreal_ros import Rig
from simreal_ros.hardware.box_watch import BoxWatch
from simreal_ros.hardware.guard import Guard, State
from simreal_ros.hardware.servo_arm import ServoArm
from simreal_ros.records.push import Cue
from simreal_ros.sim.emulator import bench
from simreal_ros.sim.emulator.mishaps import Mishaps
from simreal_ros.sim.world import World
from simreal_ros.task.strike import StrikePlanner

# Near home, so that the tests need not wait for a long, slow move.
NEAR_HOME = {
    "paddle": "world.rest={swing: -0.75}",
    "so101": "world.rest={shoulder_pan: 0.9, shoulder_lift: 0.96, "
    "elbow_flex: -0.62, wrist_flex: 0.3}",
}


class Desk:
    def __init__(self, name, folder, *settings):
        self.settings = [NEAR_HOME[name], *bench.prepare(Rig.load(name), folder), *settings]
        self.rig = Rig.load(name, self.settings)
        self.bench = bench.EmulatedBench(self.rig, World.load(name, self.settings))
        self.port, self.servo = self.bench.port, self.bench.devices[0]
        self.mishaps = Mishaps(self.bench)
        self.planner = StrikePlanner(self.rig)
        self.arm, self.box = ServoArm(self.rig), BoxWatch(self.rig)
        self.guard = Guard(self.rig, self.arm, self.box)
        self.box_in_sight = True

    def run(self, seconds=10, until=None):
        """Cycles for so long, or until the guard is in that state, which it must reach."""
        deadline = time.monotonic() + seconds
        while (now := time.monotonic()) < deadline:
            if self.box_in_sight:
                self.box.see(now, self.bench.box_x(now), 0.0)
            self.guard.cycle(now)
            if self.guard.state is until:
                return
            time.sleep(1 / self.rig.hardware.rate)
        assert until is None, (self.guard.state, self.guard.reason)

    def connected(self):
        self.arm.connect()
        self.run(0.1)
        return self

    def homed(self):
        self.connected().guard.go(time.monotonic())
        self.run(until=State.WAITING)
        return self

    def ready(self, trial=1):
        self.guard.request(Cue(trial))
        self.guard.go(time.monotonic())
        assert self.guard.events.popleft() == Cue(trial)
        return self

    def strike(self, speed=1.0):
        self.guard.strike(self.planner.plan(speed), time.monotonic())

    def angles(self):
        self.bench.advance()
        return np.array(self.bench.angles())

    def stays_still(self, settle=0.5):
        self.run(settle)
        before = self.angles()
        self.run(0.25)
        return np.abs(self.angles() - before).max() < 0.005

    def powered(self):
        return [servo.motor.powered for servo in self.bench.devices]

    def close(self):
        self.arm.close()
        self.port.unplug()
