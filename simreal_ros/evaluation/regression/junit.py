"""The results as JUnit XML, which CI servers show."""

import re
from collections.abc import Sequence
from xml.etree import ElementTree

from simreal_ros.evaluation.regression.cases import Case
from simreal_ros.evaluation.regression.replay import CaseResult

_NOT_IN_XML = re.compile("[^\t\n\r\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")


def document(suite: str, results: Sequence[tuple[Case, CaseResult]]) -> bytes:
    """A case's class is its rig and its cause, so that servers group the misses by cause."""
    counts = {"tests": len(results), "failures": sum(not one.passed for _, one in results)}
    root = ElementTree.Element("testsuites")
    parent = _add(root, "testsuite", name=suite, errors=0, skipped=0, **counts)
    for case, result in results:
        element = _add(parent, "testcase", classname=f"{case.rig}.{case.cause}", name=case.name)
        if not result.passed:
            _add(element, "failure", message=result.detail, type=case.cause)
        _add(element, "system-out").text = _text(f"target {case.target:g} m: {result.detail}")
    ElementTree.indent(root)
    return bytes(ElementTree.tostring(root, encoding="utf-8", xml_declaration=True))


def _add(parent: ElementTree.Element, tag: str, **attributes: object) -> ElementTree.Element:
    return ElementTree.SubElement(parent, tag, {key: _text(v) for key, v in attributes.items()})


def _text(value: object) -> str:
    return _NOT_IN_XML.sub("\N{REPLACEMENT CHARACTER}", str(value))
