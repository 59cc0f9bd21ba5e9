"""Tables of commands, for `simreal record`."""

import json
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
from support import ROOT

UR5E, SO101 = ROOT / "urdf/ur5e.urdf", ROOT / "urdf/so101.urdf"
UR_JOINTS = [
    f"{name}_joint"
    for name in ("shoulder_pan", "shoulder_lift", "elbow", "wrist_1", "wrist_2", "wrist_3")
]
UR_START, UR_SWAY = [0, -1.3, 1.0, -1.2, -1.5, 0], [0.4, 0.2, -0.3, 0.3, 0.4, 0.3]
SO_JOINTS = ["shoulder_pan", "shoulder_lift", "elbow_flex", "wrist_flex", "wrist_roll", "gripper"]
SO_START, SO_SWAY = [0.3, -0.3, 0.2, 0.5, -1.0, 0.6], [0.2, 0.15, -0.15, 0.2, 0.2, 0.2]


def write(path, times, positions, names=UR_JOINTS, digits=6):
    header = ",".join(["t", *(f"{name}.command" for name in names)])
    np.savetxt(path, np.c_[times, positions], f"%.{digits}f", ",", header=header, comments="")
    return path


def wave(seconds=2.0, start=UR_START, sway=UR_SWAY, rate=100):
    """Out to ``start + sway`` and back, from rest to rest."""
    times = np.arange(round(seconds * rate) + 1) / rate
    return times, np.add(start, np.outer(np.sin(np.pi * times / seconds) ** 4, sway))


def _link(name, shape, at):
    return f"""<link name="{name}"><inertial><mass value="1"/>
    <inertia ixx="0.01" iyy="0.01" izz="0.01" ixy="0" ixz="0" iyz="0"/></inertial>
    <collision><origin xyz="{at}"/><geometry><box size="{shape}"/></geometry></collision></link>"""


def _joint(name, kind, parent, child, at, axis, more="", limits='lower="-3" upper="3"'):
    return f"""<joint name="{name}" type="{kind}"><parent link="{parent}"/><child link="{child}"/>
    <origin xyz="{at}"/><axis xyz="{axis}"/><limit {limits} velocity="5" effort="99"/>{more}
    </joint>"""


def boom(folder, kind="revolute", gripper=False):
    """A level bar of 1 m, 0.1 m above the origin, with no frame at its end. A finger opens down."""
    parts = ['<link name="base"/>', _link("bar", "1 0.02 0.02", "0.5 0 0")]
    parts.append(_joint("turn", kind, "base", "bar", "0 0 0.1", "0 0 1"))
    fingers = (("upper", 1, ""), ("lower", -1, '<mimic joint="upper"/>')) if gripper else ()
    for name, way, more in fingers:
        travel = 'lower="0" upper="0.04"'
        parts.append(_link(f"{name}_finger", "0.04 0.01 0.01", f"0.03 0 {0.005 * way}"))
        place = "1 0 0", f"0 0 {way}"
        parts.append(_joint(name, "prismatic", "bar", f"{name}_finger", *place, more, travel))
    (folder / "boom.urdf").write_text(f'<robot name="boom">{"".join(parts)}</robot>')
    return folder / "boom.urdf"


def true_and_found(world, corrected):
    """For the payload and each joint's dry friction: its true value, and what `identify` gave."""
    robot = ElementTree.parse(world).getroot()
    fitted = {
        one["name"]: one
        for one in json.loads((corrected / "correction.json").read_text())["parameters"]
    }
    (payload,) = (one for name, one in fitted.items() if name.endswith(".payload"))
    mass = robot.find("link[@name='simreal_payload']/inertial/mass").get("value")
    pairs = {"payload": (float(mass), payload)}
    for name in UR_JOINTS:
        friction = robot.find(f"joint[@name='{name}']/dynamics").get("friction")
        pairs[name] = float(friction), fitted[f"{name}.dry_friction"]
    return pairs


def check_the_guides_correction():
    """The last wrist's link is so light that only ratios show of its joint's values."""
    pairs = true_and_found(Path("runs/ur5e/world.urdf"), Path("corrected"))
    true, found = pairs.pop("wrist_3_joint")
    assert found["low"] < true < found["high"]
    for name, (true, found) in pairs.items():
        assert abs(found["mean"] / true - 1) < 0.05, (
            name,
            true,
            found,
        )
