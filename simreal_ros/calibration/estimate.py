"""What the pushes so far say about the world, and what follows for the next push."""

import math
import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from simreal_ros.arrays import Floats
from simreal_ros.calibration.curve import Z_LIMIT, Curve, Interval
from simreal_ros.config import documents
from simreal_ros.config.documents import Document
from simreal_ros.config.resources import user_path
from simreal_ros.config.rig import Rig
from simreal_ros.errors import InputError
from simreal_ros.records.push import TrialId
from simreal_ros.records.run_folder import RunFolder, replace_file
from simreal_ros.task import slide

FORMAT = 1

# Each curve's key in the file.
_STORED_AS = {
    "effective_curve": "reach",
    "friction_curve": "floor",
    "launch_gain_curve": "launch",
    "arm_gain_curve": "arm",
}

_HEADING = (
    "# A simreal_ros calibration. Start a run from it with `simreal run --calibration FILE`.\n"
    "# The figures at the top summarise `model`; low and high bound 95% intervals.\n"
)


@dataclass(frozen=True)
class Estimate:
    """Each curve is a function of speed. All but the first need more than a measured distance.

    ``effective_curve`` is the effective friction, which turns a commanded speed into a distance.
    It equals friction / launch gain², and is all that a policy needs. ``friction_curve`` is the
    friction itself, and ``launch_gain_curve`` the launch speed over the commanded speed.
    ``arm_gain_curve`` is the part of that which the joints show: the tip's speed at contact over
    the commanded speed.

    ``changes`` are the indices of the pushes at which a change in the world was noticed.
    """

    rig: str
    pushes: int
    outliers: list[TrialId]
    changes: list[int]
    effective_curve: Curve
    friction_curve: Curve | None = None
    launch_gain_curve: Curve | None = None
    arm_gain_curve: Curve | None = None

    def curves(self) -> dict[str, Curve]:
        return {name: curve for name in _STORED_AS if (curve := getattr(self, name))}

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
        return pairs

    @property
    def effective(self) -> bool:
        """True if no launch speed was measured, so that ``friction`` includes the arm's gain."""
        return self.friction_curve is None

    @cached_property
    def friction(self) -> Interval:
        """The friction at the typical speed of the pushes seen."""
        curve = self.friction_curve or self.effective_curve
        return curve.interval(curve.speed)

    @cached_property
    def gain(self) -> Interval | None:
        """Launch speed over commanded speed, at the typical speed of the pushes seen."""
        return (
            self.launch_gain_curve.interval(self.launch_gain_curve.speed)
            if self.launch_gain_curve
            else None
        )

    def gain_at(self, speed: float) -> Interval | None:
        """Launch speed over commanded speed, when ``speed`` is commanded."""
        return (
            self.launch_gain_curve.interval(float(_positive("speed", speed)))
            if self.launch_gain_curve
            else None
        )

    def predict(self, speed: ArrayLike) -> Interval:
        """The distance of the next slide at ``speed``, scatter included. Arrays give arrays."""
        speed = _positive("speed", speed)
        mean = slide.distance(speed, self.effective_curve.value(speed))
        low, high = self.effective_curve.bounds(
            mean, self.effective_curve.variance(speed) + self.effective_curve.noise(mean)
        )
        return Interval(_plain(mean), _plain(low), _plain(high))

    def speed_for(self, distance: ArrayLike) -> Any:
        """The speed to command for a slide of ``distance``, whether or not the arm can reach it."""
        log_distances, log_speeds = self._inverse
        wanted = np.log(_positive("distance", distance))
        return _plain(np.exp(np.interp(wanted, log_distances, log_speeds)))

    def chance_below(self, speed: ArrayLike, distance: ArrayLike) -> Floats:
        """The chance that the next slide at ``speed`` is shorter than ``distance``."""
        mean = slide.distance(speed, self.effective_curve.value(speed))
        spread = np.sqrt(self.effective_curve.variance(speed) + self.effective_curve.noise(mean))
        return self.effective_curve.chance_below(np.log(np.maximum(distance, 1e-9) / mean) / spread)

    def check_rig(self, rig: Rig) -> None:
        if self.rig != rig.name:
            raise InputError(f"the calibration is of the rig '{self.rig}', not of '{rig.name}'")

    def summary(self) -> Document:
        """The figures that people read."""
        friction, effective = self.friction_curve or self.effective_curve, self.effective_curve
        return {
            "pushes": self.pushes,
            "friction": vars(self.friction)
            | {"at_speed": friction.speed, "effective": self.effective},
            "speed_dependence": vars(friction.slope()),
            "gain": _gain_summary(self.launch_gain_curve),
            "arm_gain": _gain_summary(self.arm_gain_curve),
            "scatter": _within(effective.scatter, effective.scatter_range),
            "sensor_noise": _within(effective.sensor_noise, effective.sensor_noise_range),
            "wear": _within(
                effective.wear,
                [effective.wear + sign * 1.96 * effective.wear_sd for sign in (-1, 1)],
            ),
            "inseparable": self.inseparable,
            "outliers": list(self.outliers),
            "changes": list(self.changes),
        }

    def to_document(self) -> Document:
        model = {_STORED_AS[name]: curve.to_document() for name, curve in self.curves().items()}
        return {"format": FORMAT, "rig": self.rig, **self.summary(), "model": model}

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
        if file.is_dir():
            file = RunFolder(file).calibration
        document = documents.load(file)
        inner = document.get("calibration")
        return cls.from_document(inner if isinstance(inner, dict) else document, str(file))

    @cached_property
    def _inverse(self) -> tuple[Floats, Floats]:
        """Log distance against log speed. Beyond ``Z_LIMIT`` that is a straight line."""
        speeds = self.effective_curve.speed * np.exp(
            np.r_[-40, np.linspace(-Z_LIMIT, Z_LIMIT, 601), 40]
        )
        distances = slide.distance(speeds, self.effective_curve.value(speeds))
        return np.maximum.accumulate(np.log(distances)), np.log(speeds)


def _gain_summary(curve: Curve | None) -> Document | None:
    if curve is None:
        return None
    return vars(curve.interval(curve.speed)) | {
        "at_speed": curve.speed,
        "exponent": curve.slope().mean,
    }


def _within(mean: float, bounds: list[float]) -> Document:
    return {"mean": mean, "low": min(bounds[0], mean), "high": max(bounds[1], mean)}


def _positive(name: str, value: ArrayLike) -> Floats:
    values = np.asarray(value, dtype=float)
    if not (np.isfinite(values) & (values > 0)).all():
        raise InputError(f"'{name}' is {value!s}, and must be a finite number above zero")
    return values


def _plain(values: Floats) -> Any:
    return values if np.ndim(values) else float(values)
