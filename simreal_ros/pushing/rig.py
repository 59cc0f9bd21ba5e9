"""What is known about a robot and its task. Lengths are in metres, in the lane's frame.

That frame has its origin on the floor under the centre of the waiting box, and x down the lane.
"""

import math
import os
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from simreal_ros.camera.settings import CameraSettings
from simreal_ros.common import paths
from simreal_ros.common.arrays import Floats
from simreal_ros.common.documents import Document
from simreal_ros.common.errors import InputError
from simreal_ros.pushing import rig_file
from simreal_ros.pushing.sections import (
    ArmSection,
    Belief,
    Box,
    Hardware,
    Lane,
    Markers,
    SceneSection,
    Speeds,
    Targets,
    Tracking,
)
from simreal_ros.robot import actuator, urdf
from simreal_ros.robot.actuator import Actuator
from simreal_ros.robot.kinematics import Chain, pose
from simreal_ros.robot.links import Links
from simreal_ros.robot.urdf import ball_centre, drop_collisions, mount_striker

LANE_FRAME = "lane"
MOST_ZERO = 0.5  # rad, of a joint that has been calibrated

_OFF_THE_WRAP = 0.05  # rad that a joint keeps from where its encoder passes from 4095 to 0
_UR_JOINTS = ("shoulder_pan", "shoulder_lift", "elbow", "wrist_1", "wrist_2", "wrist_3")
_UR_TOOL_SPEED = 1.5  # m/s, in a UR's default safety configuration


@dataclass(frozen=True, eq=False)
class Rig:
    """A robot, a lane, a box and a task. It never holds the simulated world's true values."""

    name: str
    arm: ArmSection
    lane: Lane
    box: Box
    targets: Targets
    speeds: Speeds
    belief: Belief
    tracking: Tracking
    hardware: Hardware
    camera: CameraSettings
    markers: Markers
    scene: SceneSection
    urdf: str = field(repr=False)
    document: Document = field(repr=False)
    folder: Path = Path()  # where the rig file's relative paths start

    @classmethod
    def load(cls, rig: str | os.PathLike[str], overrides: Iterable[str] = ()) -> "Rig":
        """A bundled rig by name, or a rig file by path, with ``section.key=value`` overrides."""
        path, document = rig_file.read(rig, overrides)
        document.pop("world", None)
        rig_file.inline_actuator(document, path)
        rig_file.check(document, str(path))
        return cls._build(
            document, rig_file.read_urdf(document, path), str(path), path.absolute().parent
        )

    @classmethod
    def from_document(
        cls, document: Document, urdf_text: str, source: str, folder: Path = Path()
    ) -> "Rig":
        """The rig whose ``document`` and ``urdf`` were stored, as they are in a bag."""
        rig_file.check(document, source)
        return cls._build(document, urdf_text, source, folder)

    @classmethod
    def _build(cls, document: Document, urdf_text: str, source: str, folder: Path) -> "Rig":
        hardware = Hardware(**document.get("hardware", {}))
        targets, speeds = Targets(**document["targets"]), Speeds(**document["speeds"])
        if (low := hardware.low_supply) and (hardware.supply or math.inf) < low["below"]:
            targets = replace(targets, max=min(targets.max, low["target"]))
            speeds = replace(speeds, max=min(speeds.max, low["speed"]))
        rig = cls(
            name=document["name"],
            arm=ArmSection(
                **{
                    key: value
                    for key, value in document["arm"].items()
                    if key not in ("urdf", "actuator")
                }
            ),
            lane=Lane(**document["lane"]),
            box=Box(**document["box"]),
            targets=targets,
            speeds=speeds,
            belief=Belief(**document["belief"]),
            tracking=Tracking(**document.get("tracking", {})),
            hardware=hardware,
            camera=CameraSettings(**document.get("camera", {})),
            markers=Markers(**document.get("markers", {})),
            scene=SceneSection(**document.get("scene", {})),
            folder=folder,
            urdf=urdf_text,
            document=document,
        )
        try:
            rig = replace(rig, urdf=_with_tooling(urdf_text, rig.arm))
            rig._check_consistency()
        except InputError as error:
            raise InputError(f"{source}: {error}") from error
        return rig

    @cached_property
    def actuators(self) -> dict[str, Actuator]:
        """The measured model of each joint that has one."""
        joints = self.document["arm"].get("actuator", {}).get("joints", {})
        return {name: actuator.to_actuator(model) for name, model in joints.items()}

    @cached_property
    def lag(self) -> float:
        """How far the striking joints trail their command: as measured, or else as stated."""
        measured = [m.delay + m.lag for name, m in self.actuators.items() if name in self.arm.swing]
        return max(measured, default=self.arm.lag)

    @property
    def believed_sensor_noise(self) -> float:
        """As stated, or else what a sensor fit for the task has: a fifth of the tolerance."""
        stated = self.belief.sensor_noise
        return self.targets.tolerance / 5 if stated is None else stated

    def believed_variance(self, distance: Floats | float) -> Floats:
        """The relative variance that the rig expects of one slide of this length."""
        return np.asarray(self.belief.scatter**2 + (self.believed_sensor_noise / distance) ** 2)

    @property
    def floor_image(self) -> Path | None:
        return paths.resolve(self.scene.floor, self.folder) if self.scene.floor else None

    @property
    def meshes(self) -> Path:
        """Where the URDF's relative paths start."""
        return paths.resolve(self.document["arm"]["urdf"], self.folder).absolute().parent

    @cached_property
    def base_link(self) -> str:
        return urdf.base_link(urdf.parse(self.urdf), self.arm.tip)

    @cached_property
    def base_pose(self) -> Floats:
        """The pose of the URDF's root in the lane's frame."""
        return np.linalg.inv(pose(self.lane.origin, (0, 0, self.lane.heading))).astype(float)

    @cached_property
    def chain(self) -> Chain:
        """The arm's kinematics, with the tip's position given in the lane's frame."""
        robot, arm = urdf.parse(self.urdf), self.arm
        reach = math.pi - _OFF_THE_WRAP  # a servo cannot cross its encoder's wrap
        free = self.zeros.keys() & self.hardware.uncalibrated
        within = {name: (self.zeros[name] - reach, self.zeros[name] + reach) for name in free}
        chain = urdf.read_chain(robot, arm.tip, self.base_pose, arm.hold, self.contact_point)
        return chain.narrowed(within)

    @cached_property
    def zeros(self) -> dict[str, float]:
        """``hardware.zeros``. An uncalibrated joint's is within half a turn of its contact pose."""
        zeros = dict(self.hardware.zeros)
        for name in zeros.keys() & self.hardware.uncalibrated:
            turns = round((self.arm.contact_pose.get(name, 0.0) - zeros[name]) / math.tau)
            zeros[name] += turns * math.tau
        return zeros

    @cached_property
    def as_encoded(self) -> "Rig":
        """The rig without ``hardware.zeros``, whose angles are the encoders' own."""
        return replace(self, hardware=replace(self.hardware, zeros={}))

    @property
    def max_tool_speed(self) -> float:
        """In m/s: as stated, or else a UR's default limit. Other arms have none."""
        names = " ".join(self.chain.names)
        is_ur = all(f"{joint}_joint" in names for joint in _UR_JOINTS)
        return self.hardware.max_tool_speed or (_UR_TOOL_SPEED if is_ur else math.inf)

    @property
    def contact_point(self) -> list[float]:
        """The tip: the point that touches the box, in the frame of the link ``arm.tip``."""
        striker = self.arm.striker
        return self.arm.contact_point or [0, 0, ball_centre(striker) if striker else 0]

    @cached_property
    def links(self) -> Links:
        robot = urdf.parse(self.urdf)
        return Links(robot, self.chain, lambda address: paths.resolve(address, self.meshes))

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
        for name, zero in self.hardware.zeros.items():
            if abs(zero) > MOST_ZERO and name not in self.hardware.uncalibrated:
                raise InputError(
                    f"'hardware.zeros.{name}' is {zero:g}, and must be from -{MOST_ZERO} to "
                    f"{MOST_ZERO} rad"
                )
        known = self.chain.names
        naming_joints: dict[str, Iterable[str]] = {
            "arm.contact_pose": self.arm.contact_pose,
            "arm.swing": self.arm.swing,
            "arm.actuator": self.actuators,
            "hardware.servos": self.hardware.servos,
            "hardware.via": self.hardware.via,
            "hardware.zeros": self.hardware.zeros,
        }
        for key, names in naming_joints.items():
            for name in (name for name in names if name not in known):
                raise InputError(
                    f"'{key}' names the joint '{name}'. "
                    f"The joints that lead to '{self.arm.tip}' or are held: {', '.join(known)}"
                )


def _with_tooling(text: str, arm: ArmSection) -> str:
    """The URDF as the ``arm`` section changes it. Doing so twice gives the same."""
    if not (arm.striker or arm.ignore):
        return text
    robot = urdf.parse(text)
    drop_collisions(robot, arm.ignore)
    if arm.striker:
        mount_striker(robot, arm.tip, arm.striker)
    return ElementTree.tostring(robot, encoding="unicode")
