"""Builds SDF as elements, so that a name or a path is never taken for markup."""

from xml.etree.ElementTree import Element


def tag(kind: str, /, *children: Element, **attributes: str) -> Element:
    element = Element(kind, attributes)
    element.extend(children)
    return element


def value(kind: str, *values: object) -> Element:
    element = Element(kind)
    element.text = " ".join(map(str, values))
    return element


def friction(coefficient: float, *settings: Element) -> Element:
    """A collision's ``<surface>``. Of two that touch, Gazebo takes the smaller coefficient."""
    ode = tag("ode", value("mu", coefficient), value("mu2", coefficient), *settings)
    return tag("surface", tag("friction", ode))
