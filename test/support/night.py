"""An SO-101 that puts the box back by itself, on the emulated desk."""

import math

import numpy as np
import pytest
from support.desk import Desk

from simreal_ros import Calibrator
from simreal_ros.drivers.guard import State
from simreal_ros.drivers.operator import KEEPS_MOVING, instruction
from simreal_ros.pushing import task
from simreal_ros.pushing.measurement.meter import Meter
from simreal_ros.pushing.options import RunOptions
from simreal_ros.pushing.policies import catalog
from simreal_ros.pushing.policies.executor import PolicyExecutor
from simreal_ros.pushing.records.push import Call, Fetch, TrialRequest
from simreal_ros.pushing.task import PlanarPose

ASIDE = PlanarPose(-0.03, 0.0)  # the nearest fetch: one push down the lane


class Night(Desk):
    """Its camera can be spoilt, and its meter takes any free slide for a push."""

    def __init__(self, folder, *settings):
        super().__init__(
            "so101", folder, "hardware.rate=50", *settings, fetches=True, corrects=True
        )
        self.meter, self.slides = Meter(self.rig, unannounced=True), []
        self.stuck_pose, self.lean = None, 0.0
        self.homed()

    def look(self, now):
        pose = self.stuck_pose or self.box_pose()
        self.box.see(now, *pose, lean=self.lean)
        self.slides += self.meter.see(round(now * 1e9), *pose)

    def waiting(self, box):
        self.bench.place_box(box)
        self.guard.request(TrialRequest(1))
        self.run(2.1)
        return self

    def in_mid_push(self, box=ASIDE):
        self.waiting(box).go()
        self.run(until=State.FETCHING)
        while math.dist(self.box_pose()[:2], box[:2]) < 0.005:
            self.run(0.02)
            assert self.guard.state is State.FETCHING, self.guard.events
        return self

    def heard(self, kind):
        return [event for event in self.guard.events if isinstance(event, kind)]

    def prompt(self):
        return instruction(self.guard, self.now())

    def assert_safe(self, reason):
        """It holds, has offered no strike, and does nothing more whatever the box does."""
        (fetch,) = self.heard(Fetch)
        assert reason in fetch.problem
        assert self.stays_still(0.3)
        assert all(self.powered())
        assert not self.slides
        self.box_in_sight, self.stuck_pose, self.lean, before = True, None, 0.0, self.angles()
        self.bench.place_box(PlanarPose(0.15))
        self.run(2.2)
        assert self.angles() == pytest.approx(before, abs=0.005)
        assert not self.heard(TrialRequest)
        assert not self.guard.about_to_move

    def assert_calls(self, reason, within):
        self.run(within, until=State.WAITING)
        (call,) = self.heard(Call)
        assert reason in call.reason
        assert self.prompt().startswith("OPERATOR NEEDED")
        assert KEEPS_MOVING in self.prompt()
        self.assert_safe(reason)


class LongNight(Desk):
    """A whole run after one go, as fast as the physics allows. Nobody answers a call.

    The box's poses come at 50 Hz with 0.1 mm of noise, and no image is rendered.
    """

    def __init__(self, folder, settings, seed):
        super().__init__("so101", folder, *settings, fetches=True)
        self.calibrator, self.meter = Calibrator(self.rig), Meter(self.rig, unannounced=False)
        self.executor = PolicyExecutor(catalog.make("calibrated", self.rig), RunOptions())
        self.pushes, self.rests, self.hottest, self.worst_fall = [], 0, 0.0, 0.0
        self._rng, self._looked, self._tip = np.random.default_rng(seed), -math.inf, None
        self.homed().guard.request(TrialRequest(1))
        self.run(1)
        self.go()
        self.began = self.now()

    def look(self, now):
        if now - self._looked > 0.019:
            self._looked, pose = now, self.box_pose() + self._rng.normal(0, 1e-4, 3)
            self.box.see(now, *pose)
            self.pushes += self.meter.see(round(now * 1e9), *pose)

    def until(self, seconds):
        """Goes on to so many seconds after the go. Returns early for a call or a stop."""
        guard, learnt = self.guard, len(self.pushes)
        while self.now() < self.began + seconds and guard.task.unattended.permitted:
            before = guard.state
            if guard.state is State.COOLING and guard.heat.warm:
                self.idle(0.25)
            else:
                self.run(0.1)
            self.rests += guard.state is State.COOLING is not before
            self._watch_servos()
            while guard.events:
                if isinstance(event := guard.events.popleft(), TrialRequest):
                    self._strike_for(event)
            if guard.task.pending is None and len(self.pushes) > learnt:
                learnt = len(self.pushes)
                self.calibrator.add(self.pushes[-1])
                self.executor.learn(self.pushes[-1])
                self.executor.inform(self.calibrator.estimate())
                guard.request(TrialRequest(learnt + 1))
        return self

    def _strike_for(self, cue):
        strike, trajectory, _ = self.executor.decide(cue, task.draw_target(self.rig, self._rng))
        self.pushes += self.meter.announce(strike, round(self.now() * 1e9))
        if trajectory:
            self.guard.play(trajectory, self.now())

    def _watch_servos(self):
        """``worst_fall`` is how far the tip has ever sunk after any servo lost its torque."""
        self.hottest = max(self.hottest, *(servo.temperature for servo in self.bench.devices))
        height = self.rig.chain.position(self.angles())[2]
        if all(self.powered()):
            self._tip = height
        else:
            self.worst_fall = max(self.worst_fall, self._tip - height)
