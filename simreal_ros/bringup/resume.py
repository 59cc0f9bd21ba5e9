"""Turns the options of ``--resume RUN`` into those that carry the run on."""

import json
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from simreal_ros.bringup import contradictions, scratch
from simreal_ros.bringup.contradictions import DEVICES, OF_THE_MACHINE, REPLACEABLE, is_given
from simreal_ros.bringup.settings import Settings
from simreal_ros.bringup.stored_run import StoredRun
from simreal_ros.config import documents, rig_file
from simreal_ros.config.documents import Document
from simreal_ros.config.options import OPTIONS
from simreal_ros.config.resources import user_path
from simreal_ros.version import __version__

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
        contradictions.refuse(given, stored)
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
