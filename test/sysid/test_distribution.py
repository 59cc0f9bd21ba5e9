"""Draws keep their correlations and their walls, and an actuator model is kept only if it helps."""

import mujoco
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from simreal_ros import Correction, identify, validate
from simreal_ros.sysid.distribution import Distribution


def gaussian(mean, covariance, low=-np.inf, high=np.inf):
    sd, ones = np.sqrt(np.diag(covariance)), np.ones(len(mean))
    names = tuple("abcdef"[: len(mean)])
    return Distribution(
        names, mean * ones, sd, covariance / np.outer(sd, sd), low * ones, high * ones
    )


def draws(distribution, count):
    rng = np.random.default_rng(0)
    return np.array([list(distribution.draw(rng).values()) for _ in range(count)])


def test_without_walls_the_draws_have_the_covariance():
    covariance = np.array([[4, -1.8, 0.1], [-1.8, 1, 0], [0.1, 0, 0.25]])
    assert np.cov(draws(gaussian([1, 2, 3], covariance), 4000).T) == pytest.approx(
        covariance, rel=0.05, abs=0.05
    )


@settings(max_examples=20, derandomize=True, deadline=None)
@given(st.floats(0, 1), st.floats(0.1, 30))
def test_a_sum_that_the_recording_fixed_survives_the_walls(share, sd):
    covariance = sd**2 * np.array([[1, -1], [-1, 1]]) + 1e-6 * np.eye(2)
    found = draws(Distribution.read(gaussian([share, 1 - share], covariance, 0, 9).document()), 50)
    assert found.min() >= 0
    assert found.sum(axis=1) == pytest.approx(1, abs=0.02)
    assert found[:, 0].std() > 0.03


def test_a_limit_that_was_never_reached_may_rise_but_not_fall_until_it_is():
    def errors(candidates):
        return np.array([1 + 100 * max(6 - one["a"], 0) for one in candidates])

    found = draws(gaussian([10], np.eye(1) * 100, 0.5, 200).fitting(errors), 200)
    assert 6 <= found.min() < 9
    assert found.max() > 25


XML = """<mujoco><option timestep="0.005" integrator="implicitfast"/><worldbody><body>
<joint name="j" axis="0 1 0" damping="0.1" armature="0.02"/>
<geom size="0.02" pos="0.2 0 0" mass="1"/>
</body></worldbody><actuator><position joint="j" kp="12" forcerange="-6 6"/></actuator></mujoco>"""


def logs(load_friction):
    m, rng, found = mujoco.MjModel.from_xml_string(XML), np.random.default_rng(0), []
    m.dof_damping, times = 0.4, np.arange(600) * 0.005
    for _ in range(10):
        data, path = mujoco.MjData(m), []
        sent = rng.uniform(-1.2, 1.2) + 0.7 * np.sin(rng.uniform(1, 7) * times)
        data.qpos = sent[0]
        for command in sent:
            path.append(data.qpos[0] + rng.normal(0, 1e-4))
            data.ctrl = command
            m.dof_frictionloss = 0.1 + load_friction * abs(12 * (command - data.qpos[0]))
            mujoco.mj_step(m, data)
        found.append({"t": times, "j.command": sent, "j.position": np.array(path)})
    return found


@pytest.mark.slow
def test_friction_that_grows_with_the_load_is_found_and_stored(tmp_path):
    found = identify(mujoco.MjSpec.from_string(XML), logs(0.25))
    assert found.actuators.summary()["load_friction"] == pytest.approx(0.25, rel=0.2)
    assert found.actuators.remaining < 0.5
    loaded = Correction.load(found.save(tmp_path))
    assert loaded.actuators.document() == found.actuators.document()
    assert loaded.draw(3).values == found.draw(3).values
    gap = validate(found.save(tmp_path / "again"), logs(0.25))
    assert gap.with_actuators["joints"] < 0.5 * gap.error["joints"]


@pytest.mark.slow
def test_a_robot_that_the_file_can_hold_gets_no_actuator_model():
    found = identify(mujoco.MjSpec.from_string(XML), logs(0))
    assert found.improved
    assert not found.actuators
