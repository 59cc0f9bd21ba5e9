"""Gazebo's own camera: its part of the world file, and its images."""

import math
from collections import deque
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np

from simreal_ros.camera import frames
from simreal_ros.camera.aruco import Detector
from simreal_ros.camera.frames import Image
from simreal_ros.camera.intrinsics import Intrinsics
from simreal_ros.engines.gazebo import bindings
from simreal_ros.engines.gazebo.sdf import tag, value
from simreal_ros.pushing.rig import Rig
from simreal_ros.pushing.tracking import layout
from simreal_ros.pushing.worlds import workbench
from simreal_ros.pushing.worlds.camera import ImageSensor
from simreal_ros.pushing.worlds.world import World

_TOPIC = "/simreal/camera"
_FILM = 0.0003  # m between the layers of a marker, so that they do not flicker


def add_to_world(scene: Element, rig: Rig, world: World, box_marker: bool) -> None:
    """Add the camera and the markers to a ``<world>``."""
    detector = Detector(rig.markers.dictionary)
    floor, box = (scene.findall(f"model[@name='{name}']/link")[0] for name in ("floor", "box"))
    for number, (x, y, yaw) in workbench.table_markers(rig).items():
        floor.extend(_marker(detector, number, layout.TABLE_MARKER_SIZE, (x, y, 2 * _FILM), yaw))
    top = (0, 0, rig.box.size[2] / 2 + 2 * _FILM)
    if box_marker:
        box.extend(_marker(detector, layout.BOX_ID, layout.box_marker_size(rig), top, 0))

    # A Gazebo camera looks along its x, with z up; an optical frame along z, with y down.
    pose = workbench.camera_pose(rig)
    rotation = pose[:3, :3] @ np.array([[0, -1, 0], [0, 0, -1], [1, 0, 0]])
    angles = (
        math.atan2(rotation[2, 1], rotation[2, 2]),
        -math.asin(rotation[2, 0]),
        math.atan2(rotation[1, 0], rotation[0, 0]),
    )
    width, height = world.image_size
    optics = tag(
        "camera",
        value("horizontal_fov", rig.scene.field_of_view),
        tag("image", value("width", width), value("height", height), value("format", "R8G8B8")),
        tag("clip", value("near", pose[2, 3] / 10), value("far", pose[2, 3] * 4 + rig.lane.length)),
    )
    settings = (
        value("topic", _TOPIC),
        value("update_rate", world.frame_rate),
        value("always_on", "true"),
    )
    mount = value("pose", *pose[:3, 3], *angles)
    floor.append(tag("sensor", mount, *settings, optics, name="camera", type="camera"))
    engine = value("render_engine", "ogre2")
    scene.append(
        tag("plugin", engine, filename="gz-sim-sensors-system", name="gz::sim::systems::Sensors")
    )


class GazeboCamera:
    """Receives the images of Gazebo's camera, and adds a sensor's noise.

    They come from its render thread, a little after the step that they show. They are grey, or RGB
    where the box has no marker.
    """

    def __init__(self, rig: Rig, world: World, seed: int, box_marker: bool = True) -> None:
        self._box_marker = box_marker
        transport, messages = bindings.load_camera()
        width, height = world.image_size
        focal = workbench.focal_length(rig, width)
        matrix = [focal, 0, (width - 1) / 2, 0, focal, (height - 1) / 2, 0, 0, 1]
        self.intrinsics = Intrinsics.build(matrix, [], "plumb_bob", (width, height))
        self._sensor = ImageSensor(world, seed, 1 if box_marker else 3)
        self._arrived: deque[Any] = deque(maxlen=10)
        self._node = transport.Node()
        self._node.subscribe(messages.Image, _TOPIC, self._arrived.append)

    def take(self) -> list[tuple[int, Image]]:
        """The new images, each with Gazebo's time in nanoseconds."""
        images = []
        while self._arrived:
            image = self._arrived.popleft()
            shape = (image.width, image.height, image.step)
            pixels = frames.decode(image.data, *shape, "rgb8", colour=not self._box_marker)
            stamp = image.header.stamp
            images.append((stamp.sec * 10**9 + stamp.nsec, self._sensor.expose(pixels)))
        return images

    def close(self) -> None:
        """Stop receiving images."""
        self._node.unsubscribe(_TOPIC)


def _marker(
    detector: Detector, number: int, size: float, centre: tuple[float, float, float], yaw: float
) -> list[Element]:
    """Black cells at the height of ``centre``, on white. They glow, so no shadow spoils them."""
    cell, cos, sin = size / detector.cells, math.cos(yaw), math.sin(yaw)
    tiles = [(0.0, 0.0, size + 2 * cell, -_FILM, 0.9)]
    tiles += [(x, y, cell, 0.0, 0.01) for x, y in detector.black_cells(number, size).tolist()]
    x0, y0, z0 = centre
    return [
        tag(
            "visual",
            value("pose", x0 + cos * x - sin * y, y0 + sin * x + cos * y, z0 + z, 0, 0, yaw),
            tag("geometry", tag("plane", value("normal", 0, 0, 1), value("size", side, side))),
            tag("material", value("emissive", shade, shade, shade, 1)),
            value("cast_shadows", "false"),
            name=f"marker_{number}_{index}",
        )
        for index, (x, y, side, z, shade) in enumerate(tiles)
    ]
