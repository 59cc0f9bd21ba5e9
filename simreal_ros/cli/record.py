"""``simreal record``: plays a table of commands on an arm, and keeps the bag."""

import os
import shlex
from contextlib import ExitStack
from functools import partial
from typing import Any

import click

from simreal_ros.cli import flags, output
from simreal_ros.common.errors import SimrealError
from simreal_ros.data.bag import decoding
from simreal_ros.data.bag.reader import BagReader
from simreal_ros.data.run_folder import RunFolder
from simreal_ros.drivers.playback.options import RecordOptions
from simreal_ros.drivers.playback.task import ENDED, SLOW
from simreal_ros.engines.gazebo import bindings
from simreal_ros.ros.bringup import record_graph, supervisor


@click.command()
@click.argument("model")
@click.argument("motion", metavar="TABLE")
@flags.table_options(RecordOptions)
@flags.json
def record(as_json: bool, **given: Any) -> int:
    """Play a motion on an arm, slowly and then at full speed, and record what identify needs.

    TABLE has the columns t and JOINT.command, as `simreal design` writes them. All of the motion is
    checked against MODEL first. By default the arm is simulated. A real one needs your go for each
    move, and Enter stops it.

    Example: simreal record arm.urdf motion.csv --backend ros2_control --table-height 0
    """
    options = RecordOptions(**given)
    supervisor.require_ros()
    with ExitStack() as held:
        graph = record_graph.describe(options, held, console={"keyboard": "-"})
        assert graph.folder is not None
        output.notes(graph.notes)
        domain = (os.environ | graph.environment).get("ROS_DOMAIN_ID", 0)
        kind = "A REAL ARM" if options.arm.real else "a simulated arm"
        output.note(f"{kind} on {options.backend}, ROS_DOMAIN_ID={domain}, in {graph.namespace}")
        launcher = supervisor.Supervisor(graph, partial(click.echo, err=as_json), output.note)
        try:
            launcher.run(dict(os.environ))
        except SimrealError:
            output.notes(f"what was recorded is in {bag}" for bag in _bags(graph.folder) if bag)
            raise
    complete = _is_complete(graph.folder)
    _summarise(options, graph.folder, complete, as_json)
    return 0 if complete else output.INTERRUPTED


def _is_complete(folder: RunFolder) -> bool:
    """Whether the bag says that a pass at full speed was played to its end."""
    if not _bags(folder)[0]:
        return False
    bag = BagReader(folder.bag)
    events = bag.decoded([one for one in bag.channels() if one.type == decoding.DIAGNOSTICS])
    return any(item.value == ENDED for _, event in events for item in event.status[0].values)


def _bags(folder: RunFolder) -> list[str | None]:
    """The bags of the passes at full speed and of the slow ones, if they hold anything."""
    bags = folder.bag, RunFolder(folder.path / SLOW).bag
    return [str(bag) if bag.is_dir() and BagReader(bag).channels() else None for bag in bags]


def _summarise(options: RecordOptions, folder: RunFolder, complete: bool, as_json: bool) -> None:
    bag, slow = _bags(folder)
    world = None if options.alter is None else str(folder.path / record_graph.WORLD)
    words = ["identify", options.model, os.path.relpath(folder.path)]
    if options.backend in ("mujoco", "emulator") and bindings.installed():
        words += ["--engine", "mujoco"]
    files = {"bag": bag, "slow": slow, "world": world}
    if as_json:
        step = shlex.join(["simreal", *words]) if bag else None
        output.print_json({"complete": complete, "run": str(folder.path), **files, "next": step})
        return
    click.echo("" if complete else "\nThe motion was not played to its end.")
    for label, file in files.items():
        if file:
            output.field(label, file)
    if not (options.arm.real or options.arm.bus or options.world or world):
        output.note("Note: the simulated arm was the model itself. --alter or --world changes it")
    if bag:
        click.echo(f"\nTo correct the model:\n  {shlex.join([output.program(), *words])}")
