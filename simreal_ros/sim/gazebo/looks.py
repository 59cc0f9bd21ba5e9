"""How a Gazebo world looks: its light, its floor, and things that lie about without colliding."""

import math
from xml.etree.ElementTree import Element

import numpy as np

from simreal_ros.config.documents import Document
from simreal_ros.config.rig import Rig
from simreal_ros.errors import InputError
from simreal_ros.sim.gazebo.sdf import tag, value
from simreal_ros.sim.world import World
from simreal_ros.vision import layout

DISTRACTOR = "distractor_{}"

_ORANGE = (0.9, 0.5, 0.1)
_GAMMA = 2.2  # Gazebo's materials are linear, and a camera's colours are not
_LIGHT: Document = {"direction": (0.3, 0.5, -1), "colour": (1, 1, 1), "ambient": 0.7}


def lighting(world: World) -> list[Element]:
    """Shadows take time to render, so only a light that the world names casts them."""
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


def floor(rig: Rig) -> Element:
    if (image := rig.floor_image) is None:
        shape = tag("box", value("size", rig.lane.length + 1, rig.lane.width, 0.02))
        place, material = ((rig.lane.length - 1) / 2, 0.0, -0.01), colour(0.85, 0.83, 0.78)
    elif not image.is_file():
        raise InputError(f"'scene.floor' is {image}, which is not a file")
    else:
        left, right, bottom, top = layout.floor_area(rig)
        shape = tag("plane", value("normal", 0, 0, 1), value("size", right - left, top - bottom))
        place, material = ((left + right) / 2, (bottom + top) / 2, 0.0), colour(1, 1, 1)
        matte = (
            value("albedo_map", image.absolute()),
            value("roughness", 1),
            value("metalness", 0),
        )
        material.append(tag("pbr", tag("metal", *matte)))
    return tag(
        "visual", value("pose", *place, 0, 0, 0), tag("geometry", shape), material, name="lane"
    )


def box(rig: Rig) -> Element:
    return colour(*[part**_GAMMA for part in rig.scene.box_colour] or _ORANGE)


def distractors(rig: Rig, count: int) -> list[Element]:
    """Balls, cylinders and cuboids that are not of the box's size, beside its path."""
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
            colour(*rng.random(3)),
        )
        along = (
            0.3 + (rig.targets.max - 0.3) * (index + 0.5) / count if rig.targets.max > 0.3 else 0.25
        )
        place = (
            along,
            (1.4 * side if index % 2 else -1.4 * side),
            0,
            0,
            0,
            rng.normal(0, math.pi / 16),
        )
        link = tag("link", tag("visual", *look, name="shape"), name="link")
        models.append(
            tag(
                "model",
                value("static", "true"),
                value("pose", *place),
                link,
                name=DISTRACTOR.format(index),
            )
        )
    return models


def colour(*rgb: float) -> Element:
    return tag("material", value("ambient", *rgb, 1), value("diffuse", *rgb, 1))
