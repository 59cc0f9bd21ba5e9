"""The box task's entries for a comparison, and whether simulation could have ranked them."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from simreal_ros.common.documents import Document
from simreal_ros.common.errors import InputError, NotEnoughEvidence
from simreal_ros.common.paths import user_path
from simreal_ros.data.recording import Selection
from simreal_ros.data.run_folder import RunFolder
from simreal_ros.evaluation import comparison
from simreal_ros.evaluation.comparison import Entry
from simreal_ros.evaluation.result_tables import entry_names
from simreal_ros.pushing.analysis import simulated_trials
from simreal_ros.pushing.estimation.calibrator import Calibrator
from simreal_ros.pushing.measurement import source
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
    """A policy in a comparison, with what it takes to simulate its trials.

    Attributes:
        entry: Its trials' results.
        slides: The pushes that a simulator may be fitted to.
        strikes: Each trial's target in metres and speed in m/s, which simulation repeats.
        policy: The policy itself, which simulation plays instead, if it is at hand.
    """

    entry: Entry
    slides: Sequence[Push] = ()
    strikes: list[tuple[float, float]] = field(default_factory=list)
    policy: Policy | None = None


def recorded(
    name: str, found: Source, rig: Rig | None, selection: Selection, alone: bool
) -> list[Contender]:
    """A contender for each policy in a recording.

    Args:
        name: The recording's path, as the user gave it.
        found: Its pushes. A table of several policies is read again for each of them.
        rig: The rig that the user named, if any.
        selection: How the recording was read.
        alone: Whether it is the only source, so that its policies' names are enough.

    Raises:
        NotEnoughEvidence: A policy has no trial with a target.
    """
    path, policies = user_path(name), found.policies
    if len(policies) > 1:
        return [
            _contender(own, source.read(path, rig, replace(selection, policy=one), judged=True))
            for own, one in zip(entry_names(name, policies, alone), policies, strict=True)
        ]
    saved = RunFolder(path).policy
    needed = not rig and any(push.step > 1 for push in found.pushes)  # to simulate its nudges
    policy = catalog.make(str(saved), found.rig) if needed and saved.exists() else None
    return [_contender(name, found, policy if policy and not policy.corrects else None)]


def _contender(name: str, found: Source, policy: Policy | None = None) -> Contender:
    entry = Entry.of(name, found.pushes, timed=any(found.stamps))
    if not entry.trials:
        raise NotEnoughEvidence(f"{name} holds no trial with a target")
    counted = [push for push in found.pushes if push.frozen != entry.learning and push.target]
    if any(push.step > 1 for push in counted):
        return Contender(entry, found.pushes, policy=policy)
    strikes = [(push.target, push.speed) for push in counted if push.target and push.speed]
    return Contender(entry, found.pushes, strikes)


def play(
    names: Sequence[str], rig: Rig, world: World, practice: int, trials: int, seed: int
) -> list[Contender]:
    """Plays frozen policies in a simulated world, until one is shown to be the best.

    Each first makes ``practice`` pushes, unless it is a saved one. At most ``trials`` are counted.
    """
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
    """How well the simulator predicts the contenders' order, as believed and as calibrated.

    Adds each simulated success rate to the contender's row in ``rows``, a comparison's entries.

    Returns:
        The rank violation and Pearson's correlation, for each of the two simulators. None if there
        are fewer than three contenders, or if one cannot be simulated.
    """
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
