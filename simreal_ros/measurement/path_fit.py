"""Reads off a slide's track how its path bends.

A steady sideways force, as on a tilted table, turns the box more and more as it slows. With a
share ``r`` of the slide still to go, the box is ``veer * distance * r * log(r)`` from the straight
line between its ends, where ``veer`` is the angle from its launch direction to that line.
"""

import numpy as np

from simreal_ros.measurement.segmenter import Slide

_FEWEST_FRAMES = 5
_ARRIVED = 0.01  # the share of the slide that is left when the frames stop counting
_LET_GO = 0.7  # and that is left when an arm has surely let go


def fit_veer(slide: Slide, struck: bool) -> float | None:
    """None if there are too few frames to tell, or the track is exactly straight."""
    if not (slide.at_rest and slide.distance):
        return None
    along = np.subtract(slide.end, slide.start) / slide.distance
    offsets = (np.array([seen[1:] for seen in slide.detections]) - slide.end) / slide.distance
    left, aside = -offsets @ along, offsets @ [-along[1], along[0]]
    free = (left > _ARRIVED) & (left < (_LET_GO if struck else 1))
    left, aside = left[free], aside[free]
    if len(left) < _FEWEST_FRAMES or left.max() < _LET_GO / 2 or not aside.any():
        return None
    # While an arm pushes, the box may move off the line, so the free part has a slope of its own.
    basis = np.column_stack([left * np.log(left), left][: 1 + struck])
    return float(np.linalg.lstsq(basis, aside, rcond=None)[0][0])
