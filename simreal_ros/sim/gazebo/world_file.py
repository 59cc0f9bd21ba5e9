"""Writes a rig and a world as the files that Gazebo loads. Its world frame is the lane's."""

import math
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from simreal_ros.config.rig import Rig
from simreal_ros.sim import workbench
from simreal_ros.sim.gazebo import ground, looks
from simreal_ros.sim.gazebo.sdf import friction, tag, value
from simreal_ros.sim.world import World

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
    urdf = (folder / ARM_FILE).absolute()
    ElementTree.ElementTree(arm(rig, world)).write(urdf, encoding="utf-8")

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
            value("gravity", *workbench.gravity(world)),
            *looks.lighting(world),
            *looks.distractors(rig, world.distractors),
            _window(rig),
            ground.model(world, STEP_NS * 1e-9),
            _floor(rig),
            _box(rig, world),
            tag("include", value("uri", urdf), value("name", ARM)),
            name="simreal",
        ),
        version="1.9",
    )
    sdf.set("xmlns:gz", "http://gazebosim.org/schema")
    if camera:
        from simreal_ros.sim.gazebo.camera import add_to_world  # OpenCV is slow to import

        add_to_world(sdf[0], rig, world, box_marker)
    path = folder / WORLD_FILE
    ElementTree.ElementTree(sdf).write(path, encoding="utf-8")
    return path


def arm(rig: Rig, world: World) -> Element:
    """Every link that collides has the tip's friction, unless the URDF gives it another."""
    robot = workbench.anchored_arm(rig, world)
    stated = [block.get("reference") for block in robot.findall("gazebo[mu1]")]
    if stated:
        world.refuse(
            ["tip_friction"],
            f'contradicts the URDF, whose <gazebo reference="{stated[0]}"> has a <mu1>. '
            "Change the friction there, or remove it",
        )
    for link in robot.findall("link[collision]"):
        if (name := link.attrib["name"]) not in stated:
            coefficients = (value(key, world.tip_friction) for key in ("mu1", "mu2"))
            robot.append(tag("gazebo", *coefficients, reference=name))
    for collision in robot.findall("link/collision"):
        collision.attrib.pop("name", None)  # sdformat gives a named one no friction from <gazebo>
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


def _floor(rig: Rig) -> Element:
    """What is seen of the ground."""
    link = tag("link", looks.floor(rig), name="floor")
    return tag("model", value("static", "true"), link, name="floor")


def _box(rig: Rig, world: World) -> Element:
    (x, y, z), mass = rig.box.size, rig.box.mass
    moments = {"ixx": y * y + z * z, "iyy": x * x + z * z, "izz": x * x + y * y}
    inertia = tag("inertia", *(value(key, mass * size / 12) for key, size in moments.items()))
    shape = tag("geometry", tag("box", value("size", x, y, z)))
    centre = value("pose", *workbench.centre_of_mass(rig, world), 0, 0, 0)
    surface = friction(max(world.friction, world.tip_friction))  # so the ground and the tip decide
    return tag(
        "model",
        value("pose", 0, 0, z / 2, 0, 0, 0),
        tag(
            "link",
            tag("inertial", centre, value("mass", mass), inertia),
            tag("collision", shape, surface, name=BOX),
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
