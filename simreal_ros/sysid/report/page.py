"""The HTML report of identification: one file, with no script, that needs no network."""

import difflib
from typing import NamedTuple

from simreal_ros.common import pages
from simreal_ros.common.plotting import Plot
from simreal_ros.sysid import baselines
from simreal_ros.sysid.fit_result import FitResult
from simreal_ros.sysid.report import drawings, remainder, wording
from simreal_ros.sysid.report.excerpt import Excerpt
from simreal_ros.sysid.residuals import distinct
from simreal_ros.version import __version__

_LINES_SHOWN = 120  # of the diff
_NOISE = 1.5  # times the recording's noise, within which an error is called that


class _Part(NamedTuple):
    """The errors of a joint, or in a body's position or rotation, before and after.

    The ``bars`` are fractions of the largest error in the same measure.
    """

    name: str
    measure: str
    errors: list[str]
    bars: list[float]
    goes_with: str


def render(found: FitResult, model: str, source: str, picture: Plot) -> bytes:
    """The HTML report. ``model`` and ``source`` are names, and ``picture`` is the ``overview``."""
    excerpt, parts = Excerpt.of(found), _parts(found)
    charts = [
        (one, drawings.chart(excerpt, one.name, one.measure == "sliding"))
        for one in parts
        if one.measure in ("joints", "sliding") and one.name in excerpt.joints
    ]
    lines = [
        line
        for name, (old, new) in (found.edits() if found.improved else {}).items()
        for line in difflib.unified_diff(
            old.splitlines(), new.splitlines(), name, name, n=0, lineterm=""
        )
        if not line.startswith(("@@", "---"))
    ]
    fitted = wording.fitted(found)
    return pages.fill(
        __package__,
        "page.html.j2",
        found=found,
        model=model,
        source=source,
        overview=picture,
        labels=wording.motion_labels(found),
        errors=wording.held_out_errors(found),
        excerpt=excerpt,
        animation=drawings.animation(found, excerpt),
        charts=charts,
        bands=drawings.bands(excerpt),
        parts=parts,
        rows=[(one, wording.unit_of(one), wording.parameter_row(one)) for one in fitted],
        footnotes=list(wording.footnotes(fitted)),
        instructions=list(wording.instructions(found)),
        not_identifiable=wording.not_identifiable(found),
        notes=wording.notes(found),
        diff=lines[:_LINES_SHOWN] + ["..."] * (len(lines) > _LINES_SHOWN),
        version=__version__,
    )


def _parts(found: FitResult) -> list[_Part]:
    after, noise = found.after.by_part, found.after.baseline(baselines.noise_floor).by_part
    errors = {
        (part, measure): (value, after[part][measure])
        for part, error in found.before.by_part.items()
        for measure, value in distinct(error).items()
    }
    parts = []
    for (part, measure), pair in errors.items():
        most = max(max(other) for (_, kind), other in errors.items() if kind == measure) or 1.0
        goes_with = ""
        if measure in ("joints", "sliding"):
            if pair[1] <= _NOISE * noise[part][measure]:
                goes_with = "the recording's noise"
            elif pattern := remainder.pattern(found.after, part):
                goes_with = f"{pattern.quantity} ({pattern.share:.0%})"
        texts = [wording.format_error(measure, value) for value in pair]
        parts.append(_Part(part, measure, texts, [value / most for value in pair], goes_with))
    return parts
