"""The interface of a policy, and what all policies share: memory, steering and forecasts.

A new method subclasses ``Policy``, sets ``name`` and ``size``, and defines ``_train`` and
``_speed_for``. Listing it in ``catalog`` makes it available to every command.
"""

from collections import deque
from typing import ClassVar, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from simreal_ros.common.arrays import Floats, Numbers
from simreal_ros.common.errors import InputError
from simreal_ros.pushing.estimation import steering
from simreal_ros.pushing.estimation.calibrator import Calibrator
from simreal_ros.pushing.estimation.direction import Direction
from simreal_ros.pushing.estimation.estimate import Estimate
from simreal_ros.pushing.estimation.track_record import ForecastResult, TrackRecord
from simreal_ros.pushing.records.push import Push, PushOutcome
from simreal_ros.pushing.rig import Rig
from simreal_ros.pushing.task import Action, PlanarPose, Target

MEMORY = 1000  # pushes

_PUSHES_TO_FORECAST = 5  # fewer may agree by luck, and a miss then says nothing of the later model
_GOLDEN = (5**0.5 - 1) / 2  # the step of a low-discrepancy sequence
_AIMS = np.linspace(0, 1, 30)  # through a range of distances
_NUDGES = (1.0, 6.0)  # their usual lengths, in tolerances


class Declined(InputError):
    """The policy will not strike, and the message says why."""


class SlideSample(NamedTuple):
    """One real slide, in m/s and m.

    ``target`` is zero for a push that had none. ``start`` is zero but for a nudge.
    """

    speed: float
    distance: float
    target: float
    start: float


class Policy:
    """Chooses the strike for a target, learns from real pushes, and predicts its own success.

    A method's ``_train`` turns what it has seen into its ``weights``. Those, its ``samples``, the
    calibrator's ``estimate`` and its ``records`` are all there is to a policy, and all that is
    saved. Distances are in m along the lane, and speeds in m/s. They may be arrays, so that a study
    can ask for thousands at once.

    Attributes:
        name: The method's name, as ``--policy`` takes it.
        size: How many weights it has.
        practice: How many pushes of its own choice it needs before it can aim.
        pushes: The most strikes that it makes in one trial.
        learns: Whether its own trials change what it does.
        refits: Whether real pushes change its weights.
        corrects: Whether a slow push follows a strike that missed.
        samples: The latest real slides.
        records: The track records of its forecasts: for a trial's first push, and for its second.
    """

    name: str
    size: ClassVar[int] = 0
    practice: ClassVar[int] = 0
    pushes = 1
    learns = True
    refits = True
    corrects = False

    def __init__(self, rig: Rig) -> None:
        self.rig = rig
        self.samples: deque[SlideSample] = deque(maxlen=MEMORY)
        self._known: Estimate | Calibrator = Calibrator(rig)
        self._weights: Floats | None = None
        self.records = [TrackRecord(), TrackRecord()]
        self._trial: list[Push] = []  # the pushes of the one under way

    @property
    def estimate(self) -> Estimate:
        """The latest calibration that it was given; before any, the rig's belief."""
        return self._known if isinstance(self._known, Estimate) else self._known.estimate()

    @property
    def weights(self) -> Floats:
        """The trained parameters. They are trained when first needed after a change."""
        if self._weights is None:
            self._weights = np.asarray(self._train(), dtype=float).ravel()
        return self._weights

    @weights.setter
    def weights(self, saved: Floats) -> None:
        self._weights = saved

    def inform(self, known: Estimate | Calibrator) -> None:
        """Takes the latest estimate, or a calibrator to ask for it if it is needed."""
        self._known = known
        if self.learns and self.refits:
            self._weights = None

    def used(self) -> int:
        """How many real pushes it was trained on."""
        return len(self.samples)

    def prepare(self) -> None:
        """Trains now, so that no copy of this policy has to."""
        self._weights = self.weights

    def learn(self, push: Push) -> None:
        """Takes a real push. One that shows no whole slide is passed over."""
        speed, distance = push.known_speed, push.free_distance
        if speed and distance and push.step <= self.pushes:
            start = max(push.start, 0.0) if push.step > 1 else 0.0
            self.samples.append(SlideSample(speed, distance, push.target or 0.0, start))
            if self.refits:
                self._weights = None

    def inherit(self, estimate: Estimate) -> None:
        """Starts its track record from a calibration's, as it has not yet been tried with that."""
        self.records = [estimate.record, TrackRecord()]

    def score(self, push: Push) -> None:
        """Adds a finished trial's forecasts and result to ``records``. It never changes the aim."""
        made = self._trial = [*(one for one in self._trial if one.trial == push.trial), push]
        if not push.final:
            return
        self._trial = []
        if push.practice_target:  # a trial of two pushes stands or falls by its second
            target, made = Target(push.practice_target), [push] * push.step
        elif push.target:
            target = Target(push.target, push.target_y)
        else:
            return
        result = ForecastResult.of(push.outcome, push.stop, target, self.rig.targets)
        for index, one in enumerate(made[:2]):
            # Before there were track records, the chance was the model's own.
            forecast = one.chance if one.forecast is None else one.forecast
            if forecast is not None and one.outcome is not PushOutcome.DECLINED:
                self.records[index] = self.records[index].after(forecast, result)

    def act(self, target: Target, box: PlanarPose, step: int) -> Action:
        """The strike for a trial's push number ``step``, from 1, with the box lying at ``box``."""
        if step > 1:
            return self.steer(self.nudge_for(target.x, box.x), box, target)
        return self.steer(self.speed_for(np.hypot(target.x - box.x, target.y - box.y)), box, target)

    def steer(self, speed: Numbers, box: PlanarPose, target: Target) -> Action:
        """The strike at ``speed`` toward a target. One that does not learn aims by the rig."""
        known = self.estimate.direction if self.learns and self.rig.arm.steering else Direction()
        bearing = np.arctan2(target.y - box.y, target.x - box.x)
        return steering.steer(known, self.rig, speed, box, bearing)

    def stated(self, forecast: float, step: int) -> float:
        """The chance of success to state: the model's ``forecast``, corrected by ``records``."""
        return float(self.records[step > 1].correct(forecast))

    def forecast(self, action: Action, target: Target, box: PlanarPose, step: int) -> float:
        """The model's chance that this strike's trial ends on the target, along and across."""
        known = self.estimate.direction
        if step > 1:
            along = self._nudge_chance(target.x, box.x, action.speed)
        else:
            slant = np.clip(steering.expected_direction(known, action, box), -1, 1)
            along = self._chance((target.x - box.x) / np.cos(slant), action.speed)
        across = steering.chance_across(known, self.rig, action, box, target)
        return float(along * across) * self._as_modelled()

    def rehearses(self, step: int) -> bool:
        """Whether a practice push is scored as a trial: it is the last step, and no mere guess."""
        return step == self.pushes and (step > 1 or self._known.pushes >= _PUSHES_TO_FORECAST)

    def rehearse(
        self, action: Action, box: PlanarPose, step: int
    ) -> tuple[float, float] | tuple[None, None]:
        """The target at which it would aim this practice push, and its forecast; or two Nones."""
        if not (target := self._target_of(float(action.speed), box.x, step)):
            return None, None
        # No slow push follows practice, so a subclass that counts on one is passed over.
        forecast = Policy.forecast(self, action, Target(target), box, step)
        return round(target, 6), round(forecast, 6)

    def speed_for(self, target: ArrayLike) -> Floats:
        """The speed of the first push toward ``target``, within the rig's limits."""
        return self.rig.speeds.clip(self._speed_for(np.asarray(target, dtype=float)))

    def nudge_for(self, target: ArrayLike, position: ArrayLike) -> Floats:
        """The speed of a later push, for a box that has stopped short at ``position``."""
        return self.speed_for(np.subtract(target, position))

    def chance(self, target: ArrayLike, speed: ArrayLike) -> Floats:
        """The stated chance that a trial which begins at ``speed`` ends as far as ``target``."""
        return self.records[0].correct(self._chance(target, speed) * self._as_modelled())

    def reaches(self, target: Target) -> bool:
        """Whether it can bring the box there by other means than a strike."""
        return False

    def check(self, target: float) -> None:
        """Raises ``Declined`` for a target that it knows to be beyond it."""

    def check_usable(self, unattended: bool) -> None:
        """Raises if it cannot run. An ``unattended`` run practises, explores or freezes."""

    def practice_speed(self, rng: np.random.Generator, position: float) -> float:
        """The speed of a push that is made only to learn from, with the box at ``position``."""
        return float(self.speed_for(float(self.rig.targets.draw(rng))))

    def _chance(self, target: ArrayLike, speed: ArrayLike) -> Floats:
        """The calibrator's prediction, so that a wrong policy states a low chance."""
        tolerance = self.rig.targets.tolerance
        far, near = np.add(target, tolerance), np.subtract(target, tolerance)
        return self.estimate.chance_below(speed, far) - self.estimate.chance_below(speed, near)

    def _nudge_chance(self, target: float, position: float, speed: float) -> Floats:
        return self._chance(target - position, speed)

    def _target_of(self, speed: float, position: float, step: int) -> float:
        """The usual target for which it would choose ``speed``, or zero if there is none."""
        limits = self.rig.targets
        if step > 1:
            targets = position + limits.tolerance * np.interp(_AIMS, (0, 1), _NUDGES)
            speeds = self.nudge_for(targets, position)
        else:
            targets = limits.min * (limits.max / limits.min) ** _AIMS
            speeds = self.speed_for(targets)
        return float(np.interp(speed, np.maximum.accumulate(speeds), targets, left=0, right=0))

    def _spread(self, count: int, near: float, far: float) -> float:
        """A low-discrepancy sequence: however many are taken, they cover the range evenly."""
        return near + (far - near) * (count * _GOLDEN % 1)

    def _train(self) -> ArrayLike:
        """Returns ``size`` weights, from the rig, the samples and the estimate."""
        return []

    def _speed_for(self, target: Floats) -> Floats:
        """The speed for a first push toward ``target``, before the rig's limits are applied."""
        raise NotImplementedError

    def _as_modelled(self) -> float:
        """The fraction of pushes that go as the calibrator's model says. Its outliers do not."""
        estimate = self.estimate
        wrong = {*estimate.outliers, *estimate.direction.outliers}
        return max(1 - len(wrong) / (estimate.pushes + 2), 0.0)

    def _columns(self) -> Floats:
        """The samples' speeds, distances, targets and starts."""
        return np.array(self.samples, dtype=float).reshape(-1, len(SlideSample._fields)).T


class BlindPractice(Policy):
    """A policy that practises at random speeds, from 25% to 75% of the rig's top speed."""

    def practice_speed(self, rng: np.random.Generator, position: float) -> float:
        return float(self.rig.speeds.clip(self.rig.speeds.max * rng.uniform(0.25, 0.75)))
