"""What a run showed, for one that no gate can judge."""

from typing import NamedTuple

from simreal_ros.calibration.estimate import Estimate
from simreal_ros.measurement.source import Source
from simreal_ros.records.push import Push
from simreal_ros.report.wording import interval


class Headline(NamedTuple):
    title: str
    text: str


def of(source: Source, estimate: Estimate) -> Headline:
    ends = [push for push in source.pushes if push.success is not None]
    kind = "effective friction" if estimate.effective else "friction"
    measured = (
        f"The simulator believes a friction of {source.rig.belief.friction:g}. Measured on "
        f"{estimate.pushes} of these pushes, the {kind} is {interval(estimate.friction)}."
        if estimate.pushes
        else "No slide was measured, so the friction is not known."
    )
    if not ends:
        title = f"The {kind} is {estimate.friction.mean:.3f}" if estimate.pushes else "No slide"
        return Headline(title, measured)
    first, *later = ends
    if first.success or not later:
        return Headline(f"{_hits(ends)} hit", measured)
    title = f"The first trial missed, then {_hits(later)} hit"
    return Headline(title, f"{_first_miss(first, source)} {measured}")


def _hits(ends: list[Push]) -> str:
    return f"{sum(bool(push.success) for push in ends)} of {len(ends)}"


def _first_miss(push: Push, source: Source) -> str:
    if push.miss is None:
        return f"Its outcome was '{push.outcome.value}'."
    if abs(push.miss) <= source.rig.targets.tolerance:
        return f"Its box stopped {100 * abs(push.sideways - push.target_y):.1f} cm to the side."
    return f"Its box stopped {100 * abs(push.miss):.1f} cm {'long' if push.miss > 0 else 'short'}."
