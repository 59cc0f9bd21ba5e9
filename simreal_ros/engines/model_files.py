"""A model with the files that it includes, and edited copies of it that work in another folder."""

import os
import re
import shutil
import tempfile
import threading
import weakref
from collections.abc import Iterable, Iterator
from pathlib import Path

from simreal_ros.common.errors import InputError
from simreal_ros.common.text import read_bytes
from simreal_ros.engines.xml_edits import Markup, Node

MJCF, SDF, URDF = "mujoco", "sdf", "robot"  # each format's root element
MAX_BYTES = 2**24
# No format but the newest MJCF can delay a command, and that one sends zeros after each reset.
_DELAY = re.compile(rb"<!-- simreal: commands take effect after (\d+\.?\d*) s -->")


def format_of(path: Path) -> str:
    """The root element's name, even of a file that is not well formed."""
    content = read_bytes(path, MAX_BYTES)
    if b"\0" in content:
        raise InputError(f"{path} is not XML in UTF-8: save it as that")
    root = re.search(rb"<([A-Za-z_][\w:.-]*)", re.sub(rb"(?s)<!--.*?-->", b"", content))
    if not root or root[1].decode() not in (MJCF, SDF, URDF):
        raise InputError(
            f"{path} is not MJCF, SDF or URDF: it opens none of <mujoco>, <sdf>, <robot>"
        )
    if b"<xacro:" in content:
        raise InputError(f"{path} holds xacro macros: expand them with `xacro FILE > model.urdf`")
    return root[1].decode()


class ModelFiles:
    """``content`` stands in for the file at ``path``."""

    def __init__(self, path: Path, content: bytes | None = None) -> None:
        self.path = _absolute(path)
        self.documents: dict[Path, Markup] = {}
        self.included: dict[Node, Path] = {}  # for each <include> whose file was found
        self._owners: dict[Node, Path] = {}
        self._read(self.path, content)

    @property
    def root(self) -> Node:
        return self.documents[self.path].root

    @property
    def delay(self) -> float:
        """The seconds by which whoever runs the model must hold its commands back."""
        stated = _DELAY.search(self.documents[self.path].content)
        return float(stated[1]) if stated else 0.0

    def owner(self, node: Node) -> Path:
        return self._owners[node]

    def children(self, node: Node, *tags: str) -> Iterator[Node]:
        """An MJCF element's, through its includes and frames."""
        for child in node.children:
            if child in self.included:
                yield from self.children(self.documents[self.included[child]].root, *tags)
            elif child.tag == "frame":
                yield from self.children(child, *tags)
            elif child.tag in tags:
                yield child

    def every(self, *tags: str) -> Iterator[Node]:
        """In any of the files, at any depth."""
        return (node for node in self._owners if node.tag in tags)

    def assets(self) -> list[Path]:
        """The files that an MJCF names by a relative path, wherever MuJoCo may look for them."""
        if self.root.tag != MJCF:
            return []
        folders = {""} | {
            compiler.attributes.get(key, "")
            for compiler in self.every("compiler")
            for key in ("assetdir", "meshdir", "texturedir")
        }
        found = [
            _absolute(base / folder / name)
            for node, owner in self._owners.items()
            for key, given in node.attributes.items()
            if key.startswith("file") and node.tag != "include"
            for name in (given, os.path.basename(given))
            for folder in sorted(folders)
            for base in (self.path.parent, owner.parent)
            if not os.path.isabs(os.path.join(folder, name))
        ]
        return [file for file in dict.fromkeys(found) if file.is_file()]

    def _read(self, path: Path, content: bytes | None = None) -> None:
        markup = self.documents[path] = Markup(content or read_bytes(path, MAX_BYTES), str(path))
        self._owners.update(dict.fromkeys(_walk(markup.root), path))
        for include in markup.root.below("include"):
            if file := self._find(include, path.parent):
                self.included[include] = file
                if file not in self.documents:
                    self._read(file)

    def _find(self, include: Node, folder: Path) -> Path | None:
        if self.root.tag == MJCF:
            name = include.attributes.get("file", "")
            return _first(filter(Path.is_file, (self.path.parent / name, folder / name)))
        found = locate(include.value("uri"), folder)
        if found and found.is_dir():
            config = found / "model.config"
            listed = config.is_file() and Markup(read_bytes(config, MAX_BYTES), str(config)).root
            return _absolute(found / (listed.value("sdf") if listed else "model.sdf"))
        return found


class ModelEdits:
    """A set of edits. ``draft[node]`` is the document in which to edit that node."""

    def __init__(self, files: ModelFiles) -> None:
        self.files = files
        self._documents = {path: markup.unedited() for path, markup in files.documents.items()}

    def __getitem__(self, node: Node) -> Markup:
        return self._documents[self.files.owner(node)]

    def set(self, node: Node, **attributes: str) -> None:
        for key, value in attributes.items():
            self[node].set_attribute(node, key, value)

    def set_delay(self, seconds: float) -> None:
        markup = self[self.files.root]
        comment = f"<!-- simreal: commands take effect after {seconds:.5f} s -->"
        if stated := _DELAY.search(markup.content):
            markup.replace(*stated.span(), comment)
        else:
            markup.replace(markup.root.opened, markup.root.opened, f"\n  {comment}")

    def finish(self, folder: Path, assets: Iterable[Path] = ()) -> dict[Path, bytes | Path]:
        """What each file of the copy holds, or is a copy of. The model comes first. Call it once.

        An MJCF's files keep their places among each other, so that no path in them changes.
        """
        files = self.files
        if files.root.tag == MJCF:
            sources = [*files.documents, *assets]
            base = os.path.commonpath([file.parent for file in sources])
            places = {file: folder / file.relative_to(base) for file in sources}
            for include, file in files.included.items():
                if os.path.isabs(include.attributes["file"]):
                    self.set(include, file=str(places[file].absolute()))
        else:
            places = self._relink(folder.absolute())
        return {
            place: self._documents[file].edited() if file in self._documents else file
            for file, place in places.items()
        }

    def _relink(self, folder: Path) -> dict[Path, Path]:
        """Includes lead to the copies, by absolute paths as Gazebo needs. Meshes stay put."""
        files = self.files
        places = {
            file: folder / (f"included/{index}" if index else "") / file.name
            for index, file in enumerate(files.documents)
        }
        uris = {include.at("uri"): file for include, file in files.included.items()}
        for node in files.every("uri", "mesh", "texture", "albedo_map"):
            owner, given = files.owner(node), node.attributes.get("filename", node.text.strip())
            found = locate(given, owner.parent)
            if node in uris:
                target = str(places[uris[node]])
            elif found and found == _absolute(owner.parent / given.removeprefix("file://")):
                target = str(found)
            else:
                continue
            if "filename" in node.attributes:
                self.set(node, filename=target)
            else:
                self[node].set_text(node, target)
        return places


def lay_out(copy: dict[Path, bytes | Path]) -> Path:
    """Writes a copy for an engine to load, with its assets linked. Returns the model's own file."""
    for place, content in copy.items():
        place.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, bytes):
            place.write_bytes(content)
        elif not place.is_symlink():
            place.symlink_to(content)
    return next(iter(copy))


def locate(uri: str, folder: Path) -> Path | None:
    """The local file or folder that Gazebo takes an address for."""
    scheme, _, name = uri.rpartition("://")
    if not name or scheme not in ("", "file", "model", "package"):
        return None
    places = [Path(base, name) for base in (str(folder), *resource_folders())]
    return _first(filter(os.path.exists, places))


def resource_folders() -> list[str]:
    """Where ``model://`` and ``package://`` addresses begin."""
    gazebo, ros = (
        [folder for folder in os.environ.get(name, "").split(os.pathsep) if folder]
        for name in ("GZ_SIM_RESOURCE_PATH", "AMENT_PREFIX_PATH")
    )
    return [*gazebo, *(os.path.join(prefix, "share") for prefix in ros)]


def _first(paths: Iterable[Path]) -> Path | None:
    return next(map(_absolute, paths), None)


def _absolute(path: Path) -> Path:
    return Path(os.path.abspath(path))


def _walk(node: Node) -> Iterator[Node]:
    yield node
    for child in node.children:
        yield from _walk(child)


# MERGED A folder for each thread, in which it tries edited copies of models.

_local = threading.local()


class _Folder:
    def __init__(self) -> None:
        self.path = Path(tempfile.mkdtemp(prefix="simreal-"))
        weakref.finalize(self, shutil.rmtree, self.path, ignore_errors=True)


def folder(name: str) -> Path:
    """It keeps its path, by which MuJoCo remembers the meshes that it has processed."""
    if not hasattr(_local, "folder"):
        _local.folder = _Folder()
    return Path(_local.folder.path, name)
