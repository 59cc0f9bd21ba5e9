"""Splits the trials into a training and a held-out set, and samples them to bound a fit's cost."""

import itertools
import math
from collections.abc import Sequence

import numpy as np

from simreal_ros.common.errors import NotEnoughEvidence
from simreal_ros.engines.simulator import Episode
from simreal_ros.sysid import baselines
from simreal_ros.sysid.problem import Trials, window

_FEWEST_TRIALS = 3
_HELD_OUT = 0.3  # the fraction of the trials
_PIECES = 6  # into which a recording with too few trials is cut
_MOST_PIECES, _WINDOWS_PER_PIECE = 20, 3  # the same, for one that is replayed in windows
_GAP, _LONGEST_GAP = 0.1, 0.5  # between two pieces: as a fraction of one, and in s
_SHORTEST_PIECE = 0.5  # s
_FEWEST_SAMPLED = 12  # trials


def with_enough_trials(trials: Trials, notes: list[str]) -> Trials:
    """The trials as they are or, if a log of joints has too few, pieces that stand in for them.

    A gap between the pieces keeps those that are held out from touching those that are fitted.
    What is done is added to ``notes``.

    Raises:
        NotEnoughEvidence: There are still too few to split.
    """
    if len(trials) >= _FEWEST_TRIALS:
        return trials
    episodes = [episode for trial in trials.values() for episode in trial]
    total = sum(episode.duration for episode in episodes)
    horizon = min(episode.horizon for episode in episodes)
    count = np.clip(total / (_WINDOWS_PER_PIECE * horizon), _PIECES, _MOST_PIECES)
    length = max(total / count, _SHORTEST_PIECE)
    gap = min(_GAP * length, _LONGEST_GAP)
    pieces: Trials = {}
    for episode in (episode for episode in episodes if episode.divisible):
        ends = np.linspace(0, episode.duration, round(episode.duration / length) + 1)
        for begin, end in itertools.pairwise(ends):
            until = end if end == ends[-1] else end - gap
            pieces[f"{episode.trial}/{len(pieces) + 1}"] = [window(episode, begin, until)]
    if len(pieces) < _FEWEST_TRIALS:
        raise NotEnoughEvidence(
            f"the recording has {len(trials)} usable trial{'s' * (len(trials) > 1)}, and a fit "
            f"that is checked on others needs {_FEWEST_TRIALS}: record ten or more"
        )
    notes.append(
        f"with fewer than {_FEWEST_TRIALS} trials, {len(pieces)} pieces of {length:.1f} s stand in "
        "for them. The intervals cannot show what would differ on another day"
    )
    return pieces


def split(trials: Trials, rng: np.random.Generator) -> tuple[Trials, Trials]:
    """A random split into the trials to fit on, and the 30% to hold out.

    A trial in which nothing moves could not tell two models apart, so it is not held out.
    """
    ranks, moving = rng.permutation(len(trials)), baselines.moving(trials)
    able = np.array([name in moving or len(moving) < 2 for name in trials])
    out = able & (ranks <= np.sort(ranks[able])[round(_HELD_OUT * able.sum()) - 1])
    sides: tuple[Trials, Trials] = {}, {}
    for (name, episodes), side in zip(trials.items(), out.tolist(), strict=True):
        sides[side][name] = episodes
    return sides


def sample(
    trials: Trials, seconds: float, rng: np.random.Generator, longest: float
) -> list[Sequence[Episode]]:
    """A random sample of about so many seconds: whole trials of bodies, or windows of joints' logs.

    It keeps 12 trials or more if there are that many, and spreads the windows over each. A window
    lasts about ``longest`` seconds at most.
    """
    found: list[Sequence[Episode]] = list(trials.values())
    total = sum(episode.duration for trial in found for episode in trial)
    if total <= seconds:
        return found
    whole = not all(episode.divisible for trial in found for episode in trial)
    each = total / len(found) if whole else min(total / len(found), longest)
    count = max(int(seconds / each), _FEWEST_SAMPLED)
    found = [found[k] for k in np.sort(rng.permutation(len(found))[:count])]
    return (
        found if whole else [_windows(trial, seconds / len(found), rng, longest) for trial in found]
    )


def _windows(
    trial: Sequence[Episode], seconds: float, rng: np.random.Generator, longest: float
) -> list[Episode]:
    total = sum(episode.duration for episode in trial)
    if len(trial) > 1 and max(episode.duration for episode in trial) <= longest:
        count = max(round(len(trial) * seconds / total), 1)
        return [trial[k] for k in np.sort(rng.permutation(len(trial))[:count])]
    windows = []
    for episode in trial:
        wanted = max(seconds * episode.duration / total, 10 * float(np.diff(episode.times).max()))
        if wanted >= episode.duration or episode.bodies:
            windows.append(episode)
            continue
        count = math.ceil(wanted / longest - 0.5) or 1
        stride, length = episode.duration / count, wanted / count
        begins = np.arange(count) * stride + rng.uniform(0, stride - length, count)
        windows += [window(episode, begin, begin + length) for begin in begins]
    return windows
