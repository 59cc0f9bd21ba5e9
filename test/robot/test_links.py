"""The links' weights and lowest points, against MuJoCo's reading of the same URDF."""

import mujoco
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from simreal_ros import InputError, Rig
from simreal_ros.pushing.worlds.mujoco import model
from simreal_ros.pushing.worlds.mujoco.physics import Physics
from simreal_ros.pushing.worlds.world import World
from simreal_ros.robot.trajectory import Trajectory

RIGS = {name: Rig.load(name) for name in ("so101", "gym")}
ENGINES = {name: Physics(rig, World(0.35)) for name, rig in RIGS.items()}
SHARES = st.lists(st.floats(0, 1), min_size=6, max_size=6).map(np.array)


def posed(name, shares):
    chain, physics = RIGS[name].chain, ENGINES[name]
    angles = chain.lower + shares[: len(chain.names)] * (chain.upper - chain.lower)
    physics.put_arm(angles)
    return angles, physics.model, physics.data


@given(st.sampled_from(list(RIGS)), SHARES)
def test_the_holding_torques_are_mujocos(name, shares):
    angles, _, data = posed(name, shares)
    torques = RIGS[name].links.holding_torques(angles, 9.81)
    assert torques == pytest.approx(data.qfrc_bias[: len(angles)], abs=1e-6)


@given(SHARES)
def test_the_jaws_lowest_point_is_mujocos(shares):
    angles, m, data = posed("so101", shares)
    links, table = RIGS["so101"].links, m.geom(model.TABLE).id
    shapes = np.flatnonzero(m.body_weldid[m.geom_bodyid] == m.joint("wrist_roll").bodyid[0])
    lowest = min(mujoco.mj_geomDistance(m, data, table, shape, 10, None) for shape in shapes)
    ours = links.heights(angles)[links.names.index("fixed_jaw_link")]
    assert ours == pytest.approx(lowest, abs=1e-4)


def test_the_so101_is_the_published_one(data):
    published = mujoco.MjModel.from_xml_path(str(data / "so101_model/so101.xml"))
    state, rig = mujoco.MjData(published), RIGS["so101"]
    for angles in np.random.default_rng(0).uniform(-1, 1, (10, 6)):
        state.qpos[:] = angles
        mujoco.mj_forward(published, state)
        assert rig.links.holding_torques(angles, 9.81) == pytest.approx(state.qfrc_bias, abs=3e-3)
        jaw = (np.linalg.inv(rig.base_pose) @ rig.chain.frames(angles)[4])[:3, 3]
        assert jaw == pytest.approx(state.body("gripper").xpos, abs=5e-4)


def test_a_trajectory_that_leaves_out_the_gripper_keeps_it_where_it_is():
    chain, start = RIGS["so101"].chain, np.array([0, 0, 0, 0, 0, 0.7])
    older = Trajectory(
        chain.names[4::-1], np.ones(1), np.array([[0.1, 0, 0, 0, 0.3]]), np.zeros((1, 5))
    )
    assert older.executed_by(chain, start).positions[-1].tolist() == [0.3, 0, 0, 0, 0.1, 0.7]


def test_only_a_joint_beside_the_chain_can_be_held():
    with pytest.raises(InputError, match=r"'arm\.hold' names the joint 'wrist_roll'.*are: gripper"):
        Rig.load("so101", ["arm.hold={wrist_roll: 0}"])
