"""The guard and the servo driver on an emulated bench: real bytes over a real pty, without ROS."""

import time
from contextlib import suppress
from pathlib import Path

import numpy as np

from simreal_ros import InputError, Rig
from simreal_ros.drivers.emulator.bench import prepare
from simreal_ros.drivers.guard import State
from simreal_ros.drivers.servo import bus
from simreal_ros.drivers.servo.arm import ServoArm
from simreal_ros.pushing.planning.strike import StrikePlanner
from simreal_ros.pushing.records.push import TrialRequest
from simreal_ros.pushing.task import PlanarPose
from simreal_ros.pushing.trials.box_watch import BoxWatch
from simreal_ros.pushing.trials.guard import BoxGuard
from simreal_ros.pushing.worlds import emulator
from simreal_ros.pushing.worlds.emulator import FaultInjector
from simreal_ros.pushing.worlds.world import World

OLD_SO101 = Path(__file__).with_name("so101_0.2.0.yaml")  # as users have copied it
# Near home, so that the tests need not wait for a long, slow move.
NEAR_HOME = {
    "paddle": "world.rest={swing: -0.75}",
    "so101": "world.rest={shoulder_pan: 1.1, shoulder_lift: 0.8, elbow_flex: -0.23, "
    "wrist_flex: 0.06, wrist_roll: -1.86, gripper: 1.0}",
}
# The box is put down by hand, the lane is 3° off, the table tilts 1°, and the mass is off centre.
UNTIDY = (
    "world.placement=[0.003,0.052]",
    "world.heading=0.052",
    "world.tilt=0.0175",
    "world.mass_offset=0.01",
)


class Desk:
    """Its clock runs only as the test says, so that a busy machine changes nothing."""

    def __init__(self, name, folder, *settings, **guarding):
        self.settings = [NEAR_HOME[name]] if name in NEAR_HOME else []
        self.settings += [*prepare(Rig.load(name), folder), *settings]
        self.rig = Rig.load(name, self.settings)
        self._time, self._real = time.monotonic(), False
        self.bench = emulator.EmulatedBench(
            self.rig, World.load(name, self.settings), clock=self.now
        )
        self.port, self.servo = self.bench.port, self.bench.devices[0]
        self.physics, self.mishaps = self.bench.physics, FaultInjector(self.bench)
        self.planner = StrikePlanner(self.rig)
        self.arm, self.box = ServoArm(self.rig), BoxWatch(self.rig)
        self.guard = BoxGuard(self.rig, self.arm, self.box, **guarding)
        self.box_in_sight = True

    def in_real_time(self):
        """For a driver in another process. Call it first."""
        self._real = True
        return self

    def now(self):
        return time.monotonic() if self._real else self._time

    def wait(self, seconds):
        """Lets time pass without a cycle."""
        if self._real:
            time.sleep(seconds)
        with self.port.lock:
            self._time += seconds
            self.bench.advance()

    def run(self, seconds=20, until=None):
        """Cycles for so long, or until the guard is in that state, which it must reach."""
        deadline = self.now() + seconds
        while (now := self.now()) < deadline:
            if self.box_in_sight:
                self.look(now)
            sends_goals = self.arm._playing or self.arm._lowering
            self.guard.cycle(now)
            if sends_goals or self.arm._playing:
                self._await_goals()
            if self.guard.state is until:
                return
            unanswered = len(self.port.spoil) > 100 or any(s.silent for s in self.bench.devices)
            self.wait(bus.TIMEOUT if unanswered else 1 / self.rig.hardware.rate)
        assert until is None, (self.guard.state, self.guard.reason)

    def _await_goals(self):
        """Nothing answers a goal, so a question after it shows that it has arrived."""
        link = self.arm._link
        if not (self._real or self.port.spoil or self.servo.silent):
            with suppress(InputError):
                link.servos.torque(link.ids[:1])

    def look(self, now):
        self.box.see(now, *self.box_pose())

    def connected(self):
        self.arm.connect()
        self.run(0.1)
        return self

    def go(self):
        self.guard.go(self.now())

    def homed(self):
        self.connected().go()
        self.run(until=State.WAITING)
        return self

    def parked(self):
        self.guard.park(self.now())
        self.run(until=State.DISARMED)
        return self

    def ready(self, trial=1):
        self.guard.request(TrialRequest(trial))
        self.go()
        assert self.guard.events.popleft().trial == trial
        return self

    def strike(self, speed=0.9):
        self.guard.play(self.planner.plan(speed), self.now())

    def put_box(self, x):
        with self.port.lock:
            self.bench.place_box(PlanarPose(x))

    def box_pose(self):
        with self.port.lock:
            return self.physics.box

    def angles(self):
        """The true ones."""
        with self.port.lock:
            self.bench.advance()
            return self.physics.angles

    def is_home(self):
        return bool(abs(self.angles() - self.planner.home).max() < 0.03)

    def stays_still(self, settle=0.5):
        self.run(settle)
        before = self.angles()
        self.run(0.25)
        return abs(self.angles() - before).max() < 0.005

    def fastest_until(self, state):
        """The highest speed of any joint, over tenths of a second."""
        path, deadline = [self.angles()], self.now() + 60
        while self.guard.state is not state:
            assert self.now() < deadline, (self.guard.state, self.guard.reason)
            self.run(0.1)
            path.append(self.angles())
        return 10 * np.abs(np.diff(path, axis=0)).max()

    def idle(self, seconds):
        """Lets a long time pass quickly, for an arm at rest."""
        for _ in range(round(seconds / 0.25)):
            self.run(0.001)
            self.wait(0.25 - 1 / self.rig.hardware.rate)

    def powered(self):
        return [servo.motor.powered for servo in self.bench.devices]

    def close(self):
        self.port.unplug()
        self.arm.close()
