"""``simreal design``: writes the motion to record, with a picture of it."""

import math
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from simreal_ros.cli import flags, output
from simreal_ros.cli.validate import pd_gains
from simreal_ros.common.documents import Document
from simreal_ros.common.errors import InputError
from simreal_ros.common.paths import user_path
from simreal_ros.data import run_folder
from simreal_ros.sysid.correction import Correction
from simreal_ros.sysid.design import designer, picture
from simreal_ros.sysid.design.envelope import MotionLimits

_STEPS = 100  # of the progress bar
_USUAL = MotionLimits()


def _by_joint(flag: str, form: str, given: tuple[str, ...]) -> dict[str, Any]:
    """Reads ``JOINT=NUMBER``, or ``JOINT=NUMBER:NUMBER`` if ``form`` has a colon."""
    found: dict[str, Any] = {}
    for text in given:
        joint, _, numbers = map(str.strip, text.rpartition("="))
        try:
            values = tuple(map(float, numbers.split(":")))
        except ValueError:
            values = ()
        if not joint or len(values) != form.count(":") + 1 or not all(map(math.isfinite, values)):
            raise InputError(f"{flag} {text}: write {form}, in rad or m")
        if joint in found:
            raise InputError(f"{flag} names '{joint}' twice")
        found[joint] = values if len(values) > 1 else values[0]
    return found


def _height(given: str | None) -> float | None:
    try:
        return given if given is None else -math.inf if given == "none" else float(given)
    except ValueError:
        raise InputError(f"--table is a height in m, or none, and not '{given}'") from None


def _number(
    flag: str, name: str, default: float, metavar: str, text: str
) -> Callable[[flags.Command], flags.Command]:
    return click.option(flag, name, default=default, metavar=metavar, help=text, show_default=True)


@click.command()
@click.argument("model", type=click.Path(path_type=Path))
@click.option(
    "--out", required=True, metavar="FILE", help="The table to write, such as motion.csv."
)
@_number("--seconds", "seconds", designer.SECONDS, "S", "How long the motion lasts.")
@_number("--max-speed", "speed", _USUAL.speed, "V", "Of each joint, in rad/s.")
@_number("--max-acceleration", "acceleration", _USUAL.acceleration, "A", "Likewise, in rad/s².")
@_number("--max-travel", "travel", _USUAL.travel, "RAD", "Of each joint from its start.")
@_number("--max-effort", "effort", _USUAL.effort, "FRACTION", "Of each joint's limit in the model.")
@_number("--max-tool-speed", "tool_speed", _USUAL.tool_speed, "V", "Of the arm's end, in m/s.")
@click.option(
    "--range",
    "ranges",
    multiple=True,
    metavar="JOINT=LOW:HIGH",
    help="Limits of position that are narrower than the model's. May be repeated.",
)
@click.option(
    "--start",
    multiple=True,
    metavar="JOINT=POSITION",
    help="Where a joint starts and ends. May be repeated.  [default: the keyframe 'home', or a "
    "pose with room around it]",
)
@click.option(
    "--table",
    metavar="HEIGHT",
    help="The table's height in the model, in m, or 'none'.  [default: that of the arm's base]",
)
@click.option(
    "--clearance",
    type=float,
    metavar="M",
    help="The least distance from the table and other things.  [default: 5% of the arm's reach]",
)
@click.option(
    "--correction",
    metavar="DIR",
    help="What `simreal identify` wrote for MODEL. The motion aims at what that left unknown.",
)
@click.option(
    "--pd",
    multiple=True,
    metavar="[JOINT=]KP,KD",
    callback=pd_gains,
    help="The gains of the PD loop that drives a <motor>, as for `simreal identify`.",
)
@_number("--rate", "rate", designer.RATE, "HZ", "Rows in a second.")
@_number(
    "--noise", "noise", designer.NOISE, "RAD", "The rms error that the fit is expected to leave."
)
@click.option(
    "--seed", type=click.IntRange(0), default=0, show_default=True, help="Seeds the search."
)
@flags.json
def design(
    model: Path,
    out: str,
    seconds: float,
    ranges: tuple[str, ...],
    start: tuple[str, ...],
    table: str | None,
    correction: str | None,
    as_json: bool,
    **options: Any,
) -> None:
    """Design the motion from which `simreal identify` learns most about an arm.

    MODEL is an MJCF or a URDF. The motion starts and ends at rest, and is rehearsed in full physics
    to keep its limits and to clear the table and the arm itself. Nothing else around the arm is
    known, so look at the picture that is written beside the table. A limit in rad holds for a
    prismatic joint at 0.2 m for each radian.
    """
    file = user_path(out)
    if os.path.isdir(file) or file.suffix.lower() == ".png":
        raise InputError(f"--out {out}: name the table's file, as in --out motion.csv")
    plot = file.with_suffix(".png")
    output.check_unused(file, plot)
    others = {key: options.pop(key) for key in ("pd", "rate", "noise", "seed")}
    limits = MotionLimits(
        ranges=_by_joint("--range", "JOINT=LOW:HIGH", ranges),
        start=_by_joint("--start", "JOINT=POSITION", start),
        table=_height(table),
        **options,
    )
    earlier = None if correction is None else Correction.load(correction)
    with click.progressbar(length=_STEPS, label="Designing", file=sys.stderr) as bar:
        motion = designer.design(
            *(user_path(model), seconds, limits),
            earlier=earlier,
            progress=lambda done: bar.update(int(done * _STEPS) - bar.pos),
            **others,
        )
        bar.update(_STEPS - bar.pos)
    run_folder.write_all({file: motion.table(), plot: picture.picture(motion)})
    found: Document = motion.summary() | {"table": str(file), "plot": str(plot)}
    output.notes(found["notes"])
    if as_json:
        output.print_json(found)
    else:
        _print_parameters(found["parameters"])
        _print_motion(found)


def _print_parameters(parameters: list[Document]) -> None:
    shown = [one for one in parameters if one["identified"]]
    earlier = any(one["earlier"] for one in shown)
    rows = [
        [
            *(one["name"], f"{one['value']:.4g}", *[_span(one["earlier"])] * earlier),
            *(_span((one["low"], one["high"])), "ratio" if one["unit"] == "1" else one["unit"]),
        ]
        for one in shown
    ]
    if rows:
        header = ["parameter", "value", *["so far"] * earlier, "expected 95% interval", "unit"]
        output.table(header, rows)
        click.echo()
    owners: dict[str, list[str]] = {}
    for one in (one for one in parameters if not one["identified"]):
        owner, _, kind = one["name"].rpartition(".")
        owners.setdefault(kind, []).append(owner)
    if owners:
        click.echo("Within these limits, the recording is not expected to identify:")
        for kind, names in owners.items():
            click.echo(f"  {kind}{': ' * any(names)}{', '.join(names)}")
        click.echo()


def _print_motion(found: Document) -> None:
    def used(joint: Document, key: str) -> str:
        limit = joint[f"max_{key}"]
        return f"{joint[key]:.3g}" + (f" of {limit:.3g}" if limit else "")

    rows = [
        [
            *(f"{name} ({one['unit']})", f"{one['start']:.4g}", _span((one["low"], one["high"]))),
            *(used(one, key) for key in ("speed", "acceleration", "effort")),
        ]
        for name, one in found["joints"].items()
    ]
    output.table(["joint", "start", "commands", "speed", "acceleration", "effort"], rows)
    click.echo()
    output.field("motion", f"{found['seconds']:g} s, from rest to rest, rehearsed in full physics")
    output.field("tool speed", used(found, "tool_speed") + " m/s")
    height, nearest = found["table_height"], found["nearest"]
    above = f"a table at z = {height:g} m" if height is not None else "things in the model"
    output.field("clearance", f"at least {100 * found['clearance']:.3g} cm from {above}")
    if nearest:
        output.field("", f"nearest are {nearest['between']}, at {100 * nearest['distance']:.1f} cm")
    output.field("table", found["table"])
    output.field("plot", f"{found['plot']}: check that nothing stands in the space that it shows")


def _span(ends: tuple[float, float] | None) -> str:
    return f"{ends[0]:.3g} to {ends[1]:.3g}" if ends else ""
