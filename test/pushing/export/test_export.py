import difflib
from xml.etree import ElementTree

import pytest
import yaml
from support.commands import in_process
from support.models import SDF, exported

# Here the floor's default of 1 would win, being the larger.
MJCF = """<mujoco>
  <option timestep="0.001"/>
  <worldbody>
    <geom name="floor" type="plane" size="9 9 1"/>
    <body name="box" pos="0 0 0.02"><freejoint/>
      <geom name="shell" type="box" size=".05 .05 .02" friction='0.25 0.02 0.001' />
    </body>
    <geom name="wall" type="box" size=".1 1 1" pos="-3 0 0" friction="0.9"/>
  </worldbody>
  <!-- pairs -->
</mujoco>
"""


@pytest.mark.parametrize("pairs", ["", '<contact><pair geom1="floor" geom2="shell"/></contact>'])
@pytest.mark.parametrize("speed", [2.0, 3.0])
def test_an_exported_mjcf_slides_as_calibrated_in_mujoco(tmp_path, capsys, pairs, speed):
    mujoco = pytest.importorskip("mujoco")
    (tmp_path / "m.xml").write_text(MJCF.replace("<!-- pairs -->", pairs))
    estimate = exported(tmp_path, capsys, "m.xml")
    model = mujoco.MjModel.from_xml_path(str(tmp_path / "m_calibrated.xml"))
    assert model.geom("wall").friction[0] == 0.9
    assert model.geom("shell").friction[1:].tolist() == [0.02, 0.001]
    state = mujoco.MjData(model)
    mujoco.mj_step(model, state, 300)
    state.qvel[0] = speed
    mujoco.mj_step(model, state, 2000)
    assert state.qpos[0] == pytest.approx(estimate.predict(speed).mean, rel=0.03)


def test_nothing_else_in_the_file_changes(tmp_path, capsys):
    original = SDF.replace("\n", "\r\n").encode()
    (tmp_path / "w.sdf").write_bytes(original)
    friction = exported(tmp_path, capsys, "w.sdf", "--no-check").friction
    copy = (tmp_path / "w_calibrated.sdf").read_bytes()
    assert (tmp_path / "w.sdf").read_bytes() == original
    lines = difflib.diff_bytes(difflib.unified_diff, original.split(b"\n"), copy.split(b"\n"), n=0)
    assert [line[:14] for line in lines if line.startswith(b"- ")] == [
        b"-    <surface>",
        b"-    <collisio",
    ]
    values = [float(e.text) for e in ElementTree.fromstring(copy).iter() if e.tag in ("mu", "mu2")]
    assert values == pytest.approx([friction.mean] * 4, rel=1e-4)

    ranges = yaml.safe_load((tmp_path / "w_calibrated_ranges.yaml").read_text())
    assert list(ranges.items())[:2] == [("kind", "push_ranges"), ("format", 1)]
    assert (
        ranges["friction"]["low"] < friction.low - 0.005
    )  # single pushes spread more than the mean
    assert ranges["gain"]["low"] < 1 < ranges["gain"]["high"]


def test_a_urdf_gets_its_gazebo_block_and_an_odd_name_stays_text(tmp_path, capsys):
    link = '<link name="a&lt;&quot;b"><collision/>'
    link += '<contact><lateral_friction value="1"/></contact></link>'
    (tmp_path / "b.urdf").write_text(f'<robot name="r">{link}</robot>')
    exported(tmp_path, capsys, "b.urdf", "--box", 'a<"b', "--no-check")
    robot = ElementTree.parse(tmp_path / "b_calibrated.urdf").getroot()
    assert robot.find("gazebo").get("reference") == 'a<"b'
    assert robot.findtext("gazebo/mu1") == robot.find(".//lateral_friction").get("value") != "1"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            MJCF.replace('"box" pos', '"puck" pos'),
            "name the right part with --box. It has: puck, floor",
        ),
        ("<html/>", "not SDF, URDF or MJCF"),
        ("<sdf>", "not valid XML"),
        ("<a>" * 500, "nests deeper"),
    ],
    ids=range(4),
)
def test_a_file_that_cannot_take_it_is_left_without_a_copy(tmp_path, capsys, text, message):
    (tmp_path / "m.xml").write_text(text)
    (tmp_path / "t.csv").write_text("speed,distance\n2,0.6\n")
    assert (
        message
        in in_process(capsys, "export", tmp_path / "t.csv", tmp_path / "m.xml", status=2)["error"]
    )
    assert len(list(tmp_path.iterdir())) == 2
