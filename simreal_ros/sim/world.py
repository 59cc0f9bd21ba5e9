"""The stand-in world's true values: the rig file's ``world`` section."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, fields

from simreal_ros.model import documents, rig_file
from simreal_ros.model.documents import number, section


@dataclass(frozen=True)
class World:
    """Each value is described in docs/rigs.md."""

    friction: float
    friction_scatter: float = 0.0
    drag: float = 0.0
    gain: float = 1.0
    gain_drop: float = 0.0
    sensor_noise: float = 0.0
    jitter: float = 0.0
    frame_rate: float = 50.0

    @classmethod
    def load(cls, rig: str | os.PathLike[str], overrides: Iterable[str] = ()) -> "World":
        path, document = rig_file.read(rig, overrides)
        values = document.get("world") or {}
        documents.check({"world": values}, section({"world": _SCHEMA}), str(path))
        return cls(**{key: float(value) for key, value in values.items()})


_SCHEMA = section(
    {
        "friction": number(0.005, 5),
        "friction_scatter": number(0, 0.25),
        "drag": number(0, 20),
        "gain": number(0.05, 2),
        "gain_drop": number(0, 1),
        "sensor_noise": number(0, 0.2),
        "jitter": number(0, 0.02),
        "frame_rate": number(10, 250),
    },
    optional=[field.name for field in fields(World) if field.name != "friction"],
)
