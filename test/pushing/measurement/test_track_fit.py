"""The launch speed of a box that the arm carries before it lets go."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.tracks import detections

from simreal_ros.pushing import slide
from simreal_ros.pushing.measurement.segmenter import Segmenter
from simreal_ros.pushing.measurement.slide_fit import fit_track
from simreal_ros.pushing.sections import Tracking

FRICTION = 0.35


def carried(speed, seconds, rate=50, lead=0.5, noise=0.0, seed=0):
    """A box that keeps its speed for so many seconds, and then slides."""
    times = np.arange(0, 2, 1 / rate)
    along = speed * np.clip(times - lead, 0, seconds)
    along += slide.travelled(times - lead - seconds, speed, FRICTION)
    points = np.random.default_rng(seed).normal(np.c_[along, 0 * along], noise)
    return [(round(t * 1e9), x, y) for t, (x, y) in zip(times, points.tolist(), strict=True)]


def fitted(frames):
    """The fit, and the friction that it implies."""
    segmenter = Segmenter(Tracking())
    (track,) = filter(None, map(segmenter.add, frames))
    fit = fit_track(track)
    return fit, fit and float(slide.friction_for(fit.launch_speed, track.distance))


@given(
    speed=st.floats(0.9, 2),
    seconds=st.floats(0.04, 0.12),
    rate=st.sampled_from([30, 50, 148]),
    lead=st.floats(0.5, 0.53),
)
def test_a_carried_box_is_fitted_from_its_release(speed, seconds, rate, lead):
    fit, friction = fitted(carried(speed, seconds, rate, lead))
    assert fit.precise
    assert friction == pytest.approx(FRICTION, rel=0.02)


def test_an_arm_that_brakes_gently_still_counts_as_pushing():
    def pushed(stamp, x, y):  # the arm makes up for 40% of the friction until 0.58 s
        early = np.clip(0.58 - stamp * 1e-9, 0, 0.08)
        return stamp, x + 0.2 * FRICTION * slide.GRAVITY * (early**2 - 0.08**2), y

    fit, friction = fitted([pushed(*frame) for frame in detections(0.95)])
    assert fit.precise
    assert friction == pytest.approx(FRICTION, rel=0.01)


@pytest.mark.parametrize(("speed", "noise"), [(1.1, 0.0003), (2.0, 0.001)])
def test_noise_does_not_hide_the_release(speed, noise):
    fits = [fitted(carried(speed, 0.1, noise=noise, seed=seed)) for seed in range(40)]
    frictions = [friction for fit, friction in fits if fit.precise]
    assert len(frictions) > 20
    assert np.mean(frictions) == pytest.approx(FRICTION, rel=0.01)


@pytest.mark.parametrize("rate", [30, 50])
def test_a_short_noisy_slide_gives_no_precise_speed(rate):
    fits = [fitted(carried(0.7, 0.1, rate, noise=0.001, seed=seed))[0] for seed in range(40)]
    assert any(fits)
    assert not any(fit and fit.precise for fit in fits)


def test_drag_is_not_taken_for_an_arm_or_a_wobble():
    fit, _ = fitted(detections(3, drag=0.6, noise=0.0003))
    assert fit.precise
    assert fit.launch_speed == pytest.approx(3, rel=0.01)


def test_a_box_that_spins_about_an_off_centre_mass_gives_no_precise_speed():
    def middle(stamp, x, y):
        yaw = 6 * x  # spin and slide end together
        return stamp, x + 0.01 * np.sin(yaw), y + 0.01 * (1 - np.cos(yaw))

    fit, friction = fitted([middle(*frame) for frame in detections(1.8)])
    assert friction != pytest.approx(FRICTION, rel=0.03)
    assert not fit.precise
