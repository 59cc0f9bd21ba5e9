"""The interface to a user's model in any physics engine: episodes go in, and rollouts come out.

Units are SI, and quaternions are x, y, z, w.
"""

from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from simreal_ros.common.arrays import Floats
from simreal_ros.common.errors import InputError
from simreal_ros.data.recording import Interface, JointSeries, Recording, Signal, TrialId
from simreal_ros.engines.model_files import ModelCopy, ModelEdits, ModelFiles
from simreal_ros.engines.parameters import (
    DELAY,
    OFFSET,
    Parameter,
    ParameterSet,
    StructuralOption,
    Values,
)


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
    """

    lower: float
    upper: float
    sliding: bool
    interface: Interface | None
    needs_commands: bool
    aliases: tuple[str, ...] = ()
    coupled_to: tuple[str, ...] = ()

    @property
    def driven(self) -> bool:
        """Whether it can take commands."""
        return self.interface is not None

    @property
    def servo(self) -> bool:
        """Whether its commands are positions."""
        return self.interface is Interface.POSITION


class BodyState(NamedTuple):
    """A free body's pose, velocity and acceleration."""

    position: Floats
    orientation: Floats
    velocity: Floats  # in the world's frame
    angular_velocity: Floats  # in the body's frame
    acceleration: Floats | float = 0.0  # in the world's frame


class JointState(NamedTuple):
    """A joint's position and its derivatives, and the commands that it gets from then on."""

    position: float
    velocity: float
    command: Signal | None  # each value holds until the next
    acceleration: float = 0.0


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
    """

    trial: TrialId
    times: Floats
    bodies: dict[str, BodyState]
    joints: dict[str, JointState]
    recorded: Rollout
    began: float = 0.0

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

    @abstractmethod
    def __init__(self, source: Any) -> None:
        """Load the model, or raise ``InputError`` with the engine's reason."""

    @abstractmethod
    def rollout(self, values: Values, episodes: Sequence[Episode]) -> list[Rollout | None]:
        """Simulate episodes in the model with some of its values changed.

        Args:
            values: Parameters, the values of structural options, and wider limits for joints as
                ``JOINT.lower`` and ``JOINT.upper``. A ``JOINT.offset`` is only noted in the file.
            episodes: Each is simulated independently of the others.

        Returns:
            A rollout for each episode, or None where the simulation diverged.
        """

    @staticmethod
    def installed() -> bool:
        """Whether this Python has the engine."""
        return True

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

    def structural_options(self, recorded: Collection[str]) -> list[StructuralOption]:
        """The changes of structure worth trying on a recording of these bodies and joints."""
        return []

    def edits(self, values: Values) -> ModelEdits:
        """The edits that write ``values``, as ``rollout`` takes them, into the model's files."""
        edits = ModelEdits(self.files)
        for one in self.parameter_sets:
            one.write(edits, values)
        if DELAY in values:
            edits.set_delay(values[DELAY])
        if offsets := {
            name: values[key] for name in self.joints if (key := name + OFFSET) in values
        }:
            edits.set_offsets(offsets)
        return edits

    def copy(self, values: Values, folder: Path) -> ModelCopy:
        """The files that the model with ``values`` would have in ``folder``. Nothing is written."""
        return self.edits(values).copy_into(folder)

    def compiled(self, values: Values) -> Any:
        """The model with ``values`` as a new ``mujoco.MjModel``. Other engines refuse."""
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
    times = np.r_[
        min(ends[0], signal.times[0]) - 1, signal.times, max(ends[-1], signal.times[-1]) + 1
    ]
    areas = np.r_[0, np.cumsum(np.diff(times) * np.r_[signal.values[0], signal.values])]
    return np.asarray(np.diff(np.interp(ends, times, areas)) / step)


def interpolated(times: Floats, known: Floats, rows: Floats) -> Floats:
    """Rows that were sampled at the ``known`` times, interpolated linearly at ``times``."""
    return np.column_stack([np.interp(times, known, column) for column in rows.T])
