"""Measures pushes, by joining each announced strike with what the box's poses then show.

``Meter`` measures slides, and ``PlacementMeter`` slow pushes. Both go by the poses, and not by the
word of whoever pushed. The other classes order the messages that come on several topics. Stamps are
in nanoseconds, and poses in metres and radians in the lane's frame.
"""

import math
from collections import OrderedDict, deque
from dataclasses import replace
from typing import Any, Generic, TypeVar

from simreal_ros.common.errors import InputError
from simreal_ros.data.recording import LARGEST
from simreal_ros.pushing.measurement.segmenter import MAX_GAP, Segmenter, Slide
from simreal_ros.pushing.measurement.slide_fit import TrackFit, fit_track, fit_veer
from simreal_ros.pushing.records.push import SMALLEST, Execution, Push, PushOutcome, Strike
from simreal_ros.pushing.records.repeats import REMEMBERED
from simreal_ros.pushing.rig import Rig
from simreal_ros.pushing.task import PlanarPose, resting_pose
from simreal_ros.task.pushing.stroke import PUSH_SPEED

# Seconds after the end of its trajectory within which a strike must have moved the box.
PATIENCE = 1.0
_LONGEST_SLIDE = 60.0  # s
_SLOWEST_UNANNOUNCED = 2.5 * PUSH_SPEED  # the end of a slow push looks like a slower slide
# A box's centre of mass may be this fraction of its size from its middle. A launch speed counts
# only if that would change the track's length by less than the second one. In full physics, the
# friction errs by up to three times that fraction.
_OFF_CENTRE, _MOST_SWUNG = 1 / 6, 0.005
_FRAMES_AVERAGED = 5  # for where a slow push has left the box

_Record = TypeVar("_Record", Strike, Push)


class Meter:
    """Turns strikes and the box's poses into pushes: exactly one for each announced strike.

    With ``unannounced``, any motion that looks like a free slide yields a push too. Leave it off
    beside a person who puts the box back by hand. ``last_seen`` is the stamp of the latest pose.
    """

    def __init__(self, rig: Rig, unannounced: bool) -> None:
        self._rig, self._unannounced = rig, unannounced
        self._segmenter = Segmenter(rig.tracking)
        self._strike: Strike | None = None
        self._struck_at = self._deadline = self._in_sight_since = 0
        self._last_trial = 0
        self._left_lane_at = -math.inf
        self._yaw = self._rotation = 0.0  # the latest yaw, and the rotation since the last rest
        self._rotation_range = 0.0, 0.0  # the least and the most of that rotation
        self.last_seen: int | None = None

    def announce(self, strike: Strike, stamp: int) -> list[Push]:
        """Takes note of a strike that begins at ``stamp`` or later.

        Returns the pushes that this ends: an earlier one that was still open, and its own if it is
        declined or slow.
        """
        pushes = self.lose_sight() if self._strike else []
        self._strike, self._struck_at = strike, stamp
        self._deadline = stamp + round((strike.duration + PATIENCE) * 1e9)
        if strike.is_slow:  # its strokes are no slides: only a PlacementMeter can measure it
            return pushes + self._give_up(PushOutcome.LOST)
        return pushes + (self._give_up(PushOutcome.DECLINED) if strike.declined else [])

    def see(self, stamp: int, x: float, y: float, yaw: float = 0.0) -> list[Push]:
        """Takes one pose of the box. Returns the pushes that it finishes.

        Raises an InputError for a value that is not finite, or is absurdly large.
        """
        for name, value in (("x", x), ("y", y), ("yaw", yaw)):
            if not abs(value) <= LARGEST:
                raise InputError(f"the box's {name} is {value}")
        if stamp == self.last_seen:
            return []
        pushes = []
        # Time jumps back when a bag loops or a simulator restarts.
        if self.last_seen is None or not 0 < stamp - self.last_seen <= MAX_GAP * 1e9:
            pushes += self._finish(self._segmenter.interrupt(), PushOutcome.LOST)
            self._in_sight_since = stamp
        self.last_seen = stamp
        # A tracker without a marker cannot tell a square box's sides apart.
        self._yaw, self._rotation = (
            yaw,
            self._rotation + math.remainder(yaw - self._yaw, math.pi / 2),
        )
        self._rotation_range = (
            min(*self._rotation_range, self._rotation),
            max(*self._rotation_range, self._rotation),
        )

        pushes += self._finish(self._segmenter.add((stamp, x, y)), PushOutcome.STOPPED)
        since = self._segmenter.moving_since
        if since is None:
            self._rotation, self._rotation_range = 0.0, (0.0, 0.0)
            if stamp > self._deadline:
                watched = self._in_sight_since <= self._struck_at
                pushes += self._give_up(PushOutcome.NO_MOTION if watched else PushOutcome.LOST)
        elif stamp - since > _LONGEST_SLIDE * 1e9:
            pushes += self.lose_sight()
        elif self._off_lane(x, y) and (strike := self._strike_for(since)) and strike.speed:
            pushes += self._finish(self._segmenter.interrupt(), PushOutcome.LEFT_LANE)
            self._left_lane_at = stamp
        return pushes

    def lose_sight(self) -> list[Push]:
        """Ends whatever is under way as lost, because no more poses come. Returns those pushes."""
        return self._finish(self._segmenter.interrupt(), PushOutcome.LOST) + self._give_up(
            PushOutcome.LOST
        )

    def overdue(self, now: int) -> bool:
        """Whether, by the clock, the box has been unseen for too long to go on waiting."""
        unseen = self.last_seen is None or now - self.last_seen > MAX_GAP * 1e9
        moving = self._segmenter.moving_since is not None
        return unseen and (moving or (self._strike is not None and now > self._deadline))

    @property
    def moving_since(self) -> int | None:
        """The stamp at which the motion under way began. None while the box is at rest."""
        return self._segmenter.moving_since

    @property
    def strike_is_open(self) -> bool:
        """Whether a strike still awaits its push."""
        return self._strike is not None

    def _off_lane(self, x: float, y: float) -> bool:
        return x > self._rig.lane.length or abs(y) > self._rig.lane.width / 2

    def _strike_for(self, moving_since: int) -> Strike | None:
        """A motion that began before the strike is not its doing."""
        return self._strike if moving_since >= self._struck_at else None

    def _give_up(self, outcome: PushOutcome) -> list[Push]:
        strike = self._strike
        return [self._close(strike, Push(strike.trial, outcome))] if strike else []

    def _finish(self, slide: Slide | None, outcome: PushOutcome) -> list[Push]:
        """The push of a slide that is over, with its ``outcome`` corrected by its track."""
        if slide is None:
            return []
        strike = self._strike_for(slide.detections[0][0])
        # The rest of a slide that has left the lane is no second push.
        goes_on = 0 <= slide.left_at - self._left_lane_at <= self._rig.tracking.settle * 1e9
        if strike is None and (goes_on or not self._unannounced):
            return []
        fit = fit_track(slide)
        if fit and not self._is_free(slide, fit):
            fit, outcome = (
                None,
                PushOutcome.DISTURBED if outcome is PushOutcome.STOPPED else outcome,
            )
        if outcome is PushOutcome.STOPPED and fit and self._cut_short(slide, fit):
            outcome = PushOutcome.BLOCKED
        struck = bool(strike and strike.speed)
        if strike and strike.speed:
            if slide.end[0] < slide.start[0]:
                fit, outcome = None, PushOutcome.DISTURBED
            elif not self._saw_it_waiting(slide):
                fit, outcome = None, PushOutcome.LOST
            elif (
                outcome is PushOutcome.STOPPED
                and not fit
                and self._took_too_long(slide, strike.speed)
            ):
                outcome = PushOutcome.LOST
        # A slide that no arm made has no other speed, however rough this one is.
        launch = fit.launch_speed if fit and not (struck and self._is_rough(slide, fit)) else None
        push = Push(
            trial=strike.trial if strike else self._last_trial + 1,
            outcome=outcome,
            launch_speed=launch,
            distance=min(max(slide.distance, SMALLEST), LARGEST),
            sideways=slide.end[1] - slide.start[1],
            projected=fit.projected if fit and _can_project(outcome, slide, fit) else None,
        )
        if outcome in (PushOutcome.STOPPED, PushOutcome.LEFT_LANE):
            push = self._with_direction(push, slide, struck, free=bool(fit))
        if strike:
            return [self._close(strike, push)]
        if (
            fit is None
            or outcome is not PushOutcome.STOPPED
            or fit.launch_speed < _SLOWEST_UNANNOUNCED
        ):
            return []
        self._last_trial += 1
        return [push]

    def _with_direction(self, push: Push, slide: Slide, struck: bool, free: bool) -> Push:
        if not push.sideways:
            return push
        return replace(
            push,
            direction=math.atan2(push.sideways, slide.end[0] - slide.start[0]),
            veer=fit_veer(slide, struck) if free else None,
            spin=self._rotation or None if slide.at_rest else None,
        )

    def _is_free(self, slide: Slide, fit: TrackFit) -> bool:
        """Whether the fit describes the track, and gives numbers that a record can hold."""
        close = fit.residual < max(self._rig.tracking.moved, 0.01 * slide.distance)
        return (
            close
            and fit.slowing
            and all(SMALLEST < n < LARGEST for n in (fit.launch_speed, fit.projected))
        )

    def _is_rough(self, slide: Slide, fit: TrackFit) -> bool:
        """The middle of a box that spins goes further than its centre of mass, or less far.

        A tip may turn it one way and send it spinning the other, so the net rotation is no guide.
        """
        least, most = self._rotation_range
        swung = (most - least) * _OFF_CENTRE * max(self._rig.box.size[:2])
        return not fit.precise or swung > _MOST_SWUNG * slide.distance

    def _saw_it_waiting(self, slide: Slide) -> bool:
        """A box that was first seen on its way left faster, and slid farther, than it shows."""
        settled = slide.left_at - self._rig.tracking.settle * 1e9
        return self._in_sight_since <= max(self._struck_at, settled)

    def _took_too_long(self, slide: Slide, speed: float) -> bool:
        """Unseen for much longer than such a slide lasts, the box may have been put there."""
        near = self._rig.tracking.moved
        arrived = next(
            (seen for seen in slide.detections if math.dist(seen[1:], slide.end) <= near),
            slide.detections[-1],
        )
        return (arrived[0] - slide.left_at) * 1e-9 > 1.5 * (2 * slide.distance / speed) + 0.15

    def _cut_short(self, slide: Slide, fit: TrackFit) -> bool:
        return fit.projected - slide.distance > max(
            0.1 * slide.distance, 3 * self._rig.tracking.moved
        )

    def _close(self, strike: Strike, push: Push) -> Push:
        self._strike, self._last_trial = None, strike.trial
        return strike.conclude(push, self._rig.targets)


def _can_project(outcome: PushOutcome, slide: Slide, fit: TrackFit) -> bool:
    """A glimpse of a slide says too little about its end. A whole lane's length says enough."""
    seen_enough = slide.distance > fit.projected / 2 or outcome is PushOutcome.LEFT_LANE
    return outcome is not PushOutcome.STOPPED and seen_enough


class PlacementMeter:
    """Measures where a slow push has left the box.

    It joins the push's announcement, the driver's report that it is over, and the poses until then.
    They come on three topics, and so in any order.
    """

    def __init__(self, rig: Rig) -> None:
        self._rig = rig
        self._poses: deque[tuple[int, PlanarPose]] = deque(maxlen=500)
        self._strike: Strike | None = None
        self._execution: tuple[Execution, int] | None = None

    def announce(self, strike: Strike) -> None:
        """Takes the strike that announces a slow push."""
        self._strike = strike

    def executed(self, execution: Execution, stamp: int) -> None:
        """Takes the driver's report on a push, which ended at ``stamp``."""
        self._execution = execution, stamp

    def see(self, stamp: int, pose: PlanarPose) -> None:
        """Takes one pose of the box."""
        self._poses.append((stamp, pose))

    def forget(self) -> None:
        """Drops the strike and the report. Call it when another push has ended, whose they were."""
        self._strike = self._execution = None

    def pop(self, starved: bool = False) -> Push | None:
        """Returns the push once it is known. If ``starved`` of poses, it waits for no more."""
        if not (self._strike and self._execution):
            return None
        strike, (execution, ended) = self._strike, self._execution
        caught_up = self._poses and self._poses[-1][0] >= ended
        if execution.trial != strike.trial or not (execution.problem or caught_up or starved):
            return None
        self.forget()
        measured = (
            Push(strike.trial, PushOutcome.ABORTED)
            if execution.problem
            else self._at(strike, ended)
        )
        return strike.conclude(measured, self._rig.targets)

    def _at(self, strike: Strike, ended: int) -> Push:
        seen = [pose for stamp, pose in self._poses if 0 <= ended - stamp <= MAX_GAP * 1e9]
        if not seen:
            return Push(strike.trial, PushOutcome.LOST)
        box = resting_pose(seen[-_FRAMES_AVERAGED:], self._rig.box)
        along, across = float(box.x - strike.start), float(box.y - strike.aside)
        return Push(
            strike.trial,
            PushOutcome.PLACED,
            distance=max(math.hypot(along, across), SMALLEST),
            sideways=across,
            direction=math.atan2(across, along),
        )


class StrikeOrder:
    """Keeps strikes in step with the poses, which trail them when a bag plays fast or in a loop.

    A strike that came early would cut short the slide before it, which then counts in halves. So
    one that comes while another is open, or that has come before, waits for the poses of its own
    time. A run's strike is neither: its policy has waited for the last push.
    """

    def __init__(self, meter: Meter) -> None:
        self._meter = meter
        self._held: deque[tuple[Strike, int, bool]] = deque()
        self._heard: OrderedDict[int, None] = OrderedDict()

    def add(self, strike: Strike, stamp: int) -> None:
        """Queues a strike, until ``pop`` finds it due."""
        key = hash((strike, stamp))
        if not (again := key in self._heard):  # a replay whose poses never came must not block it
            self._held = deque(held for held in self._held if not held[2])
        self._held.append((strike, stamp, again))
        self._heard[key] = None
        if len(self._heard) > REMEMBERED:
            self._heard.popitem(last=False)

    def pop(self, pose: int | None = None, starved: bool = False) -> tuple[Strike, int] | None:
        """The next strike and its stamp, if it is due before the pose of that stamp.

        Once the meter is ``starved`` of poses, there are none to wait for.
        """
        if not self._held:
            return None
        strike, stamp, again = self._held[0]
        last, busy = self._meter.last_seen or 0, self._meter.strike_is_open
        reached = False
        if pose is not None and pose >= stamp:
            just_passed = pose - stamp <= MAX_GAP * 1e9 and not (again and busy)
            reached = just_passed or not stamp <= last <= pose
        if reached or starved or not (again or busy):
            self._held.popleft()
            return strike, stamp
        return None


class ExecutionJoin(Generic[_Record]):
    """Pairs a trial's strike or push with the driver's report on it, whichever comes first."""

    def __init__(self) -> None:
        self._record: _Record | None = None
        self._execution: Execution | None = None

    def add(self, report: _Record | Execution) -> tuple[_Record, Execution] | None:
        """Takes either half. Returns the pair once both are of the same trial."""
        if isinstance(report, Execution):
            self._execution = report
        else:
            self._record = report
        record, execution = self._record, self._execution
        if record is None or execution is None or record.trial != execution.trial:
            return None
        self._record = self._execution = None
        return record, execution


class Confirmation:
    """Holds each push back until the driver has reported that its strike was carried out.

    A box that a faltering arm has hit slides like any other, but not at the speed asked for. Unless
    the driver's report is ``awaited``, it counts only if it comes first, as it does in a bag.
    """

    def __init__(self, awaited: bool = True) -> None:
        self._join: ExecutionJoin[Push] = ExecutionJoin()
        self._awaited = awaited

    def begin(self) -> None:
        """Takes note of a new strike, to which a report that came too late must not be applied."""
        if not self._awaited:
            self._join = ExecutionJoin()

    def add(self, report: Push | Execution) -> list[Push]:
        """Takes either half. Returns the push once both are there: aborted, after a problem."""
        if isinstance(report, Push) and report.outcome is PushOutcome.DECLINED:
            return [report]
        if (joined := self._join.add(report)) is None:
            if self._awaited or isinstance(report, Execution):
                return []
            self.begin()
            return [report]
        push, execution = joined
        if execution.problem:
            unmeasured = dict.fromkeys(
                ("launch_speed", "distance", "projected", "direction", "veer", "spin")
            )
            ended = {"final": True, "success": False if push.target else None, "sideways": 0.0}
            void: dict[str, Any] = unmeasured | ended
            return [replace(push, outcome=PushOutcome.ABORTED, **void)]
        return [push]
