"""The touches that the operator is asked for, and how each is put in words."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from simreal_ros.common.arrays import Floats
from simreal_ros.common.errors import InputError
from simreal_ros.pushing.planning.strike import stated_pose
from simreal_ros.pushing.rig import Rig
from simreal_ros.robot import urdf
from simreal_ros.robot.inverse_kinematics import trust_region

# MERGED The point of the arm that the operator sets on a mark, and the postures that bring it
# MERGED there.

_UP = np.array([0.0, 0.0, 1.0])
_POSTURE_WEIGHT = 0.002  # m a radian, so that the point comes first


class Probe:
    """Positions are in the lane's frame as the rig states it, and angles are true ones.

    ``joints`` is how many of the chain's joints move it.
    """

    def __init__(self, rig: Rig) -> None:
        self._rig, self.link = rig.as_encoded, rig.arm.probe or rig.arm.tip
        robot, chain = urdf.parse(rig.urdf), rig.chain
        self.joints = len(chain.names) - len(chain.held)
        try:
            carrier, self._mounted = urdf.mount(robot, self.link, chain.names, np.eye(4))
        except InputError as error:
            raise InputError(f"'arm.probe': {error}") from error
        if carrier != self.joints - 1:
            raise InputError(
                f"'arm.probe' is '{self.link}', which is not fixed to the same moving link as "
                f"'arm.tip' ('{rig.arm.tip}')"
            )
        solid = [link.get("name") for link in robot.findall("link[collision]")] + [self.link]
        self._rigid = [
            link in solid and urdf.mount(robot, link, chain.names, np.eye(4))[0] == carrier
            for link in rig.links.names
        ]
        self._jaw = next((i for i, j in enumerate(chain.joints) if j.parent == carrier), None)

    @property
    def has_jaw(self) -> bool:
        """Whether there is a moving jaw, by which a person can tell how the wrist is rolled."""
        return self._jaw is not None

    def position(self, angles: ArrayLike) -> Floats:
        frame = self._rig.chain.frames(angles)[self.joints - 1]
        return np.asarray((frame @ self._mounted)[..., :3, 3])

    def footprint(self, angles: ArrayLike) -> Floats:
        """The probe's x and y, and the height of the lowest point of the part that it is on.

        A blunt probe that slants rests on its edge, with its very end above the paper.
        """
        position = self.position(angles)
        position[..., 2] = self._rig.links.heights(angles)[..., self._rigid].min(axis=-1)
        return position

    def posture(self, angles: Floats) -> tuple[float, float]:
        """The slant from straight down, away from the base; and how far left the jaw is rolled."""
        frames = self._rig.chain.frames(angles)
        wrist = frames[self.joints - 1]
        probe = (wrist @ self._mounted)[:3, 3]
        along = _unit(probe - wrist[:3, 3])
        outward = _unit((probe - frames[0][:3, 3]) * [1, 1, 0])
        slant = math.atan2(along @ outward, -along[2])
        if self._jaw is None:
            return slant, 0.0
        jaw, left = frames[self._jaw][:3, 3] - wrist[:3, 3], np.cross(_UP, outward)
        return slant, math.atan2(jaw @ left, jaw @ np.cross(along, left))

    def reach(self, point: Floats, slant: float, roll: float) -> Floats:
        """The angles that bring the footprint nearest to ``point``, in about that posture."""
        chain, start = self._rig.chain, stated_pose(self._rig)
        if self.has_jaw:
            start[self.joints - 1] = 0.0  # from where the wrist can roll either way

        def error(angles: Floats) -> Floats:
            awkward = np.subtract(self.posture(angles), (slant, roll))
            return np.asarray(np.r_[self.footprint(angles) - point, _POSTURE_WEIGHT * awkward])

        return trust_region(
            error,
            np.clip(start, chain.lower, chain.upper),
            moving=self.joints,
            limits=(chain.lower, chain.upper),
            method="dogbox",
            max_evaluations=30,
        )


def _unit(vector: Floats) -> Floats:
    return np.asarray(vector / max(float(np.linalg.norm(vector)), 1e-12))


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


@dataclass(frozen=True, eq=False)
class Readings:
    """``angles`` has a row of the encoders' angles for each touch, in the chain's order."""

    touches: list[Touch]
    angles: Floats

    def without(self, index: int) -> "Readings":
        kept = self.touches[:index] + self.touches[index + 1 :]
        return Readings(kept, np.delete(self.angles, index, axis=0))

    def reversed(self, joint: int) -> "Readings":
        signs = np.where(np.arange(self.angles.shape[1]) == joint, -1, 1)
        return replace(self, angles=self.angles * signs)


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
