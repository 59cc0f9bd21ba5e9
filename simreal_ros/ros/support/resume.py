"""How a node of a resumed run learns what went before."""

from simreal_ros.pushing.estimation.estimate import Estimate
from simreal_ros.pushing.records.progress import Progress
from simreal_ros.ros.support.node import GraphNode


def progress(node: GraphNode) -> Progress:
    return Progress.load(node.parameter("progress", "", "The file of a resumed run's pushes"))


def starting_estimate(node: GraphNode) -> Estimate | None:
    """The saved calibration that the run began from, if any."""
    return Estimate.load(node.options.calibration) if node.options.calibration else None
