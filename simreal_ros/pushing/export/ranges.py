"""The file of ranges that ``export`` writes, for domain randomisation of the box's slide."""

from simreal_ros.common import documents
from simreal_ros.common.documents import Document
from simreal_ros.pushing.estimation.curve import Curve
from simreal_ros.pushing.estimation.estimate import Estimate

_KIND, _FORMAT = "push_ranges", 1

_HEADING = (
    "# Each range holds 95% of single pushes, scatter included: randomise over these, not\n"
    "# over the much narrower interval of the mean.\n"
    "# A value varies as (speed / at_speed) ** exponent.\n"
)


def describe(estimate: Estimate) -> Document:
    """The ranges of the friction and, if it was measured, of the launch gain."""
    length = estimate.predict(estimate.effective_curve.speed).mean
    error = estimate.systematic_error
    friction = _range(estimate.friction_curve or estimate.effective_curve, length, error)
    document: Document = {
        "format": _FORMAT,
        "rig": estimate.rig,
        "friction": friction | {"effective": estimate.effective},
    }
    if estimate.launch_gain_curve:
        document["gain"] = _range(estimate.launch_gain_curve, 2 * length, error)
    return document


def cautions(estimate: Estimate) -> list[str]:
    """Why the ranges may hold fewer than 95% of the pushes that were made."""
    found, outliers = [], len(estimate.outliers)
    if outliers > 0.05 * estimate.pushes:
        found.append(
            f"Warning: the ranges do not hold the {outliers} outliers among these "
            f"{estimate.pushes} pushes. If those were real slides, widen the ranges."
        )
    if estimate.changes:
        found.append(
            "Warning: the ranges hold only the pushes since the change that was noticed at push "
            f"{estimate.changes[-1] + 1}. If the friction may change back, widen them."
        )
    return found


def to_yaml(estimate: Estimate) -> str:
    """The file's text. Its ``kind`` tells it from the ranges that ``identify`` writes."""
    warnings = "".join(f"# {text}\n" for text in cautions(estimate))
    return _HEADING + warnings + documents.dump({"kind": _KIND} | describe(estimate))


def _range(curve: Curve, length: float, error: float) -> Document:
    """The 95% predictive interval of one push of this ``length``, widened by a relative error."""
    mean = curve.value(curve.speed)
    low, high = curve.bounds(mean, curve.variance(curve.speed) + curve.noise(length))
    values: Document = {
        "mean": mean,
        "low": low / (1 + error),
        "high": high * (1 + error),
        "at_speed": curve.speed,
        "exponent": curve.slope().mean,
    }
    return {key: round(float(value), 5) for key, value in values.items()}
