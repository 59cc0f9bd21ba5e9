"""Counts the fetches, and the calls for the operator, of a run in which the arm resets the box."""

import contextlib
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from simreal_ros.common.documents import Document
from simreal_ros.common.errors import InputError
from simreal_ros.data import key_values
from simreal_ros.data.bag import decoding
from simreal_ros.data.bag.storage import Channel
from simreal_ros.pushing.records.push import Call, Fetch
from simreal_ros.pushing.records.recordings import run_bags


class UnattendedTally(NamedTuple):
    """A run's attempts to fetch the box, and its calls for the operator."""

    fetches: list[Fetch]
    calls: list[Call]

    def summary(self) -> Document:
        """The counts and the mean seconds of a fetch, as ``simreal run --json`` gives them."""
        done = [fetch.duration for fetch in self.fetches if not fetch.problem]
        return {
            "fetches": len(done),
            "failed_fetches": len(self.fetches) - len(done),
            "mean_fetch": round(fmean(done), 2) if done else None,
            "calls": [{"trial": call.trial, "reason": call.reason} for call in self.calls],
        }

    def lines(self) -> dict[str, str]:
        """The same figures as lines of text, by their labels."""
        figures = self.summary()
        fetches = f"{figures['fetches']} of {len(self.fetches)}"
        if figures["fetches"]:
            fetches += f", in {figures['mean_fetch']:.1f} s each"
        calls = f"{len(self.calls)} for the operator"
        if self.calls:
            calls += f"; the last in trial {self.calls[-1].trial}: {self.calls[-1].reason}"
        return {"fetches": fetches, "calls": calls}


def read(run: Path) -> UnattendedTally:
    """Reads the fetches and calls from the bags of all of a run's parts."""
    tally = UnattendedTally([], [])
    for bag in run_bags(run):
        for message in bag.messages(_is_wanted):
            with contextlib.suppress(InputError):  # anyone may have published on these topics
                pairs = decoding.pairs(decoding.decode(message))
                if message.topic.endswith("/fetch"):
                    tally.fetches.append(key_values.to_record(Fetch, pairs))
                else:
                    tally.calls.append(key_values.to_record(Call, pairs))
    return tally


def _is_wanted(channel: Channel) -> bool:
    return channel.type == decoding.DIAGNOSTICS and channel.topic.endswith(("/fetch", "/call"))
