"""The rig file: where it is found, and which keys it may hold."""

import copy
import os
from collections.abc import Iterable
from pathlib import Path

from simreal_ros.common import documents, paths
from simreal_ros.common.documents import Document, number, section, vector
from simreal_ros.common.errors import InputError
from simreal_ros.common.paths import user_path
from simreal_ros.common.text import read_text
from simreal_ros.robot import actuator
from simreal_ros.robot.servo_protocols import PROTOCOLS

FORMAT = 1
MAX_URDF_BYTES = 2**19
REHEARSAL, JOGGED = "rehearsal", "pose"  # as `hardware.aligned_on`, besides a checksum of servos
# The first line of a rig from a jogged pose. In one that has no `aligned_on`, nothing else tells.
JOGGED_HEADER = "# Aligned by `simreal align`, from a jogged pose. Units are SI.\n"


def _all_optional(properties: Document) -> Document:
    return section(properties, optional=properties)


def _whole(low: int, high: int) -> Document:
    return number(low, high) | {"type": "integer"}


_TEXT = {"type": "string", "minLength": 1}
_POSE = {"type": "object", "additionalProperties": number(-100, 100)}
_SERVO = section(
    {"id": _whole(0, 252), "zero": _whole(0, 4095), "reversed": {"type": "boolean"}},
    optional=["zero", "reversed"],
)
_HARDWARE = _all_optional(
    {
        "protocol": {"enum": list(PROTOCOLS)},
        "port": _TEXT,
        "baud": _whole(9600, 4_500_000),
        "rate": number(20, 500),
        "servos": {"type": "object", "additionalProperties": _SERVO},
        "lerobot": _TEXT,
        "controller": {
            "type": "string",
            "pattern": "^/?[A-Za-z_][A-Za-z0-9_]*(/[A-Za-z_][A-Za-z0-9_]*)*$",
        },
        "zeros": {"type": "object", "additionalProperties": number(-3.15, 3.15)},
        "aligned_on": {"type": "string"},
        "via": _POSE,
        "placement": number(0.001, 0.1),
        "confirm": {"enum": ["each", "first"]},
        "max_temperature": number(30, 85),
        "max_tool_speed": number(0.01, 50),
        "supply": number(3, 60),
        "low_supply": section(
            {"below": number(3, 60), "speed": number(0.01, 50), "target": number(0.001, 100)}
        ),
    }
)
_CAMERA = _all_optional(
    {
        "device": {"type": ["string", "integer"]},
        "info": _TEXT,
        "width": _whole(160, 8192),
        "height": _whole(120, 8192),
        "fps": number(5, 1000),
        "exposure": number(1e-4, 0.1),
        "readout": number(-0.1, 0.1),
    }
)
_SCHEMA = section(
    {
        "format": {"const": FORMAT},
        "name": _TEXT,
        "arm": section(
            {
                "urdf": _TEXT,
                "tip": _TEXT,
                "contact_pose": _POSE,
                "swing": {
                    "type": "object",
                    "minProperties": 1,
                    "additionalProperties": number(0.01, 10_000),
                },
                "follow_through": number(0, 0.5),
                "lag": number(0, 0.5),
                "actuator": actuator.SCHEMA,
                "hold": _POSE,
                "probe": _TEXT,
                "steering": number(0, 0.6),
                "contact_point": vector(number(-2, 2), 3),
                "striker": section(
                    {
                        "length": number(0.005, 1),
                        "diameter": number(0.005, 0.2),
                        "mass": number(0.001, 20),
                    },
                    optional=["mass"],
                ),
                "ignore": {"type": "array", "items": _TEXT},
            },
            optional=[
                *("follow_through", "lag", "actuator", "hold", "steering", "probe"),
                *("contact_point", "striker", "ignore"),
            ],
        ),
        "lane": section(
            {
                "origin": vector(number(-100, 100), 3),
                "heading": number(-6.3, 6.3),
                "length": number(0.01, 100),
                "width": number(0.01, 100),
            },
            optional=["heading"],
        ),
        "box": section({"size": vector(number(0.005, 2), 3), "mass": number(0.001, 100)}),
        "targets": section(
            {
                "min": number(0.001, 100),
                "max": number(0.001, 100),
                "tolerance": number(1e-4, 1),
                "width": number(2e-4, 100),
                "spread": number(0, 100),
            },
            optional=["width", "spread"],
        ),
        "speeds": section({"min": number(0.01, 50), "max": number(0.01, 50)}),
        "belief": section(
            {
                "friction": number(0.005, 5),
                "scatter": number(0, 0.25),
                "sensor_noise": number(0, 0.2),
            },
            optional=["scatter", "sensor_noise"],
        ),
        "tracking": _all_optional(
            {"moved": number(1e-4, 0.1), "still": number(1e-5, 0.1), "settle": number(0.02, 2)}
        ),
        "hardware": _HARDWARE,
        "camera": _CAMERA,
        "markers": _all_optional(
            {"dictionary": _TEXT, "box_size": number(0.01, 0.12), "cut_line": number(0.005, 2)}
        ),
        "scene": _all_optional(
            {
                "floor": _TEXT,
                "box_colour": vector(number(0, 1), 3),
                "camera_pose": vector(number(-100, 100), 6),
                "field_of_view": number(0.05, 3),
            }
        ),
        "world": {},  # listed for the spelling hints; sim/ alone looks inside
    },
    optional=["tracking", "hardware", "camera", "markers", "scene", "world"],
)


def bundled() -> dict[str, Path]:
    return {path.stem: path for path in sorted(paths.share().glob("config/rigs/*.yaml"))}


def locate(rig: str | os.PathLike[str]) -> Path:
    """The file of a bundled rig's name, or of a path."""
    if isinstance(rig, str) and (file := bundled().get(rig)):
        return file
    if not isinstance(rig, str | os.PathLike):
        raise InputError(f"a rig is given by its name or its file, not as {rig!r:.80}")
    path = user_path(rig)
    if not os.path.isfile(path):
        raise InputError(f"the rig '{rig}' is neither a file nor one of: {', '.join(bundled())}")
    return path


def read(rig: str | os.PathLike[str], overrides: Iterable[str]) -> tuple[Path, Document]:
    """A rig file's path, and its contents after the overrides, not yet checked."""
    path = locate(rig)
    text = read_text(path, documents.MAX_BYTES)
    document = documents.parse(text, str(path))
    hardware = document.get("hardware") or {}
    if text.startswith(JOGGED_HEADER.strip()) and isinstance(hardware, dict):
        document["hardware"] = hardware | {"aligned_on": hardware.get("aligned_on", JOGGED)}
    return path, documents.override(document, overrides)


def check(document: Document, source: str) -> None:
    documents.check_format(document, FORMAT, source)
    documents.check(document, _SCHEMA, source)


def inline_actuator(document: Document, path: Path) -> None:
    """Puts the actuator file's contents in place of its name, so that a bag holds them too."""
    arm = document.get("arm")
    if isinstance(arm, dict) and isinstance(arm.get("actuator"), str):
        file = paths.resolve(arm["actuator"], path.parent)
        arm["actuator"] = documents.load(file)
        documents.check_format(arm["actuator"], actuator.FORMAT, str(file))
        documents.check(arm["actuator"], actuator.SCHEMA, str(file))


def read_urdf(document: Document, path: Path) -> str:
    return read_text(paths.resolve(document["arm"]["urdf"], path.parent), MAX_URDF_BYTES)


# MERGED Keeps a rig's relative paths right when its file is written into another folder.

_ANCHORED = ("/", "~", "package://")
_PATHS = (
    ("arm", "urdf"),
    ("arm", "actuator"),
    ("camera", "info"),
    ("hardware", "lerobot"),
    ("scene", "floor"),
)


def relocated(document: Document, old_folder: Path, new_folder: Path) -> Document:
    document = copy.deepcopy(document)
    for part, key in _PATHS:
        name = document.get(part, {}).get(key)
        if not isinstance(name, str) or name.removeprefix("file://").startswith(_ANCHORED):
            continue
        file = paths.resolve(name, old_folder)
        if key != "lerobot" or file.is_file():  # that key may hold an id instead
            file = file.parent.resolve() / file.name
            document[part][key] = os.path.relpath(file, new_folder.resolve())
    return document
