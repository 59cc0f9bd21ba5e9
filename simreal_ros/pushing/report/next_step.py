"""Suggests the one command that a user should run next, after a run or on any other SOURCE."""

import json
import shlex
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from simreal_ros.common.documents import Document
from simreal_ros.common.errors import InputError
from simreal_ros.data.bag.reader import BagReader
from simreal_ros.data.run_folder import RunFolder
from simreal_ros.evaluation.gate import Gate
from simreal_ros.pushing import rig_file
from simreal_ros.pushing.analysis.audit import Audit
from simreal_ros.pushing.estimation import experiment_design
from simreal_ros.pushing.estimation.estimate import Estimate
from simreal_ros.pushing.measurement.source import Source
from simreal_ros.pushing.options import OPTIONS
from simreal_ros.pushing.policies import catalog, custom
from simreal_ros.pushing.worlds.world import World, recorded_world

_REQUIREMENTS = (0.95, 0.9, 0.8, 0.7, 0.6, 0.5)
_PATIENCE = 300  # trials, within which a suggested gate should be settled
_SET_UP = ("backend", "tracker", "localiser", "reset", "namespace", "min_chance")


class Step(NamedTuple):
    """A suggested command: its ``purpose``, and the ``arguments`` after the program's name."""

    purpose: str
    arguments: tuple[str, ...]

    def command(self, program: str = "simreal") -> str:
        """The line to type, quoted for a shell."""
        return shlex.join([program, *self.arguments])


def after(path: Path, source: Source, estimate: Estimate, judged: Audit) -> Step:
    """Chooses the next step: to resume, diagnose, export, train, or gate the frozen policy.

    Args:
        path: Where ``source`` was read from.
        source: The pushes so far.
        estimate: Their calibration.
        judged: The gate's verdict on them.
    """
    options = source.info.options if source.info else None
    folder = RunFolder.holding(path.resolve()) if options else RunFolder(path.resolve())
    name, done = str(folder.path), sum(push.final for push in source.pushes)
    diagnose = Step("Find what costs the most hits", ("diagnose", name))
    export = Step("Get the friction for your own simulator", ("export", name))
    if options and done < options["trials"] and not _settled(source, options["gate"]):
        return Step("Carry this run on", ("run", "--resume", name))
    if judged.gate.trials:
        return export if judged.verdict == "pass" else diagnose
    if not estimate.pushes:
        return diagnose
    if not (source.info and options and judged.gate.learning):
        return export
    own = custom.is_class(method := source.info.policy)
    if not (own or method in catalog.METHODS):
        return Step("Train a policy on these pushes", ("train", name, "--policy", "calibrated"))
    if not (require := _within_reach(source, estimate)):
        return diagnose
    policy = ("--calibration", name, "--policy", method) if own else ("--policy", name)
    return Step(
        f"Freeze this policy, and test on fresh trials whether it hits over {require:.0%}",
        ("run", *_same_set_up(options, folder), *policy, "--gate", f"{require:g}"),
    )


def _settled(source: Source, require: float | None) -> bool:
    """Whether the run's own gate has ended it. Only that gate decides on resuming."""
    return bool(require and Gate.of(source.pushes, require).verdict != "inconclusive")


def _within_reach(source: Source, estimate: Estimate) -> float | None:
    """The highest requirement that a gate should pass, going by the model and by the last half."""
    hits = [push.success for push in source.pushes if push.success is not None]
    late = hits[len(hits) // 2 :]
    rate = min(
        experiment_design.advise(estimate, source.rig).success, (sum(late) + 1) / (len(late) + 1)
    )
    for require in (require for require in _REQUIREMENTS if require < rate):
        if (Gate(require).more_trials(rate) or _PATIENCE) < _PATIENCE:
            return require
    return None


def _same_set_up(options: Document, folder: RunFolder) -> Iterator[str]:
    """The flags with which a new run has the same rig, backend and world."""
    bundled = {str(file.absolute()): name for name, file in rig_file.bundled().items()}
    given = {"rig": bundled.get(options["rig"], options["rig"])}
    given |= {name: options.get(name) for name in _SET_UP}
    if given["tracker"] != "learned":
        del given["localiser"]
    for name, value in given.items():
        if value not in (None, OPTIONS[name].default):
            yield from (OPTIONS[name].flag, str(value))
    changes = [*options.get("changes", ()), *_world_changes(options["rig"], folder)]
    for change in changes:
        yield from ("--set", change)


def _world_changes(rig: str, folder: RunFolder) -> Iterator[str]:
    """The ``--set`` values that gave the recorded world.

    The run's options leave these out, because other nodes than the simulator hear them.
    """
    if world := recorded_world(BagReader(folder.bag)):
        stated: Document = {}
        with suppress(InputError):  # the rig has no world, or its file has gone
            stated = json.loads(World.load(rig, any_model=True).to_json())
        played = json.loads(world.to_json()) if stated else world.to_document()
        for key in (key for key in played if played[key] != stated.get(key)):
            yield f"world.{key}={json.dumps(played[key], ensure_ascii=False)}"
