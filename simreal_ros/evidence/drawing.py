"""What all plots share. Matplotlib is slow to import, so that waits until one is drawn."""

import io
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from matplotlib.figure import Figure

GOOD, BAD, LINE, FAINT = "#1b7f5c", "#c8401e", "#1f5fa8", "#666666"


def figure(width: float, height: float) -> "Figure":
    from matplotlib.figure import Figure

    return Figure(figsize=(width, height), dpi=110, layout="constrained")


def png(drawn: "Figure") -> bytes:
    for axes in drawn.axes:
        axes.spines[["top", "right"]].set_visible(False)
    picture = io.BytesIO()
    drawn.savefig(picture, format="png")
    return picture.getvalue()
