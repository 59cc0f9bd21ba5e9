"""Many robots' runs: finding them, calibrating each, and pooling those of one rig."""

import json
import zlib
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from simreal_ros.common.documents import Document
from simreal_ros.common.errors import InputError, NotEnoughEvidence, listed
from simreal_ros.common.paths import user_path
from simreal_ros.data.recording import AUTOMATIC, Selection
from simreal_ros.data.run_folder import RunFolder
from simreal_ros.pushing.estimation import offline, pooling
from simreal_ros.pushing.estimation.estimate import Estimate
from simreal_ros.pushing.measurement import source
from simreal_ros.pushing.measurement.bag_pushes import SeveralRobots
from simreal_ros.pushing.measurement.source import Source
from simreal_ros.pushing.records import repeats
from simreal_ros.pushing.rig import Rig


@dataclass(frozen=True)
class Robot:
    """One robot of a fleet, calibrated on its own pushes.

    Attributes:
        name: Its source's path, with its namespace if that holds several robots.
        build: A checksum of the arm and the box, which tells apart rigs that share a name.
        length: The length of a typical slide, in metres.
        estimate: Its calibration.
        notes: What was assumed or left out, for the user.
        fingerprints: By these, a copy of its recording is known.
    """

    name: str
    build: str
    length: float
    estimate: Estimate
    notes: list[str]
    fingerprints: frozenset[Hashable] = frozenset()


def runs_in(paths: Sequence[Path]) -> list[Path]:
    """The runs that the paths name, each once. A folder of runs stands for all those in it."""
    found: list[Path] = []
    for path in map(user_path, paths):
        inside = sorted(bag.parent for bag in path.glob("*/bag")) if path.is_dir() else []
        found += inside if inside and not RunFolder(path).bag.exists() else [path]
    return list({path.resolve(): path for path in found}.values())


@dataclass(frozen=True)
class FleetTask:
    """Reads and calibrates one source, on any worker. ``rig`` is for a source that names none."""

    name: str
    path: Path
    rig: Rig
    selection: Selection = AUTOMATIC

    def run(self) -> list[Robot]:
        """Calibrates each robot in the source."""
        return [self._calibrate(name, recorded) for name, recorded in self._sources()]

    def _sources(self) -> Iterator[tuple[str, Source]]:
        try:
            yield self.name, source.read(self.path, None, self.selection, self.rig)
        except SeveralRobots as several:
            for namespace in several.namespaces:
                one = replace(self.selection, namespace=namespace)
                yield f"{self.name}:/{namespace}", source.read(self.path, None, one, self.rig)

    def _calibrate(self, name: str, recorded: Source) -> Robot:
        """Uses its own pushes alone: what it started from may be this very fleet's prior."""
        rig, notes = recorded.rig, [f"{name}: {note}" for note in recorded.notes]
        if recorded.info is None:
            notes.append(f"{name} names no rig, and is taken to be of '{rig.name}'")
        build = zlib.crc32(json.dumps([rig.urdf, rig.box.size, rig.box.mass]).encode())
        estimate = offline.calibrate(replace(recorded, start=None)).estimate
        seen = repeats.fingerprints(recorded.pushes, recorded.stamps)
        return Robot(name, f"{build:08x}", rig.targets.middle, estimate, notes, seen)


def pool(robots: Sequence[Robot]) -> tuple[Estimate, Document]:
    """Pools the robots' frictions into a prior for a new robot, and names any unlike the rest.

    A robot without slides is left out, and so is a copy of another's recording.

    Returns:
        The prior, and the findings as ``simreal fleet --json`` gives them.

    Raises:
        InputError: The robots are not all of one rig.
        NotEnoughEvidence: Fewer than two robots are left.
    """
    _check_one_rig(robots)
    notes = [note for robot in robots for note in robot.notes]
    notes += [
        f"{one.name} holds no slide, and is left out" for one in robots if not one.estimate.pushes
    ]
    robots, repeated = _each_once([robot for robot in robots if robot.estimate.pushes])
    notes += repeated
    if len(robots) < 2:
        few = f"a fleet takes two robots or more, and there are {len(robots)}"
        raise NotEnoughEvidence("; ".join([few, *repeated[:1]]))
    found = pooling.pool([robot.estimate.effective_curve for robot in robots], robots[0].length)
    pushes = sum(one.estimate.pushes for n, one in enumerate(robots) if n not in found.unlike)
    prior = Estimate(robots[0].estimate.rig, pushes, [], [], found.prior)
    return prior, {
        "rig": prior.rig,
        "friction": vars(prior.friction),
        "spread": found.spread,
        "unlike": [robots[index].name for index in found.unlike],
        "robots": [
            {
                "name": robot.name,
                "pushes": robot.estimate.pushes,
                **vars(robot.estimate.effective_curve.interval(found.prior.speed)),
                "unlike": found.unlike.get(index),
            }
            for index, robot in enumerate(robots)
        ],
        "notes": notes,
    }


def _each_once(robots: Sequence[Robot]) -> tuple[list[Robot], list[str]]:
    """Keeps the fullest of the recordings that share pushes, and gives a note on each other one.

    A copy would pass for a robot that agrees, and narrow the spread.
    """
    owners: dict[Hashable, str] = {}
    kept, notes = set(), []
    for index, robot in sorted(enumerate(robots), key=lambda item: -item[1].estimate.pushes):
        if same := min((owners[one] for one in robot.fingerprints if one in owners), default=None):
            notes.append(f"{robot.name} holds the same pushes as {same}, and is left out")
        else:
            owners |= dict.fromkeys(robot.fingerprints, robot.name)
            kept.add(index)
    return [robots[index] for index in sorted(kept)], notes


def _check_one_rig(robots: Sequence[Robot]) -> None:
    groups = defaultdict(list)
    for robot in robots:
        groups[robot.estimate.rig, robot.build].append(robot.name)
    if len(groups) > 1:
        names = "; ".join(f"'{rig}': {listed(group)}" for (rig, _), group in groups.items())
        raise InputError(
            f"these robots differ in their rig's name, URDF or box: pool each group apart. {names}"
        )
