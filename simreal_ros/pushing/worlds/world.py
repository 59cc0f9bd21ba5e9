"""The simulated world's true values: the rig file's ``world`` section."""

import json
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields
from typing import Any

from simreal_ros.common import documents, paths
from simreal_ros.common.documents import Document, number, section, vector
from simreal_ros.common.errors import InputError
from simreal_ros.data.bag import decoding
from simreal_ros.data.bag.reader import BagReader
from simreal_ros.pushing import rig_file


@dataclass(frozen=True)
class World:
    """Each value is described in docs/rigs.md."""

    friction: float
    friction_scatter: float = 0.0
    drag: float = 0.0
    gain: float = 1.0
    gain_drop: float = 0.0
    sensor_noise: float = 0.0
    sensor_scale: float = 1.0
    glitch_rate: float = 0.0
    latency: float = 0.0
    patch: Mapping[str, float] = field(default_factory=dict)
    jitter: float = 0.0
    frame_rate: float = 50.0
    image_size: Sequence[int] = (1280, 400)
    image_noise: float = 2.0
    exposure: float = 0.004
    light: Mapping[str, Any] = field(default_factory=dict)
    distractors: int = 0
    servo_lag: float | None = None
    backlash: float = 0.0
    operator: bool = True
    rest: Mapping[str, float] = field(default_factory=dict)
    stamp_offset: float = 0.0
    idle_temperature: float = 35.0
    # What a real bench gets wrong. `sim/workbench.py` says what follows from each.
    tilt: float | Sequence[float] = 0.0
    heading: float = 0.0
    shift: Sequence[float] = (0.0, 0.0, 0.0)
    mass_offset: float | Sequence[float] = 0.0
    placement: float | Sequence[float] = 0.0
    joint_zeros: Mapping[str, float] = field(default_factory=dict)
    supply: float = 12.0
    tip_friction: float = 0.4
    restitution: float = 0.3
    model: str = ""  # the user's own, in place of the physical values above

    def refuse(self, keys: Iterable[str], reason: str) -> None:
        """Raises if any of these keys is set, for a simulator that cannot play it."""
        for key in (key for key in keys if key in self.to_document()):
            raise InputError(f"'world.{key}' {reason}")

    def to_json(self) -> str:
        return json.dumps(asdict(self))

    def to_document(self) -> Document:
        """The values that differ from their defaults."""
        plain, own = json.loads(World(0.0).to_json()), json.loads(self.to_json())
        return {key: value for key, value in own.items() if value != plain[key]}

    @classmethod
    def load(
        cls, rig: str | os.PathLike[str], overrides: Iterable[str] = (), any_model: bool = False
    ) -> "World":
        """Only a caller that can play ``any_model`` gets a world that has one."""
        path, document = rig_file.read(rig, overrides)
        values = dict(document.get("world") or {})
        if isinstance(values.get("model"), str):  # which has a friction of its own
            values = {"friction": 1.0} | values
            values["model"] = str(paths.resolve(values["model"], path.parent))
        world = cls.from_document(values, str(path))
        if not any_model:
            world.refuse(["model"], "is for a run on the mujoco or the gazebo backend")
        return world

    @classmethod
    def from_document(cls, values: Document, source: str) -> "World":
        documents.check({"world": values}, section({"world": _SCHEMA}), source)
        if "patch" in values and values["patch"]["start"] >= values["patch"]["end"]:
            raise InputError(f"{source}: 'world.patch.start' must be below 'world.patch.end'")
        return cls(**values)


def nearest_allowed(key: str, value: float) -> float:
    """The nearest value that a world may have, to four figures so that its file stays readable."""
    limits = _SCHEMA["properties"][key]
    return float(f"{min(max(value, limits['minimum']), limits['maximum']):.4g}")


def _one_or_two(item: Document) -> Document:
    return item | vector(item, 2) | {"type": ["number", "array"]}


_SCHEMA = section(
    {
        "friction": number(0.005, 5),
        "friction_scatter": number(0, 0.25),
        "drag": number(0, 20),
        "gain": number(0.05, 2),
        "gain_drop": number(0, 1),
        "sensor_noise": number(0, 0.2),
        "sensor_scale": number(0.25, 4),
        "glitch_rate": number(0, 1),
        "latency": number(0, 1),
        "patch": section(
            {"start": number(0, 100), "end": number(0, 100), "friction": number(0.005, 5)}
        ),
        "jitter": number(0, 0.02),
        "frame_rate": number(10, 250),
        "image_size": vector(number(160, 4096) | {"type": "integer"}, 2),
        "image_noise": number(0.5, 30),
        "exposure": number(0, 0.05),
        "light": section(
            {
                "direction": vector(number(-100, 100), 3),
                "colour": vector(number(0, 1), 3),
                "ambient": number(0, 1),
            },
            optional=["direction", "colour", "ambient"],
        ),
        "distractors": number(0, 30) | {"type": "integer"},
        "servo_lag": number(0, 0.5),
        "backlash": number(0, 0.2),
        "rest": {"type": "object", "additionalProperties": number(-7, 7)},
        "operator": {"type": "boolean"},
        "stamp_offset": number(-5, 5),
        "idle_temperature": number(0, 60),
        "tilt": _one_or_two(number(-0.2, 0.2)),
        "heading": number(-0.6, 0.6),
        "shift": vector(number(-0.1, 0.1), 3),
        "mass_offset": _one_or_two(number(-0.5, 0.5)),
        "placement": _one_or_two(number(0, 0.3)),
        "joint_zeros": {"type": "object", "additionalProperties": number(-3.15, 3.15)},
        "supply": number(4, 15),
        "tip_friction": number(0, 2),
        "restitution": number(0, 0.9),
        "model": {"type": "string"},
    },
    optional=[key.name for key in fields(World) if key.name != "friction"],
)


# MERGED: The simulated world of a recorded run, as its simulator announced it.


def recorded_world(bag: BagReader) -> World | None:
    for message in bag.messages(lambda channel: channel.topic.endswith("/world")):
        try:
            return World(**json.loads(decoding.decode(message).data))
        except (ValueError, TypeError, AttributeError) as error:
            raise InputError(f"{message.topic} of {bag.path} is not a world: {error}") from error
    return None
