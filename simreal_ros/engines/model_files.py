"""A model with the files that it includes, and edited copies of it that work in another folder."""

import json
import os
import re
import shutil
import tempfile
import threading
import weakref
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from pathlib import Path

from simreal_ros.common.errors import InputError
from simreal_ros.common.text import read_bytes
from simreal_ros.engines.xml_edits import XmlDocument, XmlNode

MJCF, SDF, URDF = "mujoco", "sdf", "robot"  # each format's root element
MJB = ".mjb"  # the suffix of a model that MuJoCo saved compiled
MAX_BYTES = 2**24
_SHORTEST_STEP, _LONGEST_STEP = 1e-6, 1.0  # s
# For the delay that a format cannot hold.
_DELAY = re.compile(rb"<!-- simreal: commands take effect after (\d+\.?\d*) s -->")
_NOT_MARKUP = re.compile(rb"<!--.*?-->|<!\[CDATA\[.*?\]\]>", re.DOTALL)
_OFFSETS = re.compile(rb"<!-- simreal: true positions are the encoders' plus (\{.*?\}) -->")
_local = threading.local()

# By each file's path in the copy, its content or the file that it is a copy of. The model is first.
ModelCopy = dict[Path, bytes | Path]


def format_of(path: Path) -> str:
    """``MJCF``, ``SDF`` or ``URDF``, by the root element, even of a file that is not well formed.

    Raises:
        InputError: The file is none of them, or holds xacro macros.
    """
    content = read_bytes(path, MAX_BYTES)
    if b"\0" in content:
        raise InputError(f"{path} is not XML in UTF-8: save it as that")
    root = re.search(rb"<([A-Za-z_][\w:.-]*)", _NOT_MARKUP.sub(b"", content))
    if not root or root[1].decode() not in (MJCF, SDF, URDF):
        raise InputError(
            f"{path} is not MJCF, SDF or URDF: it opens none of <mujoco>, <sdf>, <robot>"
        )
    if holds_macros(content):
        raise InputError(f"{path} holds xacro macros: expand them with `xacro FILE > model.urdf`")
    return root[1].decode()


def holds_macros(content: bytes) -> bool:
    """Whether XML has xacro elements. Those that an expanded file keeps in comments are none."""
    return b"<xacro:" in _NOT_MARKUP.sub(b"", content)


def check_step(step: float, path: Path) -> None:
    """Raise ``InputError`` unless a model's time step, in seconds, can be simulated with."""
    if not _SHORTEST_STEP <= step <= _LONGEST_STEP:
        raise InputError(
            f"{path} has a time step of {step:g} s: give it one from {_SHORTEST_STEP:g} to "
            f"{_LONGEST_STEP:g} s, such as 0.002"
        )


class ModelFiles:
    """A model's main file and all the files that it includes, parsed.

    If ``content`` is given, it stands in for the file at ``path``.
    """

    def __init__(self, path: Path, content: bytes | None = None) -> None:
        self.path = _absolute(path)
        self.documents: dict[Path, XmlDocument] = {}
        self.included: dict[XmlNode, Path] = {}  # for each <include> whose file was found
        self._owners: dict[XmlNode, Path] = {}
        self._read(self.path, content)

    @property
    def root(self) -> XmlNode:
        """The main file's root element, whose tag is the format."""
        return self.documents[self.path].root

    @property
    def delay(self) -> float:
        """The seconds by which whoever runs the model must delay its commands."""
        stated = _DELAY.search(self.documents[self.path].content)
        return float(stated[1]) if stated else 0.0

    @property
    def offsets(self) -> dict[str, float]:
        """By joint, what whoever runs the model must add to its encoder's reading, in rad or m."""
        stated = _OFFSETS.search(self.documents[self.path].content)
        try:
            return {k: float(v) for k, v in json.loads(stated[1]).items()} if stated else {}
        except (ValueError, TypeError):
            raise InputError(
                f'{self.path}: write the offsets in its comment as {{"elbow": 0.1}}'
            ) from None

    def without_delay_or_offsets(self) -> bytes:
        """The main file's content, without the comments that state those."""
        return _OFFSETS.sub(b"", _DELAY.sub(b"", self.documents[self.path].content))

    def saved_as(self, path: Path, content: bytes) -> "ModelFiles":
        """The same model as other XML, which gets this one's comments on delay and offsets."""
        document = XmlDocument(content, str(path))
        for pattern in (_DELAY, _OFFSETS):
            if stated := pattern.search(self.documents[self.path].content):
                _set_comment(document, pattern, stated[0].decode(errors="replace"))
        return ModelFiles(path, document.edited())

    def owner(self, node: XmlNode) -> Path:
        """The file that holds an element."""
        return self._owners[node]

    def children(self, node: XmlNode, *tags: str) -> Iterator[XmlNode]:
        """An MJCF element's children with these tags, looking through includes and frames."""
        for child in node.children:
            if child in self.included:
                yield from self.children(self.documents[self.included[child]].root, *tags)
            elif child.tag == "frame":
                yield from self.children(child, *tags)
            elif child.tag in tags:
                yield child

    def every(self, *tags: str) -> Iterator[XmlNode]:
        """The elements with these tags, or else all, in any of the files and at any depth."""
        return (node for node in self._owners if node.tag in tags or not tags)

    @cached_property
    def assets(self) -> list[Path]:
        """The files that an MJCF names by a relative path, wherever MuJoCo may look for them."""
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
        document = self.documents[path] = XmlDocument(
            content or read_bytes(path, MAX_BYTES), str(path)
        )
        self._owners.update(dict.fromkeys(_walk(document.root), path))
        for include in document.root.below("include"):
            if file := self._find(include, path.parent):
                self.included[include] = file
                if file not in self.documents:
                    self._read(file)

    def _find(self, include: XmlNode, folder: Path) -> Path | None:
        if self.root.tag == MJCF:
            name = include.attributes.get("file", "")
            return _first(filter(Path.is_file, (self.path.parent / name, folder / name)))
        found = locate(include.value("uri"), folder)
        if found and found.is_dir():
            config = found / "model.config"
            listed = (
                config.is_file() and XmlDocument(read_bytes(config, MAX_BYTES), str(config)).root
            )
            return _absolute(found / (listed.value("sdf") if listed else "model.sdf"))
        return found


class ModelEdits:
    """Pending edits to a model's files. ``edits[node]`` is the document in which to edit a node.

    Finish with one call of ``copy_into`` or ``copy_as``, which add edits of their own to paths.
    """

    def __init__(self, files: ModelFiles) -> None:
        self.files = files
        self._documents = {path: one.unedited() for path, one in files.documents.items()}

    def __getitem__(self, node: XmlNode) -> XmlDocument:
        return self._documents[self.files.owner(node)]

    def set(self, node: XmlNode, **attributes: str) -> None:
        """Set attributes of an element."""
        for key, value in attributes.items():
            self[node].set_attribute(node, key, value)

    def set_delay(self, seconds: float) -> None:
        """State the commands' delay in the comment that ``ModelFiles.delay`` reads."""
        comment = f"<!-- simreal: commands take effect after {seconds:.5f} s -->"
        if seconds or self.files.delay:
            _set_comment(self[self.files.root], _DELAY, comment)

    def set_offsets(self, offsets: Mapping[str, float]) -> None:
        """State these joints' offsets in the comment that ``ModelFiles.offsets`` reads."""
        every = {name: round(value, 6) for name, value in {**self.files.offsets, **offsets}.items()}
        text = json.dumps(every).replace("--", r"-\u002d")  # which a comment cannot hold
        comment = f"<!-- simreal: true positions are the encoders' plus {text} -->"
        _set_comment(self[self.files.root], _OFFSETS, comment)

    def copy_into(self, folder: Path) -> ModelCopy:
        """The edited model, with every file that it includes, in a folder of its own.

        An MJCF's files and assets keep their places relative to each other, so that no relative
        path in them changes. An SDF's or a URDF's meshes stay where they are.
        """
        files = self.files
        if files.root.tag == MJCF:
            sources = [*files.documents, *files.assets]
            base = os.path.commonpath([file.parent for file in sources])
            targets = {file: folder / file.relative_to(base) for file in sources}
            for include, file in files.included.items():
                if os.path.isabs(include.attributes["file"]):
                    self.set(include, file=os.path.relpath(file, files.path.parent))
        else:
            targets = self._relink(folder.absolute())
        return {
            target: self._documents[file].edited() if file in self._documents else file
            for file, target in targets.items()
        }

    def copy_as(self, out: Path) -> dict[Path, bytes]:
        """The edited model as the file ``out``, and beside it each included file that must change.

        All other files stay where they are, and a copy in another folder names them in full.
        """
        files, out = self.files, _absolute(out)
        mjcf, references = files.root.tag == MJCF, list(_references(files))
        # Wherever a path is written, MuJoCo takes it to begin in the main file's folder.
        all_moved = mjcf and out.parent != files.path.parent
        copied = {files.path}
        copied |= {path for path, one in self._documents.items() if one.edited() != one.content}
        if all_moved:
            copied |= {files.owner(node) for node, _, _ in references}
        includes = files.included.items()
        while more := {files.owner(node) for node, file in includes if file in copied} - copied:
            copied |= more

        targets = {files.path: out}
        for index, file in enumerate(files.documents):
            if file in copied and file not in targets:
                target = out.with_name(f"{out.stem}_{file.name}")
                taken = target in targets.values()
                targets[file] = target.with_stem(f"{target.stem}_{index}") if taken else target
        for node, key, file in references:
            owner = files.owner(node)
            if file in targets:
                # Gazebo would look for a bare name in the working folder.
                self._set_path(node, key, targets[file].name if mjcf else str(targets[file]))
            elif owner in targets and (all_moved or owner.parent != out.parent):
                self._set_path(node, key, str(file))
        return {target: self._documents[file].edited() for file, target in targets.items()}

    def _relink(self, folder: Path) -> dict[Path, Path]:
        """Make an SDF's or a URDF's paths absolute, as Gazebo needs, and place each document."""
        targets = {
            file: folder / (f"included/{index}" if index else "") / file.name
            for index, file in enumerate(self.files.documents)
        }
        for node, key, file in _references(self.files):
            self._set_path(node, key, str(targets.get(file, file)))
        return targets

    def _set_path(self, node: XmlNode, key: str, path: str) -> None:
        if key:
            self.set(node, **{key: path})
        else:
            self[node].set_text(node, path)


def lay_out(copy: ModelCopy) -> Path:
    """Write a copy for an engine to load, with its assets as links, and return its main file."""
    for target, content in copy.items():
        target.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, bytes):
            target.write_bytes(content)
        elif not target.is_symlink():
            target.symlink_to(content)
    return next(iter(copy))


def scratch_folder(name: str) -> Path:
    """This thread's temporary folder of that name, in which to try edited copies of a model.

    It keeps its path from call to call, since MuJoCo caches processed meshes by their paths.
    """
    if not hasattr(_local, "folder"):
        _local.folder = _TemporaryFolder()
    return Path(_local.folder.path, name)


def locate(uri: str, folder: Path) -> Path | None:
    """The local file or folder that Gazebo resolves a URI to, for a file in ``folder``."""
    scheme, _, name = uri.rpartition("://")
    if not name or scheme not in ("", "file", "model", "package"):
        return None
    candidates = [Path(base, name) for base in (str(folder), *resource_folders())]
    return _first(filter(os.path.exists, candidates))


def resource_folders() -> list[str]:
    """The folders in which ``model://`` and ``package://`` URIs are looked up."""
    gazebo, ros = (
        [folder for folder in os.environ.get(name, "").split(os.pathsep) if folder]
        for name in ("GZ_SIM_RESOURCE_PATH", "AMENT_PREFIX_PATH")
    )
    return [*gazebo, *(os.path.join(prefix, "share") for prefix in ros)]


def _set_comment(document: XmlDocument, pattern: re.Pattern[bytes], comment: str) -> None:
    if stated := pattern.search(document.content):
        document.replace(*stated.span(), comment)
    else:
        document.replace(document.root.opened, document.root.opened, f"\n  {comment}")


def _references(files: ModelFiles) -> Iterator[tuple[XmlNode, str, Path]]:
    """Each element that names a local file, its attribute (empty for its text), and the file."""
    if files.root.tag == MJCF:
        yield from ((include, "file", file) for include, file in files.included.items())
        for node in files.every("mesh", "hfield", "skin", "texture", "model", "flexcomp"):
            for key in node.attributes:
                if key.startswith("file") and (file := _mjcf_asset(files, node, key)):
                    yield node, key, file
        return
    included = {include.at("uri"): file for include, file in files.included.items()}
    for node in files.every("uri", "mesh", "texture", "albedo_map"):
        given, folder = node.attributes.get("filename", node.text.strip()), files.owner(node).parent
        nearby = locate(given, folder) if (folder / given.rpartition("://")[2]).exists() else None
        if file := included.get(node) or nearby:
            yield node, "filename" if "filename" in node.attributes else "", file


def _mjcf_asset(files: ModelFiles, node: XmlNode, key: str) -> Path | None:
    """The file that MuJoCo loads for an attribute of an asset."""
    settings = {
        k: v for compiler in files.every("compiler") for k, v in compiler.attributes.items()
    }
    folder = settings.get(
        "texturedir" if node.tag == "texture" else "meshdir", settings.get("assetdir", "")
    )
    name, main, own = node.attributes[key], files.path.parent, files.owner(node).parent
    return next(filter(Path.is_file, (main / folder / name, main / name, own / name)), None)


def _first(paths: Iterable[Path]) -> Path | None:
    return next(map(_absolute, paths), None)


def _absolute(path: Path) -> Path:
    return Path(os.path.abspath(path))


def _walk(node: XmlNode) -> Iterator[XmlNode]:
    yield node
    for child in node.children:
        yield from _walk(child)


class _TemporaryFolder:
    """A folder that is deleted with this object."""

    def __init__(self) -> None:
        self.path = Path(tempfile.mkdtemp(prefix="simreal-"))
        weakref.finalize(self, shutil.rmtree, self.path, ignore_errors=True)
