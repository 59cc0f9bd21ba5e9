"""An unattended run in one process: the graph's simulator, meter and policy, without the topics."""

from contextlib import suppress

import numpy as np
from support import alignment
from support.benches import UNTIDY

from simreal_ros import Calibrator, InputError, Rig
from simreal_ros.common import documents
from simreal_ros.pushing import task
from simreal_ros.pushing.alignment import aligned_rig
from simreal_ros.pushing.alignment.fit import KinematicFit, check_fit
from simreal_ros.pushing.measurement.meter import Meter, PlacementMeter
from simreal_ros.pushing.measurement.tip import TipWatch
from simreal_ros.pushing.options import RunOptions
from simreal_ros.pushing.policies import catalog
from simreal_ros.pushing.policies.executor import PolicyExecutor
from simreal_ros.pushing.records.push import Call, Execution, Fetch, TrialRequest
from simreal_ros.pushing.worlds import simulation
from simreal_ros.pushing.worlds.operator import SimulatedOperator
from simreal_ros.pushing.worlds.slow_pushes import SlowPushes
from simreal_ros.pushing.worlds.world import World


def aligned_untidy(seed):
    """The settings of the untidy bench with zeros up to 7° off, as `simreal align` leaves them."""
    rig, asked, contact = alignment.planned()
    wrong = documents.setting("world.joint_zeros", alignment.random_zeros(rig, seed))
    world = World.load("so101", [*UNTIDY, wrong])
    fit = KinematicFit(rig, alignment.touched(rig, world, asked, seed))
    check_fit(fit, contact)
    found = aligned_rig.changes(fit, contact)
    found["world"] = SimulatedOperator(rig, world, seed).same_bench(aligned_rig.applied(rig, found))
    each = ((f"{name}.{key}", value) for name in found for key, value in found[name].items())
    return [*UNTIDY, *(documents.setting(key, value) for key, value in each)]


class UnattendedRun:
    """``each_frame`` is called before every frame, for whatever else happens on the bench."""

    def __init__(self, settings=(), seed=0, backend="mujoco", policy="calibrated"):
        self.rig = Rig.load("so101", settings)
        self.simulation = simulation.start(backend, "so101", settings, seed)
        self.policy = catalog.make(policy, self.rig)
        self.slow = SlowPushes(self.rig, self.simulation, True, self.policy.corrects)
        self._placement, self._done = PlacementMeter(self.rig), 0
        self.calibrator, self.pushes, self.fetches, self.calls = Calibrator(self.rig), [], [], []
        self.each_frame = lambda: None
        self._meter, self._tip = Meter(self.rig, unannounced=False), TipWatch(self.rig)
        self._executor = PolicyExecutor(self.policy, RunOptions())
        self._rng, self._now = np.random.default_rng(seed), 0
        self.play()

    def trials(self, count):
        for _ in range(count):
            self.trial(task.draw_target(self.rig, self._rng))
        return self

    def trial(self, goal):
        self._done += 1
        push = self._step(TrialRequest(self._done), goal)
        return (
            push if push.final else self._step(TrialRequest(self._done, 2).seen_at(push.stop), None)
        )

    def _step(self, request, goal):
        count = len(self.pushes)
        self.slow.request(request)
        self.play()
        decision = self._executor.decide(self._latest(TrialRequest), goal)
        if decision.goal:
            self._placement.announce(decision.strike)
            with suppress(InputError):
                self.slow.push(decision.goal)
            self.play()
            self._placement.executed(self._latest(Execution), self._now)
            self.pushes.append(self._placement.pop())
        else:
            self.pushes += self._meter.announce(decision.strike, self._now)
            self._tip.announce(decision.strike, self._now)
            if decision.trajectory:
                self.slow.follow(decision.trajectory)
                self.play()
            self.pushes += self._meter.lose_sight() if len(self.pushes) == count else []
        self.calibrator.add(self.pushes[-1])
        self._executor.learn(self.pushes[-1])
        self._executor.inform(self.calibrator.estimate())
        return self.pushes[-1]

    def _latest(self, kind):
        events = [*self.slow.sequencer.events]
        self.slow.sequencer.events.clear()
        self.fetches += [event for event in events if isinstance(event, Fetch)]
        self.calls += [event for event in events if isinstance(event, Call)]
        return next(event for event in reversed(events) if isinstance(event, kind))

    def play(self):
        while self.slow.busy:
            self.each_frame()
            self._now += self.simulation.period_ns
            positions, velocities, box = self.slow.step()
            self._tip.add(self._now, self.rig.chain.names, positions, velocities)
            self._placement.see(self._now, box)
            self.pushes += map(self._tip.annotate, self._meter.see(self._now, *box))
