"""The Gymnasium environments."""

import numpy as np
import pytest

from simreal_ros import Calibrator, InputError

gymnasium = pytest.importorskip("gymnasium")
check_env = pytest.importorskip("gymnasium.utils.env_checker").check_env

ID = "simreal_ros.envs:SimrealPush-v0"


@pytest.fixture(scope="module")
def estimate(rig):
    calibrator = Calibrator(rig)
    for speed, distance in [(2, 0.59), (3.6, 1.85), (2.2, 0.69), (3.5, 1.82), (3, 1.3)]:
        calibrator.observe(speed, distance)
    return calibrator.estimate()


@pytest.mark.filterwarnings("ignore:.*symmetric and normalized")  # the action is in m/s
@pytest.mark.parametrize("pushes", [1, 2])
@pytest.mark.parametrize("calibrated", [False, True])
def test_gymnasiums_own_checks_pass(estimate, pushes, calibrated):
    env = gymnasium.make(ID, calibration=estimate if calibrated else None, pushes=pushes)
    check_env(env.unwrapped)
    env.reset(seed=0)
    assert env.step(np.array([0.5], np.float32))[2] is (pushes == 1)


def test_its_slides_follow_the_calibrations_prediction(estimate):
    env = gymnasium.make_vec(ID, 20_000, calibration=estimate)
    env.reset(seed=0)
    stops = env.step(np.full((20_000, 1), 3.0))[0][:, 1]
    expected = estimate.predict(3.0)
    quantiles = np.quantile(stops, [0.025, 0.5, 0.975])
    assert quantiles == pytest.approx([expected.low, expected.mean, expected.high], rel=0.005)


def test_a_finished_environment_resets_on_its_next_step():
    env = gymnasium.wrappers.vector.RecordEpisodeStatistics(gymnasium.make_vec(ID, 2, pushes=2))
    targets = env.reset(seed=1)[0][:, 0]
    seen, rewards, over, _, _ = env.step(np.array([[6.0], [0.5]]))
    assert (over.tolist(), rewards.tolist()) == ([True, False], [pytest.approx(targets[0] - 5), 0])
    assert seen in env.observation_space
    seen, rewards, over, _, info = env.step(np.array([[6.0], [0.5]]))
    assert (over.tolist(), rewards[0], seen[0, 1]) == ([False, True], 0, 0)
    assert (seen[:, 0] == targets).tolist() == [False, True]
    assert info["episode"]["l"][1] == 2


def test_a_calibration_of_another_rig_is_refused(estimate):
    with pytest.raises(InputError, match="of the rig 'gym', not of 'so101'"):
        gymnasium.make(ID, rig="so101", calibration=estimate)
