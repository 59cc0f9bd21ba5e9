"""``simreal regress add`` and ``simreal regress run``."""

from collections import Counter
from pathlib import Path

import click

from simreal_ros.cli import flags, output, sources
from simreal_ros.common import documents, workers
from simreal_ros.common.documents import Document
from simreal_ros.common.errors import InputError, NotEnoughEvidence, SimrealError
from simreal_ros.data import run_folder
from simreal_ros.data.recording import Selection
from simreal_ros.evaluation import junit
from simreal_ros.pushing.analysis import regression_cases
from simreal_ros.pushing.backends import SIMULATORS
from simreal_ros.pushing.options import RunOptions
from simreal_ros.pushing.policies import catalog
from simreal_ros.pushing.worlds import simulation
from simreal_ros.pushing.worlds.world import World

_FAILURES_SHOWN = 15
_PATH = click.Path(path_type=Path)
_cases_option = click.option(
    "--cases",
    "folder",
    type=_PATH,
    default="regression",
    show_default=True,
    help="The folder of the cases.",
)


@click.group()
def regress() -> None:
    """Keep each failure as a case, and try later policies against them all.

    `simreal evaluate --cases DIR` keeps those of any task, and `add` the misses of the box task.
    """


@regress.command()
@sources.options
@_cases_option
@flags.json
def add(path: Path, rig: str | None, selection: Selection, folder: Path, as_json: bool) -> None:
    """Turn each miss of a run, a bag or a table into a case."""
    found = list(regression_cases.misses(sources.read(path, rig, selection, judged=True)))
    files = {folder / f"{case.name}.yaml": case for case in found}
    new = {file: case for file, case in files.items() if not file.exists()}
    for file, case in new.items():
        output.write_new(file, case.to_yaml().encode())
    if as_json:
        listed = [
            {"file": str(file), "target": case.target, "cause": case.cause, "new": file in new}
            for file, case in files.items()
        ]
        output.print_json({"added": len(new), "cases": listed})
        return
    for cause, count in Counter(case.cause for case in found).most_common():
        output.field(cause, f"{count}: {regression_cases.CAUSES[cause]}")
    output.field("added", f"{len(new)} new of {len(files)} misses, in {folder}")


@regress.command()
@_cases_option
@click.option(
    "--policy",
    default=RunOptions.policy,
    show_default=True,
    help="As for `evaluate`. For the box: a saved policy, a run, a module:Class or a method.",
)
@click.option("--env", default="", metavar="MODULE:MAKE", help="For the cases of `evaluate`.")
@click.option(
    "--calibration", default="", metavar="FILE", help="A calibration for a method to go by."
)
@click.option(
    "--backend",
    type=click.Choice(list(SIMULATORS)),
    default=RunOptions.backend,
    show_default=True,
    help="The simulator in which the cases are played.",
)
@click.option("--rig", help="A bundled rig, or a rig file.  [default: the one that the cases name]")
@click.option(
    "--junit", "report", type=_PATH, help="The JUnit report.  [default: a new junit.xml here]"
)
@flags.scheduler
@flags.json
def run(
    folder: Path,
    policy: str,
    env: str,
    calibration: str,
    backend: str,
    rig: str | None,
    report: Path | None,
    scheduler: str,
    as_json: bool,
) -> int:
    """Try a policy, frozen, against every case. The exit status is 1 if it fails any."""
    report = report or run_folder.unused(Path("junit.xml").absolute())
    output.check_unused(report)
    if not (files := regression_cases.files_in(folder)):
        raise NotEnoughEvidence(f"{folder} holds no case: `simreal regress add RUN` makes them")
    episodes = [file for file in files if "kind" in documents.load(file)]
    if (episodes or env) and episodes != files:
        raise InputError(
            f"{folder} holds cases of the box task, which take no --env. Keep those that "
            "`simreal evaluate` wrote in a folder of their own"
        )
    if episodes:
        rows, page = _play_episodes(files, env, policy, scheduler)
    else:
        rows, page = _strike(files, policy, calibration, backend, rig, scheduler)
    output.write_new(report, page)

    failed = [row for row in rows if not row["passed"]]
    if as_json:
        counts = {"passed": len(rows) - len(failed), "failed": len(failed)}
        output.print_json(counts | {"cases": rows, "junit": str(report)})
    else:
        for row in failed[:_FAILURES_SHOWN]:
            click.echo(f"FAIL {row['name']} ({row['cause']}): {row['detail']}")
        if len(failed) > _FAILURES_SHOWN:
            click.echo(f"and {len(failed) - _FAILURES_SHOWN} more")
        output.field("passed", f"{len(rows) - len(failed)} of {len(rows)}")
        output.field("junit", report)
    return SimrealError.exit_status if failed else 0


def _play_episodes(
    files: list[Path], env: str, policy: str, scheduler: str
) -> tuple[list[Document], bytes]:
    """A row for each case of ``simreal evaluate``, and the JUnit report."""
    from simreal_ros.transfer import cases  # which needs an extra

    done = cases.play([cases.EpisodeCase.load(file) for file in files], env, policy, scheduler)
    results = list(output.progress("Trying", done, len(files)))
    rows = [
        {"name": one.name, "cause": one.group, "passed": not one.failure, "detail": one.output}
        for one in results
    ]
    return rows, junit.to_xml(f"{env}: {policy}", results)


def _strike(
    files: list[Path], policy: str, calibration: str, backend: str, rig: str | None, scheduler: str
) -> tuple[list[Document], bytes]:
    """The same for the box task's cases."""
    loaded = [regression_cases.Case.load(file) for file in files]
    tried = regression_cases.policy_for(loaded, policy, calibration, rig)
    if policy in catalog.METHODS and tried.learns and not tried.estimate.pushes:
        output.note(f"Note: {policy} has seen no push. Give a saved policy, or a --calibration")
    simulator = SIMULATORS[backend]
    if not scheduler:
        simulation.scene_for(simulator, World(1.0))
    tasks = [regression_cases.CaseTask(case, tried, simulator) for case in loaded]
    done = workers.run(tasks, scheduler, per_process=2000 if simulator.batch else 2)
    results = list(zip(loaded, output.progress("Trying", done, len(tasks)), strict=True))
    rows = [{"name": case.name, "cause": case.cause, **one._asdict()} for case, one in results]
    suite = f"{tried.rig.name}: {tried.name} on {backend}"
    return rows, regression_cases.junit_report(suite, results)
