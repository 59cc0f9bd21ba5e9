"""The rigid-body tree, against MuJoCo's own kinematics and inverse dynamics."""

import mujoco
import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from support import whole_robots

from simreal_ros.engines.catalog import open_model
from simreal_ros.engines.mujoco import mjcf, tree
from simreal_ros.engines.rigid_body import LinkMotion


def drawn(rng, free):
    """Branches, slides, welded links, anchors off the origin, and two joints on one body."""
    spec = mujoco.MjSpec()
    bodies = [spec.worldbody.add_body(pos=rng.normal(size=3), quat=rng.normal(size=4))]
    if free:
        bodies[0].add_freejoint()
    for index in range(6):
        parent = bodies[rng.integers(len(bodies))]
        bodies.append(parent.add_body(pos=rng.normal(0, 0.3, 3), quat=rng.normal(size=4)))
        for number in range(rng.integers(index < 2, 3)):
            kind = mujoco.mjtJoint(int(rng.choice([mjcf.HINGE, mjcf.HINGE, mjcf.SLIDE])))
            place = {"axis": rng.normal(size=3), "pos": rng.normal(0, 0.1, 3) * rng.integers(2)}
            bodies[-1].add_joint(name=f"j{index}{number}", type=kind, ref=rng.normal(), **place)
    for body in bodies:
        shape = {"size": rng.uniform(0.02, 0.2, 3), "pos": rng.normal(0, 0.1, 3)}
        body.add_geom(type=mujoco.mjtGeom.mjGEOM_BOX, quat=rng.normal(size=4), **shape)
    return spec.compile()


@pytest.mark.parametrize("free", [False, True])
@pytest.mark.parametrize("seed", range(10))
def test_the_inverse_dynamics_are_mujocos(seed, free):
    rng = np.random.default_rng(seed)
    m = drawn(rng, free)
    robot, data = tree.rigid_body_tree(m, mjcf.joints(m), m.qpos0, free), mujoco.MjData(m)
    data.qpos[7 * free :] = rng.normal(size=m.nq - 7 * free)
    data.qvel = rng.normal(size=m.nv)
    accelerations, expected = rng.normal(size=m.nv), np.zeros(m.nv)
    mujoco.mj_forward(m, data)
    data.qacc = accelerations
    mujoco.mj_rne(m, data, 1, expected)
    base, turn = (
        LinkMotion.at_rest(robot.links[0].rotation, m.opt.gravity, 1),
        data.xmat[1].reshape(3, 3),
    )
    if free:  # MuJoCo has a free joint's turning in the body's axes
        base = base._replace(
            angular_velocity=(turn @ data.qvel[3:6])[None],
            angular_acceleration=(turn @ accelerations[3:6])[None],
            acceleration=base.acceleration + accelerations[:3],
        )
        expected[3:6] = turn @ expected[3:6]
    joints = (
        data.qpos[None, 7 * free :],
        data.qvel[None, 6 * free :],
        accelerations[None, 6 * free :],
    )
    assert robot.efforts(robot.motion(base, *joints))[0] == pytest.approx(expected, abs=1e-8)


def test_like_joints_are_those_of_other_limbs_and_an_arm_has_none():
    like = {
        n: one.like
        for n, one in open_model(mujoco.MjSpec.from_string(whole_robots.dog())).joints.items()
    }
    assert like == {name: "front_left_" + name.rpartition("_")[2] for name in whole_robots.JOINTS}
    assert not any(joint.like for joint in open_model(whole_robots.arm()).joints.values())


@pytest.mark.parametrize("seed", range(4))
def test_a_payload_is_written_as_the_body_that_mujoco_makes_of_both(seed):
    rng = np.random.default_rng(seed)
    mass, at = rng.uniform(0.1, 5), rng.normal(0, 0.05, 3)
    values = {f"wrist_3_link.payload_{axis}": value for axis, value in zip("xyz", at, strict=True)}
    values |= {"wrist_3_link.payload": mass, "wrist_3_link.payload_radius": 0.05 * 0.6**0.5}
    inertias = []
    for m in (
        open_model(whole_robots.arm()).compiled(values),
        whole_robots.arm(mass, at).compile(),
    ):
        data = mujoco.MjData(m)
        data.qpos, data.qvel = Rotation.random(2, seed).as_rotvec().ravel(), np.ones(6)
        mujoco.mj_forward(m, data)
        inertias.append(np.r_[data.qfrc_bias, data.qacc])
    assert inertias[0] == pytest.approx(inertias[1], rel=2e-3, abs=2e-3)
