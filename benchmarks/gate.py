"""Error rates and power of the gate and the comparison: `python benchmarks/gate.py [--live]`.

Results are drawn at random, and judged after every trial. With --live, two gates at 99% run on the
reference world instead.
"""

import math
import sys

import numpy as np
from common import run, table
from scipy.special import xlogy
from scipy.stats import fisher_exact

from simreal_ros.data.scores import Score
from simreal_ros.evaluation import sequential
from simreal_ros.evaluation.comparison import Comparison, Entry
from simreal_ros.evaluation.gate import Gate

RUNS, REQUIRE = 2000, 0.95
PATIENCE = 1760  # trials, after which a live gate at 95% gives up


def draw(rng: np.random.Generator, rate: float, trials: int, streak: float = 0) -> np.ndarray:
    """Successes of each run: independent, or a Markov chain whose misses have that mean streak."""
    chance = rng.random((trials, RUNS))
    hits = chance < rate
    for trial in range(1, trials) if streak else ():
        stays = 1 - (1 - rate) / rate / streak
        hits[trial] = chance[trial] < np.where(hits[trial - 1], stays, 1 / streak)
    return hits.T


def share(flags: object) -> str:
    return f"{np.mean(flags):.1%}"


def gate_row(rate: float, streak: float, unmeasured: float = 0) -> list[object]:
    rng = np.random.default_rng(0)
    runs, counts = draw(rng, rate, PATIENCE, streak), np.arange(1, PATIENCE + 1)
    enough = -math.log(sequential.ALPHA)
    by_counts, verdicts, delayed = [], [], []
    for hits, measured in zip(runs, rng.random(runs.shape) >= unmeasured, strict=True):
        hits = hits & measured
        above = sequential.evidence_above(REQUIRE, hits.cumsum(), counts) >= enough
        below = sequential.evidence_above(1 - REQUIRE, (~hits).cumsum(), counts) >= enough
        decided, gate, verdict = np.flatnonzero(above | below), Gate(REQUIRE), "inconclusive"
        for last in decided:  # the gate can have no verdict at any other trial
            for trial in range(gate.trials, last + 1):
                gate.add(Score(trial, bool(hits[trial]), bool(measured[trial])))
            if (verdict := gate.verdict) != "inconclusive":
                break
        plain = "inconclusive" if not len(decided) else "pass" if above[decided[0]] else "fail"
        by_counts.append(plain)
        verdicts.append(verdict)
        delayed.append(plain == "pass" and (verdict, gate.trials) != ("pass", decided[0] + 1))
    misses = f"streaks of {streak}" if streak else "independent"
    return [
        f"{rate:.0%}",
        misses + (f"; {unmeasured:.0%} of trials unmeasured" if unmeasured else ""),
        *(
            f"{share(np.equal(found, 'pass'))} / {share(np.equal(found, 'fail'))}"
            for found in (by_counts, verdicts)
        ),
        share(delayed),
        share(runs[:, : Gate(REQUIRE).more_trials(1)].all(axis=1)),
    ]


def first_winner(hits: list[np.ndarray], paces: list[int]) -> tuple[str | None, int]:
    """The winner's index, and the round in which it was named. Entries take ``paces`` a round."""
    rounds = len(hits[0]) // paces[0]
    n = np.outer(paces, np.arange(1, rounds + 1))
    k = np.array([one.cumsum()[upto - 1] for one, upto in zip(hits, n, strict=True)])

    def fit(k: np.ndarray, n: np.ndarray) -> np.ndarray:
        return xlogy(k, k / n) + xlogy(n - k, 1 - k / n)

    # No mixture's likelihood ratio exceeds the greatest one, so the other rounds can be skipped.
    second, best = np.argsort(k / n, axis=0)[-2:, None]
    k2, n2 = (np.vstack([np.take_along_axis(v, at, 0) for at in (best, second)]) for v in (k, n))
    greatest = fit(k2, n2).sum(axis=0) - fit(k2.sum(axis=0), n2.sum(axis=0))
    for at in np.flatnonzero(greatest >= math.log(len(hits) / sequential.ALPHA)):
        if winner := compared([one[:upto] for one, upto in zip(hits, n[:, at], strict=True)]):
            return winner, at + 1
    return None, rounds


def compared(hits: list[np.ndarray]) -> str | None:
    entries = [Entry(str(at), one, np.ones_like(one), timed=True) for at, one in enumerate(hits)]
    winner = Comparison(entries).winner
    return winner and winner.name


def races(rates: list[float], paces: list[int], rounds: int, streak: float = 0) -> list[tuple]:
    rng = np.random.default_rng(0)
    drawn = [draw(rng, r, pace * rounds, streak) for r, pace in zip(rates, paces, strict=True)]
    return [first_winner(list(hits), paces) for hits in zip(*drawn, strict=True)]


def false_winner_row(name: str, paces: list[int], streak: float = 0) -> list[object]:
    found = (
        races([rate] * len(paces), paces, 1000, streak) if rate >= 0.5 or not streak else None
        for rate in EQUAL_RATES
    )
    return [name, *(share([bool(winner) for winner, _ in one]) if one else "" for one in found)]


def power_row(better: float, worse: float, trials: int) -> list[object]:
    rng = np.random.default_rng(0)
    pairs = list(zip(draw(rng, better, trials), draw(rng, worse, trials), strict=True))
    tables = ([[a.sum(), (~a).sum()], [b.sum(), (~b).sum()]] for a, b in pairs)
    return [
        f"{better:.0%} and {worse:.0%}",
        trials,
        share([compared(list(pair)) == "0" for pair in pairs]),
        share([fisher_exact(counts).pvalue < sequential.ALPHA for counts in tables]),
        round(np.mean([rounds for _, rounds in races([better, worse], [1, 1], 3000)])),
    ]


def live_row(policy: str, status: int) -> list[object]:
    options = ["--policy", policy, "--gate", 0.99, "--seed", 1]
    found = run(*options, "--set", "world.frame_rate=25", status=status)["gate"]
    return [f"`{policy}`", found["verdict"], f"{found['successes']} of {found['trials']}"]


EQUAL_RATES = (0.05, 0.3, 0.5, 0.8, 0.95, 0.99)
GATES = [(0.95, 0), (0.95, 2), (0.95, 5), (0.95, 10), (0.97, 0), (0.98, 0), (0.99, 0), (0.99, 5)]
GATES += [(0.95, 0, 0.05), (0.99, 0, 0.01), (0.99, 0, 0.1)]
FIELDS = [("2", [1, 1]), ("2, with 5 trials to 1", [1, 5]), ("3", [1] * 3), ("5", [1] * 5)]
FIELDS += [("2, misses in streaks of 2", [1, 1], 2), ("2, in streaks of 5", [1, 1], 5)]
POWERS = [(0.93, 0.68, 60), (0.9, 0.7, 100), (0.7, 0.5, 150), (0.95, 0.85, 200), (0.99, 0.9, 150)]

if __name__ == "__main__" and "--live" in sys.argv:
    table(["policy", "verdict", "hits"], map(live_row, ("calibrated", "two_push"), (1, 0)))
elif __name__ == "__main__":
    table(
        ["rate", "misses", "counts alone: pass / fail", "gate", "withheld", "no miss in 88"],
        (gate_row(*case) for case in GATES),
    )
    table(
        ["entries", *(f"{rate:.0%}" for rate in EQUAL_RATES)],
        (false_winner_row(*case) for case in FIELDS),
    )
    table(
        [
            "rates",
            "trials of each",
            "winner named",
            "Fisher's, one look",
            "mean trials to a winner",
        ],
        (power_row(*case) for case in POWERS),
    )
