"""``simreal train``: trains a policy for the box task on recorded pushes."""

from pathlib import Path

import click

from simreal_ros.cli import flags, output, sources
from simreal_ros.data.recording import Selection
from simreal_ros.pushing.policies import catalog


@click.command()
@sources.options
@click.option(
    "--policy",
    "method",
    type=click.Choice(list(catalog.METHODS)),
    required=True,
    help="The method to train.",
)
@click.option(
    "--out",
    type=click.Path(path_type=Path),
    default="policy.yaml",
    show_default=True,
    help="The file to save it in.",
)
@flags.json
def train(
    path: Path, rig: str | None, selection: Selection, method: str, out: Path, as_json: bool
) -> None:
    """Train a policy on the pushes of a run, a bag or a table, and save it.

    Example: simreal train runs/demos --policy imitation
    """
    output.check_unused(out)
    recorded = sources.read(path, rig, selection)
    estimate = sources.estimate(path, recorded)
    made_by = recorded.info.policy if recorded.info else ""
    policy = catalog.train(method, recorded.rig, estimate, recorded.pushes, made_by)
    used = policy.used()
    output.write_new(out, catalog.to_yaml(policy).encode())
    if as_json:
        counts = {"pushes": len(recorded.pushes), "used": used}
        output.print_json({"method": method, **counts, "policy": str(out), "notes": recorded.notes})
        return
    output.field("pushes", f"{used} of {len(recorded.pushes)} used")
    output.field("policy", out)
