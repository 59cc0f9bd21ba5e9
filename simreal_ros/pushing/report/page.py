"""The HTML report on a source's pushes: the verdict, predictions, friction, gaps and failures."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from simreal_ros.common import pages
from simreal_ros.common.documents import Document
from simreal_ros.common.errors import NotEnoughEvidence
from simreal_ros.evaluation import gate
from simreal_ros.pushing.analysis import diagnosis, regression_cases, simulated_trials
from simreal_ros.pushing.analysis.audit import Audit
from simreal_ros.pushing.backends import BACKENDS
from simreal_ros.pushing.estimation import offline
from simreal_ros.pushing.estimation.estimate import Estimate
from simreal_ros.pushing.measurement.source import Source
from simreal_ros.pushing.records.push import Push
from simreal_ros.pushing.report import next_step, plots, wording
from simreal_ros.pushing.report.wording import interval
from simreal_ros.version import __version__

_FAILURES_SHOWN = 12


def render(source: Source, path: Path, require: float | None = None) -> bytes:
    """Makes the report, as one file that needs no network. Whatever users wrote is escaped.

    Args:
        source: The pushes.
        path: Where they were read from, for the title and the suggested command.
        require: The success rate to show. By default that of the run's own gate, or else 0.95.
    """
    facts = _facts(source, path, require)
    return pages.fill(
        __package__, "page.html.j2", title=path.resolve().name, interval=interval, **facts
    )


def _facts(source: Source, path: Path, require: float | None) -> Document:
    """The template's variables."""
    rig, info, past = source.rig, source.info, plots.retrace(source)
    result = offline.calibrate(source)
    estimate, require = result.estimate, require or (info and info.gate) or gate.USUAL
    judged = Audit.of(source, require, result.changed_at)
    ends = [push for push in source.pushes if push.success is not None]
    stopped = any(push.stop and push.final for push in source.pushes)
    try:
        diagnosed, undiagnosed = diagnosis.diagnose(source, estimate), ""
    except NotEnoughEvidence as error:
        diagnosed, undiagnosed = None, str(error)
    errors = np.abs(past.slides[:, 1:] / past.slides[:, :1] - 1)
    return {
        "source": source,
        "rig": rig,
        "info": info,
        "backend": BACKENDS.get(info.backend) if info else None,
        "version": __version__,
        "gate": judged.summary(),
        "headline": None if judged.gate.trials else _headline(source, estimate),
        "above": plots.from_above(source.pushes, rig) if stopped else None,
        "explanation": judged.explain(),
        "assumed": judged.facts(),
        "notes": source.notes + judged.notes + result.cautions,
        "simulated": simulated_trials.simulated_success(source, estimate),
        "hits": sum(bool(push.success) for push in ends),
        "trials": len(ends),
        "estimate": estimate,
        "errors": np.median(errors, axis=0) if len(errors) else None,
        "predictions": plots.predictions(past) if len(errors) else None,
        "frictions": plots.friction(past, rig.belief.friction) if estimate.pushes else None,
        "stops": plots.stops(ends, rig.targets) if estimate.direction.aim and ends else None,
        "direction": wording.facts(estimate, rig),
        "diagnosis": diagnosed,
        "undiagnosed": undiagnosed,
        "failures": list(regression_cases.misses(source, _FAILURES_SHOWN)),
        "next": next_step.after(path, source, estimate, judged),
        "causes": regression_cases.CAUSES,
    }


class _Headline(NamedTuple):
    title: str
    text: str


def _headline(source: Source, estimate: Estimate) -> _Headline:
    """What a run showed, for one that no gate can judge."""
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
        return _Headline(title, measured)
    first, *later = ends
    if first.success or not later:
        return _Headline(f"{_hits(ends)} hit", measured)
    title = f"The first trial missed, then {_hits(later)} hit"
    return _Headline(title, f"{_first_miss(first, source)} {measured}")


def _hits(ends: list[Push]) -> str:
    return f"{sum(bool(push.success) for push in ends)} of {len(ends)}"


def _first_miss(push: Push, source: Source) -> str:
    if push.miss is None:
        return f"Its outcome was '{push.outcome.value}'."
    if abs(push.miss) <= source.rig.targets.tolerance:
        return f"Its box stopped {100 * abs(push.miss_sideways):.1f} cm to the side."
    return f"Its box stopped {100 * abs(push.miss):.1f} cm {'long' if push.miss > 0 else 'short'}."
