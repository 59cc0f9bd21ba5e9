"""A pause withdraws a strike that has not begun."""

import pytest
from support.night import ASIDE

from simreal_ros import InputError
from simreal_ros.drivers.guard import State
from simreal_ros.drivers.operator import KEEPS_MOVING
from simreal_ros.pushing.records.push import Call, Execution, Fetch, TrialRequest
from simreal_ros.pushing.task import PlanarPose


def test_a_trial_that_waits_for_its_box_needs_a_new_go_after_a_pause(make_desk):
    desk = make_desk("paddle", "hardware.confirm=first").homed().ready()
    desk.guard.request(TrialRequest(2))
    assert desk.guard.about_to_move
    desk.guard.pause()
    desk.run(2.2)
    with pytest.raises(InputError, match="the run is paused"):
        desk.go()
    desk.guard.pause(False)
    desk.run(2.2)
    assert not desk.guard.events
    desk.go()
    assert [cue.trial for cue in desk.guard.events] == [2]


@pytest.mark.parametrize("resumed", [False, True])
def test_a_go_that_has_been_given_is_taken_back(make_desk, resumed):
    desk = make_desk("paddle").homed().ready()
    desk.guard.pause()
    desk.guard.pause(not resumed)
    desk.run(0.05)
    with pytest.raises(InputError, match="no strike has the operator's go"):
        desk.strike()


@pytest.mark.parametrize(("after", "problem"), [(0.1, "the run is paused"), (0.5, "")])
def test_a_swing_is_finished_only_if_it_has_begun(make_desk, after, problem):
    desk = make_desk("paddle").homed().ready()
    desk.strike()
    desk.run(after)
    desk.guard.pause()
    desk.run(until=State.WAITING)
    assert desk.stays_still()
    assert list(desk.guard.events) == [Execution(1, problem)]
    assert (desk.box_pose().x > 0.01) == (not problem)


def test_a_fetch_is_finished_and_no_strike_follows(night):
    night.in_mid_push(ASIDE).guard.pause()
    night.run(until=State.WAITING)
    night.guard.pause(False)
    night.run(2.5)
    assert [fetch.problem for fetch in night.heard(Fetch)] == [""]
    assert night.heard(TrialRequest) == night.heard(Call) == []
    assert KEEPS_MOVING in night.prompt()


def test_a_withdrawn_strike_calls_nobody(night):
    night.waiting(PlanarPose(0.0)).go()
    night.run(until=State.READY)
    night.strike()
    night.guard.pause()
    night.run(until=State.WAITING)
    assert night.heard(Execution)[0].problem
    assert not night.heard(Call)
