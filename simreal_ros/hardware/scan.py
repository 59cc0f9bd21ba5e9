"""Searches one port for servos. It only reads, so nothing moves."""

from contextlib import closing, suppress
from typing import NamedTuple

from simreal_ros.hardware.arm import Fault
from simreal_ros.hardware.bus import Bus, PortLost
from simreal_ros.hardware.servos import Reading, Servos

_USUAL_IDS = range(1, 13)
_TIMEOUT = 0.035


class Found(NamedTuple):
    id: int
    baud: int
    model: int
    reading: Reading | None
    gain: int | None  # known only of the family's own model


def scan(port: str, family: type[Servos], baud: int, ids: list[int]) -> list[Found]:
    """Tries ``baud`` first, and the family's other rates only while some of ``ids`` are missing."""
    found: dict[int, Found] = {}
    for rate in dict.fromkeys([baud, *family.bauds]):
        if found and found.keys() >= set(ids):
            break
        try:
            bus = Bus(port, rate, family.codec, _TIMEOUT)
        except PortLost:
            if rate == baud:
                raise
            continue  # not every adapter has every rate
        with closing(bus):
            servos = family(bus)
            for servo in sorted({*ids, *_USUAL_IDS} - found.keys()):
                with suppress(Fault):
                    model = servos.model_of(servo, tries=2 if servo in ids else 1)
                    gain = servos.gain_of(servo) if model == family.model[0] else None
                    found[servo] = Found(servo, rate, model, servos.read([servo]).get(servo), gain)
    return list(found.values())
