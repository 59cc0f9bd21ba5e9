"""How all commands print and save: results on stdout, notes on stderr, and no file overwritten."""

import json
import shutil
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import click

from simreal_ros.common.documents import Document
from simreal_ros.common.errors import InputError
from simreal_ros.common.text import percent
from simreal_ros.data.run_folder import is_taken, write_file

if TYPE_CHECKING:  # commands for any robot use this module, and must not load the box task
    from simreal_ros.evaluation.gate import Gate
    from simreal_ros.pushing.analysis.audit import Audit

Item = TypeVar("Item")

INTERRUPTED, PIPE_CLOSED = 130, 141  # the shell's statuses for Ctrl-C and for SIGPIPE


def check_unused(*paths: Path) -> None:
    """Raises an InputError if any of the paths exists. Call it before slow work."""
    if path := next(filter(is_taken, paths), None):
        raise InputError(f"{path} already exists, and is not overwritten: choose another name")


def write_new(path: Path, content: bytes | Iterable[bytes]) -> None:
    """Writes a file, or raises an InputError if it exists."""
    check_unused(path)
    write_file(path, content)


def print_json(document: Document) -> None:
    """Prints the one JSON object of ``--json`` on stdout."""
    click.echo(json.dumps(document, allow_nan=False))


def note(text: str) -> None:
    """Prints a line on stderr, which ``--json`` leaves free for people."""
    click.echo(text, err=True)


def notes(texts: Iterable[str]) -> None:
    """Prints each text on stderr, after "Note:"."""
    for text in texts:
        note(f"Note: {text}")


def progress(label: str, items: Iterable[Item], count: int) -> Iterator[Item]:
    """Yields the ``count`` items, and shows a progress bar on stderr meanwhile."""
    with click.progressbar(items, count, label, file=sys.stderr) as shown:
        yield from shown


def program() -> str:
    """How to call this command again: `make demo` runs one that is not on the PATH."""
    called = sys.argv[0]
    return called if Path(called).name == "simreal" and not shutil.which("simreal") else "simreal"


def field(label: str, value: object) -> None:
    """Prints a label and its value, aligned with other such lines."""
    click.echo(f"{label:<12} {value}")


def table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """Prints a table, with its first column set to the left and the others to the right."""
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    for first, *cells in (header, *rows):
        rest = (cell.rjust(width + 3) for cell, width in zip(cells, widths[1:], strict=True))
        click.echo(first.ljust(widths[0]) + "".join(rest))


def print_verdict(judged: "Audit | Gate") -> None:
    """Prints a gate's verdict, its evidence, the bounds on the rate, and what was assumed."""
    found = judged.summary()
    field(judged.verdict.upper(), judged.explain())
    if found["trials"]:
        field("success", f"at least {percent(found['low'])}, at most {percent(found['high'])}")
    for label, text in judged.facts():
        field(label, text)
