"""``simreal vision train``: trains the network that finds a box without a marker."""

import time
from collections import deque
from pathlib import Path

import click

from simreal_ros.cli import flags, output
from simreal_ros.pushing.options import RunOptions
from simreal_ros.pushing.rig import Rig


@click.group()
def vision() -> None:
    """Find the box without a marker."""


@vision.command()
@flags.run_options("rig", "overrides")
@click.option("--steps", type=click.IntRange(1, 10**6), default=4500, show_default=True)
@click.option("--seed", type=click.IntRange(0, 2**31), default=0, show_default=True)
@click.option("--plain", is_flag=True, help="Randomise nothing but the box's pose, to compare.")
@click.option(
    "--out", type=click.Path(path_type=Path), default=RunOptions.localiser, show_default=True
)
@flags.json
def train(
    rig: str,
    overrides: tuple[str, ...],
    steps: int,
    seed: int,
    plain: bool,
    out: Path,
    as_json: bool,
) -> None:
    """Train a localiser for the rig's box on rendered images, for `--tracker learned`."""
    output.check_unused(out)
    loaded, started = Rig.load(rig, overrides), time.monotonic()
    from simreal_ros.pushing.tracking.learned.training import Training  # needs PyTorch

    training = Training(loaded, steps, seed, randomised=not plain)
    before = training.scores()
    deque(output.progress("Training", training.run(), steps), maxlen=0)
    output.write_new(out, training.network().to_bytes())
    after, seconds = training.scores(), time.monotonic() - started
    if as_json:
        facts = {"localiser": str(out), "error_before": before.error, "seconds": seconds}
        output.print_json(facts | after._asdict())
        return
    click.echo("On new rendered images, which are far more cluttered than a lane:")
    output.field("mean error", f"{100 * after.error:.1f} cm, from {100 * before.error:.1f} cm")
    output.field("boxes found", f"{after.found:.0%}")
    output.field("false claims", f"{after.false_claims:.0%} of images without one")
    output.field("localiser", f"{out}, after {seconds:.0f} s")
