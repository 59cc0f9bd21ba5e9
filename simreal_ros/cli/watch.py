"""``simreal watch``."""

import json
from functools import partial
from pathlib import Path
from typing import Any

import click

from simreal_ros.cli import flags, output
from simreal_ros.common.documents import Document
from simreal_ros.common.errors import InputError
from simreal_ros.common.paths import user_path
from simreal_ros.ros.bringup import isolation, supervisor, watch_graph
from simreal_ros.sysid.drift import wording
from simreal_ros.sysid.drift.options import NODE, WatchOptions
from simreal_ros.sysid.drift.session import SUMMARY_FILE, WatchSession


@click.command()
@click.argument("model")
@click.argument("source", required=False, type=click.Path(path_type=Path))
@flags.table_options(WatchOptions)
@flags.json
def watch(source: Path | None, as_json: bool, **given: Any) -> None:
    """Notice when a working robot drifts from its MODEL, and name what changed.

    MODEL is the folder that `simreal identify` wrote, or an MJCF or a URDF. SOURCE is a table, a
    bag or a LeRobot dataset. Without one, it listens to the robot's topics until Ctrl-C. It sends
    the robot nothing.
    """
    options, show = WatchOptions(**given), partial(click.echo, err=as_json)
    summary = _recorded(options, source, show) if source else _live(options, show)
    output.notes(summary["notes"])
    if as_json:
        output.print_json(summary)
        return
    output.field("watched", f"{summary['seconds']:.0f} s, with {summary['moving']:.0f} s of motion")
    if summary["fits"] is not None:
        first, last = (wording.gap(summary["gap"][key]) for key in ("first", "last"))
        output.field("gap", f"{first} at first, and {last} at last")
        output.field("changes", len(summary["changes"]) or "none")
    if summary["reason"]:
        output.field("POOR FIT", summary["reason"])


def _recorded(options: WatchOptions, source: Path, show: supervisor.Printer) -> Document:
    if options.dashboard or options.domain is not None:
        raise InputError("--dashboard and --domain are for a live watch: leave out the SOURCE")
    session = WatchSession(options, lambda change: show(wording.change(change)))
    session.read(user_path(source))
    session.close()
    return session.summary()


def _live(options: WatchOptions, show: supervisor.Printer) -> Document:
    graph = watch_graph.describe(options)
    supervisor.require_ros()
    launcher = supervisor.Supervisor(graph, show, output.note)
    environment, out = isolation.users_network(options.domain), Path(graph.nodes[NODE]["out"])
    output.note(f"listening in ROS_DOMAIN_ID={environment.get('ROS_DOMAIN_ID', 0)}. Ctrl-C ends it")
    with launcher.concluding():
        launcher.run(environment)
    if not (out / SUMMARY_FILE).exists():  # it had barely started
        raise click.Abort
    summary: Document = json.loads((out / SUMMARY_FILE).read_bytes())
    return summary
