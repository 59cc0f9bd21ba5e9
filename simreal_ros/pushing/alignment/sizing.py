"""Chooses the swing, the speeds and the targets that a rig file leaves out."""

import math

import numpy as np

from simreal_ros.common.documents import Document
from simreal_ros.common.errors import InputError
from simreal_ros.pushing import slide
from simreal_ros.pushing.alignment.aligned_rig import RigDraft, merged
from simreal_ros.pushing.planning.preflight import ADVISED_LOAD, Survey
from simreal_ros.pushing.planning.strike import Swing
from simreal_ros.pushing.rig import Rig
from simreal_ros.robot import urdf
from simreal_ros.robot.config import TOUCHING

_RISE = 0.3  # s in which a joint reaches its velocity limit: a URDF has no limit of acceleration
_WRIST = 3  # joints, which an arm of six or more keeps still
_STEERING = 0.2  # rad
_SPEED_SHARE = 0.9  # of what the velocity limits allow, and from one speed tried to the next
_FASTEST, _SLOWEST = 2.0, 0.5  # m/s, for the top speed
_ROUGHER = 2.0  # the farthest target is within reach on a floor so much rougher than believed
_NEAREST = 0.4  # of the farthest target
_LANE_SHARE = 0.8  # of a stated lane that the targets may take up
_CLEARANCE_KEPT = 0.5  # of that in the jogged pose, whose height is only as good as the eye


def complete(draft: RigDraft, found: Document) -> Document:
    """``found``, with the fastest strike that passes the checks. Stated keys are never changed."""
    swing = draft.stated["arm"].get("swing") or _swing(draft.rig(found))
    found = merged(found, {"arm": {"swing": swing}})
    if (stated := draft.stated["speeds"].get("max")) is None:
        return _fastest(draft, found, _speeds(draft.rig(found)))
    try:
        return _fastest(draft, found, [stated])
    except InputError as error:
        try:
            slower = [speed for speed in _speeds(draft.rig(found)) if speed < stated]
            top = _fastest(draft, found, slower or [stated])["speeds"]["max"]
        except InputError:
            raise error from None
        raise InputError(f"{error}. This pose passes with --set speeds.max={top:g}") from error


def _fastest(draft: RigDraft, found: Document, speeds: list[float]) -> Document:
    """With the first of ``speeds`` that keeps enough of the clearance, or else the safest."""
    rig, stated = draft.rig(found), draft.stated
    free = not stated["arm"].keys() & {"swing", "steering"} and len(rig.arm.swing) > 2
    problems: list[InputError] = []
    passable: list[Document] = []
    for steering in ({"steering": _STEERING}, {}) if free else ({},):
        for speed in speeds:
            tried = merged(found, {"arm": steering} | _task(rig, stated, speed))
            try:
                tried, survey = _within_efforts(draft, tried)
                survey.check()
                _check_over_the_base(survey)
            except InputError as error:
                problems.append(error)
                continue
            if survey.lowest.height >= _CLEARANCE_KEPT * survey.clearance_at_contact:
                return tried
            passable.append(tried)
    if passable:
        return passable[-1]
    raise problems[-1]


def table_height(rig: Rig) -> float:
    """Above the arm's base."""
    return rig.lane.origin[2] - urdf.base_height(urdf.parse(rig.urdf), rig.arm.tip)


def _check_over_the_base(survey: Survey) -> None:
    """A pose that was jogged too low hides the true table, on which the arm may well stand.

    A pose that is itself lower than the base shows that the arm stands on a pedestal.
    """
    base, lowest = -table_height(survey.rig), survey.lowest
    dips = lowest.height < survey.clearance_at_contact - TOUCHING
    if dips and lowest.height - TOUCHING < base <= survey.clearance_at_contact + TOUCHING:
        raise InputError(
            f"{lowest.strike} takes the link '{lowest.link}' down to the height of the arm's base, "
            "where the table may be. Jog the arm to a pose that holds it higher, or choose a "
            "--slide that keeps the tool level"
        )


def _swing(rig: Rig) -> dict[str, float]:
    joints = rig.chain.leading
    swinging = joints[:-_WRIST] if len(joints) >= 2 * _WRIST else joints
    return {joint.name: _figures(min(joint.max_velocity / _RISE, 10_000), 3) for joint in swinging}


def _speeds(rig: Rig) -> list[float]:
    allowed = 1 / np.max(np.abs(Swing.straight(rig).direction) / rig.chain.max_velocity)
    allowed = min(allowed, rig.max_tool_speed)
    if (top := min(_SPEED_SHARE * allowed, _FASTEST)) < _SLOWEST:
        raise InputError(
            f"in this pose, the velocity limits let the tip reach only {allowed:.2f} m/s, "
            "which hardly slides a box. Put the box further from the base, or try another --slide"
        )
    steps = np.arange(1 + math.floor(math.log(_SLOWEST / top, _SPEED_SHARE)))
    return [math.floor(100 * speed) / 100 for speed in top * _SPEED_SHARE**steps]


def _task(rig: Rig, stated: Document, top: float) -> Document:
    room = _LANE_SHARE * (stated["lane"].get("length", math.inf) - rig.targets.tolerance)
    reached = _figures(min(float(slide.distance(top, _ROUGHER * rig.belief.friction)), room), 2)
    farthest = stated["targets"].get("max", max(reached, stated["targets"].get("min", 0)))
    chosen: Document = {
        "lane": {"length": _figures(2 * farthest + 0.2, 2)},
        "targets": {"min": _figures(_NEAREST * farthest, 2), "max": farthest},
    }
    speeds = {"min": _figures(min(0.3, top / 4), 2)} | stated["speeds"] | {"max": top}
    return {name: keys | stated[name] for name, keys in chosen.items()} | {"speeds": speeds}


def _within_efforts(draft: RigDraft, tried: Document) -> tuple[Document, Survey]:
    survey = Survey(draft.rig(tried))
    strained = survey.heaviest.load > ADVISED_LOAD and "swing" not in draft.stated["arm"]
    if strained and (gentler := survey.gentler_swing()):
        tried = merged(tried, {"arm": {"swing": gentler}})
        survey = Survey(draft.rig(tried))
    return tried, survey


def _figures(value: float, count: int) -> float:
    return float(f"{value:.{count}g}")
