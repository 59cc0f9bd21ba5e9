"""What a calibration says of direction, in words."""

import math

from simreal_ros.calibration import steering
from simreal_ros.calibration.estimate import Estimate
from simreal_ros.config.rig import Rig
from simreal_ros.report.wording import degrees


def facts(estimate: Estimate, rig: Rig | None) -> list[tuple[str, str]]:
    """Each with its label. There are none where no direction was measured."""
    direction, speed = estimate.direction, estimate.effective_curve.speed
    found = []
    if unsteered := direction.unsteered(speed):
        found.append(("direction", f"{degrees(unsteered)} unsteered; left is positive"))
    elif stop := estimate.predict_sideways(speed):
        reach = f"{100 * stop.low:+.1f} to {100 * stop.high:+.1f} cm"
        found.append(("sideways", f"the next slide stops {reach} to the left of its launch's line"))
    if error := direction.heading_error(speed, estimate.friction.mean):
        part = "the tip's arc and an off-centre box add to a turned lane"
        found.append(("heading", f"{degrees(error)} from the launch to the lane; {part}"))
    if tilt := direction.tilt():
        found.append(("tilt", f"{degrees(tilt[1])} down to the left"))
    if ["friction", "tilt"] in estimate.inseparable:
        unknown = "not told apart from friction: a degree downhill takes 0.017 off it"
        found.append(("tilt along", unknown))
    elif tilt:
        found.append(("tilt along", f"{degrees(tilt[0])} down to the far end"))
    if direction.changes:
        pushes = ", ".join(str(index + 1) for index in direction.changes[-10:])
        found.append(("turned", f"a change in direction was noticed at push {pushes}"))
    if rig and (turn := advice(estimate, rig)):
        found.append(("advice", turn))
    return found


def advice(estimate: Estimate, rig: Rig) -> str:
    """How the operator should turn the lane; mostly empty."""
    if not (turn := steering.lane_turn(estimate, rig)):
        return ""
    side, at = "left" if turn > 0 else "right", rig.targets.max
    return (
        f"turn the lane {math.degrees(abs(turn)):.1f}° to the {side} about the box's mark, which "
        f"moves its middle {100 * at * math.tan(abs(turn)):.1f} cm at {at:g} m"
    )
