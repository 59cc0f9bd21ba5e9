"""Collects the twists that a wheeled base was sent, as a trial's channels."""

import re
from typing import Any

from simreal_ros.common.errors import listed
from simreal_ros.data.bag import decoding
from simreal_ros.data.bag.reader import BagReader
from simreal_ros.data.bag.storage import Channel
from simreal_ros.data.clocks import BagClock, Samples
from simreal_ros.data.recording import TWIST, Selection, Signal

TWISTS = ("geometry_msgs/msg/Twist", "geometry_msgs/msg/TwistStamped")
# The nearest to the wheels first: a smoother or a multiplexer may come between the others.
_TOPICS = ("/cmd_vel_out$", "(controller|cont)/cmd_vel(_unstamped)?$", "/cmd_vel$", "cmd_vel")


class TwistTopic:
    """Collects the one ``cmd_vel`` that a selection means. Of several, ``channels`` has none."""

    def __init__(self, bag: BagReader, selection: Selection) -> None:
        present = [channel for channel in bag.channels() if channel.type in TWISTS]
        ranks = [[channel for channel in present if selection.names(channel.topic)]]
        covered = [channel for channel in present if selection.covers(channel.topic)]
        ranks += [[c for c in covered if re.search(pattern, c.topic)] for pattern in _TOPICS]
        found = next(filter(None, ranks), [])
        self.channels = found if len(found) == 1 else []
        self.notes: list[str] = []
        if len(found) > 1:
            topics = listed([channel.topic for channel in found])
            self.notes.append(f"no twists were read, of several ({topics}): choose with --topic")
        elif not ranks[0] and len(ranks[-1]) > 1:
            self.notes.append(f"twists are read as with --topic {found[0].topic}")
        self._samples = Samples(found[0].topic if found else "")

    def add(self, channel: Channel, arrival: int, message: Any) -> None:
        """Takes a decoded message, recorded at ``arrival`` (ns)."""
        twist = getattr(message, "twist", message)
        row = twist.linear.x, twist.angular.z, twist.linear.y
        self._samples.add(decoding.stamp(message), arrival, row)

    def signals(self, clock: BagClock) -> dict[str, Signal]:
        """The commands, by the names of ``Trial.channels``."""
        if not len(self._samples):
            return {}
        clock.synchronise(self._samples, coarse=True)
        times, rows = clock.timed(self._samples)
        pairs = zip(TWIST, rows.T, strict=True)
        return {name: Signal(times, values) for name, values in pairs if len(times)}
