"""The rig file: where it is found, and which keys it may hold."""

import os
from collections.abc import Iterable
from pathlib import Path

from simreal_ros.errors import InputError
from simreal_ros.model import documents, resources
from simreal_ros.model.documents import Document, number, section, vector
from simreal_ros.model.text import read_text

FORMAT = 1
MAX_URDF_BYTES = 2**19

_TEXT = {"type": "string", "minLength": 1}
_SCHEMA = section(
    {
        "format": {"const": FORMAT},
        "name": _TEXT,
        "arm": section(
            {
                "urdf": _TEXT,
                "tip": _TEXT,
                "contact_pose": {"type": "object", "additionalProperties": number(-100, 100)},
                "swing": {
                    "type": "object",
                    "minProperties": 1,
                    "additionalProperties": number(0.01, 10_000),
                },
                "follow_through": number(0, 0.5),
            },
            optional=["follow_through"],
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
            {"min": number(0.001, 100), "max": number(0.001, 100), "tolerance": number(1e-4, 1)}
        ),
        "speeds": section({"min": number(0.01, 50), "max": number(0.01, 50)}),
        "belief": section({"friction": number(0.005, 5)}),
        "tracking": section(
            {"moved": number(1e-4, 0.1), "still": number(1e-5, 0.1), "settle": number(0.02, 2)},
            optional=["moved", "still", "settle"],
        ),
        "world": {},  # listed for the spelling hints; sim/ alone looks inside
    },
    optional=["tracking", "world"],
)


def locate(rig: str | os.PathLike[str]) -> Path:
    """The file of a bundled rig's name, or of a path."""
    bundled = {path.stem: path for path in sorted(resources.share().glob("config/rigs/*.yaml"))}
    if isinstance(rig, str) and rig in bundled:
        return bundled[rig]
    path = Path(rig).expanduser()
    if not path.is_file():
        raise InputError(f"the rig '{rig}' is neither a file nor one of: {', '.join(bundled)}")
    return path


def read(rig: str | os.PathLike[str], overrides: Iterable[str]) -> tuple[Path, Document]:
    """A rig file's path, and its contents after the overrides, not yet checked."""
    path = locate(rig)
    return path, documents.override(documents.load(path), overrides)


def check(document: Document, source: str) -> None:
    documents.check_format(document, FORMAT, source)
    documents.check(document, _SCHEMA, source)


def urdf_path(document: Document, path: Path) -> Path:
    return resources.resolve(document["arm"]["urdf"], path.parent)


def read_urdf(document: Document, path: Path) -> str:
    return read_text(urdf_path(document, path), MAX_URDF_BYTES)
