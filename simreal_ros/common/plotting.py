"""What all plots share. Matplotlib is slow to import, so that waits until one is drawn."""

import io
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from matplotlib.figure import Figure

GOOD, BAD, LINE, FAINT = "#1b7f5c", "#c8401e", "#1f5fa8", "#666666"
NARROW = 4.3  # inches: a figure whose labels can still be read at a phone's width


class Plot(NamedTuple):
    """One plot as two PNGs: for a desktop, and for a phone."""

    wide: bytes
    narrow: bytes


def figure(width: float, height: float, dpi: int = 110) -> "Figure":
    """A Matplotlib figure of this size in inches, which needs no display."""
    from matplotlib.figure import Figure

    return Figure(figsize=(width, height), dpi=dpi, layout="constrained")


def png(drawn: "Figure") -> bytes:
    """Renders a figure as a PNG, without the top and right borders of its axes."""
    for axes in drawn.axes:
        axes.spines[["top", "right"]].set_visible(False)
    picture = io.BytesIO()
    drawn.savefig(picture, format="png")
    return picture.getvalue()
