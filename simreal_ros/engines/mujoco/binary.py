"""Lets a compiled ``MjModel``, which has no XML, be edited as an MJCF is.

Its *outline* is an MJCF with the same bodies, joints, geoms and actuators, and the values that can
be fitted. The outline is edited and compiled, but never simulated: what the edits changed in it is
set in a copy of the model.
"""

import copy
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, tostring

import mujoco
import numpy as np

from simreal_ros.common.arrays import Floats

# Kinds of parameter on which the compiler builds structures that cannot be changed afterwards.
FROZEN_KINDS = ("size", "centre", "payload", "payload_position", "payload_radius")
_JOINT_TYPES = ("free", "ball", "slide", "hinge")  # in the order of mjtJoint
# For each element, the model's array that each of its attributes comes from.
_BODY = {"pos": "body_pos", "quat": "body_quat", "gravcomp": "body_gravcomp"}
_INERTIAL = {"mass": "body_mass", "diaginertia": "body_inertia"}
_JOINT = {"stiffness": "jnt_stiffness", "range": "jnt_range"}
_DOF = {key: f"dof_{key}" for key in ("damping", "frictionloss", "armature")}
_DOF["solimpfriction"] = "dof_solimp"
_GEOM = {key: f"geom_{key}" for key in ("friction", "solref", "solimp", "condim", "priority")}
_PAIR = {key: f"pair_{key}" for key in ("friction", "solref", "solimp")}
_ACTUATOR = {"gainprm": 3, "biasprm": 3, "gear": 1, "forcerange": 2, "ctrlrange": 2}  # how many


def outline(m: mujoco.MjModel) -> bytes:
    """The model's outline, in which every element has the id that it has in the model."""

    def add(parent: Element, tag: str, arrays: dict[str, str], index: int, **more: str) -> Element:
        values = {key: _text(getattr(m, array)[index]) for key, array in arrays.items()}
        return SubElement(parent, tag, values | {key: text for key, text in more.items() if text})

    root = Element("mujoco")
    SubElement(root, "compiler", angle="radian", inertiafromgeom="false", autolimits="true")
    bodies = [SubElement(root, "worldbody")]
    SubElement(bodies[0], "site", name="anchor")
    for body in range(1, m.nbody):
        bodies.append(
            add(bodies[m.body_parentid[body]], "body", _BODY, body, name=m.body(body).name)
        )
        add(bodies[body], "inertial", _INERTIAL, body, pos="0 0 0")
    for joint, body in enumerate(m.jnt_bodyid):
        kind = _JOINT_TYPES[m.jnt_type[joint]]
        node = add(bodies[body], "joint", _DOF, m.jnt_dofadr[joint], type=kind, limited="false")
        node.attrib |= {key: _text(getattr(m, array)[joint]) for key, array in _JOINT.items()}
    for geom, body in enumerate(m.geom_bodyid):
        add(bodies[body], "geom", _GEOM, geom, name=m.geom(geom).name, size="1")
    pairs, actuators = SubElement(root, "contact"), SubElement(root, "actuator")
    for pair, ends in enumerate(zip(m.pair_geom1, m.pair_geom2, strict=True)):
        add(pairs, "pair", _PAIR, pair, geom1=m.geom(ends[0]).name, geom2=m.geom(ends[1]).name)
    for index, bias in enumerate(m.actuator_biastype):
        texts = {key: _text(_leading(m, index, key)) for key in _ACTUATOR}
        texts |= {"biastype": "affine" if bias else "none", "site": "anchor"}
        SubElement(actuators, "general", texts, forcelimited="false", ctrllimited="false")
    return bytes(tostring(root, "utf-8"))


def changed(m: mujoco.MjModel, before: mujoco.MjModel, after: mujoco.MjModel) -> mujoco.MjModel:
    """A copy of the model, with whatever differs between two compiled outlines of it."""
    m, touched = copy.copy(m), False
    models = m, before, after
    arrays = [
        [getattr(one, array) for one in models]
        for element in (_BODY, _INERTIAL, _JOINT, _DOF, _GEOM, _PAIR)
        for array in element.values()
    ]
    arrays += [
        [_leading(one, index, key) for one in models]
        for index in range(len(m.actuator_biastype))
        for key in _ACTUATOR
    ]
    for own, old, new in arrays:
        differs = (old != new)[: len(own)]
        own[differs] = new[: len(own)][differs]
        touched |= differs.any()
    if before.opt.cone != after.opt.cone:
        m.opt.cone = after.opt.cone
    if touched:
        mujoco.mj_setConst(m, mujoco.MjData(m))
    return m


def to_bytes(m: mujoco.MjModel) -> bytes:
    """The content of the model's MJB file."""
    buffer = np.empty(mujoco.mj_sizeModel(m), np.uint8)
    mujoco.mj_saveModel(m, None, buffer)
    return buffer.tobytes()


def companion(path: Path) -> Path:
    """The XML beside an MJB file that states its delay and offsets, since it has no comments."""
    return path.with_name(f"{path.name}.xml")


def _leading(m: mujoco.MjModel, actuator: int, key: str) -> Floats:
    """A view of the first few numbers of one of an actuator's attributes."""
    view: Floats = getattr(m.actuator(actuator), key).reshape(-1)[: _ACTUATOR[key]]
    return view


def _text(values: Floats) -> str:
    return " ".join(map(repr, np.ravel(values).tolist()))
