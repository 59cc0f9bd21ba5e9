"""What a real actuator does that a model's attributes cannot hold.

That is a torque-speed limit, friction that grows with the load, backlash, and a small actuator
network for the torque that remains. ``identify`` fits this class, and rollouts and Gymnasium
environments run it. It knows no engine: one tells it the joints' state, and applies its answer.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from simreal_ros.common.arrays import Floats
from simreal_ros.common.documents import Document

PARTS = ("load_friction", "top_speed", "backlash")  # kinds of parameter
PERIOD = 0.005  # s between updates, or else the nearest whole number of time steps
_MEMORIES = np.array([0.0, 0.02, 0.1])  # s, the time constants of the network's input filters


@dataclass(frozen=True)
class ActuatorNetwork:
    """One hidden layer, from a joint's recent errors and velocities to a torque on that joint.

    Inputs are clipped to what the recording had, and the torque to ``bounds``. So it stays bounded
    whatever a policy does.

    Attributes:
        joints: Their names, in the order of the rows below.
        scales: Each joint's largest recorded effort from its position error (N m), and its
            largest speed (rad/s).
        hidden: The layer that all joints share: a row for each input, and a last one of biases.
        readout: Each joint's torque (N m) for each hidden unit.
        bounds: Each joint's largest torque (N m).
    """

    joints: tuple[str, ...]
    scales: Floats
    hidden: Floats
    readout: Floats
    bounds: Floats

    INPUTS = 2 * len(_MEMORIES)

    def document(self) -> Document:
        """Its entry in a result file."""
        return {key: np.asarray(value).tolist() for key, value in vars(self).items()}

    @classmethod
    def of(cls, document: Document) -> "ActuatorNetwork":
        """The inverse of ``document``. Raises ValueError if the arrays do not fit each other."""
        count, hidden = (
            len(document["joints"]),
            np.reshape(document["hidden"], (cls.INPUTS + 1, -1)),
        )
        shapes = {"scales": (count, 2), "readout": (count, hidden.shape[1]), "bounds": (count,)}
        arrays = {key: np.array(document[key], float).reshape(one) for key, one in shapes.items()}
        return cls(tuple(document["joints"]), hidden=hidden.astype(float), **arrays)


class Actuation(NamedTuple):
    """What each joint gets until the next update, in N m. A part that the model lacks gives None.

    ``torque`` adds to the actuator's, and ``friction`` to the joint's dry friction. The actuator's
    torque must lie from ``least`` to ``most``.
    """

    torque: Floats | None
    friction: Floats | None
    least: Floats | None
    most: Floats | None


class ActuatorModel:
    """The actuators of some revolute joints, with the state of their network.

    Args:
        values: ``JOINT.load_friction`` is the dry friction for each N m that the actuator makes.
            ``JOINT.top_speed`` (rad/s) is where the force limit, which falls in a straight line,
            leaves no torque to speed the joint up. ``JOINT.backlash`` (rad) is the width of the
            position error within which a servo makes no torque.
        network: Adds a torque, if there is one.

    Attributes:
        joints: Those that have any part. Arrays have one entry for each, in this order.
    """

    def __init__(self, values: Mapping[str, float], network: ActuatorNetwork | None) -> None:
        split = [name.rpartition(".") for name in values]
        named = [joint for joint, _, kind in split if kind in PARTS]
        self.joints = list(dict.fromkeys([*(network.joints if network else ()), *named]))
        self._load, self._top, self._backlash = (
            _column(values, self.joints, kind, absent)
            for kind, absent in zip(PARTS, (0.0, np.inf, 0.0), strict=True)
        )
        self._network = network
        self.reset(PERIOD)

    def reset(self, period: float) -> None:
        """Forget the past. ``update`` is then to be called every ``period`` seconds."""
        self._memory: Floats | None = None
        self._rates = -np.expm1(-period / _MEMORIES.clip(1e-9))

    def update(
        self, pull: Floats, drag: Floats, velocity: Floats, stiffness: Floats, limit: Floats
    ) -> Actuation:
        """What the joints get from now on.

        Args:
            pull: The torque that each plain actuator makes from its command and its position.
            drag: The torque that it makes from its velocity.
            velocity: The joint's, in rad/s.
            stiffness: The actuator's torque for a position error of 1 rad.
            limit: Its largest torque at rest.
        """
        torque = friction = least = most = None
        if self._backlash is not None:
            slack = stiffness * self._backlash / 2
            torque = np.minimum(np.maximum(-pull, -slack), slack)
        if self._network:
            learned = self._learned(self._network, pull, velocity)
            torque = learned if torque is None else torque + learned
        if self._top is not None:
            fraction = np.minimum(np.maximum(velocity / self._top, -1), 1)
            least, most = -limit * np.minimum(1 + fraction, 1), limit * np.minimum(1 - fraction, 1)
        if self._load is not None:
            friction = self._load * np.minimum(np.abs(pull + drag), limit)
        return Actuation(torque, friction, least, most)

    def _learned(self, network: ActuatorNetwork, pull: Floats, velocity: Floats) -> Floats:
        count = len(network.joints)
        now = np.array((pull[:count], velocity[:count])).T / network.scales
        now = np.minimum(np.maximum(now, -1), 1)[:, :, None]
        if self._memory is None:
            self._memory = now.repeat(len(_MEMORIES), axis=2)
        self._memory += self._rates * (now - self._memory)
        units = np.tanh(self._memory.reshape(count, -1) @ network.hidden[:-1] + network.hidden[-1])
        torque = np.zeros(len(pull))
        torque[:count] = np.minimum(
            np.maximum(np.einsum("jk,jk->j", units, network.readout), -network.bounds),
            network.bounds,
        )
        return torque


def _column(
    values: Mapping[str, float], joints: Sequence[str], kind: str, absent: float
) -> Floats | None:
    column = np.array([values.get(f"{joint}.{kind}", absent) for joint in joints])
    return column if (column != absent).any() else None
