"""Which servo drives which joint, and how its ticks become radians."""

import json
import math
import os
from dataclasses import dataclass, replace
from pathlib import Path
from pkgutil import resolve_name

from simreal_ros.common import documents
from simreal_ros.common.documents import Document
from simreal_ros.common.errors import InputError
from simreal_ros.common.paths import user_path
from simreal_ros.common.text import read_text
from simreal_ros.drivers.servo.servos import TICKS, Servos, Setup
from simreal_ros.robot.config import RobotConfig
from simreal_ros.robot.kinematics import ChainJoint
from simreal_ros.robot.servo_protocols import PROTOCOLS

_LEROBOT_KEYS = ("id", "homing_offset", "range_min", "range_max")
_LEROBOT_FOLDERS = ("so_follower", "so101_follower")
_LEROBOT_GRIPPER = "gripper"
# Ticks by which a calibrated range may differ from the URDF's travel. Real arms turn up to 350
# further. A range that is short moves the joint's zero by up to half as much.
_MOST_SHORT, _MOST_BEYOND = 300, 600


@dataclass(frozen=True)
class ServoMapping:
    """One joint's servo, and the linear map between its ticks and the joint's angle.

    ``zero`` is the position in ticks at an angle of 0. ``expected`` is what the servo must have
    stored, where a calibration file says so.
    """

    joint: str
    id: int
    zero: float
    ticks_per_radian: float
    expected: Setup | None = None

    def __str__(self) -> str:
        return f"servo {self.id} ({self.joint})"

    def ticks(self, angle: float) -> int:
        """The nearest position of the servo to a joint angle in radians."""
        return round(self.zero + angle * self.ticks_per_radian)

    def angle(self, ticks: float) -> float:
        """The joint angle in radians at a position of the servo."""
        return (ticks - self.zero) / self.ticks_per_radian


def servo_family(robot: RobotConfig) -> type[Servos]:
    """The class for ``hardware.protocol``. Raises InputError if the robot has no servos."""
    if not robot.hardware.protocol:
        raise InputError(
            f"the rig '{robot.name}' has no servos: choose the rig so101 or paddle, or give "
            "yours a 'hardware.protocol'"
        )
    servos: type[Servos] = resolve_name(PROTOCOLS[robot.hardware.protocol].driver)
    return servos


def load_mappings(robot: RobotConfig) -> list[ServoMapping]:
    """Each joint's mapping, in the chain's order, with ``hardware.zeros`` applied.

    They come from the LeRobot calibration, or else from ``hardware.servos``. Raises InputError if a
    joint has no servo of its own, or if the calibration is implausible.
    """
    for joint in (joint for joint in robot.chain.joints if joint.slides):
        raise InputError(f"a servo cannot drive the prismatic joint '{joint.name}'")
    if robot.hardware.lerobot:
        path = _find_lerobot(robot.hardware.lerobot, robot.folder)
        entries = _read_json(path)
        joints = robot.as_encoded.chain.joints  # with their whole travel
        mappings = [_from_lerobot(joint, entries.get(joint.name), path) for joint in joints]
    else:
        mappings = [
            _from_config(name, robot.hardware.servos.get(name)) for name in robot.chain.names
        ]
    if len({one.id for one in mappings}) < len(mappings):
        raise InputError(f"two joints share a servo: {', '.join(map(str, mappings))}")
    zeros = robot.zeros
    return [
        replace(m, zero=m.zero - zeros.get(m.joint, 0.0) * m.ticks_per_radian) for m in mappings
    ]


def _find_lerobot(name: str, relative_to: Path) -> Path:
    """The calibration file of a path, of a robot's id, or of `auto`."""
    if (path := relative_to / user_path(name)).is_file():
        return path
    home = os.environ.get("HF_LEROBOT_HOME") or Path(
        os.environ.get("HF_HOME") or "~/.cache/huggingface", "lerobot"
    )
    root = user_path(os.environ.get("HF_LEROBOT_CALIBRATION") or Path(home, "calibration"))
    files = [
        f for kind in _LEROBOT_FOLDERS for f in sorted((root / "robots" / kind).glob("*.json"))
    ]
    matching = [file for file in files if name in ("auto", file.stem)]
    if len({file.stem for file in matching}) == 1:
        return matching[0]
    if not files:
        raise InputError(
            f"there is no LeRobot calibration '{name}', as a file or under {root}: run "
            "`lerobot-calibrate`, or set 'hardware.lerobot' to the file's path"
        )
    ids = ", ".join(file.stem for file in files)
    raise InputError(f"set 'hardware.lerobot' to this arm's LeRobot calibration, one of: {ids}")


def _from_config(joint: str, entry: Document | None) -> ServoMapping:
    if entry is None:
        raise InputError(f"'hardware.servos' has no servo for the joint '{joint}'")
    sign = -1 if entry.get("reversed") else 1
    return ServoMapping(
        joint, int(entry["id"]), entry.get("zero", TICKS // 2), sign * TICKS / math.tau
    )


def _from_lerobot(joint: ChainJoint, entry: object, path: Path) -> ServoMapping:
    """As LeRobot reckons degrees: from mid-range, at 4095 ticks a turn, with no drive mode.

    It has no degrees for the gripper, whose range runs from one of its limits to the other.
    """
    if not isinstance(entry, dict) or any(type(entry.get(key)) is not int for key in _LEROBOT_KEYS):
        raise InputError(
            f"{path} needs '{joint.name}' with whole numbers {', '.join(_LEROBOT_KEYS)}"
        )
    servo, offset, lowest, highest = (entry[key] for key in _LEROBOT_KEYS)
    if not (0 <= lowest < highest < TICKS and abs(offset) < TICKS // 2 and 0 <= servo <= 252):
        raise InputError(
            f"{path}: '{joint.name}' has id {servo}, offset {offset} and range {lowest} to "
            f"{highest}, which no servo can have. Calibrate the arm again"
        )
    scale = (TICKS - 1) / math.tau
    travel = (joint.upper - joint.lower) * scale
    if highest - lowest > travel + _MOST_BEYOND:
        raise InputError(
            f"{path}: '{joint.name}' has the range {lowest} to {highest}, more than it can turn, "
            "so its encoder wraps within its travel. Calibrate again, from the middle pose"
        )
    if math.isfinite(travel) and highest - lowest < round(travel) - _MOST_SHORT:
        raise InputError(
            f"{path}: '{joint.name}' was swept through {(highest - lowest) * 360 / TICKS:.0f}° of "
            f"its {travel * 360 / TICKS:.0f}°, so its zero is not known. Run `lerobot-calibrate` "
            "again, and move each joint from stop to stop"
        )
    middle = (joint.lower + joint.upper) / 2 if joint.name == _LEROBOT_GRIPPER else 0.0
    zero = (lowest + highest) / 2 - middle * scale
    return ServoMapping(joint.name, servo, zero, scale, Setup(lowest, highest, offset))


def _read_json(path: Path) -> Document:
    text = read_text(path, documents.MAX_BYTES)
    try:
        entries = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON: {error}") from error
    return entries if isinstance(entries, dict) else {}
