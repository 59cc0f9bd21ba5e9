"""Writes a friction into a copy of an SDF, URDF or MJCF, and proves it in the model's engine."""

import os
import tempfile
from pathlib import Path
from typing import NamedTuple

from simreal_ros.common.errors import InputError, SimrealError, listed
from simreal_ros.engines.model_files import MJCF, SDF, URDF, ModelEdits, ModelFiles, lay_out, locate
from simreal_ros.engines.xml_edits import Node
from simreal_ros.pushing.export import writer as slide_check
from simreal_ros.pushing.export.for_gazebo import GazeboWriter
from simreal_ros.pushing.export.writer import Edit, NotChecked, SlideCheck, Writer

# MERGED Names the files of an exported model, and keeps the paths in them working.


def beside(draft: ModelEdits, out: Path) -> dict[Path, bytes]:
    """The model as ``out``, and next to it each included file that has to change. Call it once.

    All other files stay where they are, and a copy in another folder names them in full.
    """
    files, out = draft.files, Path(os.path.abspath(out))
    mjcf = files.root.tag == MJCF
    # Wherever a path is written, MuJoCo takes it to begin in the main file's folder.
    all_moved = mjcf and out.parent != files.path.parent
    copied = {files.path}
    copied |= {p for p, one in files.documents.items() if draft[one.root].edited() != one.content}
    if all_moved:
        copied |= {files.owner(node) for node, _, _ in _references(files)}
    while more := {files.owner(n) for n, file in files.included.items() if file in copied} - copied:
        copied |= more

    places = {files.path: out}
    for index, file in enumerate(files.documents):
        if file in copied and file not in places:
            place = out.with_name(f"{out.stem}_{file.name}")
            places[file] = (
                place.with_stem(f"{place.stem}_{index}") if place in places.values() else place
            )
    for node, key, file in _references(files):
        owner = files.owner(node)
        if file in places:
            # Gazebo would look for a bare name in the working folder.
            target = places[file].name if mjcf else str(places[file])
        elif owner in places and (all_moved or owner.parent != out.parent):
            target = str(file)
        else:
            continue
        if key:
            draft.set(node, **{key: target})
        else:
            draft[node].set_text(node, target)
    return {place: draft[files.documents[file].root].edited() for file, place in places.items()}


def _references(files: ModelFiles) -> list[tuple[Node, str, Path]]:
    """Each element that names a local file, its attribute (empty for its text), and the file."""
    if files.root.tag == MJCF:
        return [
            *((include, "file", file) for include, file in files.included.items()),
            *(
                (node, key, file)
                for node in files.every("mesh", "hfield", "skin", "texture", "model", "flexcomp")
                for key in node.attributes
                if key.startswith("file") and (file := _asset(files, node, key))
            ),
        ]
    included = {include.at("uri"): file for include, file in files.included.items()}
    found = []
    for node in files.every("uri", "mesh", "texture", "albedo_map"):
        given, folder = node.attributes.get("filename", node.text.strip()), files.owner(node).parent
        nearby = locate(given, folder) if (folder / given.rpartition("://")[2]).exists() else None
        if file := included.get(node) or nearby:
            found.append((node, "filename" if "filename" in node.attributes else "", file))
    return found


def _asset(files: ModelFiles, node: Node, key: str) -> Path | None:
    settings = {
        k: v for compiler in files.every("compiler") for k, v in compiler.attributes.items()
    }
    folder = settings.get(
        "texturedir" if node.tag == "texture" else "meshdir", settings.get("assetdir", "")
    )
    name, main, own = node.attributes[key], files.path.parent, files.owner(node).parent
    return next(filter(Path.is_file, (main / folder / name, main / name, own / name)), None)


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
    draft = ModelEdits(files)
    notes = [*writer.write(draft, edit), *remarks]
    return Exported(beside(draft, out), notes, checked)


def _writer(files: ModelFiles, box: str, check: bool) -> Writer:
    if files.root.tag == MJCF:
        from simreal_ros.pushing.export.for_mujoco import MujocoWriter  # slow to import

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
    draft = ModelEdits(files)
    list(writer.write(draft, edit))
    with tempfile.TemporaryDirectory(prefix="simreal-") as folder:
        copy = lay_out({**beside(draft, Path(folder, files.path.name))})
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
