"""The calibrator's result: the posterior, its predictive distribution, and its file.

A slide at the commanded speed ``v`` is ``v² / (2 g μ)`` long, where ``μ`` is the effective friction
at that speed. Predictions are the Student's t of ``log μ``, widened by one push's noise.
"""

import math
import os
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from simreal_ros.common import documents
from simreal_ros.common.arrays import Floats
from simreal_ros.common.documents import Document
from simreal_ros.common.errors import InputError
from simreal_ros.common.paths import user_path
from simreal_ros.data.recording import TrialId
from simreal_ros.data.run_folder import RunFolder, replace_file
from simreal_ros.pushing import slide
from simreal_ros.pushing.estimation.curve import Z_LIMIT, Curve, Interval
from simreal_ros.pushing.estimation.direction import Direction, strike_features, veer_features
from simreal_ros.pushing.estimation.track_record import TrackRecord
from simreal_ros.pushing.rig import Rig
from simreal_ros.pushing.task import Action

_FORMAT = 1

_TILT_IDENTIFIED = math.radians(2)  # the widest interval of a tilt that counts as identified

# Each curve's key in the file.
_STORED_AS = {
    "effective_curve": "reach",
    "friction_curve": "floor",
    "launch_gain_curve": "launch",
    "arm_gain_curve": "arm",
    "informative_curve": "tidy",
}

# Each key of a stored set-up: what it is called, and the least difference that matters.
_SET_UP = {
    "box_size": ("a box of size", 0.001),
    "box_mass": ("a box of mass", 0.001),
    "lane_origin": ("the lane's origin at", 0.002),
    "lane_heading": ("a lane heading of", 0.005),
    "contact_pose": ("the contact pose", 0.01),
    "joint_zeros": ("the joint zeros", 0.005),
}

_HEADING = (
    "# A simreal_ros calibration. Start a run from it with `simreal run --calibration FILE`.\n"
    "# The figures at the top summarise `model`; low and high bound 95% intervals.\n"
)


@dataclass(frozen=True)
class Estimate:
    """What the pushes so far say about the friction and the arm, and what that predicts.

    Get one from ``Calibrator.estimate`` or ``Estimate.load``. It is immutable. Each quantity is a
    curve against speed. The *effective friction* is friction / gain²: it turns a commanded speed
    into a distance, and is all that a policy needs. To separate the friction from the gain takes
    measured launch speeds.

    Attributes:
        rig: The name of the rig that was calibrated.
        pushes: How many pushes the calibrator had used, outliers included.
        outliers: The trial ids of the pushes that were left out as glitches.
        changes: The indices, from zero, of the pushes at which a change in the world was detected.
        effective_curve: The effective friction, against the commanded speed.
        friction_curve: The friction itself, against the launch speed. None without launch speeds.
        launch_gain_curve: The launch speed over the commanded speed, or None likewise.
        arm_gain_curve: The part of that gain which the joints show: the tip's speed at contact over
            the commanded speed. None without joint states.
        informative_curve: The effective friction again, under the informative prior on the noise.
            The other curves' intervals come from the weak prior.
        direction: What is known of the direction in which the box slides.
        set_up: The box and the layout with which the pushes were made.
        record: How often the latest pushes stopped where they were predicted to.
        systematic_error: The fraction by which the camera may have put the friction or the gain
            off. Their intervals allow for it. Predictions need not: they are of slides as that same
            camera would measure them.

    Examples:
        >>> from simreal_ros import Calibrator, Estimate
        >>> calibrator = Calibrator("gym")
        >>> for speed, distance in [(2.0, 0.47), (2.5, 0.74), (3.0, 1.06)]:
        ...     calibrator.observe(speed, distance, launch_speed=0.9 * speed)
        >>> calibrator.estimate().save("calibration.yaml")
        >>> estimate = Estimate.load("calibration.yaml")
        >>> round(estimate.friction.mean, 2), round(estimate.gain.mean, 2)
        (0.35, 0.9)
        >>> round(estimate.predict(estimate.speed_for(1.0)).mean, 3)
        1.0
    """

    rig: str
    pushes: int
    outliers: list[TrialId]
    changes: list[int]
    effective_curve: Curve
    friction_curve: Curve | None = None
    launch_gain_curve: Curve | None = None
    arm_gain_curve: Curve | None = None
    informative_curve: Curve | None = None
    direction: Direction = field(default_factory=Direction)
    set_up: Document = field(default_factory=dict)
    record: TrackRecord = field(default_factory=TrackRecord)
    systematic_error: float = 0.0

    @cached_property
    def friction(self) -> Interval:
        """The coefficient of sliding friction at the pushes' typical speed, with its 95% interval.

        If ``effective`` is true, this is the effective friction.
        """
        curve = self.friction_curve or self.effective_curve
        return curve.interval(curve.speed).widened(self.systematic_error)

    @cached_property
    def gain(self) -> Interval | None:
        """Launch speed over commanded speed, at the pushes' typical speed. None if unmeasured."""
        return self.gain_at(self.launch_gain_curve.speed) if self.launch_gain_curve else None

    def gain_at(self, speed: float) -> Interval | None:
        """Estimates the launch speed over the commanded speed, at one speed.

        Args:
            speed: The commanded speed, in m/s.

        Returns:
            The ratio with its 95% interval, or None if no push had both speeds.

        Raises:
            InputError: If there is a gain, and ``speed`` is not a finite number above zero.
        """
        if not (curve := self.launch_gain_curve):
            return None
        return curve.interval(float(_positive("speed", speed))).widened(self.systematic_error)

    def predict(self, speed: ArrayLike) -> Interval:
        """Predicts how far the next push will slide.

        Args:
            speed: The commanded speed in m/s, or an array of them.

        Returns:
            The distance in m, with its 95% prediction interval, which includes the scatter from
            push to push and the sensor's noise. An array gives arrays.

        Raises:
            InputError: If a speed is not a finite number above zero.
        """
        speed = _positive("speed", speed)
        mean = slide.distance(speed, self.effective_curve.value(speed))
        low, high = self.effective_curve.bounds(
            mean, self.effective_curve.variance(speed) + self.effective_curve.noise(mean)
        )
        return Interval(_plain(mean), _plain(low), _plain(high))

    def predict_sideways(self, speed: ArrayLike) -> Interval | None:
        """Predicts how far to the left the next push will stop, if it is not steered.

        Args:
            speed: The commanded speed in m/s, or an array of them.

        Returns:
            The distance in m from the lane's middle or, for slides that no arm made, from the line
            of the launch, with its 95% prediction interval. None if no push had a measured
            direction.

        Raises:
            InputError: If a speed is not a finite number above zero.
        """
        distance, direction = self.predict(speed).mean, self.direction
        if line := direction.aim:
            more = line.noise(distance) + direction.placement_variance()
            angle = line.interval(strike_features(Action(speed)), more)
        elif line := direction.veer:
            angle = line.interval(veer_features(0.0, self.friction.mean), line.noise(distance))
        else:
            return None
        ends = (np.clip(end, -math.pi / 2, math.pi / 2) for end in vars(angle).values())
        return Interval(*(_plain(distance * np.sin(end)) for end in ends))

    def speed_for(self, distance: ArrayLike) -> Any:
        """Finds the speed to command for a slide of a given length: the inverse of ``predict``.

        Args:
            distance: The slide's length in m, or an array of them.

        Returns:
            The speed in m/s, or an array of them. It is not clipped to the rig's limits.

        Raises:
            InputError: If a distance is not a finite number above zero.
        """
        log_distances, log_speeds = self._inverse
        wanted = np.log(_positive("distance", distance))
        return _plain(np.exp(np.interp(wanted, log_distances, log_speeds)))

    def chance_below(self, speed: ArrayLike, distance: ArrayLike) -> Floats:
        """Gives the probability that the next slide is shorter than a distance.

        The spread is that of ``planning_curve``. Outliers are not allowed for.

        Args:
            speed: The commanded speed, in m/s.
            distance: The distance, in m. Arrays of the two are broadcast.

        Returns:
            The probability, from 0 to 1, as an array.
        """
        mean, curve = slide.distance(speed, self.effective_curve.value(speed)), self.planning_curve
        spread = np.sqrt(curve.variance(speed) + curve.noise(mean))
        return curve.chance_below(np.log(np.maximum(distance, 1e-9) / mean) / spread)

    @property
    def effective(self) -> bool:
        """Whether no launch speed was measured, so that ``friction`` includes the arm's gain."""
        return self.friction_curve is None

    @property
    def friction_name(self) -> str:
        """What to call ``friction`` where it is shown: "effective friction" or "friction"."""
        return "effective friction" if self.effective else "friction"

    @property
    def inseparable(self) -> list[list[str]]:
        """The pairs of parameters that are not separately identifiable from the pushes so far.

        The names are ``friction``, ``gain``, ``scatter``, ``speed_dependence``, ``sensor_noise``,
        ``tilt`` and ``heading``.
        """
        effective, pairs = self.effective_curve, []
        if self.effective:
            pairs.append(["friction", "gain"])
        if effective.slope().high - effective.slope().low > 0.2:
            pairs.append(["scatter", "speed_dependence"])
        # Either could be most of the spread, and either could be next to none of it.
        length = self.predict(effective.speed).mean
        scatter = effective.scatter_range
        sensor = [noise / length for noise in effective.sensor_noise_range]
        if (
            sensor[1] > 0.5 * scatter[0]
            and scatter[1] > 0.5 * sensor[0]
            and sensor[0] < sensor[1] / 5
        ):
            pairs.append(["scatter", "sensor_noise"])
        # A slope along the slides adds to their friction. Only slides across it show it.
        if self.direction:
            along = tilt[0] if (tilt := self.direction.tilt()) else None
            if not along or along.high - along.low > _TILT_IDENTIFIED:
                pairs.append(["friction", "tilt"])
        if self.direction.aim and not self.direction.veer:
            pairs.append(["heading", "tilt"])
        return pairs

    def curves(self) -> dict[str, Curve]:
        """Lists the curves for which there are data.

        Returns:
            Each curve by the name of its attribute. ``effective_curve`` is always there.
        """
        return {name: curve for name in _STORED_AS if (curve := getattr(self, name))}

    @property
    def planning_curve(self) -> Curve:
        """The effective friction under the informative prior: for plans, not for intervals."""
        return self.informative_curve or self.effective_curve

    def check_rig(self, rig: Rig) -> None:
        """Checks that this is an estimate of a rig of the same name.

        Args:
            rig: The rig with which it is to be used.

        Raises:
            InputError: If the names differ.
        """
        if self.rig != rig.name:
            raise InputError(f"the calibration is of the rig '{self.rig}', not of '{rig.name}'")

    def set_up_warning(self, rig: Rig) -> str:
        """Compares the box and the layout with which this was made with those of a rig.

        Args:
            rig: The rig with which it is to be used.

        Returns:
            A sentence that names each difference. It is empty if there is none, and for an estimate
            that was pooled from a fleet.
        """
        if self.effective_curve.pooled or not (
            differences := _set_up_differences(self.set_up, rig)
        ):
            return ""
        return f"the calibration was made with {'; and '.join(differences)}, so it may not hold"

    def summary(self) -> Document:
        """Gives the main figures as plain data.

        Returns:
            What ``simreal calibrate --json`` prints, without its ``notes``. Units are SI.
        """
        friction, effective = self.friction_curve or self.effective_curve, self.effective_curve
        return {
            "pushes": self.pushes,
            "friction": vars(self.friction)
            | {"at_speed": friction.speed, "effective": self.effective},
            "speed_dependence": vars(friction.slope()),
            "gain": _gain_summary(self.launch_gain_curve, self.systematic_error),
            "arm_gain": _gain_summary(self.arm_gain_curve),
            "scatter": _within(effective.scatter, effective.scatter_range),
            "sensor_noise": _within(effective.sensor_noise, effective.sensor_noise_range),
            "wear": _within(
                effective.wear,
                [effective.wear + sign * 1.96 * effective.wear_sd for sign in (-1, 1)],
            ),
            "systematic_error": self.systematic_error,
            "direction": self._direction_summary(),
            "inseparable": self.inseparable,
            "outliers": list(self.outliers),
            "changes": list(self.changes),
        }

    def to_document(self) -> Document:
        """Gives the whole estimate as plain data.

        Returns:
            The contents of a calibration file: the ``summary``, and under ``model`` the curves.
        """
        model = {_STORED_AS[name]: curve.to_document() for name, curve in self.curves().items()}
        model |= {"direction": self.direction.to_document()} if self.direction else {}
        model |= {"record": self.record.to_document()} if self.record else {}
        made_with = {"set_up": self.set_up} if self.set_up else {}
        return {"format": _FORMAT, "rig": self.rig, **self.summary(), **made_with, "model": model}

    @classmethod
    def from_document(cls, document: Document, source: str) -> "Estimate":
        """Rebuilds an estimate from plain data.

        Args:
            document: What ``to_document`` gave, in this release or an earlier one.
            source: Where it came from, for error messages.

        Returns:
            The estimate.

        Raises:
            InputError: If it is malformed, is of a later format, or states a friction that its
                ``model`` does not give.
        """
        documents.check_format(document, _FORMAT, source)
        try:
            model = document["model"]
            curves = {
                name: Curve.from_document(model[key])
                for name, key in _STORED_AS.items()
                if key in model or name == "effective_curve"
            }
            estimate = cls(
                str(document["rig"]),
                int(document["pushes"]),
                list(document["outliers"]),
                [int(index) for index in document["changes"]],
                **curves,
                direction=Direction.from_document(model["direction"])
                if "direction" in model
                else Direction(),
                set_up=_read_set_up(document.get("set_up") or {}),
                record=TrackRecord.from_document(model["record"])
                if "record" in model
                else TrackRecord(),
                systematic_error=_fraction(document, "systematic_error"),
            )
            stated = float(document["friction"]["mean"])
        except KeyError as error:
            raise InputError(f"{source} is not a calibration: it has no {error}") from error
        except (TypeError, ValueError, OverflowError) as error:
            raise InputError(f"{source} is not a calibration: {error}") from error
        if not math.isclose(stated, estimate.friction.mean, rel_tol=1e-3):
            raise InputError(
                f"{source}: 'friction.mean' is {stated:g} but its 'model' gives "
                f"{estimate.friction.mean:g}. To start from a friction of your own, set the rig's "
                "'belief.friction'"
            )
        return estimate

    def to_yaml(self) -> str:
        """Gives the whole estimate as text.

        Returns:
            The YAML that ``save`` writes.
        """
        return _HEADING + documents.dump(self.to_document())

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the estimate as a calibration file, in YAML.

        Args:
            path: The file. One that exists is replaced in one step, so no reader sees half of it.

        Raises:
            OSError: If the file cannot be written, as when its folder does not exist.
        """
        replace_file(user_path(path), self.to_yaml().encode())

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Estimate":
        """Reads a saved estimate.

        Args:
            path: A calibration file, a saved policy, or a run's folder.

        Returns:
            The estimate. Of a resumed run, it is that of the latest part.

        Raises:
            InputError: If the file cannot be read, or holds no valid calibration.
        """
        file = user_path(path)
        if os.path.isdir(file):
            file = RunFolder(file).calibration
        document = documents.load(file)
        inner = document.get("calibration")
        return cls.from_document(inner if isinstance(inner, dict) else document, str(file))

    def _direction_summary(self) -> Document | None:
        direction, speed = self.direction, self.effective_curve.speed
        if not (line := direction.aim or direction.veer):
            return None
        along, across = direction.tilt() or (None, None)
        intervals = {
            "unsteered": direction.unsteered(speed),
            "sideways": self.predict_sideways(speed),
            "heading_error": direction.heading_error(speed, self.friction.mean),
            "lane_turn": direction.lane_turn(speed),
            "tilt_along": along,
            "tilt_across": across,
        }
        return {name: vars(value) if value else None for name, value in intervals.items()} | {
            "scatter": math.sqrt(line.noise(self.predict(speed).mean)),
            "outliers": list(direction.outliers),
            "changes": list(direction.changes),
        }

    @cached_property
    def _inverse(self) -> tuple[Floats, Floats]:
        """A table of log distances, and their log speeds. Beyond ``Z_LIMIT`` it is a line."""
        speeds = self.effective_curve.speed * np.exp(
            np.r_[-40, np.linspace(-Z_LIMIT, Z_LIMIT, 601), 40]
        )
        distances = slide.distance(speeds, self.effective_curve.value(speeds))
        return np.maximum.accumulate(np.log(distances)), np.log(speeds)


def set_up_of(rig: Rig) -> Document:
    """The rig's box and layout, which a calibration stores so that a later change is noticed."""
    names = rig.chain.names
    return {
        "box_size": list(rig.box.size),
        "box_mass": rig.box.mass,
        "lane_origin": list(rig.lane.origin),
        "lane_heading": rig.lane.heading,
        "contact_pose": [rig.arm.contact_pose.get(name, 0.0) for name in names],
        "joint_zeros": [rig.hardware.zeros.get(name, 0.0) for name in names],
    }


def _read_set_up(stored: Document) -> Document:
    """The known keys of a stored set-up. Raises TypeError or ValueError for what is not numbers."""
    return {key: np.array(stored[key], dtype=float).tolist() for key in _SET_UP if key in stored}


def _set_up_differences(stored: Document, rig: Rig) -> list[str]:
    """Each way in which a calibration's set-up differs from the rig's."""
    if not stored:  # as of release 0.2.0, in which no arm steered
        return ["an arm that did not steer"] if rig.arm.steering else []
    now = set_up_of(rig)
    return [
        f"{name} {stored[key]}, not {now[key]}"
        for key, (name, least) in _SET_UP.items()
        if key in stored
        and not (
            np.shape(stored[key]) == np.shape(now[key])
            and np.allclose(stored[key], now[key], rtol=0, atol=least)
        )
    ]


def _gain_summary(curve: Curve | None, error: float = 0.0) -> Document | None:
    if curve is None:
        return None
    return vars(curve.interval(curve.speed).widened(error)) | {
        "at_speed": curve.speed,
        "exponent": curve.slope().mean,
    }


def _fraction(document: Document, key: str) -> float:
    if not 0 <= (value := float(document.get(key, 0))) <= 1:
        raise InputError(f"'{key}' is {value:g}, and must be from 0 to 1")
    return value


def _within(mean: float, bounds: list[float]) -> Document:
    return {"mean": mean, "low": min(bounds[0], mean), "high": max(bounds[1], mean)}


def _positive(name: str, value: ArrayLike) -> Floats:
    values = np.asarray(value, dtype=float)
    if not (np.isfinite(values) & (values > 0)).all():
        raise InputError(f"'{name}' is {value!s}, and must be a finite number above zero")
    return values


def _plain(values: Floats) -> Any:
    return values if np.ndim(values) else float(values)
