"""An edited copy of a model loads in another folder, and has the values that were asked for."""

import mujoco
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation
from support import altered, rigs

from simreal_ros import InputError
from simreal_ros.engines import model_files
from simreal_ros.engines.catalog import open_model
from simreal_ros.engines.parameters import Parameter, delay, inertial
from simreal_ros.engines.simulator import Episode, JointState, Rollout
from simreal_ros.sysid.objective import ParameterSpace

TETRAHEDRON = "v 0 0 0\nv .1 0 0\nv 0 .1 0\nv 0 0 .1\nf 1 3 2\nf 1 2 4\nf 1 4 3\nf 2 3 4\n"
PROJECT = {
    "scenes/scene.xml": """<!-- run with --headless -->
<mujoco>
  <include file="../robot/robot.xml"/>
  <compiler meshdir="../robot/meshes"/>
  <worldbody>
    <geom name="floor" type="plane" size="1 1 1" friction="0.7" condim="4" solref="0.01 1"/>
    <frame pos="0.5 0 0.01"><body name="rock"><freejoint/><geom type="mesh" mesh="rock" friction="0.2"/></body></frame>
  </worldbody>
</mujoco>""",
    "robot/robot.xml": """<mujoco>
  <asset><mesh name="rock" file="rock.obj"/></asset>
  <default>
    <default class="servo">
      <joint damping="0.5" range="-90 90"/><position kp="20" dampratio="1" inheritrange="1"/>
    </default>
  </default>
  <worldbody>
    <body pos="0 0 1" childclass="servo">
      <joint name="a"/><geom size="0.05" pos="0.1 0 0"/>
      <body name="hand"><joint name="b"/><geom size="0.05" pos="0.3 0 0"/></body>
    </body>
  </worldbody>
  <actuator>
    <position class="servo" joint="a"/>
    <general joint="b" biastype="affine" gainprm="30" biasprm="0 -30 -2" forcerange="-5 5"/>
  </actuator>
</mujoco>""",
    "robot/meshes/rock.obj": TETRAHEDRON,
}


def lay_out(folder, texts):
    for name, text in texts.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder / next(iter(texts))


def compiled(model, values, folder):
    return mujoco.MjModel.from_xml_path(str(model_files.lay_out(model.copy(values, folder))))


def first_contact(model):
    data = mujoco.MjData(model)
    while not data.ncon:
        mujoco.mj_step(model, data)
    return data.contact[0]


def test_includes_default_classes_and_meshes_still_work(tmp_path):
    model = open_model(lay_out(tmp_path / "in", PROJECT))
    values = {"a.gain": 11, "a.velocity_gain": 0.5, "a.upper": 2, "b.damping": 0.1, "b.gain": 15}
    values |= {"b.velocity_gain": 1, "b.force_limit": 3, "hand.mass": 2, "rock.friction": 0.3}
    m = compiled(model, values, tmp_path / "out")
    assert m.actuator_gainprm[:, 0] == pytest.approx([11, 15])
    assert m.actuator_biasprm[1, :3] == pytest.approx([0, -15, -1])
    assert [*m.joint("a").range, *m.actuator(0).ctrlrange.flat] == pytest.approx(
        [-np.pi / 2, 2] * 2, rel=1e-4
    )
    assert [m.joint(name).damping[0] for name in "ab"] == [0.5, 0.1]
    assert (m.body("hand").mass[0], m.actuator(1).forcerange.max()) == (2, 3)
    contact = first_contact(m)
    assert (contact.friction[0], contact.dim, contact.solref[0]) == (0.3, 4, 0.015)
    assert list(m.geom_friction[:, 0]) == [0.7, 1, 1, 0.2]  # so its other contacts are as they were
    assert all((tmp_path / "in" / name).read_text() == text for name, text in PROJECT.items())


def test_each_parameter_starts_at_what_the_engine_uses_and_can_be_read_back(tmp_path):
    model, everything = open_model(lay_out(tmp_path / "in", PROJECT)), {"rock", "a", "b"}
    starts = {one.name: one.start for one in model.parameters(everything)}
    assert (starts["rock.friction"], starts["b.velocity_gain"]) == (0.7, 2)
    # These are relative to the file. A payload becomes part of its link.
    factors, tilts = ("inertia", "size", "motor_constant"), ("tilt_x", "tilt_y", "payload")
    starts = {name: start for name, start in starts.items() if ".payload_" not in name}
    for name, start in starts.items():
        value = 1.05 * start + 1e-3
        file = model_files.lay_out(model.copy({name: value}, tmp_path / name))
        found = {one.name: one.start for one in open_model(file).parameters(everything)}
        expected = 1 if name.endswith(factors) else 0 if name.endswith(tilts) else value
        assert found[name] == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (
            "</mujoco>",
            '<contact><pair geom1="floor" geom2="shell" friction="0.8 0.8"/></contact></mujoco>',
        ),
        ('name="floor"', 'name="floor" priority="3" solref="-5000 -100"'),
        (
            '<geom name="floor" type="plane" size="5 5 0.1"/>',
            '<replicate count="2" offset="2 0 0"><geom type="box" size="1 1 .1" pos="0 0 -.1"/></replicate>',
        ),
    ],
    ids=["a pair", "a floor with priority", "generated elements"],
)
def test_the_friction_that_is_written_is_the_one_in_force(tmp_path, old, new):
    file = lay_out(tmp_path, {"in.xml": altered.BOX.replace(old, new)})
    before = first_contact(mujoco.MjModel.from_xml_path(str(file)))
    after = first_contact(compiled(open_model(file), {"box.friction": 0.25}, tmp_path / "out"))
    assert list(after.friction[:2]) == [0.25, 0.25]
    assert after.solref == pytest.approx(before.solref)


def test_a_geom_without_a_name_is_found_beside_one_that_the_compiler_discards(tmp_path):
    visual = '<geom size="0.01" contype="0" conaffinity="0"/><geom'
    text = altered.BOX.replace('<geom name="shell"', visual)
    text = text.replace("<worldbody>", '<compiler discardvisual="true"/><worldbody>')
    m = compiled(
        open_model(lay_out(tmp_path, {"in.xml": text})), {"box.friction": 0.25}, tmp_path / "out"
    )
    assert (m.ngeom, m.npair, first_contact(m).friction[0]) == (2, 1, 0.25)


@given(st.lists(st.floats(-50, 50), min_size=8, max_size=8))
def test_any_point_gives_values_within_their_bounds_and_zero_gives_none(point):
    around = [Parameter.around("j", "gain", 998), Parameter.around("j", "damping", 0, 0.1)]
    space = ParameterSpace([*around, delay(0), *inertial("b", 2, [0.3, -0.2, 0], 0.05)])
    for parameter, value in zip(space.parameters, space.numbers(np.array(point)), strict=True):
        assert parameter.low <= value <= parameter.high
    assert space.values(np.zeros(8)) == {}


def test_a_fitted_body_does_not_overrule_a_pad_that_is_added_later(tmp_path):
    text = altered.BOX.replace('name="floor"', 'name="floor" margin="0.002"')
    model = open_model(lay_out(tmp_path, {"in.xml": text}))
    spec = mujoco.MjSpec.from_file(
        str(model_files.lay_out(model.copy({"box.friction": 0.2}, tmp_path / "o")))
    )
    spec.worldbody.add_geom(
        name="pad", size=[0.01, 0, 0], pos=[0.055, 0, 0.02], friction=[1.5, 0, 0]
    )
    m = spec.compile()
    mujoco.mj_forward(m, data := mujoco.MjData(m))
    found = {(one.friction[0], one.includemargin) for one in data.contact}
    assert found == {(0.2, 0.002), (1.5, 0)}


def test_a_size_changes_neither_mass_nor_inertia(tmp_path):
    model = open_model(lay_out(tmp_path, {"in.xml": altered.BOX.replace(' mass="0.2"', "")}))
    before, after = model.compiled({}), compiled(model, {"box.size": 1.1}, tmp_path / "out")
    assert after.geom_size[1] == pytest.approx(1.1 * before.geom_size[1])
    assert after.body_mass == pytest.approx(before.body_mass, rel=1e-4)
    assert after.body_inertia == pytest.approx(before.body_inertia, rel=1e-4)


def shape(tag, file):
    return f'<{tag}><geometry><mesh filename="package://arm/{file}"/></geometry></{tag}>'


def test_a_urdfs_copy_keeps_the_visuals_that_mujoco_can_read(tmp_path):
    shapes = shape("visual", "fine/link.obj") + shape("visual", "fine/logo.dae")
    shapes += shape("collision", "coarse/link.obj")
    files = {
        "arm/urdf/arm.urdf": altered.SERVO_URDF.replace(
            '<link name="link">', f'<link name="link">{shapes}'
        ),
        "arm/fine/link.obj": TETRAHEDRON,
        "arm/fine/logo.dae": "<COLLADA/>",
        "arm/coarse/link.obj": TETRAHEDRON.replace(".1", ".2"),
    }
    model = open_model(lay_out(tmp_path, files), "mujoco")
    m = compiled(model, {"elbow.damping": 1}, tmp_path / "out")
    assert m.geom_contype.tolist() == [0, 1]
    assert m.geom_rbound[1] == pytest.approx(2 * m.geom_rbound[0])
    episode = Episode(0, np.array([0, 0.1]), {}, {"elbow": JointState(0.0, 0.0, None)}, Rollout())
    assert model.rollout({}, [episode])[0].joints["elbow"] == pytest.approx(0, abs=1e-3)
    assert "logo.dae could not be loaded" in model.notes[1]


def test_an_object_whose_collision_mesh_is_missing_is_refused_with_the_remedy(tmp_path):
    text = altered.BOX_URDF.replace("</link>", shape("collision", "gone.stl") + "</link>")
    with pytest.raises(InputError, match=r"package://arm/gone\.stl is not found\. Source the"):
        open_model(lay_out(tmp_path, {"box.urdf": text}), "mujoco")


REPLICATED = altered.SERVO.replace(
    "</worldbody>", '<replicate count="2" offset="1 0 0"><geom size=".1"/></replicate></worldbody>'
)


@pytest.mark.parametrize("text", [altered.SERVO_URDF, REPLICATED], ids=["urdf", "generated"])
def test_a_flattened_model_keeps_its_delay_and_offsets_and_gets_a_range_in_radians(tmp_path, text):
    edits = model_files.ModelEdits(model_files.ModelFiles(lay_out(tmp_path, {"in.xml": text})))
    edits.set_delay(0.03)
    edits.set_offsets({"a--->b": 0.1})
    model = open_model(model_files.lay_out(edits.copy_into(tmp_path / "noted")), "mujoco")
    values = {"elbow.upper": 2, "elbow.offset": -0.2}
    saved = open_model(model_files.lay_out(model.copy(values, tmp_path / "out")))
    assert (saved.files.delay, saved.files.offsets) == (0.03, {"a--->b": 0.1, "elbow": -0.2})
    assert saved.joints["elbow"].upper == pytest.approx(2)


def test_a_macro_in_a_comment_is_no_macro(tmp_path):
    text = altered.SERVO_URDF.replace("</robot>", '<!-- <xacro:arg name="x"/> --></robot>')
    assert list(open_model(lay_out(tmp_path, {"in.urdf": text}), "mujoco").joints) == ["elbow"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (altered.BOX.replace('"0.004"', '"0"'), "time step of 0 s"),
        (altered.BOX.replace('"0.004"', '"-1"'), "time step of -1 s"),
        (REPLICATED.replace('count="2"', 'count="2000000000"'), "generates about 4e\\+09"),
        (
            REPLICATED.replace(
                '<geom size=".1"/>', '<replicate count="999">' * 2 + "<site/>" + "</replicate>" * 2
            ),
            "limit is 10,000",
        ),
    ],
    ids=range(4),
)
def test_a_model_that_cannot_be_stepped_is_refused(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        open_model(lay_out(tmp_path, {"in.xml": text}))


@pytest.mark.parametrize(
    "opening",
    [
        '<frame><body name="base"',
        '<frame euler="20 0 70"><body name="base" euler="0 30 10"',
        '<frame><body name="base" quat="1 0 0 1"',
    ],
)
@pytest.mark.parametrize("tilt", [(0.1, -0.2), (0, np.pi / 2), (np.pi, 0)])
def test_a_tilt_turns_the_base_about_the_worlds_axes_clear_of_the_floor(tmp_path, opening, tilt):
    text = rigs.gantry('<motor joint="b"/>').replace('<body name="base" pos="0 0 1"', opening)
    text = text.replace(
        "</worldbody>", '</frame><geom type="plane" size="1 1 1" pos="0 0 -.2"/></worldbody>'
    )
    model = open_model(lay_out(tmp_path, {"in.xml": text}))
    values = {"base.tilt_x": tilt[0], "base.tilt_y": tilt[1], "base.gravcomp": 1}
    models = model.compiled({}), compiled(model, values, tmp_path / "out")
    before, after = (Rotation.from_quat(m.body("base").quat[[1, 2, 3, 0]]) for m in models)
    assert (after * before.inv() * Rotation.from_rotvec([*tilt, 0]).inv()).magnitude() < 1e-3
    assert (models[1].body("base").pos[2] > 0.2) == (max(tilt) > 1)
    assert models[1].body_gravcomp.tolist() == [0, 0, 1, 1, 1]


def test_a_tiny_start_is_searched_from_as_zero_is():
    tiny, zero = (ParameterSpace([Parameter.around("j", "damping", v, 0.5)]) for v in (1e-8, 0))
    assert tiny.numbers(np.ones(1)) == pytest.approx(zero.numbers(np.ones(1)))
    friction = ParameterSpace([Parameter.around("b", "friction", 1e-8).within(0.005, 3)])
    assert friction.numbers(np.full(1, 2.0))[0] > 0.5
