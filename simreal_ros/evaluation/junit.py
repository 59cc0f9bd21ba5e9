"""Writes test results as JUnit XML, which CI servers show."""

import re
from collections.abc import Sequence
from typing import NamedTuple
from xml.etree import ElementTree

_NOT_IN_XML = re.compile("[^\t\n\r\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")


class JunitCase(NamedTuple):
    """One test's result.

    Attributes:
        group: JUnit's class name, by which servers group tests. Dots nest the groups.
        name: The test's name within its group.
        output: What the test has to say, whether it passed or not.
        failure: Why it failed, or None if it passed.
        failure_type: The kind of that failure.
    """

    group: str
    name: str
    output: str
    failure: str | None = None
    failure_type: str = ""


def to_xml(suite: str, cases: Sequence[JunitCase]) -> bytes:
    """A report of one suite, in UTF-8. A character that XML cannot hold is replaced."""
    counts = {"tests": len(cases), "failures": sum(case.failure is not None for case in cases)}
    root = ElementTree.Element("testsuites")
    parent = _add(root, "testsuite", name=suite, errors=0, skipped=0, **counts)
    for case in cases:
        element = _add(parent, "testcase", classname=case.group, name=case.name)
        if case.failure is not None:
            _add(element, "failure", message=case.failure, type=case.failure_type)
        _add(element, "system-out").text = _text(case.output)
    ElementTree.indent(root)
    return bytes(ElementTree.tostring(root, encoding="utf-8", xml_declaration=True))


def _add(parent: ElementTree.Element, tag: str, **attributes: object) -> ElementTree.Element:
    return ElementTree.SubElement(parent, tag, {key: _text(v) for key, v in attributes.items()})


def _text(value: object) -> str:
    return _NOT_IN_XML.sub("\N{REPLACEMENT CHARACTER}", str(value))
