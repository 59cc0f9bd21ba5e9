"""What all plots share. Matplotlib is slow to import, so that waits until one is drawn."""

import io
from typing import TYPE_CHECKING, NamedTuple

from simreal_ros.common.arrays import Floats

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

GOOD, BAD, LINE, FAINT = "#1b7f5c", "#c8401e", "#1f5fa8", "#666666"
NARROW = 4.3  # inches: a figure whose labels can still be read at a phone's width


class Plot(NamedTuple):
    """One plot as two PNGs: for a desktop, and for a phone."""

    wide: bytes
    narrow: bytes


def figure(width: float, height: float, dpi: int = 110) -> "Figure":
    from matplotlib.figure import Figure

    return Figure(figsize=(width, height), dpi=dpi, layout="constrained")


def friction(
    axes: "Axes", x: Floats, mean: Floats, low: Floats, high: Floats, belief: float, effective: bool
) -> None:
    from matplotlib.ticker import MaxNLocator

    axes.axhline(belief, color=FAINT, ls="--", lw=1, label="the simulator's belief")
    axes.plot(x, mean, color=LINE, marker="." * (len(mean) < 30), label="estimate")
    axes.fill_between(x, low, high, color=LINE, alpha=0.2, lw=0, label="95% interval")
    axes.set_ylabel("effective friction" if effective else "friction")
    axes.xaxis.set_major_locator(MaxNLocator("auto", integer=True, min_n_ticks=1))


def png(drawn: "Figure") -> bytes:
    for axes in drawn.axes:
        axes.spines[["top", "right"]].set_visible(False)
    picture = io.BytesIO()
    drawn.savefig(picture, format="png")
    return picture.getvalue()
