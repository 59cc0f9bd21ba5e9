"""Keeps a run's status up to date, from what its nodes publish."""

from dataclasses import replace
from typing import Any, ClassVar

from simreal_ros.common.documents import Document
from simreal_ros.common.errors import InputError
from simreal_ros.drivers.operator import Command, OperatorRules
from simreal_ros.evaluation.conclusion import Conclusion, TrialTally, Verdict
from simreal_ros.ros.dashboard.status import NodeHealth, RunStatus

# Seconds.
FRESH_FOR = 2.0  # a status that is older starts nothing
_SILENT_AFTER = 3.0  # a node reports once a second

_MOST_PROMPTS, _MOST_NODES = 4, 32
_ORCHESTRATORS = ("trials", "player", "exciter")


class RunMonitor:
    """Builds the page's ``status`` from the run's messages, and decides which commands it takes.

    One thread calls the methods. Any may read the attributes, which are only ever replaced. Times
    are in seconds of real time. A task's subclass adds its own panels, from the nodes' reports.

    Attributes:
        status: The run as it is now.
        time: The time of the last ``tick``.
        about: Facts for the page that never change: its ``name``, and any ``script`` of a task's.
    """

    STATUS: ClassVar[type[RunStatus]] = RunStatus
    # The buttons that a run without a driver has too, with the commands that they then send.
    STAND_INS: ClassVar[dict[Command, Command]] = {}

    def __init__(self, name: str, rules: OperatorRules, nodes: list[str]) -> None:
        self._rules = rules
        self._reports = {node: (NodeHealth(node, "silent", "starting"), 0.0) for node in nodes}
        self._served: set[Command] = set()
        self._signed_off: set[str] = set()
        has_trials = any(node in _ORCHESTRATORS for node in nodes)
        self.status = self.STATUS(driven="driver" in nodes, nodes=(), has_trials=has_trials)
        self.time = 0.0
        self.about: Document = {"name": name}

    def motion(self, now: float) -> Document:
        """What a page gets with every frame, because it moves."""
        return {}

    def update(self, **changes: Any) -> None:
        """Replaces these fields of the status."""
        self.status = replace(self.status, **changes)

    def tick(self, now: float, served: set[Command]) -> None:
        """Brings the status up to ``now``. ``served`` are the commands whose services are there."""
        self._served = served
        self._refresh(now)
        self.time = now

    def admit(self, command: Command, revision: int, shown_at: float, now: float) -> Command:
        """The command to send for a button that was pressed on the status of this ``revision``.

        Raises:
            InputError: The page was out of date, or the command does not apply. A command that
                halts is never refused.
        """
        if not command.halts:
            self.admit_input(revision, shown_at, now)
            if command not in self._offered(now):
                raise InputError(f"'{command.value}' does not apply now")
        self._next_revision()
        return command if self.status.driven else self.STAND_INS.get(command, command)

    def admit_input(self, revision: int, shown_at: float, now: float) -> None:
        """Raises ``InputError`` for input that was delayed, or made on an outdated status."""
        if not 0 <= now - shown_at <= FRESH_FOR:
            raise InputError("the page was out of date. Look again, then press again")
        if revision != self.status.revision:
            raise InputError("the run has moved on since. Look again, then press again")

    def see_arm(self, state: str, now: float) -> None:
        """Takes the driver's state, from ``arm/state``."""
        self._rules.see(state, now)
        self._next_revision(arm=state, driven=True)
        self._refresh(now)

    def see_prompt(self, text: str) -> None:
        """Takes an instruction for the operator."""
        self.update(prompt=text, prompts=(*self.status.prompts, text)[-_MOST_PROMPTS:])

    def see_report(self, health: NodeHealth, figures: Document, now: float) -> None:
        """Takes a node's report on /diagnostics, with its values as ``figures``."""
        if health.name in self._reports or len(self._reports) < _MOST_NODES:
            self._reports[health.name] = health, now
        if health.name in _ORCHESTRATORS:
            self._see_progress(figures)
        if health.name == "driver":
            self._rules.holding = bool(figures.get("holding", True))
            if farewell := figures.get("farewell"):
                self.update(farewell=str(farewell), at_risk=bool(figures.get("at_risk")))
        if figures.get("ended"):
            self._signed_off.add(health.name)
        self._refresh(now)

    def conclude(self, conclusion: Conclusion) -> None:
        """Ends the status. The launcher's counts are those that it prints, so they win."""
        status = self.status

        def last(health: NodeHealth) -> NodeHealth:
            if health.name not in self._signed_off and conclusion.failure:
                return NodeHealth(health.name, "error", "died")
            return health if health.level == "error" else NodeHealth(health.name, "ended", "ended")

        self._signed_off.add("dashboard")
        self.update(
            conclusion=conclusion,
            tally=conclusion.tally or status.tally,
            gate=conclusion.gate or status.gate,
            nodes=tuple(last(health) for health, _ in self._reports.values()),
            offered=frozenset(),
            takes_readings=False,
        )

    def _see_progress(self, figures: Document) -> None:
        counts = (figures.get(key, 0) for key in ("trials", "successes", "practice"))
        gate = figures.get("gate")
        verdict = Verdict.from_summary(gate) if isinstance(gate, dict) else None
        self.update(tally=TrialTally(*counts), planned=figures.get("planned"), gate=verdict)
        self.update(has_trials=True)
        if (paused := figures.get("paused", "no")) != self.status.paused:
            self._next_revision(paused=paused)

    def _next_revision(self, **changes: Any) -> None:
        self.update(revision=self.status.revision + 1, **changes)

    def _refresh(self, now: float) -> None:
        nodes = tuple(
            health
            if now - heard < _SILENT_AFTER or health.name in self._signed_off
            else replace(health, level="silent")
            for health, heard in self._reports.values()
        )
        self.update(nodes=nodes, offered=self._offered(now), closing=self._rules.closing)

    def _offered(self, now: float) -> frozenset[Command]:
        status = self.status
        commands = self._rules.applicable(status.paused != "no", now) & self._served
        if status.driven:
            return frozenset(commands | {Command.STOP})
        commands.discard(Command.STOP)
        return frozenset(
            commands | {one for one, sent in self.STAND_INS.items() if sent in commands}
        )
