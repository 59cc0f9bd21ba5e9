"""The stand-in world's true values: the rig file's ``world`` section."""

import json
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields

from simreal_ros.model import documents, rig_file
from simreal_ros.model.documents import number, section, vector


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
    image_size: Sequence[int] = (1280, 400)
    image_noise: float = 2.0
    exposure: float = 0.004
    servo_lag: float = 0.05
    backlash: float = 0.0
    operator: bool = True
    rest: Mapping[str, float] = field(default_factory=dict)

    def to_json(self) -> str:
        return json.dumps(asdict(self))

    @classmethod
    def load(cls, rig: str | os.PathLike[str], overrides: Iterable[str] = ()) -> "World":
        path, document = rig_file.read(rig, overrides)
        values = document.get("world") or {}
        documents.check({"world": values}, section({"world": _SCHEMA}), str(path))
        return cls(**values)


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
        "image_size": vector(number(160, 4096) | {"type": "integer"}, 2),
        "image_noise": number(0.5, 30),
        "exposure": number(0, 0.05),
        "servo_lag": number(0, 0.5),
        "backlash": number(0, 0.2),
        "rest": {"type": "object", "additionalProperties": number(-7, 7)},
        "operator": {"type": "boolean"},
    },
    optional=[key.name for key in fields(World) if key.name != "friction"],
)
