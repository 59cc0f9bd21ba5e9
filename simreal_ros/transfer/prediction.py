"""Predicts what policies will do on the robot, from episodes in draws of the corrected model.

Every seed is played three times: in the model as it came, in the best fit, and in a draw. What a
seed does to all of them cancels in their differences, which so show what the model does.
"""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import betaincinv, stdtrit

from simreal_ros.common import workers
from simreal_ros.common.arrays import Floats
from simreal_ros.common.documents import Document
from simreal_ros.common.errors import listed
from simreal_ros.engines.parameters import Values
from simreal_ros.sysid.correction import Correction
from simreal_ros.transfer.episodes import (
    RETURN,
    STEPS,
    SUCCESS,
    TERMINATED,
    EnvSetup,
    EpisodeResult,
    Episodes,
)

ACTUATORS = "actuator model"
# The groups in which corrections are undone, by how the last part of a value's name begins.
_GAPS = {
    "delay": ("delay",),
    "encoder offsets": ("offset",),
    "masses": ("mass", "inertia", "centre", "payload"),
    "joint friction": ("damping", "dry_friction", "creep", "stiffness"),
    "armature": ("armature",),
    "motors": ("gain", "velocity_gain", "gear", "motor_constant", "force_limit"),
    "gravity": ("tilt", "gravcomp"),
    "joint limits": ("lower", "upper"),
    "wheels": ("wheel_radius", "radius", "track"),
}
_CONTACT = "contact"  # all else
_GAP_EPISODES = 32
_OFTEN = 0.02  # of the steps

Progress = Callable[[Iterable[list[EpisodeResult]], int], Iterable[list[EpisodeResult]]]


class Metric(NamedTuple):
    """A mean over episodes, and its 95% interval."""

    mean: float
    low: float
    high: float


class Played(NamedTuple):
    """An episode in a drawn model: its seed, the draw's seed and values, and how it went."""

    seed: int
    draw: int
    values: Values
    outcome: EpisodeResult


@dataclass(frozen=True)
class Prediction:
    """What one policy is predicted to do.

    Attributes:
        policy: Its name, as it was given.
        before: Each metric in the model as it came. The interval is that of so few episodes.
        after: Each metric on the robot. The interval also holds 95% of the draws' own means.
        gaps: By group, what the robot's difference from the model as it came does to the return.
            The largest comes first.
        played: The episodes in drawn models, draw by draw.
    """

    policy: str
    before: dict[str, Metric]
    after: dict[str, Metric]
    gaps: dict[str, Metric]
    played: list[list[Played]]

    @property
    def criterion(self) -> str:
        """The metric by which policies are ranked."""
        return SUCCESS if SUCCESS in self.after else RETURN

    @property
    def warnings(self) -> list[str]:
        """Why the prediction may not hold."""
        outcomes = [one.outcome for draw in self.played for one in draw]
        beyond = sum((one.beyond for one in outcomes), Counter())
        steps, found = sum(one.metrics[STEPS] for one in outcomes), []
        for kind, words in (("position", "goes further"), ("speed", "moves faster")):
            parts = [
                f"'{joint}' in {count / steps:.0%} of the steps"
                for (joint, its), count in beyond.most_common()
                if its == kind and count > _OFTEN * steps
            ]
            if parts:
                found.append(
                    f"under {self.policy} the robot {words} than it did in the recording, where "
                    f"the model is only a guess: {listed(parts, 4)}. Record such motions too"
                )
        if count := sum(one.diverged for one in outcomes):
            found.append(
                f"under {self.policy} the physics diverged in {count} of {len(outcomes)} episodes, "
                "whose figures mean little. Give the model a shorter time step"
            )
        return found

    def ahead_of(self, other: "Prediction") -> float:
        """The fraction of the draws in which this policy does better. The return breaks a tie."""
        ours, theirs = (
            np.array(
                [
                    _table(_outcomes(one.played), key).mean(axis=1)
                    for key in (self.criterion, RETURN)
                ]
            )
            for one in (self, other)
        )
        signs = np.sign(2 * np.sign(ours[0] - theirs[0]) + np.sign(ours[1] - theirs[1]))
        return float(np.mean(signs + 1) / 2)

    def summary(self) -> Document:
        """Its entry in ``simreal evaluate --json``."""
        parts = {"before": self.before, "after": self.after, "gaps": self.gaps}
        tables = {key: {n: one._asdict() for n, one in part.items()} for key, part in parts.items()}
        return {"policy": self.policy, **tables, "warnings": self.warnings}


def try_out(setup: EnvSetup, policies: Sequence[str]) -> list[str]:
    """Plays each policy once, so that a fault shows at once. Returns the metrics' names."""
    values = Correction.load(setup.folder).values
    played = [one for p in policies for one in Episodes(setup, p, values, True, [0]).run()]
    return list(dict.fromkeys(key for one in played for key in one.metrics))


def predict(
    setup: EnvSetup,
    policies: Sequence[str],
    draws: int,
    episodes: int,
    seed: int = 0,
    scheduler: str = "",
    gaps: bool = True,
    progress: Progress = lambda done, count: done,
) -> list[Prediction]:
    """Plays each policy over so many draws, with so many episodes in each. The best comes first.

    All policies meet the same draws and seeds. The result does not depend on the ``scheduler``.
    """
    fit, rng = Correction.load(setup.folder), np.random.default_rng(seed)
    numbers = rng.integers(2**31, size=draws).tolist()
    seeds = rng.integers(2**31, size=(draws, episodes)).tolist()
    drawn = [fit.draw(number).values for number in numbers]
    few = seeds[: math.ceil(_GAP_EPISODES / episodes)]
    undone = dict(_undone(fit)) if gaps else {}
    rows: dict[str, list[tuple[Values, bool, list[int]]]] = {
        "after": [(values, True, own) for values, own in zip(drawn, seeds, strict=True)],
        "fit": [(fit.values, True, own) for own in seeds],
        "before": [({}, False, own) for own in seeds],
    }
    for gap, values in undone.items():
        rows[gap] = [(values, gap != ACTUATORS, own) for own in few]
    tasks = [Episodes(setup, p, *row) for p in policies for some in rows.values() for row in some]
    done = iter(list(progress(workers.run(tasks, scheduler), len(tasks))))
    found = []
    for policy in policies:
        got = {key: [next(done) for _ in some] for key, some in rows.items()}
        returns = _table(got["fit"][: len(few)], RETURN)
        costs = {gap: _mean(returns - _table(got[gap], RETURN)) for gap in undone}
        played = [
            [Played(own, number, values, one) for own, one in zip(some, outcomes, strict=True)]
            for some, number, values, outcomes in zip(
                seeds, numbers, drawn, got["after"], strict=True
            )
        ]
        before = {key: _estimate(key, got["before"]) for key in _metrics(got["before"])}
        after = {key: _estimate(key, got["after"], got["fit"]) for key in _metrics(got["after"])}
        ranked = dict(sorted(costs.items(), key=lambda item: -abs(item[1].mean)))
        found.append(Prediction(policy, before, after, ranked, played))
    by_success = all(SUCCESS in one.after for one in found)
    keys = [SUCCESS] * by_success + [RETURN]
    return sorted(found, key=lambda one: [-one.after[key].mean for key in keys])


def mean_of(key: str, values: Floats) -> Metric:
    """A metric's mean, with Student's interval, or for a rate the exact binomial one."""
    if key not in (SUCCESS, TERMINATED):
        return _mean(values)
    hits, trials = values.sum(), values.size
    low = betaincinv(hits, trials - hits + 1, 0.025) if hits else 0.0
    high = betaincinv(hits + 1, trials - hits, 0.975) if hits < trials else 1.0
    return Metric(float(hits / trials), float(low), float(high))


def _undone(fit: Correction) -> Iterator[tuple[str, Values]]:
    """For each group that the correction changes, the values without it."""

    def group(name: str) -> str:
        kind = name.rpartition(".")[2]
        return next((gap for gap, kinds in _GAPS.items() if kind.startswith(kinds)), _CONTACT)

    for gap in dict.fromkeys(map(group, fit.values)):
        yield gap, {name: value for name, value in fit.values.items() if group(name) != gap}
    if fit.actuators:
        yield ACTUATORS, fit.values


def _outcomes(played: Sequence[Sequence[Played]]) -> list[list[EpisodeResult]]:
    return [[one.outcome for one in draw] for draw in played]


def _metrics(outcomes: Sequence[Sequence[EpisodeResult]]) -> list[str]:
    """Those that two episodes or more report."""
    counts = Counter(key for row in outcomes for one in row for key in one.metrics)
    return [key for key, count in counts.items() if count > 1 or key == SUCCESS]


def _table(outcomes: Sequence[Sequence[EpisodeResult]], key: str) -> Floats:
    """A row for each draw. An episode that reports no success has none, and otherwise it is NaN."""
    absent = 0.0 if key == SUCCESS else math.nan
    return np.array([[one.metrics.get(key, absent) for one in row] for row in outcomes])


def _mean(values: Floats) -> Metric:
    known = values[~np.isnan(values)]
    half = stdtrit(len(known) - 1, 0.975) * known.std(ddof=1) / math.sqrt(len(known))
    return Metric(*(float(known.mean() + side * half) for side in (0, -1, 1)))


def _estimate(
    key: str,
    outcomes: Sequence[Sequence[EpisodeResult]],
    fit: Sequence[Sequence[EpisodeResult]] = (),
) -> Metric:
    """Given the ``fit``'s episodes, the rows are draws, and the robot is as one more of those."""
    values = _table(outcomes, key)
    mean, low, high = mean_of(key, values)
    if fit:
        # The draws' effects: what is left of their means' variance without their episodes' own.
        moves = np.nan_to_num(values - _table(fit, key))
        draws, episodes = moves.shape
        within = moves.var(axis=1, ddof=1).mean() / episodes
        between = max(moves.mean(axis=1).var(ddof=1) - within, 0.0) * (1 + 1 / draws)
        spread = stdtrit(draws - 1, 0.975) * math.sqrt(between)
        low, high = mean - math.hypot(mean - low, spread), mean + math.hypot(high - mean, spread)
    if key in (SUCCESS, TERMINATED):
        low, high = max(low, 0.0), min(high, 1.0)
    elif np.nanmin(values) >= 0:
        low = max(low, 0.0)
    return Metric(float(mean), float(low), float(high))
