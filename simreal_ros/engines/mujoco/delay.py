"""A delay of commands in MuJoCo's own ``delay`` attribute, where that means the same.

MuJoCo delays an actuator's control, and sends zeros for that long after each reset. So it holds no
delay for a position servo, which would lunge at zero, nor for a motor under a PD loop outside the
model, whose feedback would be delayed too. Nor can it delay by less than a time step.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import mujoco
import numpy as np

from simreal_ros.engines.model_files import ModelEdits
from simreal_ros.engines.mujoco.drivetrain import Drivetrain
from simreal_ros.engines.mujoco.mjcf import MjcfModel
from simreal_ros.engines.xml_edits import XmlNode


class NativeDelay(NamedTuple):
    """How a model's actuators hold one delay for all commands.

    Attributes:
        nodes: The actuators' elements. There are none if they cannot hold it.
        seconds: The delay that they have in the model as it came.
        step: The model's time step.
        lead: The seconds by which the integrator reads a control ahead of its step's start.
    """

    nodes: Sequence[XmlNode] = ()
    seconds: float = 0.0
    step: float = math.inf
    lead: float = 0.0

    @classmethod
    def of(cls, model: MjcfModel) -> "NativeDelay":
        """Actuators whose delays differ keep those, and a common one comes on top, outside."""
        m = model.compiled
        own, step = np.unique(m.actuator_delay), float(m.opt.timestep)
        servos = any(one.servo for one in Drivetrain(m).actuators)
        if model.outlined or len(own) != 1 or (servos and not own[0]):
            return cls()
        lead = step / 2 if m.opt.integrator == mujoco.mjtIntegrator.mjINT_RK4 else 0.0
        stated = max(float(own[0]) - lead, step) if own[0] else 0.0
        return cls(model.actuator_nodes, stated, step, lead)

    def holds(self, delay: float) -> bool:
        """Whether the actuators can delay commands by so many seconds."""
        return delay >= self.step

    def write(self, edits: ModelEdits, delay: float) -> None:
        """Give every actuator this delay if they can hold it, and otherwise none."""
        seconds = round(delay + self.lead, 5) if self.holds(delay) else 0
        history = {"nsample": str(math.ceil(seconds / self.step) + 2), "interp": "linear"}
        for node in self.nodes if seconds or self.seconds else ():
            edits.set(node, delay=f"{seconds:g}", **(history if seconds else {}))
