"""The base class of the box task's nodes."""

from simreal_ros.pushing.estimation.estimate import Estimate
from simreal_ros.pushing.options import RunOptions
from simreal_ros.pushing.records.progress import Progress
from simreal_ros.pushing.rig import Rig
from simreal_ros.ros.support.node import GraphNode


class BoxNode(GraphNode):
    """A node of a run that strikes a box.

    Attributes:
        options: The values of those run options that are this node's parameters.
        rig: The rig, with the overrides that this node may know.
    """

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.options = self.declare_options(RunOptions)
        self.rig = Rig.load(self.options.rig, self.options.overrides)
        self.hardware_id = self.rig.name

    def declare_progress(self) -> Progress:
        """Declares the parameter ``progress``, and returns the earlier pushes of a resumed run."""
        return Progress.load(self.parameter("progress", "", "The file of a resumed run's pushes"))

    def starting_estimate(self) -> Estimate | None:
        """The saved calibration that the run began from, if any."""
        return Estimate.load(self.options.calibration) if self.options.calibration else None
