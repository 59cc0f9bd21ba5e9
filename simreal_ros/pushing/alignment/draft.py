"""Completes a rig file that may state little more than a URDF.

A ``RigDraft`` fills in defaults, so that there is a rig to compute with. Once a jogged pose has
given the lane, ``size_task`` chooses the swing, the speeds and the targets that the file leaves
out.
"""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np

from simreal_ros.common import documents
from simreal_ros.common.documents import Document
from simreal_ros.common.errors import InputError
from simreal_ros.pushing import rig_file, slide
from simreal_ros.pushing.alignment.aligned_rig import merged
from simreal_ros.pushing.planning.preflight import ADVISED_LOAD, Survey
from simreal_ros.pushing.planning.strike import Swing
from simreal_ros.pushing.rig import Rig
from simreal_ros.robot import urdf
from simreal_ros.robot.config import FORMAT, TOUCHING, inline_actuator, read_urdf

_DEFAULTS: Document = {
    "lane": {"width": 0.3},
    "box": {"size": [0.08, 0.08, 0.04], "mass": 0.1},
    "targets": {"tolerance": 0.02},
    "belief": {"friction": 0.25},
}
_REHEARSAL_WORLD = {"friction": 0.35, "friction_scatter": 0.02}  # of a rig that has none
_LAG = 0.02  # s, for an arm whose swing is derived too
# These let the rig load until the pose has given the true ones. None is ever written.
_PLACEHOLDERS: Document = {
    "arm": {"contact_pose": {}},
    "lane": {"origin": [0, 0, 0], "length": 100},
    "targets": {"min": 0.001},
    "speeds": {"min": 0.01, "max": 50},
}
_MEASURED = {"arm": ("contact_pose", "contact_point"), "lane": ("origin", "heading")}
_ORDER = ("format", "name", "arm", "lane", "box", "targets", "speeds", "belief")
_SELF_COLLISION = "_sc"  # Franka's suffix for links that hold an inflated hull of another


_RISE = 0.3  # s in which a joint reaches its velocity limit: a URDF has no limit of acceleration
_WRIST = 3  # joints, which an arm of six or more keeps still
_STEERING = 0.2  # rad
_SPEED_FRACTION = 0.9  # of what the velocity limits allow, and from one speed tried to the next
_FASTEST, _SLOWEST = 2.0, 0.5  # m/s, for the top speed
_ROUGHER = 2.0  # the farthest target is within reach on a floor so much rougher than believed
_NEAREST = 0.4  # of the farthest target
_LANE_FRACTION = 0.8  # of a stated lane that the targets may take up
_CLEARANCE_KEPT = 0.5  # of that in the jogged pose, whose height is only as good as the eye


class RigDraft:
    """An incomplete rig file, made whole enough to load.

    ``stated`` is what the file says and the defaults, without the keys that a pose measures.
    """

    def __init__(self, document: Document, path: Path, source: str) -> None:
        """Relative paths start beside ``path``, whose stem also names a rig that has no name."""
        self._path, self._source, self.folder = path, source, path.absolute().parent
        sections: Document = {key: value for key, value in document.items() if value is not None}
        for name in _ORDER[2:]:
            if not isinstance(section := sections.get(name, {}), dict):
                raise InputError(f"{source}: '{name}' must hold 'key: value' lines")
            kept = {
                key: value
                for key, value in section.items()
                if value is not None and key not in _MEASURED.get(name, ())
            }
            sections[name] = _DEFAULTS.get(name, {}) | kept
        header: Document = {"format": FORMAT, "name": path.stem}
        self.stated: Document = dict.fromkeys(_ORDER) | header | sections

        arm: Document = self.stated["arm"]
        unread = self._whole({"arm": {"tip": "?", "swing": {"?": 1}, **arm}})
        Rig.check_document(unread, source)
        self._urdf = read_urdf(unread, path.parent)
        robot = urdf.parse(self._urdf)
        arm["tip"] = arm.get("tip") or urdf.end_link(robot)
        if "ignore" not in arm and (hulls := _self_collision_hulls(robot)):
            arm["ignore"] = hulls
        if "swing" not in arm:
            arm.setdefault("lag", _LAG)
        self._first_joint = urdf.read_chain(robot, arm["tip"], np.eye(4)).names[0]

    @classmethod
    def of_urdf(cls, urdf_file: str, overrides: Sequence[str], file_name: str) -> "RigDraft":
        """A new rig, named after ``file_name``. Relative paths start in the working folder."""
        _refuse_measured(overrides)
        document = documents.override({"arm": {"urdf": urdf_file}}, overrides)
        return cls(document, Path(file_name), "the new rig")

    @classmethod
    def of_rig(cls, rig: str, overrides: Sequence[str]) -> "RigDraft":
        """From a bundled rig's name or a rig file's path, with ``section.key=value`` overrides."""
        _refuse_measured(overrides)
        path, document = rig_file.read(rig, overrides)
        return cls(document, path, str(path))

    @property
    def world(self) -> Any:
        """The unchecked ``world`` section, with a friction to rehearse on if it states none."""
        world = self.stated.get("world", {})
        if isinstance(world, dict) and not world.keys() & {"model", "friction"}:
            return _REHEARSAL_WORLD | world
        return world

    def document(self, found: Document, folder: Path) -> Document:
        """The contents of a rig file in ``folder``: what is stated, and the ``found`` keys."""
        whole = merged(self.stated, found) | {"world": self.world}
        return rig_file.relocated(whole, self.folder, folder)

    def rig(self, found: Document) -> Rig:
        """The rig with the keys ``found`` so far, by section, and placeholders for the rest."""
        swing = {} if "swing" in self.stated["arm"] else {"swing": {self._first_joint: 1}}
        document = self._whole(merged({"arm": swing}, found))
        if "targets" not in found:  # a spread depends on their range, and on the steering
            document["targets"] = document["targets"] | {"spread": 0}
        return Rig.from_document(document, self._urdf, self._source, self.folder)

    def _whole(self, found: Document) -> Document:
        filled = {name: keys | self.stated[name] for name, keys in _PLACEHOLDERS.items()}
        filled["targets"].setdefault("max", filled["targets"]["min"])
        document = merged(self.stated | filled, found)
        document.pop("world", None)
        inline_actuator(document, self._path.parent)
        return document


def size_task(draft: RigDraft, found: Document) -> Document:
    """Add to ``found`` the keys of the fastest strike that passes the preflight checks.

    Stated keys are never changed. Raises InputError if no speed passes, or the stated one does not.
    """
    swing = draft.stated["arm"].get("swing") or _swing_limits(draft.rig(found))
    found = merged(found, {"arm": {"swing": swing}})
    if (stated := draft.stated["speeds"].get("max")) is None:
        return _fastest(draft, found, _speeds_to_try(draft.rig(found)))
    try:
        return _fastest(draft, found, [stated])
    except InputError as error:
        try:
            slower = [speed for speed in _speeds_to_try(draft.rig(found)) if speed < stated]
            top = _fastest(draft, found, slower or [stated])["speeds"]["max"]
        except InputError:
            raise error from None
        raise InputError(f"{error}. This pose passes with --set speeds.max={top:g}") from error


def table_height(rig: Rig) -> float:
    """The height of the table above the arm's base, in metres."""
    return rig.lane.origin[2] - urdf.base_height(urdf.parse(rig.urdf), rig.arm.tip)


def _refuse_measured(overrides: Sequence[str]) -> None:
    for section, keys in documents.override({}, overrides).items():
        for key in _MEASURED.get(section, ()):
            if isinstance(keys, dict) and key in keys:
                raise InputError(f"'{section}.{key}' comes from the pose, so it cannot be set")


def _self_collision_hulls(robot: Element) -> list[str]:
    names = [link.get("name", "") for link in robot.findall("link")]
    suffixed = [name for name in names if name.endswith(_SELF_COLLISION)]
    return [name for name in suffixed if name.removesuffix(_SELF_COLLISION) in names]


def _fastest(draft: RigDraft, found: Document, speeds: list[float]) -> Document:
    """``found`` with the first of ``speeds`` that keeps enough clearance, or else the safest."""
    rig, stated = draft.rig(found), draft.stated
    free = not stated["arm"].keys() & {"swing", "steering"} and len(rig.arm.swing) > 2
    problems: list[InputError] = []
    passable: list[Document] = []
    for steering in ({"steering": _STEERING}, {}) if free else ({},):
        for speed in speeds:
            tried = merged(found, {"arm": steering} | _task_keys(rig, stated, speed))
            try:
                tried, survey = _within_efforts(draft, tried)
                survey.check()
                _check_over_the_base(survey)
            except InputError as error:
                problems.append(error)
                continue
            if survey.lowest.height >= _CLEARANCE_KEPT * survey.clearance_at_contact:
                return tried
            passable.append(tried)
    if passable:
        return passable[-1]
    raise problems[-1]


def _check_over_the_base(survey: Survey) -> None:
    """Refuse a swing that dips to the height of the arm's base.

    A pose that was jogged too low hides the true table, on which the arm may well stand. A pose
    that is itself lower than the base shows that the arm stands on a pedestal.
    """
    base, lowest = -table_height(survey.rig), survey.lowest
    dips = lowest.height < survey.clearance_at_contact - TOUCHING
    if dips and lowest.height - TOUCHING < base <= survey.clearance_at_contact + TOUCHING:
        raise InputError(
            f"{lowest.strike} takes the link '{lowest.link}' down to the height of the arm's base, "
            "where the table may be. Jog the arm to a pose that holds it higher, or choose a "
            "--slide that keeps the tool level"
        )


def _swing_limits(rig: Rig) -> dict[str, float]:
    """An ``arm.swing``: the joints that strike, each with a limit of acceleration."""
    joints = rig.chain.leading
    swinging = joints[:-_WRIST] if len(joints) >= 2 * _WRIST else joints
    return {
        joint.name: _significant(min(joint.max_velocity / _RISE, 10_000), 3) for joint in swinging
    }


def _speeds_to_try(rig: Rig) -> list[float]:
    """Candidates for ``speeds.max``, from the fastest that the velocity limits allow."""
    allowed = 1 / np.max(np.abs(Swing.straight(rig).direction) / rig.chain.max_velocity)
    allowed = min(allowed, rig.max_tool_speed)
    if (top := min(_SPEED_FRACTION * allowed, _FASTEST)) < _SLOWEST:
        raise InputError(
            f"in this pose, the velocity limits let the tip reach only {allowed:.2f} m/s, "
            "which hardly slides a box. Put the box further from the base, or try another --slide"
        )
    steps = np.arange(1 + math.floor(math.log(_SLOWEST / top, _SPEED_FRACTION)))
    return [math.floor(100 * speed) / 100 for speed in top * _SPEED_FRACTION**steps]


def _task_keys(rig: Rig, stated: Document, top: float) -> Document:
    """The lane, targets and speeds that suit a ``top`` speed, where they are not stated."""
    room = _LANE_FRACTION * (stated["lane"].get("length", math.inf) - rig.targets.tolerance)
    reached = _significant(min(float(slide.distance(top, _ROUGHER * rig.belief.friction)), room), 2)
    farthest = stated["targets"].get("max", max(reached, stated["targets"].get("min", 0)))
    chosen: Document = {
        "lane": {"length": _significant(2 * farthest + 0.2, 2)},
        "targets": {"min": _significant(_NEAREST * farthest, 2), "max": farthest},
    }
    speeds = {"min": _significant(min(0.3, top / 4), 2)} | stated["speeds"] | {"max": top}
    return {name: keys | stated[name] for name, keys in chosen.items()} | {"speeds": speeds}


def _within_efforts(draft: RigDraft, tried: Document) -> tuple[Document, Survey]:
    """``tried`` and its survey, with a gentler swing if the joints would be strained."""
    survey = Survey(draft.rig(tried))
    strained = survey.heaviest.load > ADVISED_LOAD and "swing" not in draft.stated["arm"]
    if strained and (gentler := survey.gentler_swing()):
        tried = merged(tried, {"arm": {"swing": gentler}})
        survey = Survey(draft.rig(tried))
    return tried, survey


def _significant(value: float, count: int) -> float:
    return float(f"{value:.{count}g}")
