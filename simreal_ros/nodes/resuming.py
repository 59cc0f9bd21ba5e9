"""How a node of a resumed run learns what went before."""

from simreal_ros.calibration.estimate import Estimate
from simreal_ros.nodes.base import GraphNode
from simreal_ros.records.progress import Progress


def progress(node: GraphNode) -> Progress:
    return Progress.load(node.parameter("progress", "", "The file of a resumed run's pushes"))


def starting_estimate(node: GraphNode) -> Estimate | None:
    """The saved calibration that the run began from, if any."""
    return Estimate.load(node.options.calibration) if node.options.calibration else None
