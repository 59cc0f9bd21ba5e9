"""Ranges to randomise a simulator over."""

from simreal_ros.calibration.curve import Curve
from simreal_ros.calibration.estimate import Estimate
from simreal_ros.config import documents
from simreal_ros.config.documents import Document

FORMAT = 1

_HEADING = (
    "# Each range holds 95% of single pushes, scatter included: randomise over these, not\n"
    "# over the much narrower interval of the mean.\n"
    "# A value varies as (speed / at_speed) ** exponent.\n"
)


def describe(estimate: Estimate) -> Document:
    length = estimate.predict(estimate.effective_curve.speed).mean
    friction = _range(estimate.friction_curve or estimate.effective_curve, length)
    document = {
        "format": FORMAT,
        "rig": estimate.rig,
        "friction": friction | {"effective": estimate.effective},
    }
    return document | (
        {"gain": _range(estimate.launch_gain_curve, 2 * length)}
        if estimate.launch_gain_curve
        else {}
    )


def to_yaml(estimate: Estimate) -> str:
    return _HEADING + documents.dump(describe(estimate))


def _range(curve: Curve, length: float) -> Document:
    mean = curve.value(curve.speed)
    low, high = curve.bounds(mean, curve.variance(curve.speed) + curve.noise(length))
    values: Document = {
        "mean": mean,
        "low": low,
        "high": high,
        "at_speed": curve.speed,
        "exponent": curve.slope().mean,
    }
    return {key: round(float(value), 5) for key, value in values.items()}
