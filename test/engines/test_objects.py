"""An ``MjModel`` or an ``MjSpec`` stands in for a file, and is never changed."""

import pickle

import mujoco
import numpy as np
import pytest
from support import altered, rigs

from simreal_ros import InputError
from simreal_ros.data.recording import Signal
from simreal_ros.engines import model_files
from simreal_ros.engines.catalog import open_model
from simreal_ros.engines.simulator import BodyState, Episode, JointState, Rollout

ARM = rigs.gantry(
    '<position joint="a" kp="900" forcerange="-90 90"/><position joint="b" kp="9" kv="0.1"/>'
    '<motor joint="c"/>',
    '<sensor><jointpos name="encoder" joint="b"/></sensor>',
)
TETRAHEDRON = b"v 0 0 0\nv .1 0 0\nv 0 .1 0\nv 0 0 .1\nf 1 3 2\nf 1 2 4\nf 1 4 3\nf 2 3 4\n"


def final(model, values):
    """Where the joints are, or else the box is, after 0.4 s of steady commands or of sliding."""
    step = Signal(np.zeros(1), np.full(1, 0.1))
    joints = dict.fromkeys(model.joints, JointState(0.0, 0.0, step))
    start = BodyState(np.array([0, 0, 0.02]), np.eye(4)[3], np.array([1.0, 0.5, 0]), np.zeros(3))
    episode = Episode(0, np.array([0, 0.4]), dict.fromkeys(model.bodies, start), joints, Rollout())
    (rollout,) = model.rollout(values, [episode])
    return np.hstack([one[-1] for one in (*rollout.joints.values(), *rollout.bodies.values())])


def stepped(m):
    data = mujoco.MjData(m)
    data.ctrl[:] = 0.1
    mujoco.mj_step(m, data, 200)
    return data.qpos


def test_a_model_rolls_out_as_it_does_after_its_arrays_were_changed():
    m = mujoco.MjModel.from_xml_string(ARM)
    mujoco.MjModel.from_xml_string(altered.BOX)  # which MuJoCo now remembers as its last XML
    m.dof_damping[1], m.body_mass[-1], m.opt.gravity[0], m.jnt_axis[2] = 0.7, 0.9, 2, [0, -1, 0]
    model, expected = pickle.loads(pickle.dumps(open_model(m))), stepped(m)
    assert final(model, {}) == pytest.approx(expected, abs=1e-9)
    corrected = model.compiled({"b.gain": 5})
    assert (corrected.sensor(0).name, corrected.dof_damping[1]) == ("encoder", 0.7)
    assert (corrected.actuator_gainprm[1, 0], m.actuator_gainprm[1, 0]) == (5, 9)


@pytest.mark.slow
@pytest.mark.parametrize("text", [ARM, altered.BOX], ids=["an arm", "a box"])
def test_each_parameter_does_to_an_object_what_it_does_to_the_file(tmp_path, text):
    (tmp_path / "m.xml").write_text(text)
    file = open_model(tmp_path / "m.xml")
    objects = [
        open_model(mujoco.MjModel.from_xml_string(text)),
        open_model(mujoco.MjSpec.from_string(text)),
    ]
    starts = {one.name: one.start for one in objects[0].parameters({"a", "b", "c", "box"})}
    assert len(starts) >= 6
    for name, start in starts.items():
        values = {name: 0.7 * start or 0.3, "elliptic cone": 1}
        for model in objects:
            assert final(model, values) == pytest.approx(final(file, values), abs=1e-4), name


def test_a_spec_is_saved_as_an_mjcf_with_its_changes_and_its_meshes(tmp_path):
    (tmp_path / "in/meshes").mkdir(parents=True)
    (tmp_path / "in/meshes/rock.obj").write_bytes(TETRAHEDRON)
    asset = (
        '<compiler meshdir="meshes"/><asset><mesh name="rock" file="rock.obj"/></asset><worldbody>'
    )
    text = ARM.replace("<worldbody>", asset + '<geom type="mesh" mesh="rock"/>')
    (tmp_path / "in/m.xml").write_text(text)
    spec = mujoco.MjSpec.from_file(str(tmp_path / "in/m.xml"))
    spec.joint("b").armature = 0.3
    file = model_files.lay_out(open_model(spec).copy({"c.gear": 2}, tmp_path / "out"))
    m = mujoco.MjModel.from_xml_path(str(file))
    assert (m.nmesh, m.dof_armature[1], m.actuator(2).gear.flat[0]) == (1, 0.3, 2)


def test_a_spec_whose_assets_are_in_memory_is_saved_compiled(tmp_path):
    asset = '<asset><mesh file="rock.obj"/></asset><worldbody><geom type="mesh" mesh="rock"/>'
    spec = mujoco.MjSpec.from_string(
        ARM.replace("<worldbody>", asset), assets={"rock.obj": TETRAHEDRON}
    )
    file = model_files.lay_out(open_model(spec).copy({"b.damping": 0.5}, tmp_path))
    m = mujoco.MjModel.from_binary_path(str(file))
    assert (m.nmesh, m.dof_damping[1]) == (1, 0.5)
    assert final(open_model(file), {}) == pytest.approx(stepped(m), abs=1e-9)


def test_what_is_no_model_is_refused(tmp_path):
    with pytest.raises(InputError, match="not the path of a file, an MjModel or an MjSpec"):
        open_model(3)
    with pytest.raises(InputError, match="not in gazebo"):
        open_model(mujoco.MjSpec(), "gazebo")
    (tmp_path / "m.mjb").write_text(ARM)
    with pytest.raises(InputError, match=r"MuJoCo cannot load .*m\.mjb"):
        open_model(tmp_path / "m.mjb")
