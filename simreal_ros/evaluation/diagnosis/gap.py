"""A gap, and its share of the success that the simulator's own policy loses in the real world."""

import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from simreal_ros.arrays import Floats
from simreal_ros.config.rig import Rig
from simreal_ros.task import slide

KINDS = ("contact", "actuation", "sensing", "timing", "direction", "long_tail", "unexplained")


@dataclass(frozen=True)
class Finding:
    """One way in which the trials differ from the simulator.

    ``bias`` gives, for each speed, the logarithm of the factor on the distance. ``scatter`` and
    ``noise`` are added variances, relative and in square metres. A share ``lost`` of the pushes
    miss whatever the aim. ``aside`` holds the shares that miss sideways: as is, and calibrated.
    """

    kind: str
    size: float
    evidence: str
    next: str
    bias: Callable[[Floats], Floats] = np.zeros_like
    scatter: float = 0.0
    noise: float = 0.0
    lost: float = 0.0
    aside: tuple[float, float] = (0.0, 0.0)


@dataclass(frozen=True)
class Ambiguity:
    between: tuple[str, ...]
    measure: str


@dataclass
class Findings:
    found: list[Finding] = field(default_factory=list)
    ambiguities: list[Ambiguity] = field(default_factory=list)


def success(rig: Rig, findings: Sequence[Finding], calibrated: bool = False) -> float:
    """Of one push, by the simulator's own policy, or by one ``calibrated`` to every bias."""
    from scipy.special import ndtr

    targets = rig.targets.evenly(60)
    speeds = slide.speed_for(targets, rig.belief.friction)

    def slid(speeds: Floats) -> Floats:
        bias = sum(one.bias(speeds) for one in findings)
        return np.asarray(slide.distance(speeds, rig.belief.friction) * np.exp(bias))

    # Calibration brings no target within the reach of the rig's speeds.
    reach = slid(np.array([rig.speeds.min, rig.speeds.max]))
    stops = np.clip(targets, *reach) if calibrated else slid(speeds)
    scatter = rig.belief.scatter**2 + sum(one.scatter for one in findings)
    noise = rig.believed_sensor_noise**2 + sum(one.noise for one in findings)
    spread, tolerance = np.sqrt(scatter * stops**2 + noise + 1e-12), rig.targets.tolerance
    within = ndtr((targets + tolerance - stops) / spread) - ndtr(
        (targets - tolerance - stops) / spread
    )
    kept = math.prod((1 - one.lost) * (1 - one.aside[calibrated]) for one in findings)
    return float(within.mean()) * kept


def shapley(players: Sequence[str], worth: Callable[[frozenset[str]], float]) -> dict[str, float]:
    """What each adds to the worth, on average over every order in which they could join."""
    values, count = dict.fromkeys(players, 0.0), len(players)
    groups = [frozenset(g) for n in range(count + 1) for g in itertools.combinations(players, n)]
    worths = {group: worth(group) for group in groups}
    for group, player in itertools.product(groups, players):
        if player not in group:
            weight = 1 / (count * math.comb(count - 1, len(group)))
            values[player] += weight * (worths[group | {player}] - worths[group])
    return values
