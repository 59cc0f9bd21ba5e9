"""Writes a friction into a copy of an SDF, URDF or MJCF, and proves it in the model's engine."""

import tempfile
from pathlib import Path
from typing import NamedTuple

from simreal_ros.common.errors import InputError, SimrealError, listed
from simreal_ros.engines.model_files import MJCF, SDF, URDF, ModelEdits, ModelFiles, lay_out
from simreal_ros.pushing.export.for_gazebo import GazeboWriter
from simreal_ros.pushing.export.slide_check import SlideCheck, check_slide
from simreal_ros.pushing.export.writer import FrictionChange, FrictionWriter, NotChecked

_UNCHECKED = "With --no-check, the friction is written all the same"
_PYRAMID = (
    "the engine's friction cone is a pyramid, so the friction depends on direction. In Gazebo "
    "that is mended only for a box in SDF, whose model stands upright"
)


class Exported(NamedTuple):
    """An exported model, which is not yet on disk.

    Attributes:
        files: The content of each file to write, with the model first.
        notes: What was changed, and what the user must mind.
        check: How the box slid in it, or None if nothing was checked.
    """

    files: dict[Path, bytes]
    notes: list[str]
    check: SlideCheck | None


def export(model: Path, out: Path, friction: float, box: str, floor: str, check: bool) -> Exported:
    """Make a copy of a model in which the box has this friction on its floor.

    Args:
        model: An SDF, a URDF or an MJCF. It is not changed.
        out: Where the copy is to be written, on which the paths in it depend.
        friction: The coefficient of sliding friction.
        box: The name of the box's model, link, body or geom.
        floor: That of the floor's. If empty, it is whatever the box rests on.
        check: Whether to slide the box in the model's engine, where that is possible.

    Raises:
        InputError: The model cannot be read or loaded, or has no part of that name.
        SimrealError: The box would not slide as the friction says.
    """
    writer, change = _writer(model, box, check), FrictionChange(friction, floor)
    checked, remarks = None, ["nothing was checked"]
    if check:
        try:
            change, checked = _least_change(writer, change)
            remarks = _remarks_on(writer, checked)
        except NotChecked as reason:
            remarks = [f"nothing was checked: {reason}"]
    if not (checked or floor) and (others := writer.other_floors(friction)):
        remarks.append(f"if the box rests on {listed(others)}, name that with --floor")
    edits = ModelEdits(writer.files)
    notes = writer.write(edits, change) + remarks
    return Exported(edits.copy_as(out), notes, checked)


def _writer(model: Path, box: str, check: bool) -> FrictionWriter:
    root = ModelFiles(model).root.tag
    if root == MJCF:
        from simreal_ros.pushing.export.for_mujoco import MujocoWriter  # slow to import

        return MujocoWriter(model, box, check)
    if root in (SDF, URDF):
        return GazeboWriter(model, box)
    raise InputError(f"{model} begins with <{root}>, so it is not SDF, URDF or MJCF")


def _least_change(
    writer: FrictionWriter, change: FrictionChange
) -> tuple[FrictionChange, SlideCheck]:
    """The change to write, and its check. It goes beyond the friction only if that helps."""
    check = _try(writer, change)
    if not (check.is_right(check.axis) or change.floor):
        for other in (change._replace(floor=name) for name in writer.other_floors(change.friction)):
            if (tried := _try(writer, other)).is_right(tried.axis):
                change, check = other, tried
                break
    if not check.passed and not writer.worldless:
        isotropic = change._replace(isotropic=True)
        if (tried := _try(writer, isotropic)).passed:
            return isotropic, tried
    return change, check


def _try(writer: FrictionWriter, change: FrictionChange) -> SlideCheck:
    """Check the slide in a temporary copy that has this change."""
    path, edits = writer.files.path, ModelEdits(writer.files)
    writer.write(edits, change)
    with tempfile.TemporaryDirectory(prefix="simreal-") as folder:
        copy = lay_out({**edits.copy_as(Path(folder, path.name))})
        try:
            opened = writer.open(copy)
        except InputError as error:
            said = str(error).replace(folder, str(path.parent)).rstrip(". ")
            raise InputError(f"{said}. {_UNCHECKED}") from error
        return check_slide(opened, writer.body, change.friction, dropped=writer.worldless)


def _remarks_on(writer: FrictionWriter, check: SlideCheck) -> list[str]:
    """What to tell the user of a check. For a failed one, raises with the likely causes."""
    if check.passed:
        return []
    if check.is_right(check.axis) and writer.worldless:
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
