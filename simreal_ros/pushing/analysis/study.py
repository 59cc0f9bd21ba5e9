"""A Monte Carlo study: how often each method hits, by the real pushes that it may learn from.

"Real" is a simulated world that the methods do not know. A study is cut into tasks that can run
anywhere, in any order, with the same result.
"""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from simreal_ros.common.documents import Document
from simreal_ros.common.errors import InputError
from simreal_ros.pushing.analysis import simulated_trials
from simreal_ros.pushing.analysis.simulated_trials import Demonstrator, Practice
from simreal_ros.pushing.policies import catalog
from simreal_ros.pushing.policies.base import Policy
from simreal_ros.pushing.policies.baselines import Randomized
from simreal_ros.pushing.policies.demonstrations import Imitation
from simreal_ros.pushing.policies.two_push import TwoPush
from simreal_ros.pushing.rig import Rig
from simreal_ros.pushing.worlds import batch
from simreal_ros.pushing.worlds.world import World

CEILING, _UNFILTERED = "best_one_push", "imitation_unfiltered"
_DEFAULT_METHODS = (*catalog.STRIKING, CEILING)
WORLDS = (
    "reference",
    "slick",
    "grippy",
    "weak_arm",
    "viscous",
    "glitches",
    "rough_patch",
    "as_believed",
)
# What a sweep may change besides `world.*` and `data.*`, with its limits.
_SWEEPABLE = {"width": (0, Randomized.WIDEST), "wobble": (0, 0.5), "blunders": (0, 1)}

_MOST_REAL_TRIALS = 100_000
_REPEATS_IN_A_TASK = 25
_ALL_REPEATS_UP_TO = 3  # real trials
_CHANCES_ASKED = 200  # targets of each repeat

_Cell = tuple[str, tuple[float, ...], str, int]  # world, swept values, method, real trials
Scores = dict[int, list[tuple[float, float]]]  # by real trials: each repeat's success and chance


@dataclass(frozen=True)
class Study:
    """The plan of a study: every method, in every world, after every number of real pushes.

    Attributes:
        rig: The rig, whose belief is what the methods start from.
        world: The reference world, of which each named one is a variation.
        methods: The names of bundled methods, or ``module:Class``.
        worlds: Names from ``WORLDS``.
        real_trials: The numbers of real pushes after which a method is tried.
        targets: On how many new targets it is tried each time.
        repeats: How often a method is trained afresh, at most.
        seed: The seed of all that is random.
        sweep: The values to try for ``width``, ``wobble``, ``blunders``, ``world.KEY`` or
            ``data.KEY``. The last changes only the world that is practised in.
    """

    rig: Rig
    world: World
    methods: Sequence[str] = _DEFAULT_METHODS
    worlds: Sequence[str] = WORLDS[:1]
    real_trials: Sequence[int] = (1, 3, 10, 30, 100)
    targets: int = 2000
    repeats: int = 150
    seed: int = 0
    sweep: Mapping[str, Sequence[float]] = field(default_factory=dict)

    def repeats_at(self, real_trials: int, method: str) -> int:
        """How many of the repeats go on to so many real trials.

        The more pushes a policy has learnt from, the less one repeat differs from the next.
        """
        if method == Randomized.name:
            return self.repeats
        fewest = max(min(self.real_trials), _ALL_REPEATS_UP_TO)
        fraction = fewest / max(real_trials, fewest)
        return min(max(math.ceil(fraction * self.repeats), 10), self.repeats)

    def tasks(self) -> list["StudyTask"]:
        """Cuts the study into tasks. Raises an InputError for anything that could not be run."""
        if not 0 <= min(self.real_trials) <= max(self.real_trials) <= _MOST_REAL_TRIALS:
            raise InputError(f"the real trials must be from 0 to {_MOST_REAL_TRIALS}")
        if unknown := [name for name in self.worlds if name not in WORLDS]:
            raise InputError(f"there is no world '{unknown[0]}': use {', '.join(WORLDS)}")
        tasks = []
        for name, setting in itertools.product(
            self.worlds, itertools.product(*self.sweep.values())
        ):
            swept = dict(zip(self.sweep, setting, strict=True))
            world = _changed(self.world, _world_changes(self.rig, self.world, name), "")
            world = _changed(world, swept, "world.")
            data = _changed(world, swept, "data.")
            tasks += [
                StudyTask(self, method, name, swept, world, data, first)
                for method in self.methods
                for first in range(0, self.repeats, _REPEATS_IN_A_TASK)
            ]
        for key, values in self.sweep.items():
            _check_sweep(key, values)
        for method in self.methods:
            _policy(method, self.rig, {}, 0)
        if {Imitation.name, _UNFILTERED} & set(self.methods) and 0 in self.real_trials:
            raise InputError("imitation needs at least one real trial: leave out one or the other")
        return tasks


@dataclass(frozen=True)
class StudyTask:
    """Some repeats of one method, from the one numbered ``first``, with these ``swept`` values.

    The method practises in the world ``data``, and is tried in ``world``.
    """

    study: Study
    method: str
    world_name: str
    swept: Mapping[str, float]
    world: World
    data: World
    first: int

    def run(self) -> Scores:
        """By the number of real trials: each repeat's success rate, and the one it predicted."""
        study, scores = self.study, defaultdict(list)
        demonstrator = Demonstrator(
            **{k: v for k, v in self.swept.items() if k in Demonstrator._fields}
        )
        for repeat in range(self.first, min(self.first + _REPEATS_IN_A_TASK, study.repeats)):
            rng = np.random.default_rng([study.seed, repeat])
            policy = _policy(self.method, study.rig, self.swept, int(rng.integers(2**31)))
            practice = Practice(policy, self.data, rng, demonstrator) if policy else None
            for count in sorted(
                n for n in study.real_trials if repeat < study.repeats_at(n, self.method)
            ):
                if practice:
                    practice.until(count)
                scores[count].append(self._score(policy, [study.seed, repeat, count + 1]))
        return dict(scores)

    def _score(self, policy: Policy | None, seed: list[int]) -> tuple[float, float]:
        rig, rng = self.study.rig, np.random.default_rng(seed)
        targets = rig.targets.draw(rng, self.study.targets)
        if policy is None:
            trials, chance = simulated_trials.play_best(rig, self.world, targets, rng), math.nan
        else:
            trials = simulated_trials.play(policy, self.world, targets, rng)
            asked = targets[:_CHANCES_ASKED]
            chance = float(policy.chance(asked, policy.speed_for(asked)).mean())
        return float(trials.hits.mean()), chance


def methods_for(rig: Rig) -> tuple[str, ...]:
    """All the default methods, without ``two_push`` on a rig that cannot nudge."""
    try:
        TwoPush(rig)
    except InputError:
        return tuple(name for name in _DEFAULT_METHODS if name != TwoPush.name)
    return _DEFAULT_METHODS


def rows(tasks: Sequence[StudyTask], results: Iterable[Scores]) -> list[Document]:
    """Gathers the tasks' results into a row for each method, world, swept value and trial count.

    The interval is Student's 95% interval over the repeats.
    """
    from scipy.special import stdtrit

    gathered: defaultdict[_Cell, list[tuple[float, float]]] = defaultdict(list)
    for task, scores in zip(tasks, results, strict=True):
        for count, repeats in sorted(scores.items()):
            gathered[task.world_name, tuple(task.swept.values()), task.method, count] += repeats
    study, table = tasks[0].study, []
    for (world, values, method, count), repeats in gathered.items():
        successes, chances = np.array(repeats).T
        mean, trials = float(successes.mean()), len(repeats) * study.targets
        half = float(stdtrit(len(repeats) - 1, 0.975) * successes.std(ddof=1) / len(repeats) ** 0.5)
        half = max(half, 3 / trials)  # the rule of three, for no miss or no hit
        table.append(
            {
                "method": method,
                "world": world,
                **dict(zip(study.sweep, values, strict=True)),
                "real_trials": count,
                "success": mean,
                "low": max(mean - half, 0.0),
                "high": min(mean + half, 1.0),
                "chance": None if method == CEILING else float(chances.mean()),
                "trials": trials,
            }
        )
    return table


def _policy(method: str, rig: Rig, swept: Mapping[str, float], seed: int) -> Policy | None:
    if method == CEILING:
        return None
    if method == Randomized.name:
        return Randomized(rig, swept.get("width", 1.0), seed)
    if method == _UNFILTERED:
        return Imitation(rig, filtered=False)
    if method in catalog.STRIKING or ":" in method:
        return catalog.make(method, rig)
    known = ", ".join((*_DEFAULT_METHODS, _UNFILTERED))
    raise InputError(f"there is no method '{method}' to study: use a module:Class, or {known}")


def _world_changes(rig: Rig, world: World, name: str) -> Document:
    """Each named world is the rig's own, with one thing changed."""
    span = rig.targets.max - rig.targets.min
    start, end = (rig.targets.min + fraction * span for fraction in (0.35, 0.55))
    changes: dict[str, Document] = {
        "slick": {"friction": 0.12},
        "grippy": {"friction": 0.7},
        "weak_arm": {"gain": 0.95, "gain_drop": 0.04},
        "viscous": {"friction": 0.25, "drag": 0.6},
        "glitches": {"glitch_rate": 0.1},
        "rough_patch": {"patch": {"start": start, "end": end, "friction": 2.5 * world.friction}},
        "as_believed": {"friction": rig.belief.friction},
    }
    return changes.get(name, {})


def _changed(world: World, changes: Mapping[str, object], prefix: str) -> World:
    chosen = {key.removeprefix(prefix): v for key, v in changes.items() if key.startswith(prefix)}
    world = World.from_document(world.to_document() | chosen, "the study") if chosen else world
    batch.check(world)
    return world


def _check_sweep(key: str, values: Sequence[float]) -> None:
    if key.startswith(("world.", "data.")):
        return
    if key not in _SWEEPABLE:
        raise InputError(f"cannot sweep '{key}': use world.KEY, data.KEY, {', '.join(_SWEEPABLE)}")
    low, high = _SWEEPABLE[key]
    if outside := [value for value in values if not low <= value <= high]:
        raise InputError(f"'{key}' is {outside[0]:g}, and must be from {low:g} to {high:g}")
