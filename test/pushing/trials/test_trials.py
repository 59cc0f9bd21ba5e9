"""The hit test and the trial loop."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from simreal_ros.pushing.records.push import Push, Strike
from simreal_ros.pushing.sections import Targets
from simreal_ros.pushing.task import Action, PlanarPose, Target
from simreal_ros.pushing.trials.batch import TrialBatch

TARGETS = Targets(0.5, 2, tolerance=0.05)


@pytest.mark.parametrize(
    ("x", "y", "hit", "short"),
    [
        (1.05, 0.25, True, False),
        (0.95, 0.15, True, False),
        (0.94, 0.2, False, True),
        (1.06, 0.2, False, False),
        (1.0, 0.0, False, False),
        (0.5, 0.26, False, False),
    ],
)
def test_a_hit_is_within_the_tolerance_in_both_directions(x, y, hit, short):
    target, stop = Target(1.0, 0.2), PlanarPose(x, y)
    assert (target.is_hit(stop, TARGETS), target.is_short(stop, TARGETS)) == (hit, short)


def test_only_a_box_that_is_short_and_in_line_is_pushed_again():
    asked = []

    def act(target, box, step):
        asked.append(box.x.tolist())
        return Action(np.array([1.0, 0.5, 1.2, 0.5, 0.1]) if step == 1 else np.array([0.5, 0.1]))

    def push(action, box, which):
        return PlanarPose(box.x + action.speed, 0.2 * (which == 3))

    trials = TrialBatch(Target(np.ones(5)), TARGETS, pushes=2).play(act, push)
    assert asked == [[0] * 5, [0.5, 0.1]]
    assert trials.hits.tolist() == [True, True, False, False, False]
    assert trials.over.all()


@given(st.floats(0.8, 1.2), st.floats(-0.1, 0.1))
def test_the_graph_ends_and_scores_a_trial_as_the_loop_does(x, y):
    live = Strike(1, 1.0, 2.0, final=False).conclude(Push(1, distance=x, sideways=y), TARGETS)
    trial = TrialBatch(Target(np.ones(1)), TARGETS, pushes=2).step(
        Action(2), lambda *_: PlanarPose(x, y)
    )
    assert (live.final, bool(live.success)) == (trial.over[0], trial.hits[0])
