"""The picture of a study: a panel for each world, and a line for each method."""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from simreal_ros.common import plotting
from simreal_ros.common.documents import Document
from simreal_ros.pushing.analysis import study

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_CLASSIC = ("sim_only", "randomized", "real_only", "averaging", "calibrated")
_MOST_LINES = 7  # in one panel, beyond which the hybrids get their own
_COLOURS = ("#1f5fa8", "#c8401e", "#1b7f5c", "#8a4fb0", "#c98a00", "#2a9db5", "#7a5230", "#d0569a")
_MARKERS = "osD^vP*X"


def png(rows: Sequence[Document], sweep: Sequence[str]) -> bytes:
    """Plots a study's rows: the success rate, against the last key in ``sweep``.

    Without a sweep, the number of real trials runs along x.
    """
    across = sweep[-1] if sweep else "real_trials"
    varying = [
        key for key in (*sweep, "real_trials") if key != across and len({r[key] for r in rows}) > 1
    ]
    methods = list(dict.fromkeys(row["method"] for row in rows))
    split = len(methods) > _MOST_LINES and not varying
    panels: defaultdict[str, defaultdict[str, list[Document]]] = defaultdict(
        lambda: defaultdict(list)
    )
    for row in rows:
        method, titles = row["method"], [row["world"]]
        line = ", ".join(f"{key.replace('_', ' ')} {row[key]:g}" for key in varying) or method
        if varying:
            titles = [f"{row['world']}: {method}"]
        elif split:
            kinds = ["the classic methods" if method in _CLASSIC else "the hybrids"]
            kinds = ["the classic methods", "the hybrids"] if method == study.CEILING else kinds
            titles = [f"{row['world']}: {kind}" for kind in kinds]
        for title in titles:
            panels[title][line].append(row)

    columns = min(len(panels), 2)
    lines = math.ceil(len(panels) / columns)
    figure = plotting.figure(6.4 * columns + 0.6, 3.9 * lines)
    for index, (title, series) in enumerate(panels.items(), 1):
        axes = figure.add_subplot(lines, columns, index)
        axes.set_title(title, loc="left", parse_math=False)
        _draw(axes, series, across)
    return plotting.png(figure)


def _draw(axes: "Axes", series: dict[str, list[Document]], across: str) -> None:
    for index, (label, rows) in enumerate(series.items()):
        points = sorted((row[across], row["success"], row["low"], row["high"]) for row in rows)
        x, *rates = np.array(points).T
        success, low, high = 100 * np.array(rates)
        if label == study.CEILING:
            axes.plot(x, success, "--", color=plotting.FAINT, lw=1, label="best with one push")
            continue
        colour, marker = _COLOURS[index % len(_COLOURS)], _MARKERS[index % len(_MARKERS)]
        axes.plot(x, success, color=colour, marker=marker, ms=4, lw=1.4, label=label)
        axes.fill_between(x, low, high, color=colour, alpha=0.15, lw=0)
    if across == "real_trials":
        axes.set_xscale("symlog", linthresh=1, linscale=0.4)
        axes.set_xticks(x, [f"{count:.0f}" for count in x])
        axes.minorticks_off()
    axes.set_xlabel(across.replace("real_trials", "real pushes"))
    axes.set_ylabel("targets hit (%), with 95% intervals")
    axes.set_ylim(-3, 103)
    axes.grid(axis="y", alpha=0.25)
    axes.legend(loc="center left", bbox_to_anchor=(1, 0.5), frameon=False, fontsize=9)
