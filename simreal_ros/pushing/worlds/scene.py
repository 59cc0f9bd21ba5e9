"""What every simulated backend offers: an arm, a box, and time that passes a frame at a time."""

from typing import TYPE_CHECKING, NamedTuple, Protocol

import numpy as np

from simreal_ros.common.arrays import Floats
from simreal_ros.pushing.rig import Rig
from simreal_ros.pushing.task import PlanarPose
from simreal_ros.pushing.worlds.world import World
from simreal_ros.robot.trajectory import Trajectory

if TYPE_CHECKING:  # OpenCV is slow to import, and needed only with a camera
    from simreal_ros.camera.frames import Image
    from simreal_ros.camera.intrinsics import Intrinsics


class SceneState(NamedTuple):
    """The truth at one instant."""

    positions: Floats
    velocities: Floats
    box: PlanarPose
    box_moving: bool
    box_lean: float = 0.0  # the angle between its top and the table


class View(NamedTuple):
    """How a scene is watched. ``seed`` is that of the camera's noise."""

    camera: bool = False
    box_marker: bool = True
    window: bool = False
    seed: int = 0


class Scene(Protocol):
    frame_period_ns: int
    intrinsics: "Intrinsics | None"  # of its camera, if it was given one

    def __init__(self, rig: Rig, world: World, home: Floats, view: View) -> None: ...

    @staticmethod
    def check(world: World) -> None:
        """Raises unless this simulator is installed, and can play ``world``."""

    def images(self) -> list[tuple[int, "Image"]]:
        """The camera's new images, each with how many nanoseconds ago it was taken."""

    def reset(self, box: PlanarPose) -> None:
        """Puts the box there, and the arm at home."""

    def follow(self, motion: Trajectory, rng: np.random.Generator) -> float:
        """Starts a motion that begins where the arm stands. Returns how long it will take."""

    def step(self) -> SceneState:
        """Lets one frame period pass."""

    def idle(self) -> None:
        """Called instead of ``step`` while nothing moves."""

    def close(self) -> None: ...
