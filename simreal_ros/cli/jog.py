"""``simreal align`` from one jogged pose."""

import math
import os
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from simreal_ros.cli import output
from simreal_ros.cli import rig as rig_command
from simreal_ros.common import documents
from simreal_ros.common.documents import Document
from simreal_ros.common.errors import InputError
from simreal_ros.common.paths import user_path
from simreal_ros.common.text import read_text
from simreal_ros.pushing import rig_file
from simreal_ros.pushing.alignment import jog, sizing
from simreal_ros.pushing.alignment.aligned_rig import MEASURED, RigDraft, merged
from simreal_ros.pushing.planning import preflight
from simreal_ros.pushing.planning.preflight import Survey
from simreal_ros.pushing.rig import Rig
from simreal_ros.pushing.rig_file import relocated
from simreal_ros.pushing.worlds.world import World
from simreal_ros.robot import urdf
from simreal_ros.robot.config import JOGGED
from simreal_ros.ros.bringup import one_off, settings

_REHEARSAL = {"friction": 0.35, "friction_scatter": 0.02}  # the world of a rig that has none
_WAYS = {
    "left": "to the arm's left, which is anticlockwise from above",
    "right": "to the arm's right, which is clockwise from above",
    "away": "away from the arm's base",
    "tool": "the way that the tool points",
}
_SHUT = 0.005  # rad or m
_LEVEL = 0.003  # m between the table and the arm's base
_FILE_NAME = re.compile(r".*\.(txt|ya?ml|log)|[~./]*/\S*")


def draft_of(rig: str, urdf_file: str | None, overrides: Iterable[str], out: Path) -> RigDraft:
    for section, keys in documents.override({}, overrides).items():
        for key in MEASURED.get(section, ()):
            if isinstance(keys, dict) and key in keys:
                raise InputError(f"'{section}.{key}' comes from the pose, so it cannot be set")
    if urdf_file:
        document = documents.override({"arm": {"urdf": urdf_file}}, overrides)
        return RigDraft(document, Path(out.name), "the new rig")
    path, document = rig_file.read(rig, overrides)
    return RigDraft(document, path, str(path))


def align(
    draft: RigDraft, pose: str | None, namespace: str, slide: str | None, out: Path, as_json: bool
) -> None:
    unplaced = draft.rig({})
    world = draft.stated.get("world", {})
    if isinstance(world, dict) and "model" not in world:
        world = _REHEARSAL | world if "friction" not in world else world
        World.from_document(world, "the new rig")
    preflight.check_links(unplaced)
    positions = jog.read(_text(pose, unplaced, namespace), unplaced.chain)
    angles = jog.angles(positions, unplaced.chain, unplaced.hardware.zeros)
    found, slide = jog.find(draft, angles, slide)
    doubts = [*_on_the_table(draft.rig(found)), *_on_other_joints(unplaced, positions)]
    try:
        found = sizing.complete(draft, found)
        survey = Survey(aligned := draft.rig(found))
        notes = doubts + rig_command.checked(survey)
    except InputError as error:
        raise InputError(". Also, ".join([str(error), *doubts])) from error

    found["hardware"] = {"aligned_on": aligned.hardware.aligned_on or JOGGED}
    document = relocated(merged(draft.stated, found) | {"world": world}, draft.folder, out.parent)
    output.write_new(out, (rig_file.JOGGED_HEADER + documents.dump(document)).encode())
    if as_json:
        output.print_json(_summary(aligned, slide) | {"rig": str(out), "notes": notes})
        return
    for label, fact in (*_facts(aligned, slide), *rig_command.margins(survey), ("rig", out)):
        output.field(label, fact)
    for note in notes:
        output.note(f"Note: {note}")


def _text(pose: str | None, rig: Rig, namespace: str) -> str:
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


def _table_place(rig: Rig) -> str:
    millimetres = round(1000 * sizing.table_height(rig))
    side = "below" if millimetres < 0 else "above"
    return f"{f'{abs(millimetres)} mm {side}' if millimetres else 'level with'} the arm's base"


def _on_the_table(rig: Rig) -> Iterator[str]:
    """The table's height is only as good as the pose, and every check rests on it."""
    if abs(height := sizing.table_height(rig)) > _LEVEL:
        yield (
            f"the pose puts the table {_table_place(rig)}. If the arm stands on the table, jog "
            f"the tool that much {'higher' if height < 0 else 'lower'}, or mend 'box.size' or "
            "the tool's length ('arm.striker', for one that the URDF lacks)"
        )


def _on_other_joints(rig: Rig, positions: Mapping[str, float]) -> Iterator[str]:
    """The model has a gripper's joints at zero, unless the rig holds them."""
    for joint in urdf.parse(rig.urdf).findall("joint"):
        name = joint.get("name", "")
        if name not in rig.chain.names and abs(positions.get(name, 0.0)) > _SHUT:
            yield (
                f"'{name}' is at {positions[name]:.3f}, and the rig takes it to be at 0. If it is "
                "a finger, bring it there and align again"
            )
            return


def _summary(rig: Rig, slide: str) -> Document:
    return {
        "lane": {"origin": rig.lane.origin, "heading": rig.lane.heading},
        "slide": slide,
        "tip": rig.arm.tip,
        "contact_pose": rig.arm.contact_pose,
    }


def _facts(rig: Rig, slide: str) -> Iterator[tuple[str, str]]:
    x, y, _ = rig.lane.origin
    yield "tip", f"{'a striker on ' * bool(rig.arm.striker)}'{rig.arm.tip}'"
    size = " x ".join(f"{100 * side:g}" for side in rig.box.size)
    yield "box", f"{size} cm, at x {x:.3f}, y {y:.3f} m in '{rig.base_link}'"
    yield "table", _table_place(rig)
    yield "slides", f"{_WAYS[slide]}; heading {math.degrees(rig.lane.heading):.1f}°"
    steering = f"steers ±{math.degrees(rig.arm.steering):.0f}°" if rig.arm.steering else "unsteered"
    targets = f"targets from {rig.targets.min:g} to {rig.targets.max:g} m"
    yield "strikes", f"up to {rig.speeds.max:g} m/s, {steering}, at {targets}"
    yield "controller", rig.hardware.controller
