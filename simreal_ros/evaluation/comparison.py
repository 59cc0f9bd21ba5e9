"""Which of several policies or runs is the better, and whether simulation could have told."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from simreal_ros.calibration.calibrator import Calibrator
from simreal_ros.config.documents import Document
from simreal_ros.config.rig import Rig
from simreal_ros.errors import InputError, NotEnoughEvidence
from simreal_ros.evaluation import fitted_worlds, sequential, simulated_trials
from simreal_ros.measurement.source import Source
from simreal_ros.policies import catalog
from simreal_ros.policies.base import Policy
from simreal_ros.policies.demonstrations import Teleop
from simreal_ros.records.push import Push
from simreal_ros.sim.builtin import batch
from simreal_ros.sim.world import World

_SIMULATED_TRIALS = 10_000
_FEWEST_TO_RANK = 3


@dataclass
class Entry:
    """``results`` are its trials. ``slides`` are the pushes that a simulator may be fitted to.

    Simulation plays its ``policy`` if there is one, and otherwise repeats its ``strikes``.
    """

    name: str
    results: list[bool]
    slides: Sequence[Push]
    strikes: list[tuple[float, float]] = field(default_factory=list)  # target and speed
    policy: Policy | None = None
    learning: bool = False

    @property
    def counts(self) -> tuple[int, int]:
        return sum(self.results), len(self.results)


def recorded(name: str, source: Source, policy: Policy | None) -> Entry:
    """The trials of the frozen policy or, if it never was frozen, all of them."""
    ends = [push for push in source.pushes if push.success is not None]
    frozen = any(push.frozen for push in ends)
    counted = [push for push in source.pushes if push.frozen == frozen and push.target]
    if not ends:
        raise NotEnoughEvidence(f"{name} holds no trial with a target")
    nudged = any(push.step > 1 for push in counted)
    return Entry(
        name,
        [bool(push.success) for push in ends if push.frozen == frozen],
        source.pushes,
        [] if nudged else [(p.target, p.speed) for p in counted if p.target and p.speed],
        policy if nudged else None,
        learning=not frozen,
    )


def play(
    names: Sequence[str], rig: Rig, world: World, practice: int, trials: int, seed: int
) -> list[Entry]:
    """Each policy's trials in a simulated world, frozen. A saved one has had its practice."""
    batch.check(world)
    entries = [_played(name, rig, world, practice, trials, seed) for name in names]
    _stop_when_settled(entries)
    return entries


def _played(name: str, rig: Rig, world: World, practice: int, trials: int, seed: int) -> Entry:
    if name == Teleop.name:
        raise InputError("teleop needs a person: run it, and compare the run")
    policy, rng = catalog.make(name, rig), np.random.default_rng(seed)
    simulated_trials.Practice(policy, world, rng).until(0 if catalog.saved_at(name) else practice)
    targets = rig.targets.draw(rng, trials)
    results = simulated_trials.play(policy, world, targets, rng).hits
    speeds = policy.speed_for(targets[:30])
    pairs = zip(speeds.tolist(), batch.push(world, speeds, rng).tolist(), strict=True)
    slides = [Push(n, speed=v, distance=max(d, 1e-3)) for n, (v, d) in enumerate(pairs)]
    return Entry(name, results.tolist(), slides, policy=policy)


def _stop_when_settled(entries: Sequence[Entry]) -> None:
    """Cuts the trials off at the first at which the best is known, as a live test would."""
    totals = np.cumsum([entry.results for entry in entries], axis=1).T
    for count, hits in enumerate(totals, 1):
        second, best = np.sort(hits)[-2:]
        if sequential.shows_a_difference((best, count), (second, count)):
            for entry in entries:
                del entry.results[count:]
            return


def compare(rig: Rig, entries: Sequence[Entry]) -> Document:
    """The ``winner`` must be shown to beat every other. Each of those tests is at 95%."""
    best = max(entries, key=lambda entry: entry.counts[0] / entry.counts[1])
    rivals = [entry for entry in entries if entry is not best]

    def beats_all(more: int) -> bool:
        ours, *theirs = (
            (k + k / n * more, n + more) for k, n in (e.counts for e in (best, *rivals))
        )
        return all(sequential.shows_a_difference(ours, other) for other in theirs)

    settled = beats_all(0)
    rows = [_row(entry) for entry in entries]
    return {
        "verdict": "different" if settled else "inconclusive",
        "winner": best.name if settled else None,
        "more_trials": sequential.fewest(beats_all),
        "entries": rows,
        "ranking": _ranking(rig, entries, rows),
    }


def rank_violation(real: Sequence[float], simulated: Sequence[float]) -> float:
    """SimplerEnv's mean maximum rank violation: 0 if the order is the same, and 1 at worst."""
    worst = [0.0] * len(real)
    for one, other in itertools.permutations(range(len(real)), 2):
        if (real[one] < real[other]) != (simulated[one] < simulated[other]):
            worst[one] = max(worst[one], abs(real[one] - real[other]))
    return float(np.mean(worst))


def _row(entry: Entry) -> Document:
    hits, trials = entry.counts
    return {
        "name": entry.name,
        "trials": trials,
        "successes": hits,
        "success": hits / trials,
        "low": sequential.lower_bound(hits, trials),
        "high": sequential.upper_bound(hits, trials),
        "learning": entry.learning,
    }


def _ranking(rig: Rig, entries: Sequence[Entry], rows: list[Document]) -> Document | None:
    """For the simulator as believed and as calibrated. Adds each one's figure to the rows."""
    if len(entries) < _FEWEST_TO_RANK or not all(
        entry.policy or entry.strikes for entry in entries
    ):
        return None
    calibrator = Calibrator(rig)
    for push in itertools.chain.from_iterable(entry.slides for entry in entries):
        calibrator.add(push)
    worlds = {
        "believed": fitted_worlds.believed(rig),
        "calibrated": fitted_worlds.fitted(rig, calibrator.estimate()),
    }
    real, ranking = [row["success"] for row in rows], {}
    for name, world in worlds.items():
        simulated = [_simulated(rig, entry, world) for entry in entries]
        for row, success in zip(rows, simulated, strict=True):
            row[name] = success
        varies = np.ptp(real) and np.ptp(simulated)
        ranking[name] = {
            "rank_violation": rank_violation(real, simulated),
            "correlation": float(np.corrcoef(real, simulated)[0, 1]) if varies else None,
        }
    return ranking


def _simulated(rig: Rig, entry: Entry, world: World) -> float:
    rng = np.random.default_rng(0)
    if entry.policy:
        targets = rig.targets.draw(rng, _SIMULATED_TRIALS)
        trials = simulated_trials.play(entry.policy, world, targets, rng)
    else:
        targets, speeds = np.resize(
            entry.strikes, (max(_SIMULATED_TRIALS, len(entry.strikes)), 2)
        ).T
        trials = simulated_trials.play_speeds(rig, world, targets, speeds, rng)
    return float(trials.hits.mean())
