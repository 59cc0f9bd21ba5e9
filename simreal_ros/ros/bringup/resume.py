"""Turns the options of ``--resume RUN`` into those that carry the run on."""

import copy
import json
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np

from simreal_ros.common import documents, paths
from simreal_ros.common.documents import Document
from simreal_ros.common.errors import InputError
from simreal_ros.common.paths import user_path
from simreal_ros.data import run_parts
from simreal_ros.data.bag.reader import BagReader
from simreal_ros.data.run_folder import RunFolder
from simreal_ros.evaluation.gate import Gate
from simreal_ros.pushing import rig_file
from simreal_ros.pushing.backends import BACKENDS
from simreal_ros.pushing.estimation.estimate import Estimate
from simreal_ros.pushing.measurement import source
from simreal_ros.pushing.options import OPTIONS
from simreal_ros.pushing.policies import catalog, custom
from simreal_ros.pushing.records.progress import Progress
from simreal_ros.pushing.records.run_info import RunInfo
from simreal_ros.pushing.rig import Rig
from simreal_ros.pushing.rig_file import relocated
from simreal_ros.pushing.worlds.world import World, recorded_world
from simreal_ros.robot import urdf
from simreal_ros.ros.bringup import scratch
from simreal_ros.ros.bringup.settings import Settings, absolute
from simreal_ros.version import __version__

# MERGED What an interrupted run has left: enough to start its nodes again as they were.


@dataclass(frozen=True)
class StoredRun:
    """``options`` are those that it ran with, and ``world`` is None for a real arm.

    ``notes`` say what could not be read.
    """

    folder: RunFolder
    info: RunInfo
    options: Document
    world: World | None
    progress: Progress
    notes: list[str]

    @classmethod
    def open(cls, path: Path) -> "StoredRun":
        """Refuses a run that is still going on, has finished, or cannot be carried on."""
        folder = run_parts.folder_of(path)
        if not folder.bag.is_dir():
            raise InputError(f"{path} is not a run's folder: it has no bag")
        with folder.lock():
            recorded = _read(folder)
            info = recorded.info
            if not (info and info.options):
                raise InputError(f"{folder.path} cannot be resumed: {_lack(folder, info)}")
            world = None if BACKENDS.choose(info.backend).real else _world(BagReader(folder.bag))
        run = cls(
            folder, info, info.options, world, Progress.after(recorded.pushes), recorded.notes
        )
        done = len(run.progress.trials)
        if any(isinstance(push.trial, int) and push.trial > done for push in run.progress.pushes):
            raise InputError(
                f"{folder.path} cannot be resumed: its bag has later trials, but lacks trial "
                + ". ".join([str(done + 1), *run.notes])
            )
        if ending := run._ending():
            raise InputError(
                f"{folder.path} has finished, and there is nothing to resume: {ending}. "
                f"`simreal report {folder.path}` says what it showed"
            )
        return run

    def write_rig(self, old_folder: Path, folder: Path) -> Path:
        """Writes the rig as the run had it, whatever has become of its file in ``old_folder``."""
        document = copy.deepcopy(self.info.rig.document)
        meshes = paths.resolve(document["arm"]["urdf"], old_folder).parent
        (folder / "arm.urdf").write_text(_anchored(self.info.rig.urdf, meshes), encoding="utf-8")
        document = relocated(document, old_folder, folder)
        document["arm"]["urdf"] = "arm.urdf"
        if self.world:
            document["world"] = self.world.to_document()
        (folder / "rig.yaml").write_text(documents.dump(document), encoding="utf-8")
        return folder / "rig.yaml"

    def _ending(self) -> str:
        trials, require = self.progress.trials, self.info.gate
        if require and (verdict := Gate.of(trials, require).verdict) != "inconclusive":
            return f"its gate ended with a {verdict}"
        complete = 0 < self.options["trials"] <= len(trials)
        return f"it made all its {len(trials)} trials" if complete else ""


def _read(folder: RunFolder) -> source.Source:
    try:
        return source.read(folder.path, judged=True)
    except InputError as error:
        raise InputError(f"{folder.path} cannot be resumed: {error}") from error


def _lack(folder: RunFolder, info: RunInfo | None) -> str:
    if not info:
        return "its bag does not describe a run of trials"
    if not info.policy:
        return "it is a replay, which can simply be made again"
    return (
        f"it did not record its options, as runs of version 0.2.0 and before do not. Start a new "
        f"run from what it had learnt, with `simreal run --calibration {folder.path}`, or with "
        f"`--policy {folder.path} --frozen` for a gate"
    )


def _world(bag: BagReader) -> World:
    if world := recorded_world(bag):
        return world
    raise InputError(
        f"{bag.path.parent} cannot be resumed: it ended before its simulated world was recorded, "
        "and so before its first trial. Start a new run"
    )


def _anchored(text: str, folder: Path) -> str:
    """The URDF with its relative paths, which start in ``folder``, made absolute."""
    robot = urdf.parse(text)
    meshes = [mesh for mesh in robot.iter("mesh") if "package://" not in mesh.get("filename", "")]
    for mesh in meshes:
        mesh.set("filename", str(paths.resolve(mesh.get("filename", ""), folder)))
    return ElementTree.tostring(robot, encoding="unicode") if meshes else text


# MERGED Tells the options that a resumed run must keep from those of the machine that it runs on.

# These hold for one start only.
OF_THE_MACHINE = (
    *("port", "camera", "domain", "dashboard", "dashboard_address", "markers", "gui", "rate"),
    *("peer_timeout", "params_file", "resume", "out", "record", "robots", "network"),
)
# These are carried on unless they are given anew.
REPLACEABLE = ("localiser", "namespace", "use_sim_time")
DEVICES = (
    *("hardware.port", "hardware.baud", "hardware.controller", "camera.device"),
    *("hardware.aligned_on", "hardware.max_tool_speed"),
)


def is_given(settings: Settings, name: str) -> bool:
    value = getattr(settings, name)
    return value != OPTIONS[name].default or (
        name in settings.given and value not in ("", (), None)
    )


def refuse(settings: Settings, run: StoredRun) -> None:
    """An option may be repeated as the run had it, so that its command can be typed again."""
    for problem in _problems(settings, run):
        raise InputError(f"{run.folder.path} cannot be resumed with these options: {problem}")


def _problems(settings: Settings, run: StoredRun) -> Iterator[str]:
    info = run.info
    if settings.robots:
        yield "'robots' starts several runs. Resume each robot's own folder"
    if not settings.record:
        yield "'record' is off, and a run's trials must all be on record"
    if settings.out and (
        run_parts.folder_of(user_path(settings.out)).path.resolve() != run.folder.path.resolve()
    ):
        yield "'out' names another folder, and a run goes on in its own"
    compared_by_content = ("rig", "overrides", "model", "policy", "calibration")
    for name, had in run.options.items():
        if name in OPTIONS and name not in (*REPLACEABLE, *compared_by_content):
            value = getattr(settings, name)
            if is_given(settings, name) and value != had and (value or had):
                yield f"'{name}' is {_shown(value)}, and the run's is {_shown(had)}"
    if is_given(settings, "policy") and not _is_its_policy(settings.policy, run):
        began = f"a saved {info.policy}" if info.trained else info.policy
        yield f"'policy' is {settings.policy}, and the run began with {began}"
    if info.code and custom.provenance(info.policy).get("sha256") != info.code["sha256"]:
        yield f"the 'policy' {info.policy} has been edited since it ran from {info.code['file']}"
    if (
        settings.calibration
        and _plain(Estimate.load(settings.calibration).to_document()) != info.start
    ):
        yield f"'calibration' is {settings.calibration}, which the run did not begin with"
    if settings.model and absolute(settings.model) != (run.world and run.world.model):
        yield f"'model' is {settings.model}, which the run did not have"
    yield from _rig_problems(settings, run)


def _is_its_policy(given: str, run: StoredRun) -> bool:
    if saved := catalog.saved_at(given):
        return bool(_plain(documents.load(saved)) == run.info.trained)
    return given == run.info.policy and not run.info.trained


def _rig_problems(settings: Settings, run: StoredRun) -> Iterator[str]:
    rig, had = run.info.rig, run.options["overrides"]
    if is_given(settings, "rig"):
        named = Rig.load(settings.rig, had)
        if named.name != rig.name:
            yield f"'rig' is {named.name}, and the run's is {rig.name}"
        for key, value, stored in _differences(_plain(named.document), rig.document):
            yield f"'rig' has '{key}' as {_shown(value)}, and the run has {_shown(stored)}"
        if named.urdf != rig.urdf:
            yield "'rig' has another URDF than the run had"
    whole: Document = rig.document | {"world": json.loads(run.world.to_json()) if run.world else {}}
    changed = documents.override(whole, [one for one in settings.overrides if one not in had])
    for key, value, stored in _differences(changed, whole):
        if run.world or not key.startswith("world."):
            yield f"'set' makes '{key}' {_shown(value)}, and the run has {_shown(stored)}"


def _differences(new: Any, old: Any, key: str = "") -> Iterator[tuple[str, Any, Any]]:
    """Each dotted key, other than a device's, with its two values."""
    if isinstance(new or {}, dict) and isinstance(old or {}, dict) and (new or old):
        new, old = new or {}, old or {}
        for name in dict.fromkeys([*new, *old]):
            yield from _differences(new.get(name), old.get(name), f"{key}.{name}".lstrip("."))
    elif new != old and key not in DEVICES:
        yield key, new, old


def _plain(document: Document) -> Any:
    """As it is once it has been stored."""
    return json.loads(json.dumps(document, default=str))


def _shown(value: Any) -> str:
    if isinstance(value, bool):
        return "on" if value else "off"
    return "none" if value in (None, "") else str(value)


_REMEMBER = ("trials", "policy", "calibrator", "recorder")  # the nodes that go by earlier trials


def options_to_record(run: Settings, overrides: list[str], changes: list[str]) -> str:
    """What a run must record to be resumed or repeated, which must say nothing of the true world.

    ``changes`` are those of the ``overrides`` that the user asked for.
    """
    kept = {name: getattr(run, name) for name in OPTIONS if name not in OF_THE_MACHINE}
    trials = OPTIONS["trials"].default_for("trials") if run.trials is None else run.trials
    kept |= {"trials": trials, "use_sim_time": run.on_sim_time, "model": ""}
    return json.dumps(kept | {"overrides": overrides, "changes": changes})


@dataclass(frozen=True)
class Resumption:
    """``settings`` start the run as it first began, but into the folder of its next part.

    Its nodes then catch up, from the pushes in the file ``progress``.
    """

    settings: Settings
    stored: StoredRun
    progress: Path

    @classmethod
    def of(cls, given: Settings) -> "Resumption":
        stored = StoredRun.open(user_path(given.resume))
        refuse(given, stored)
        folder = scratch.folder()
        stored.progress.save(progress := folder / "progress.jsonl")
        return cls(_carried_on(given, stored, folder), stored, progress)

    @property
    def notes(self) -> list[str]:
        run, notes = self.stored, list(self.stored.notes)
        if run.info.version != __version__:
            notes.append(f"version {run.info.version} began this run, and may have aimed otherwise")
        return [*notes, f"{run.folder.path} goes on with trial {len(run.progress.trials) + 1}"]

    def parameters_for(self, node: str) -> Document:
        """The targets go on from the run's seed. All other chance comes from a seed of this part's.

        That depends only on how far the run had got, so to start again is not to draw again.
        """
        own: Document = {"progress": str(self.progress)} if node in _REMEMBER else {}
        done = len(self.stored.progress.trials)
        if done and node != "trials" and OPTIONS["seed"].is_for(node):
            own["seed"] = int(
                np.random.default_rng([self.stored.info.seed, 3, done]).integers(2**63)
            )
        return own


def _carried_on(given: Settings, stored: StoredRun, folder: Path) -> Settings:
    info = stored.info
    options = {
        name: value
        for name, value in stored.options.items()
        if name in OPTIONS and not (name in REPLACEABLE and is_given(given, name))
    }
    rig = rig_file.locate(given.rig).absolute() if is_given(given, "rig") else Path(options["rig"])
    devices = [change for change in given.overrides if change.partition("=")[0].strip() in DEVICES]
    options |= {
        "rig": str(stored.write_rig(rig.parent, folder)),
        "overrides": tuple(devices),
        "policy": _written(info.trained, folder / "policy.yaml") or info.policy,
        "calibration": _written(info.start, folder / "calibration.yaml"),
        "out": str(stored.folder.next_part.path),
    }
    return replace(given, **options)


def _written(document: Document | None, file: Path) -> str:
    if not document:
        return ""
    file.write_text(documents.dump(document), encoding="utf-8")
    return str(file)
