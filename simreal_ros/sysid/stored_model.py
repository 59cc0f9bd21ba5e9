"""A corrected model in its folder, beside the model as it came, from which draws are made.

Each file that the correction changed has its original beside it, as ``NAME.orig``. The two models
share all other files.
"""

import uuid
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

from simreal_ros.common.documents import Document
from simreal_ros.common.errors import InputError
from simreal_ros.engines import model_files
from simreal_ros.engines.catalog import open_model
from simreal_ros.engines.model_files import MJB, MJCF, ModelCopy, ModelFiles
from simreal_ros.engines.parameters import Values
from simreal_ros.engines.simulator import Simulator

_SUFFIXES = (".xml", ".mjcf", MJB, ".sdf", ".world", ".urdf")


def beside(corrected: ModelCopy, original: ModelCopy, folder: Path) -> tuple[ModelCopy, Document]:
    """The files that keep the original beside a corrected model, and the result file's listing."""
    stored = {
        path: path if corrected.get(path) == content else path.with_name(f"{path.name}.orig")
        for path, content in original.items()
    }

    def name(path: Path) -> str:
        return path.absolute().relative_to(folder.absolute()).as_posix()

    listing = {name(path): name(kept) for path, kept in stored.items()}
    added = {kept: original[path] for path, kept in stored.items() if kept != path}
    return added, {"model": name(next(iter(corrected))), "as_it_came": listing}


class StoredModel:
    """Opens the files only when they are needed, which for Gazebo's they are not.

    Args:
        folder: Where they are.
        model: The corrected model's main file, within it.
        as_it_came: For each file of the original, the main one first, where it is kept.
        values: Those with which the original gives the corrected model.
        looped: Whether a PD loop outside the model drove any joint.

    Raises:
        ValueError: A name leads out of the folder.
    """

    def __init__(
        self,
        folder: Path,
        model: str,
        as_it_came: Mapping[str, str],
        values: Values,
        looped: bool = False,
    ) -> None:
        for name in (model, *as_it_came, *as_it_came.values()):
            if Path(name).is_absolute() or ".." in Path(name).parts:
                raise ValueError(f"the file '{name}' is outside its folder")
        self.path, self.values = folder / model, values
        self._kept = {name: folder / kept for name, kept in as_it_came.items()}
        self._looped, self._checked = looped, False

    @classmethod
    def without_result(cls, path: Path) -> "StoredModel":
        """The model that ``identify`` wrote beside a ``ranges.yaml``, given it or its folder."""
        folder = path.parent if path.is_file() else path
        if not (folder / "ranges.yaml").is_file():
            fault = "holds no correction" if folder.exists() else "does not exist"
            raise InputError(f"{folder} {fault}: give the folder that `simreal identify` wrote")
        found = [one for one in sorted(folder.iterdir()) if one.suffix in _SUFFIXES]
        included = {file for one in found for file in ModelFiles(one).included.values()}
        models = [path] if path.suffix in _SUFFIXES else [f for f in found if f not in included]
        if len(models) != 1:
            raise InputError(f"{folder} holds {len(models)} models: give the corrected one's file")
        return cls(folder, models[0].name, {}, {})

    def stated(self) -> tuple[float, dict[str, float]]:
        """The delay and the offsets that the corrected model's comments state."""
        files = ModelFiles(self.path)
        return files.delay, files.offsets

    def corrected(self) -> Any:
        """The corrected file as it is now, as a new ``mujoco.MjModel``."""
        self._check_engine()
        return open_model(self.path).compiled({})

    @cached_property
    def original(self) -> Simulator:
        """The model as it came."""
        self._check_engine()
        if lacking := [file for file in self._kept.values() if not file.is_file()]:
            raise InputError(f"{lacking[0]} is missing: keep the correction's folder whole")
        if not self._kept:
            raise InputError(
                f"{self.path} has no result file beside it: run `simreal identify` again"
            )
        folder = model_files.scratch_folder(uuid.uuid4().hex)
        model = open_model(model_files.lay_out({folder / n: f for n, f in self._kept.items()}))
        if self._looped:
            model.keep_delay_outside()
        return model

    def check_unedited(self) -> None:
        """Raise InputError if the corrected file has changed in a way that draws would lack."""
        from simreal_ros.engines.mujoco.opening import are_alike  # MuJoCo is slow to import

        if self._checked:
            return
        if not are_alike(self.original.compiled(self.values), self.corrected()):
            raise InputError(
                f"{self.path} has been edited since it was corrected, and a draw would lack that. "
                "Edit your own model and run `simreal identify` again, or use CorrectedEnv, which "
                "puts a draw's values into any scene"
            )
        self._checked = True

    def _check_engine(self) -> None:
        if self.path.suffix != MJB and model_files.format_of(self.path) != MJCF:
            raise InputError(
                f"{self.path} was corrected in Gazebo, so it gives no MjModel. For a URDF, run "
                "`simreal identify` with --engine mujoco"
            )
