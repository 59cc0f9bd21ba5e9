"""Reads ROS parameter files as a node gets them: by its full name, with wildcards, in order.

Unlike YAML itself, ROS lets a key be given twice, and takes no aliases.
"""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import yaml

from simreal_ros.common.documents import MAX_BYTES
from simreal_ros.common.errors import InputError
from simreal_ros.common.text import read_text

_SECTION = "ros__parameters"
_WILDCARDS = {"*": r"/\w+", "**": r"(/\w+)*"}


class StatedParameter(NamedTuple):
    """A parameter in a file, under the ``key`` that names its nodes.

    ``words`` are a list's items, or the one value. ``text`` is that as it is written, with any
    quotes, and ``span`` bounds it in the file.
    """

    file: Path
    key: str
    words: list[str]
    text: str
    span: tuple[int, int]


class ParameterFiles:
    """The parameters in some files. ``by_key`` has them by the key of their nodes, and by name.

    Raises:
        InputError: A file cannot be read, or is no YAML that ROS takes.
    """

    def __init__(self, files: Sequence[Path]) -> None:
        self.by_key: dict[str, dict[str, StatedParameter]] = {}
        for file in files:
            try:
                text = read_text(file, MAX_BYTES)
                if any(isinstance(one, yaml.AliasEvent) for one in yaml.parse(text)):
                    raise InputError(f"{file} has a YAML alias, which ROS refuses: write it out")
                found = [leaf for root in yaml.compose_all(text) for leaf in _leaves(root, ())]
            except (yaml.YAMLError, RecursionError) as error:
                reason = " ".join(str(error).split())
                raise InputError(f"{file} is not valid YAML: {reason}") from error
            for path, node in (one for one in found if _SECTION in one[0]):
                at = path.index(_SECTION)
                key = "/" + "/".join(part.strip("/") for part in path[:at])
                items = node.value if isinstance(node, yaml.SequenceNode) else [node]
                words = [one.value for one in items if isinstance(one, yaml.ScalarNode)]
                span = node.start_mark.index, node.end_mark.index
                stated = StatedParameter(file, key, words, text[slice(*span)], span)
                self.by_key.setdefault(key, {})[".".join(path[at + 1 :])] = stated

    def of(self, node: str) -> dict[str, StatedParameter]:
        """What the node of this full name gets. Of two keys that match, the later one holds."""
        found = dict[str, StatedParameter]()
        for key, stated in self.by_key.items():
            parts = key.split("/")[1:]
            if re.fullmatch("".join(_WILDCARDS.get(p, re.escape(f"/{p}")) for p in parts), node):
                found |= stated
        return found


def _leaves(node: yaml.Node, path: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], yaml.Node]]:
    if isinstance(node, yaml.MappingNode):
        for key, value in node.value:
            yield from _leaves(value, (*path, str(key.value)))
    else:
        yield path, node
