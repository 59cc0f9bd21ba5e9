"""``simreal align``."""

import math
import shlex
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import click
import numpy as np
from click.core import ParameterSource

from simreal_ros.cli import flags, jog, output
from simreal_ros.common import documents
from simreal_ros.common.arrays import Floats
from simreal_ros.common.documents import Document
from simreal_ros.common.errors import InputError
from simreal_ros.drivers import alignment
from simreal_ros.drivers.servo.arm import LimpArm
from simreal_ros.pushing import rig_file
from simreal_ros.pushing.alignment import aligned_rig, touches
from simreal_ros.pushing.alignment.fit import KinematicFit, check_fit, unidentified_zeros
from simreal_ros.pushing.alignment.jog import SLIDES
from simreal_ros.pushing.alignment.touch_file import TouchFile
from simreal_ros.pushing.alignment.touches import BOX, Touch
from simreal_ros.pushing.backends import BACKENDS
from simreal_ros.pushing.planning.strike import StrikePlanner
from simreal_ros.pushing.rig import Rig
from simreal_ros.pushing.rig_file import relocated
from simreal_ros.pushing.tracking import layout
from simreal_ros.pushing.worlds.operator import SimulatedOperator
from simreal_ros.pushing.worlds.world import World
from simreal_ros.robot.config import REHEARSAL
from simreal_ros.ros.bringup import settings

_PATH = click.Path(path_type=Path, dir_okay=False)
_UNMOVED = 0.03  # rad in every joint since the last touch: Enter was pressed twice
_SWING_BACK_WITHIN = 60.0  # s
_LEVEL = 0.005  # m between the table as measured and as the rig has it
_TO_95 = 1.96


@click.command()
@click.option(
    "--backend",
    type=click.Choice(["hardware", "ros2_control", "emulator", "mujoco"]),
    default="hardware",
    show_default=True,
    help="ros2_control reads one jogged pose. The simulated ones play the operator.",
)
@flags.run_options("rig", "overrides", "port", "namespace")
@click.option("--urdf", metavar="FILE", help="Start a new rig from this expanded URDF.")
@click.option(
    "--pose",
    metavar="TEXT",
    help="The jogged pose: numbers that end in deg or rad, a file of joint states, or - for stdin.",
)
@click.option(
    "--slide",
    type=click.Choice(SLIDES),
    help="Where the box is to go, as seen from the base; or as the tool points.  [default: left]",
)
@click.option("--out", type=_PATH, default="aligned.yaml", show_default=True, help="The new rig.")
@click.option(
    "--touches", "kept", type=_PATH, help="Go on from this file.  [default: a new one by --out]"
)
@click.option(
    "--repeat", type=int, multiple=True, metavar="N", help="Make touch N of --touches again."
)
@click.option(
    "--countdown",
    type=click.IntRange(0, 60),
    default=0,
    metavar="SECONDS",
    help="Wait so long after each Enter, to have both hands free.",
)
@click.option("--seed", type=click.IntRange(0), help="Seed of the simulated operator.")
@flags.json
def align(
    backend: str,
    rig: str,
    overrides: tuple[str, ...],
    port: str,
    namespace: str,
    urdf: str | None,
    pose: str | None,
    slide: str | None,
    out: Path,
    kept: Path | None,
    repeat: tuple[int, ...],
    countdown: int,
    seed: int | None,
    as_json: bool,
) -> None:
    """Measure where the lane lies, and write a new rig. Nothing is moved.

    An arm of servos is set on printed marks with its torque off, which gives its joints' zeros too:

    simreal align --rig so101 --port /dev/ttyACM0 --out my_rig.yaml

    Any other is jogged until its tool touches the middle of the box's back face:

    simreal align --urdf my_arm.urdf --backend ros2_control --out my_rig.yaml
    """
    output.check_unused(out)
    if pose is not None or backend == "ros2_control":
        _refuse_given(["port", "kept", "repeat", "countdown", "seed"], "is not for a jogged pose")
        if pose is not None:
            _refuse_given(["namespace"], "is for reading the pose, which --pose gives already")
            if backend != "ros2_control":
                _refuse_given(["backend"], f"{backend} is not for a jogged pose")
        if bool(urdf) == _given("rig"):
            raise InputError("name the arm with either --urdf or --rig")
        draft = jog.draft_of(rig, urdf, overrides, out)
        jog.align(draft, pose, namespace, slide, out, as_json)
        return
    _refuse_given(["urdf", "slide", "namespace"], "needs --backend ros2_control, or a --pose")
    loaded = Rig.load(rig, [*overrides, *settings.device_overrides(port, "")])
    if not loaded.hardware.protocol:
        raise InputError(
            f"the rig '{loaded.name}' has no servos to set on marks. Jog its tool to the box, and "
            "add --backend ros2_control or --pose; or name another rig with --rig"
        )
    contact = StrikePlanner(loaded).swing.contact
    asked = touches.plan(loaded, layout.touch_marks(loaded))
    simulated = None
    if not BACKENDS[backend].real:
        simulated = SimulatedOperator(loaded, World.load(rig, overrides), seed)
    servos = "" if simulated else alignment.fingerprint(loaded)
    file = TouchFile(_touch_path(out, kept, repeat), loaded, asked, servos)
    for number in (number for number in repeat if not 1 <= number <= len(asked)):
        raise InputError(f"there is no touch {number} to repeat: they are 1 to {len(asked)}")

    try:
        if todo := [one for one in asked if one.number in repeat or one.number not in file.made]:
            with _operator(loaded, simulated, asked, countdown) as make:
                for touch in todo:
                    output.note(f"touch {touch.number:>2} of {len(asked)}: {touch}")
                    file.add(touch, make(touch))
        fit = KinematicFit(loaded, file.readings())
        check_fit(fit, contact)
        found = aligned_rig.changes(fit, contact)
    except BaseException:
        if file.made:
            again = f"--touches {shlex.quote(str(file.path))}"
            output.note(f"\n{len(file.made)} touches are saved. To go on from them, add {again}")
        raise

    aligned = aligned_rig.applied(loaded, found)
    found["hardware"]["aligned_on"] = servos or REHEARSAL
    if simulated:
        found["world"] = simulated.same_bench(aligned)
    document = relocated(rig_file.read(rig, overrides)[1], loaded.folder, out.parent)
    origin = "on a simulated bench, so not for a real arm" if simulated else "by `simreal align`"
    text = f"# Aligned {origin}. Units are SI.\n"
    output.write_new(out, (text + documents.dump(aligned_rig.merged(document, found))).encode())
    summary = _summary(fit, aligned, contact) | {"rig": str(out), "touches": str(file.path)}
    for note in aligned_rig.notes(aligned):
        output.note(f"Note: {note}")
    if not fit.on_box and abs(fit.lane[2]) > _LEVEL:
        output.note(
            f"Note: the touches put the table {1000 * fit.lane[2]:+.0f} mm from the rig's height. "
            "If neither the arm nor the sheet stands on anything, the wrong point touched the "
            "paper: start again"
        )
    if as_json:
        output.print_json(summary)
    else:
        _print(summary, fit)


def _given(name: str) -> bool:
    return click.get_current_context().get_parameter_source(name) is not ParameterSource.DEFAULT


def _refuse_given(names: list[str], reason: str) -> None:
    for option in click.get_current_context().command.params:
        if option.name in names and _given(option.name):
            raise InputError(f"{option.opts[0]} {reason}")


def _touch_path(out: Path, kept: Path | None, repeat: tuple[int, ...]) -> Path:
    """Old touches are used only when asked for, as the arm or the sheet may have moved since."""
    if kept:
        if not kept.exists():
            raise InputError(f"there is no file of touches {kept}")
        return kept
    if repeat:
        raise InputError("--repeat needs --touches, the file that holds the other touches")
    path = out.with_name(f"{out.stem}.touches.yaml")
    if path.exists():
        raise InputError(
            f"{path} holds earlier touches. Go on from them with --touches "
            f"{shlex.quote(str(path))}, or delete it to start again"
        )
    return path


@contextmanager
def _operator(
    rig: Rig, simulated: SimulatedOperator | None, asked: list[Touch], countdown: int
) -> Iterator[Callable[[Touch], Floats]]:
    """Gives the function that has a touch made, and returns the encoders' angles."""
    if simulated:
        yield simulated.touch
        return
    if not rig.hardware.port:
        raise InputError(
            "name the arm's serial port with --port, or rehearse with --backend mujoco"
        )
    last = np.full(len(rig.chain.names), np.inf)

    def confirmed(touch: Touch) -> Floats:
        nonlocal last
        if touch.mark == BOX and np.isfinite(last).all():
            _await_swing_back(arm, last)
        while sys.stdin.readline():
            time.sleep(countdown)
            if (angles := arm.steady_angles()) is None:
                output.note("  The arm was moving. Hold it still, and press Enter again.")
            elif touch.mark != BOX and np.abs(angles - last).max() < _UNMOVED:
                output.note("  The arm is still at the last touch. Move it, and press Enter again.")
            else:
                output.note("  taken" + "\a" * sys.stderr.isatty())
                last = angles
                return angles
        raise InputError(f"the input ended before touch {touch.number}: each needs an Enter")

    with closing(LimpArm(rig)) as arm:
        arm.connect()
        output.note(touches.preparation(rig, asked))
        output.note("Hold the arm with one hand. Press Enter with the other, and keep still.\n")
        yield confirmed


def _await_swing_back(arm: LimpArm, touched: Floats) -> None:
    """Touches of the box all read alike, so only a move between them shows that each was made."""
    output.note("  waiting for the arm to swing back")
    deadline = time.monotonic() + _SWING_BACK_WITHIN
    while (angles := arm.steady_angles()) is not None and np.abs(angles - touched).max() < _UNMOVED:
        if time.monotonic() > deadline:
            raise InputError("the arm has not moved since the last touch: is this its port?")


def _summary(fit: KinematicFit, aligned: Rig, contact: Floats) -> Document:
    """Each margin is half of a 95% interval."""
    tip = (_TO_95 * fit.tip_deviations(contact)).tolist()
    return {
        "residual": fit.residual,
        "misses": fit.misses.tolist(),
        "tip_margin": [tip[0], None, None] if fit.on_box else tip,
        "zeros": {name: aligned.hardware.zeros[name] for name in fit.joints},
        "zero_margins": {name: _TO_95 * value for name, value in fit.zero_deviations.items()},
        "lane": {"origin": aligned.lane.origin, "heading": aligned.lane.heading},
        "unidentified": ["lane"] if fit.on_box else unidentified_zeros(fit),
    }


def _print(summary: Document, fit: KinematicFit) -> None:
    worst = int(np.argmax(fit.misses))
    output.field(
        "residual",
        f"{1000 * fit.residual:.1f} mm; the worst is touch {worst + 1}, "
        f"at {1000 * fit.misses[worst]:.1f} mm",
    )
    margins = zip(summary["tip_margin"], ("along the lane", "across", "in height"), strict=True)
    known = ", ".join(f"±{1000 * margin:.1f} mm {way}" for margin, way in margins if margin)
    output.field("tip at box", f"{known} (95%)")
    width = max(map(len, fit.joints))
    for index, (name, zero) in enumerate(summary["zeros"].items()):
        margin = "" if fit.on_box else f" ±{math.degrees(summary['zero_margins'][name]):.1f}°"
        if name in summary["unidentified"]:
            why = "the lane's place makes up for it" if index == 0 else "partly assumed"
            margin += f"  not identified: {why}"
        output.field(
            "" if index else "zeros", f"{name:<{width}} {math.degrees(zero):+5.1f}°{margin}"
        )
    if fit.on_box:
        output.field("lane", "not identified: one joint cannot measure it, so it is left as it was")
    else:
        x, y, z = 1000 * fit.lane[:3]
        moved = f"{x:+.1f} mm along, {y:+.1f} mm left, {z:+.1f} mm up"
        output.field("lane", f"moved {moved}, and turned {math.degrees(fit.lane[3]):+.1f}°")
    output.field("rig", summary["rig"])
    output.field("touches", summary["touches"])
