"""Tracks of a box whose truth is known."""

import numpy as np

from simreal_ros.task import slide


def detections(speed, friction=0.35, rate=50, lead=0.5, tail=0.5, noise=0, heading=0, t0=0, drag=0):
    """Stamps and positions of a box that rests, slides and rests again."""
    times = np.arange(0, lead + float(slide.duration(speed, friction, drag)) + tail, 1 / rate)
    along = slide.travelled(times - lead, speed, friction, drag)
    points = np.outer(along, [np.cos(heading), np.sin(heading)])
    points += np.random.default_rng(0).normal(0, noise, points.shape)
    return [(round((t0 + t) * 1e9), x, y) for t, (x, y) in zip(times, points.tolist(), strict=True)]
