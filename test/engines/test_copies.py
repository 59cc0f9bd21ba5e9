"""An edited copy of a model loads in another folder, and has the values that were asked for."""

import mujoco
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import altered

from simreal_ros.engines import model_files
from simreal_ros.engines.catalog import open_model
from simreal_ros.engines.parameters import Parameter, delay, inertial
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
    factors, tilts = ("inertia", "size"), ("tilt_x", "tilt_y")  # which are relative to the file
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
