"""Slow pushing, against MuJoCo. benchmarks/pushing.py has the rates."""

import mujoco
import numpy as np
import pytest
from support.benches import UNTIDY
from support.pushing import Table, loaded

from simreal_ros.pushing.task import PlanarPose
from simreal_ros.task.pushing.goal import Goal
from simreal_ros.task.pushing.motion import viewpoints
from simreal_ros.task.pushing.pushing import Pushing
from simreal_ros.task.pushing.stroke import TIP_SPEED, Ending, Outcome
from simreal_ros.task.pushing.workspace import Workspace

MARK = Goal(0.0, 0.0, 0.0)


def is_home(bench):
    return np.abs(bench.state.positions - bench.workspace.home).max() < 0.05


def marker_is_hidden(bench):
    """By MuJoCo's own rays, from the camera to the corners and the middle of the marker."""
    physics, (x, y, yaw), (side, _, top) = bench.scene.physics, bench.state.box, bench.rig.box.size
    spots = complex(x, y) + 0.375 * side * np.exp(1j * yaw) * np.array(
        [0, 1 + 1j, 1 - 1j, -1 + 1j, -1 - 1j]
    )
    eye, hit = viewpoints(bench.rig)[0], np.zeros(1, np.int32)
    rays = [np.array([spot.real, spot.imag, top]) - eye for spot in spots]
    return (
        min(mujoco.mj_ray(physics.model, physics.data, eye, ray, None, 1, -1, hit) for ray in rays)
        < 0.99
    )


def without_physics(goal, pose):
    """The strokes and the outcome, for an arm that follows exactly and a box that stays put."""
    rig, strokes, now = loaded("so101"), [], 0.0
    pushing, joints = Pushing(rig, goal), Workspace.of(rig).home
    while not isinstance(step := pushing.step(now, joints), Outcome):
        now += 0.03
        if step:
            strokes.append(step)
            joints, now = step.trajectory.positions[-1], now + step.trajectory.duration
        if pose:
            pushing.see(now, pose)
    return strokes, step


@pytest.mark.parametrize(
    ("name", "start", "goal"),
    [
        ("so101", PlanarPose(0.24, 0.02, 0.6), MARK),
        ("so101", PlanarPose(0.1, 0.0, 0.3), Goal(0.16, -0.03)),
        ("ur5e", PlanarPose(0.1, 0.03, -0.5), MARK),
    ],
)
def test_the_box_is_brought_to_its_goal_on_the_untidy_bench(name, start, goal):
    bench, hidden = Table(name, UNTIDY), []
    bench.put(start)
    job = bench.push(goal, lambda _: hidden.append(marker_is_hidden(bench)))
    assert job.outcome.done
    assert goal.met_by(job.box, bench.rig.box)
    assert is_home(bench)
    assert not any(hidden)
    assert job.knocked < 0.002
    assert job.unexplained == bench.scene.physics.table_touches == 0
    for stroke in job.strokes:
        motion = stroke.trajectory
        tips = bench.rig.chain.position(motion.sample(np.arange(0, motion.duration, 0.01))[0])
        assert np.linalg.norm(np.diff(tips, axis=0), axis=1).max() <= 0.01 * TIP_SPEED
        assert not motion.velocities[[0, -1]].any()


def test_a_wrong_zero_of_the_roll_is_learnt_from_the_first_push():
    settings = ["world.joint_zeros={wrist_roll: -0.09}", "hardware.aligned_on=rehearsal"]
    bench = Table("so101", settings)
    bench.put(PlanarPose(0.1))
    job = bench.push(MARK)
    assert MARK.met_by(job.box, bench.rig.box)
    assert job.outcome.pushes <= 3


def test_a_new_job_carries_on_from_a_stop_in_mid_push():
    bench = Table("so101", UNTIDY)
    bench.put(PlanarPose(0.1))
    stroke = without_physics(MARK, PlanarPose(0.1))[0][0]
    bench.start(stroke.trajectory)
    while bench.state.box.x > 0.08:
        bench.tick()
    assert marker_is_hidden(bench)
    bench.hold()
    job = bench.push(MARK)
    assert job.outcome.done
    assert MARK.met_by(job.box, bench.rig.box)
    assert job.knocked < 0.002


def test_a_box_that_is_at_its_goal_is_left_alone():
    strokes, outcome = without_physics(MARK, PlanarPose(0.002, 0.0, 1.6))
    assert outcome.done
    assert not strokes


@pytest.mark.parametrize(("goal", "box"), [(MARK, 0.45), (Goal(0.42), 0.1)])
def test_the_arm_does_not_move_for_a_box_or_a_goal_out_of_reach(goal, box):
    strokes, outcome = without_physics(goal, PlanarPose(box))
    assert outcome.ending is Ending.OUT_OF_REACH
    assert f"{max(box, goal.x):.3f}" in outcome.reason
    assert not strokes


def test_the_arm_does_not_move_blind():
    strokes, outcome = without_physics(MARK, None)
    assert outcome.ending is Ending.UNSEEN
    assert not strokes


def test_a_box_that_does_not_move_is_given_up_and_the_arm_goes_home():
    strokes, outcome = without_physics(MARK, PlanarPose(0.1))
    assert outcome.ending is Ending.NO_PROGRESS
    assert [stroke.touches_at is None for stroke in strokes] == [False, False, False, True]
    assert strokes[-1].trajectory.positions[-1] == pytest.approx(Workspace.of(loaded("so101")).home)


def test_a_stroke_explains_only_the_motion_that_it_causes():
    stroke = without_physics(MARK, PlanarPose(0.2))[0][0]
    on_the_way = PlanarPose(0.17, 0.005)
    assert stroke.explains(on_the_way, stroke.touches_at + 0.5)
    assert not stroke.explains(on_the_way, stroke.touches_at - 0.1)
    assert not stroke.explains(PlanarPose(0.17, 0.08))
