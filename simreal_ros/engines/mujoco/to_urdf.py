"""Describes an MJCF's arm as a URDF, for the checks that a driver makes of a motion."""

import itertools
from collections.abc import Collection
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

import mujoco
import numpy as np
from scipy.spatial.transform import Rotation

from simreal_ros.common.arrays import Floats
from simreal_ros.common.errors import InputError
from simreal_ros.engines.mujoco import mjcf, tree
from simreal_ros.engines.mujoco.drivetrain import Drivetrain

_ROOT = "world"
_DIRECTIONS = np.array([one for one in itertools.product(range(-2, 3), repeat=3) if any(one)])
_DIRECTIONS = _DIRECTIONS / np.linalg.norm(_DIRECTIONS, axis=1, keepdims=True)
_POINT = 1e-4  # m, the radius of a sphere that stands for a corner
_UNTURNED = np.array([1.0, 0, 0, 0])


def described(m: mujoco.MjModel, commanded: Collection[str], speeds: tuple[float, float]) -> str:
    """The URDF of the robots that have these joints, with the model's world as its root.

    Each link's shapes are spheres with about the same convex hull. A joint that an equality ties to
    a commanded one is fixed. ``speeds`` are the limits for hinges and for slides, which MJCF lacks.

    Raises:
        InputError: Such a robot has a free joint or a ball joint, or gravity is not along -z.
    """
    if m.opt.gravity[:2].any() or m.opt.gravity[2] > 0:
        raise InputError("the model's gravity is not along -z, so it is unclear where the table is")
    ids = mjcf.joints(m)
    led = Drivetrain(m).positions({ids[name]: 0.0 for name in commanded})
    names = {joint: name for name, joint in ids.items()}
    roots = m.body_rootid[m.jnt_bodyid[list(led)]]
    robot, links = Element("robot", name="arm"), {0: _ROOT}
    SubElement(robot, "link", name=_ROOT)
    for body in np.flatnonzero(np.isin(m.body_rootid, roots)).tolist():
        # Each joint gets a link at its anchor, and the body's own link is fixed to the last.
        name, parent = mjcf.link_name(m, body), links[m.body_parentid[body]]
        place, turn = m.body_pos[body], _rotation(m.body_quat[body])
        for joint in np.flatnonzero(m.jnt_bodyid == body).tolist():
            if joint not in names:
                raise InputError(
                    f"'{name}' has a free joint or a ball joint, and only an arm that is fixed, "
                    "with hinges and slides, can be driven"
                )
            place, slides = place + turn.apply(m.jnt_pos[joint]), m.jnt_type[joint] == mjcf.SLIDE
            unmoved = -m.qpos0[m.jnt_qposadr[joint]] * m.jnt_axis[joint]  # undoes its `ref`
            if slides:
                place = place + turn.apply(unmoved)
            else:
                turn = turn * Rotation.from_rotvec(unmoved)
            element = _attach(robot, names[joint], parent, f"{names[joint]}/axis", place, turn)
            if names[joint] in commanded or joint not in led:
                _let_move(element, m, joint, speeds[int(slides)])
            parent, place, turn = f"{names[joint]}/axis", -m.jnt_pos[joint], _rotation(_UNTURNED)
        _attach(robot, f"{name}/mount", parent, name, place, turn)
        _fill(robot[-1], m, body)
        links[body] = name
    return ElementTree.tostring(robot, encoding="unicode")


def _attach(
    robot: Element, name: str, parent: str, child: str, place: Floats, turn: Rotation
) -> Element:
    """Adds a fixed joint, which it returns, and then its child link."""
    joint = SubElement(robot, "joint", name=name, type="fixed")
    SubElement(joint, "parent", link=parent)
    SubElement(joint, "child", link=child)
    SubElement(joint, "origin", xyz=_text(place), rpy=_text(_angles(turn)))
    SubElement(robot, "link", name=child)
    return joint


def _let_move(element: Element, m: mujoco.MjModel, joint: int, speed: float) -> None:
    slides, limited = m.jnt_type[joint] == mjcf.SLIDE, bool(m.jnt_limited[joint])
    element.set("type", "prismatic" if slides else "revolute" if limited else "continuous")
    SubElement(element, "axis", xyz=_text(m.jnt_axis[joint]))
    lower, upper = m.jnt_range[joint] if limited else (-100, 100)
    effort = m.jnt_actfrcrange[joint, 1] * m.jnt_actfrclimited[joint]
    limits = {"lower": lower, "upper": upper, "velocity": speed, "effort": effort}
    SubElement(element, "limit", {key: repr(float(value)) for key, value in limits.items()})


def _fill(link: Element, m: mujoco.MjModel, body: int) -> None:
    """Gives a link its body's inertia and shapes."""
    if m.body_mass[body]:
        inertial, axes = SubElement(link, "inertial"), _angles(_rotation(m.body_iquat[body]))
        SubElement(inertial, "origin", xyz=_text(m.body_ipos[body]), rpy=_text(axes))
        SubElement(inertial, "mass", value=_text(m.body_mass[[body]]))
        moments = zip(("ixx", "iyy", "izz"), map(repr, m.body_inertia[body].tolist()), strict=True)
        SubElement(inertial, "inertia", dict(moments), ixy="0", ixz="0", iyz="0")
    geoms = np.flatnonzero(mjcf.can_collide(m) & (m.geom_bodyid == body)).tolist()
    balls = [(*centre, radius) for geom in geoms for centre, radius in tree.spheres_of(m, geom)]
    rows = np.reshape(balls, (-1, 4))
    outermost = (rows[:, :3] @ _DIRECTIONS.T + rows[:, 3:]).argmax(axis=0) if balls else []
    for *centre, radius in rows[np.unique(outermost).astype(int)].tolist():
        collision = SubElement(link, "collision")
        SubElement(collision, "origin", xyz=_text(np.array(centre)))
        SubElement(SubElement(collision, "geometry"), "sphere", radius=repr(max(radius, _POINT)))


def _rotation(wxyz: Floats) -> Rotation:
    return Rotation.from_quat(mjcf.to_xyzw(wxyz))


def _angles(turn: Rotation) -> Floats:
    """Roll, pitch and yaw. SciPy's own would warn at a pitch of 90°, which arms often have."""
    matrix = turn.as_matrix()
    yaw = np.arctan2(matrix[1, 0], matrix[0, 0])
    rest = Rotation.from_rotvec([0, 0, -yaw]).as_matrix() @ matrix
    return np.array([np.arctan2(-rest[1, 2], rest[1, 1]), np.arctan2(-rest[2, 0], rest[0, 0]), yaw])


def _text(values: Floats) -> str:
    return " ".join(map(repr, values.tolist()))
