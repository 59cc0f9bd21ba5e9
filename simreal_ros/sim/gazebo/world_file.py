"""Writes a rig and a world as the files that Gazebo loads.

Gazebo's world frame is the lane's. DART's friction cone is a pyramid, and only a slide along an
axis meets the friction it was given: at 45° it falls 29% short.
"""

import math
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from simreal_ros.config import resources
from simreal_ros.config.rig import Rig
from simreal_ros.robot import urdf
from simreal_ros.sim.gazebo import looks
from simreal_ros.sim.gazebo.sdf import tag, value
from simreal_ros.sim.world import World
from simreal_ros.task.slide import GRAVITY

STEP_NS = 1_000_000
ARM, BOX = "arm", "box"
WORLD_FILE, ARM_FILE = "world.sdf", "arm.urdf"


def write(
    rig: Rig,
    world: World,
    folder: Path,
    window: bool = False,
    camera: bool = False,
    box_marker: bool = True,
) -> Path:
    """Writes the world into ``folder``."""
    arm = (folder / ARM_FILE).absolute()
    ElementTree.ElementTree(_anchored_arm(rig)).write(arm, encoding="utf-8")

    systems = {"physics": "Physics"} | ({"scene-broadcaster": "SceneBroadcaster"} if window else {})
    sdf = tag(
        "sdf",
        tag(
            "world",
            # A real-time factor of zero lifts the limit. The simulator node sets the pace.
            tag(
                "physics",
                value("max_step_size", STEP_NS * 1e-9),
                value("real_time_factor", 0),
                name="default",
                type="ignored",
            ),
            *(
                tag("plugin", filename=f"gz-sim-{file}-system", name=f"gz::sim::systems::{name}")
                for file, name in systems.items()
            ),
            value("gravity", 0, 0, -GRAVITY),
            *looks.lighting(world),
            *looks.distractors(rig, world.distractors),
            _window(rig),
            _floor(rig, world),
            _box(rig, world),
            tag("include", value("uri", arm), value("name", ARM)),
            name="simreal",
        ),
        version="1.9",
    )
    if camera:
        from simreal_ros.sim.gazebo.camera import add_to_world  # OpenCV is slow to import

        add_to_world(sdf[0], rig, world, box_marker)
    path = folder / WORLD_FILE
    ElementTree.ElementTree(sdf).write(path, encoding="utf-8")
    return path


def _anchored_arm(rig: Rig) -> Element:
    robot = urdf.parse(rig.urdf)
    for element in robot.iter():
        # Gazebo takes a link named "world" for its own world frame, which here is the lane's.
        for key in ("name", "link", "reference"):
            if element.get(key) == "world":
                element.set(key, "arm_world")
        if element.tag == "mesh":
            element.set("filename", str(resources.resolve(element.get("filename", ""), rig.meshes)))
    base = "arm_world" if rig.base_link == "world" else rig.base_link
    yaw = math.atan2(rig.base_pose[1, 0], rig.base_pose[0, 0])
    urdf.attach(robot, "world", base, rig.base_pose[:3, 3], yaw)
    return robot


def _window(rig: Rig) -> Element:
    """Gazebo's window, looking at the targets from the side. A headless server ignores it."""

    def plugin(name: str, *settings: Element, **properties: str) -> Element:
        # Gazebo's own controls look for a view of this title to sit on.
        title = "3D View" if name == "MinimalScene" else name
        layout = tag("gz-gui", value("title", title))
        for key, setting in properties.items():
            kind = "bool" if setting == "false" else "double" if setting.isdigit() else "string"
            layout.append(value("property", setting))
            layout[-1].attrib.update(type=kind, key=key)
        return tag("plugin", layout, *settings, filename=name, name=title)

    reach = rig.targets.max + 0.3
    view = value("camera_pose", 0.35 * reach, -0.8 * reach, 0.45 * reach, 0, 0.4, math.pi / 2)
    hidden = {"state": "floating", "showTitleBar": "false", "width": "5", "height": "5"}
    return tag(
        "gui",
        plugin(
            "MinimalScene", view, value("engine", "ogre2"), state="docked", showTitleBar="false"
        ),
        plugin("GzSceneManager", **hidden),
        plugin("InteractiveViewControl", **hidden),
    )


def _floor(rig: Rig, world: World) -> Element:
    plane = tag("geometry", tag("plane", value("normal", 0, 0, 1), value("size", 400, 400)))
    return tag(
        "model",
        value("static", "true"),
        tag(
            "link",
            tag("collision", plane, _surface(world), name="floor"),
            looks.floor(rig),
            name="floor",
        ),
        name="floor",
    )


def _box(rig: Rig, world: World) -> Element:
    (x, y, z), mass = rig.box.size, rig.box.mass
    moments = {"ixx": y * y + z * z, "iyy": x * x + z * z, "izz": x * x + y * y}
    inertia = tag("inertia", *(value(key, mass * size / 12) for key, size in moments.items()))
    shape = tag("geometry", tag("box", value("size", x, y, z)))
    return tag(
        "model",
        value("pose", 0, 0, z / 2, 0, 0, 0),
        tag(
            "link",
            tag("inertial", value("mass", mass), inertia),
            tag("collision", shape, _surface(world), name=BOX),
            tag(
                "visual",
                shape,
                looks.box(rig),
                name=BOX,
            ),
            name=BOX,
        ),
        name=BOX,
    )


def _surface(world: World) -> Element:
    """Gazebo uses the smaller friction of two surfaces, so the floor and the box both get it."""
    ode = tag("ode", value("mu", world.friction), value("mu2", world.friction))
    return tag("surface", tag("friction", ode))
