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
from simreal_ros.calibration.curve import REACH, Curve, Interval
from simreal_ros.config import documents
from simreal_ros.config.documents import Document
from simreal_ros.config.resources import user_path
from simreal_ros.config.rig import Rig
from simreal_ros.errors import InputError
from simreal_ros.records.push import TrialId
from simreal_ros.records.run_folder import RunFolder, replace_file
from simreal_ros.task import slide

FORMAT = 1

_CURVES = ("reach", "floor", "launch", "arm")

_HEADING = (
    "# A simreal_ros calibration. Start a run from it with `simreal run --calibration FILE`.\n"
    "# The figures at the top summarise `model`; low and high bound 95% intervals.\n"
)


@dataclass(frozen=True)
class Estimate:
    """Curves over speed, of which all but the first need a measurement beyond the distance.

    ``reach`` is the effective friction: the one that turns a commanded speed into a distance. It
    equals friction / gain², and is all that a policy needs. ``floor`` is the friction itself, and
    ``launch`` the gain: launch speed over commanded speed. ``arm`` is the part of the gain that
    the joints show: the tip's speed at contact over the commanded speed.

    ``changes`` are the indices of the pushes at which a change in the world was noticed.
    """

    rig: str
    pushes: int
    outliers: list[TrialId]
    changes: list[int]
    reach: Curve
    floor: Curve | None = None
    launch: Curve | None = None
    arm: Curve | None = None

    def curves(self) -> dict[str, Curve]:
        return {name: curve for name in _CURVES if (curve := getattr(self, name))}

    @property
    def inseparable(self) -> list[list[str]]:
        """The pairs of parameters that the pushes so far cannot tell apart."""
        reach, pairs = self.reach, []
        if self.effective:
            pairs.append(["friction", "gain"])
        if reach.slope().high - reach.slope().low > 0.2:
            pairs.append(["scatter", "speed_dependence"])
        # Either could be most of the spread, and either could be next to none of it.
        length = self.predict(reach.speed).mean
        scatter, sensor = (
            reach.scatter_range,
            [noise / length for noise in reach.sensor_noise_range],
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
        return self.floor is None

    @cached_property
    def friction(self) -> Interval:
        """The friction at the typical speed of the pushes seen."""
        curve = self.floor or self.reach
        return curve.interval(curve.speed)

    @cached_property
    def gain(self) -> Interval | None:
        """Launch speed over commanded speed, at the typical speed of the pushes seen."""
        return self.launch.interval(self.launch.speed) if self.launch else None

    def gain_at(self, speed: float) -> Interval | None:
        """Launch speed over commanded speed, when ``speed`` is commanded."""
        return self.launch.interval(float(_positive("speed", speed))) if self.launch else None

    def predict(self, speed: ArrayLike) -> Interval:
        """The distance of the next slide at ``speed``, scatter included. Arrays give arrays."""
        speed = _positive("speed", speed)
        mean = slide.distance(speed, self.reach.value(speed))
        low, high = self.reach.bounds(mean, self.reach.doubt(speed) + self.reach.noise(mean))
        return Interval(_plain(mean), _plain(low), _plain(high))

    def speed_for(self, distance: ArrayLike) -> Any:
        """The speed to command for a slide of ``distance``, whether or not the arm can reach it."""
        log_distances, log_speeds = self._inverse
        wanted = np.log(_positive("distance", distance))
        return _plain(np.exp(np.interp(wanted, log_distances, log_speeds)))

    def chance_below(self, speed: ArrayLike, distance: ArrayLike) -> Floats:
        """The chance that the next slide at ``speed`` is shorter than ``distance``."""
        mean = slide.distance(speed, self.reach.value(speed))
        spread = np.sqrt(self.reach.doubt(speed) + self.reach.noise(mean))
        return self.reach.chance_below(np.log(np.maximum(distance, 1e-9) / mean) / spread)

    def check_rig(self, rig: Rig) -> None:
        if self.rig != rig.name:
            raise InputError(f"the calibration is of the rig '{self.rig}', not of '{rig.name}'")

    def summary(self) -> Document:
        """The figures that people read."""
        friction, reach = self.floor or self.reach, self.reach
        return {
            "pushes": self.pushes,
            "friction": vars(self.friction)
            | {"at_speed": friction.speed, "effective": self.effective},
            "speed_dependence": vars(friction.slope()),
            "gain": _gain_summary(self.launch),
            "arm_gain": _gain_summary(self.arm),
            "scatter": _within(reach.scatter, reach.scatter_range),
            "sensor_noise": _within(reach.sensor_noise, reach.sensor_noise_range),
            "wear": _within(
                reach.wear, [reach.wear + sign * 1.96 * reach.wear_sd for sign in (-1, 1)]
            ),
            "inseparable": self.inseparable,
            "outliers": list(self.outliers),
            "changes": list(self.changes),
        }

    def to_document(self) -> Document:
        model = {name: curve.to_document() for name, curve in self.curves().items()}
        return {"format": FORMAT, "rig": self.rig, **self.summary(), "model": model}

    @classmethod
    def from_document(cls, document: Document, source: str) -> "Estimate":
        documents.check_format(document, FORMAT, source)
        try:
            model = document["model"]
            others = {
                name: Curve.from_document(model[name]) for name in _CURVES[1:] if name in model
            }
            estimate = cls(
                str(document["rig"]),
                int(document["pushes"]),
                list(document["outliers"]),
                [int(index) for index in document["changes"]],
                Curve.from_document(model["reach"]),
                **others,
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
        """Log distance against log speed. Beyond the curve's reach that is a straight line."""
        speeds = self.reach.speed * np.exp(np.r_[-40, np.linspace(-REACH, REACH, 601), 40])
        distances = slide.distance(speeds, self.reach.value(speeds))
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
