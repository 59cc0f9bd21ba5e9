"""The touches that the operator is asked for, and how each is put in words."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from simreal_ros.calibration.kinematic.probe import Probe
from simreal_ros.config.rig import Rig
from simreal_ros.errors import InputError

BOX = "box"  # in place of a mark: the rear face of the waiting box

_DOWN, _SLANTED = 0.0, math.radians(55)
_LEFT, _AWAY, _RIGHT = math.pi / 2, 0.0, -math.pi / 2
# Near and far marks separate the shoulder from the elbow, two slants the wrist from both, and
# opposite rolls on one mark show the roll's zero. The order keeps each move of the hand small.
_SEQUENCE = (
    ("A", _DOWN, _LEFT),
    ("A", _DOWN, _RIGHT),
    ("B", _DOWN, _RIGHT),
    ("B", _DOWN, _AWAY),
    ("C", _DOWN, _LEFT),
    ("C", _DOWN, _RIGHT),
    ("D", _SLANTED, _RIGHT),
    ("D", _SLANTED, _LEFT),
    ("E", _SLANTED, _LEFT),
    ("E", _SLANTED, _RIGHT),
    ("A", _SLANTED, _AWAY),
    ("A", _SLANTED, _LEFT),
)
_SLANT_WORDS = {_DOWN: "pointing straight down", _SLANTED: "slanted like a pen"}
_ROLL_WORDS = {_LEFT: "on the left", _AWAY: "away from the base", _RIGHT: "on the right"}
_BOX_TOUCHES, _FEWEST = 3, 6
_NEAR_ENOUGH, _SLANT_SLACK = 0.001, 0.4  # m, rad


@dataclass(frozen=True)
class Touch:
    """``point`` is in the lane's frame. ``slant`` and ``roll`` are as ``Probe.posture`` has them.

    The fit goes by the encoders, so a posture need only be roughly kept.
    """

    number: int
    mark: str
    point: tuple[float, float, float]
    slant: float = 0.0
    roll: float | None = None

    def __str__(self) -> str:
        if self.mark == BOX:
            return "swing the arm back, then forward until it just touches the box"
        jaw = "" if self.roll is None else f", moving jaw {_ROLL_WORDS[self.roll]}"
        return f"mark {self.mark}, {_SLANT_WORDS[self.slant]}{jaw}"


def plan(rig: Rig, marks: Mapping[str, tuple[float, float]]) -> list[Touch]:
    """Those that this arm can make. One of a single joint cannot get down to the paper."""
    probe = Probe(rig)
    if probe.joints == 1:
        face = (-rig.box.size[0] / 2, 0.0, rig.box.size[2] / 2)
        return [Touch(number + 1, BOX, face) for number in range(_BOX_TOUCHES)]
    touches: list[Touch] = []
    for mark, slant, roll in _SEQUENCE:
        point = (*marks[mark], 0.0)
        angles = probe.reach(np.array(point), slant, roll)
        if (
            np.linalg.norm(probe.footprint(angles) - point) < _NEAR_ENOUGH
            and abs(probe.posture(angles)[0] - slant) < _SLANT_SLACK
        ):
            asked = roll if probe.has_jaw else None
            touches.append(Touch(len(touches) + 1, mark, point, slant, asked))
    if len(touches) < _FEWEST:
        raise InputError(
            f"'{probe.link}' can make only {len(touches)} of the {len(_SEQUENCE)} touches on the "
            f"printed marks, and {_FEWEST} are needed: the lane is too far from the arm, or the "
            "arm has too few joints. Check 'lane.origin' and 'arm.probe'"
        )
    return touches


def preparation(rig: Rig, touches: list[Touch]) -> str:
    """What to do before the first touch."""
    if touches[0].mark == BOX:
        return "Stand the box on its mark, and hold it there with one finger."
    probe = Probe(rig)
    start = "Take the box away, and tape down page 3 of `simreal markers` as it says.\n"
    if not probe.has_jaw:
        return f"{start}Rest the arm's '{probe.link}' on the middle of each cross."
    return (
        f"{start}Open the gripper wide, and rest the very end of its fixed jaw on the middle of "
        "each cross.\nLeft and right are as seen from behind the arm. Slanted like a pen, the "
        "gripper points away from\nthe base, about halfway to level. The cross matters, and the "
        "posture need only be roughly right."
    )
