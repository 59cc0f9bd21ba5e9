"""What every simulated backend offers: an arm, a box, and time that passes a frame at a time."""

from typing import TYPE_CHECKING, NamedTuple, Protocol

import numpy as np

from simreal_ros.common.arrays import Floats
from simreal_ros.pushing.rig import Rig
from simreal_ros.pushing.task import PlanarPose
from simreal_ros.pushing.trials.box_watch import TIPPED
from simreal_ros.pushing.worlds.world import World
from simreal_ros.robot.trajectory import Trajectory

if TYPE_CHECKING:  # OpenCV is slow to import, and needed only with a camera
    from simreal_ros.camera.frames import Image
    from simreal_ros.camera.intrinsics import Intrinsics


class SceneState(NamedTuple):
    """The joints' positions and velocities, and the box's true pose, at one instant."""

    positions: Floats
    velocities: Floats
    box: PlanarPose
    box_moving: bool
    box_lean: float = 0.0  # the angle between its top and the table


class View(NamedTuple):
    """How a scene is watched.

    Attributes:
        camera: Whether a simulated camera takes images of it.
        box_marker: Whether the box bears its marker.
        window: Whether the engine's own window shows it.
        seed: That of the camera's noise.
    """

    camera: bool = False
    box_marker: bool = True
    window: bool = False
    seed: int = 0


class Scene(Protocol):
    """The box task in one simulator. ``backends.BACKENDS`` names each implementation.

    The arm starts at the joint positions ``home``. Poses are in the lane's frame.
    """

    frame_period_ns: int
    intrinsics: "Intrinsics | None"  # of its camera, if it was given one

    def __init__(self, rig: Rig, world: World, home: Floats, view: View) -> None: ...

    @staticmethod
    def check(world: World) -> None:
        """Raise ``InputError`` unless this simulator is installed, and can play ``world``."""

    def images(self) -> list[tuple[int, "Image"]]:
        """The camera's new images, each with how many nanoseconds ago it was taken."""

    def reset(self, box: PlanarPose) -> None:
        """Put the box at this pose, and the arm at home."""

    def follow(self, motion: Trajectory, rng: np.random.Generator) -> float:
        """Start a motion that begins where the arm stands, and return the seconds it will take."""

    def step(self) -> SceneState:
        """Let one frame period pass."""

    def idle(self) -> None:
        """Called instead of ``step`` while nothing moves."""

    def close(self) -> None:
        """Release the engine and the camera."""


class DrawnScene(Scene):
    """A scene whose engine has no camera, so that ``RenderedCamera`` draws its images.

    A subclass keeps ``box`` and ``box_lean`` up to date. A box that has tipped shows no marker.
    """

    box, box_lean = PlanarPose(0.0), 0.0

    def __init__(self, rig: Rig, world: World, home: Floats, view: View) -> None:
        self._rig, self._world, self._home = rig, world, home
        self._camera = None
        if view.camera:
            from simreal_ros.pushing.worlds.camera import RenderedCamera  # OpenCV is slow to import

            self._camera = RenderedCamera(rig, world, view.seed)
        self.intrinsics = self._camera.intrinsics if self._camera else None

    def images(self) -> list[tuple[int, "Image"]]:
        poses = [(*self.box, 0.0)] if self.box_lean <= TIPPED else []
        return [(0, self._camera.render(poses))] if self._camera else []

    def idle(self) -> None:
        pass

    def close(self) -> None:
        pass
