import numpy as np
import pytest

from simreal_ros.robot.inverse_kinematics import damped_least_squares, trust_region

JACOBIAN = np.array([[1.0, 2.0, 0.5], [0.0, 1.0, -1.0]])
GOAL = np.array([1.0, 0.5])
LIMITS = np.full(3, -2.0), np.array([2.0, 0.1, 2.0])


def linear(positions):
    error = GOAL - positions @ JACOBIAN.T
    return error, np.broadcast_to(JACOBIAN, (*error.shape, 3))


def test_a_damped_step_minimises_the_stated_cost_in_each_row():
    starts, posture, scale = np.array([[0, 0, 0], [0.3, -1, 2]]), np.ones(3), np.array([1, 2, 0.5])
    options = {"damping": 0.3, "scale": scale, "posture": posture, "posture_weight": 0.2}
    ends = damped_least_squares(linear, starts, 1, **options)
    rows = np.vstack([JACOBIAN, 0.2 * np.eye(3), 0.3 * np.diag(1 / scale)])
    for start, end in zip(starts, ends, strict=True):
        wanted = np.r_[linear(start)[0], 0.2 * (posture - start), np.zeros(3)]
        assert end - start == pytest.approx(np.linalg.lstsq(rows, wanted, rcond=None)[0])


def test_an_undamped_step_meets_a_linear_task_without_the_joints_of_no_scale():
    end = damped_least_squares(linear, np.zeros(3), 1, scale=np.array([1.0, 0.0, 3.0]))
    assert end == pytest.approx([1.25, 0, -0.5])


def test_a_long_step_is_shortened_and_keeps_its_direction():
    whole = damped_least_squares(linear, np.zeros(3), 1)
    short = damped_least_squares(linear, np.zeros(3), 1, max_step=0.1)
    assert short == pytest.approx(0.1 * whole / np.abs(whole).max())


def test_the_other_joints_make_up_for_one_at_its_limit():
    end = damped_least_squares(linear, np.zeros(3), 4, damping=0.01, limits=LIMITS)
    assert end[1] <= 0.1
    assert JACOBIAN @ end == pytest.approx(GOAL, abs=1e-6)


@pytest.mark.parametrize("method", ["trf", "dogbox"])
@pytest.mark.parametrize("jacobian", [None, lambda _: -JACOBIAN])
def test_the_trust_region_moves_only_the_first_joints_within_their_limits(method, jacobian):
    options = {"moving": 2, "jacobian": jacobian, "limits": LIMITS, "method": method}
    end = trust_region(lambda positions: linear(positions)[0], np.array([0, 0, 0.4]), **options)
    assert end == pytest.approx([0.6, 0.1, 0.4], abs=1e-5)
