"""The pushes again, in order: what was known after each, and what had been predicted of it."""

from dataclasses import dataclass

import numpy as np

from simreal_ros.arrays import Floats
from simreal_ros.calibration import offline
from simreal_ros.measurement.source import Source
from simreal_ros.records.push import Outcome
from simreal_ros.task import slide

_MOST_FITS = 150


@dataclass(frozen=True)
class History:
    """``frictions`` has rows of pushes so far, mean, low and high.

    ``slides`` has rows of the measured distance, the simulator's prediction, and the calibrator's
    from the pushes before it.
    """

    frictions: Floats
    slides: Floats
    changes: list[int]
    effective: bool


def retrace(source: Source) -> History:
    """In a long run the estimate is renewed less and less often."""
    calibrator, count = offline.starting(source), len(source.pushes)
    renewals = set(np.geomspace(1, max(count, 1), _MOST_FITS).round().astype(int).tolist())
    estimate, frictions, slides, waiting, seen = calibrator.estimate(), [], [], [], 0
    for number, push in enumerate(source.pushes, 1):
        if calibrator.add(push):
            seen += 1
            if push.outcome is Outcome.STOPPED:
                waiting.append((push.known_speed, push.distance))
        if seen > estimate.pushes and (count <= _MOST_FITS or number in renewals):
            speed, distance = np.array(waiting, dtype=float).reshape(-1, 2).T
            believed = slide.distance(speed, source.rig.belief.friction)
            slides.append(np.column_stack([distance, believed, estimate.predict(speed).mean]))
            estimate, waiting = calibrator.estimate(), []
            frictions.append((seen, *vars(estimate.friction).values()))
    return History(
        np.reshape(frictions, (-1, 4)),
        np.concatenate(slides) if slides else np.empty((0, 3)),
        [index + 1 for index in estimate.changes],
        estimate.effective,
    )
