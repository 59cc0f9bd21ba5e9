"""Gives MuJoCo a URDF, with what that format cannot hold: actuators, or a floor."""

import os
from pathlib import Path

import mujoco
import numpy as np

from simreal_ros.common.errors import InputError
from simreal_ros.data.recording import Interface
from simreal_ros.engines import drives, model_files
from simreal_ros.engines.drives import Interfaces
from simreal_ros.engines.model_files import ModelEdits, ModelFiles
from simreal_ros.engines.xml_edits import XmlNode

_BANDWIDTH = 60.0  # rad/s, of the servos
_SATURATING_ERROR = 0.1  # rad or m, at which a servo reaches the joint's effort limit
_COMPILER = {"strippath": "false", "fusestatic": "false"}


def to_spec(
    urdf: ModelFiles, interfaces: Interfaces | None, notes: list[str], free: bool = False
) -> mujoco.MjSpec:
    """A URDF as MuJoCo's description of it, which has been compiled once.

    Args:
        urdf: The parsed file.
        interfaces: What drives each joint, for a copy that is to stand in for the file, and so
            keeps its visuals. With None it has none, and a position servo on all but mimics.
        notes: Gets a line on the meshes that had to be left out.
        free: Whether a robot's base stands on a floor. An object always does.

    Raises:
        InputError: A collision mesh that matters is not found.
    """
    edits, followers = ModelEdits(urdf), drives.mimics(urdf.root)
    _resolve_meshes(edits, interfaces is not None, free, notes)
    if not urdf.root.at("mujoco"):
        options = " ".join(f'{key}="{value}"' for key, value in _COMPILER.items())
        edits[urdf.root].append(
            urdf.root, f'<mujoco><compiler {options} discardvisual="false"/></mujoco>'
        )
    spec = mujoco.MjSpec.from_string(edits[urdf.root].edited().decode(errors="replace"))
    spec.modelfiledir = str(urdf.path.parent)
    if not spec.joints or free:
        _set_free(spec, urdf)
    coupled = {equality.name1 for equality in spec.equalities}  # older versions ignore <mimic>
    for name, (leader, multiplier, offset) in followers.items():
        if name not in coupled:
            equality = spec.add_equality(type=mujoco.mjtEq.mjEQ_JOINT, name1=name, name2=leader)
            equality.data[:5] = offset, multiplier, 0, 0, 0
    for equality in spec.equalities:  # a linkage is rigid, and MuJoCo's default is not
        equality.solref, equality.solimp[:2] = [2 * spec.option.timestep, 1], [0.99, 0.999]
    m, kinds = spec.compile(), mujoco.mjtJoint
    for joint in spec.joints:
        if joint.type in (kinds.mjJNT_HINGE, kinds.mjJNT_SLIDE):
            spec.option.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST
            servo = None if joint.name in followers else Interface.POSITION
            if interface := servo if interfaces is None else interfaces.get(joint.name):
                _drive(spec, m, joint.name, interface)
    if free or all(joint.type != kinds.mjJNT_FREE for joint in spec.joints):
        for geom in spec.geoms:  # links overlap at their joints, and Gazebo lets them too
            geom.conaffinity = int(geom.type == mujoco.mjtGeom.mjGEOM_PLANE)
    spec.compile()
    return spec


def remove_visuals(spec: mujoco.MjSpec) -> None:
    """Remove the geoms that touch nothing from a URDF's MJCF, and the meshes left unused."""
    used = {geom.meshname for geom in spec.geoms if geom.contype}
    for geom in [geom for geom in spec.geoms if not geom.contype]:
        spec.delete(geom)
    for mesh in [mesh for mesh in spec.meshes if mesh.name not in used]:
        spec.delete(mesh)


def _drive(spec: mujoco.MjSpec, m: mujoco.MjModel, name: str, interface: Interface) -> None:
    actuator = spec.add_actuator(name=name, target=name, trntype=mujoco.mjtTrn.mjTRN_JOINT)
    if interface is Interface.EFFORT:
        actuator.set_to_motor()
        return
    stiff = m.joint(name).M0[0] * _BANDWIDTH**2
    gain = max(stiff, m.jnt_actfrcrange[m.joint(name).id, 1] / _SATURATING_ERROR)
    if interface is Interface.POSITION:
        actuator.set_to_position(kp=gain, kv=2 * gain / _BANDWIDTH)
    else:
        actuator.set_to_velocity(kv=2 * gain / _BANDWIDTH)
    # A saturated servo's damping is integrated explicitly, which a light link cannot bear.
    spec.joint(name).armature = max(spec.joint(name).armature, (gain - stiff) / _BANDWIDTH**2)


def _resolve_meshes(edits: ModelEdits, visuals: bool, free: bool, notes: list[str]) -> None:
    """Name each mesh by its full path, and remove the shapes that are not wanted or not usable.

    The collisions of a fixed arm meet nothing, so they may be missing if they carry no mass.
    """
    urdf, left_out = edits.files, dict[str, None]()
    kinds = {joint.attributes.get("type") for joint in urdf.root.all("joint")}
    fixed_arm = not free and "floating" not in kinds and not kinds.isdisjoint(drives.MOVING)
    for link in urdf.root.all("link"):
        for shape in (*link.all("visual"), *link.all("collision")):
            mesh, visual = shape.at("geometry", "mesh"), shape.tag == "visual"
            if visual and not visuals:
                edits[shape].remove(shape)
            elif mesh:
                uri = mesh.attributes.get("filename", "")
                file = _find(uri, urdf)
                optional = visual or (visuals and fixed_arm and bool(link.at("inertial")))
                if file and (not optional or _is_readable(file)):
                    edits.set(mesh, filename=str(file))
                elif optional:
                    edits[shape].remove(shape)
                    left_out[uri] = None
                else:
                    raise InputError(f"{urdf.path}: the mesh {uri} is not found. {_remedy(uri)}")
    if left_out:
        first, more = next(iter(left_out)), len(left_out) - 1
        notes.append(
            f"{first}{f' and {more} more meshes' if more else ''} could not be loaded. That "
            f"changes no motion, but a corrected model will lack {'them' if more else 'it'}. "
            + ("MuJoCo reads binary STL and OBJ" if _find(first, urdf) else _remedy(first))
        )


def _find(uri: str, urdf: ModelFiles) -> Path | None:
    """Where Gazebo or MuJoCo would find a mesh, or else in a package that holds the URDF."""
    compiler: XmlNode | None = urdf.root.at("mujoco", "compiler")
    settings, name = compiler.attributes if compiler else {}, uri.rpartition("://")[2]
    meshes = urdf.path.parent / settings.get("meshdir", settings.get("assetdir", ""))
    places = [meshes / name, meshes / os.path.basename(name)] if compiler else []
    places += filter(None, [model_files.locate(uri, urdf.path.parent)])
    if "://" in uri:
        places += [folder / name for folder in urdf.path.parents]
    return next(filter(os.path.isfile, places), None)


def _remedy(uri: str) -> str:
    if uri.startswith("package://"):
        return "Source the workspace that has its package: `source install/setup.bash`"
    return "Give its path from the URDF's folder"


def _is_readable(file: Path) -> bool:
    spec = mujoco.MjSpec()
    spec.add_mesh(name="mesh", file=str(file))
    try:
        spec.compile()
    except ValueError:
        return False
    return True


def _set_free(spec: mujoco.MjSpec, urdf: ModelFiles) -> None:
    """Make a URDF's root a free body, resting on a floor at z = 0."""
    body = spec.worldbody.first_body()
    if body is None:
        return
    if not body.joints:
        body.add_freejoint()
    spec.worldbody.add_geom(name="floor", type=mujoco.mjtGeom.mjGEOM_PLANE, size=[0, 0, 1])
    for friction in urdf.every("mu1", "lateral_friction"):
        for geom in spec.geoms:  # the floor too, since the larger of two frictions holds
            geom.friction[0] = float(friction.attributes.get("value", friction.text))
    m = spec.compile()
    data = mujoco.MjData(m)
    mujoco.mj_forward(m, data)
    body.pos[2] -= np.min(data.contact.dist, initial=0.0)
