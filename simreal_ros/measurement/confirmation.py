"""Holds each push back until the driver has said that its strike was carried out."""

from dataclasses import replace
from typing import Any, Generic, TypeVar

from simreal_ros.records.push import Execution, Outcome, Push, Strike

Record = TypeVar("Record", Strike, Push)


class ExecutionJoin(Generic[Record]):
    """Pairs a trial's record with the driver's word on it, whichever comes first."""

    def __init__(self) -> None:
        self._record: Record | None = None
        self._execution: Execution | None = None

    def add(self, news: Record | Execution) -> tuple[Record, Execution] | None:
        if isinstance(news, Execution):
            self._execution = news
        else:
            self._record = news
        record, execution = self._record, self._execution
        if record is None or execution is None or record.trial != execution.trial:
            return None
        self._record = self._execution = None
        return record, execution


class Confirmation:
    """A box that a faltering arm has hit slides like any other, but not at the speed asked for.

    Unless the driver's word is ``awaited``, it counts only if it comes first, as it does in a bag.
    """

    def __init__(self, awaited: bool = True) -> None:
        self._join: ExecutionJoin[Push] = ExecutionJoin()
        self._awaited = awaited

    def begin(self) -> None:
        """Takes note of a new strike, which a word that came too late must not be taken for."""
        if not self._awaited:
            self._join = ExecutionJoin()

    def add(self, news: Push | Execution) -> list[Push]:
        """Returns the push once both halves are there."""
        if isinstance(news, Push) and news.outcome is Outcome.DECLINED:
            return [news]
        if (joined := self._join.add(news)) is None:
            if self._awaited or isinstance(news, Execution):
                return []
            self.begin()
            return [news]
        push, execution = joined
        if execution.problem:
            unmeasured = dict.fromkeys(
                ("launch_speed", "distance", "projected", "direction", "veer", "spin")
            )
            ended = {"final": True, "success": False if push.target else None, "sideways": 0.0}
            void: dict[str, Any] = unmeasured | ended
            return [replace(push, outcome=Outcome.ABORTED, **void)]
        return [push]
