"""What every policy offers to the graph and to a study."""

from collections import deque
from typing import ClassVar, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from simreal_ros.arrays import Floats, Numbers
from simreal_ros.calibration import steering
from simreal_ros.calibration.calibrator import Calibrator
from simreal_ros.calibration.direction import Direction
from simreal_ros.calibration.estimate import Estimate
from simreal_ros.config.rig import Rig
from simreal_ros.errors import InputError
from simreal_ros.records.push import Push
from simreal_ros.task.action import Action
from simreal_ros.task.pose import PlanarPose
from simreal_ros.task.target import Target

MEMORY = 1000  # pushes


class Declined(InputError):
    """The policy will not strike, and the message says why."""


class Sample(NamedTuple):
    """One real slide. ``target`` is zero for a push that had none."""

    speed: float
    distance: float
    target: float
    start: float


class Policy:
    """A method's ``_train`` turns what it has seen into ``size`` numbers: the ``weights``.

    Those, its samples and the calibrator's estimate are all there is to a policy, and all that is
    saved. Speeds, targets and chances are arrays, so that a study can ask for thousands at once.
    """

    name: str
    size: ClassVar[int] = 0
    practice: ClassVar[int] = 0  # pushes of its own choice that it needs before it can aim
    pushes = 1  # the most that it makes in one trial
    learns = True  # whether its own trials change what it does
    refits = True  # whether real pushes change its weights
    corrects = False  # whether a slow push follows a strike that missed

    def __init__(self, rig: Rig) -> None:
        self.rig = rig
        self.samples: deque[Sample] = deque(maxlen=MEMORY)
        self._known: Estimate | Calibrator = Calibrator(rig)
        self._weights: Floats | None = None

    @property
    def estimate(self) -> Estimate:
        return self._known if isinstance(self._known, Estimate) else self._known.estimate()

    @property
    def weights(self) -> Floats:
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
            self.samples.append(Sample(speed, distance, push.target or 0.0, start))
            if self.refits:
                self._weights = None

    def act(self, target: Target, box: PlanarPose, step: int) -> Action:
        """The strike for a trial's push number ``step``."""
        if step > 1:
            return self.steer(self.nudge_for(target.x, box.x), box, target)
        return self.steer(self.speed_for(np.hypot(target.x - box.x, target.y - box.y)), box, target)

    def steer(self, speed: Numbers, box: PlanarPose, target: Target) -> Action:
        """The strike at ``speed`` toward a target. One that does not learn aims by the rig."""
        known = self.estimate.direction if self.learns and self.rig.arm.steering else Direction()
        bearing = np.arctan2(target.y - box.y, target.x - box.x)
        return steering.steer(known, self.rig, speed, box, bearing)

    def chance_of(self, action: Action, target: Target, box: PlanarPose, step: int) -> float:
        """The chance that this strike's trial ends on the target, along the lane and across it."""
        known = self.estimate.direction
        if step > 1:
            along = self.nudge_chance(target.x, box.x, action.speed)
        else:
            slant = np.clip(steering.expected(known, action, box), -1, 1)
            along = float(self.chance((target.x - box.x) / np.cos(slant), action.speed))
        return along * float(steering.chance_across(known, self.rig, action, box, target))

    def speed_for(self, target: ArrayLike) -> Floats:
        """The speed of the first push toward ``target``, within the rig's limits."""
        return self.rig.speeds.clip(self._speed_for(np.asarray(target, dtype=float)))

    def nudge_for(self, target: ArrayLike, position: ArrayLike) -> Floats:
        """The speed of a later push, for a box that has stopped short at ``position``."""
        return self.speed_for(np.subtract(target, position))

    def chance(self, target: ArrayLike, speed: ArrayLike) -> Floats:
        """The chance that a trial which begins at ``speed`` ends as far along as ``target``.

        The pushes that the calibrator could not explain count against it.
        """
        return self._chance(target, speed) * self._as_modelled()

    def _chance(self, target: ArrayLike, speed: ArrayLike) -> Floats:
        """The calibrator's prediction, so that a wrong policy states a low chance."""
        tolerance = self.rig.targets.tolerance
        far, near = np.add(target, tolerance), np.subtract(target, tolerance)
        return self.estimate.chance_below(speed, far) - self.estimate.chance_below(speed, near)

    def nudge_chance(self, target: float, position: float, speed: float) -> float:
        return float(self.chance(target - position, speed))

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

    def _train(self) -> ArrayLike:
        return []

    def _speed_for(self, target: Floats) -> Floats:
        raise NotImplementedError

    def _as_modelled(self) -> float:
        """The share of pushes that go as the calibrator's model says. Its outliers do not."""
        estimate = self.estimate
        wrong = {*estimate.outliers, *estimate.direction.outliers}
        return max(1 - len(wrong) / (estimate.pushes + 2), 0.0)

    def _columns(self) -> Floats:
        """The samples' speeds, distances, targets and starts."""
        return np.array(self.samples, dtype=float).reshape(-1, len(Sample._fields)).T


class BlindPractice(Policy):
    """Practises without a model: from a quarter to three quarters of the rig's top speed."""

    def practice_speed(self, rng: np.random.Generator, position: float) -> float:
        return float(self.rig.speeds.clip(self.rig.speeds.max * rng.uniform(0.25, 0.75)))
