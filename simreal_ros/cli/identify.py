"""``simreal identify``: fits a model to a recording, and writes the result's files."""

import os
import sys
from pathlib import Path
from typing import Any

import click

from simreal_ros import api
from simreal_ros.cli import flags, output
from simreal_ros.cli.validate import keywords, launch_arguments, model_and_source
from simreal_ros.common import workers
from simreal_ros.common.errors import InputError, listed
from simreal_ros.common.paths import user_path
from simreal_ros.data import run_folder
from simreal_ros.data.recording import Selection
from simreal_ros.engines.gazebo.patch import PATCH
from simreal_ros.engines.gazebo.ros2_control import OVERLAY
from simreal_ros.sysid.correction import RESULT_FILE
from simreal_ros.sysid.fit_result import FitResult
from simreal_ros.sysid.report import overview, page, wording

_FILES = {"ranges": "ranges.yaml", "plot": "replay.png", "report": "report.html"}
_FOR_THE_MAKERS = {"overlay": OVERLAY, "patch": PATCH}  # files, under gz_ros2_control
_STEPS = 100  # of the progress bar


@click.command()
@model_and_source
@launch_arguments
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
    source: tuple[Path, ...],
    selection: Selection,
    fit: tuple[str, ...],
    seed: int,
    out: str | None,
    scheduler: str,
    as_json: bool,
    **options: Any,
) -> int:
    """Fit a simulator's MODEL to a recording, and write a corrected copy.

    MODEL is an MJCF, SDF, URDF or xacro file. Each SOURCE is a table, a bag, a LeRobot dataset or a
    run. The verdict, from held-out trials, is BETTER, NO BETTER or POOR FIT. Only BETTER writes a
    model and its ranges. The others end with the status 1.
    """
    folder = user_path(out) if out else run_folder.dated("identify_")
    files = {key: folder / name for key, name in _FILES.items()}
    output.check_unused(folder / model.name, folder / RESULT_FILE, *files.values())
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
            executor=executor,
            progress=lambda done: bar.update(int(done * _STEPS) - bar.pos),
            **options,
            **keywords(selection),
        )
        bar.update(_STEPS - bar.pos)
    written = _write(found, folder, files, model.name, listed([path.name for path in source]))
    output.notes(wording.notes(found))
    if as_json:
        output.print_json(found.summary() | written)
    else:
        _print(found, written)
    return 0 if found.improved else 1


def _write(
    found: FitResult, folder: Path, files: dict[str, Path], model: str, source: str
) -> dict[str, str | None]:
    """Writes all of the result or none of it. Returns each file's path, or None if it has none."""
    picture = overview.overview(found)
    contents = {"plot": picture.wide, "report": page.render(found, model, source, picture)}
    copy = {}
    if found.improved:
        copy, contents["ranges"] = found.files(folder), found.ranges().encode()
    if clash := copy.keys() & files.values():
        raise InputError(f"the model's own {min(clash).name} has the name of a result: rename it")
    run_folder.write_all(copy | {files[key]: content for key, content in contents.items()})
    paths = {key: str(file) if key in contents else None for key, file in files.items()}
    result = str(folder / RESULT_FILE) if copy else None
    makers = {key: folder.absolute() / name for key, name in _FOR_THE_MAKERS.items()}
    paths = {key: str(folder / file.name) for key, file in makers.items() if file in copy} | paths
    return {"model": next(map(str, copy), None), "result": result} | paths


def _print(found: FitResult, written: dict[str, str | None]) -> None:
    if shown := wording.briefly(found):
        rows = [[one.name, *wording.parameter_row(one), wording.unit_of(one)] for one in shown]
        if any(one.effective for one in shown):  # the mark hangs out of its column
            for row, one in zip(rows, shown, strict=True):
                row[2] += "" if one.effective else " "
        output.table(["parameter", "start", "fitted", "95% interval", "unit"], rows)
        for footnote in wording.footnotes(shown):
            click.echo(footnote)
        click.echo()
    if needed := wording.not_identifiable(found):
        click.echo("These are not identifiable from this recording, and are left as they were:")
        for experiment, names in needed.items():
            click.echo(f"  {names}: {experiment}")
        click.echo()
    output.field(found.verdict.upper(), found.reason)
    output.field("", wording.held_out_errors(found))
    for label, text in wording.instructions(found):
        output.field(label, text)
    for label, file in written.items():
        output.field(label, file or "not written")
