"""Runs of the calibrator in a world that changes."""

from collections.abc import Callable
from dataclasses import replace
from itertools import pairwise

import numpy as np
from support.worlds import RIG, Case

from simreal_ros import Calibrator

BEFORE, WATCHED = 40, 30
# The factor on the friction at each of so many pushes.
Course = Callable[[int, np.random.Generator], np.ndarray]


def scaled(case: Case, factor: float) -> Case:
    return replace(case, world=replace(case.world, friction=case.world.friction * factor))


def work(calibrator: Calibrator, case: Case, count: int, rng: np.random.Generator) -> None:
    """Pushes at random targets, with the policy brought up to date before each batch."""
    for speed in np.atleast_1d(calibrator.estimate().speed_for(rng.uniform(0.5, 2, count))):
        calibrator.observe(speed, case.measure(speed, rng))


def success(calibrator: Calibrator, case: Case, rng: np.random.Generator) -> float:
    targets = rng.uniform(0.5, 2, 500)
    stops = case.push(calibrator.estimate().speed_for(targets), rng)
    return float(np.mean(np.abs(stops - targets) <= 0.05))


def started(case: Case, count: int, rng: np.random.Generator) -> Calibrator:
    calibrator = Calibrator(RIG)
    for batch in (1, 1, 1, 3, count - 6):
        work(calibrator, case, batch, rng)
    return calibrator


def after_a_step(case: Case, step: float, runs: int) -> tuple[list[float], float]:
    """How many pushes each run took to notice, and the success ten pushes after the step."""
    rng, changed, delays, hits = np.random.default_rng(0), scaled(case, 1 + step), [], []
    for _ in range(runs):
        calibrator = started(case, BEFORE, rng)
        for count in range(1, WATCHED + 1):
            work(calibrator, changed, 1, rng)
            noticed = [
                index - BEFORE + 1 for index in calibrator.estimate().changes if index >= BEFORE
            ]
            if count == 10:
                hits.append(success(calibrator, changed, rng))
            if noticed and count >= 10:
                break
        delays.append(noticed[0] if noticed else np.inf)
    return delays, float(np.mean(hits))


def false_alarms(case: Case, runs: int, pushes: int) -> float:
    """Per thousand pushes."""
    rng = np.random.default_rng(0)
    alarms = sum(len(started(case, pushes, rng).estimate().changes) for _ in range(runs))
    return 1000 * alarms / (runs * pushes)


def under_wear(case: Case, per_hundred: float, runs: int) -> float:
    """The mean success from push 100 to 300, as friction creeps up."""
    rng, hits = np.random.default_rng(0), []
    for _ in range(runs):
        calibrator = started(case, 10, rng)
        for count in range(10, 300, 2):
            worn = scaled(case, 1 + per_hundred * (count - 10) / 100)
            work(calibrator, worn, 2, rng)
            if count >= 100 and count % 10 == 0:
                hits.append(success(calibrator, worn, rng))
    return float(np.mean(hits))


def ramp(total: float, over: int = 60, after: int = 0) -> Course:
    """The friction changes by the share ``total`` in so many pushes, and then goes on alike."""
    return lambda count, rng: 1 + total * np.maximum(np.arange(count) - after, 0) / over


def random_walk(step: float) -> Course:
    return lambda count, rng: np.exp(np.cumsum(rng.normal(0, step, count)))


def following(case: Case, course: Course, pushes: int, runs: int, seed: int = 0) -> np.ndarray:
    """After each push, over the runs: how often the friction's interval holds the present value,
    that interval's relative half-width, and the success at the next push.
    """
    results = np.zeros((runs, pushes, 3))
    for run in range(runs):
        rng, calibrator = np.random.default_rng([seed, run]), Calibrator(RIG)
        worlds = [scaled(case, factor) for factor in course(pushes + 1, rng)]
        for index, (now, then) in enumerate(pairwise(worlds)):
            work(calibrator, now, 1, rng)
            found = calibrator.estimate().friction
            covered = found.low <= now.world.friction <= found.high
            width = (found.high - found.low) / 2 / found.mean
            results[run, index] = covered, width, success(calibrator, then, rng)
    return results.mean(axis=0).T
