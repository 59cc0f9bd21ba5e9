"""Writes a friction into a copy of an SDF, URDF or MJCF, and proves it in the model's engine."""

import tempfile
from pathlib import Path
from typing import NamedTuple

from simreal_ros.errors import InputError, SimrealError, listed
from simreal_ros.identification.export import copies, slide_check
from simreal_ros.identification.export.for_gazebo import GazeboWriter
from simreal_ros.identification.export.slide_check import NotChecked, SlideCheck
from simreal_ros.identification.export.writer import Edit, Writer
from simreal_ros.sim.models.files import MJCF, SDF, URDF, Draft, ModelFiles, lay_out

_UNCHECKED = "With --no-check, the friction is written all the same"
_PYRAMID = (
    "the engine's friction cone is a pyramid, so the friction depends on direction. In Gazebo "
    "that is mended only for a box in SDF, whose model stands upright"
)


class Exported(NamedTuple):
    """``files`` has the model first. ``check`` is None if nothing was checked."""

    files: dict[Path, bytes]
    notes: list[str]
    check: SlideCheck | None


def export(model: Path, out: Path, friction: float, box: str, floor: str, check: bool) -> Exported:
    """Raises if the box would not slide as that friction says."""
    files, edit, checked = ModelFiles(model), Edit(friction, floor), None
    writer, remarks = _writer(files, box, check), ["nothing was checked"]
    if check:
        try:
            edit, checked = _best_edit(files, writer, edit)
            remarks = _judge(writer, checked)
        except NotChecked as reason:
            remarks = [f"nothing was checked: {reason}"]
    if not (checked or floor) and (others := writer.other_floors(friction)):
        remarks.append(f"if the box rests on {listed(others)}, name that with --floor")
    draft = Draft(files)
    notes = [*writer.write(draft, edit), *remarks]
    return Exported(copies.beside(draft, out), notes, checked)


def _writer(files: ModelFiles, box: str, check: bool) -> Writer:
    if files.root.tag == MJCF:
        from simreal_ros.identification.export.for_mujoco import MujocoWriter  # slow to import

        return MujocoWriter(files, box, check)
    if files.root.tag in (SDF, URDF):
        return GazeboWriter(files, box)
    raise InputError(f"{files.path} begins with <{files.root.tag}>, so it is not SDF, URDF or MJCF")


def _best_edit(files: ModelFiles, writer: Writer, edit: Edit) -> tuple[Edit, SlideCheck]:
    """More than the two frictions is changed only where the engine shows that it helps."""
    check = _try(files, writer, edit)
    if not (check.is_right(check.axis) or edit.floor):
        for other in (edit._replace(floor=name) for name in writer.other_floors(edit.friction)):
            if (tried := _try(files, writer, other)).is_right(tried.axis):
                edit, check = other, tried
                break
    if not check.passed and not writer.lone:
        isotropic = edit._replace(isotropic=True)
        if (tried := _try(files, writer, isotropic)).passed:
            return isotropic, tried
    return edit, check


def _try(files: ModelFiles, writer: Writer, edit: Edit) -> SlideCheck:
    draft = Draft(files)
    list(writer.write(draft, edit))
    with tempfile.TemporaryDirectory(prefix="simreal-") as folder:
        copy = lay_out({**copies.beside(draft, Path(folder, files.path.name))})
        try:
            opened = writer.open(copy)
        except InputError as error:
            said = str(error).replace(folder, str(files.path.parent)).rstrip(". ")
            raise InputError(f"{said}. {_UNCHECKED}") from error
        return slide_check.run(opened, writer.body, edit.friction, dropped=writer.lone)


def _judge(writer: Writer, check: SlideCheck) -> list[str]:
    if check.passed:
        return []
    if check.is_right(check.axis) and writer.lone:
        return [
            "the model has no world, so it was slid in Gazebo's default one, whose friction cone "
            "is a pyramid: only slides along an axis are right. Export an SDF world to mend that"
        ]
    if None in (check.axis, check.diagonal):
        usual = "its support is too small, or more slippery than it seems: name that with --floor"
    elif check.is_right(check.axis):
        usual = _PYRAMID
    else:
        usual = (
            "the box may tip, meet an obstacle, or rest on something else: name that with --floor"
        )
    causes = "; ".join(dict.fromkeys(writer.causes())) or usual
    raise SimrealError(
        f"the copy failed its check, and was not written: {check}. Why: {causes}. {_UNCHECKED}"
    )
