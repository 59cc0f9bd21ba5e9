"""Tracks of a box whose truth is known."""

import numpy as np

from simreal_ros.pushing import slide


def detections(speed, friction=0.35, rate=50, lead=0.5, tail=0.5, noise=0, heading=0, t0=0, drag=0):
    """Stamps and positions of a box that rests, slides and rests again."""
    times = np.arange(0, lead + float(slide.duration(speed, friction, drag)) + tail, 1 / rate)
    along = slide.travelled(times - lead, speed, friction, drag)
    points = np.outer(along, [np.cos(heading), np.sin(heading)])
    points += np.random.default_rng(0).normal(0, noise, points.shape)
    return [(round((t0 + t) * 1e9), x, y) for t, (x, y) in zip(times, points.tolist(), strict=True)]


def session(speeds=(0.8, 1.1, 1.4, 1.7), friction=0.3, rate=100, back="jump", noise=0, seed=0):
    """Times and x, y, z of slides from one mark, with the box brought ``back`` after each.

    It "jump"s there, is "dragged" or "carried" by a hand, or is brought there "unseen".
    """
    rng, parts, rest = np.random.default_rng(seed), [], np.arange(round(0.5 * rate))
    for speed in speeds:
        times = np.arange(0, 1 + float(slide.duration(speed, friction)), 1 / rate)
        along = slide.travelled(times - 0.5 - rng.uniform(0, 1 / rate), speed, friction)
        heading = rng.normal(0, 0.03)
        parts.append(np.outer(along, [np.cos(heading), np.sin(heading), 0]))
        phase = np.linspace(0, 1, round(rng.uniform(0.7, 1.5) * rate))
        share = phase**3 * (10 - 15 * phase + 6 * phase**2)  # a hand moves with the least jerk
        way = np.outer(1 - share, parts[-1][-1])
        way[:, 2] = 0.12 * np.sin(np.pi * share) * (back == "carried")
        parts += {"jump": [], "unseen": [way * np.nan]}.get(back, [way])
    places = np.vstack([*parts, np.zeros((len(rest), 3))]) + np.array([0, 0, 0.02])
    seen = ~np.isnan(places[:, 0])
    return (np.arange(len(places)) / rate)[seen], rng.normal(places[seen], noise)
