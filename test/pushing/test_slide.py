import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.integrate import solve_ivp

from simreal_ros.pushing import slide
from simreal_ros.pushing.worlds import batch
from simreal_ros.pushing.worlds.world import World

speeds, frictions = st.floats(0.05, 8), st.floats(0.03, 2)


@given(speeds, frictions, st.sampled_from([0, 1e-7, 1e-4, 0.01, 0.6, 5]))
def test_the_closed_forms_match_the_integrated_motion(speed, friction, drag):
    def stops(_, state):
        return state[1]

    stops.terminal = True
    motion = solve_ivp(
        lambda _, state: [state[1], -friction * 9.81 - drag * state[1]],
        (0, 100),
        [0, speed],
        events=stops,
        dense_output=True,
        rtol=1e-10,
        atol=1e-13,
    )
    end = motion.t[-1]
    assert slide.duration(speed, friction, drag) == pytest.approx(end, rel=1e-6)
    assert slide.distance(speed, friction, drag) == pytest.approx(motion.y[0, -1], rel=1e-6)
    places = slide.travelled([-1, end / 3, 2 * end], speed, friction, drag)
    assert places == pytest.approx(
        [0, motion.sol(end / 3)[0], motion.y[0, -1]], rel=1e-6, abs=1e-12
    )


@given(speeds, frictions)
def test_friction_for_inverts_distance(speed, friction):
    assert slide.friction_for(speed, slide.distance(speed, friction)) == pytest.approx(friction)


def test_perfect_knowledge_scores_the_reference_ceiling():
    rng = np.random.default_rng(0)
    targets = rng.uniform(0.5, 2, 400_000)
    stops = batch.push(World.load("gym"), np.sqrt(2 * 0.35 * 9.81 * targets), rng)
    assert np.mean(np.abs(stops - targets) <= 0.05) == pytest.approx(0.918, abs=0.002)


def test_a_weak_arm_launches_slower_the_harder_it_strikes():
    world = World(0.35, gain=0.95, gain_drop=0.04)
    assert batch.launch_speed(world, [1, 5]) == pytest.approx([0.912, 3.8])


@given(st.floats(1e-3, 10), st.floats(0.02, 2), st.floats(0, 10))
def test_the_speed_for_a_length_slides_that_length(length, friction, drag):
    speed = slide.speed_for(length, friction, drag)
    assert slide.distance(speed, friction, drag) == pytest.approx(length, rel=1e-6)


@given(st.floats(0.5, 5), st.floats(0.1, 1.5), st.floats(0, 1), st.floats(0, 1.5))
def test_a_slide_across_a_patch_is_what_integrating_its_forces_gives(speed, rough, drag, start):
    world = World(0.35, drag=drag, patch={"start": 0.8, "end": 1.2, "friction": rough})
    step, places, left = 2e-4, [start], speed
    while left > 0:
        braking = 9.81 * (rough if 0.8 <= places[-1] < 1.2 else 0.35) + drag * left
        places.append(places[-1] + step * (left - step * braking / 2))
        left -= step * braking
    times = step * np.arange(len(places))
    track = start + batch.travelled(world, times, speed, 0.35, start)
    assert np.abs(track - places).max() < 0.01
    assert batch.distance(world, speed, 0.35, start) == pytest.approx(track[-1] - start, abs=1e-3)
    assert batch.duration(world, speed, 0.35, start) == pytest.approx(times[-1], abs=0.03)
