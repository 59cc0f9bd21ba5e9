"""Which surfaces get which coefficients, for a contact to have a friction in DART or in Bullet."""

from xml.etree import ElementTree

import pytest

from simreal_ros.engines.gazebo import contact
from simreal_ros.engines.gazebo.sdf import SdfModel
from simreal_ros.engines.model_files import ModelEdits

BULLET = "<plugin><engine><filename>gz-physics-bullet-plugin</filename></engine></plugin>"


def written(folder, engine, floors, restitution=None, friction=0.3):
    """The collisions of the box and of each floor, once the contact has its friction."""
    surfaces = [""] + [
        f"<surface><friction><ode><mu>{mu}</mu><mu2>{mu2}</mu2></ode></friction></surface>".replace(
            "<mu2>None</mu2>", ""
        )
        for mu, mu2 in floors
    ]
    models = "".join(
        f'<model name="m{k}"><link name="l"><collision name="c">{one}</collision></link></model>'
        for k, one in enumerate(surfaces)
    )
    (file := folder / "w.sdf").write_text(f"<sdf><world>{engine}{models}</world></sdf>")
    model = SdfModel(file)
    box, *supports = contact.surfaces(model, model.instances)
    edits = ModelEdits(model.files)
    contact.write_contact(edits, model, [box], supports, friction, restitution)
    return list(ElementTree.fromstring(edits.copy_as(file)[file]).iter("collision"))


@pytest.mark.parametrize(
    ("engine", "floors", "expected"),
    [
        ("", [(1, 1), (0.1, 0.1)], [0.3, 1, 0.3]),
        ("", [(1, 0.1)], [0.3, 0.3]),
        (BULLET, [(0.5, 0.5)], [0.6, 0.5]),
        (BULLET, [(0.5, 0.5), (0.2, 0.2)], [0.3, 1, 1]),
        (BULLET, [(0, 0)], [0.3, 1]),
    ],
    ids=["the smaller", "in both directions", "the product", "on each floor", "not of zero"],
)
def test_a_floor_changes_only_if_it_must(tmp_path, engine, floors, expected):
    collisions = written(tmp_path, engine, floors)
    for key in ("mu", "mu2"):
        assert [float(one.findtext(f".//{key}")) for one in collisions] == expected


def test_a_missing_mu2_is_one(tmp_path):
    for friction, expected in ((0.9, None), (1.5, "1.5")):
        assert written(tmp_path, "", [(2, None)], None, friction)[1].findtext(".//mu2") == expected


def test_a_friction_and_a_restitution_share_one_new_surface(tmp_path):
    box, floor = written(tmp_path, "", [(1, 1)], restitution=0.4)
    assert [[part.tag for part in one] for one in box] == [["friction", "bounce"]]
    assert [one.findtext(".//restitution_coefficient") for one in (box, floor)] == ["0.4", "1"]
