"""Writes a rig and a world as the files that Gazebo loads. Its world frame is the lane's."""

import math
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np

from simreal_ros.common.documents import Document
from simreal_ros.common.errors import InputError
from simreal_ros.engines.gazebo.contact import ROTOR_ANGLE_PER_STEP, ROTOR_MU_PER_FRICTION
from simreal_ros.engines.gazebo.sdf import tag, value
from simreal_ros.pushing.rig import Rig
from simreal_ros.pushing.tracking import layout
from simreal_ros.pushing.worlds import workbench
from simreal_ros.pushing.worlds.world import World

STEP_NS = 1_000_000
WORLD_FILE, ARM_FILE = "world.sdf", "arm.urdf"
# The names of the world's models, and of the joint that turns the ground's rotor.
ARM, BOX, GROUND, DISTRACTOR = "arm", "box", "ground", "distractor_{}"
ROTOR_JOINT = "turn"

_ROTOR = "rotor"
_ORANGE = (0.9, 0.5, 0.1)
_GAMMA = 2.2  # Gazebo's materials are linear, and a camera's colours are not
_LIGHT: Document = {"direction": (0.3, 0.5, -1), "colour": (1, 1, 1), "ambient": 0.7}


def write(
    rig: Rig,
    world: World,
    folder: Path,
    window: bool = False,
    camera: bool = False,
    box_marker: bool = True,
) -> Path:
    """Write the world and the arm's URDF into ``folder``, and return the world's file.

    With a ``window``, it is broadcast for Gazebo's window to show. With a ``camera``, it has one,
    and the markers on the table and, unless ``box_marker`` is false, on the box.
    """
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
            *_lighting(world),
            *_distractors(rig, world.distractors),
            _window(rig),
            _ground(world, STEP_NS * 1e-9),
            _floor(rig),
            _box(rig, world),
            tag("include", value("uri", urdf), value("name", ARM)),
            name="simreal",
        ),
        version="1.9",
    )
    sdf.set("xmlns:gz", "http://gazebosim.org/schema")
    if camera:
        # OpenCV is slow to import.
        from simreal_ros.pushing.worlds.gazebo.camera import add_to_world

        add_to_world(sdf[0], rig, world, box_marker)
    path = folder / WORLD_FILE
    ElementTree.ElementTree(sdf).write(path, encoding="utf-8")
    return path


def check(world: World) -> None:
    """Raise ``InputError`` for a slope on which Gazebo's box would creep.

    A box at rest has to hold at every angle of the rotor, so it has only π/4 of the friction.
    """
    gravity = workbench.gravity(world)
    slope = math.atan2(np.hypot(*gravity[:2]), -gravity[2])
    steepest = math.atan(ROTOR_MU_PER_FRICTION * world.friction)
    if slope > steepest:
        raise InputError(
            f"'world.tilt' of {slope:.3f} rad is too steep for Gazebo: at a friction of "
            f"{world.friction:g}, its box creeps on more than {steepest:.3f} rad"
        )


def arm(rig: Rig, world: World) -> Element:
    """The arm's URDF. Each link that collides has the tip's friction, unless it states another."""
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


def _ground(world: World, step: float) -> Element:
    """The plane that the box slides on, with the same friction in every direction.

    A rotor turns its friction directions, as ``engines.gazebo.contact`` explains. A plugin drives
    that, so it also works under ``gz sim``. ``step`` is the physics step in seconds.
    """
    axis = value("fdir1", 1, 0, 0)
    axis.set("gz:expressed_in", _ROTOR)
    plane = tag("geometry", tag("plane", value("normal", 0, 0, 1), value("size", 400, 400)))
    surface = _surface(ROTOR_MU_PER_FRICTION * world.friction, axis)
    return tag(
        "model",
        tag("link", name=_ROTOR),  # before the collision that names it
        tag("link", tag("collision", plane, surface, name=GROUND), name=GROUND),
        tag("joint", value("parent", "world"), value("child", GROUND), name="fix", type="fixed"),
        tag(
            "joint",
            value("parent", GROUND),
            value("child", _ROTOR),
            tag("axis", value("xyz", 0, 0, 1)),
            name=ROTOR_JOINT,
            type="revolute",
        ),
        tag(
            "plugin",
            value("joint_name", ROTOR_JOINT),
            value("initial_velocity", ROTOR_ANGLE_PER_STEP / step),
            filename="gz-sim-joint-controller-system",
            name="gz::sim::systems::JointController",
        ),
        name=GROUND,
    )


def _box(rig: Rig, world: World) -> Element:
    (x, y, z), mass = rig.box.size, rig.box.mass
    moments = {"ixx": y * y + z * z, "iyy": x * x + z * z, "izz": x * x + y * y}
    inertia = tag("inertia", *(value(key, mass * size / 12) for key, size in moments.items()))
    shape = tag("geometry", tag("box", value("size", x, y, z)))
    centre = value("pose", *workbench.centre_of_mass(rig, world), 0, 0, 0)
    surface = _surface(max(world.friction, world.tip_friction))  # so the ground and the tip decide
    material = _colour(*[part**_GAMMA for part in rig.scene.box_colour] or _ORANGE)
    return tag(
        "model",
        value("pose", 0, 0, z / 2, 0, 0, 0),
        tag(
            "link",
            tag("inertial", centre, value("mass", mass), inertia),
            tag("collision", shape, surface, name=BOX),
            tag("visual", shape, material, name=BOX),
            name=BOX,
        ),
        name=BOX,
    )


def _surface(mu: float, *settings: Element) -> Element:
    """A collision's ``<surface>``. Of two that touch, DART takes the smaller coefficient."""
    return tag("surface", tag("friction", tag("ode", value("mu", mu), value("mu2", mu), *settings)))


def _floor(rig: Rig) -> Element:
    """What is seen of the ground: the rig's picture of its floor, or else a plain board."""
    if (image := rig.floor_image) is None:
        shape = tag("box", value("size", rig.lane.length + 1, rig.lane.width, 0.02))
        centre, material = ((rig.lane.length - 1) / 2, 0.0, -0.01), _colour(0.85, 0.83, 0.78)
    elif not image.is_file():
        raise InputError(f"'scene.floor' is {image}, which is not a file")
    else:
        left, right, bottom, top = layout.floor_area(rig)
        shape = tag("plane", value("normal", 0, 0, 1), value("size", right - left, top - bottom))
        centre, material = ((left + right) / 2, (bottom + top) / 2, 0.0), _colour(1, 1, 1)
        matte = (
            value("albedo_map", image.absolute()),
            value("roughness", 1),
            value("metalness", 0),
        )
        material.append(tag("pbr", tag("metal", *matte)))
    look = tag(
        "visual", value("pose", *centre, 0, 0, 0), tag("geometry", shape), material, name="lane"
    )
    return tag("model", value("static", "true"), tag("link", look, name="floor"), name="floor")


def _lighting(world: World) -> list[Element]:
    """The sun and the ambient light. Shadows are slow, so only a sun that is stated casts them."""
    light = _LIGHT | dict(world.light)
    sun = tag(
        "light",
        value("direction", *light["direction"]),
        value("diffuse", *light["colour"], 1),
        value("cast_shadows", str(bool(world.light)).lower()),
        value("visualize", "false"),
        name="sun",
        type="directional",
    )
    return [tag("scene", value("ambient", *[light["ambient"]] * 3, 1), value("grid", "false")), sun]


def _distractors(rig: Rig, count: int) -> list[Element]:
    """Balls, cylinders and cuboids of other sizes beside the box's path. They do not collide."""
    rng, side, models = np.random.default_rng(count), max(rig.box.size[:2]), []
    for index in range(count):
        size, height = side * rng.uniform(0.5, 1.2), side * rng.uniform(0.2, 0.8)
        sides = side * rng.permutation([rng.choice([0.5, 1.7]), rng.uniform(0.5, 1.1)])
        shape, height = [
            (tag("sphere", value("radius", size / 2)), size),
            (tag("cylinder", value("radius", size / 2), value("length", height)), height),
            (tag("box", value("size", *sides, height)), height),
        ][index % 3]
        look = (
            value("pose", 0, 0, height / 2, 0, 0, 0),
            tag("geometry", shape),
            _colour(*rng.random(3)),
        )
        along = (
            0.3 + (rig.targets.max - 0.3) * (index + 0.5) / count if rig.targets.max > 0.3 else 0.25
        )
        across = 1.4 * side if index % 2 else -1.4 * side
        pose = value("pose", along, across, 0, 0, 0, rng.normal(0, math.pi / 16))
        link = tag("link", tag("visual", *look, name="shape"), name="link")
        name = DISTRACTOR.format(index)
        models.append(tag("model", value("static", "true"), pose, link, name=name))
    return models


def _colour(*rgb: float) -> Element:
    return tag("material", value("ambient", *rgb, 1), value("diffuse", *rgb, 1))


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
