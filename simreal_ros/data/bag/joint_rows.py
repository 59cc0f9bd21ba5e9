"""Stores a topic's messages that name their joints, whose order and number may vary."""

import math
from collections.abc import Sequence
from typing import Any

from simreal_ros.data.clocks import Samples

JOINT_STATE = "sensor_msgs/msg/JointState"
CONTROLLER_STATE = "control_msgs/msg/JointTrajectoryControllerState"


class JointRows:
    """The messages of one topic, as a row each.

    Attributes:
        groups: The rows of each set of joints, whose names are in the order first seen. A row has
            the first field of all those joints, then the second, and so on. NaN means left empty.
    """

    def __init__(self, topic: str) -> None:
        self._topic = topic
        self.groups: dict[tuple[str, ...], Samples] = {}
        self._layouts: dict[tuple[str, ...], tuple[Samples, list[int]]] = {}

    def add(self, names: Sequence[str], stamp: int, arrival: int, *fields: Any) -> None:
        """Appends a message, with its two times in ns. Each field is in the order of ``names``."""
        if not (key := tuple(names)):
            return
        if key not in self._layouts:
            known = next((group for group in self.groups if set(group) == set(key)), key)
            samples = self.groups.setdefault(known, Samples(self._topic))
            self._layouts[key] = samples, [key.index(name) for name in known]
        samples, order = self._layouts[key]
        row = [field[i] if i < len(field) else math.nan for field in fields for i in order]
        samples.add(stamp, arrival, row)

    def by_joint(self) -> dict[str, list[Samples]]:
        """Each joint's fields, from each group that has it."""
        found: dict[str, list[Samples]] = {}
        for names, samples in self.groups.items():
            for index, name in enumerate(names):
                found.setdefault(name, []).append(samples[:, index :: len(names)])
        return found


def state_point(state: Any, *names: str) -> tuple[Any, Any, Any]:
    """The positions, velocities and efforts of a point in a trajectory controller's state.

    It is the first of ``names`` that is filled in: the fields were renamed during Humble.
    """
    points = (getattr(state, name) for name in names if hasattr(state, name))
    fields = ((point.positions, point.velocities, point.effort) for point in points)
    return next((point for point in fields if any(map(len, point))), ((), (), ()))
