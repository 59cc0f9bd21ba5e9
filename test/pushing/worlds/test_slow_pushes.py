"""A simulated arm that puts the box back, and the simulated person whom it calls."""

import math

import pytest
from support.benches import UNTIDY
from support.unattended import UnattendedRun

from simreal_ros import InputError
from simreal_ros.pushing.records.push import TrialRequest
from simreal_ros.pushing.task import PlanarPose


def test_the_box_never_jumps_and_waiting_changes_no_push():
    run, waiting, path = UnattendedRun(UNTIDY, 1), UnattendedRun(UNTIDY, 1), []
    run.each_frame = lambda: path.append(run.simulation.scene.box[:2])
    run.trials(2)
    assert max(map(math.dist, path, path[1:])) < 1.5 * run.simulation.period
    assert run.fetches[1].pushes
    assert not run.calls

    waiting.trials(1)
    for _ in range(7):
        waiting.slow.step()
    assert waiting.trials(1).pushes == run.pushes


def test_the_box_comes_back_the_way_round_that_it_was_put_down():
    run = UnattendedRun()
    scene = run.simulation.scene
    for lying in PlanarPose(0.0, 0.0, math.pi / 2), PlanarPose(0.12, 0.0, 0.1):
        scene.physics.put_box(lying)
        run.simulation.hold()
        run.play()
        run.slow.request(TrialRequest(1))
        run.play()
    assert not run.slow.sequencer.unattended.figures()["calls"]
    assert scene.box == pytest.approx((0.0, 0.0, math.pi / 2), abs=0.08)
    assert math.hypot(*scene.box[:2]) < 0.005


def test_a_box_that_is_moved_in_a_fetch_is_put_back_by_the_person():
    run = UnattendedRun().trials(1)
    physics = run.simulation.scene.physics

    def hand():
        if run.slow.sequencer.pushing and physics.box_moving and physics.box.y < 0.05:
            physics.put_box(PlanarPose(0.3, 0.08))

    run.each_frame = hand
    run.trials(1)
    (call,) = run.calls
    assert (call.trial, "moved by something other" in call.reason) == (2, True)
    assert [bool(fetch.problem) for fetch in run.fetches] == [False, True, False]
    assert [push.outcome.value for push in run.pushes] == ["stopped", "stopped"]


def test_a_call_that_nobody_answers_ends_the_run():
    run = UnattendedRun(["world.operator=false"])
    run.simulation.scene.physics.put_box(PlanarPose(0.48))
    run.simulation.hold()
    run.play()
    with pytest.raises(InputError, match=r"nobody answers the call.*cannot get behind the box"):
        run.trials(1)


@pytest.mark.gazebo
@pytest.mark.usefixtures("gazebo_installed")
def test_it_fetches_in_gazebo():
    run = UnattendedRun(backend="gazebo")
    try:
        run.trials(2)
    finally:
        run.simulation.close()
    assert run.pushes[0].distance > 0.05
    assert run.fetches[1].pushes
    assert not run.calls
