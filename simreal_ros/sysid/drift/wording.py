"""A watch's findings in words, for the terminal, /diagnostics and the page."""

import math
from collections.abc import Sequence

from simreal_ros.common.documents import Document
from simreal_ros.common.errors import listed
from simreal_ros.sysid.correction import FittedParameter
from simreal_ros.sysid.drift.causes import DELAY, PAYLOAD
from simreal_ros.sysid.drift.detector import Finding
from simreal_ros.sysid.residuals import Error, distinct


def described(finding: Finding, moved: Sequence[FittedParameter], joints: Sequence[str]) -> str:
    """A change as a sentence, without its capital and full stop."""
    if len(rivals := list(dict.fromkeys(map(str, finding.rivals)))) > 1:
        return f"the robot changed, and this motion does not tell how: {' or '.join(rivals)}"
    if not moved:
        where = listed([joints[joint] for joint in finding.joints])
        return (
            f"the robot changed{f' at {where}' * bool(where)}, and neither a payload, a joint's "
            "friction or drive, nor the delay explains it"
        )
    parts = []
    for cause in (cause for cause in finding.causes if cause.kind == PAYLOAD):
        mass = finding.jump[cause.columns[0]]
        way = "added to" if mass > 0 else "taken off"
        parts.append(f"a payload of {abs(mass):.2g} kg was {way} {cause.part}")
    for cause in (cause for cause in finding.causes if cause.kind == DELAY):
        jump = finding.jump[cause.columns[0]]
        parts.append(f"the delay {'grew' if jump > 0 else 'fell'} by {1000 * abs(jump):.0f} ms")
    parts += [
        f"{one.name} went from {one.start:.3g} to {quantity(one.mean, one.unit)}"
        for one in moved
        if not one.name.rpartition(".")[2].startswith((PAYLOAD, DELAY, "mass"))
    ]
    return ", and ".join(parts)


def quantity(value: float, unit: object) -> str:
    """A value with its unit, unless it is a ratio."""
    return f"{value:.3g}" if str(unit) == "1" else f"{value:.3g} {unit}"


def gap(error: Error) -> str:
    """A replay's error, in degrees and millimetres."""
    sizes = distinct(error).items()
    return " and ".join(
        f"{1000 * size:.3g} mm" if key == "sliding" else f"{math.degrees(size):.2g}°"
        for key, size in sizes
    )


def change(entry: Document) -> str:
    """The lines for a change's entry in a summary."""
    lines = [f"{entry['time']:.1f} s: {entry['text']}, at about {entry['began']:.1f} s"]
    for one in entry["parameters"]:
        interval = f"{one['low']:.3g} to {one['high']:.3g}"
        lines.append(f"  {one['name']} is {quantity(one['mean'], one['unit'])} ({interval})")
    if entry["parameters"] and entry["after"]:
        after, before = gap(entry["after"]), gap(entry["before"])
        lines.append(f"  the gap since is {after}, and was {before} in the old model")
    lines += [f"  {key}: {entry[key]}" for key in ("model", "bag") if entry[key]]
    return "\n".join(lines)
