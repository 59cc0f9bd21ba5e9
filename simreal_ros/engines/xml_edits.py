"""Edits XML in place, so that every byte that is not edited stays as it was."""

import copy
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from xml.parsers import expat
from xml.sax.saxutils import escape, quoteattr

from simreal_ros.common.errors import InputError

_MAX_DEPTH = 200
_TAG = re.compile(rb"""<(?:"[^"]*"|'[^']*'|[^'">])*>""")
_ATTRIBUTE = re.compile(rb"""\s([^\s=<]+)\s*=\s*("[^"]*"|'[^']*')""")
_INDENT = re.compile(rb"\r?\n[ \t]*\Z")
# The engines' own parser allows `--` and any bytes in a comment, and a late declaration.
_UNREAD = re.compile(rb"(<!\[CDATA\[.*?\]\]>)|<!--.*?-->|(?<=\s)<\?xml\s.*?\?>", re.DOTALL)

Texts = Mapping[str, "str | Texts"]  # by tag, an element's text or its children


@dataclass(eq=False)
class XmlNode:
    """An element, with its place in the file.

    The byte offsets ``start`` and ``opened`` bound its opening tag, and ``closing`` and ``end`` its
    closing tag.
    """

    tag: str
    attributes: dict[str, str]
    start: int
    opened: int
    closing: int = 0
    end: int = 0
    text: str = ""
    children: list["XmlNode"] = field(default_factory=list)

    @property
    def name(self) -> str:
        """Its ``name`` attribute, or empty."""
        return self.attributes.get("name", "")

    def all(self, tag: str) -> list["XmlNode"]:
        """Its children with this tag."""
        return [child for child in self.children if child.tag == tag]

    def at(self, *path: str) -> "XmlNode | None":
        """The descendant at a path of tags, taking the first child with each."""
        found = self.all(path[0])
        return None if not found else found[0].at(*path[1:]) if path[1:] else found[0]

    def value(self, *path: str, default: str = "") -> str:
        """The text of the descendant at ``path``, or the ``value`` attribute that URDF allows."""
        found = self.at(*path)
        return (found and found.attributes.get("value", found.text).strip()) or default

    def below(self, tag: str) -> Iterator["XmlNode"]:
        """Its descendants with this tag, at any depth."""
        for child in self.children:
            if child.tag == tag:
                yield child
            yield from child.below(tag)


class XmlDocument:
    """A parsed file, and the edits that are pending on it.

    Edits do not change ``root`` or ``content``: ``edited`` applies them all at once. So two edits
    must not overlap, nor add the same missing element. ``source`` names the file in errors.
    """

    def __init__(self, content: bytes, source: str) -> None:
        if b"\0" in content:
            raise InputError(f"{source} is not XML in UTF-8: save it as that")
        self.content = content
        self._edits: list[tuple[int, int, str]] = []
        self._added: dict[XmlNode, list[str]] = {}
        self._lines: dict[int, list[str]] = {}  # by where they go
        parser, stack = expat.ParserCreate(), [XmlNode("", {}, 0, 0)]

        def begin(tag: str, attributes: dict[str, str]) -> None:
            opening = _TAG.match(content, parser.CurrentByteIndex)
            if opening is None or len(stack) > _MAX_DEPTH:
                raise InputError(
                    f"{source} nests deeper than {_MAX_DEPTH}, or has tags in entities"
                )
            stack[-1].children.append(XmlNode(tag, attributes, *opening.span()))
            stack.append(stack[-1].children[-1])

        def end(_: str) -> None:
            node = stack.pop()
            node.closing = parser.CurrentByteIndex
            node.end = (
                node.opened if self._is_empty(node) else content.index(b">", node.closing) + 1
            )

        def text(data: str) -> None:
            stack[-1].text += data

        parser.StartElementHandler, parser.EndElementHandler = begin, end
        parser.CharacterDataHandler = text
        try:
            parser.Parse(_UNREAD.sub(_blank, content), True)
        except (expat.ExpatError, LookupError, ValueError) as error:
            raise InputError(f"{source} is not valid XML: {error}") from error
        self.root = stack[0].children[0]

    def unedited(self) -> "XmlDocument":
        """A document with the same nodes and no pending edits."""
        other = copy.copy(self)
        other._edits, other._added, other._lines = [], {}, {}
        return other

    def set_attribute(self, node: XmlNode, key: str, value: str) -> None:
        """Replace an attribute's value, or add the attribute."""
        for match in _ATTRIBUTE.finditer(self.content, node.start, node.opened):
            if match[1] == key.encode():
                self._edits.append((*match.span(2), quoteattr(value)))
                return
        end = node.start + len(self.content[node.start : node.opened].rstrip(b"/> \t\r\n"))
        self._edits.append((end, end, f" {key}={quoteattr(value)}"))

    def remove_attribute(self, node: XmlNode, key: str) -> None:
        """Remove an attribute, if the element has it."""
        for match in _ATTRIBUTE.finditer(self.content, node.start, node.opened):
            if match[1] == key.encode():
                self._edits.append((*match.span(), ""))

    def set_values(self, node: XmlNode, path: Sequence[str], values: Texts) -> None:
        """Set the texts of the elements in ``values``, under ``path``, adding what is missing."""
        for tag in reversed(path):
            values = {tag: values}
        for tag, value in values.items():
            if not (child := node.at(tag)):
                self.append(node, _as_xml({tag: value}))
            elif isinstance(value, str):
                self.set_text(child, value)
            else:
                self.set_values(child, [], value)

    def set_text(self, node: XmlNode, text: str) -> None:
        """Set an element's text, or its ``value`` attribute if it has one."""
        if "value" in node.attributes:
            self.set_attribute(node, "value", text)
        elif self._is_empty(node):
            self.append(node, escape(text))
        else:
            self.replace(node.opened, node.closing, escape(text))

    def remove(self, node: XmlNode) -> None:
        """Remove an element with all that it holds."""
        self.replace(node.start, node.end, "")

    def replace(self, start: int, end: int, markup: str) -> None:
        """Replace a range of bytes by raw XML."""
        self._edits.append((start, end, markup))

    def append(self, node: XmlNode, markup: str) -> None:
        """Add raw XML after an element's last child."""
        self._added.setdefault(node, []).append(markup)

    def add_line(self, node: XmlNode, markup: str) -> None:
        """Add raw XML after an element's last child, on a line of its own if that child has one."""
        if not node.children:
            self.append(node, markup)
            return
        last = node.children[-1]
        indent = _INDENT.search(self.content, max(last.start - 200, 0), last.start)
        self._lines.setdefault(last.end, []).append((indent[0].decode() if indent else "") + markup)

    def edited(self) -> bytes:
        """The file's content with every pending edit applied."""
        edits = [*self._edits, *((at, at, "".join(new)) for at, new in self._lines.items())]
        for node, pieces in self._added.items():
            if self._is_empty(node):
                edits.append((node.opened - 2, node.opened, f">{''.join(pieces)}</{node.tag}>"))
            else:
                edits.append((node.closing, node.closing, "".join(pieces)))
        content = self.content
        for start, end, text in sorted(set(edits), reverse=True):
            content = content[:start] + text.encode("ascii", "xmlcharrefreplace") + content[end:]
        return content

    def _is_empty(self, node: XmlNode) -> bool:
        return self.content[node.opened - 2 : node.opened] == b"/>"


def _blank(match: re.Match[bytes]) -> bytes:
    """Spaces in place of what expat must not see, so that offsets and line numbers stay."""
    return match[1] or re.sub(rb"[^\n]", b" ", match[0])


def _as_xml(values: str | Texts) -> str:
    if isinstance(values, str):
        return escape(values)
    return "".join(f"<{tag}>{_as_xml(value)}</{tag}>" for tag, value in values.items())
