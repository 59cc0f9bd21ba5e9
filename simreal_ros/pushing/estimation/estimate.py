"""What the pushes so far say about the world, and what follows for the next push."""

import math
import os
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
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

# MERGED What a calibration was made with, so that it is questioned under another box or layout.

# Each key: what it is called, and the least difference that matters.
_PARTS = {
    "box_size": ("a box of size", 0.001),
    "box_mass": ("a box of mass", 0.001),
    "lane_origin": ("the lane's origin at", 0.002),
    "lane_heading": ("a lane heading of", 0.005),
    "contact_pose": ("the contact pose", 0.01),
    "joint_zeros": ("the joint zeros", 0.005),
}


def set_up_of(rig: Rig) -> Document:
    names = rig.chain.names
    return {
        "box_size": list(rig.box.size),
        "box_mass": rig.box.mass,
        "lane_origin": list(rig.lane.origin),
        "lane_heading": rig.lane.heading,
        "contact_pose": [rig.arm.contact_pose.get(name, 0.0) for name in names],
        "joint_zeros": [rig.hardware.zeros.get(name, 0.0) for name in names],
    }


def checked(stored: Document) -> Document:
    """Raises TypeError or ValueError for what is not numbers."""
    return {key: np.array(stored[key], dtype=float).tolist() for key in _PARTS if key in stored}


def doubts(stored: Document, rig: Rig) -> list[str]:
    """Each way in which a calibration's set-up differs from the rig's."""
    if not stored:  # as of release 0.2.0, in which no arm steered
        return ["an arm that did not steer"] if rig.arm.steering else []
    now = set_up_of(rig)
    return [
        f"{name} {stored[key]}, not {now[key]}"
        for key, (name, least) in _PARTS.items()
        if key in stored
        and not (
            np.shape(stored[key]) == np.shape(now[key])
            and np.allclose(stored[key], now[key], rtol=0, atol=least)
        )
    ]


FORMAT = 1

_TILT_TOLD_APART = math.radians(2)  # the width of its interval

# Each curve's key in the file.
_STORED_AS = {
    "effective_curve": "reach",
    "friction_curve": "floor",
    "launch_gain_curve": "launch",
    "arm_gain_curve": "arm",
    "informative_curve": "tidy",
}

_HEADING = (
    "# A simreal_ros calibration. Start a run from it with `simreal run --calibration FILE`.\n"
    "# The figures at the top summarise `model`; low and high bound 95% intervals.\n"
)


@dataclass(frozen=True)
class Estimate:
    """Each curve is a function of speed. The friction and the gains need a measured speed.

    ``effective_curve`` is the effective friction, which turns a commanded speed into a distance.
    It equals friction / launch gain², and is all that a policy needs. ``friction_curve`` is the
    friction itself, and ``launch_gain_curve`` the launch speed over the commanded speed.
    ``arm_gain_curve`` is the part of that which the joints show: the tip's speed at contact over
    the commanded speed. ``informative_curve`` is the effective friction again, under the tidy
    prior.

    ``changes`` are the indices of the pushes at which a change in the world was noticed.
    ``set_up`` is the box and the layout with which the pushes were made. ``record`` says how
    often the latest pushes stopped where they were expected to. ``systematic_error`` is the share
    by which the camera may have put the friction or the launch gain off. Their intervals allow for
    it. Predictions need not: they are of slides as that same camera would measure them.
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

    def curves(self) -> dict[str, Curve]:
        return {name: curve for name in _STORED_AS if (curve := getattr(self, name))}

    @property
    def planning_curve(self) -> Curve:
        """The effective friction with its likeliest noise: for plans and chances, not intervals."""
        return self.informative_curve or self.effective_curve

    @property
    def inseparable(self) -> list[list[str]]:
        """The pairs of parameters that the pushes so far cannot tell apart."""
        effective, pairs = self.effective_curve, []
        if self.effective:
            pairs.append(["friction", "gain"])
        if effective.slope().high - effective.slope().low > 0.2:
            pairs.append(["scatter", "speed_dependence"])
        # Either could be most of the spread, and either could be next to none of it.
        length = self.predict(effective.speed).mean
        scatter, sensor = (
            effective.scatter_range,
            [noise / length for noise in effective.sensor_noise_range],
        )
        if (
            sensor[1] > 0.5 * scatter[0]
            and scatter[1] > 0.5 * sensor[0]
            and sensor[0] < sensor[1] / 5
        ):
            pairs.append(["scatter", "sensor_noise"])
        # A slope along the slides adds to their friction. Only slides across it show it.
        if self.direction:
            along = tilt[0] if (tilt := self.direction.tilt()) else None
            if not along or along.high - along.low > _TILT_TOLD_APART:
                pairs.append(["friction", "tilt"])
        if self.direction.aim and not self.direction.veer:
            pairs.append(["heading", "tilt"])
        return pairs

    @property
    def effective(self) -> bool:
        """True if no launch speed was measured, so that ``friction`` includes the arm's gain."""
        return self.friction_curve is None

    @property
    def friction_name(self) -> str:
        """What ``friction`` must be called wherever it is shown."""
        return "effective friction" if self.effective else "friction"

    @cached_property
    def friction(self) -> Interval:
        """The friction at the typical speed of the pushes seen."""
        curve = self.friction_curve or self.effective_curve
        return curve.interval(curve.speed).widened(self.systematic_error)

    @cached_property
    def gain(self) -> Interval | None:
        """Launch speed over commanded speed, at the typical speed of the pushes seen."""
        return self.gain_at(self.launch_gain_curve.speed) if self.launch_gain_curve else None

    def gain_at(self, speed: float) -> Interval | None:
        """Launch speed over commanded speed, when ``speed`` is commanded."""
        if not (curve := self.launch_gain_curve):
            return None
        return curve.interval(float(_positive("speed", speed))).widened(self.systematic_error)

    def predict(self, speed: ArrayLike) -> Interval:
        """The distance of the next slide at ``speed``, scatter included. Arrays give arrays."""
        speed = _positive("speed", speed)
        mean = slide.distance(speed, self.effective_curve.value(speed))
        low, high = self.effective_curve.bounds(
            mean, self.effective_curve.variance(speed) + self.effective_curve.noise(mean)
        )
        return Interval(_plain(mean), _plain(low), _plain(high))

    def predict_sideways(self, speed: ArrayLike) -> Interval | None:
        """How far to the left the next unsteered slide at ``speed`` stops, scatter included.

        That is from the lane's middle or, for slides that no arm made, from the launch's line.
        None if no push had a measured direction.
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
        """The speed to command for a slide of ``distance``, whether or not the arm can reach it."""
        log_distances, log_speeds = self._inverse
        wanted = np.log(_positive("distance", distance))
        return _plain(np.exp(np.interp(wanted, log_distances, log_speeds)))

    def chance_below(self, speed: ArrayLike, distance: ArrayLike) -> Floats:
        """The chance that the next slide at ``speed`` is shorter than ``distance``."""
        mean, curve = slide.distance(speed, self.effective_curve.value(speed)), self.planning_curve
        spread = np.sqrt(curve.variance(speed) + curve.noise(mean))
        return curve.chance_below(np.log(np.maximum(distance, 1e-9) / mean) / spread)

    def check_rig(self, rig: Rig) -> None:
        if self.rig != rig.name:
            raise InputError(f"the calibration is of the rig '{self.rig}', not of '{rig.name}'")

    def set_up_warning(self, rig: Rig) -> str:
        """Why this may not hold for the rig, in a sentence; mostly empty."""
        if self.effective_curve.pooled or not (differences := doubts(self.set_up, rig)):
            return ""
        return f"the calibration was made with {'; and '.join(differences)}, so it may not hold"

    def summary(self) -> Document:
        """The figures that people read."""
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
        model = {_STORED_AS[name]: curve.to_document() for name, curve in self.curves().items()}
        model |= {"direction": self.direction.to_document()} if self.direction else {}
        model |= {"record": self.record.to_document()} if self.record else {}
        made_with = {"set_up": self.set_up} if self.set_up else {}
        return {"format": FORMAT, "rig": self.rig, **self.summary(), **made_with, "model": model}

    @classmethod
    def from_document(cls, document: Document, source: str) -> "Estimate":
        documents.check_format(document, FORMAT, source)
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
                set_up=checked(document.get("set_up") or {}),
                record=TrackRecord.from_document(model["record"])
                if "record" in model
                else TrackRecord(),
                systematic_error=_share(document, "systematic_error"),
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
        return _HEADING + documents.dump(self.to_document())

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the estimate as YAML, replacing the file in one step."""
        replace_file(Path(path), self.to_yaml().encode())

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Estimate":
        """The estimate in a calibration file, a saved policy or a run's folder."""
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
        """Log distance against log speed. Beyond ``Z_LIMIT`` that is a straight line."""
        speeds = self.effective_curve.speed * np.exp(
            np.r_[-40, np.linspace(-Z_LIMIT, Z_LIMIT, 601), 40]
        )
        distances = slide.distance(speeds, self.effective_curve.value(speeds))
        return np.maximum.accumulate(np.log(distances)), np.log(speeds)


def _gain_summary(curve: Curve | None, error: float = 0.0) -> Document | None:
    if curve is None:
        return None
    return vars(curve.interval(curve.speed).widened(error)) | {
        "at_speed": curve.speed,
        "exponent": curve.slope().mean,
    }


def _share(document: Document, key: str) -> float:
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
