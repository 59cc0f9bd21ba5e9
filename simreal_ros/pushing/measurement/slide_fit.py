"""Fits a slide's track by least squares, for the launch speed and for how the path bends.

Under Coulomb friction the distance is a parabola in time. Its free part, after the arm has let go,
is extrapolated back to where the box started.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.polynomial import polynomial

from simreal_ros.common.arrays import Floats
from simreal_ros.pushing.measurement.segmenter import Slide

# The last few percent of a slide are hard to tell from rest, and are not fitted.
_FITTED_FRACTION = 0.97
_FEWEST_FRAMES = 4
_FRAMES_FOR_CUBIC = 8
_NOISE_FLOOR = 1e-5  # m; no tracker is better, and exact tracks must not yield outliers
# A precise launch speed's largest relative standard error. The friction's is twice that.
_LOOSEST_SPEED = 0.01
_RELEASES_TRIED = 40
_LEAST_PUSH = 0.2  # the fraction of friction's force with which an arm counts as pushing
_FRAMES_AT_REST = 5
_CHANCE = 4.0  # standard errors that the best of the releases tried may reach by chance

_FEWEST_PATH_FRAMES = 5
_ARRIVED = 0.01  # the fraction of the slide that is left when the frames stop counting
_LET_GO = 0.7  # and that is left when an arm has surely let go


@dataclass(frozen=True)
class TrackFit:
    """What a polynomial through a slide's track says about its launch.

    Attributes:
        launch_speed: The speed that a free slide along this track had at the start, in m/s. An arm
            that carries the box for a while counts as having launched it that much faster.
        projected: The distance that the track was heading for, in metres.
        residual: The root mean square misfit, in metres.
        slowing: Whether the box slowed all the way, as only one that is left to itself does.
        precise: Whether the free slide was seen well enough for its launch speed to give the
            friction.
    """

    launch_speed: float
    projected: float
    residual: float
    slowing: bool = True
    precise: bool = False


def fit_track(slide: Slide) -> TrackFit | None:
    """Fits the distance along a slide against time. None if there are too few frames.

    Outlying frames, and those in which the arm still pushes, are left out.
    """
    times, along = _slowing_part(slide)
    if len(times) < _FEWEST_FRAMES:
        return None
    enough_to_judge = len(times) >= _FRAMES_FOR_CUBIC
    curve = _fit(times, along)
    misfits = np.abs(curve.residuals)
    agreeing = misfits < 6 * max(float(np.median(misfits)), _NOISE_FLOOR)
    if not agreeing.all() and agreeing.sum() >= _FEWEST_FRAMES:
        times, along = times[agreeing], along[agreeing]
        curve = _fit(times, along)

    residual = float(np.sqrt(np.mean(curve.residuals**2)))
    if not curve.slows_all_the_way():
        return TrackFit(0.0, 0.0, residual, slowing=False) if enough_to_judge else None
    while pushed := _frames_pushed(times, along):
        times, along = times[pushed:], along[pushed:]
    free = _fit(times, along)
    if free.slows_all_the_way() and not _is_chance(free, curve):
        curve = free
    launch_speed, error_per_noise, projected = _extrapolate(curve)
    # A few frames may lie on a parabola by luck, so the box at rest also shows the noise.
    noise = max(curve.noise(), _noise_at_rest(slide), _NOISE_FLOOR)
    # The middle of a spinning box circles its centre of mass. Along the track that looks like
    # a changing friction, which would not bend the track.
    wobbles = len(curve.coefficients) > 3 and _bend(slide) > 3 * noise
    tight = error_per_noise * noise < _LOOSEST_SPEED * launch_speed
    precise = curve is free and tight and not wobbles
    return TrackFit(launch_speed, projected, residual, precise=precise)


def fit_veer(slide: Slide, struck: bool) -> float | None:
    """The angle from a slide's launch direction to the line between its ends, in radians.

    A steady sideways force, as on a tilted table, turns the box more and more as it slows. With a
    fraction ``r`` of the slide still to go, the box is ``veer * distance * r * log(r)`` from that
    line. For a box that an arm ``struck``, only the part after it has surely let go is fitted.

    Returns None if there are too few frames, or the track is exactly straight.
    """
    if not (slide.at_rest and slide.distance):
        return None
    along = np.subtract(slide.end, slide.start) / slide.distance
    offsets = (np.array([seen[1:] for seen in slide.detections]) - slide.end) / slide.distance
    left, lateral = -offsets @ along, offsets @ [-along[1], along[0]]
    free = (left > _ARRIVED) & (left < (_LET_GO if struck else 1))
    left, lateral = left[free], lateral[free]
    if len(left) < _FEWEST_PATH_FRAMES or left.max() < _LET_GO / 2 or not lateral.any():
        return None
    # While an arm pushes, the box may move off the line, so the free part has a slope of its own.
    basis = np.column_stack([left * np.log(left), left][: 1 + struck])
    return float(np.linalg.lstsq(basis, lateral, rcond=None)[0][0])


class _Curve(NamedTuple):
    """Distance along the track, as a polynomial in the time since the first frame fitted."""

    coefficients: Floats
    covariance: Floats  # of the coefficients, for a noise of 1
    residuals: Floats
    span: float

    def speeds(self) -> Floats:
        times = np.linspace(0, self.span, 9)
        return np.asarray(polynomial.polyval(times, polynomial.polyder(self.coefficients)))

    def noise(self) -> float:
        freedom = len(self.residuals) - len(self.coefficients)
        return math.sqrt(self.residuals @ self.residuals / freedom)

    def slows_all_the_way(self) -> bool:
        speeds = self.speeds()
        regained = np.max(speeds - np.minimum.accumulate(speeds))
        slows = speeds[0] - speeds[-1] > 1e-3 * self.span
        return bool(speeds[0] > 0 and slows and regained <= 0.1 * speeds[0])


def _is_chance(free: _Curve, whole: _Curve) -> bool:
    """Whether a release leaves only a loose fit, which does not even contradict the whole track's.

    Noise alone suggests a late release in a few tracks of a hundred.
    """
    speed, error_per_noise, _ = _extrapolate(free)
    error = error_per_noise * whole.noise()
    overall = _extrapolate(whole)[0]
    return (
        error > _LOOSEST_SPEED * speed and abs(speed**2 - overall**2) < 2 * _CHANCE * speed * error
    )


def _extrapolate(curve: _Curve) -> tuple[float, float, float]:
    """The speed at the start, its standard error for a noise of 1, and the distance to the stop."""
    first, *_, last = curve.speeds()
    average = (first - last) / curve.span
    braking = -polynomial.polyval([0, curve.span], polynomial.polyder(curve.coefficients, 2))
    early, late = np.clip(braking, average / 2, average * 2)
    behind = max(curve.coefficients[0], 0)
    speed = math.sqrt(first**2 + 2 * early * behind)
    gradient = np.array([early, first, -2 * behind]) / speed  # by the coefficients
    error = math.sqrt(gradient @ curve.covariance[:3, :3] @ gradient)
    reached = polynomial.polyval(curve.span, curve.coefficients)
    return speed, error, float(reached + max(last, 0) ** 2 / (2 * late))


def _noise_at_rest(slide: Slide) -> float:
    positions = [seen[1:] for seen in slide.detections[-_FRAMES_AT_REST:]]
    return math.sqrt(np.var(positions, axis=0, ddof=1).mean()) if slide.at_rest else 0.0


def _bend(slide: Slide) -> float:
    """The box's median distance from the straight line between the slide's ends."""
    offsets = np.array([seen[1:] for seen in slide.detections]) - slide.start
    x, y = np.subtract(slide.end, slide.start) / slide.distance
    under_way = offsets @ [x, y] < _FITTED_FRACTION * slide.distance
    return float(np.median(np.abs(offsets[under_way] @ [-y, x]))) if under_way.any() else 0.0


def _slowing_part(slide: Slide) -> tuple[Floats, Floats]:
    """Times and distances along the track, after the top speed and before the box stopped."""
    first_stamp = slide.detections[0][0]
    times = np.array([stamp - first_stamp for stamp, _, _ in slide.detections]) * 1e-9
    offsets = np.array([seen[1:] for seen in slide.detections]) - slide.start
    if not slide.distance:
        return times[:0], times[:0]
    along = offsets @ np.subtract(slide.end, slide.start) / slide.distance
    if slide.at_rest:
        # Two frames in a row must be there: one alone may be a false detection.
        arrived = np.minimum(along[:-1], along[1:]) >= _FITTED_FRACTION * slide.distance
        times, along = times[: arrived.argmax()], along[: arrived.argmax()]
    if len(times) < 2 * _FEWEST_FRAMES:
        return times, along
    speeds = np.diff(along) / np.diff(times)
    fastest = int(speeds[: len(speeds) // 2].argmax()) + 1
    return times[fastest:], along[fastest:]


def _frames_pushed(times: Floats, along: Floats) -> int:
    """How many of the first frames show the arm still pushing.

    A carried box keeps its speed, so the fastest frame may be long before the release. The release
    is a change point, before which the box slowed clearly less than after.
    """
    count = len(times)
    if count <= _FEWEST_FRAMES + 1:
        return 0
    phase = (times - times[0]) / (times[-1] - times[0])
    releases = np.linspace(0, phase[-_FEWEST_FRAMES], _RELEASES_TRIED + 1)[1:]
    hinges = np.maximum(releases - phase[:, None], 0) ** 2
    basis, columns = polynomial.polyvander(phase, 2), np.c_[along, hinges]
    parabolas = np.linalg.lstsq(basis, columns, rcond=None)[0]
    left = columns - basis @ parabolas
    residuals, hinges = left[:, :1], left[:, 1:]
    weights = np.sum(hinges * residuals, axis=0) / np.sum(hinges**2, axis=0)
    slowing = weights * parabolas[2, 1:] - parabolas[2, 0]
    misfits = np.mean((residuals - weights * hinges) ** 2, axis=0)
    best = int(np.argmin(np.where(weights > 0, misfits, np.inf)))
    changed = _schwarz(misfits[best], count, 3) < _schwarz(np.mean(residuals**2), count, 2)
    carried = changed and weights[best] > _LEAST_PUSH * slowing[best] > 0
    return int(np.searchsorted(phase, releases[best])) if carried else 0


def _fit(times: Floats, along: Floats) -> _Curve:
    """A parabola, or a cubic where the deceleration clearly changes."""
    count, span, fits = len(times), times[-1] - times[0], []
    for degree in (2, 3) if count >= _FRAMES_FOR_CUBIC else (2,):
        basis = polynomial.polyvander(times - times[0], degree)
        inverse = np.linalg.pinv(basis)
        coefficients = inverse @ along
        residuals = along - basis @ coefficients
        curve = _Curve(coefficients, inverse @ inverse.T, residuals, span)
        fits.append((_schwarz(float(np.mean(residuals**2)), count, degree), curve))
    return min(fits, key=lambda fit: fit[0])[1]


def _schwarz(misfit: float, count: int, parameters: int) -> float:
    """Schwarz's criterion, from the mean squared residual. The better model has the lower one."""
    return count * math.log(max(misfit, _NOISE_FLOOR**2)) + parameters * math.log(count)
