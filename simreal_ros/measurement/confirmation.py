"""Holds each push back until the driver has said that its strike was carried out."""

from dataclasses import replace
from typing import Any

from simreal_ros.records.push import Execution, Outcome, Push


class Confirmation:
    """A box that a faltering arm has hit slides like any other, but not at the speed asked for."""

    def __init__(self) -> None:
        self._push: Push | None = None
        self._execution: Execution | None = None

    def add(self, news: Push | Execution) -> list[Push]:
        """Takes either half, in any order. Returns the push once both are there."""
        if isinstance(news, Execution):
            self._execution = news
        elif news.outcome is Outcome.DECLINED:
            return [news]
        else:
            self._push = news
        push, execution = self._push, self._execution
        if push is None or execution is None or push.trial != execution.trial:
            return []
        self._push = self._execution = None
        if execution.problem:
            unmeasured = dict.fromkeys(("launch_speed", "distance", "projected"))
            ended = {"final": True, "success": False if push.target else None, "sideways": 0.0}
            void: dict[str, Any] = unmeasured | ended
            return [replace(push, outcome=Outcome.ABORTED, **void)]
        return [push]
