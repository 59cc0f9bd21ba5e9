"""The interface to a user's model in any physics engine: episodes go in, and rollouts come out.

Units are SI, and quaternions are x, y, z, w.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from simreal_ros.common.arrays import Flags, Floats
from simreal_ros.common.errors import InputError
from simreal_ros.data.recording import Interface, JointSeries, Recording, Signal, TrialId
from simreal_ros.engines.actuator_model import ActuatorNetwork
from simreal_ros.engines.differential_drive import DifferentialDrive
from simreal_ros.engines.model_files import ModelCopy, ModelEdits, ModelFiles
from simreal_ros.engines.parameters import (
    DELAY,
    OFFSET,
    Parameter,
    ParameterSet,
    StructuralOption,
    Values,
)
from simreal_ros.engines.rigid_body import RigidBodyTree


class FreeBody(NamedTuple):
    """A body that no joint holds, at the pose that the model gives it.

    ``radius`` is its radius of gyration. ``aliases`` are other names that a recording may know it
    by, such as those of its links or geoms.
    """

    position: Floats
    orientation: Floats
    radius: float
    aliases: tuple[str, ...] = ()


class ModelJoint(NamedTuple):
    """A revolute or prismatic joint of a model.

    Attributes:
        lower: The least position that it can reach or be commanded to, in rad or m.
        upper: The greatest.
        sliding: Whether it is prismatic.
        interface: The quantity that its actuator takes as a command. None if it has no actuator.
        needs_commands: Whether the model has a controller on it, so that it cannot swing freely.
        aliases: Other names that a recording may know it by, such as its actuator's.
        coupled_to: The joints that move it through an equality, a ``<mimic>`` or a tendon. It
            may then move without commands of its own.
        like: The first of the joints that match it in the robot's other limbs, if there are any.
        looped: Whether its actuator takes efforts, from a PD loop outside the model.
    """

    lower: float
    upper: float
    sliding: bool
    interface: Interface | None
    needs_commands: bool
    aliases: tuple[str, ...] = ()
    coupled_to: tuple[str, ...] = ()
    like: str = ""
    looped: bool = False

    @property
    def driven(self) -> bool:
        """Whether it can take commands."""
        return self.interface is not None

    @property
    def servo(self) -> bool:
        """Whether its commands are positions."""
        return self.interface is Interface.POSITION


class OwnActuator(NamedTuple):
    """A joint's own actuator.

    ``stiffness`` is its torque for a position error of 1 rad or, under a PD loop, for a ``kp`` of 1
    too. It is ``limited`` if it has a force limit.
    """

    stiffness: float
    limited: bool


class BodyState(NamedTuple):
    """A free body's pose, velocity and acceleration."""

    position: Floats
    orientation: Floats
    velocity: Floats  # in the world's frame
    angular_velocity: Floats  # in the body's frame
    acceleration: Floats | float = 0.0  # in the world's frame


class PdLoop(NamedTuple):
    """A drive's law: ``kp`` × (command − position) − ``kd`` × velocity + ``feedforward``.

    The last holds ``kd`` × any target velocity too, and is delayed as the command is.
    """

    kp: float
    kd: float
    feedforward: Signal | None = None


class JointState(NamedTuple):
    """A joint's position and its derivatives, and the commands that it gets from then on."""

    position: float
    velocity: float
    command: Signal | None  # each value holds until the next
    acceleration: float = 0.0
    loop: PdLoop | None = None

    def demand(self, step: float, count: int, delay: float) -> Floats:
        """What its actuator is sent in each step: of a PD loop, all but the feedback."""
        assert self.command
        sent = per_step(self.command, step, count, delay)
        if not self.loop:
            return sent
        kp, _, feedforward = self.loop
        return kp * sent + (per_step(feedforward, step, count, delay) if feedforward else 0.0)


class BaseMotion(NamedTuple):
    """A standing base's rates, as a ``BodyState`` has them, with a row for each frame.

    A rollout is best started at one of the frames that are ``steady``.
    """

    velocity: Floats
    angular_velocity: Floats
    acceleration: Floats
    steady: Flags


@dataclass(frozen=True)
class Sensed:
    """What is known at an episode's times, besides the positions that a rollout is compared with.

    That is the joints' measured efforts and, of a standing robot, their velocities and its base's.
    """

    efforts: dict[str, Floats] = field(default_factory=dict)
    velocities: dict[str, Floats] = field(default_factory=dict)
    base: BaseMotion | None = None

    def at(self, frames: slice) -> "Sensed":
        """The same for some of the frames."""
        return Sensed(
            {name: values[frames] for name, values in self.efforts.items()},
            {name: values[frames] for name, values in self.velocities.items()},
            self.base and BaseMotion._make(rows[frames] for rows in self.base),
        )


@dataclass(frozen=True)
class Rollout:
    """How bodies and joints move, by name, with a row for each of an episode's times.

    A body's row is x, y, z and a quaternion, with NaN for what is unknown. A joint's is a position.
    """

    bodies: dict[str, Floats] = field(default_factory=dict)
    joints: dict[str, Floats] = field(default_factory=dict)


@dataclass(frozen=True)
class Episode:
    """A stretch of a trial that is simulated open loop, from one initial state.

    Attributes:
        trial: The trial that it was cut from.
        times: When to sample the rollout, in seconds from the initial state.
        bodies: The initial state of each recorded body, by the model's name for it.
        joints: The same for joints, with their commands.
        recorded: What really happened at ``times``.
        began: The time in the trial at which it starts, in seconds.
        sensed: What else is known at ``times``.
        horizon: The seconds for which a rollout can be expected to follow it.
    """

    trial: TrialId
    times: Floats
    bodies: dict[str, BodyState]
    joints: dict[str, JointState]
    recorded: Rollout
    began: float = 0.0
    sensed: Sensed = field(default_factory=Sensed)
    horizon: float = math.inf

    @property
    def divisible(self) -> bool:
        """Whether it can be started midway. A loose body's contacts could not be taken up there."""
        return not self.bodies or self.sensed.base is not None

    @property
    def duration(self) -> float:
        """The seconds from the initial state to the last sample."""
        return float(self.times[-1])


class Simulator(ABC):
    """A user's model in a physics engine. ``catalog.open_model`` makes one.

    An engine's subclass sets the attributes and implements ``rollout``. It must be picklable, and
    usable from several threads at once.

    Attributes:
        engine: The engine's name, as messages give it.
        name: That of the file that the user gave, for messages.
        files: The model's files, which are never changed.
        notes: What the user should know about how the model was loaded.
        bodies: The free bodies, by name.
        joints: The revolute and prismatic joints, by name.
        gravity: In the world's frame, in m/s².
        cost: Roughly, the seconds of computing that a simulated second takes.
        velocity_lag: The seconds by which the engine's velocities lag its positions. That is half
            a step for a semi-implicit integrator.
        parameter_sets: All that can be fitted.
        tree: The recorded robot's links, if the engine gives them. ``for_recording`` sets it.
        standing: The free base of that robot, if it stood on the floor. Likewise.
        wheeled: Its differential drive, if it drove on the floor instead. Likewise.
        network: The actuator network that its rollouts run, if any.
        self_contained: Whether its files hold its controllers too, so that its user can add no
            delay and no offsets. ``for_recording`` sets it.
        stand_in: A far cheaper model, of some of its parameters, in which to search. Likewise.
    """

    engine: str
    name: str
    files: ModelFiles
    notes: list[str]
    bodies: dict[str, FreeBody]
    joints: dict[str, ModelJoint]
    gravity: Floats
    cost: float
    velocity_lag: float = 0.0
    parameter_sets: list[ParameterSet]
    tree: RigidBodyTree | None = None
    standing: str | None = None
    wheeled: DifferentialDrive | None = None
    network: ActuatorNetwork | None = None
    self_contained: bool = False
    stand_in: "Simulator | None" = None

    @abstractmethod
    def __init__(self, source: Any) -> None:
        """Load the model, or raise ``InputError`` with the engine's reason."""

    @abstractmethod
    def rollout(self, values: Values, episodes: Sequence[Episode]) -> list[Rollout | None]:
        """Simulate episodes in the model with some of its values changed.

        Args:
            values: Parameters, the values of structural options, and wider limits for joints as
                ``JOINT.lower`` and ``JOINT.upper``, or in MuJoCo narrower ones as
                ``JOINT.lower_stop`` and ``JOINT.upper_stop``.
                A ``JOINT.offset`` is only noted in the file. For the joints of ``drives``, they
                may hold the values of an ``ActuatorModel``.
            episodes: Each is simulated independently of the others.

        Returns:
            A rollout for each episode, or None where the simulation diverged.
        """

    @staticmethod
    def installed() -> bool:
        """Whether this Python has the engine."""
        return True

    @property
    def delay(self) -> float:
        """The seconds by which the model as it came delays commands, or asks its user to."""
        return self.files.delay

    def delay_with(self, values: Values) -> float:
        """The whole delay of the model with these values, in the file and outside it."""
        return values.get(DELAY, self.delay)

    def outside(self, delay: float) -> float:
        """The part of a delay that the model's file cannot hold, and so leaves to its user."""
        return delay

    def keep_delay_outside(self) -> None:
        """Hold no delay in the file from now on: it would delay a PD loop's feedback too."""
        return

    def for_recording(self, recording: Recording) -> "Simulator":
        """The simulator in which to roll out a recording, whose names are already the model's.

        What a model leaves open may follow from what was logged: whether its base was held, what
        drives a URDF's joints, and where the other joints stood. The result's ``notes`` say what
        was assumed, and its ``joints`` may differ. This simulator is not changed.

        Raises:
            InputError: The engine cannot roll out such a recording as the model means it.
        """
        return self

    def parameters(self, recorded: Collection[str]) -> list[Parameter]:
        """The parameters that affect a recording of these bodies and joints."""
        relevant = (one for one in self.parameter_sets if one.affects(recorded))
        return [parameter for one in relevant for parameter in one.parameters]

    def weighed(self, total: float, recorded: Collection[str]) -> dict[str, float]:
        """The values with which the robot or the body that has these parts weighs ``total`` kg.

        Raises:
            InputError: The engine cannot say, or the weight does not show which part is off.
        """
        raise InputError(f"--total-mass needs MuJoCo. Write the mass into {self.name} instead")

    def drives(self, values: Values) -> dict[str, OwnActuator]:
        """By joint, the actuators on which this engine can run an actuator model."""
        return {}

    def structural_options(self, recorded: Collection[str]) -> list[StructuralOption]:
        """The changes of structure worth trying on a recording of these bodies and joints."""
        return []

    def edits(self, values: Values) -> ModelEdits:
        """The edits that write ``values``, as ``rollout`` takes them, into the model's files."""
        edits = ModelEdits(self.files)
        for one in self.parameter_sets:
            one.write(edits, values)
        if DELAY in values:
            edits.set_delay(self.outside(values[DELAY]))
        if offsets := {
            name: values[key] for name in self.joints if (key := name + OFFSET) in values
        }:
            edits.set_offsets(offsets)
        return edits

    def copy(self, values: Values, folder: Path) -> ModelCopy:
        """The files that the model with ``values`` would have in ``folder``. Nothing is written."""
        return self.edits(values).copy_into(folder)

    def compiled(self, values: Values, visuals: bool = True) -> Any:
        """The model with ``values`` as a new ``mujoco.MjModel``. Other engines refuse.

        Without ``visuals``, a URDF's are left out and meshes are hulls, which is quicker.
        """
        raise InputError(
            f"{self.name} runs in {self.engine}, so it gives no MjModel: save it to get its files"
        )


def joint_logs(recording: Recording) -> dict[str, list[JointSeries]]:
    """Each recorded joint's logs, one for each trial that has it."""
    logs = dict[str, list[JointSeries]]()
    for trial in recording.trials:
        for name, series in trial.joints.items():
            logs.setdefault(name, []).append(series)
    return logs


def held(signal: Signal, times: Floats) -> Floats:
    """Zero-order hold: the signal's latest value at each time, or else its first."""
    return signal.values[np.maximum(np.searchsorted(signal.times, times, "right") - 1, 0)]


def per_step(signal: Signal, step: float, count: int, delay: float) -> Floats:
    """The mean of a held and delayed signal over each of ``count`` steps of ``step`` seconds.

    Unlike a sample at each step, the mean changes smoothly with the delay, which can so be fitted.
    """
    ends = np.arange(count + 1) * step - delay
    first, last = min(ends[0], signal.times[0]) - 1, max(ends[-1], signal.times[-1]) + 1
    times, areas = np.concatenate([[first], signal.times, [last]]), np.zeros(len(signal.times) + 2)
    areas[1:] = (times[1:] - times[:-1]) * np.concatenate([signal.values[:1], signal.values])
    sums = np.interp(ends, times, areas.cumsum())
    return np.asarray((sums[1:] - sums[:-1]) / step)


def interpolated(times: Floats, known: Floats, rows: Floats) -> Floats:
    """Rows that were sampled at the ``known`` times, interpolated linearly at ``times``."""
    return np.column_stack([np.interp(times, known, column) for column in rows.T])
