"""The box task's entries for a comparison, and whether simulation could have ranked them."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from simreal_ros.common.documents import Document
from simreal_ros.common.errors import InputError, NotEnoughEvidence
from simreal_ros.evaluation import comparison
from simreal_ros.evaluation.comparison import Entry
from simreal_ros.pushing.analysis import simulated_trials
from simreal_ros.pushing.estimation.calibrator import Calibrator
from simreal_ros.pushing.measurement.source import Source
from simreal_ros.pushing.policies import catalog
from simreal_ros.pushing.policies.base import Policy
from simreal_ros.pushing.policies.demonstrations import Teleop
from simreal_ros.pushing.records.push import Push
from simreal_ros.pushing.rig import Rig
from simreal_ros.pushing.worlds import batch
from simreal_ros.pushing.worlds.world import World

_SIMULATED_TRIALS = 10_000
_FEWEST_TO_RANK = 3


@dataclass(frozen=True)
class Contender:
    """``entry`` has its trials. ``slides`` are the pushes that a simulator may be fitted to.

    Simulation plays its ``policy`` if there is one, and otherwise repeats its ``strikes``.
    """

    entry: Entry
    slides: Sequence[Push] = ()
    strikes: list[tuple[float, float]] = field(default_factory=list)  # target and speed
    policy: Policy | None = None


def recorded(name: str, source: Source, policy: Policy | None) -> Contender:
    entry = Entry.of(name, source.pushes, timed=any(source.stamps))
    if not entry.trials:
        raise NotEnoughEvidence(f"{name} holds no trial with a target")
    counted = [push for push in source.pushes if push.frozen != entry.learning and push.target]
    if any(push.step > 1 for push in counted):
        return Contender(entry, source.pushes, policy=policy)
    strikes = [(push.target, push.speed) for push in counted if push.target and push.speed]
    return Contender(entry, source.pushes, strikes)


def play(
    names: Sequence[str], rig: Rig, world: World, practice: int, trials: int, seed: int
) -> list[Contender]:
    """Each policy's trials in a simulated world, frozen. A saved one has had its practice."""
    batch.check(world)
    played = [_played(name, rig, world, practice, trials, seed) for name in names]
    entries = comparison.until_settled([one.entry for one in played])
    return [replace(one, entry=entry) for one, entry in zip(played, entries, strict=True)]


def _played(name: str, rig: Rig, world: World, practice: int, trials: int, seed: int) -> Contender:
    if name == Teleop.name:
        raise InputError("teleop needs a person: run it, and compare the run")
    policy, rng = catalog.make(name, rig), np.random.default_rng(seed)
    simulated_trials.Practice(policy, world, rng).until(0 if catalog.saved_at(name) else practice)
    targets = rig.targets.draw(rng, trials)
    results = simulated_trials.play(policy, world, targets, rng).hits
    speeds = policy.speed_for(targets[:30])
    pairs = zip(speeds.tolist(), batch.push(world, speeds, rng).tolist(), strict=True)
    slides = [Push(n, speed=v, distance=max(d, 1e-3)) for n, (v, d) in enumerate(pairs)]
    return Contender(Entry(name, results, np.ones_like(results)), slides, policy=policy)


def ranking(rig: Rig, contenders: Sequence[Contender], rows: list[Document]) -> Document | None:
    """For the simulator as believed and as calibrated. Adds each one's figure to the rows."""
    if len(contenders) < _FEWEST_TO_RANK or not all(c.policy or c.strikes for c in contenders):
        return None
    calibrator = Calibrator(rig)
    for push in itertools.chain.from_iterable(one.slides for one in contenders):
        calibrator.add(push)
    worlds = {
        "believed": simulated_trials.believed_world(rig),
        "calibrated": simulated_trials.fitted_world(rig, calibrator.estimate()),
    }
    real, found = [row["success"] for row in rows], {}
    for name, world in worlds.items():
        simulated = [_simulated(rig, one, world) for one in contenders]
        for row, success in zip(rows, simulated, strict=True):
            row[name] = success
        varies = np.ptp(real) and np.ptp(simulated)
        found[name] = {
            "rank_violation": comparison.rank_violation(real, simulated),
            "correlation": float(np.corrcoef(real, simulated)[0, 1]) if varies else None,
        }
    return found


def _simulated(rig: Rig, one: Contender, world: World) -> float:
    rng = np.random.default_rng(0)
    if one.policy:
        targets = rig.targets.draw(rng, _SIMULATED_TRIALS)
        trials = simulated_trials.play(one.policy, world, targets, rng)
    else:
        targets, speeds = np.resize(one.strikes, (max(_SIMULATED_TRIALS, len(one.strikes)), 2)).T
        trials = simulated_trials.play_speeds(rig, world, targets, speeds, rng)
    return float(trials.hits.mean())
