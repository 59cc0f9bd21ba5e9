"""What commands print and save alike."""

import json
import shutil
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TypeVar

import click

from simreal_ros.common.documents import Document
from simreal_ros.common.errors import InputError
from simreal_ros.common.text import percent
from simreal_ros.data.run_folder import is_taken, write_file
from simreal_ros.evaluation.gate import Gate
from simreal_ros.pushing.analysis.audit import Audit
from simreal_ros.pushing.estimation.curve import Interval
from simreal_ros.pushing.estimation.estimate import Estimate
from simreal_ros.pushing.report import wording
from simreal_ros.pushing.report.wording import interval
from simreal_ros.pushing.rig import Rig

Item = TypeVar("Item")

INTERRUPTED, PIPE_CLOSED = 130, 141  # the shell's statuses for Ctrl-C and for SIGPIPE
_SHOWN_ERROR = 0.005  # as a share of the friction


def check_unused(*paths: Path) -> None:
    for path in filter(is_taken, paths):
        raise InputError(f"{path} already exists, and is not overwritten: choose another name")


def write_new(path: Path, content: bytes | Iterable[bytes]) -> None:
    check_unused(path)
    write_file(path, content)


def print_json(document: Document) -> None:
    click.echo(json.dumps(document, allow_nan=False))


def note(text: str) -> None:
    click.echo(text, err=True)


def notes(texts: Iterable[str]) -> None:
    for text in texts:
        note(f"Note: {text}")


def progress(label: str, items: Iterable[Item], count: int) -> Iterator[Item]:
    with click.progressbar(items, count, label, file=sys.stderr) as shown:
        yield from shown


def program() -> str:
    """How to call this command again: `make demo` runs one that is not on the PATH."""
    called = sys.argv[0]
    return called if Path(called).name == "simreal" and not shutil.which("simreal") else "simreal"


def field(label: str, value: object) -> None:
    click.echo(f"{label:<12} {value}")


def table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """The first column is set to the left, and the others to the right."""
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    for first, *cells in (header, *rows):
        rest = (cell.rjust(width + 3) for cell, width in zip(cells, widths[1:], strict=True))
        click.echo(first.ljust(widths[0]) + "".join(rest))


def print_estimate(estimate: Estimate, rig: Rig | None = None) -> None:
    """With the rig, it also says what the operator should do."""
    summary = estimate.summary()
    friction = f"{interval(estimate.friction)} at {summary['friction']['at_speed']:.2f} m/s"
    if estimate.effective:
        friction += "; effective: with no launch speed measured, it includes the arm's gain"
    field("friction", friction)
    if estimate.systematic_error >= _SHOWN_ERROR:
        error = f"{estimate.systematic_error:.1%}"
        field("camera", f"the interval allows {error} for an off-size sheet or a rolling shutter")
    if estimate.gain:
        field("launch gain", f"{interval(estimate.gain)} at {summary['gain']['at_speed']:.2f} m/s")
    if arm := summary["arm_gain"]:
        share = Interval(arm["mean"], arm["low"], arm["high"])
        field("arm's gain", f"{interval(share)}: the tip's speed at contact, by the joints")
    slope, wear = summary["speed_dependence"], summary["wear"]
    if slope["low"] * slope["high"] > 0:
        field("with speed", f"friction goes as speed to the power {interval(Interval(**slope))}")
    if wear["low"] * wear["high"] > 0:
        field("wear", f"{wear['mean']:+.1%} of friction in a hundred pushes")
    if estimate.changes:
        field(
            "changes",
            f"noticed at push {', '.join(str(index + 1) for index in estimate.changes[-10:])}",
        )
    for label, text in wording.facts(estimate, rig):
        field(label, text)


def print_verdict(judged: Audit | Gate) -> None:
    found = judged.summary()
    field(judged.verdict.upper(), judged.explain())
    if found["trials"]:
        field("success", f"at least {percent(found['low'])}, at most {percent(found['high'])}")
    for label, text in judged.facts():
        field(label, text)
