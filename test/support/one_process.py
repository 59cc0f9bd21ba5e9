"""A run in one process: the graph's own simulator, meter and policy, without the topics.

It gives the pushes that `simreal run` would, several times as fast, for figures that take hundreds.
"""

import numpy as np

from simreal_ros import Calibrator, Rig
from simreal_ros.pushing import task
from simreal_ros.pushing.measurement.meter import Meter
from simreal_ros.pushing.measurement.source import Source
from simreal_ros.pushing.measurement.tip import TipWatch
from simreal_ros.pushing.options import RunOptions
from simreal_ros.pushing.policies import catalog
from simreal_ros.pushing.policies.executor import PolicyExecutor
from simreal_ros.pushing.records.push import TrialRequest
from simreal_ros.pushing.task import resting_pose
from simreal_ros.pushing.worlds import simulation


class Run:
    def __init__(self, settings=(), seed=0, rig="gym", backend="builtin", policy="calibrated"):
        self.rig = Rig.load(rig, settings)
        self.simulation = simulation.start(backend, rig, settings, seed)
        self.calibrator, self.source = Calibrator(self.rig), Source(self.rig)
        self._meter, self._tip = Meter(self.rig, unannounced=False), TipWatch(self.rig)
        self._executor = PolicyExecutor(catalog.make(policy, self.rig), RunOptions())
        self._rng, self._now, self._trial = np.random.default_rng(seed), 0, 0

    def trials(self, count):
        """Plays so many more trials, and returns the last push of each."""
        return [self.trial(task.draw_target(self.rig, self._rng)) for _ in range(count)]

    def trial(self, goal):
        self._trial += 1
        self.simulation.reset()
        step, seen = 1, self._play()
        while True:
            request = TrialRequest(self._trial, step).seen_at(resting_pose(seen[-5:], self.rig.box))
            strike, motion, _ = self._executor.decide(request, goal)
            pushes, before = self.source.pushes, len(self.source.pushes)
            pushes += self._meter.announce(strike, self._now)
            self._tip.announce(strike, self._now)
            if motion:
                self.simulation.follow(motion)
                seen = self._play()
            pushes += self._meter.lose_sight() if len(pushes) == before else []
            self.calibrator.add(pushes[-1])
            self._executor.learn(pushes[-1])
            self._executor.inform(self.calibrator.estimate())
            if pushes[-1].final:
                return pushes[-1]
            step += 1

    def _play(self):
        seen = []
        while self.simulation.busy:
            self._now += self.simulation.period_ns
            positions, velocities, box = self.simulation.step()
            self._tip.add(self._now, self.rig.chain.names, positions, velocities)
            self.source.pushes += map(self._tip.annotate, self._meter.see(self._now, *box))
            seen.append(box)
        return seen


def run(settings, trials, seed):
    played = Run(settings, seed)
    played.trials(trials)
    return played.source
