"""A miss as a case: the target, and the world that explains it."""

import json
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from simreal_ros.calibration import offline
from simreal_ros.config import documents
from simreal_ros.config.documents import Document, number, section
from simreal_ros.config.rig import Rig
from simreal_ros.errors import InputError
from simreal_ros.evaluation import fitted_worlds
from simreal_ros.evaluation.regression.causes import CAUSES, Evidence
from simreal_ros.measurement.source import Source
from simreal_ros.records.push import LARGEST, SMALLEST, Push
from simreal_ros.sim.world import World

FORMAT = 1

_SCHEMA = section(
    {
        "format": {"const": FORMAT},
        "rig": {"type": "string"},
        "target": number(SMALLEST, LARGEST),
        "cause": {"enum": list(CAUSES)},
        "world": {"type": "object"},
        "happened": {"type": "object"},
    },
    optional=["happened"],
)


@dataclass(frozen=True)
class Case:
    """``happened`` is for people to read: no test depends on it."""

    name: str
    rig: str
    target: float
    cause: str
    world: World
    happened: Document

    def to_yaml(self) -> str:
        document = {"format": FORMAT, "rig": self.rig, "target": self.target, "cause": self.cause}
        document |= {"world": self.world.to_document(), "happened": self.happened}
        heading = f"# A simreal_ros regression case: {CAUSES[self.cause]}.\n"
        return heading + documents.dump(document)

    @classmethod
    def load(cls, path: Path) -> "Case":
        document = documents.load(path)
        documents.check_format(document, FORMAT, str(path))
        documents.check(document, _SCHEMA, str(path))
        world, happened = (
            World.from_document(document["world"], str(path)),
            document.get("happened"),
        )
        return cls(
            path.stem, document["rig"], document["target"], document["cause"], world, happened or {}
        )


def load_all(path: Path) -> list[Case]:
    if not path.exists():
        raise InputError(f"{path} does not exist: `simreal regress add RUN` makes cases")
    files = sorted([*path.glob("*.yaml"), *path.glob("*.yml")]) if path.is_dir() else [path]
    return [Case.load(file) for file in files]


def misses(source: Source, most: int | None = None) -> Iterator[Case]:
    """Each in the world as it was at the time, fitted to all the pushes between two changes."""
    rig, left = source.rig, len(source.pushes) if most is None else most
    for segment in offline.segments(rig, source.pushes):
        missed = [push for push in segment if push.success is False][:left]
        left -= len(missed)
        evidence = Evidence(rig, segment if missed else [])
        estimate = evidence.estimate
        for push in missed:
            assert push.target is not None
            world = (
                fitted_worlds.fitted(rig, estimate, push.target)
                if estimate.pushes
                else fitted_worlds.believed(rig)
            )
            yield _case(rig, push, push.target, world, evidence.cause(push, push.target))


def _case(rig: Rig, push: Push, target: float, world: World, cause: str) -> Case:
    """The name comes from the push alone, so that a run added twice gives no case twice."""
    facts = {"speed": push.speed, "miss": push.miss}
    if push.stop and push.direction is not None:
        facts["aside"] = push.sideways - push.target_y
    happened: Document = {"trial": push.trial, "outcome": push.outcome.value}
    happened |= {key: round(value, 4) for key, value in facts.items() if value is not None}
    mark = zlib.crc32(
        json.dumps([rig.name, push.trial, target, push.speed, push.distance]).encode()
    )
    return Case(
        f"miss_{1000 * target:04.0f}mm_{mark:08x}",
        rig.name,
        round(target, 4),
        cause,
        world,
        happened,
    )
