"""Writes a rig and a world as the files that Gazebo loads.

Gazebo's world frame is the lane's. DART's friction cone is a pyramid, and only a slide along an
axis meets the friction it was given: at 45° it falls 29% short.
"""

import math
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from simreal_ros.model import resources, urdf
from simreal_ros.model.rig import Rig
from simreal_ros.model.slide import GRAVITY
from simreal_ros.sim.world import World

STEP_NS = 1_000_000
ARM, BOX = "arm", "box"


def write(rig: Rig, world: World, folder: Path, meshes: Path, window: bool) -> Path:
    """Writes the world into ``folder``. Relative mesh paths start from ``meshes``."""
    arm = folder / "arm.urdf"
    ElementTree.ElementTree(_anchored_arm(rig, meshes)).write(arm, encoding="utf-8")

    systems = {"physics": "Physics"} | ({"scene-broadcaster": "SceneBroadcaster"} if window else {})
    sdf = _tag(
        "sdf",
        _tag(
            "world",
            # A real-time factor of zero lifts the limit. The simulator node sets the pace.
            _tag(
                "physics",
                _value("max_step_size", STEP_NS * 1e-9),
                _value("real_time_factor", 0),
                name="default",
                type="ignored",
            ),
            *(
                _tag("plugin", filename=f"gz-sim-{file}-system", name=f"gz::sim::systems::{name}")
                for file, name in systems.items()
            ),
            _value("gravity", 0, 0, -GRAVITY),
            _tag("scene", _value("ambient", 0.7, 0.7, 0.7, 1), _value("grid", "false")),
            _tag(
                "light",
                _value("direction", 0.3, 0.5, -1),
                _value("visualize", "false"),
                name="sun",
                type="directional",
            ),
            _window(rig),
            _floor(rig, world),
            _box(rig, world),
            _tag("include", _value("uri", arm), _value("name", ARM)),
            name="simreal",
        ),
        version="1.9",
    )
    path = folder / "world.sdf"
    ElementTree.ElementTree(sdf).write(path, encoding="utf-8")
    return path


def _anchored_arm(rig: Rig, meshes: Path) -> Element:
    robot = urdf.parse(rig.urdf)
    for element in robot.iter():
        # Gazebo takes a link named "world" for its own world frame, which here is the lane's.
        for key in ("name", "link", "reference"):
            if element.get(key) == "world":
                element.set(key, "arm_world")
        if element.tag == "mesh":
            element.set("filename", str(resources.resolve(element.get("filename", ""), meshes)))
    base = "arm_world" if rig.base_link == "world" else rig.base_link
    yaw = math.atan2(rig.base_pose[1, 0], rig.base_pose[0, 0])
    urdf.attach(robot, "world", base, rig.base_pose[:3, 3], yaw)
    return robot


def _window(rig: Rig) -> Element:
    """Gazebo's window, looking at the targets from the side. A headless server ignores it."""

    def plugin(name: str, *settings: Element, **properties: str) -> Element:
        # Gazebo's own controls look for a view of this title to sit on.
        title = "3D View" if name == "MinimalScene" else name
        layout = _tag("gz-gui", _value("title", title))
        for key, value in properties.items():
            kind = "bool" if value == "false" else "double" if value.isdigit() else "string"
            layout.append(_value("property", value))
            layout[-1].attrib.update(type=kind, key=key)
        return _tag("plugin", layout, *settings, filename=name, name=title)

    reach = rig.targets.max + 0.3
    view = _value("camera_pose", 0.35 * reach, -0.8 * reach, 0.45 * reach, 0, 0.4, math.pi / 2)
    hidden = {"state": "floating", "showTitleBar": "false", "width": "5", "height": "5"}
    return _tag(
        "gui",
        plugin(
            "MinimalScene", view, _value("engine", "ogre2"), state="docked", showTitleBar="false"
        ),
        plugin("GzSceneManager", **hidden),
        plugin("InteractiveViewControl", **hidden),
    )


def _floor(rig: Rig, world: World) -> Element:
    plane = _tag("geometry", _tag("plane", _value("normal", 0, 0, 1), _value("size", 400, 400)))
    lane = _tag("geometry", _tag("box", _value("size", rig.lane.length + 1, rig.lane.width, 0.02)))
    return _tag(
        "model",
        _value("static", "true"),
        _tag(
            "link",
            _tag("collision", plane, _surface(world), name="floor"),
            _tag(
                "visual",
                _value("pose", (rig.lane.length - 1) / 2, 0, -0.01, 0, 0, 0),
                lane,
                _colour(0.85, 0.83, 0.78),
                name="lane",
            ),
            name="floor",
        ),
        name="floor",
    )


def _box(rig: Rig, world: World) -> Element:
    (x, y, z), mass = rig.box.size, rig.box.mass
    moments = {"ixx": y * y + z * z, "iyy": x * x + z * z, "izz": x * x + y * y}
    inertia = _tag("inertia", *(_value(key, mass * value / 12) for key, value in moments.items()))
    shape = _tag("geometry", _tag("box", _value("size", x, y, z)))
    return _tag(
        "model",
        _value("pose", 0, 0, z / 2, 0, 0, 0),
        _tag(
            "link",
            _tag("inertial", _value("mass", mass), inertia),
            _tag("collision", shape, _surface(world), name=BOX),
            _tag("visual", shape, _colour(0.9, 0.5, 0.1), name=BOX),
            name=BOX,
        ),
        name=BOX,
    )


def _surface(world: World) -> Element:
    """Gazebo uses the smaller friction of two surfaces, so the floor and the box both get it."""
    ode = _tag("ode", _value("mu", world.friction), _value("mu2", world.friction))
    return _tag("surface", _tag("friction", ode))


def _colour(*rgb: float) -> Element:
    return _tag("material", _value("ambient", *rgb, 1), _value("diffuse", *rgb, 1))


def _tag(tag: str, /, *children: Element, **attributes: str) -> Element:
    element = Element(tag, attributes)
    element.extend(children)
    return element


def _value(tag: str, *values: object) -> Element:
    element = Element(tag)
    element.text = " ".join(map(str, values))
    return element
