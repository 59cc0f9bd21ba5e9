from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.alignment import LEROBOT_ZEROS, planned, random_zeros, tip_error, touched

from simreal_ros import InputError, Rig
from simreal_ros.common.errors import NotEnoughEvidence
from simreal_ros.pushing.alignment import aligned_rig, touches
from simreal_ros.pushing.alignment.fit import KinematicFit, check_fit, unidentified_zeros
from simreal_ros.pushing.alignment.touches import Probe, Readings
from simreal_ros.pushing.planning.strike import Swing
from simreal_ros.pushing.tracking import layout
from simreal_ros.pushing.worlds.world import World
from simreal_ros.robot.kinematics import pose

RIG, ASKED, CONTACT = planned()
WORLD = World(0.35, heading=0.052, shift=[0.004, -0.006, 0.0], joint_zeros=LEROBOT_ZEROS)


@cache
def good():
    return touched(RIG, WORLD, ASKED, seed=1)


def mistaken(change):
    """The good readings, as if each touch's mark had been meant to be elsewhere."""
    return Readings([replace(one, point=change(one)) for one in ASKED], good().angles)


def check(readings):
    check_fit(KinematicFit(RIG, readings), CONTACT)


@settings(max_examples=10)
@given(
    st.lists(st.floats(-0.12, 0.12), min_size=6, max_size=6),
    st.lists(st.floats(-0.015, 0.015), min_size=3, max_size=3),
)
def test_exact_touches_give_the_zeros_and_the_pan_plus_the_heading(angles, shift):
    *zeros, heading = angles
    footprints = np.c_[Probe(RIG).footprint(good().angles), np.ones(len(ASKED))]
    points = footprints @ np.linalg.inv(pose(shift, (0, 0, heading))).T
    exact = [replace(one, point=point[:3]) for one, point in zip(ASKED, points, strict=True)]
    fit = KinematicFit(RIG, Readings(exact, good().angles - [*zeros, 0]))
    pan, *others, roll = fit.zeros.values()
    assert fit.residual < 3e-4  # the priors pull a little
    assert others == pytest.approx(zeros[1:4], abs=0.005)
    assert roll == pytest.approx(zeros[4], abs=0.015)
    assert pan + fit.lane[3] == pytest.approx(zeros[0] + heading, abs=0.002)


@pytest.mark.parametrize("seed", range(4))
def test_the_tip_is_as_well_placed_as_is_stated(seed):
    world = replace(WORLD, joint_zeros=random_zeros(RIG, seed))
    fit = KinematicFit(RIG, touched(RIG, world, ASKED, seed))
    check_fit(fit, CONTACT)
    aligned = aligned_rig.applied(RIG, aligned_rig.changes(fit, CONTACT))
    assert np.linalg.norm(tip_error(RIG, RIG, world)) > 0.005
    assert (np.abs(tip_error(aligned, RIG, world)) < 3 * fit.tip_deviations(CONTACT)).all()
    assert fit.tip_deviations(CONTACT).max() < 0.001
    assert unidentified_zeros(fit) == ["shoulder_pan"]


def test_in_every_touch_the_fixed_jaw_alone_is_on_the_paper():
    probe, jaw = Probe(RIG), RIG.links.names.index("fixed_jaw_link")
    others = [RIG.links.names.index(name) for name in ("moving_jaw_link", "wrist_link")]
    assert len(ASKED) == 12
    for touch in ASKED:
        angles = probe.reach(touch.point, touch.slant, touch.roll)
        assert probe.posture(angles) == pytest.approx((touch.slant, touch.roll), abs=0.1)
        assert RIG.links.heights(angles)[jaw] == pytest.approx(0, abs=2e-4)
        assert RIG.links.heights(angles)[others].min() > 0.01


def test_the_jaw_meets_a_turned_lane_at_the_same_angle():
    fit = KinematicFit(RIG, touched(RIG, replace(WORLD, heading=0.15), ASKED, seed=2))
    aligned = aligned_rig.applied(RIG, aligned_rig.changes(fit, CONTACT))
    before, after = RIG.chain.frames(CONTACT), aligned.chain.frames(Swing.straight(aligned).contact)
    assert fit.lane[3] > 0.1
    assert after[4][:3, :3] == pytest.approx(before[4][:3, :3], abs=0.04)


def test_the_saving_of_a_touch_is_what_a_fit_without_it_saves():
    readings = mistaken(lambda one: np.add(one.point, [0.01 * (one.number == 5), 0, 0]))
    fit, rest = KinematicFit(RIG, readings), KinematicFit(RIG, readings.without(4))
    assert fit.savings()[4] == pytest.approx(fit.squares - rest.squares, rel=0.05)


@pytest.mark.parametrize(("strays", "miss"), [([4], 0.01), ([7], 0.1), ([2, 9], 0.02)])
@pytest.mark.slow
def test_stray_touches_are_named(strays, miss):
    again = " ".join(f"--repeat {number}" for number in strays)
    with pytest.raises(InputError, match=f"again with {again}$"):
        check(mistaken(lambda one: np.add(one.point, [0, miss * (one.number in strays), 0])))


@pytest.mark.parametrize(("scale", "told"), [(0.94, "9[345]%"), (1.04, "10[345]%")])
def test_a_sheet_at_the_wrong_scale_is_named(scale, told):
    with pytest.raises(InputError, match=f"printed at {told}"):
        check(mistaken(lambda one: np.divide(one.point, scale)))


@pytest.mark.parametrize("joint", range(5))
@pytest.mark.slow
def test_a_reversed_joint_is_named(joint):
    with pytest.raises(InputError, match=f"'{RIG.chain.names[joint]}' is reversed"):
        check(good().reversed(joint))


@pytest.mark.slow
def test_a_zero_beyond_correction_is_named():
    with pytest.raises(InputError, match=r"'elbow_flex' is \+.*lerobot-calibrate"):
        check(Readings(ASKED, good().angles - [0, 0, 0.7, 0, 0, 0]))


@pytest.mark.slow
def test_careless_touches_are_refused():
    rng = np.random.default_rng(0)
    with pytest.raises(InputError, match="no single cause"):
        check(mistaken(lambda one: one.point + rng.normal(0, 0.006, 3)))


@pytest.mark.parametrize("rows", [[0] * 12, [6, 7] * 6])
def test_touches_too_alike_are_refused(rows):
    with pytest.raises(NotEnoughEvidence, match="too alike"):
        check(Readings([ASKED[row] for row in rows], good().angles[rows]))


def test_a_wrist_that_was_never_rolled_is_not_identified():
    readings = touched(RIG, WORLD, ASKED, 3, lambda one: replace(one, roll=0.0))
    assert "wrist_roll" in unidentified_zeros(KinematicFit(RIG, readings))


def test_a_lane_that_cannot_be_struck_along_is_refused():
    fit = KinematicFit(RIG, mistaken(lambda one: np.add(one.point, [0, 0.2, 0])))
    with pytest.raises(InputError, match=r"the lane lies .* -\d+ mm to the left"):
        aligned_rig.changes(fit, CONTACT)


@pytest.mark.parametrize(
    ("setting", "told"),
    [
        ("arm.probe=finger", "'arm.probe': the URDF has no link 'finger'"),
        ("arm.probe=moving_jaw_link", "not fixed to the same moving link"),
        ("lane.origin=[0.6, 0, 0]", "can make only 0 of the 12"),
    ],
)
def test_a_probe_that_cannot_serve_is_refused(setting, told):
    rig = Rig.load("so101", [setting])
    with pytest.raises(InputError, match=told):
        touches.plan(rig, layout.touch_marks(rig))
