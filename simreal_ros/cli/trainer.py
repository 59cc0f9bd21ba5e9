"""``simreal trainer``."""

from pathlib import Path

import click

from simreal_ros.cli import flags, output
from simreal_ros.common.errors import InputError
from simreal_ros.sysid.correction import Correction
from simreal_ros.transfer.trainers.export import DRAWS, TRAINERS, export

Pairs = list[tuple[str, str]]


def _pairs(context: click.Context, option: click.Parameter, given: tuple[str, ...]) -> Pairs:
    pairs = [(old, new) for old, _, new in (text.partition("=") for text in given)]
    for text, (old, new) in zip(given, pairs, strict=True):
        if not (old and new and new.count("*") <= old.count("*") <= 1):
            raise InputError(
                f"{option.opts[0]} {text}: write MODEL=TRAINER, as in trunk=base or '*=*_joint'"
            )
    return pairs


@click.command()
@click.argument("corrected", type=click.Path(path_type=Path))
@click.option(
    "--for", "name", type=click.Choice(list(TRAINERS)), required=True, help="The trainer."
)
@click.option(
    "--out",
    type=click.Path(path_type=Path),
    default="identified_robot.py",
    show_default=True,
    metavar="FILE",
    help="The Python module to write.",
)
@click.option(
    "--draws",
    type=click.IntRange(1, 4096),
    default=DRAWS,
    show_default=True,
    metavar="N",
    help="How many robots to draw for domain randomisation.",
)
@click.option(
    "--joint",
    "joints",
    multiple=True,
    metavar="MODEL=TRAINER",
    callback=_pairs,
    help="The trainer's name for a joint, or for several, as in '*=*_joint'. May be repeated.",
)
@click.option(
    "--body",
    "bodies",
    multiple=True,
    metavar="MODEL=TRAINER",
    callback=_pairs,
    help="The same for a body.",
)
@flags.json
def trainer(
    corrected: Path, name: str, out: Path, draws: int, joints: Pairs, bodies: Pairs, as_json: bool
) -> None:
    """Export a correction to mjlab, MuJoCo Playground or Isaac Lab.

    CORRECTED is the folder that `simreal identify` wrote. The export is one Python module that
    needs only the trainer. Its `apply` puts the fitted values and their randomisation into a task.
    """
    output.check_unused(out)
    if out.stem in (*TRAINERS, "mujoco", "mujoco_playground"):
        raise InputError(f"{out.name} would hide the trainer's own package: choose another name")
    module = export(Correction.load(corrected), name, draws, joints, bodies)
    output.write_new(out, module.source.encode())
    output.notes(module.notes)
    if as_json:
        facts = {"joints": module.joints, "bodies": module.bodies, "notes": module.notes}
        output.print_json({"trainer": name, "module": str(out), "draws": draws, **facts})
        return
    output.field("joints", ", ".join(module.joints))
    output.field("bodies", ", ".join(module.bodies) or "none")
    output.field("draws", draws)
    output.field("module", out)
    call = "domain_randomize = apply(env)" if name == "playground" else "apply(cfg)"
    output.field("next", f"import it where you set up the task, and call {call}")
