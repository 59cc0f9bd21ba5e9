"""``simreal calibrate``: estimates the friction from recorded pushes."""

from collections.abc import Sequence
from pathlib import Path

import click
import numpy as np

from simreal_ros.cli import flags, output, sources
from simreal_ros.common.errors import listed
from simreal_ros.data.recording import Selection
from simreal_ros.pushing.estimation.estimate import Estimate
from simreal_ros.pushing.records.push import Push
from simreal_ros.pushing.report.wording import interval


@click.command()
@sources.options
@click.option("--out", type=click.Path(path_type=Path), metavar="FILE", help="Save it as YAML.")
@flags.json
def calibrate(
    path: Path, rig: str | None, selection: Selection, out: Path | None, as_json: bool
) -> None:
    """Estimate the friction from a run, a bag or a table.

    A table has one push a row (speed, distance) or one camera frame a row (trial, t, x, y).
    """
    if out:
        output.check_unused(out)
    recorded = sources.read(path, rig, selection)
    estimate = sources.estimate(path, recorded)
    if out:
        output.write_new(out, estimate.to_yaml().encode())
    if as_json:
        output.print_json(estimate.summary() | {"notes": recorded.notes})
        return
    output.field("pushes", estimate.pushes)
    sources.print_estimate(estimate, recorded.rig)
    summary = estimate.summary()
    output.field("scatter", "{mean:.1%} ({low:.1%} to {high:.1%})".format(**summary["scatter"]))
    output.field(
        "sensor noise", "{mean:.4f} ({low:.4f} to {high:.4f}) m".format(**summary["sensor_noise"])
    )
    for first, second in estimate.inseparable:
        output.field("inseparable", f"{first} and {second}".replace("_", " "))
    output.field("outliers", listed(estimate.outliers) or "none")
    _print_predictions(estimate, recorded.pushes)
    click.echo("\nBrackets hold 95% intervals.")


def _print_predictions(estimate: Estimate, pushes: Sequence[Push]) -> None:
    """What the estimate expects across the speeds that were seen since the latest change."""
    seen = np.fromiter((speed for push in pushes if (speed := push.known_speed)), float)
    seen = seen[min(max(estimate.changes, default=0), len(seen) - 1) :]
    gain_heading = "launch gain" if estimate.gain else ""
    click.echo(f"\n{'speed (m/s)':<13}{'next slide (m)':<28}{gain_heading}".rstrip())
    for speed in np.unique(np.quantile(seen, [0.05, 0.5, 0.95], overwrite_input=True)):
        gain = estimate.gain_at(speed)
        slide = interval(estimate.predict(speed))
        click.echo(f"{speed:<13.2f}{slide:<28}{interval(gain) if gain else ''}".rstrip())
