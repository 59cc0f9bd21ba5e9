"""``simreal trials``: run trials of the user's own task, and sum up what was recorded."""

import shlex
from functools import partial
from typing import Any

import click

from simreal_ros.cli import flags, output
from simreal_ros.data.run_folder import RunFolder
from simreal_ros.evaluation import result_tables, task_run
from simreal_ros.evaluation.conclusion import Conclusion, TrialTally, Verdict
from simreal_ros.evaluation.gate import EXIT_STATUS
from simreal_ros.ros.bringup import isolation, supervisor, task_graph
from simreal_ros.ros.bringup.task_graph import TaskOptions


@click.command()
@flags.table_options(TaskOptions)
@flags.json
def trials(as_json: bool, **given: Any) -> int:
    """Run trials of your own task, until a gate has its verdict.

    Your nodes do the task and judge it. Each trial begins with a ticket, such as "7-3fa9c1", on
    trial/reset. Answer "7-3fa9c1 success" or "7-3fa9c1 failure" on trial/result. Both topics are
    std_msgs/String. With --gate, the exit status is 0 for pass, 1 for fail and 3 for inconclusive.

    Example: simreal trials --gate 0.9 --topic /joint_states
    """
    options = TaskOptions(**given)
    graph = task_graph.describe(options, verdict_as_status=False)
    assert graph.folder is not None
    supervisor.require_ros()
    environment = isolation.users_network(options.domain)
    output.notes(graph.notes)
    domain = environment.get("ROS_DOMAIN_ID") or 0
    output.note(f"Recording to {graph.folder.path}, ROS_DOMAIN_ID={domain}")
    launcher = supervisor.Supervisor(graph, partial(click.echo, err=as_json), output.note)
    with launcher.concluding() as conclude:
        launcher.run(environment)
        conclusion, status = _summarise(graph.folder.run, launcher.interrupted, as_json)
        conclude(conclusion)
    return status


def _summarise(folder: RunFolder, interrupted: bool, as_json: bool) -> tuple[Conclusion, int]:
    """Prints the summary of a run from its bags. Returns what that said, and the exit status."""
    if not (run := task_run.read_if_own(folder.path)):
        raise click.Abort
    tally = TrialTally.of(run.trials)
    unmeasured = sum(not one.measured for one in run.trials)
    gate = result_tables.gate([run], run.setup.gate) if run.setup.gate else None
    output.notes(notes := run.notes + (gate.notes if gate else []))
    if as_json:
        output.print_json(
            {
                "trials": tally.trials,
                "successes": tally.successes,
                "unmeasured": unmeasured,
                "gate": gate and gate.summary(),
                "run": str(folder.path),
                "report": str(folder.report),
                "messages": run.messages,
                "results": [
                    {
                        "trial": one.trial,
                        "result": one.result,
                        "seconds": one.seconds,
                        "note": one.note,
                    }
                    for one in run.trials
                ],
                "notes": notes,
            }
        )
    else:
        click.echo()
        apart = f" ({unmeasured} unmeasured)" if unmeasured else ""
        output.field("succeeded", (tally.hits or "no trial was made") + apart)
        for topic, count in run.messages.items():
            output.field("recorded", f"{topic}: {count} messages")
        output.field("run", folder.path)
        output.field("report", folder.report)
        if gate:
            click.echo()
            output.print_verdict(gate)
        if interrupted:
            where = ["--domain", str(run.setup.domain)] if run.setup.domain else []
            resume = shlex.join([output.program(), "trials", "--resume", str(folder.path), *where])
            click.echo(f"\nTo go on:\n  {resume}")
    conclusion = Conclusion(tally=tally, gate=Verdict.of(gate) if gate else None)
    if interrupted:
        return conclusion, output.INTERRUPTED
    return conclusion, EXIT_STATUS[gate.verdict].command if gate else 0
