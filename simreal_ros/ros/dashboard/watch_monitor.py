"""The live page of a watch: the gap over time, the changes, and the parameters."""

import math
from collections.abc import Mapping

from simreal_ros.common.documents import Document
from simreal_ros.ros.dashboard.monitor import RunMonitor
from simreal_ros.ros.dashboard.status import CurvePoint, NodeHealth, Panel, extended
from simreal_ros.sysid.drift import wording
from simreal_ros.sysid.drift.options import NODE

_MOST_CHANGES = 8


class WatchMonitor(RunMonitor):
    """Shows what the identifier node reports, and the parameters that it publishes."""

    _curve: tuple[CurvePoint, ...] = ()
    _changes: tuple[tuple[str, str], ...] = ()
    _parameters: tuple[tuple[str, ...], ...] = ()

    def see_parameters(self, values: Mapping[str, Document]) -> None:
        """Takes each parameter's ``mean``, ``low``, ``high`` and ``unit``, by its name."""
        self._parameters = tuple(
            (
                name,
                wording.quantity(one["mean"], one["unit"]),
                f"{one['low']:.3g} to {one['high']:.3g}",
            )
            for name, one in values.items()
            if one.get("identified")
        )

    def see_report(self, health: NodeHealth, figures: Document, now: float) -> None:
        super().see_report(health, figures, now)
        if health.name != NODE or "state" not in figures:
            return
        if change := figures.get("change"):
            row = f"{change['time']:.0f} s", str(change["text"])
            self._changes = tuple(dict.fromkeys((row, *self._changes)))[:_MOST_CHANGES]
        panels = [
            Panel(
                "changes",
                "Changes",
                figure=str(figures["changes"]),
                text="so far",
                rows=self._table(("noticed", "what"), self._changes),
            )
        ]
        if gap := figures.get("gap"):
            size = math.degrees(gap["joints"])
            if not self._curve or size != self._curve[-1].mean:
                self._curve = extended(self._curve, CurvePoint(figures["time"], size, size, size))
            usual = f"replayed in the model. It was {wording.gap(figures['usual_gap'])} at first"
            panels.insert(0, Panel("gap", "Gap", wording.gap(gap), usual, self._curve, "s"))
        if rows := self._table(("parameter", "value", "95% interval"), self._parameters):
            panels.append(Panel("parameters", "Parameters", rows=rows))
        said = health.level != "ok"  # the page shows a warning by itself
        prompt = "" if said else f"{health.message[:1].upper()}{health.message[1:]}."
        self.update(activity=figures["state"], prompt=prompt, panels=tuple(panels))

    @staticmethod
    def _table(
        header: tuple[str, ...], rows: tuple[tuple[str, ...], ...]
    ) -> tuple[tuple[str, ...], ...]:
        return (header, *rows) if rows else ()
