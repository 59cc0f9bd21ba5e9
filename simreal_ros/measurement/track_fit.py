"""Reads the launch speed off a slide's track, from how the box slowed."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.polynomial import polynomial

from simreal_ros.arrays import Floats
from simreal_ros.measurement.segmenter import Slide

# The last few percent of a slide are hard to tell from rest, and are not fitted.
_FITTED_SHARE = 0.97
_FEWEST_FRAMES = 4
_FRAMES_FOR_CUBIC = 8
_NOISE_FLOOR = 1e-5  # m; no tracker is better, and exact tracks must not yield outliers


@dataclass(frozen=True)
class TrackFit:
    """``launch_speed`` is the speed that a free slide along this track had at the start.

    An arm that carries the box for a while counts as having launched it that much faster.
    ``projected`` is the distance that the track was heading for, and ``residual`` the rms misfit.
    """

    launch_speed: float
    projected: float
    residual: float
    slowing: bool = True  # all the way, as only a box left to itself does


def fit_track(slide: Slide) -> TrackFit | None:
    """None if there are too few frames to tell."""
    times, along = _free_part(slide)
    if len(times) < _FEWEST_FRAMES:
        return None
    span = times[-1] - times[0]
    phase = (times - times[0]) / span
    curve, residuals = _fit(phase, along)
    agreeing = np.abs(residuals) < 6 * max(float(np.median(np.abs(residuals))), _NOISE_FLOOR)
    if not agreeing.all() and agreeing.sum() >= _FEWEST_FRAMES:
        curve, residuals = _fit(phase[agreeing], along[agreeing])

    residual = float(np.sqrt(np.mean(residuals**2)))
    speeds = polynomial.polyval(np.linspace(0, 1, 9), polynomial.polyder(curve)) / span
    first, last = speeds[0], speeds[-1]
    average = (first - last) / span
    if (
        first <= 0
        or average <= 1e-3
        or np.max(speeds - np.minimum.accumulate(speeds)) > 0.1 * first
    ):
        return (
            TrackFit(0.0, 0.0, residual, slowing=False) if len(times) >= _FRAMES_FOR_CUBIC else None
        )
    braking = -polynomial.polyval([0, 1], polynomial.polyder(curve, 2)) / span**2
    early, late = np.clip(braking, average / 2, average * 2)
    return TrackFit(
        launch_speed=math.sqrt(first**2 + 2 * early * max(curve[0], 0)),
        projected=float(curve.sum() + max(last, 0) ** 2 / (2 * late)),
        residual=residual,
    )


def _free_part(slide: Slide) -> tuple[Floats, Floats]:
    """Times and distances along the track, after the arm let go and before the box stopped."""
    first_stamp = slide.detections[0][0]
    times = np.array([stamp - first_stamp for stamp, _, _ in slide.detections]) * 1e-9
    offsets = np.array([seen[1:] for seen in slide.detections]) - slide.start
    if not slide.distance:
        return times[:0], times[:0]
    along = offsets @ np.subtract(slide.end, slide.start) / slide.distance
    if slide.at_rest:
        # Two frames in a row must be there: one alone may be a false detection.
        arrived = np.minimum(along[:-1], along[1:]) >= _FITTED_SHARE * slide.distance
        times, along = times[: arrived.argmax()], along[: arrived.argmax()]
    if len(times) < 2 * _FEWEST_FRAMES:
        return times, along
    speeds = np.diff(along) / np.diff(times)
    released = int(speeds[: len(speeds) // 2].argmax()) + 1
    return times[released:], along[released:]


def _fit(phase: Floats, along: Floats) -> tuple[Floats, Floats]:
    """A parabola, or a cubic where the deceleration clearly changes (by Schwarz's criterion)."""
    count, fits = len(phase), []
    for degree in (2, 3) if count >= _FRAMES_FOR_CUBIC else (2,):
        basis = polynomial.polyvander(phase, degree)
        curve = np.linalg.lstsq(basis, along, rcond=None)[0]
        residuals = along - basis @ curve
        misfit = max(float(np.mean(residuals**2)), _NOISE_FLOOR**2)
        fits.append((count * math.log(misfit) + degree * math.log(count), curve, residuals))
    _, curve, residuals = min(fits, key=lambda fit: fit[0])
    return curve.astype(float), residuals
