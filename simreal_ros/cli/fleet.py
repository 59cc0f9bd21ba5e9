"""``simreal fleet``: pools many robots' calibrations."""

from pathlib import Path

import click

from simreal_ros.cli import flags, output
from simreal_ros.common import workers
from simreal_ros.data.recording import Selection
from simreal_ros.pushing.analysis import fleet as fleets
from simreal_ros.pushing.estimation.curve import Interval
from simreal_ros.pushing.options import RunOptions
from simreal_ros.pushing.report.wording import interval
from simreal_ros.pushing.rig import Rig

_ROBOTS_SHOWN = 40


@click.command()
@click.argument(
    "paths", metavar="RUNS...", type=click.Path(path_type=Path), nargs=-1, required=True
)
@click.option(
    "--rig", default=RunOptions.rig, show_default=True, help="For a source that names none."
)
@click.option(
    "--out", type=click.Path(path_type=Path), metavar="FILE", help="Save the fleet's prior."
)
@flags.selection_options
@flags.scheduler
@flags.json
def fleet(
    paths: tuple[Path, ...],
    rig: str,
    out: Path | None,
    selection: Selection,
    scheduler: str,
    as_json: bool,
) -> None:
    """Pool the runs of many robots, one each, and name any that is unlike the rest.

    A new robot starts from the saved prior with `simreal run --calibration FILE`.
    """
    if out:
        output.check_unused(out)
    fallback = Rig.load(rig)
    tasks = [
        fleets.FleetTask(str(path), path.absolute(), fallback, selection)
        for path in fleets.runs_in(paths)
    ]
    done = output.progress("Reading", workers.run(tasks, scheduler, per_process=20), len(tasks))
    prior, found = fleets.pool([robot for robots in done for robot in robots])
    output.notes(found["notes"][:_ROBOTS_SHOWN])
    if out:
        output.write_new(out, prior.to_yaml().encode())
    if as_json:
        output.print_json(found | {"calibration": str(out) if out else None})
        return
    robots = found["robots"]
    output.table(
        [
            "robot",
            "pushes",
            f"effective friction at {prior.effective_curve.speed:.2f} m/s",
            "unlike in",
        ],
        [
            [
                one["name"],
                str(one["pushes"]),
                interval(Interval(one["mean"], one["low"], one["high"])),
                (one["unlike"] or "").replace("_", " "),
            ]
            for one in robots
            if one["unlike"] or len(robots) <= _ROBOTS_SHOWN
        ],
    )
    click.echo()
    output.field("robots", f"{len(robots)}, which differ by {found['spread']:.1%} (sd)")
    output.field("unlike", ", ".join(found["unlike"]) or "none")
    output.field("a new one", f"friction {interval(prior.friction)}")
    if out:
        output.field("calibration", out)
