"""The bundled UR5e as a user's own arm: its URDF alone, and poses to which it might be jogged."""

from xml.etree import ElementTree

from simreal_ros.common import documents, paths
from simreal_ros.pushing import rig_file

URDF = paths.share() / "urdf/ur5e.urdf"
STRIKER = "arm.striker={length: 0.12, diameter: 0.02}"
FAST = ["speeds.max=1.8", "hardware.max_tool_speed=2"]  # a cell whose safety settings allow it
JOINTS = [
    f"{name}_joint"
    for name in ("shoulder_pan", "shoulder_lift", "elbow", "wrist_1", "wrist_2", "wrist_3")
]
# The striker points straight down, with its ball's centre at x -0.3, y 0.55 and z 0.02 m.
JOGGED = [106.33, -55.47, 101.65, -136.19, -90.0, 0.0]
TYPED = " ".join(map(str, JOGGED)) + " deg"


def altered_urdf(folder, change):
    """Writes the URDF as ``change`` leaves its root element."""
    robot = ElementTree.parse(URDF).getroot()
    change(robot)
    (file := folder / "arm.urdf").write_bytes(ElementTree.tostring(robot))
    return file


def without(tag, *links):
    """A change that takes elements out of the named links, or else out of all."""

    def change(robot):
        for link in robot.findall("link"):
            for element in link.findall(tag) if link.get("name") in links or not links else ():
                link.remove(element)

    return change


def rig_with(folder, *settings):
    """Writes the bundled rig with these settings."""
    (file := folder / "rig.yaml").write_text(documents.dump(rig_file.read("ur5e", settings)[1]))
    return file
