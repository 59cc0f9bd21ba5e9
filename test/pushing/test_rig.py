import dataclasses
import re

import pytest
from support.commands import in_process

from simreal_ros import InputError, Rig
from simreal_ros.common import documents, paths
from simreal_ros.pushing import rig_file
from simreal_ros.pushing.worlds.world import World

GYM = rig_file.locate("gym").read_text()


def test_a_rig_holds_nothing_of_the_true_world():
    rig = Rig.load("gym", ["world.friction=0.4321"])
    assert "0.4321" not in repr(dataclasses.asdict(rig))
    assert "world" not in rig.document
    assert World.load("gym", ["world.friction=0.4321"]).friction == 0.4321


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("targets.tolerence=0.1", "unknown key 'targets.tolerence' (did you mean 'tolerance'?)"),
        ("wrold.friction=0.5", "unknown key 'wrold' (did you mean 'world'?)"),
        ("belief.friction=-1", "'belief.friction' is -1, and must be from"),
        ("belief.friction=.nan", "is nan, not a number"),
        ("belief.friction=0,3", "'belief.friction': '0,3' is not of type 'number'"),
        ("belief.friction=true", "'belief.friction': True is not of type 'number'"),
        ("targets.max=50", "'targets.max' of 50 m is out of reach"),
        ("targets.min=3", "'targets.min' is above 'targets.max'"),
        ("arm.tip=hand", "the URDF has no link 'hand'"),
        ("arm.swing.elbow=3", "'arm.swing' names the joint 'elbow'"),
        ("arm.urdf=nowhere.urdf", "nowhere.urdf: No such file"),
        ("arm.urdf=package://nobody/a.urdf", "no ROS package 'nobody'"),
        ("name.first=a", "'name' is not a section"),
        ("friction", "write it like world.friction=0.5"),
        ("format=2", "has format 2, and this release reads up to 1"),
    ],
)
def test_a_bad_value_is_named(setting, message):
    with pytest.raises(InputError, match=re.escape(message)):
        Rig.load("gym", [setting])


def test_a_misspelt_world_key_is_named():
    with pytest.raises(InputError, match=r"'world.fricton' \(did you mean 'friction'\?\)"):
        World.load("gym", ["world.fricton=0.5"])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("- a\n- b", "does not hold 'key: value' lines"),
        (GYM + "name: again\n", "'name' is given twice"),
        (GYM.replace("  tip:", "\ttip:"), "line 7"),
        (
            GYM.replace("mass: 0.2", "mass: 0,2"),
            "line 20: 'box.mass': '0,2' is not of type 'number' (write",
        ),
        (
            GYM.replace("min: 0.5, max: 2.0", "min: 0,5, max: 2"),
            "line 22: unknown key 'targets.5' (write",
        ),
        (
            GYM.replace("belief:", "Belief:"),
            "line 26: unknown key 'Belief' (did you mean 'belief'?)",
        ),
        (GYM.replace("tolerance: 0.05", "tolerance: 5"), "must be from 0.0001 to 1 (units are SI)"),
        (GYM.replace("  mass: 0.2\n", ""), "'box.mass' is missing"),
        ("a: " + "[" * 5000 + "]" * 5000, "nested more than 16 levels"),
        ("a: &a [*a]", "nested more than 16 levels"),
        (
            "a0: &a0 [x, x, x]\n"
            + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(9)),
            "more than 20000 values",
        ),
        ("#" * 2**21, "larger than the limit"),
        ("a: !!python/object/apply:os.getcwd []", "could not determine a constructor"),
    ],
    ids=range(14),
)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, text, message):
    (tmp_path / "rig.yaml").write_text(text)
    with pytest.raises(InputError, match=re.escape(message)):
        Rig.load(tmp_path / "rig.yaml")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_rig_saved_by_another_editor_loads(tmp_path, rig, encoding):
    text = GYM.replace("0.05", "5e-2").replace("\n", "\r\n") + "# µ\r\n"
    (tmp_path / "rig.yaml").write_bytes(text.encode(encoding))
    assert Rig.load(tmp_path / "rig.yaml").document == rig.document


def test_a_urdf_is_found_beside_its_rig_or_in_a_package(tmp_path, monkeypatch, rig):
    share = tmp_path / "share" / "my_arm"
    share.mkdir(parents=True)
    (share / "arm.urdf").write_text(rig.urdf)
    (share / "rig.yaml").write_text(GYM)
    monkeypatch.setenv("AMENT_PREFIX_PATH", str(tmp_path))
    for reference in ("arm.urdf", "package://my_arm/arm.urdf"):
        assert Rig.load(share / "rig.yaml", [f"arm.urdf={reference}"]).urdf == rig.urdf


@pytest.mark.parametrize("path", sorted(paths.share().glob("config/rigs/*.yaml")), ids=str)
def test_the_rig_command_passes_every_bundled_rig(capsys, path):
    assert in_process(capsys, "rig", path.stem) == documents.load(path)


def test_an_unknown_rig_lists_the_known_ones(capsys):
    assert "gym" in in_process(capsys, "rig", "gmy", status=2)["error"]
