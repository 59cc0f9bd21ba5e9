"""Edits XML in place, so that every byte that is not edited stays as it was."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from xml.parsers import expat
from xml.sax.saxutils import quoteattr

from simreal_ros.errors import InputError

MAX_DEPTH = 200
_TAG = re.compile(rb"""<(?:"[^"]*"|'[^']*'|[^'">])*>""")
_ATTRIBUTE = re.compile(rb"""([^\s=<]+)\s*=\s*("[^"]*"|'[^']*')""")


@dataclass(eq=False)
class Node:
    """``start`` and ``opened`` bound the opening tag. The closing one begins at ``closing``."""

    tag: str
    attributes: dict[str, str]
    start: int
    opened: int
    closing: int = 0
    text: str = ""
    children: list["Node"] = field(default_factory=list)

    @property
    def name(self) -> str:
        return self.attributes.get("name", "")

    def all(self, tag: str) -> list["Node"]:
        return [child for child in self.children if child.tag == tag]

    def at(self, *path: str) -> "Node | None":
        found = self.all(path[0])
        return None if not found else found[0].at(*path[1:]) if path[1:] else found[0]

    def below(self, tag: str) -> Iterator["Node"]:
        for child in self.children:
            if child.tag == tag:
                yield child
            yield from child.below(tag)


class Markup:
    def __init__(self, content: bytes, source: str) -> None:
        if b"\0" in content:
            raise InputError(f"{source} is not XML in UTF-8: save it as that")
        self._content = content
        self._edits: list[tuple[int, int, str]] = []
        self._added: dict[Node, list[str]] = {}
        parser, stack = expat.ParserCreate(), [Node("", {}, 0, 0)]

        def begin(tag: str, attributes: dict[str, str]) -> None:
            opening = _TAG.match(content, parser.CurrentByteIndex)
            if opening is None or len(stack) > MAX_DEPTH:
                raise InputError(f"{source} nests deeper than {MAX_DEPTH}, or has tags in entities")
            stack[-1].children.append(Node(tag, attributes, *opening.span()))
            stack.append(stack[-1].children[-1])

        def end(_: str) -> None:
            stack.pop().closing = parser.CurrentByteIndex

        def text(data: str) -> None:
            stack[-1].text += data

        parser.StartElementHandler, parser.EndElementHandler = begin, end
        parser.CharacterDataHandler = text
        try:
            parser.Parse(content, True)
        except (expat.ExpatError, LookupError, ValueError) as error:
            raise InputError(f"{source} is not valid XML: {error}") from error
        self.root = stack[0].children[0]

    def set_attribute(self, node: Node, key: str, value: str) -> None:
        for match in _ATTRIBUTE.finditer(self._content, node.start, node.opened):
            if match[1] == key.encode():
                self._edits.append((*match.span(2), quoteattr(value)))
                return
        end = node.start + len(self._content[node.start : node.opened].rstrip(b"/> \t\r\n"))
        self._edits.append((end, end, f" {key}={quoteattr(value)}"))

    def set_values(self, node: Node, path: list[str], values: dict[str, str]) -> None:
        """Sets the text of the elements in ``values``, under ``path``. Adds what is missing."""
        if path and (child := node.at(path[0])):
            self.set_values(child, path[1:], values)
            return
        missing = ""
        for tag, text in values.items():
            leaf = None if path else node.at(tag)
            if leaf and not self._is_empty(leaf):
                self._edits.append((leaf.opened, leaf.closing, text))
            elif leaf:
                self.append(leaf, text)
            else:
                missing += f"<{tag}>{text}</{tag}>"
        for tag in reversed(path):
            missing = f"<{tag}>{missing}</{tag}>"
        if missing:
            self.append(node, missing)

    def append(self, node: Node, markup: str) -> None:
        self._added.setdefault(node, []).append(markup)

    def edited(self) -> bytes:
        edits = list(self._edits)
        for node, pieces in self._added.items():
            if self._is_empty(node):
                edits.append((node.opened - 2, node.opened, f">{''.join(pieces)}</{node.tag}>"))
            else:
                edits.append((node.closing, node.closing, "".join(pieces)))
        content = self._content
        for start, end, text in sorted(edits, reverse=True):
            content = content[:start] + text.encode("ascii", "xmlcharrefreplace") + content[end:]
        return content

    def _is_empty(self, node: Node) -> bool:
        return self._content[node.opened - 2 : node.opened] == b"/>"
