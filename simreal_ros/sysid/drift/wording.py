"""A watch's findings in words, for the terminal, /diagnostics and the page."""

import math
from collections.abc import Sequence

from simreal_ros.common.documents import Document
from simreal_ros.common.errors import listed
from simreal_ros.sysid.correction import FittedParameter
from simreal_ros.sysid.drift.causes import PAYLOAD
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
    parts = [
        f"a payload of {abs(jump):.2g} kg was {'added to' if jump > 0 else 'taken off'} {cause.part}"
        for cause in finding.causes
        if cause.kind == PAYLOAD and (jump := finding.jump[cause.columns[0]])
    ]
    parts += [
        f"{one.name} went from {one.start:.3g} to {one.mean:.3g}{f' {one.unit}' * (one.unit != '1')}"
        for one in moved
        if not one.name.rpartition(".")[2].startswith((PAYLOAD, "mass"))
    ]
    return ", and ".join(parts)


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
    lines += [
        f"  {one['name']} is {one['mean']:.3g} {one['unit']} ({one['low']:.3g} to {one['high']:.3g})"
        for one in entry["parameters"]
    ]
    if entry["parameters"] and entry["after"]:
        lines.append(
            f"  the gap since is {gap(entry['after'])}, and was {gap(entry['before'])} in the old model"
        )
    lines += [f"  {key}: {entry[key]}" for key in ("model", "bag") if entry[key]]
    return "\n".join(lines)
