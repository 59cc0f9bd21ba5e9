"""Gives the report of a resumed run the trials that went before, so that it is of the whole run."""

from simreal_ros.calibration.calibrator import Calibrator
from simreal_ros.nodes import resuming
from simreal_ros.nodes.base import GraphNode
from simreal_ros.report.run_report import RunReport

_MOST_FITS = 150  # for the plot, which must not hold up the start of a long run


def catch_up(report: RunReport, node: GraphNode) -> None:
    if not (pushes := resuming.progress(node).pushes):
        return
    calibrator = Calibrator(node.rig, resuming.starting_estimate(node))
    stride = 1 + len(pushes) // _MOST_FITS
    for index, push in enumerate(pushes):
        calibrator.add(push)
        report.add_push(push)
        if index % stride == 0:
            estimate = calibrator.estimate()
        if push.final:
            report.add_estimate(estimate)
