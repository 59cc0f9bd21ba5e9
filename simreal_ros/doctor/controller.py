"""Is the trajectory controller active, at full speed, and the one for this rig's joints?"""

import json
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from simreal_ros.bringup import one_off
from simreal_ros.doctor.result import Check
from simreal_ros.errors import InputError
from simreal_ros.hardware.controller_arm import ControllerArm

_ENOUGH = 45  # joint states a second: a brake is planned from three, within 0.1 s


class Seen(NamedTuple):
    """What a node saw of the ROS graph, besides what it told the arm."""

    limitation: str
    uncompared: str  # why the rig was not compared with robot_description
    arrivals: Sequence[float]  # of the arm's joint states, in seconds
    clock: bool  # whether anything publishes /clock


def check(rig: str, overrides: Sequence[str], namespace: str) -> Iterator[Check]:
    parameters = {"rig": rig, "set": [*overrides] or [""]}
    try:
        printed = one_off.run("controller_snapshot", namespace, parameters)
    except InputError as error:
        yield Check("controller", "fail", "it could not be looked for", str(error))
        return
    yield from (Check(**one) for one in json.loads(printed.splitlines()[-1]))


def judge(arm: ControllerArm, seen: Seen) -> Iterator[Check]:
    """``arm`` has been listening. It is put to the driver's own tests, none of which moves it."""
    try:
        arm.engage()
    except InputError as error:
        yield Check("controller", "fail", "the driver would refuse it", str(error))
        return
    if seen.limitation:
        yield Check("controller", "note", "it listens, and drives the joints", seen.limitation)
    else:
        yield Check("controller", "ok", f"{arm.status.name} is active, and drives the joints")
    if seen.uncompared:
        yield Check("description", "note", "the rig is taken on trust", seen.uncompared)
    else:
        yield Check("description", "ok", "the rig has the kinematics of robot_description")
    if hindrance := arm.hindrance:
        yield Check("speed", "fail", "a strike would be too slow", hindrance)
    else:
        yield Check("speed", "ok", "no speed scaling is reported")
    yield _joint_states(seen.arrivals)
    if seen.clock:
        fix = "if the controller runs in that simulator, start the run with 'use_sim_time'"
        yield Check("clock", "note", "something publishes /clock", fix)


def _joint_states(arrivals: Sequence[float]) -> Check:
    rate = (len(arrivals) - 1) / (arrivals[-1] - arrivals[0]) if len(arrivals) > 1 else 0.0
    detail = f"{rate:.0f} a second"
    if rate >= _ENOUGH:
        return Check("joint states", "ok", detail)
    fix = (
        "so few may come from a relay, which goes on after its source has died. Remap "
        "joint_states to the joint_state_broadcaster's own topic"
    )
    return Check("joint states", "note", detail, fix)
