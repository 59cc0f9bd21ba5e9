"""``simreal run`` and ``simreal replay``."""

from contextlib import nullcontext
from dataclasses import asdict
from functools import partial
from typing import Any

import click
from click.core import ParameterSource

from simreal_ros.bringup import graph, isolation, supervisor
from simreal_ros.bringup.settings import Settings
from simreal_ros.calibration import next_push, offline, steering
from simreal_ros.calibration.estimate import Estimate
from simreal_ros.cli import flags, output
from simreal_ros.config.documents import Document
from simreal_ros.evaluation import gate
from simreal_ros.evaluation.audit import Audit
from simreal_ros.measurement import source
from simreal_ros.policies import catalog, custom
from simreal_ros.records import bag_unattended
from simreal_ros.records.push import Push
from simreal_ros.report import next_step


@click.command(epilog=f"The methods for --policy are: {', '.join(catalog.NAMES)}.")
@flags.run_options()
@flags.json
def run(**options: Any) -> int:
    """Run trials: push, measure, calibrate, and record everything.

    Example: simreal run --trials 100 --set world.friction=0.5
    """
    came_from = click.get_current_context().get_parameter_source
    given = frozenset(name for name in options if came_from(name) is not ParameterSource.DEFAULT)
    return _run(**options, given=given)


@click.command()
@click.argument("source", metavar="TABLE")
@click.option("--trials", default=0, help="Replay only the first so many.")
@flags.run_options("rig", "overrides", "calibration", "out", "namespace", "rate", "markers")
@flags.run_options("peer_timeout", "domain")
@flags.json
def replay(**options: Any) -> int:
    """Replay recorded slides through the live meter and calibrator.

    TABLE has one camera frame a row, in the columns trial, t, x and y.
    """
    return _run(backend="replay", **options)


def supervise(settings: Settings, as_json: bool) -> tuple[graph.Graph, bool]:
    """Runs the graph to its end. Returns it, and whether the user interrupted it."""
    described = graph.describe(settings)
    settings = described.settings  # a resumed run has its own
    supervisor.require_ros()
    for note in described.notes:
        output.note(f"Note: {note}")
    show = partial(click.echo, err=as_json)
    boss = supervisor.Supervisor(described, on_trial=show, on_log=output.note)
    loopback = not settings.network and (described.is_local or settings.domain is not None)
    with (
        nullcontext(isolation.users_network(settings.domain, loopback))
        if settings.chosen_backend.real
        else isolation.private_network(settings.domain)
    ) as environment:
        seed = "" if settings.source else f", seed {described.seed}"
        reach = ", on this computer alone" if settings.chosen_backend.real and loopback else ""
        output.note(
            f"{described.rig.name} on {settings.backend}{seed}, "
            f"ROS_DOMAIN_ID={environment.get('ROS_DOMAIN_ID', 0)}{reach}"
        )
        boss.run(environment)
    return described, boss.interrupted


def _run(as_json: bool, **options: Any) -> int:
    settings = Settings(**options, keyboard="-", verdict_as_status=False)
    described, interrupted = supervise(settings, as_json)
    settings = described.settings
    assert described.folder is not None
    if interrupted and not described.folder.calibration.exists():
        raise click.Abort
    recorded = source.read(described.folder.path)
    result = offline.calibrate(recorded)
    audit = Audit.of(recorded, settings.gate or gate.USUAL, result.changed_at)
    judged = audit if settings.gate else None
    step = next_step.after(described.folder.run.path, recorded, result.estimate, audit)
    _report(described, recorded, result.estimate, judged, step, as_json)
    open_ended = settings.trials == 0 and not settings.source
    if interrupted and not open_ended:
        return output.INTERRUPTED
    return gate.EXIT_STATUS[judged.verdict].command if judged else 0


def _repeatable(push: Push) -> Document:
    """All but the delay, which depends on how busy the computer was: a seed decides the rest."""
    return {key: value for key, value in asdict(push).items() if key != "delay"}


def _report(
    described: graph.Graph,
    recorded: source.Source,
    estimate: Estimate,
    judged: Audit | None,
    step: next_step.Step,
    as_json: bool,
) -> None:
    folder, pushes = described.folder, recorded.pushes
    assert folder is not None
    tally = bag_unattended.read(folder.path) if described.settings.reset == "arm" else None
    method = recorded.info.policy if recorded.info else ""
    # What a calibrated push would achieve says nothing of the user's own class.
    expected = None if custom.is_class(method) else next_push.advise(estimate, recorded.rig).success
    hits = sum(push.success is True for push in pushes)
    if as_json:
        output.print_json(
            {
                "trials": sum(push.final for push in pushes),
                "successes": hits,
                "friction": estimate.friction.mean,
                "estimate": estimate.summary(),
                "method": method or None,
                "expected_success": expected,
                "turn_lane": steering.lane_turn(estimate, recorded.rig),
                "seed": described.seed,
                "bag": str(folder.bag),
                "calibration": str(folder.calibration),
                "plot": str(folder.plot),
                "policy": str(folder.policy) if folder.policy.exists() else None,
                "report": str(folder.report),
                "gate": judged.summary() if judged else None,
                "unattended": tally.summary() if tally else None,
                "next": step.command(),
                "pushes": [_repeatable(push) for push in pushes],
            }
        )
        return
    click.echo()
    if any(push.target for push in pushes):
        output.field("hits", f"{hits} of {sum(push.success is not None for push in pushes)}")
    for label, line in tally.lines().items() if tally else ():
        output.field(label, line)
    output.print_estimate(estimate, recorded.rig)
    if expected is None:
        output.field("policy", method)
    else:
        output.field("to expect", f"{expected:.0%} of the rig's targets, with one calibrated push")
    output.field("bag", folder.bag)
    output.field("calibration", folder.calibration)
    if folder.policy.exists():
        output.field("policy", folder.policy)
    output.field("plot", folder.plot)
    output.field("report", folder.report)
    if judged:
        click.echo()
        output.print_verdict(judged)
    click.echo(f"\n{step.purpose}:\n  {step.command(output.program())}")
