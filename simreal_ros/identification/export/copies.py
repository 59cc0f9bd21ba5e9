"""Names the files of an exported model, and keeps the paths in them working."""

import os
from pathlib import Path

from simreal_ros.sim.models.files import MJCF, Draft, ModelFiles, locate
from simreal_ros.sim.models.markup import Node


def beside(draft: Draft, out: Path) -> dict[Path, bytes]:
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
