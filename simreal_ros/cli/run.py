"""``simreal run`` and ``simreal replay``."""

import os
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import asdict
from functools import partial
from typing import Any

import click

from simreal_ros.bringup import graph, isolation, supervisor
from simreal_ros.bringup.settings import BACKENDS, REAL, TRACKERS, Settings
from simreal_ros.calibration import next_push, offline
from simreal_ros.cli import output
from simreal_ros.config.documents import Document
from simreal_ros.evaluation import gate
from simreal_ros.evaluation.gate import Gate
from simreal_ros.measurement import source
from simreal_ros.policies import catalog
from simreal_ros.records.push import Push
from simreal_ros.records.run_folder import RunFolder

_SHARED_OPTIONS = (
    output.rig_option,
    output.set_option,
    click.option(
        "--calibration", default="", metavar="FILE", help="Start from a saved calibration."
    ),
    click.option(
        "--out", default="", metavar="DIR", help="The run's folder.  [default: runs/DATE]"
    ),
    click.option("--namespace", default="", help="The ROS namespace of all nodes and topics."),
    click.option("--rate", type=float, help="Times real time.  [default: as fast as possible]"),
    click.option(
        "--markers", is_flag=True, help="Publish markers for RViz, and play in real time."
    ),
    click.option(
        "--domain",
        type=click.IntRange(0, 232),
        help="The ROS domain, on loopback.  [default: an unused one; yours for a real arm]",
    ),
    output.json_option,
)


def _shared_options(command: Callable[..., int]) -> Callable[..., int]:
    for option in reversed(_SHARED_OPTIONS):
        command = option(command)
    return command


@click.command()
@click.option(
    "--backend",
    type=click.Choice([name for name in BACKENDS if name != "replay"]),
    default="builtin",
    show_default=True,
)
@click.option("--trials", type=int, help="0 takes targets from the topic.  [default: 30]")
@click.option("--seed", type=int, help="Seed of the targets and the world.  [default: a new one]")
@click.option("--tracker", type=click.Choice(TRACKERS), help="[default: aruco on an arm]")
@click.option(
    "--localiser", default=Settings.localiser, show_default=True, help="The learned tracker's."
)
@output.port_option
@output.camera_option
@click.option(
    "--policy",
    default=catalog.DEFAULT,
    show_default=True,
    help=f"A saved policy, a run, a module:Class, or one of: {', '.join(catalog.NAMES)}.",
)
@click.option("--practice", type=int, help="Pushes of the policy's own choice, before it aims.")
@click.option("--frozen", is_flag=True, help="Stop the policy's learning once it aims.")
@click.option("--min-chance", default=0.0, help="Decline a strike less likely than this to hit.")
@click.option("--gate", type=float, help="Freeze the policy, and run until this rate is settled.")
@click.option("--explore", is_flag=True, help="Let the calibrator choose pushes while that pays.")
@click.option("--gui", is_flag=True, help="Open Gazebo's window, and play in real time.")
@_shared_options
def run(**options: Any) -> int:
    """Run trials: push, measure, calibrate, and record everything.

    Example: simreal run --trials 100 --set world.friction=0.5
    """
    return _run(**options)


@click.command()
@click.argument("source", metavar="TABLE")
@click.option("--trials", default=0, help="Replay only the first so many.")
@_shared_options
def replay(**options: Any) -> int:
    """Replay recorded slides through the live meter and calibrator.

    TABLE has one camera frame a row, in the columns trial, t, x and y.
    """
    return _run(backend="replay", **options)


def supervise(settings: Settings, domain: int | None, as_json: bool) -> tuple[graph.Graph, bool]:
    """Runs the graph to its end. Returns it, and whether the user interrupted it."""
    described = graph.describe(settings)
    supervisor.require_ros()
    show = partial(click.echo, err=as_json)
    boss = supervisor.Supervisor(described, on_trial=show, on_log=output.note)
    # A real arm's camera driver and controller are in the user's own domain.
    shared = settings.backend in REAL and domain is None
    with (
        nullcontext(dict(os.environ))
        if shared
        else isolation.private_network(domain) as environment
    ):
        seed = "" if settings.source else f", seed {described.seed}"
        output.note(
            f"{described.rig.name} on {settings.backend}{seed}, "
            f"ROS_DOMAIN_ID={environment.get('ROS_DOMAIN_ID', 0)}"
        )
        boss.run(environment)
    return described, boss.interrupted


def _run(domain: int | None, as_json: bool, **options: Any) -> int:
    settings = Settings(**options, keyboard="-", verdict_as_status=False)
    described, interrupted = supervise(settings, domain, as_json)
    assert described.folder is not None
    if interrupted and not described.folder.calibration.exists():
        raise click.Abort
    recorded = source.read(described.folder.path)
    judged = Gate.of(recorded.pushes, settings.gate) if settings.gate else None
    _report(described.folder, recorded, described.seed, judged, as_json)
    open_ended = settings.trials == 0 and not settings.source
    if interrupted and not open_ended:
        return output.INTERRUPTED
    return gate.STATUS[judged.verdict] if judged else 0


def _repeatable(push: Push) -> Document:
    """All but the delay, which depends on how busy the computer was: a seed decides the rest."""
    return {key: value for key, value in asdict(push).items() if key != "delay"}


def _report(
    folder: RunFolder, recorded: source.Source, seed: int, judged: Gate | None, as_json: bool
) -> None:
    estimate, pushes = offline.calibrate(recorded).estimate, recorded.pushes
    advice = next_push.advise(estimate, recorded.rig)
    hits = sum(push.success is True for push in pushes)
    if as_json:
        output.print_json(
            {
                "trials": sum(push.final for push in pushes),
                "successes": hits,
                "friction": estimate.friction.mean,
                "estimate": estimate.summary(),
                "expected_success": advice.success,
                "seed": seed,
                "bag": str(folder.bag),
                "calibration": str(folder.calibration),
                "plot": str(folder.plot),
                "policy": str(folder.policy) if folder.policy.exists() else None,
                "report": str(folder.report),
                "gate": judged.summary() if judged else None,
                "pushes": [_repeatable(push) for push in pushes],
            }
        )
        return
    click.echo()
    if any(push.target for push in pushes):
        output.field("hits", f"{hits} of {sum(push.success is not None for push in pushes)}")
    output.print_estimate(estimate)
    output.field(
        "to expect", f"{advice.success:.0%} of the rig's targets, with one calibrated push"
    )
    output.field("bag", folder.bag)
    output.field("calibration", folder.calibration)
    if folder.policy.exists():
        output.field("policy", folder.policy)
    output.field("plot", folder.plot)
    output.field("report", folder.report)
    if judged:
        click.echo()
        output.print_verdict(judged)
