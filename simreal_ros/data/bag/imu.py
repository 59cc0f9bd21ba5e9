"""Collects an IMU's readings from a bag, as a trial's channels."""

import math
from typing import Any

import numpy as np

from simreal_ros.common.errors import listed
from simreal_ros.data.bag import decoding
from simreal_ros.data.bag.reader import BagReader
from simreal_ros.data.bag.storage import Channel
from simreal_ros.data.clocks import BagClock, Samples
from simreal_ros.data.recording import Selection, Signal

IMU = "sensor_msgs/msg/Imu"
# Each field's letter in the channels' names, and its components.
_FIELDS = {
    "orientation": ("q", "xyzw"),
    "angular_velocity": ("w", "xyz"),
    "linear_acceleration": ("a", "xyz"),
}
_NAMES = [f"imu.{letter}{axis}" for letter, axes in _FIELDS.values() for axis in axes]


class ImuTopic:
    """Collects the one IMU that a selection means. ``channels`` is empty if there are several."""

    def __init__(self, bag: BagReader, selection: Selection) -> None:
        present = [channel for channel in bag.channels() if channel.type == IMU]
        named = [channel for channel in present if selection.names(channel.topic)]
        found = named or [channel for channel in present if selection.covers(channel.topic)]
        # By REP 145, imu/data is imu/data_raw with an orientation.
        found = [c for c in found if all(c.topic != f"{other.topic}_raw" for other in found)]
        self.channels = found if len(found) == 1 else []
        self.notes: list[str] = []
        if len(found) > 1:
            topics = listed([channel.topic for channel in found])
            self.notes.append(f"no IMU was read, of several ({topics}): choose one with --topic")
        self._samples = Samples(found[0].topic if found else "")

    def add(self, channel: Channel, arrival: int, message: Any) -> None:
        """Takes a decoded message, recorded at ``arrival`` (ns)."""
        row: list[float] = []
        for field, (_, axes) in _FIELDS.items():
            values = [getattr(getattr(message, field), axis) for axis in axes]
            # A covariance of -1 marks what the sensor does not measure.
            unset = getattr(message, f"{field}_covariance")[0] == -1
            row += (
                [math.nan] * len(axes) if unset or (len(axes) > 3 and not any(values)) else values
            )
        self._samples.add(decoding.stamp(message), arrival, row)

    def signals(self, clock: BagClock) -> dict[str, Signal]:
        """What the IMU measured, in its own frame, by the names of ``Trial.channels``."""
        if not len(self._samples):
            return {}
        clock.synchronise(self._samples, coarse=True)
        times, rows = clock.timed_rows(self._samples[:, :0])
        return {
            name: Signal(times[known], values[known])
            for name, values in zip(_NAMES, self._samples.values[rows].T, strict=True)
            if (known := np.isfinite(values)).any()
        }
