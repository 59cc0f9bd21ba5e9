"""What is read from a description with gz_ros2_control, and what is written for it. No Gazebo."""

import subprocess
from contextlib import nullcontext

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from support import altered, gz_control

from simreal_ros import InputError, validate
from simreal_ros.data.recording import Interface
from simreal_ros.engines.gazebo import ros2_control, xacro_files
from simreal_ros.engines.gazebo.controller import ControlLoop, EnforcedLimits
from simreal_ros.engines.gazebo.parameters import SdfJointDynamics
from simreal_ros.engines.gazebo.patch import SourceFiles
from simreal_ros.engines.gazebo.ros2_control import GAIN, ControlPlugin, LaunchArguments
from simreal_ros.engines.gazebo.sdf import SdfModel
from simreal_ros.engines.model_files import ModelEdits, lay_out

ARM = gz_control.controlled(altered.SERVO_URDF)
NEW_GAIN = {f"gz_ros2_control.{GAIN}": 0.025}
MACROS = """<robot xmlns:xacro="http://www.ros.org/wiki/xacro">
  <xacro:macro name="limb" params="name parent top">
    <link name="${name}_link"/>
    <joint name="${name}_joint" type="revolute">
      <parent link="${parent}"/><child link="${name}_link"/>
      <limit lower="-1" upper="${top}" effort="5" velocity="3"/>
    </joint>
  </xacro:macro>
</robot>
"""
XACRO = f"""<robot name="arm" xmlns:xacro="http://www.ros.org/wiki/xacro">
  <xacro:include filename="macros.xacro"/>
  <link name="base"/><link name="hand"/>
  <xacro:limb name="a" parent="base" top="1"/>
  <xacro:limb name="b" parent="a_link" top="2"/>
  <joint name="$(arg prefix)wrist" type="revolute">
    <parent link="b_link"/><child link="hand"/>
    <limit lower="-1" upper="${{pi / 2}}" effort="5" velocity="3"/>
  </joint>
{gz_control.PLUGIN.format(parameters="controllers.yaml", inside="")}</robot>
"""


def section(key, value, name=GAIN):
    return f"{key}:\n  ros__parameters:\n    {name}: {value}\n"


def inside(markup):
    return gz_control.controlled(altered.SERVO_URDF, inside=markup)


def opened(path, content=None, **launch):
    model = SdfModel(path, content)
    (robot,) = model.instances
    (node,) = ros2_control.plugins_of(robot)
    plugin = ControlPlugin(model.files, robot.node, node, LaunchArguments(**launch))
    plugin.offer_gain("elbow")
    joints = {
        one.name: SdfJointDynamics(model, robot, one, one.name) for one in robot.moving_joints
    }
    return model, plugin, joints


def loop(path, **launch):
    return opened(path, **launch)[1].loop


def corrected(path, folder, **launch):
    model, plugin, _ = opened(path, **launch)
    edits, overlay = ModelEdits(model.files), folder / ros2_control.OVERLAY
    plugin.write_for_gazebo(edits, NEW_GAIN, overlay)
    return lay_out(edits.copy_into(folder) | {overlay: plugin.overlay(NEW_GAIN)})


def apply(patch, folder):
    subprocess.run(["patch", "--binary", "-p1", "-d", folder], input=patch, check=True)


@pytest.mark.parametrize(
    ("markup", "more", "gain"),
    [
        ("", "", 0.1),
        (f"<{GAIN}>0.4</{GAIN}>", "", 0.4),
        (f"<{GAIN}>0.4</{GAIN}>", section("gz_ros_control", 0.7), 0.7),
        ("", section("/**", 0.7), 0.7),
        ("", section("gz_ros_control", 0.7) + section("/**", "2e-1"), 0.2),
        ("", section("/other/gz_ros_control", 0.7), 0.1),
        ("", section("gz_ros2_control", 0.7), 0.1),
        ("", section("controller_manager", 0.7), 0.1),
    ],
)
def test_the_gain_is_read_and_written_where_the_plugin_reads_it(tmp_path, markup, more, gain):
    path = gz_control.write(tmp_path / "maker", inside(markup), 250, more)
    _, plugin, _ = opened(path)
    assert plugin.loop == ControlLoop(gain, 250)
    assert any("no effect" in note for note in plugin.notes) == (bool(more) and gain == 0.1)
    assert loop(corrected(path, tmp_path / "out")) == ControlLoop(0.025, 250)
    with (path.parent / "controllers.yaml").open("ab") as file:
        file.write(plugin.overlay(NEW_GAIN))
    assert loop(path) == ControlLoop(0.025, 250)


@pytest.mark.parametrize("key", ["/left/cm", "left/cm", "/*/cm", "/**/cm", "/**"])
def test_the_rate_is_that_of_the_plugins_own_manager(tmp_path, key):
    markup = "<ros><namespace>left</namespace></ros>"
    urdf = inside(markup + "<controller_manager_name>cm</controller_manager_name>")
    assert loop(gz_control.write(tmp_path, urdf, 100, section(key, 40, "update_rate"))).rate == 40
    with pytest.raises(InputError, match=r"no update_rate of /left/cm .* --update-rate"):
        loop(gz_control.write(tmp_path, urdf))


@pytest.mark.parametrize("start", ["$(find my_arm)", "package://my_arm", "{}", "file://{}"])
def test_the_parameters_are_found_in_a_package_and_then_named_in_full(tmp_path, monkeypatch, start):
    share = gz_control.write(tmp_path / "install/share/my_arm", "", 333).parent
    monkeypatch.setenv("AMENT_PREFIX_PATH", str(tmp_path / "install"))
    urdf = gz_control.controlled(altered.SERVO_URDF, start.format(share) + "/controllers.yaml")
    path = gz_control.write(tmp_path, urdf)
    assert loop(path).rate == 333
    assert f">{share}/controllers.yaml<" in corrected(path, tmp_path / "out").read_text()


@pytest.mark.parametrize("named", ["", "gone.yaml", "$(find gone)/c.yaml", "$(arg controllers)"])
def test_parameters_that_are_not_found_must_be_stood_in_for(tmp_path, named):
    path = gz_control.write(tmp_path, gz_control.controlled(altered.SERVO_URDF, named), 250)
    with pytest.raises(InputError, match=r"<parameters> .* --controllers, .* --update-rate"):
        loop(path)
    assert loop(path, update_rate=50).rate == 50
    file = corrected(path, tmp_path / "out", controllers=[tmp_path / "controllers.yaml"])
    assert loop(file) == ControlLoop(0.025, 250)


def test_a_rate_that_the_user_gave_goes_with_the_gain(tmp_path):
    file = corrected(gz_control.write(tmp_path, ARM, 100), tmp_path / "out", update_rate=500)
    assert loop(file) == ControlLoop(0.025, 500)


@pytest.mark.parametrize(
    ("rate", "more", "message"),
    [
        (0, "", "update_rate is '0'"),
        ("100.0", "", "whole number"),
        (100, section("gz_ros_control", 1), "write 1.0"),
        (100, section("gz_ros_control", ".nan"), "above zero"),
        (100, section("gz_ros_control", "0,5"), "above zero"),
        (100, "a: &a [1]\nb: *a\n", "alias"),
        (100, section("gz_ros_control", '"0.5"'), "above zero"),
        (100, section("gz_ros_control", "[0.5]"), "above zero"),
        ("'100'", "", "whole number"),
        (100, "a: [", "not valid YAML"),
    ],
)
def test_parameters_that_ros_would_not_take_are_refused(tmp_path, rate, more, message):
    with pytest.raises(InputError, match=message):
        loop(gz_control.write(tmp_path, ARM, rate, more))


@pytest.mark.parametrize("rate", [0, -5, 2.5, float("nan"), "100", 10**9])
def test_a_rate_that_no_manager_takes_is_refused(rate):
    with pytest.raises(InputError, match="--update-rate"):
        LaunchArguments(update_rate=rate)


@pytest.mark.parametrize(
    ("urdf", "more", "message"),
    [
        (gz_control.controlled(altered.SERVO_URDF, interface="effort"), "", "gets effort"),
        (ARM, section("arm", "[elbow]\n    command_interfaces: [velocity]", "joints"), "velocity"),
        (ARM.replace('<joint name="elbow"><', '<joint name="knee"><'), "", "in no <ros2_control>"),
        (ARM.replace("gz_ros2_control/GazeboSimSystem", "maker/Own"), "", "'maker/Own', whose law"),
        (ARM.replace('type="system"', 'type="system" rw_rate="20"'), "", "rw_rate"),
    ],
)
def test_positions_that_would_not_go_by_the_plugins_law_are_refused(tmp_path, urdf, more, message):
    with pytest.raises(InputError, match=message):
        opened(gz_control.write(tmp_path, urdf, 100, more))[1].check("elbow", Interface.POSITION)


@given(st.floats(1e-4, 10))
def test_a_gain_is_written_as_a_double(gain):
    read = yaml.safe_load(ros2_control.gain_text(gain))
    assert isinstance(read, float)
    assert read == pytest.approx(gain, rel=1e-4)


def test_an_update_comes_after_whole_physics_steps():
    assert [ControlLoop(0.1, rate).steps(0.001) for rate in (100, 300, 1000, 5000)] == [10, 4, 1, 1]


def test_enforced_limits_ramp_a_command_and_end_it_at_the_range():
    law = ControlLoop(0.5, 10, True).law(Interface.POSITION, EnforcedLimits(-1, 0.5, 2), 0.1)
    assert [law(3.0, 0.0) for _ in range(4)] == pytest.approx([1, 2, 2.5, 2.5])


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_the_patch_gives_the_makers_files_the_new_values(tmp_path, ending):
    more = section("gz_ros_control", "0.5  # was 0.5 too").rstrip()
    path = gz_control.write(tmp_path / "my arm", ARM, 100, more)
    for file in path.parent.iterdir():
        file.write_bytes(file.read_text().replace("\n", ending).encode())
    _, plugin, joints = opened(path)
    apply(SourceFiles([path]).patch(NEW_GAIN | {"elbow.upper": 2}, plugin, joints), path.parent)
    _, plugin, joints = opened(path)
    assert (plugin.loop.gain, joints["elbow"].upper) == (0.025, 2)
    assert plugin.stated_gain.file.read_text().endswith("0.025  # was 0.5 too")


def test_a_xacro_file_is_patched_where_one_element_makes_a_value(tmp_path):
    path = gz_control.write(tmp_path, XACRO, name="arm.urdf.xacro")
    (tmp_path / "macros.xacro").write_text(MACROS)
    with pytest.raises(InputError, match=r"prefix.* --xacro-arg"):
        xacro_files.expand(path, {})
    plain, content, sources = xacro_files.expand(path, {"prefix": "left_"})
    assert plain == tmp_path / "arm.urdf"
    values = NEW_GAIN | {"left_wrist.upper": 1.8, "a_joint.upper": 1.2}
    patch = SourceFiles(sources).patch(values, *opened(plain, content)[1:])
    assert b"by hand" in patch
    assert [line for line in patch.splitlines() if line.startswith(b"#   ")] == [
        b"#   a_joint.upper: 1.2"
    ]
    apply(patch, tmp_path)
    _, plugin, joints = opened(*xacro_files.expand(path, {"prefix": "left_"})[:2])
    assert plugin.loop.gain == 0.025
    assert [one.upper for one in joints.values()] == [1, 2, 1.8]


def test_mujoco_takes_no_rate_and_says_that_it_ignores_the_plugin(tmp_path):
    truth = {"gain": 20, "damping": 1, "dry_friction": 0.01, "delay": 0}
    source = altered.sweeps(tmp_path / "log.csv", truth, trials=1)
    path = gz_control.write(tmp_path, ARM.replace("</robot>", "<mujoco/></robot>"))
    assert "says nothing of it under gz_ros2_control" in " ".join(validate(path, source).notes)
    with pytest.raises(InputError, match="in Gazebo"):
        validate(path, source, engine="mujoco", update_rate=100)


def test_the_overlay_can_be_appended_to_a_file_without_a_last_newline(tmp_path):
    path = gz_control.write(tmp_path, ARM, 100, section("/**", 250, "update_rate").rstrip())
    overlay = opened(path)[1].overlay(NEW_GAIN)
    with (tmp_path / "controllers.yaml").open("ab") as file:
        file.write(overlay)
    assert loop(path) == ControlLoop(0.025, 250)


@pytest.mark.parametrize("values", [NEW_GAIN, {"elbow.upper": 2}])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_patch_has_a_rate_that_the_user_gave(tmp_path, values, encoding):
    path, file = gz_control.write(tmp_path, ARM), tmp_path / "controllers.yaml"
    text = f"# größer\n/**:\n  ros__parameters: {{{GAIN}: 0.1, update_rate: 1, other: 0.1}}\n"
    file.write_text(text, encoding)
    patch = SourceFiles([path]).patch(values, *opened(path, update_rate=500)[1:])
    if encoding == "utf-16":
        assert b"#   update_rate: 500" in patch
        assert (f"#   gz_ros2_control.{GAIN}".encode() in patch) == (values is NEW_GAIN)
    else:
        apply(patch, tmp_path)
        assert loop(path) == ControlLoop(0.025 if values is NEW_GAIN else 0.1, 500)
        assert file.read_text(encoding).endswith("other: 0.1}\n")


@pytest.mark.parametrize("chosen", ["true", "false"])
@pytest.mark.parametrize(
    "markup", ['<xacro:if value="$(arg stiff)">{}</xacro:if>', "<xacro:gain/>"]
)
def test_the_patch_holds_over_a_gain_that_a_condition_or_a_macro_makes(tmp_path, markup, chosen):
    gain = f"<{GAIN}>0.9</{GAIN}>"
    text = inside(markup.format(gain)).replace(
        "<link", f'<xacro:macro name="gain">{gain}</xacro:macro><link', 1
    )
    text = text.replace("<robot", '<robot xmlns:xacro="http://www.ros.org/wiki/xacro"')
    path = gz_control.write(tmp_path, text, name="arm.xacro")
    plain, content, sources = xacro_files.expand(path, {"stiff": chosen})
    apply(SourceFiles(sources).patch(NEW_GAIN, *opened(plain, content)[1:]), tmp_path)
    assert opened(*xacro_files.expand(path, {"stiff": chosen})[:2])[1].loop.gain == 0.025


@pytest.mark.parametrize(
    ("kind", "stated", "refused"),
    [
        ("joint_state_broadcaster/JointStateBroadcaster", "joints: [elbow]", True),
        ("velocity_controllers/JointGroupVelocityController", "joints: [elbow]", True),
        ("forward_command_controller/C", "joints: [elbow]\n    interface_name: effort", True),
        ("effort_controllers/GripperActionController", "joint: elbow", True),
        ("pid_controller/PidController", "dof_names: [elbow]\n    command_interface: effort", True),
        ("position_controllers/JointGroupPositionController", "joints: [elbow]", False),
        ("makers/OwnController", "joints: [elbow]", False),
    ],
)
def test_a_pid_loop_is_seen_beside_other_controllers(tmp_path, kind, stated, refused):
    more = f"    other:\n      type: {kind}\nother:\n  ros__parameters:\n    {stated}\n"
    if stated.startswith("joints"):
        more += section("arm", "[elbow]\n    command_interfaces: [effort]", "joints")
    _, plugin, _ = opened(gz_control.write(tmp_path, ARM, 100, more))
    with pytest.raises(InputError, match="effort") if refused else nullcontext():
        plugin.check("elbow", Interface.POSITION)
