"""Turns ``--resume RUN`` into the options that start the run's nodes again as they first began."""

import copy
import json
import shlex
from collections.abc import Iterator, Set
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np

from simreal_ros.common import documents, paths
from simreal_ros.common.documents import Document
from simreal_ros.common.errors import InputError
from simreal_ros.common.paths import user_path
from simreal_ros.data.bag.reader import BagReader
from simreal_ros.data.run_folder import RunFolder
from simreal_ros.evaluation.gate import Gate
from simreal_ros.pushing import rig_file
from simreal_ros.pushing.backends import BACKENDS
from simreal_ros.pushing.estimation.estimate import Estimate
from simreal_ros.pushing.measurement import source
from simreal_ros.pushing.options import OPTIONS, RunOptions
from simreal_ros.pushing.policies import catalog, custom
from simreal_ros.pushing.records.progress import Progress
from simreal_ros.pushing.records.run_info import RunInfo
from simreal_ros.pushing.rig import Rig
from simreal_ros.pushing.rig_file import relocated
from simreal_ros.pushing.worlds.world import World, recorded_world
from simreal_ros.robot import urdf
from simreal_ros.version import __version__

# The options of the computer that a run is started on. They hold for one start only.
_NOT_RECORDED = (
    *("port", "camera", "domain", "dashboard", "dashboard_address", "markers", "gui", "rate"),
    *("peer_timeout", "params_file", "resume", "out", "record", "robots", "network", "no_report"),
)
# The options that are kept unless they are given anew.
_REPLACEABLE = ("localiser", "namespace", "use_sim_time")
# The keys of the rig that may change between parts.
_DEVICE_KEYS = (
    *("hardware.port", "hardware.baud", "hardware.controller", "camera.device"),
    *("hardware.aligned_on", "hardware.max_tool_speed"),
)
_NODES_THAT_CATCH_UP = ("trials", "policy", "calibrator", "recorder")


def options_to_record(run: RunOptions, overrides: list[str], changes: list[str]) -> str:
    """The JSON that a run records of its options, so that it can be resumed or repeated.

    Args:
        run: The options, with the defaults filled in.
        overrides: All changes to the rig. Like ``changes``, they must hold no true value of a
            simulated world.
        changes: Those of the ``overrides`` that the user asked for.
    """
    kept = {name: getattr(run, name) for name in OPTIONS if name not in _NOT_RECORDED}
    trials = OPTIONS["trials"].default_for("trials") if run.trials is None else run.trials
    kept |= {"trials": trials, "model": ""}
    return json.dumps(kept | {"overrides": overrides, "changes": changes})


@dataclass(frozen=True)
class Restart:
    """What a launcher needs to carry an interrupted run on.

    Attributes:
        options: The values of the run options that start the run as it first began, but record
            into the folder of its next part. They replace the launcher's own.
        stored: The run so far.
        progress: The file of its pushes, from which the nodes catch up.
    """

    options: Document
    stored: "StoredRun"
    progress: Path

    @classmethod
    def prepare(cls, options: RunOptions, named: Set[str], folder: Path) -> "Restart":
        """Reads the run that ``options.resume`` names, and writes the files that its nodes need.

        Args:
            options: The options as the launcher has them.
            named: The options that the user named, even if only to repeat a default.
            folder: An empty folder for those files, which lasts as long as the run.

        Raises:
            InputError: The run cannot be resumed, or not with these options.
        """
        stored = StoredRun.open(user_path(options.resume))
        given = {name for name in OPTIONS if _is_given(options, name, named)}
        if problem := next(_contradictions(options, given, stored), ""):
            raise InputError(
                f"{stored.folder.path} cannot be resumed with these options: {problem}"
            )
        stored.progress.save(progress := folder / "progress.jsonl")
        return cls(_restored_options(options, given, stored, folder), stored, progress)

    @property
    def notes(self) -> list[str]:
        """For the user: what could not be read, and with which trial the run goes on."""
        run, notes = self.stored, list(self.stored.notes)
        if run.info.version != __version__:
            notes.append(f"version {run.info.version} began this run, and may have aimed otherwise")
        return [*notes, f"{run.folder.path} goes on with trial {len(run.progress.trials) + 1}"]

    def parameters_for(self, node: str) -> Document:
        """The parameters that ``node`` gets in a resumed run: ``progress``, and a new ``seed``.

        The targets go on from the run's seed. All other randomness comes from a seed of this part,
        which depends only on how far the run had got. So restarting gives no second draw.
        """
        own: Document = {"progress": str(self.progress)} if node in _NODES_THAT_CATCH_UP else {}
        done = len(self.stored.progress.trials)
        if done and node != "trials" and OPTIONS["seed"].is_for(node):
            own["seed"] = int(
                np.random.default_rng([self.stored.info.seed, 3, done]).integers(2**63)
            )
        return own


def _is_given(options: RunOptions, name: str, named: Set[str]) -> bool:
    value = getattr(options, name)
    return value != OPTIONS[name].default or (name in named and value not in ("", (), None))


def _restored_options(
    options: RunOptions, given: Set[str], stored: "StoredRun", folder: Path
) -> Document:
    info = stored.info
    kept = {
        name: value
        for name, value in stored.options.items()
        if name in OPTIONS and not (name in _REPLACEABLE and name in given)
    }
    rig = rig_file.locate(options.rig).absolute() if "rig" in given else Path(kept["rig"])
    devices = [one for one in options.overrides if one.partition("=")[0].strip() in _DEVICE_KEYS]
    return kept | {
        "rig": str(stored.write_rig(rig.parent, folder)),
        "overrides": tuple(devices),
        "policy": _write(info.trained, folder / "policy.yaml") or info.policy,
        "calibration": _write(info.start, folder / "calibration.yaml"),
        "out": str(stored.folder.next_part.path),
    }


def _write(document: Document | None, file: Path) -> str:
    """Writes the document, if there is one, and returns the file's name or else nothing."""
    if not document:
        return ""
    file.write_text(documents.dump(document), encoding="utf-8")
    return str(file)


@dataclass(frozen=True)
class StoredRun:
    """What an interrupted run has left in its bags: enough to start its nodes again.

    Attributes:
        folder: The folder of the whole run.
        info: The run's description, from the ``run`` topic.
        options: The run options that it recorded.
        world: The simulated world's true values, or None for a real arm.
        progress: Its pushes.
        notes: What could not be read, for the user.
    """

    folder: RunFolder
    info: RunInfo
    options: Document
    world: World | None
    progress: Progress
    notes: list[str]

    @classmethod
    def open(cls, path: Path) -> "StoredRun":
        """Reads the run that has ``path`` as its folder, or as one of its parts.

        Raises:
            InputError: The run is still going on, has finished, or lacks what resuming needs.
        """
        folder = RunFolder.holding(path)
        if not folder.bag.is_dir():
            raise InputError(f"{path} is not a run's folder: it has no bag")
        with folder.lock():
            recorded = _read_pushes(folder)
            info = recorded.info
            if not (info and info.options):
                raise InputError(
                    f"{folder.path} cannot be resumed: {_what_is_missing(folder, info)}"
                )
            world = (
                None if BACKENDS.choose(info.backend).real else _read_world(BagReader(folder.bag))
            )
        run = cls(
            folder, info, info.options, world, Progress.after(recorded.pushes), recorded.notes
        )
        done = len(run.progress.trials)
        if any(isinstance(push.trial, int) and push.trial > done for push in run.progress.pushes):
            raise InputError(
                f"{folder.path} cannot be resumed: its bag has later trials, but lacks trial "
                + ". ".join([str(done + 1), *run.notes])
            )
        if ending := run._why_finished():
            raise InputError(
                f"{folder.path} has finished, and there is nothing to resume: {ending}. "
                f"`simreal report {shlex.quote(str(folder.path))}` says what it showed"
            )
        return run

    def write_rig(self, old_folder: Path, folder: Path) -> Path:
        """Writes the rig as the run had it into ``folder``, and returns the file.

        Its relative paths start in ``old_folder``, where its own file need no longer be.
        """
        document = copy.deepcopy(self.info.rig.document)
        meshes = paths.resolve(document["arm"]["urdf"], old_folder).parent
        (folder / "arm.urdf").write_text(
            _with_absolute_meshes(self.info.rig.urdf, meshes), encoding="utf-8"
        )
        document = relocated(document, old_folder, folder)
        document["arm"]["urdf"] = "arm.urdf"
        if self.world:
            document["world"] = self.world.to_document()
        (folder / "rig.yaml").write_text(documents.dump(document), encoding="utf-8")
        return folder / "rig.yaml"

    def _why_finished(self) -> str:
        trials, require = self.progress.trials, self.info.gate
        if require and (verdict := Gate.of(trials, require).verdict) != "inconclusive":
            return f"its gate ended with a {verdict}"
        complete = 0 < self.options["trials"] <= len(trials)
        return f"it made all its {len(trials)} trials" if complete else ""


def _read_pushes(folder: RunFolder) -> source.Source:
    try:
        return source.read(folder.path, judged=True)
    except InputError as error:
        raise InputError(f"{folder.path} cannot be resumed: {error}") from error


def _what_is_missing(folder: RunFolder, info: RunInfo | None) -> str:
    if not info:
        return "its bag does not describe a run of trials"
    if not info.policy:
        return "it is a replay, which can simply be made again"
    path = shlex.quote(str(folder.path))
    return (
        f"it did not record its options, as runs of version 0.2.0 and before do not. Start a new "
        f"run from what it had learnt, with `simreal run --calibration {path}`, or with "
        f"`--policy {path} --frozen` for a gate"
    )


def _read_world(bag: BagReader) -> World:
    if world := recorded_world(bag):
        return world
    raise InputError(
        f"{bag.path.parent} cannot be resumed: it ended before its simulated world was recorded, "
        "and so before its first trial. Start a new run"
    )


def _with_absolute_meshes(text: str, folder: Path) -> str:
    """The URDF with its relative paths, which start in ``folder``, made absolute."""
    robot = urdf.parse(text)
    meshes = [mesh for mesh in robot.iter("mesh") if "package://" not in mesh.get("filename", "")]
    for mesh in meshes:
        mesh.set("filename", str(paths.resolve(mesh.get("filename", ""), folder)))
    return ElementTree.tostring(robot, encoding="unicode") if meshes else text


def _contradictions(options: RunOptions, given: Set[str], run: StoredRun) -> Iterator[str]:
    """Says how the options that were ``given`` contradict the run's.

    An option may be repeated as the run had it, so that the run's command can be typed again.
    """
    info = run.info
    if options.robots:
        yield "'robots' starts several runs. Resume each robot's own folder"
    if not options.record:
        yield "'record' is off, and a run's trials must all be on record"
    if options.out and (
        RunFolder.holding(user_path(options.out)).path.resolve() != run.folder.path.resolve()
    ):
        yield "'out' names another folder, and a run goes on in its own"
    compared_by_content = ("rig", "overrides", "model", "policy", "calibration")
    for name, had in run.options.items():
        if name in OPTIONS and name not in (*_REPLACEABLE, *compared_by_content):
            value = getattr(options, name)
            if name in given and value != had and (value or had):
                yield f"'{name}' is {_shown(value)}, and the run's is {_shown(had)}"
    if "policy" in given and not _is_its_policy(options.policy, run):
        began = f"a saved {info.policy}" if info.trained else info.policy
        yield f"'policy' is {options.policy}, and the run began with {began}"
    if info.code and custom.provenance(info.policy).get("sha256") != info.code["sha256"]:
        yield f"the 'policy' {info.policy} has been edited since it ran from {info.code['file']}"
    if (
        options.calibration
        and _as_stored(Estimate.load(options.calibration).to_document()) != info.start
    ):
        yield f"'calibration' is {options.calibration}, which the run did not begin with"
    model = str(user_path(options.model).absolute())
    if options.model and model != (run.world and run.world.model):
        yield f"'model' is {options.model}, which the run did not have"
    yield from _rig_contradictions(options, given, run)


def _is_its_policy(policy: str, run: StoredRun) -> bool:
    if saved := catalog.saved_at(policy):
        return bool(_as_stored(documents.load(saved)) == run.info.trained)
    return policy == run.info.policy and not run.info.trained


def _rig_contradictions(options: RunOptions, given: Set[str], run: StoredRun) -> Iterator[str]:
    rig, had = run.info.rig, run.options["overrides"]
    if "rig" in given:
        named = Rig.load(options.rig, had)
        if named.name != rig.name:
            yield f"'rig' is {named.name}, and the run's is {rig.name}"
        for key, value, stored in _differences(_as_stored(named.document), rig.document):
            yield f"'rig' has '{key}' as {_shown(value)}, and the run has {_shown(stored)}"
        if named.urdf != rig.urdf:
            yield "'rig' has another URDF than the run had"
    whole: Document = rig.document | {"world": json.loads(run.world.to_json()) if run.world else {}}
    changed = documents.override(whole, [one for one in options.overrides if one not in had])
    for key, value, stored in _differences(changed, whole):
        if run.world or not key.startswith("world."):
            yield f"'set' makes '{key}' {_shown(value)}, and the run has {_shown(stored)}"


def _differences(new: Any, old: Any, key: str = "") -> Iterator[tuple[str, Any, Any]]:
    """Each dotted key that differs, other than a device's, with its new and old values."""
    if isinstance(new or {}, dict) and isinstance(old or {}, dict) and (new or old):
        new, old = new or {}, old or {}
        for name in dict.fromkeys([*new, *old]):
            yield from _differences(new.get(name), old.get(name), f"{key}.{name}".lstrip("."))
    elif new != old and key not in _DEVICE_KEYS:
        yield key, new, old


def _as_stored(document: Document) -> Any:
    """The document as it reads back from JSON."""
    return json.loads(json.dumps(document, default=str))


def _shown(value: Any) -> str:
    if isinstance(value, bool):
        return "on" if value else "off"
    return "none" if value in (None, "") else str(value)
