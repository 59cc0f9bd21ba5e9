"""Whether the box is where the arm expects it. If it is not, a hand may be there."""

import itertools
import math
import statistics
from collections import deque

from simreal_ros.common.errors import InputError
from simreal_ros.pushing.records.push import TrialRequest
from simreal_ros.pushing.rig import Rig
from simreal_ros.pushing.task import MAX_POSE_AGE, PlanarPose, resting_pose, symmetry

# Seconds for which the box must have lain still: for the operator's go, and to move without one.
STILL_ON_GO, STILL_UNASKED = 0.5, 2.0
TIPPED = 0.5  # rad between the box's top and the table

# The newest detection must have arrived within these seconds or frames: that is less than the
# arm's pause before a swing, so a hand that covers the marker is noticed in time.
_SOONEST_MISSED, _FRAMES_MISSED = 0.15, 3.5
_FRAMES_AVERAGED = 5
_FRAMES_TIPPED = 3
_OUT_OF_ORDER = 0.1  # s. A busy computer reads its two clocks a little apart


class BoxWatch:
    """Keeps the tracker's recent detections, and judges whether the box lies still in its place.

    Poses are in the lane's frame, and times are seconds on the guard's clock.
    """

    def __init__(self, rig: Rig) -> None:
        self._rig = rig
        self._detections: deque[tuple[float, PlanarPose]] = deque(maxlen=5000)
        self._arrived, self._frames_tipped = 0.0, 0
        self._request, self._corrects = TrialRequest(0), False
        self.sees_yaw = False  # whether the tracker has ever given one

    @property
    def pose(self) -> PlanarPose:
        """Where the box lies, while it is in sight."""
        return resting_pose(self._latest(), self._rig.box)

    @property
    def way_round(self) -> float:
        """The marker's yaw, were the box turned square to the lane by the least angle."""
        alike = symmetry(self._rig.box)
        faces = round(math.tau / alike)
        seen = [round(float(pose.yaw) / alike) % faces for pose in self._latest()]
        return alike * statistics.mode(seen)

    @property
    def tipped(self) -> bool:
        """Whether the box has leant over for three frames.

        Only a tracker of the whole orientation shows this. A marker goes out of sight instead.
        """
        return self._frames_tipped >= _FRAMES_TIPPED

    def expect(self, request: TrialRequest, corrects: bool = False) -> None:
        """Sets where the box belongs: on its mark, or for a later step where it stopped.

        Unless the arm ``corrects`` by slow pushes, that step also needs it near the lane's middle.
        """
        self._request, self._corrects = request, corrects

    def see(
        self, time: float, x: float, y: float, yaw: float = 0.0, age: float = 0.0, lean: float = 0.0
    ) -> None:
        """Takes a detection that was captured at ``time``, and has arrived ``age`` later."""
        if not math.isfinite(x + y + yaw):
            raise InputError(f"the box's pose is {x}, {y}, {yaw}")
        self._arrived = time + age
        if self._detections and -_OUT_OF_ORDER <= time - self._detections[-1][0] <= MAX_POSE_AGE:
            time = max(time, self._detections[-1][0])
        else:
            self._detections.clear()  # it may have been handled meanwhile
        self._detections.append((time, PlanarPose(x, y, yaw)))
        self.sees_yaw |= yaw != 0
        self._frames_tipped = self._frames_tipped + 1 if lean > TIPPED else 0

    def since(self, time: float) -> list[tuple[float, PlanarPose]]:
        """The detections that were captured after ``time``, in order."""
        newer = itertools.takewhile(lambda seen: seen[0] > time, reversed(self._detections))
        return list(newer)[::-1]

    def in_sight(self, now: float) -> bool:
        """Whether detections are fresh, and still arriving at their usual rate."""
        if not self._detections or abs(now - (latest := self._detections[-1][0])) > MAX_POSE_AGE:
            return False
        frames = min(len(self._detections) - 1, 10)
        period = (latest - self._detections[-1 - frames][0]) / max(frames, 1)
        return now - self._arrived <= max(_FRAMES_MISSED * period, _SOONEST_MISSED)

    def failed_precondition(self, now: float, still_for: float, anywhere: bool = False) -> str:
        """Why the arm must not set out; empty if the box has lain in place for ``still_for``."""
        if not self.in_sight(now):
            return "the box is not in sight"
        latest, pose = self._detections[-1]
        if not anywhere and (misplacement := self.misplacement(pose)):
            return misplacement
        for time, then in reversed(self._detections):
            if math.hypot(then.x - pose.x, then.y - pose.y) > self._rig.tracking.moved:
                break
            if latest - time >= still_for:
                return ""
        return "the box is moving"

    def has_left(self, place: PlanarPose, pose: PlanarPose) -> bool:
        """Whether the two poses are further apart than a tracker errs."""
        return math.hypot(pose.x - place.x, pose.y - place.y) > 2 * self._rig.tracking.moved

    def misplacement(self, pose: PlanarPose) -> str:
        """What is wrong with a box there, for the step that is to come. Empty if nothing is."""
        (x, y, _), placement = pose, self._rig.hardware.placement
        if self._request.step > 1 and self._corrects:
            if self.has_left(self._request.box, pose):
                return "the box was moved from where it had stopped"
        elif self._request.step > 1 and (stop := self._request.start):
            # The slide counts from wherever the box had been put, and a nudge allows for that.
            if abs(x - stop) > max(placement, self._rig.targets.tolerance):
                return f"the box was moved: it had stopped {100 * stop:.0f} cm from its mark"
            if abs(y) > self._rig.box.size[1] / 4 + placement:
                return f"the box lies {100 * abs(y):.0f} cm to the side"
        elif math.hypot(x, y) > placement:
            along = f"{100 * abs(x):.1f} cm {'back' if x > 0 else 'forward'}"
            across = f"{100 * abs(y):.1f} cm {'right' if y > 0 else 'left'}"
            return f"the box is off its mark: move it {along} and {across}"
        return ""

    def _latest(self) -> list[PlanarPose]:
        return [pose for _, pose in itertools.islice(reversed(self._detections), _FRAMES_AVERAGED)]
