"""The measurements of a kinematic calibration: a person rests the limp arm on printed marks.

``plan`` chooses the touches, an operator makes them, and a ``TouchFile`` keeps the encoders'
angles.
"""

import math
import time
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from simreal_ros.common import documents
from simreal_ros.common.arrays import Floats
from simreal_ros.common.documents import number, section, vector
from simreal_ros.common.errors import InputError
from simreal_ros.data.run_folder import write_file
from simreal_ros.pushing.planning.strike import stated_pose
from simreal_ros.pushing.rig import Rig
from simreal_ros.robot import urdf
from simreal_ros.robot.inverse_kinematics import trust_region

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


_UP = np.array([0.0, 0.0, 1.0])
_POSTURE_WEIGHT = 0.002  # m a radian, so that the point matters most

_UNMOVED = 0.03  # rad in every joint since the last touch: Enter was pressed twice
_SWING_BACK_WITHIN = 60.0  # s

_FILE_FORMAT = 1
_FILE_HEADER = "# Touches for `simreal align --touches`. Angles are the encoders', in radians.\n"


@dataclass(frozen=True)
class Touch:
    """One request to set the arm's probe on a mark, in a given posture.

    The fit goes by the encoders, so the posture need only be roughly kept.

    Attributes:
        number: Its index in the sequence, from 1.
        mark: The letter of a printed cross, or ``BOX``.
        point: The mark's position in the lane's frame.
        slant: Radians, as ``Probe.posture`` gives it.
        roll: Likewise. None for an arm without a moving jaw.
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
    """Touches that were made. ``angles`` has the encoders' for each, in the chain's order."""

    touches: list[Touch]
    angles: Floats

    def without(self, index: int) -> "Readings":
        """The same readings less the one at ``index``."""
        kept = self.touches[:index] + self.touches[index + 1 :]
        return Readings(kept, np.delete(self.angles, index, axis=0))

    def reversed(self, joint: int) -> "Readings":
        """The readings as they would be if the joint with this index counted the other way."""
        signs = np.where(np.arange(self.angles.shape[1]) == joint, -1, 1)
        return replace(self, angles=self.angles * signs)


def plan(rig: Rig, marks: Mapping[str, tuple[float, float]]) -> list[Touch]:
    """The touches of the standard sequence that this arm can make on the ``marks`` (x, y by name).

    An arm of one joint cannot get down to the paper, so it touches the box instead. Raises
    InputError if too few marks are within reach.
    """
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
    """The operator's instructions for before the first touch."""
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


class Probe:
    """The point of the arm that the operator sets on a mark, and its kinematics.

    Positions are in the lane's frame as the rig states it, and angles are the true ones, not the
    encoders'. ``link`` is the probe's link, and ``joints`` is how many of the chain's joints move
    it.
    """

    def __init__(self, rig: Rig) -> None:
        self._rig, self.link = rig.as_encoded, rig.arm.probe or rig.arm.tip
        robot, chain = urdf.parse(rig.urdf), rig.chain
        self.joints = len(chain.leading)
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
        """The probe's x, y and z, for angles of shape ``(..., joints)``."""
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
        """Radians of slant from straight down, away from the base, and of roll to the left."""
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


class HumanOperator:
    """Takes the touches that a person makes with a real, limp arm, and confirms with Enter.

    Args:
        steady_angles: Reads the encoders. It gives None while the arm moves.
        await_enter: Waits for the person. It gives False once the input has ended.
        say: Shows the person a line of text.
    """

    def __init__(
        self,
        steady_angles: Callable[[], Floats | None],
        await_enter: Callable[[], bool],
        say: Callable[[str], None],
    ) -> None:
        self._steady_angles, self._await_enter, self._say = steady_angles, await_enter, say
        self._last: Floats | None = None

    def touch(self, touch: Touch) -> Floats:
        """The encoders' angles, once the arm has been moved on and is held still."""
        if touch.mark == BOX and self._last is not None:
            self._await_swing_back()
        while self._await_enter():
            if (angles := self._steady_angles()) is None:
                self._say("  The arm was moving. Hold it still, and press Enter again.")
            elif touch.mark != BOX and self._is_at_last_touch(angles):
                self._say("  The arm is still at the last touch. Move it, and press Enter again.")
            else:
                self._last = angles
                return angles
        raise InputError(f"the input ended before touch {touch.number}: each needs an Enter")

    def _await_swing_back(self) -> None:
        """Touches of the box all read alike, so only a move between them shows each was made."""
        self._say("  waiting for the arm to swing back")
        deadline = time.monotonic() + _SWING_BACK_WITHIN
        while (angles := self._steady_angles()) is not None and self._is_at_last_touch(angles):
            if time.monotonic() > deadline:
                raise InputError("the arm has not moved since the last touch: is this its port?")

    def _is_at_last_touch(self, angles: Floats) -> bool:
        return self._last is not None and bool(np.abs(angles - self._last).max() < _UNMOVED)


class TouchFile:
    """The YAML file that keeps each touch as it is made, so that an alignment can be resumed.

    It starts with any touches that ``path`` has, and refuses those of another rig or arm.
    ``servos`` is the fingerprint of a real arm's calibration, and empty for a rehearsal. ``made``
    has the encoders' angles by the touch's number.
    """

    def __init__(self, path: Path, rig: Rig, asked: list[Touch], servos: str) -> None:
        self.path, self._rig, self._asked, self._servos = path, rig, asked, servos
        self.made: dict[int, Floats] = self._read() if path.exists() else {}

    def pending(self, repeat: Collection[int] = ()) -> list[Touch]:
        """The touches that are still to be made, and those whose numbers are in ``repeat``."""
        count = len(self._asked)
        if unknown := [one for one in repeat if not 1 <= one <= count]:
            raise InputError(f"there is no touch {unknown[0]} to repeat: they are 1 to {count}")
        return [one for one in self._asked if one.number in repeat or one.number not in self.made]

    def readings(self) -> Readings:
        """The touches made so far, in the order in which they were asked for."""
        touches = [touch for touch in self._asked if touch.number in self.made]
        return Readings(touches, np.array([self.made[touch.number] for touch in touches]))

    def add(self, touch: Touch, angles: Floats) -> None:
        """Record the encoders' angles for a touch, and write the file."""
        self.made[touch.number] = np.round(angles, 5)
        readings, names = self.readings(), self._rig.chain.names
        rows = [
            {
                "number": made.number,
                "mark": made.mark,
                "point": np.round(made.point, 5).tolist(),
                "angles": dict(zip(names, row, strict=True)),
            }
            for made, row in zip(readings.touches, readings.angles.tolist(), strict=True)
        ]
        head = {"format": _FILE_FORMAT, "rig": self._rig.name, "servos": self._servos}
        write_file(self.path, (_FILE_HEADER + documents.dump(head | {"touches": rows})).encode())

    def _read(self) -> dict[int, Floats]:
        path, rig, document = self.path, self._rig, documents.load(self.path)
        documents.check_format(document, _FILE_FORMAT, str(path))
        if "touches" not in document:
            raise InputError(f"{path} is not a file of touches from `simreal align`")
        if document.get("rig", rig.name) != rig.name:
            raise InputError(f"{path} is for the rig '{document['rig']}', not '{rig.name}'")
        documents.check(document, self._schema(), str(path))
        if bool(document["servos"]) != bool(self._servos):
            kind = "a real arm" if document["servos"] else "a rehearsal"
            raise InputError(f"{path} holds the touches of {kind}: check --backend")
        if document["servos"] != self._servos:
            raise InputError(
                f"the servos' calibration has changed since the touches in {path} were made, so "
                "their angles no longer hold: delete it, and start again"
            )
        made = {}
        for row in document["touches"]:
            touch = self._asked[int(row["number"]) - 1]
            if touch.number in made:
                raise InputError(f"{path} has touch {touch.number} twice")
            if row["mark"] != touch.mark or not np.allclose(row["point"], touch.point, atol=1e-4):
                raise InputError(
                    f"{path} has touch {touch.number} on {row['mark']} at {row['point']}, and this "
                    f"rig on {touch.mark} at {np.round(touch.point, 5).tolist()}: use the --rig "
                    "and --set that it was made with"
                )
            made[touch.number] = np.array([row["angles"][name] for name in rig.chain.names], float)
        return made

    def _schema(self) -> documents.Document:
        row = {
            "number": number(1, len(self._asked)) | {"type": "integer"},
            "mark": {"type": "string"},
            "point": vector(number(-100, 100), 3),
            "angles": section(dict.fromkeys(self._rig.chain.names, number(-7, 7))),
        }
        return section(
            {
                "format": {"const": _FILE_FORMAT},
                "rig": {"type": "string"},
                "servos": {"type": "string"},
                "touches": {"type": "array", "items": section(row)},
            }
        )


def _unit(vector: Floats) -> Floats:
    return np.asarray(vector / max(float(np.linalg.norm(vector)), 1e-12))
