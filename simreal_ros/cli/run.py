"""``simreal run`` and ``simreal replay``: start a graph of nodes, and sum up what it recorded."""

from contextlib import nullcontext
from dataclasses import asdict
from functools import partial
from typing import Any

import click
from click.core import ParameterSource

from simreal_ros.cli import flags, output, sources
from simreal_ros.common.documents import Document
from simreal_ros.evaluation import gate
from simreal_ros.evaluation.conclusion import Conclusion, TrialTally, Verdict
from simreal_ros.pushing.analysis.audit import Audit
from simreal_ros.pushing.estimation import experiment_design, offline, steering
from simreal_ros.pushing.estimation.estimate import Estimate
from simreal_ros.pushing.measurement import source
from simreal_ros.pushing.policies import catalog, custom
from simreal_ros.pushing.records import unattended
from simreal_ros.pushing.records.push import Push
from simreal_ros.pushing.report import next_step
from simreal_ros.ros.bringup import box_graph, isolation, supervisor
from simreal_ros.ros.bringup.settings import Settings


@click.command(epilog=f"The methods for --policy are: {', '.join(catalog.NAMES)}.")
@flags.run_options()
@flags.json
def run(**options: Any) -> int:
    """Run trials of striking a box, in a simulator or on a real arm.

    Each slide is measured, the friction is estimated anew, and the policy aims the next strike with
    it. Everything is recorded.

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


def prepare(settings: Settings, as_json: bool) -> tuple[box_graph.BoxGraph, supervisor.Supervisor]:
    """Checks all that can be checked before a process starts. Returns the graph and launcher."""
    described = box_graph.describe(settings)
    supervisor.require_ros()
    for note in described.notes:
        output.note(f"Note: {note}")
    show = partial(click.echo, err=as_json)
    return described, supervisor.Supervisor(described, on_trial=show, on_log=output.note)


def supervise(described: box_graph.BoxGraph, launcher: supervisor.Supervisor) -> None:
    """Runs the graph to its end: a real arm in the user's ROS domain, all else in a private one."""
    settings = described.settings  # a resumed run has its own
    with (
        nullcontext(isolation.users_network(settings.domain))
        if settings.chosen_backend.real
        else isolation.private_network(settings.domain)
    ) as environment:
        seed = "" if settings.source else f", seed {described.seed}"
        reach = ", on this computer alone" if described.keeps_to_loopback else ""
        output.note(
            f"{described.rig.name} on {settings.backend}{seed}, "
            f"ROS_DOMAIN_ID={environment.get('ROS_DOMAIN_ID', 0)}{reach}"
        )
        launcher.run(environment)


def _run(as_json: bool, **options: Any) -> int:
    described, launcher = prepare(
        Settings(**options, keyboard="-", verdict_as_status=False), as_json
    )
    with launcher.concluding() as conclude:
        supervise(described, launcher)
        conclusion, status = _summarise(described, launcher.interrupted, as_json)
        conclude(conclusion)
    return status


def _summarise(
    described: box_graph.BoxGraph, interrupted: bool, as_json: bool
) -> tuple[Conclusion, int]:
    """Prints the summary of a run from its bag. Returns what that said, and the exit status."""
    settings = described.settings
    assert described.folder is not None
    if interrupted and not described.folder.calibration.exists():
        raise click.Abort
    recorded = source.read(described.folder.path)
    result = offline.calibrate(recorded)
    audit = Audit.of(recorded, settings.gate or gate.USUAL, result.changed_at)
    judged = audit if settings.gate else None
    step = next_step.after(described.folder.run.path, recorded, result.estimate, audit)
    tally = TrialTally.of(recorded.pushes)
    _print_summary(described, recorded, tally, result.estimate, judged, step, as_json)
    open_ended = settings.trials == 0 and not settings.source
    conclusion = Conclusion(tally=tally, gate=Verdict.of(judged) if judged else None)
    if interrupted and not open_ended:
        return conclusion, output.INTERRUPTED
    return conclusion, gate.EXIT_STATUS[judged.verdict].command if judged else 0


def _repeatable(push: Push) -> Document:
    """A push's values that the seed decides: all but the delay, which depends on the computer."""
    return {key: value for key, value in asdict(push).items() if key != "delay"}


def _print_summary(
    described: box_graph.BoxGraph,
    recorded: source.Source,
    tally: TrialTally,
    estimate: Estimate,
    judged: Audit | None,
    step: next_step.Step,
    as_json: bool,
) -> None:
    folder, pushes = described.folder, recorded.pushes
    assert folder is not None
    fetches = unattended.read(folder.path) if described.settings.reset == "arm" else None
    drawn = not described.settings.no_report
    method = recorded.info.policy if recorded.info else ""
    # What a calibrated push would achieve says nothing of the user's own class.
    expected = (
        None
        if custom.is_class(method)
        else experiment_design.advise(estimate, recorded.rig).success
    )
    if as_json:
        output.print_json(
            {
                "trials": tally.trials,
                "successes": tally.successes,
                "friction": estimate.friction.mean,
                "estimate": estimate.summary(),
                "method": method or None,
                "expected_success": expected,
                "turn_lane": steering.lane_turn(estimate, recorded.rig),
                "seed": described.seed,
                "bag": str(folder.bag),
                "calibration": str(folder.calibration),
                "plot": str(folder.plot) if drawn else None,
                "policy": str(folder.policy) if folder.policy.exists() else None,
                "report": str(folder.report) if drawn else None,
                "gate": judged.summary() if judged else None,
                "unattended": fetches.summary() if fetches else None,
                "next": step.command(),
                "pushes": [_repeatable(push) for push in pushes],
            }
        )
        return
    click.echo()
    if tally.hits:
        output.field("hits", tally.hits)
    if tally.hits and tally.apart:
        output.field("practice", tally.apart)
    for label, line in fetches.lines().items() if fetches else ():
        output.field(label, line)
    sources.print_estimate(estimate, recorded.rig)
    if expected is None:
        output.field("policy", method)
    else:
        output.field("to expect", f"{expected:.0%} of the rig's targets, with one calibrated push")
    output.field("bag", folder.bag)
    output.field("calibration", folder.calibration)
    if folder.policy.exists():
        output.field("policy", folder.policy)
    if drawn:
        output.field("plot", folder.plot)
        output.field("report", folder.report)
    if judged:
        click.echo()
        output.print_verdict(judged)
    click.echo(f"\n{step.purpose}:\n  {step.command(output.program())}")
