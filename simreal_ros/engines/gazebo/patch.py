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
from simreal_ros.engines.gazebo.ros_parameters import StatedParameter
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
        in_yaml = dict[str, tuple[StatedParameter, str]]()
        for gain in plugin.changed(values).values():
            places = [(d, p) for d in documents.values() for p in ros2_control.plugins_in(d.root)]
            for document, node in places:
                ros2_control.state_gain(document, node, gain)
            if stated := plugin.stated_gain:
                in_yaml[plugin.parameters[0].name] = stated, ros2_control.gain_text(gain)
            elif places:
                del left[plugin.parameters[0].name]
        if not (stated := plugin.stated_rate) or stated.text != str(plugin.loop.rate):
            left["update_rate"] = plugin.loop.rate  # the user's, for which the values hold
            if stated and stated.text.isdigit():
                in_yaml["update_rate"] = stated, str(plugin.loop.rate)
        for file in dict.fromkeys(stated.file for stated, _ in in_yaml.values()):
            own = {name: one for name, one in in_yaml.items() if one[0].file == file}
            if pair := _with_values(file, list(own.values())):
                texts[file.resolve()] = pair
                left = {name: value for name, value in left.items() if name not in own}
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


def _with_values(
    file: Path, values: Sequence[tuple[StatedParameter, str]]
) -> tuple[bytes, bytes] | None:
    """A parameter file before and after, with every other byte as it was. None for UTF-16."""
    old, text = read_bytes(file, MAX_BYTES), read_text(file, MAX_BYTES)
    if b"\0" in old:
        return None
    new = old
    for stated, value in sorted(values, key=lambda one: one[0].span, reverse=True):
        # A number is the same in each encoding, so its place among its like is too.
        like = f"(?={re.escape(stated.text)})"
        rank = [one.start() for one in re.finditer(like, text)].index(stated.span[0])
        at = list(re.finditer(like.encode(), old))[rank].start()
        new = new[:at] + value.encode() + new[at + len(stated.text) :]
    return old, new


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
