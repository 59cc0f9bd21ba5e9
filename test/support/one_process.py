"""A builtin run in one process: the graph's own simulator, meter and policy, without the topics.

It gives the pushes that `simreal run` would, several times as fast, for figures that take hundreds.
"""

import numpy as np

from simreal_ros import Calibrator, Rig
from simreal_ros.config.options import RunOptions
from simreal_ros.measurement.meter import Meter
from simreal_ros.measurement.source import Source
from simreal_ros.measurement.tip import TipWatch
from simreal_ros.policies import catalog
from simreal_ros.policies.executor import PolicyExecutor
from simreal_ros.records.push import Cue
from simreal_ros.sim import backends


def run(settings: list[str], trials: int, seed: int) -> Source:
    rig, simulation = Rig.load("gym", settings), backends.start("builtin", "gym", settings, seed)
    meter, tip, calibrator = Meter(rig, unannounced=False), TipWatch(rig), Calibrator(rig)
    executor = PolicyExecutor(catalog.make("calibrated", rig), RunOptions())
    source, rng, now = Source(rig), np.random.default_rng(seed), 0

    def play() -> None:
        nonlocal now
        while simulation.busy:
            now += simulation.period_ns
            positions, velocities, (x, y, _) = simulation.step()
            tip.add(now, rig.chain.names, positions, velocities)
            source.pushes += map(tip.annotate, meter.see(now, x, y))

    for trial in range(1, trials + 1):
        simulation.reset()
        play()
        strike, motion, _ = executor.decide(
            Cue(trial), rng.uniform(rig.targets.min, rig.targets.max)
        )
        source.pushes += meter.announce(strike, now)
        tip.announce(strike, now)
        if motion:
            simulation.follow(motion)
            play()
        source.pushes += meter.lose_sight() if len(source.pushes) < trial else []
        calibrator.add(source.pushes[-1])
        executor.inform(calibrator.estimate())
    return source
