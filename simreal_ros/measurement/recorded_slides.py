"""Feeds the slides of a table of frames to the meter, offline or as a replay."""

import dataclasses
import itertools
from collections.abc import Iterator
from pathlib import Path
from statistics import median_low

from simreal_ros.config.rig import Rig
from simreal_ros.errors import InputError
from simreal_ros.measurement.meter import PATIENCE, Meter
from simreal_ros.records import bag_reader, tables
from simreal_ros.records.push import Outcome, Push, Strike, TrialId
from simreal_ros.records.tables import Detection

_SLOWEST_PERIOD_NS, _FASTEST_PERIOD_NS = 10**8, 10**6


def announce(trial: int, detections: list[Detection]) -> Strike:
    """The strike that stands for a recorded slide."""
    return Strike(trial, duration=(detections[-1][0] - detections[0][0]) * 1e-9)


def held(detections: list[Detection], rig: Rig) -> Iterator[Detection]:
    """The last position, repeated for as long as the meter may need to reach a verdict.

    A recording that ends in mid-slide then stops dead, which the meter reports as blocked.
    """
    steps = [b[0] - a[0] for a, b in itertools.pairwise(detections)]
    period = min(max(median_low(steps or [0]), _FASTEST_PERIOD_NS), _SLOWEST_PERIOD_NS)
    stamp, x, y = detections[-1]
    last = stamp + round((PATIENCE + 2 * rig.tracking.settle) * 1e9) + 3 * period
    return ((later, x, y) for later in range(stamp + period, last, period))


def measure(trial: TrialId, detections: list[Detection], rig: Rig) -> Push:
    """The push that one trial's frames show."""
    meter = Meter(rig, unannounced=False)
    meter.announce(announce(0, detections), detections[0][0])
    for index, detection in enumerate(detections):
        for push in meter.see(*detection):
            if push.distance and _moves_again(detections[index:], push.distance, rig):
                return Push(trial, Outcome.DISTURBED, distance=push.distance)
            return dataclasses.replace(push, trial=trial)
    verdicts = (push for detection in held(detections, rig) for push in meter.see(*detection))
    return dataclasses.replace(next(verdicts, Push(0, Outcome.LOST)), trial=trial)


def _moves_again(rest: list[Detection], distance: float, rig: Rig) -> bool:
    _, x, y = rest[0]
    _, last_x, last_y = rest[-1]
    return max(abs(last_x - x), abs(last_y - y)) > max(2 * rig.tracking.moved, 0.05 * distance)


def load(path: Path) -> dict[int, list[Detection]]:
    """The slides to replay. Trials that have names rather than numbers are numbered from 1."""
    slides = {} if bag_reader.is_bag(path) else tables.read(path).slides
    if not slides:
        raise InputError(f"{path} has no frames to replay: it must be a table of trial, t, x and y")
    numbered = {trial: frames for trial, frames in slides.items() if isinstance(trial, int)}
    return numbered if len(numbered) == len(slides) else dict(enumerate(slides.values(), 1))
