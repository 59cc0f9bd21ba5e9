"""The simulated world's true values: the rig file's ``world`` section."""

import json
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from simreal_ros.common import documents, paths
from simreal_ros.common.documents import Document, number, section, vector
from simreal_ros.common.errors import InputError
from simreal_ros.common.keys import by_name, integer, key, schema_of
from simreal_ros.data.bag import decoding
from simreal_ros.data.bag.reader import BagReader
from simreal_ros.pushing import rig_file

_FRICTION = number(0.005, 5)
_PATCH = section({"start": number(0, 100), "end": number(0, 100), "friction": _FRICTION})
_LIGHT = section(
    {
        "direction": vector(number(-100, 100), 3),
        "colour": vector(number(0, 1), 3),
        "ambient": number(0, 1),
    },
    optional=["direction", "colour", "ambient"],
)


def _one_or_two(item: Document) -> Document:
    return item | vector(item, 2) | {"type": ["number", "array"]}


@dataclass(frozen=True)
class World:
    """The true values of a simulated bench, which estimators and policies have to learn.

    Each field is a key of a rig file's ``world`` section, and states its own meaning and limits.
    """

    friction: float = key(_FRICTION, "The floor's coefficient of sliding friction.")
    friction_scatter: float = key(number(0, 0.25), "Its relative scatter per push.", default=0.0)
    drag: float = key(number(0, 20), "Viscous deceleration per speed.", unit="1/s", default=0.0)
    gain: float = key(number(0.05, 2), "The box's launch speed over that commanded.", default=1.0)
    gain_drop: float = key(number(0, 1), "How that falls with speed.", unit="s/m", default=0.0)
    sensor_noise: float = key(number(0, 0.2), "A measured slide's noise.", unit="m", default=0.0)
    sensor_scale: float = key(number(0.25, 4), "Measured over true position.", default=1.0)
    glitch_rate: float = key(number(0, 1), "The fraction of slides cut short.", default=0.0)
    latency: float = key(number(0, 1), "How late each strike starts.", unit="s", default=0.0)
    patch: Mapping[str, float] = key(_PATCH, "A stretch of another friction.", default={})
    jitter: float = key(number(0, 0.02), "The noise of each frame's pose.", unit="m", default=0.0)
    frame_rate: float = key(number(10, 250), "Of poses and images.", unit="Hz", default=50.0)
    image_size: Sequence[int] = key(
        vector(integer(160, 4096), 2),
        "An image's width and height.",
        unit="px",
        default=(1280, 400),
    )
    image_noise: float = key(number(0.5, 30), "A pixel's noise, in grey levels.", default=2.0)
    exposure: float = key(number(0, 0.05), "For the motion blur.", unit="s", default=0.004)
    light: Mapping[str, Any] = key(_LIGHT, "Gazebo's sun, and the ambient level.", default={})
    distractors: int = key(integer(0, 30), "How many objects lie by the lane.", default=0)
    servo_lag: float | None = key(
        number(0, 0.5), "The servos' time constant. Default: by their gain.", unit="s", default=None
    )
    backlash: float = key(number(0, 0.2), "The servos' play.", unit="rad", default=0.0)
    operator: bool = key({"type": "boolean"}, "Whether the operator is simulated.", default=True)
    rest: Mapping[str, float] = key(
        by_name(number(-7, 7)), "The pose in which the arm lies limp.", unit="rad", default={}
    )
    stamp_offset: float = key(number(-5, 5), "The error of image stamps.", unit="s", default=0.0)
    idle_temperature: float = key(number(0, 60), "Of an unloaded servo.", unit="°C", default=35.0)
    # What a real bench gets wrong. `workbench.py` says what follows from each.
    tilt: float | Sequence[float] = key(
        _one_or_two(number(-0.2, 0.2)),
        "The table's slope down to the left; or two, down to the far end and to the left.",
        unit="rad",
        default=0.0,
    )
    heading: float = key(number(-0.6, 0.6), "The lane's error of yaw.", unit="rad", default=0.0)
    shift: Sequence[float] = key(
        vector(number(-0.1, 0.1), 3), "Its error of position.", unit="m", default=(0.0, 0.0, 0.0)
    )
    mass_offset: float | Sequence[float] = key(
        _one_or_two(number(-0.5, 0.5)),
        "The box's centre of mass, to the left of its middle; or two, forward and left.",
        unit="m",
        default=0.0,
    )
    placement: float | Sequence[float] = key(
        _one_or_two(number(0, 0.3)),
        "The scatter with which the box is put down; or two, in position and in yaw.",
        unit="m and rad",
        default=0.0,
    )
    joint_zeros: Mapping[str, float] = key(
        by_name(number(-3.15, 3.15)),
        "Each joint's true angle where its encoder reads zero. Default: the rig's.",
        unit="rad",
        default={},
    )
    supply: float = key(number(4, 15), "The servos' voltage.", unit="V", default=12.0)
    tip_friction: float = key(number(0, 2), "Between the arm and the box.", default=0.4)
    restitution: float = key(number(0, 0.9), "Of a blow on the box.", default=0.3)
    model: str = key(
        {"type": "string"}, "The user's own, in place of the physical values above.", default=""
    )

    def refuse(self, keys: Iterable[str], reason: str) -> None:
        """Raise ``InputError`` if any of these keys is set, for a simulator that cannot play it."""
        if refused := [name for name in keys if name in self.to_document()]:
            raise InputError(f"'world.{refused[0]}' {reason}")

    def to_json(self) -> str:
        """Every value, as the simulator announces them for a run's record."""
        return json.dumps(asdict(self))

    def to_document(self) -> Document:
        """The values that differ from their defaults."""
        plain, own = json.loads(World(0.0).to_json()), json.loads(self.to_json())
        return {name: value for name, value in own.items() if value != plain[name]}

    @classmethod
    def load(
        cls, rig: str | os.PathLike[str], overrides: Iterable[str] = (), any_model: bool = False
    ) -> "World":
        """Read the ``world`` section of a rig.

        Args:
            rig: A bundled rig's name, or a rig file's path.
            overrides: Settings such as ``world.friction=0.3``, as ``--set`` takes them.
            any_model: Whether the caller can simulate a user's ``model``. If not, it is refused.

        Raises:
            InputError: The rig cannot be read, or a value is missing or out of range.
        """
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
        """A world from the checked keys of a ``world`` section. Errors name ``source``."""
        documents.check({"world": values}, section({"world": schema_of(cls)}), source)
        if "patch" in values and values["patch"]["start"] >= values["patch"]["end"]:
            raise InputError(f"{source}: 'world.patch.start' must be below 'world.patch.end'")
        return cls(**values)


def nearest_allowed(name: str, value: float) -> float:
    """The nearest value that a world may have, to four figures so that its file stays readable."""
    limits = schema_of(World)["properties"][name]
    return float(f"{min(max(value, limits['minimum']), limits['maximum']):.4g}")


def recorded_world(bag: BagReader) -> World | None:
    """The world that a recorded run's simulator announced. None for a run on a real robot."""
    for message in bag.messages(lambda channel: channel.topic.endswith("/world")):
        try:
            return World(**json.loads(decoding.decode(message).data))
        except (ValueError, TypeError, AttributeError) as error:
            raise InputError(f"{message.topic} of {bag.path} is not a world: {error}") from error
    return None
