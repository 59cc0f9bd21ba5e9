"""Supervises one slow push to a goal, on an arm or in a simulator.

``task.pushing`` plans the strokes. This trusts none of them: it checks each one whole before it
begins, and watches that the box does nothing but what the arm does to it.
"""

import math
from typing import NamedTuple

import numpy as np

from simreal_ros.common.arrays import Floats
from simreal_ros.common.errors import InputError
from simreal_ros.drivers import motions
from simreal_ros.drivers.clearance import Clearance
from simreal_ros.drivers.mover import MotionWatch
from simreal_ros.pushing.rig import Rig
from simreal_ros.pushing.task import PlanarPose, symmetry
from simreal_ros.pushing.trials.box_watch import STILL_UNASKED, BoxWatch
from simreal_ros.task.pushing.bias import BiasFilter
from simreal_ros.task.pushing.goal import Goal
from simreal_ros.task.pushing.mechanics import BoxPose
from simreal_ros.task.pushing.motion import StrokePlanner, in_view
from simreal_ros.task.pushing.pushing import Pushing
from simreal_ros.task.pushing.stroke import TIP_SPEED, Ending, Outcome, Stroke
from simreal_ros.task.pushing.workspace import Workspace

# Seconds that the box may be out of sight, not counting those behind the moving arm.
BLIND, _BLIND_IN_MOTION = 2.0, 0.2
_SHADOW = 0.01  # m by which the arm may hide more than its shapes do
_STRAY_POSES = 3  # in a row, for one may be the tracker's mistake
_TURNED = math.radians(15)  # by something else, between two strokes
_FAR = 0.02  # m of a stroke, after which the box's pose cannot be exactly what it was


class SlowPushResult(NamedTuple):
    """How a slow push ended, after so many ``pushes`` and a ``duration`` in seconds.

    ``problem`` is empty if the box is at the goal. If ``disturbed``, a hand may be near.
    """

    problem: str
    disturbed: bool
    pushes: int
    duration: float


def goal_on_the_lane(rig: Rig, goal: Goal) -> Goal:
    """A policy's goal, with half the tolerance of a hit. Raises unless it is on the lane."""
    lane, behind = rig.lane, rig.box.size[0] / 2
    if not (-behind <= goal.x <= lane.length and abs(goal.y) <= lane.width / 2):
        raise InputError(f"the goal ({goal.x:.3f}, {goal.y:.3f}) is not on the lane")
    if not math.isfinite(goal.yaw or 0.0):
        raise InputError(f"the goal's yaw is {goal.yaw}")
    room = min(rig.targets.tolerance, rig.targets.half_width) / 2
    return goal._replace(tolerance=max(goal.tolerance, room))


def alignment_warning(rig: Rig) -> str:
    """Why slow pushes may fail on a rig that was never aligned. Empty once it has been."""
    if rig.hardware.zeros or rig.hardware.aligned_on:
        return ""
    return (
        f"the rig '{rig.name}' is not aligned, and slow pushing fails if the joints' zeros or the "
        "lane are a little off: run `simreal align`, and use the rig that it writes"
    )


def way_home(rig: Rig, clearance: Clearance, positions: Floats, box: PlanarPose) -> MotionWatch:
    """A checked stroke home that does not touch the ``box``. Raises InputError if there is none."""
    lying = BoxPose(complex(box.x, box.y), float(box.yaw))
    stroke = StrokePlanner(Workspace.of(rig), BiasFilter(rig), positions, lying).home()
    if stroke is None:
        raise InputError("the box is in the arm's way")
    return _checked(rig, clearance, stroke, positions)


def _checked(rig: Rig, clearance: Clearance, stroke: Stroke, positions: Floats) -> MotionWatch:
    motion = stroke.trajectory.executed_by(rig.chain, positions)
    motions.check_slow(rig, motion, TIP_SPEED)
    clearance.check_low_motion(motion, "stroke")
    return MotionWatch(rig, clearance, motion, low=True)


class SlowPush:
    """One slow push to a ``goal``. It takes its poses from ``box``, and runs on that clock."""

    def __init__(
        self, rig: Rig, goal: Goal, box: BoxWatch, clearance: Clearance, now: float
    ) -> None:
        self._rig, self._box, self._clearance = rig, box, clearance
        self._pushing, self._needs_yaw = Pushing(rig, goal), goal.yaw is not None
        self._began = self._now = self._read_until = self._wary_until = now
        self._stroke: Stroke | None = None  # the latest
        self._stroke_began, self._stroke_ended = now, now
        self._before: PlanarPose | None = None  # the last pose before that stroke
        self._lying: PlanarPose | None = None  # and where the box has lain since its end
        self._latest: PlanarPose | None = None
        self._strays, self._blind = 0, 0.0

    def cycle(
        self, now: float, positions: Floats, moving: bool
    ) -> MotionWatch | SlowPushResult | None:
        """Returns a stroke to start, or the result, on which a ``moving`` arm must halt."""
        if self._box.in_sight(now):
            self._blind = 0.0
        elif not (moving and self._may_hide_the_box(now, positions)):
            self._blind += now - self._now
            if not moving:  # it may have been a hand, which needs time to go away
                self._wary_until = now + STILL_UNASKED
        self._now = now
        if moving:
            self._stroke_ended, self._lying = now, None
        if disturbance := self._look(_BLIND_IN_MOTION if moving else BLIND):
            return self.result(disturbance, disturbed=True)
        if moving or now < self._wary_until:
            return None
        if fault := self._tracker_fault():
            return self.result(fault, disturbed=True)
        planned = self._pushing.step(now, positions)
        if isinstance(planned, Outcome):
            return self.result(planned.reason, disturbed=planned.ending is Ending.UNSEEN)
        try:
            return self._begin(planned, now, positions) if planned else None
        except InputError as error:
            return self.refused(error)

    def result(self, problem: str, disturbed: bool = False) -> SlowPushResult:
        """The result, if the push ends now for this reason."""
        return SlowPushResult(problem, disturbed, self._pushing.pushes, self._now - self._began)

    def refused(self, error: InputError) -> SlowPushResult:
        """The result, if it ends because a stroke failed a check."""
        return self.result(f"a stroke was refused: {error}")

    def _begin(self, stroke: Stroke, now: float, positions: Floats) -> MotionWatch:
        watch = _checked(self._rig, self._clearance, stroke, positions)
        self._stroke, self._stroke_began, self._before = stroke, now, self._latest
        return watch

    def _look(self, most_blind: float) -> str:
        """Takes the new poses. Returns what is wrong with the box, if anything."""
        for time, pose in self._box.since(self._read_until):
            self._read_until, self._latest = time, pose
            self._pushing.see(time, pose)
            self._strays = 0 if self._explains(time, pose) else self._strays + 1
        if self._box.tipped:
            return "the box has tipped"
        if self._strays >= _STRAY_POSES:
            return "the box was moved by something other than the arm"
        if self._blind > most_blind:
            return (
                "the box is out of sight: it is hidden, lifted or tipped, or the camera is frozen"
            )
        return ""

    def _explains(self, time: float, pose: PlanarPose) -> bool:
        if self._stroke and not self._stroke.explains(pose, time - self._stroke_began):
            return False
        if time <= self._stroke_ended:
            return True
        lying = self._lying = self._lying or self._box.pose
        turned = math.remainder(pose.yaw - lying.yaw, symmetry(self._rig.box))
        return not self._box.has_left(lying, pose) and abs(turned) <= _TURNED

    def _may_hide_the_box(self, now: float, positions: Floats) -> bool:
        """Once the stroke has touched it, the box is taken to be on its path, beside the tip."""
        stroke, workspace = self._stroke, Workspace.of(self._rig)
        if stroke is None or self._latest is None:
            return False
        touched = stroke.touches_at is not None and now - self._stroke_began > stroke.touches_at
        places = (stroke.path if touched else stroke.path[:1]) @ [1, 1j]
        tip = complex(*self._rig.chain.position(positions)[:2])
        box = BoxPose(places[np.abs(places - tip).argmin()], float(self._latest.yaw))
        return not in_view(workspace, positions[None], box, _SHADOW)[0]

    def _tracker_fault(self) -> str:
        """It may go on sending its last pose with new stamps, or leave the orientation unset."""
        stroke, before, after = self._stroke, self._before, self._latest
        if not (stroke and before and after and self._lying) or stroke.touches_at is None:
            return ""
        if np.ptp(stroke.path, axis=0).max() <= _FAR:
            return ""
        if after == before:
            return "a push has not changed the box's pose at all, as if its tracker were frozen"
        if self._needs_yaw and not self._box.sees_yaw:
            return "the tracker gives no yaw, so the arm cannot tell which way the box faces"
        return ""
