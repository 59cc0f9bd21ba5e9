"""Gathers the evidence on a source, and fills in the page. Whatever users wrote is escaped."""

import base64
from importlib.resources import files
from pathlib import Path

import numpy as np

from simreal_ros.calibration import offline
from simreal_ros.config.backends import BACKENDS
from simreal_ros.config.documents import Document
from simreal_ros.errors import NotEnoughEvidence
from simreal_ros.evaluation import fitted_worlds, gate
from simreal_ros.evaluation.audit import Audit
from simreal_ros.evaluation.diagnosis import ranking
from simreal_ros.evaluation.regression import cases, causes
from simreal_ros.measurement.source import Source
from simreal_ros.report import direction_text, headline, history, next_step, plots, wording
from simreal_ros.version import __version__

_FAILURES_SHOWN = 12


def render(source: Source, path: Path, require: float | None = None) -> bytes:
    """Without a requirement, that of the run's own gate is used, or else the usual one."""
    return fill("page.html.j2", title=path.resolve().name, **_facts(source, path, require))


def fill(template: str, **facts: object) -> bytes:
    import jinja2  # slow to import

    pages = jinja2.Environment(
        loader=jinja2.FunctionLoader(lambda name: (files(__package__) / name).read_text("utf-8")),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    pages.filters.update(percent=wording.percent, interval=wording.interval, picture=_picture)
    return pages.get_template(template).render(**facts).encode(errors="replace")


def _facts(source: Source, path: Path, require: float | None) -> Document:
    rig, info, past = source.rig, source.info, history.retrace(source)
    result = offline.calibrate(source)
    estimate, require = result.estimate, require or (info and info.gate) or gate.USUAL
    judged = Audit.of(source, require, result.changed_at)
    ends = [push for push in source.pushes if push.success is not None]
    stopped = any(push.stop and push.final for push in source.pushes)
    try:
        diagnosis, undiagnosed = ranking.diagnose(source, estimate), ""
    except NotEnoughEvidence as error:
        diagnosis, undiagnosed = None, str(error)
    errors = np.abs(past.slides[:, 1:] / past.slides[:, :1] - 1)
    return {
        "source": source,
        "rig": rig,
        "info": info,
        "backend": BACKENDS.get(info.backend) if info else None,
        "version": __version__,
        "gate": judged.summary(),
        "headline": None if judged.gate.trials else headline.of(source, estimate),
        "above": plots.from_above(source.pushes, rig) if stopped else None,
        "explanation": judged.explain(),
        "assumed": judged.facts(),
        "notes": source.notes + judged.notes + result.cautions,
        "simulated": fitted_worlds.simulated_success(source, estimate),
        "hits": sum(bool(push.success) for push in ends),
        "trials": len(ends),
        "estimate": estimate,
        "errors": np.median(errors, axis=0) if len(errors) else None,
        "predictions": plots.predictions(past) if len(errors) else None,
        "frictions": plots.friction(past, rig.belief.friction) if estimate.pushes else None,
        "stops": plots.stops(ends, rig.targets) if estimate.direction.aim and ends else None,
        "direction": direction_text.facts(estimate, rig),
        "diagnosis": diagnosis,
        "undiagnosed": undiagnosed,
        "failures": list(cases.misses(source, _FAILURES_SHOWN)),
        "next": next_step.after(path, source, estimate, judged),
        "causes": causes.CAUSES,
    }


def _picture(png: bytes) -> str:
    return f"data:image/png;base64,{base64.b64encode(png).decode()}"
