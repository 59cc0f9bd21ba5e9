"""A correction as a patch for the files that a description is made from: xacro, URDF, SDF, YAML."""

import difflib
import os
import re
import shlex
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path

from simreal_ros.common.text import read_bytes, read_text
from simreal_ros.engines.gazebo import ros2_control
from simreal_ros.engines.gazebo.parameters import JOINT_KEYS, SdfJointDynamics, set_in
from simreal_ros.engines.gazebo.ros2_control import ControlPlugin
from simreal_ros.engines.model_files import MAX_BYTES, URDF
from simreal_ros.engines.parameters import Values, written
from simreal_ros.engines.xml_edits import XmlDocument, XmlNode

PATCH = "changes.patch"
_SUBSTITUTION = re.compile(r"\$\{.*?\}|\$\(.*?\)")
_XML = re.compile(rb"(\xef\xbb\xbf)?\s*<")


class SourceFiles:
    """The files that a description was made from, as they were when it was opened."""

    def __init__(self, paths: Sequence[Path]) -> None:
        contents = {path.resolve(): read_bytes(path, MAX_BYTES) for path in paths}
        self._documents = {
            path: XmlDocument(content, str(path))
            for path, content in contents.items()
            if _XML.match(content)  # xacro lists the YAML that it reads too
        }

    def patch(
        self, values: Values, plugin: ControlPlugin, joints: Mapping[str, SdfJointDynamics]
    ) -> bytes:
        """A unified diff that writes ``values``. Its heading lists those that it has no place for.

        A value has a place if one element makes it, and makes no other.
        """
        documents = {path: one.unedited() for path, one in self._documents.items()}
        left, texts = dict(values), dict[Path, tuple[bytes, bytes]]()
        for name, dynamics in joints.items():
            if found := _joint(documents.values(), name, joints):
                document, joint = found
                urdf = document.root.tag == URDF
                axis = joint if urdf else joint.at("axis") or joint
                for tag, keyed in dynamics.texts(values).items():
                    set_in(document, urdf, axis, [tag], keyed)
                for kind in (kind for kinds in JOINT_KEYS.values() for kind in kinds):
                    left.pop(f"{name}.{kind}", None)
        for gain in plugin.changed(values).values():
            places = [(d, p) for d in documents.values() for p in ros2_control.plugins_in(d.root)]
            for document, node in places:
                ros2_control.state_gain(document, node, gain)
            if stated := plugin.stated_gain:
                texts[stated.file.resolve()] = _with_value(stated.file, stated.span, gain)
            if places or stated:
                del left[plugin.parameters[0].name]
        texts |= {path: (one.content, one.edited()) for path, one in documents.items()}
        return b"".join(_diff({path: t for path, t in texts.items() if t[0] != t[1]}, left))


def _joint(
    documents: Collection[XmlDocument], name: str, names: Collection[str]
) -> tuple[XmlDocument, XmlNode] | None:
    """The element that makes this joint, if it is the only one that can, and can make no other."""
    found = []
    for document in documents:
        for joint in document.root.below("joint"):
            pattern = ".*".join(map(re.escape, _SUBSTITUTION.split(joint.name)))
            made = [one for one in names if re.fullmatch(pattern, one)]
            if name in made and (joint.at("limit") or joint.at("axis")):
                # What a macro or a condition puts into it could hold over a new value.
                plain = not any(child.tag.startswith("xacro:") for child in joint.children)
                found.append((document, joint) if made == [name] and plain else None)
    return found[0] if len(found) == 1 else None


def _with_value(file: Path, span: tuple[int, int], gain: float) -> tuple[bytes, bytes]:
    """A parameter file before and after, with its own line endings."""
    old, text = read_bytes(file, MAX_BYTES), read_text(file, MAX_BYTES)
    row, lines = len(text[: span[0] + 1].splitlines()) - 1, old.splitlines(keepends=True)
    head, mark, comment = lines[row].partition(b"#")
    value = ros2_control.gain_text(gain).encode()
    lines[row] = value.join(head.rsplit(text[slice(*span)].encode(), 1)) + mark + comment
    return old, b"".join(lines)


def _diff(texts: Mapping[Path, tuple[bytes, bytes]], left: Values) -> Iterator[bytes]:
    if left:
        yield b"# Set these by hand. No single element of the files makes them:\n"
        yield from (f"#   {name}: {written(value)}\n".encode() for name, value in left.items())
    if not texts:
        return
    folder = os.path.commonpath([path.parent for path in texts])
    yield os.fsencode(f"# Apply with: patch --binary -p1 -d {shlex.quote(folder)} < {PATCH}\n")
    for path, pair in texts.items():
        a, b = (os.fsencode(f"{side}/{path.relative_to(folder)}\t") for side in "ab")
        old, new = (one.splitlines(keepends=True) for one in pair)
        for line in difflib.diff_bytes(difflib.unified_diff, old, new, a, b):
            yield line if line.endswith(b"\n") else line + b"\n\\ No newline at end of file\n"
