"""The parts of slow pushing that need no simulator."""

import math

import numpy as np
import pytest
from support.pushing import loaded

from simreal_ros.common.errors import InputError
from simreal_ros.pushing.sections import Box
from simreal_ros.pushing.task import PlanarPose
from simreal_ros.robot import kinematics
from simreal_ros.task.pushing.bias import BiasFilter
from simreal_ros.task.pushing.goal import Goal
from simreal_ros.task.pushing.mechanics import ArcPush, BoxPose
from simreal_ros.task.pushing.motion import BLEND, Leg, timed
from simreal_ros.task.pushing.pushing import Pushing, Sightings
from simreal_ros.task.pushing.search import PushSearch
from simreal_ros.task.pushing.workspace import Workspace, check_pushing

OBLONG = Box([0.08, 0.05, 0.04], 0.1)


def inside(workspace, rng):
    while not workspace.holds(*(place := rng.uniform([-0.1, -0.2], [0.8, 0.2]))):
        pass
    return complex(*place)


def finished(generator):
    try:
        while True:
            next(generator)
    except StopIteration as end:
        return end.value


@pytest.mark.parametrize("name", ["paddle", "gym"])
def test_an_arm_with_too_few_joints_is_refused(name):
    with pytest.raises(InputError, match=f"'{name}' cannot push the box: its joints"):
        check_pushing(loaded(name))


@pytest.mark.parametrize("goal", [Goal(math.nan), Goal(0, 0, math.inf), Goal(0, tolerance=0)])
def test_a_senseless_goal_is_refused(goal):
    with pytest.raises(InputError, match="of a push must be"):
        Pushing(loaded("so101"), goal)


def test_a_goal_takes_any_yaw_at_which_the_box_looks_alike():
    square, turned = loaded("so101").box, PlanarPose(0.003, 0.0, math.pi / 2 + 0.05)
    assert Goal(0, 0, 0).met_by(turned, square)
    assert not Goal(0, 0, 0).met_by(turned, OBLONG)
    assert Goal(0, 0).met_by(turned, OBLONG)
    assert not Goal(-0.003, 0).met_by(turned, square)


def test_a_push_ends_where_its_twist_integrates_to():
    rng = np.random.default_rng(0)
    for face in range(4):
        start = BoxPose(complex(*rng.normal(size=2)), rng.normal())
        push = ArcPush(face, complex(0.1, rng.normal(0, 0.01)), rng.normal())
        yaws = start.yaw + face * math.pi / 2 + push.rotation * (np.arange(1000) + 0.5) / 1000
        assert (
            abs(start.position + push.travel * np.exp(1j * yaws).mean() - push.end(start).position)
            < 1e-6
        )


def test_the_lever_balances_the_friction_of_four_corners():
    for face, turn in enumerate([0.02, -0.02, 0.01, -0.01]):
        half = np.roll(OBLONG.size[:2], face) / 2
        corners = np.array(
            [complex(x, y) for x in (-half[0], half[0]) for y in (-half[1], half[1])]
        )
        slides = 0.1 + 1j * turn * corners
        forces = slides / abs(slides)
        lever = -(corners.conj() * forces).imag.sum() / forces.real.sum()
        # The ellipsoid is the same for both sides of a box, and so exact only for a square.
        ellipsoid = ArcPush(face, 0.1 + 0j, turn).lever(OBLONG)
        assert ellipsoid * half[0] ** 2 / np.mean(half**2) == pytest.approx(lever, rel=0.01)


def test_a_straight_push_goes_through_the_centre_of_friction():
    levers = [ArcPush(face, 0.1 + 0j, 0.0).lever(OBLONG, 0.004 + 0.01j) for face in range(4)]
    assert levers == pytest.approx([0.01, -0.004, -0.01, 0.004])


def test_the_jaws_make_a_fence_and_a_ball_does_not():
    jaws, ball = (Workspace.of(loaded(name)).pusher for name in ("so101", "ur5e"))
    assert len(jaws.sides) == 2
    assert 0.015 < jaws.half_width < 0.027  # so that both fingers are on a face of 0.06
    assert not ball.sides
    assert ball.radius == pytest.approx(0.01, abs=2e-4)


@pytest.mark.parametrize("name", ["so101", "ur5e"])
def test_inverse_kinematics_meets_places_and_headings_within_the_limits(name):
    workspace, rng = Workspace.of(loaded(name)), np.random.default_rng(1)
    chain, tool = workspace.rig.chain, workspace.pusher.centre
    places = np.array([inside(workspace, rng) for _ in range(40)])
    seeds = workspace.seeds(places)
    headings = tool.placed(chain, seeds).heading + rng.uniform(-0.5, 0.5, 40)
    angles, met = workspace.solve(tool, places, seeds, headings, steps=6)
    frames = chain.frames(angles)[len(chain.leading) - 1]
    x, y, z, _ = (frames @ np.r_[tool.point, 1]).T
    across = frames[:, :2, :3] @ tool.across @ [1, 1j]
    assert met.all()
    assert abs(x + 1j * y - places).max() < 5e-4
    assert z == pytest.approx(workspace.rig.box.size[2], abs=5e-4)
    assert abs(kinematics.wrapped(np.angle(across) - headings)).max() < 0.01
    assert ((chain.lower < angles) & (angles < chain.upper)).all()
    assert not workspace.solve(tool, places + 2, seeds)[1].any()


@pytest.mark.parametrize("name", ["so101", "ur5e"])
def test_every_pair_of_poses_in_the_workspace_has_a_plan_that_meets_the_goal(name):
    workspace, rng = Workspace.of(loaded(name)), np.random.default_rng(2)
    for case in range(18):
        box, place = BoxPose(inside(workspace, rng), rng.uniform(-3, 3)), inside(workspace, rng)
        place = place if case % 3 else box.position + 0.004  # a turn on the spot is the hardest
        goal = Goal(place.real, place.imag, rng.uniform(-3, 3) if case % 4 else None)
        for push in finished(PushSearch(workspace, goal, box, 0j).plans())[0].pushes:
            assert abs(np.angle(push.travel)) < math.radians(10.1)
            box = push.end(box)
        assert goal.met_by(
            PlanarPose(box.position.real, box.position.imag, box.yaw), workspace.rig.box
        )


def test_a_timed_path_keeps_to_its_speeds_and_reaches_a_pose_at_which_it_waits():
    workspace = Workspace.of(loaded("so101"))
    chain, (start, there) = workspace.rig.chain, workspace.seeds(np.array([0j, 0.1]))
    legs = [Leg(there, 0.1, BLEND + 0.05), Leg(start, 0.3)]
    motion, begun = timed(chain, start, legs)
    times = np.arange(0, motion.duration, 0.005)
    positions = motion.sample(times)[0]
    speeds = np.linalg.norm(np.diff(chain.position(positions), axis=0), axis=1) / 0.005
    assert 0.09 < speeds[times[1:] < begun[1]].max() < 0.102
    assert 0.27 < speeds.max() < 0.306
    assert abs(positions - there).max(axis=1).min() < 1e-4
    assert motion.positions[[0, -1]] == pytest.approx(np.array([start, start]))


def test_the_filter_finds_an_arm_that_is_shifted_and_turned():
    bias, rng = BiasFilter(loaded("ur5e")), np.random.default_rng(3)

    def reached(place):
        return bias.commanded(place) * np.exp(0.04j) + (0.003 - 0.002j)

    for _ in range(30):
        place, normal = complex(rng.uniform(0, 0.3)), np.exp(1j * rng.uniform(0, 7))
        bias.see_depth(place, normal, ((reached(place) - place) / normal).real, 0.0)
    assert abs(reached(0.3) - 0.3) < 5e-4


def test_sightings_average_over_flips_and_glitches_and_wait_for_rest():
    rng = np.random.default_rng(4)
    resting, sliding = (Sightings(loaded("so101"), math.pi / 2) for _ in "ab")
    for frame in range(15):
        x, y, yaw = rng.normal([0.1, 0.0, 0.78], [0.001, 0.001, 0.017])
        resting.add(frame / 30, PlanarPose(x + 0.1 * (frame == 7), y, yaw + frame * math.pi / 2))
        sliding.add(frame / 30, PlanarPose(x + 0.001 * frame, y, yaw))
    box = resting.resting(0.5, 0.0, near_yaw=2.0)
    assert abs(box.position - 0.1) < 0.001
    assert box.yaw == pytest.approx(0.78 + math.pi / 2, abs=0.015)
    assert sliding.resting(0.5, 0.0, 0.0) is None
    assert resting.resting(0.5, 0.4, 0.0) is None  # too few
    assert resting.resting(1.0, 0.0, 0.0) is None  # stale


def test_sightings_that_tell_the_faces_apart_are_not_turned_by_one_flip():
    seen = Sightings(loaded("so101"), math.tau)
    for frame in range(15):
        seen.add(frame / 30, PlanarPose(0.1, 0.0, 3.0 + (frame == 7) * math.pi / 2))
    assert seen.resting(0.5, 0.0, near_yaw=-2.0).yaw == pytest.approx(3.0 - math.tau)
