"""Joins strikes and slides into pushes. All that it measures comes from the box's poses."""

import math
from dataclasses import replace

from simreal_ros.config.rig import Rig
from simreal_ros.errors import InputError
from simreal_ros.measurement.path_fit import fit_veer
from simreal_ros.measurement.segmenter import Segmenter, Slide
from simreal_ros.measurement.track_fit import TrackFit, fit_track
from simreal_ros.records.push import LARGEST, SMALLEST, Outcome, Push, Strike
from simreal_ros.task.pushing.stroke import PUSH_SPEED

# Seconds. A box unseen for longer than this is lost, and what it did meanwhile is unknown.
MAX_GAP = 1.0
# Seconds after the end of its trajectory within which a strike must have moved the box.
PATIENCE = 1.0
_LONGEST_SLIDE = 60.0
_SLOWEST_UNANNOUNCED = 2.5 * PUSH_SPEED  # the end of a slow push looks like a slower slide
# A box's centre of mass may be this share of its size from its middle. A launch speed counts only
# if that would change the track's length by less than the second share. In full physics, the
# friction errs by up to three times that share.
_OFF_CENTRE, _MOST_SWUNG = 1 / 6, 0.005


class Meter:
    """Every announced strike yields exactly one push.

    With ``unannounced``, so does any motion that looks like a free slide. Leave it off beside a
    person who puts the box back by hand.
    """

    def __init__(self, rig: Rig, unannounced: bool) -> None:
        self._rig, self._unannounced = rig, unannounced
        self._segmenter = Segmenter(rig.tracking)
        self._strike: Strike | None = None
        self._struck_at = self._deadline = self._in_sight_since = 0
        self._last_trial = 0
        self._left_lane_at = -math.inf
        self._yaw = self._spin = 0.0  # the latest yaw, and the turn since the box was at rest
        self._spin_range = 0.0, 0.0  # the least and the most of that turn
        self.last_seen: int | None = None

    def announce(self, strike: Strike, stamp: int) -> list[Push]:
        """Takes note of a strike that begins at ``stamp`` or later."""
        pushes = self.lose_sight() if self._strike else []
        self._strike, self._struck_at = strike, stamp
        self._deadline = stamp + round((strike.duration + PATIENCE) * 1e9)
        if strike.is_slow:  # only ``Placement`` can measure that, and its strokes are no slides
            return pushes + self._give_up(Outcome.LOST)
        return pushes + (self._give_up(Outcome.DECLINED) if strike.declined else [])

    def see(self, stamp: int, x: float, y: float, yaw: float = 0.0) -> list[Push]:
        """Takes one pose of the box. Returns the pushes that it finishes."""
        for name, value in (("x", x), ("y", y), ("yaw", yaw)):
            if not abs(value) <= LARGEST:
                raise InputError(f"the box's {name} is {value}")
        if stamp == self.last_seen:
            return []
        pushes = []
        # Time jumps back when a bag loops or a simulator restarts.
        if self.last_seen is None or not 0 < stamp - self.last_seen <= MAX_GAP * 1e9:
            pushes += self._finish(self._segmenter.interrupt(), Outcome.LOST)
            self._in_sight_since = stamp
        self.last_seen = stamp
        # A tracker without a marker cannot tell a square box's sides apart.
        self._yaw, self._spin = yaw, self._spin + math.remainder(yaw - self._yaw, math.pi / 2)
        self._spin_range = min(*self._spin_range, self._spin), max(*self._spin_range, self._spin)

        pushes += self._finish(self._segmenter.add((stamp, x, y)), Outcome.STOPPED)
        since = self._segmenter.moving_since
        if since is None:
            self._spin, self._spin_range = 0.0, (0.0, 0.0)
            if stamp > self._deadline:
                watched = self._in_sight_since <= self._struck_at
                pushes += self._give_up(Outcome.NO_MOTION if watched else Outcome.LOST)
        elif stamp - since > _LONGEST_SLIDE * 1e9:
            pushes += self.lose_sight()
        elif self._off_lane(x, y) and (strike := self._strike_for(since)) and strike.speed:
            pushes += self._finish(self._segmenter.interrupt(), Outcome.LEFT_LANE)
            self._left_lane_at = stamp
        return pushes

    def lose_sight(self) -> list[Push]:
        """Ends whatever is under way, because no more positions come."""
        return self._finish(self._segmenter.interrupt(), Outcome.LOST) + self._give_up(Outcome.LOST)

    def overdue(self, now: int) -> bool:
        """Whether, by the clock, the box has been unseen for too long to go on waiting."""
        unseen = self.last_seen is None or now - self.last_seen > MAX_GAP * 1e9
        moving = self._segmenter.moving_since is not None
        return unseen and (moving or (self._strike is not None and now > self._deadline))

    @property
    def moving_since(self) -> int | None:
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

    def _give_up(self, outcome: Outcome) -> list[Push]:
        strike = self._strike
        return [self._close(strike, Push(strike.trial, outcome))] if strike else []

    def _finish(self, slide: Slide | None, outcome: Outcome) -> list[Push]:
        if slide is None:
            return []
        strike = self._strike_for(slide.detections[0][0])
        # The rest of a slide that has left the lane is no second push.
        goes_on = 0 <= slide.left_at - self._left_lane_at <= self._rig.tracking.settle * 1e9
        if strike is None and (goes_on or not self._unannounced):
            return []
        fit = fit_track(slide)
        if fit and not self._is_free(slide, fit):
            fit, outcome = None, Outcome.DISTURBED if outcome is Outcome.STOPPED else outcome
        if outcome is Outcome.STOPPED and fit and self._cut_short(slide, fit):
            outcome = Outcome.BLOCKED
        struck = bool(strike and strike.speed)
        if strike and strike.speed:
            if slide.end[0] < slide.start[0]:
                fit, outcome = None, Outcome.DISTURBED
            elif not self._saw_it_waiting(slide):
                fit, outcome = None, Outcome.LOST
            elif (
                outcome is Outcome.STOPPED and not fit and self._took_too_long(slide, strike.speed)
            ):
                outcome = Outcome.LOST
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
        if outcome in (Outcome.STOPPED, Outcome.LEFT_LANE):
            push = self._with_direction(push, slide, struck, free=bool(fit))
        if strike:
            return [self._close(strike, push)]
        if fit is None or outcome is not Outcome.STOPPED or fit.launch_speed < _SLOWEST_UNANNOUNCED:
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
            spin=self._spin or None if slide.at_rest else None,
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

        A tip may turn it one way and send it off spinning the other, so the net turn is no guide.
        """
        least, most = self._spin_range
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


def _can_project(outcome: Outcome, slide: Slide, fit: TrackFit) -> bool:
    """A glimpse of a slide says too little about its end. A whole lane's length says enough."""
    seen_enough = slide.distance > fit.projected / 2 or outcome is Outcome.LEFT_LANE
    return outcome is not Outcome.STOPPED and seen_enough
