"""Looks for the gap in direction: the simulator's box goes straight, and a real one does not."""

import math
from collections.abc import Sequence

import numpy as np

from simreal_ros.calibration import steering
from simreal_ros.calibration.calibrator import Calibrator
from simreal_ros.calibration.estimate import Estimate
from simreal_ros.config.rig import Rig
from simreal_ros.evaluation.diagnosis.gap import Ambiguity, Finding, Findings
from simreal_ros.records.push import Push
from simreal_ros.task.action import Action
from simreal_ros.task.pose import PlanarPose
from simreal_ros.task.target import Target

_LEAST_LOSS = 0.01
_CAUSES = "A turned lane, a tilt and a box that is struck off centre all do that."


def find(rig: Rig, pushes: Sequence[Push], found: Findings) -> None:
    calibrator = Calibrator(rig)
    for push in pushes:
        calibrator.add(push)
    estimate = calibrator.estimate()
    direction, targets = estimate.direction, rig.targets.evenly(12)
    speeds = np.asarray(estimate.speed_for(targets))
    if not (direction.aim and (mean := direction.unsteered(float(np.median(speeds))))):
        return
    placing = direction.placement_variance()
    straight = steering.chance_across(
        direction, rig, Action(speeds), PlanarPose(0.0), Target(targets), placing
    )
    if (lost := 1 - float(straight.mean())) < _LEAST_LOSS:
        return
    still_lost = 1 - float(steering.chance_in_line(direction, rig, speeds, targets).mean())
    spread = math.sqrt(direction.aim.noise(rig.targets.middle) + placing)
    evidence = (
        f"An unsteered slide runs {_sided(mean.mean)} of the lane, "
        f"and scatters by {math.degrees(spread):.1f}°."
    )
    if (tilt := direction.tilt()) and tilt[1].low * tilt[1].high > 0:
        evidence += f" The table slopes down {_sided(tilt[1].mean)}."
    cure = _cure(rig, estimate, placing > spread**2 / 2)
    found.found.append(Finding("direction", mean.mean, evidence, cure, aside=(lost, still_lost)))
    if not direction.veer:
        measure = f"{_CAUSES} Film the slides: only a tilt bends their paths."
        found.ambiguities.append(Ambiguity(("heading", "tilt"), measure))


def _sided(angle: float) -> str:
    return f"{math.degrees(abs(angle)):.1f}° to the {'left' if angle > 0 else 'right'}"


def _cure(rig: Rig, estimate: Estimate, placed_badly: bool) -> str:
    cures = []
    if turn := steering.lane_turn(estimate, rig):
        cures.append(f"Turn the lane {_sided(turn)} about the box's mark.")
    elif rig.arm.steering:
        cures.append("Calibrate: a policy that learns steers against it.")
    if placed_badly:
        cures.append("Most of the scatter comes from placing the box: put it against a stop.")
    return " ".join(cures) or "Give the targets more `targets.width`, or bring them nearer."
