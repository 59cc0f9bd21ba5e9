"""``simreal align``: kinematic calibration, from touches of marks or from one jogged pose."""

import math
import os
import re
import shlex
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import click
import numpy as np
from click.core import ParameterSource

from simreal_ros.cli import flags, output
from simreal_ros.cli.rig import margins
from simreal_ros.common import documents
from simreal_ros.common.arrays import Floats
from simreal_ros.common.documents import Document
from simreal_ros.common.errors import InputError
from simreal_ros.common.paths import user_path
from simreal_ros.common.text import read_text
from simreal_ros.drivers import readiness
from simreal_ros.drivers.servo.arm import LimpArm
from simreal_ros.pushing import rig_file
from simreal_ros.pushing.alignment import jog, touches
from simreal_ros.pushing.alignment.aligned_rig import TouchAlignment, merged
from simreal_ros.pushing.alignment.draft import RigDraft
from simreal_ros.pushing.alignment.fit import KinematicFit
from simreal_ros.pushing.alignment.pose_text import parse_pose
from simreal_ros.pushing.alignment.touches import HumanOperator, Touch, TouchFile
from simreal_ros.pushing.backends import BACKENDS
from simreal_ros.pushing.planning.strike import StrikePlanner
from simreal_ros.pushing.rig import Rig
from simreal_ros.pushing.rig_file import relocated
from simreal_ros.pushing.tracking import layout
from simreal_ros.pushing.worlds.operator import SimulatedOperator
from simreal_ros.pushing.worlds.world import World
from simreal_ros.robot.config import REHEARSAL
from simreal_ros.ros.bringup import one_off, settings

_PATH = click.Path(path_type=Path, dir_okay=False)
_WAYS = {
    "left": "to the arm's left, which is anticlockwise from above",
    "right": "to the arm's right, which is clockwise from above",
    "away": "away from the arm's base",
    "tool": "the way that the tool points",
}
_FILE_NAME = re.compile(r".*\.(txt|ya?ml|log)|[~./]*/\S*")


@click.command()
@click.option(
    "--backend",
    type=click.Choice(["hardware", "ros2_control", "emulator", "mujoco"]),
    default="hardware",
    show_default=True,
    help="hardware: touch marks with an arm of servos. ros2_control: read one jogged pose. "
    "emulator, mujoco: rehearse the touches with a simulated operator.",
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
    type=click.Choice(jog.SLIDES),
    help="Where the box is to go, as seen from the base; or as the tool points.  [default: left]",
)
@click.option("--out", type=_PATH, default="aligned.yaml", show_default=True, help="The new rig.")
@click.option(
    "--touches",
    "kept",
    type=_PATH,
    help="Resume from this file of touches.  [default: a new one, beside --out]",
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
        draft = (
            RigDraft.of_urdf(urdf, overrides, out.name) if urdf else RigDraft.of_rig(rig, overrides)
        )
        _align_to_pose(draft, pose, namespace, slide, out, as_json)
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
    servos = "" if simulated else readiness.fingerprint(loaded)
    file = TouchFile(_touch_path(out, kept, repeat), loaded, asked, servos)
    pending = file.pending(repeat)

    try:
        if pending:
            with _operator(loaded, simulated, asked, countdown) as make:
                for touch in pending:
                    output.note(f"touch {touch.number:>2} of {len(asked)}: {touch}")
                    file.add(touch, make(touch))
        result = TouchAlignment(loaded, file.readings(), contact)
    except BaseException:
        if file.made:
            again = f"--touches {shlex.quote(str(file.path))}"
            output.note(f"\n{len(file.made)} touches are saved. To go on from them, add {again}")
        raise

    found = merged(result.changes, {"hardware": {"aligned_on": servos or REHEARSAL}})
    if simulated:
        found["world"] = simulated.same_bench(result.rig)
    document = relocated(rig_file.read(rig, overrides)[1], loaded.folder, out.parent)
    origin = "on a simulated bench, so not for a real arm" if simulated else "by `simreal align`"
    text = f"# Aligned {origin}. Units are SI.\n"
    output.write_new(out, (text + documents.dump(merged(document, found))).encode())
    summary = result.summary() | {"rig": str(out), "touches": str(file.path)}
    output.notes(result.notes())
    if as_json:
        output.print_json(summary)
    else:
        _print_fit(summary, result.fit)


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
    """Give the function that has a touch made, and returns the encoders' angles."""
    if simulated:
        yield simulated.touch
        return
    if not rig.hardware.port:
        raise InputError(
            "name the arm's serial port with --port, or rehearse with --backend mujoco"
        )

    def await_enter() -> bool:
        if pressed := bool(sys.stdin.readline()):
            time.sleep(countdown)
        return pressed

    def make(touch: Touch) -> Floats:
        angles = person.touch(touch)
        output.note("  taken\a" if sys.stderr.isatty() else "  taken")
        return angles

    with closing(LimpArm(rig)) as arm:
        arm.connect()
        person = HumanOperator(arm.steady_angles, await_enter, output.note)
        output.note(touches.preparation(rig, asked))
        output.note("Hold the arm with one hand. Press Enter with the other, and keep still.\n")
        yield make


def _print_fit(summary: Document, fit: KinematicFit) -> None:
    worst = int(np.argmax(fit.misses))
    output.field(
        "residual",
        f"{1000 * fit.residual:.1f} mm; the worst is touch {worst + 1}, "
        f"at {1000 * fit.misses[worst]:.1f} mm",
    )
    ways = zip(summary["tip_margin"], ("along the lane", "across", "in height"), strict=True)
    known = ", ".join(f"±{1000 * margin:.1f} mm {way}" for margin, way in ways if margin)
    output.field("tip at box", f"{known} (95%)")
    width = max(map(len, fit.joints))
    for index, (name, zero) in enumerate(summary["zeros"].items()):
        margin = "" if fit.on_box else f" ±{math.degrees(summary['zero_margins'][name]):.1f}°"
        if name in summary["unidentified"]:
            why = "the lane's pose makes up for it" if index == 0 else "partly assumed"
            margin += f"  not identifiable: {why}"
        output.field(
            "" if index else "zeros", f"{name:<{width}} {math.degrees(zero):+5.1f}°{margin}"
        )
    if fit.on_box:
        output.field("lane", "not identifiable with one joint, so it is left as it was")
    else:
        x, y, z = 1000 * fit.lane[:3]
        moved = f"{x:+.1f} mm along, {y:+.1f} mm left, {z:+.1f} mm up"
        output.field("lane", f"moved {moved}, and turned {math.degrees(fit.lane[3]):+.1f}°")
    output.field("rig", summary["rig"])
    output.field("touches", summary["touches"])


def _align_to_pose(
    draft: RigDraft, pose: str | None, namespace: str, slide: str | None, out: Path, as_json: bool
) -> None:
    unplaced = draft.rig({})
    if isinstance(draft.world, dict) and "model" not in draft.world:
        World.from_document(draft.world, "the new rig")
    readiness.check_links(unplaced)
    positions = parse_pose(_pose_text(pose, unplaced, namespace), unplaced.chain)
    result = jog.align_to_pose(draft, positions, slide)

    document = draft.document(result.changes, out.parent)
    output.write_new(out, (rig_file.JOGGED_HEADER + documents.dump(document)).encode())
    if as_json:
        output.print_json(result.summary() | {"rig": str(out), "notes": result.notes})
        return
    for label, fact in (*_facts(result.survey.rig, result.slide), *margins(result.survey)):
        output.field(label, fact)
    output.field("rig", out)
    output.notes(result.notes)


def _pose_text(pose: str | None, rig: Rig, namespace: str) -> str:
    """The text of ``--pose``, or of the file that it names, or else the live joint states."""
    if pose is None:
        settings.Settings(namespace=namespace).check()
        joints = [joint.name for joint in rig.chain.leading]
        return one_off.run("joint_snapshot", namespace, {"joints": joints})
    if pose == "-":
        if sys.stdin.isatty():
            output.note("Paste the pose, and end with Ctrl-D.")
        return sys.stdin.buffer.read(documents.MAX_BYTES).decode(errors="replace")
    if pose and (os.path.exists(user_path(pose)) or _FILE_NAME.fullmatch(pose)):
        return read_text(user_path(pose), documents.MAX_BYTES)
    return pose


def _facts(rig: Rig, slide: str) -> Iterator[tuple[str, str]]:
    x, y, _ = rig.lane.origin
    yield "tip", f"a striker on '{rig.arm.tip}'" if rig.arm.striker else f"'{rig.arm.tip}'"
    size = " x ".join(f"{100 * side:g}" for side in rig.box.size)
    yield "box", f"{size} cm, at x {x:.3f}, y {y:.3f} m in '{rig.base_link}'"
    yield "table", jog.describe_table(rig)
    yield "slides", f"{_WAYS[slide]}; heading {math.degrees(rig.lane.heading):.1f}°"
    steering = f"steers ±{math.degrees(rig.arm.steering):.0f}°" if rig.arm.steering else "unsteered"
    targets = f"targets from {rig.targets.min:g} to {rig.targets.max:g} m"
    yield "strikes", f"up to {rig.speeds.max:g} m/s, {steering}, at {targets}"
    yield "controller", rig.hardware.controller
