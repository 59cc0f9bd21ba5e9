"""An unattended run in one process: the graph's simulator, meter and policy, without the topics."""

import numpy as np
from support import alignment
from support.benches import UNTIDY

from simreal_ros import Calibrator, Rig
from simreal_ros.calibration.kinematic import aligned_rig, checks
from simreal_ros.calibration.kinematic.fit import Fit
from simreal_ros.config import documents
from simreal_ros.config.options import RunOptions
from simreal_ros.measurement.meter import Meter
from simreal_ros.measurement.tip import TipWatch
from simreal_ros.policies import catalog
from simreal_ros.policies.executor import PolicyExecutor
from simreal_ros.records.push import Cue
from simreal_ros.records.unattended import Call, Fetch
from simreal_ros.sim import backends
from simreal_ros.sim.operator import SimulatedOperator
from simreal_ros.sim.slow_pushes import SlowPushes
from simreal_ros.sim.world import World
from simreal_ros.task import target


def aligned_untidy(seed):
    """The settings of the untidy bench with zeros up to 7° off, as `simreal align` leaves them."""
    rig, asked, contact = alignment.planned()
    wrong = documents.setting("world.joint_zeros", alignment.random_zeros(rig, seed))
    world = World.load("so101", [*UNTIDY, wrong])
    fit = Fit(rig, alignment.touched(rig, world, asked, seed))
    checks.check(fit, contact)
    found = aligned_rig.changes(fit, contact)
    found["world"] = SimulatedOperator(rig, world, seed).same_bench(aligned_rig.applied(rig, found))
    each = ((f"{name}.{key}", value) for name in found for key, value in found[name].items())
    return [*UNTIDY, *(documents.setting(key, value) for key, value in each)]


class UnattendedRun:
    """``each_frame`` is called before every frame, for whatever else happens on the bench."""

    def __init__(self, settings=(), seed=0, backend="mujoco"):
        self.rig = Rig.load("so101", settings)
        self.simulation = backends.start(backend, "so101", settings, seed)
        self.slow = SlowPushes(self.rig, self.simulation, fetches=True, corrects=False)
        self.calibrator, self.pushes, self.fetches, self.calls = Calibrator(self.rig), [], [], []
        self.each_frame = lambda: None
        self._meter, self._tip = Meter(self.rig, unannounced=False), TipWatch(self.rig)
        self._executor = PolicyExecutor(catalog.make("calibrated", self.rig), RunOptions())
        self._rng, self._now = np.random.default_rng(seed), 0
        self.play()

    def trials(self, count):
        for _ in range(count):
            self._trial(len(self.pushes) + 1, target.draw(self.rig, self._rng))
        return self

    def _trial(self, number, goal):
        self.slow.request(Cue(number))
        self.play()
        *events, cue = self.slow.turns.events
        self.slow.turns.events.clear()
        self.fetches += [event for event in events if isinstance(event, Fetch)]
        self.calls += [event for event in events if isinstance(event, Call)]
        strike, motion, _ = self._executor.decide(cue, goal)
        self.pushes += self._meter.announce(strike, self._now)
        self._tip.announce(strike, self._now)
        if motion:
            self.slow.follow(motion)
            self.play()
        self.pushes += self._meter.lose_sight() if len(self.pushes) < number else []
        self.calibrator.add(self.pushes[-1])
        self._executor.learn(self.pushes[-1])
        self._executor.inform(self.calibrator.estimate())

    def play(self):
        while self.slow.busy:
            self.each_frame()
            self._now += self.simulation.period_ns
            positions, velocities, box = self.slow.step()
            self._tip.add(self._now, self.rig.chain.names, positions, velocities)
            self.pushes += map(self._tip.annotate, self._meter.see(self._now, *box))
