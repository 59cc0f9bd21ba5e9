"""What an interrupted run has left: enough to start its nodes again as they were."""

import copy
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

from simreal_ros.config import documents, resources
from simreal_ros.config.backends import BACKENDS
from simreal_ros.config.documents import Document
from simreal_ros.config.relocation import relocated
from simreal_ros.errors import InputError
from simreal_ros.evaluation.gate import Gate
from simreal_ros.measurement import source
from simreal_ros.records import run_parts
from simreal_ros.records.bag_reader import BagReader
from simreal_ros.records.progress import Progress
from simreal_ros.records.run_folder import RunFolder
from simreal_ros.records.run_info import RunInfo
from simreal_ros.robot import urdf
from simreal_ros.sim import recorded_world
from simreal_ros.sim.world import World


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
        meshes = resources.resolve(document["arm"]["urdf"], old_folder).parent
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
    if world := recorded_world.read(bag):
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
        mesh.set("filename", str(resources.resolve(mesh.get("filename", ""), folder)))
    return ElementTree.tostring(robot, encoding="unicode") if meshes else text
