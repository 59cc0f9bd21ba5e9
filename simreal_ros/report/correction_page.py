"""The report on a corrected model."""

import difflib

from simreal_ros.identification.correction import Correction
from simreal_ros.report import page, replay_text
from simreal_ros.report.drawing import Plot
from simreal_ros.version import __version__

_LINES_SHOWN = 120


def render(found: Correction, model: str, source: str, picture: Plot) -> bytes:
    after = found.after.by_part
    parts = [
        (
            part,
            measure,
            *(
                replay_text.size(measure, v, part in found.before.sliding)
                for v in (value, after[part][measure])
            ),
        )
        for part, errors in found.before.by_part.items()
        for measure, value in errors.items()
    ]
    lines = [
        line
        for name, (old, new) in found.edits().items()
        for line in difflib.unified_diff(
            old.splitlines(), new.splitlines(), name, name, n=0, lineterm=""
        )
        if not line.startswith(("@@", "---"))
    ]
    return page.fill(
        "correction.html.j2",
        found=found,
        model=model,
        source=source,
        overview=picture,
        verdict=replay_text.verdict(found),
        parts=parts,
        rows=[(*replay_text.row(one), one.range) for one in found.parameters if one.identified],
        untold=replay_text.untold(found),
        notes=[note for note in found.notes if note not in found.changes],
        diff=lines[:_LINES_SHOWN] + ["..."] * (len(lines) > _LINES_SHOWN),
        version=__version__,
    )
