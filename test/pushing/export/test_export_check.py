"""Exported models, slid by the engines' own interfaces. From 1 m/s, mu030.csv gives 0.170 m."""

import math
import shutil
from pathlib import Path

import mujoco
import pytest
from support.commands import in_process

from simreal_ros.engines.gazebo import bindings

CALIBRATED = pytest.approx(0.170, rel=0.02)
DIAGONAL = math.pi / 4
BOX = '<body name="box" pos="0 0 .42"><freejoint/><geom type="box" size=".03 .03 .02"/></body>'
DESK = '<geom name="desk" type="box" pos="0 0 .2" size=".6 .6 .2"/>'
SLAB = "".join(f"v {x} {y} {z}\n" for x in (-1, 1) for y in (-1, 1) for z in (0, 0.4))


@pytest.fixture
def export(tmp_path, monkeypatch, capsys):
    """Runs in a copy of models/, and sees that no input changes."""
    shutil.copytree(Path(__file__).with_name("models"), tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)

    def run(model, *options, status=0):
        before = {file: file.read_bytes() for file in tmp_path.rglob("*.*")}
        answer = in_process(capsys, "export", "mu030.csv", model, *options, status=status)
        after = {file: file.read_bytes() for file in tmp_path.rglob("*.*")}
        assert before == after if status else before.items() <= after.items()
        return answer

    return run


def write(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text)
    return name


def edited(name, old, new):
    text = Path(name).read_text()
    assert old in text
    return write(name, text.replace(old, new))


def in_mujoco(file, angle=0.0):
    model = mujoco.MjModel.from_xml_path(str(Path(file).absolute()))
    data = mujoco.MjData(model)
    mujoco.mj_step(model, data, 200)
    data.qvel[:2] = math.cos(angle), math.sin(angle)
    mujoco.mj_step(model, data, 400)
    return math.hypot(*data.qpos[:2])


def in_gazebo(file, angle=0.0):
    """The box of 0.2 kg is kicked in one step."""
    sim, maths = bindings.load()
    places = []

    def step(info, ecm):
        box = sim.Model(sim.World(sim.world_entity(ecm)).model_by_name(ecm, "box"))
        link = sim.Link(box.canonical_link(ecm))
        link.enable_velocity_checks(ecm, True)
        if info.iterations == 100:
            link.add_world_force(ecm, maths.Vector3d(math.cos(angle), math.sin(angle), 0) * 200)
        if info.iterations in (100, 700):
            places.append(link.world_pose(ecm).pos())

    fixture = sim.TestFixture(str(Path(file).absolute()))
    fixture.on_pre_update(step)
    fixture.finalize()
    fixture.server().run(True, 700, False)
    return places[0].distance(places[1])


def test_a_support_in_an_included_file_is_found_and_copied(export):
    answer = export("include.xml")
    assert [in_mujoco(answer["model"], angle) for angle in (0, 0.4, DIAGONAL)] == [CALIBRATED] * 3
    assert (answer["check"]["axis"], answer["check"]["diagonal"]) == (CALIBRATED, CALIBRATED)


@pytest.mark.parametrize("out", ["cell/copy.xml", "elsewhere/copy.xml"])
def test_nested_includes_and_their_meshes_work_from_any_folder(export, out):
    write("cell/assets/slab.obj", SLAB)
    write("cell/parts/assets.xml", '<mujoco><asset><mesh file="slab.obj"/></asset></mujoco>')
    write("cell/parts/desk.xml", '<mujoco><geom type="mesh" mesh="slab"/></mujoco>')
    ground = '<geom name="ground" type="plane" size="2 2 1"/>'
    write(
        "cell/room.xml",
        f'<mujoco><worldbody>{ground}<include file="parts/desk.xml"/></worldbody></mujoco>',
    )
    includes = '<include file="parts/assets.xml"/><include file="room.xml"/>'
    write(
        "cell/main.xml",
        f'<mujoco><compiler meshdir="assets"/>{includes}<worldbody>{BOX}</worldbody></mujoco>',
    )
    export("cell/main.xml", "--out", out)
    assert in_mujoco(out) == CALIBRATED
    assert mujoco.MjModel.from_xml_path(out).geom("ground").friction[0] == 1


@pytest.mark.parametrize(
    "around",
    [
        DESK.replace("/>", ' priority="2"/>'),
        DESK + '<geom type="box" pos=".1 0 .42" size=".01 .5 .02"/>',
        DESK.replace(".6 .6", ".08 .08"),
    ],
    ids=["priority", "wall", "small desk"],
)
def test_a_right_copy_passes_whatever_is_around(export, around):
    check = export(write("m.xml", f"<mujoco><worldbody>{around}{BOX}</worldbody></mujoco>"))[
        "check"
    ]
    assert check["diagonal"] == pytest.approx(check["speed"] ** 2 / (2 * 9.81 * 0.3), rel=0.04)


def test_a_damped_joint_fails_the_check(export):
    error = export("damped.xml", status=1)["error"]
    assert "slides 0.083 m along an axis" in error
    assert 'free joint has damping="0.5"' in error
    answer = export("damped.xml", "--no-check")
    assert (answer["check"], answer["notes"][-1]) == (None, "nothing was checked")
    assert in_mujoco(answer["model"]) == pytest.approx(0.083, rel=0.02)


@pytest.mark.parametrize(
    ("setting", "status", "cause"),
    [
        ('<option gravity="0 0 -3.7"/>', 1, "gravity is 0 0 -3.7"),
        ('<option viscosity="1"/>', 1, "in a fluid"),
        ('<default><geom condim="1"/></default>', 1, "condim of 1"),
        ('<asset><mesh file="gone.stl"/></asset>', 2, "MuJoCo cannot load"),
    ],
)
def test_each_other_cause_is_named(export, setting, status, cause):
    model = write("m.xml", f"<mujoco>{setting}<worldbody>{DESK}{BOX}</worldbody></mujoco>")
    assert cause in export(model, status=status)["error"]


@pytest.mark.parametrize(
    ("world", "reason"),
    [(BOX, "rests on nothing"), (DESK + BOX.replace("<freejoint/>", ""), "is not a free body")],
)
def test_a_box_that_cannot_be_slid_is_said_to_be_unchecked(export, world, reason):
    answer = export(write("m.xml", f"<mujoco><worldbody>{world}</worldbody></mujoco>"))
    assert (answer["check"], answer["notes"][-1]) == (
        None,
        f"nothing was checked: the box {reason}",
    )


def test_without_gazebo_it_says_that_nothing_was_checked(export, monkeypatch):
    monkeypatch.setattr(bindings, "_RELEASES", ())
    notes = export(edited("table.sdf", '"top"', '"body"'))["notes"]
    assert notes[:2] == [f"set the friction of '{one}::l::body' to 0.3" for one in ("box", "desk")]
    assert notes[2].startswith("nothing was checked: this Python has no Gazebo")


def test_one_name_in_two_formats_does_not_collide(export):
    first = export(shutil.copy("include.xml", "cell.xml"))
    second = export(shutil.copy("table.sdf", "cell.sdf"), "--no-check")
    assert first["ranges"] == "cell_calibrated_ranges.yaml"
    assert second["ranges"] == "cell_calibrated_sdf_ranges.yaml"


@pytest.mark.gazebo
@pytest.mark.usefixtures("gazebo_installed")
class TestInGazebo:
    @pytest.mark.parametrize(
        ("model", "angle"),
        [("table.sdf", 0), ("bullet.sdf", 0), ("comment.sdf", 0), ("diagonal.sdf", DIAGONAL)],
    )
    def test_a_world_slides_as_calibrated(self, export, model, angle):
        answer = export(model)
        assert in_gazebo(answer["model"], angle) == CALIBRATED
        assert (answer["check"]["axis"], answer["check"]["diagonal"]) == (CALIBRATED, CALIBRATED)

    def test_a_urdf_slides_as_calibrated_along_an_axis_and_says_so(self, export):
        answer = export("urdf-value.urdf")
        assert in_gazebo("urdf-world.sdf") == CALIBRATED
        assert answer["check"]["diagonal"] == pytest.approx(0.170 / math.sqrt(2), rel=0.02)
        assert "only slides along an axis are right" in answer["notes"][-1]

    def test_a_pyramid_that_cannot_be_rounded_fails_the_check(self, export):
        world = edited("urdf-world.sdf", "urdf-value_calibrated", "urdf-value")
        error = export(world, status=1)["error"]
        assert "0.120 m along a diagonal" in error
        assert "pyramid" in error

    def test_the_engine_finds_a_round_table_in_an_included_model(self, export):
        text = Path("table.sdf").read_text()
        desk = text[text.index('<model name="desk">') : text.index('<model name="box">')]
        shape = "<cylinder><radius>1</radius><length>0.4</length></cylinder>"
        write("desk/model.sdf", f'<sdf version="1.9">{desk}</sdf>')
        edited("desk/model.sdf", "<box><size>2 2 0.4</size></box>", shape)
        world = edited("table.sdf", desk, "<include><uri>desk</uri></include>")
        assert export(world, "--out", "o/w.sdf")["check"]["diagonal"] == CALIBRATED
        assert in_gazebo("o/w.sdf", 0.4) == CALIBRATED
