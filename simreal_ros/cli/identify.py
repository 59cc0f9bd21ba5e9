"""``simreal identify``: fits a model to a recording, and writes the result's files."""

import os
import sys
from pathlib import Path

import click

from simreal_ros import api
from simreal_ros.cli import flags, output
from simreal_ros.cli.validate import keywords, model_and_source
from simreal_ros.common import workers
from simreal_ros.common.errors import InputError
from simreal_ros.common.paths import user_path
from simreal_ros.data import run_folder
from simreal_ros.data.recording import Selection
from simreal_ros.sysid import report
from simreal_ros.sysid.correction import Correction

_FILES = {"ranges": "ranges.yaml", "plot": "replay.png", "report": "report.html"}
_STEPS = 100  # of the progress bar


@click.command()
@model_and_source
@click.option(
    "--fit",
    multiple=True,
    metavar="NAME[=LOW:HIGH]",
    help="What to fit, such as elbow.damping, friction or 'contact_*'. May be repeated.  "
    "[default: the usual parameters of what was recorded]",
)
@click.option(
    "--seed",
    type=click.IntRange(0),
    default=0,
    show_default=True,
    help="Seeds the choice of held-out trials, and the search.",
)
@click.option(
    "--out", metavar="DIR", help="The folder to write to.  [default: a new one under runs/]"
)
@flags.scheduler
@flags.json
def identify(
    model: Path,
    source: Path,
    engine: str | None,
    match: dict[str, str],
    selection: Selection,
    fit: tuple[str, ...],
    seed: int,
    out: str | None,
    scheduler: str,
    as_json: bool,
) -> int:
    """Fit a simulator's MODEL to a recording, and write a corrected copy.

    MODEL is an MJCF, SDF or URDF file. SOURCE is a table, a bag or a run. If the fit is no better
    than MODEL on held-out trials, no copy is written and the exit status is 1.
    """
    folder = user_path(out) if out else run_folder.dated("identify_")
    files = {key: folder / name for key, name in _FILES.items()}
    output.check_unused(folder / model.name, *files.values())
    existing = next(filter(os.path.lexists, (folder, *folder.absolute().parents)))
    if not (os.path.isdir(existing) and os.access(existing, os.W_OK)):
        raise InputError(
            f"cannot write to {folder}: {existing} is not a folder that can be written to"
        )
    with (
        workers.executor(scheduler) as executor,
        click.progressbar(length=_STEPS, label="Fitting", file=sys.stderr) as bar,
    ):
        found = api.identify(
            model,
            source,
            fit=fit,
            seed=seed,
            engine=engine,
            match=match,
            executor=executor,
            progress=lambda done: bar.update(int(done * _STEPS) - bar.pos),
            **keywords(selection),
        )
        bar.update(_STEPS - bar.pos)
    written = {"model": str(found.save(folder)) if found.improved else None}
    picture = report.overview(found)
    output.write_new(files["ranges"], found.ranges().encode())
    output.write_new(files["plot"], picture.wide)
    output.write_new(files["report"], report.render(found, model.name, source.name, picture))
    written |= {key: str(file) for key, file in files.items()}
    output.notes(text for text in found.notes if text not in found.changes)
    if as_json:
        output.print_json(found.summary() | written)
    else:
        _print(found, written)
    return 0 if found.improved else 1


def _print(found: Correction, written: dict[str, str | None]) -> None:
    if rows := [report.parameter_row(one) for one in found.parameters if one.identified]:
        output.table(["parameter", "start", "fitted", "95% interval"], rows)
        click.echo()
    if needed := report.not_identifiable(found):
        click.echo("These are not identifiable from this recording, and are left as they were:")
        for experiment, names in needed.items():
            click.echo(f"  {names}: {experiment}")
        click.echo()
    for change in found.changes:
        output.field("changed", change)
    if found.delay and found.improved:
        output.field(
            "delay", f"hold commands back by {1000 * found.delay:.1f} ms, outside the model"
        )
    output.field("BETTER" if found.improved else "NO BETTER", report.verdict(found))
    for label, file in written.items():
        output.field(label, file or "not written")
