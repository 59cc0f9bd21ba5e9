"""The rig: a robot's configuration, together with the box task's lane, box and targets.

Lengths are in metres, in the lane's frame. That has its origin on the table under the centre of
the waiting box, x down the lane and z up.
"""

import math
import os
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from simreal_ros.camera.settings import CameraSettings
from simreal_ros.common import paths
from simreal_ros.common.arrays import Floats
from simreal_ros.common.errors import InputError
from simreal_ros.common.keys import key
from simreal_ros.pushing import rig_file
from simreal_ros.pushing.sections import (
    Belief,
    Box,
    Lane,
    Markers,
    RigArm,
    RigHardware,
    SceneSection,
    Speeds,
    Targets,
    Tracking,
)
from simreal_ros.robot.config import JointPoses, RobotConfig, TablePlane

LANE_FRAME = "lane"


@dataclass(frozen=True, eq=False, kw_only=True)
class Rig(RobotConfig):
    """A set-up of the box task, with the sections of its rig file as attributes.

    It never holds the simulated world's true values. Its file has no ``table``, which is the lane,
    and no ``poses``, which follow from the strike: ``planning.strike.with_poses`` adds them.

    Examples:
        >>> rig = Rig.load("so101", ["targets.tolerance=0.01"])
        >>> rig.targets.tolerance, rig.box.mass
        (0.01, 0.03)
    """

    arm: RigArm = key(RigArm, "The arm's model, and its swing.")
    hardware: RigHardware = key(RigHardware, "Its drive.", default=RigHardware())
    lane: Lane = key(Lane, "Where the box slides.")
    box: Box = key(Box, "What is struck.")
    targets: Targets = key(Targets, "Where it is to stop.")
    speeds: Speeds = key(Speeds, "How hard it may be struck.")
    belief: Belief = key(Belief, "What is assumed before any push.")
    tracking: Tracking = key(Tracking, "When the box counts as moving.", default=Tracking())
    camera: CameraSettings = key(CameraSettings, "What films it.", default=CameraSettings())
    markers: Markers = key(Markers, "What the camera looks for.", default=Markers())
    scene: SceneSection = key(SceneSection, "How it all looks.", default=SceneSection())
    table: TablePlane = field(init=False, repr=False)
    poses: JointPoses = field(default_factory=JointPoses, repr=False)

    _UNREAD = ("world",)

    def __post_init__(self) -> None:
        object.__setattr__(self, "table", self.lane)

    @classmethod
    def load(cls, rig: str | os.PathLike[str], overrides: Iterable[str] = ()) -> "Rig":
        """Reads a rig file, and the URDF that it names.

        Args:
            rig: A bundled rig's name, such as ``"so101"``, or the path of a rig file.
            overrides: Changes to it, each written ``section.key=value``.

        Raises:
            InputError: If a file cannot be read, a key is unknown, missing or out of range, or
                two keys contradict each other.
        """
        path, document = rig_file.read(rig, overrides)
        return cls._read(document, str(path), path.parent)

    @property
    def believed_sensor_noise(self) -> float:
        """``belief.sensor_noise`` in metres, or else a fifth of the targets' tolerance."""
        stated = self.belief.sensor_noise
        return self.targets.tolerance / 5 if stated is None else stated

    def believed_variance(self, distance: Floats | float) -> Floats:
        """The relative variance that the rig expects of one slide of this length."""
        return np.asarray(self.belief.scatter**2 + (self.believed_sensor_noise / distance) ** 2)

    @property
    def floor_image(self) -> Path | None:
        """The file of ``scene.floor``, if there is one."""
        return paths.resolve(self.scene.floor, self.folder) if self.scene.floor else None

    @property
    def main_joints(self) -> list[str]:
        """The joints that strike."""
        return list(self.arm.swing)

    @property
    def low_point(self) -> tuple[float, float]:
        """The middle of the waiting box's rear face."""
        return -self.box.size[0] / 2, 0.0

    def supply_shortfall(self, volts: float) -> str:
        """Empty unless the servos need the range of ``hardware.low_supply``, and lack it."""
        hardware, low = self.hardware, self.hardware.low_supply
        if not hardware.is_low(volts) or hardware.is_low(hardware.supply):
            return ""
        return (
            f"the servos have {volts:.1f} V, and the rig's range needs {low['below']:g} V: check "
            f"the supply, or set hardware.supply={volts:.1f} for targets up to {low['target']:g} m"
        )

    @property
    def _usual_pose(self) -> dict[str, float]:
        return self.arm.contact_pose

    def _keys_with_joints(self) -> dict[str, Iterable[str]]:
        own = {"arm.contact_pose": self.arm.contact_pose, "arm.swing": self.arm.swing}
        return {**own, **super()._keys_with_joints()}

    def _completed(self) -> "Rig":
        rig, low = super()._completed(), self.hardware.low_supply
        if not self.hardware.is_low(self.hardware.supply):
            return rig
        targets = replace(self.targets, max=min(self.targets.max, low["target"]))
        speeds = replace(self.speeds, max=min(self.speeds.max, low["speed"]))
        return replace(rig, targets=targets, speeds=speeds)

    def _check_consistency(self) -> None:
        if self.targets.min > self.targets.max:
            raise InputError("'targets.min' is above 'targets.max'")
        if self.speeds.min >= self.speeds.max:
            raise InputError("'speeds.min' must be below 'speeds.max'")
        if self.targets.max + self.targets.tolerance > self.lane.length:
            raise InputError(
                f"'targets.max' of {self.targets.max:g} m is out of reach: with its tolerance it "
                f"lies beyond 'lane.length' of {self.lane.length:g} m"
            )
        if self.tracking.still > self.tracking.moved:
            raise InputError("'tracking.still' is above 'tracking.moved'")
        if self.targets.spread > self.targets.min * math.tan(self.arm.steering):
            raise InputError(
                f"'targets.spread' of {self.targets.spread:g} m is more than 'arm.steering' of "
                f"{self.arm.steering:g} rad reaches at 'targets.min'"
            )
        super()._check_consistency()
