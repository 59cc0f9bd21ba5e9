"""Draws the markers as a PDF that is true to scale."""

import io
from typing import TYPE_CHECKING, Any

import numpy as np

from simreal_ros.camera.aruco import Detector
from simreal_ros.pushing.rig import Rig
from simreal_ros.pushing.tracking import layout

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

PAPERS = {"a4": (0.297, 0.210), "letter": (0.2794, 0.2159)}  # landscape

_INCH = 0.0254
_SIZE = layout.TABLE_MARKER_SIZE
_THIN: dict[str, Any] = {"color": "0.35", "lw": 0.7}
_LOOSE_CAPTIONS = dict(
    zip(
        layout.LOOSE_IDS,
        ("On the lane's right edge, far down it", "On its left edge, at its end"),
        strict=True,
    )
)


def pdf(rig: Rig, paper: str) -> bytes:
    """The rig's ``pages`` as a PDF file, for a ``paper`` of ``PAPERS``."""
    from matplotlib.backends.backend_pdf import PdfPages

    content = io.BytesIO()
    with PdfPages(content) as document:
        for page in pages(rig, paper):
            document.savefig(page)
    return content.getvalue()


def pages(rig: Rig, paper: str) -> list["Figure"]:
    """The sheet that fixes the lane, a page of markers to cut out, and the marks to touch."""
    detector = Detector(rig.markers.dictionary)
    return [
        _lane_sheet(rig, detector, paper),
        _cut_outs(rig, detector, paper),
        _touch_sheet(rig, paper),
    ]


def _lane_sheet(rig: Rig, detector: Detector, paper: str) -> "Figure":
    cut, (length, width, _) = layout.cut_line(rig), rig.box.size
    figure, axes = _page(paper, left=-0.062, top=cut + 0.102)
    for number, (x, y) in layout.sheet_centres(rig).items():
        _marker(axes, detector, number, x, y, _SIZE)
    outline = np.array([[-1, -1, 1, 1, -1], [-1, 1, 1, -1, -1]]) * [[length / 2], [width / 2]]
    axes.plot(*outline, **_THIN)
    axes.plot([0, 0], [-width / 2, cut + 0.004], **_THIN)
    axes.plot([-0.055, 0.21], [cut, cut], ls="--", **_THIN)
    axes.annotate("", (0.12, cut + 0.07), (0.045, cut + 0.07), arrowprops={"arrowstyle": "->"})
    axes.text(0.047, cut + 0.073, "the box slides this way", size=9)
    _ruler(axes, 0.055, cut + 0.03, 0.05)
    steps = (
        f"simreal_ros, rig {rig.name}\n"
        "1. Print at 100%, and check the ruler.\n"
        "2. Stand the box on its outline, where the arm meets it,\n"
        "    with the arrow along the lane.\n"
        "3. Tape down the part with the markers.\n"
        "4. Cut along the dashes, and take the rest away."
    )
    axes.text(max(length / 2, 0.05) + 0.01, cut - 0.008, steps, va="top", size=10, parse_math=False)
    return figure


def _cut_outs(rig: Rig, detector: Detector, paper: str) -> "Figure":
    figure, axes = _page(paper, left=0, top=0.2)
    on_the_box = "On the middle of the box's top, square to its sides"
    pieces = [(layout.BOX_ID, 0.092, 0.105, layout.box_marker_size(rig), on_the_box)]
    for number, y in zip(layout.LOOSE_IDS, (0.143, 0.045), strict=True):
        pieces.append((number, 0.222, y, _SIZE, _LOOSE_CAPTIONS[number]))
    for number, x, y, size, words in pieces:
        _marker(axes, detector, number, x, y, size)
        edge = layout.corners(x, y, 0, size * 4 / 3)[[0, 1, 2, 3, 0]]
        axes.plot(*edge.T, ls="--", **_THIN)
        axes.text(x, edge[0, 1] + 0.001, words, ha="center", size=7)
    _ruler(axes, 0.04, 0.008, 0.1)
    return figure


def _touch_sheet(rig: Rig, paper: str) -> "Figure":
    cut = layout.cut_line(rig)
    figure, axes = _page(paper, left=-0.062, top=cut + 0.015)
    axes.plot([-0.055, 0.21], [cut, cut], ls="--", **_THIN)
    axes.plot([0, 0], [cut - 0.02, cut + 0.004], **_THIN)
    axes.text(0.002, cut - 0.008, "this line meets the one on page 1", size=8)
    for name, (x, y) in layout.touch_marks(rig).items():
        # The arms are long enough to aim by when the jaw hides their middle.
        axes.plot([x - 0.015, x + 0.015], [y, y], color="black", lw=0.8)
        axes.plot([x, x], [y - 0.015, y + 0.015], color="black", lw=0.8)
        axes.text(x + 0.006, y + 0.006, name, size=18, weight="bold")
    steps = (
        f"simreal_ros, rig {rig.name}: the marks for simreal align\n"
        "1. Print at 100%, and check the ruler.\n"
        "2. Cut along the dashes, and take the box away.\n"
        "3. Lay this cut edge against that of page 1, line to line.\n"
        "4. Tape this sheet down flat, and run simreal align.\n"
        "5. Take this sheet away again, and leave page 1.\n"
        "An arm of one joint does not need this sheet."
    )
    axes.text(0.02, cut - 0.085, steps, va="top", size=10, parse_math=False)
    _ruler(axes, 0.03, cut - 0.15, 0.1)
    return figure


def _page(paper: str, left: float, top: float) -> tuple["Figure", "Axes"]:
    """A page on which one unit is one metre."""
    from matplotlib.figure import Figure

    width, height = PAPERS[paper]
    figure = Figure(figsize=(width / _INCH, height / _INCH))
    axes = figure.add_axes((0, 0, 1, 1), xlim=(left, left + width), ylim=(top - height, top))
    axes.set_axis_off()
    return figure, axes


def _marker(axes: "Axes", detector: Detector, number: int, x: float, y: float, size: float) -> None:
    """One path for all black cells, so that no hairline shows between them."""
    from matplotlib.patches import PathPatch
    from matplotlib.path import Path

    cell = size / detector.cells
    centres = detector.black_cells(number, size)
    squares = [layout.corners(x + right, y + up, 0, cell) for right, up in centres]
    path = Path.make_compound_path_from_polys(np.array(squares))
    axes.add_patch(PathPatch(path, color="black", lw=0, snap=False))


def _ruler(axes: "Axes", x: float, y: float, length: float) -> None:
    axes.plot([x, x + length], [y, y], marker="|", color="black", lw=0.8)
    axes.text(x + length / 2, y + 0.002, f"{1000 * length:g} mm", ha="center", size=8)
