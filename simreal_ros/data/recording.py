"""``Recording``: what a robot or an object did, as time series, whatever file it came from.

Every reader gives one, and identification takes one. Units are SI and values are finite. Times are
in seconds and ascend, on one clock for each trial.
"""

import posixpath
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from enum import Enum
from typing import Literal, NamedTuple

from simreal_ros.common.arrays import Floats

TrialId = int | str  # a trial's number, or the label that a table gives it
Base = Literal["fixed", "free"]  # whether a robot was held, or stood on the floor

# In SI units, far beyond any bench. It catches wrong units and garbage, and keeps sums finite.
LARGEST = 1e4
UNNAMED = ""  # the name of a body or a joint that its source does not name
# A trial's channels for a wheeled base: its commands forwards, about z and to the left, and the
# heading of a pose that has no orientation.
TWIST, YAW = ("cmd_v", "cmd_w", "cmd_vy"), "yaw"


class Interface(str, Enum):
    """The quantity that a joint's commands set. ros2_control calls it the command interface."""

    POSITION = "position"  # rad, or m for a prismatic joint
    VELOCITY = "velocity"  # rad/s or m/s
    EFFORT = "effort"  # N m or N


class Signal(NamedTuple):
    """One quantity over time.

    Attributes:
        times: In seconds, ascending.
        values: One for each time.
    """

    times: Floats
    values: Floats


@dataclass(frozen=True)
class PoseSeries:
    """A body's motion, one sample a row, in the axes of its source: any of them may be up.

    Attributes:
        times: In seconds.
        positions: x, y and perhaps z, in metres.
        orientations: Unit quaternions, as x, y, z, w.
        velocities: In m/s, in the world's frame.
        angular_velocities: In rad/s, in the body's frame.
    """

    times: Floats
    positions: Floats
    orientations: Floats | None = None
    velocities: Floats | None = None
    angular_velocities: Floats | None = None


@dataclass(frozen=True)
class JointSeries:
    """What was logged of one joint.

    Attributes:
        position: In radians, or in metres for a prismatic joint.
        command: What its actuator was sent. Each value holds until the next.
        channels: All else by its name: the measured ``velocity`` and ``effort``, the drive's gains
            ``kp`` and ``kd``, the ``velocity_command`` and ``effort_command`` that its PD loop also
            got, and ``torque_enable``.
        interface: The quantity that ``command`` sets, if the source says.
        unit_stated: Whether the source gave the unit of ``position``. If not, values that look
            like degrees or millimetres are refused.
        logged_as: Its name in the source, once it goes by the model's name instead.
    """

    position: Signal
    command: Signal | None = None
    channels: dict[str, Signal] = field(default_factory=dict)
    interface: Interface | None = None
    unit_stated: bool = False
    logged_as: str | None = None

    @property
    def has_gains(self) -> bool:
        """Whether its commands are the targets of a PD loop whose gains were logged."""
        stiff = "kp" in self.channels and bool(self.channels["kp"].values.any())
        return bool(stiff and self.command and self.interface in (None, Interface.POSITION))


@dataclass(frozen=True)
class Trial:
    """One take of a recording. A source that marks no trials is one, which may hold many motions.

    Attributes:
        name: Its number or label.
        bodies: The poses of each free body, by its name in the source.
        joints: The log of each joint, likewise.
        systematic_error: The fraction by which its tracker may bias a friction, if the source says.
        channels: What belongs to no body or joint, by its name: an IMU's orientation ``imu.qx`` to
            ``imu.qw``, its angular velocity ``imu.wx`` to ``imu.wz``, and its specific force
            ``imu.ax`` to ``imu.az``. A wheeled base's twist ``cmd_v`` and ``cmd_w``, its ``yaw``,
            and the ``JOINT.command`` of a wheel whose angle was not logged.
    """

    name: TrialId
    bodies: dict[str, PoseSeries] = field(default_factory=dict)
    joints: dict[str, JointSeries] = field(default_factory=dict)
    systematic_error: float | None = None
    channels: dict[str, Signal] = field(default_factory=dict)

    def command_for(self, joint: str) -> Signal | None:
        """A joint's commands, whether or not its positions were logged."""
        log = self.joints.get(joint)
        return log.command if log else self.channels.get(f"{joint}.command")

    def needs_twist(self, joints: Collection[str]) -> bool:
        """Whether it has twists, and no commands for any of these joints."""
        return any(name in self.channels for name in TWIST) and not any(
            map(self.command_for, joints)
        )


@dataclass
class Recording:
    """The trials of one source, in SI units.

    ``identify`` and ``validate`` check one that is built by hand, and leave out samples of NaN.

    Attributes:
        trials: In the order in which they were made, as far as that is known.
        notes: What the reader assumed or left out, for the user.
        units_stated: Whether the source itself gave the units of its times and lengths.
        hint: How this source could give commands, for a refusal that finds none: a sentence that
            names the unread topics or columns that may hold them, and the option that reads them.
        base: Whether the robot's base was ``fixed`` or ``free``, if that is known.

    Examples:
        >>> from simreal_ros import JointSeries, Recording, Signal, Trial
        >>> times = [0.0, 0.02, 0.04]
        >>> elbow = JointSeries(Signal(times, [0.0, 0.01, 0.04]), Signal(times, [0.1, 0.1, 0.1]))
        >>> recording = Recording([Trial("step", joints={"elbow": elbow})])
    """

    trials: list[Trial] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    units_stated: bool = False
    hint: str = ""
    base: Base | None = None


@dataclass(frozen=True)
class Selection:
    """What the user picks out of a source. What is left empty is found, unless it is ambiguous.

    Attributes:
        namespace: The robot's ROS namespace, in a bag.
        topics: The bag's topics to read.
        frames: The TF frames to follow, or the names of bodies in a topic or a table.
        columns: The header in the user's table, for each column's name here.
        policy: One of several policies in a table of results.
        joints: The model's joints in its own order, with their ranges. A source that only numbers
            its joints takes their names from these, and says so in a note.
    """

    namespace: str | None = None
    topics: tuple[str, ...] = ()
    frames: tuple[str, ...] = ()
    columns: Mapping[str, str] = field(default_factory=dict)
    policy: str | None = None
    joints: Mapping[str, tuple[float, float]] = field(default_factory=dict)

    def covers(self, topic: str) -> bool:
        """Whether a bag's topic is in the namespace."""
        return topic.startswith(posixpath.join("/", (self.namespace or "").strip("/"), ""))

    def names(self, topic: str) -> bool:
        """Whether a bag's topic is among ``topics``, in full or relative to the namespace."""
        homes = ("", self.namespace or "")
        return any(
            topic == posixpath.join("/", home, name).rstrip("/")
            for name in self.topics
            for home in homes
        )


AUTOMATIC = Selection()  # everything is found
