"""Descriptions that have the gz_ros2_control plugin, as makers write them."""

import re

from simreal_ros.common.paths import share

PLUGIN = """  <gazebo>
    <plugin filename="gz_ros2_control-system" name="gz_ros2_control::GazeboSimROS2ControlPlugin">
      <parameters>{parameters}</parameters>{inside}
    </plugin>
  </gazebo>
"""
CONTROLLERS = """controller_manager:
  ros__parameters:
    update_rate: {rate}  # Hz
    joint_state_broadcaster:
      type: joint_state_broadcaster/JointStateBroadcaster
"""


def system(joints, interface="position", hardware="gz_ros2_control/GazeboSimSystem"):
    entries = "".join(
        f'    <joint name="{name}"><command_interface name="{interface}"/>'
        '<state_interface name="position"/><state_interface name="velocity"/></joint>\n'
        for name in joints
    )
    return (
        '  <ros2_control name="arm" type="system">\n'
        f"    <hardware><plugin>{hardware}</plugin></hardware>\n{entries}  </ros2_control>\n"
    )


def controlled(urdf, parameters="controllers.yaml", inside="", **kind):
    """A URDF with all of its moving joints under the plugin."""
    joints = re.findall(r'<joint name="([^"]+)" type="(?:revolute|continuous|prismatic)"', urdf)
    plugin = PLUGIN.format(parameters=parameters, inside=inside)
    return urdf.replace("</robot>", f"{system(joints, **kind)}{plugin}</robot>")


def write(folder, urdf, rate=100, more="", name="robot.urdf"):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "controllers.yaml").write_text(CONTROLLERS.format(rate=rate) + more)
    (folder / name).write_text(urdf)
    return folder / name


def so101(folder, rate):
    """The bundled SO-101, bolted to the world, with the plugin's default gain."""
    base = (
        '  <link name="world"/>\n  <joint name="mount" type="fixed">'
        '<parent link="world"/><child link="base_link"/></joint>\n</robot>'
    )
    urdf = (share() / "urdf/so101.urdf").read_text().replace("</robot>", base)
    return write(folder, controlled(urdf, folder / "controllers.yaml"), rate, name="so101.urdf")
