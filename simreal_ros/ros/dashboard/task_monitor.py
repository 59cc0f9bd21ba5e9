"""The page's part for the user's own task: the success rate, and the latest trials."""

from simreal_ros.common.documents import Document
from simreal_ros.common.text import percent
from simreal_ros.ros.dashboard.monitor import RunMonitor
from simreal_ros.ros.dashboard.status import CurvePoint, NodeHealth, Panel, extended

_LISTED = 8  # trials


class TaskMonitor(RunMonitor):
    """The monitor of a run of ``simreal trials``. All comes from its orchestrator's reports."""

    _curve: tuple[CurvePoint, ...] = ()

    def see_report(self, health: NodeHealth, figures: Document, now: float) -> None:
        super().see_report(health, figures, now)
        if health.name != "trials":
            return
        recent, waiting = figures["recent"], figures.get("waiting", "")
        held, ticket = figures.get("held"), figures.get("ticket")
        self.update(
            trial=figures.get("trial"),
            recent=tuple(result for _, result, _, _ in recent),
            activity="waiting" if waiting else "",
            prompt=f"{held or waiting}." if held or waiting else "",
            panels=(self._rate(figures), _latest(figures, ticket)),
        )

    def _rate(self, figures: Document) -> Panel:
        """An unmeasured trial counts as no success, and the bounds are the gate's own."""
        trials, gate = figures["trials"], figures.get("gate")
        if not trials:
            return Panel("rate", "Success rate", text="No trial has ended yet.")
        rate = figures["successes"] / trials
        low, high = (gate["low"], gate["high"]) if gate else (rate, rate)
        self._curve = extended(self._curve, CurvePoint(trials, 100 * rate, 100 * low, 100 * high))
        bounds = f"at least {percent(low)}, at most {percent(high)}" if gate else ""
        return Panel("rate", "Success rate", percent(rate), bounds, self._curve, "trials")


def _latest(figures: Document, ticket: str | None) -> Panel:
    rows = [(str(figures["trial"]), "under way", "", f"ticket {ticket}")] if ticket else []
    for trial, result, seconds, note in reversed(figures["recent"]):
        rows.append((str(trial), result, "" if seconds is None else f"{seconds:.1f} s", note))
    header = ("trial", "result", "took", "note")
    return Panel("latest", "Latest trials", rows=(header, *rows[:_LISTED]))
