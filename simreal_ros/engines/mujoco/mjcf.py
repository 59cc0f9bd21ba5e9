"""Loads a user's MJCF or URDF into MuJoCo, and finds its way around the result."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import mujoco
import numpy as np

from simreal_ros.common.arrays import Floats, Indices
from simreal_ros.common.errors import InputError
from simreal_ros.common.text import read_bytes
from simreal_ros.engines import model_files
from simreal_ros.engines.model_files import ModelEdits, ModelFiles
from simreal_ros.engines.xml_edits import Node

FREE, SLIDE, HINGE = (
    int(getattr(mujoco.mjtJoint, f"mjJNT_{kind}")) for kind in ("FREE", "SLIDE", "HINGE")
)
_SERVO_BANDWIDTH = 60.0  # rad/s, of the servos that a URDF is given
_SATURATING_ERROR = 0.1  # rad or m


class ActuatorInput(NamedTuple):
    """A command times ``scale`` goes to ``ctrl[address]``. A ``servo`` takes positions."""

    id: int
    address: int
    servo: bool
    scale: float


@contextmanager
def loading(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (ValueError, mujoco.FatalError) as error:
        raise InputError(f"MuJoCo cannot load {path}: {' '.join(str(error).split())}") from error


def load(path: Path) -> mujoco.MjSpec:
    """Compiled once. A URDF gets the floor or the servos that the format cannot hold."""
    with loading(path):
        if model_files.format_of(path) == model_files.URDF:
            return _from_urdf(path)
        spec = read(path)
        spec.compile()
        return spec


def read(path: Path) -> mujoco.MjSpec:
    """An MJCF, whatever its name ends in."""
    if path.suffix == ".xml":
        return mujoco.MjSpec.from_file(str(path.absolute()))
    spec = mujoco.MjSpec.from_string(
        read_bytes(path, model_files.MAX_BYTES).decode(errors="replace")
    )
    spec.modelfiledir = str(path.absolute().parent)
    return spec


def free_bodies(m: mujoco.MjModel) -> dict[str, int]:
    ids = m.jnt_bodyid[m.jnt_type == FREE].tolist()
    return {m.body(body).name or f"body{body}": body for body in ids}


def joints(m: mujoco.MjModel) -> dict[str, int]:
    ids = np.flatnonzero(np.isin(m.jnt_type, (SLIDE, HINGE))).tolist()
    return {m.joint(joint).name or f"joint{joint}": joint for joint in ids}


def actuators(m: mujoco.MjModel) -> dict[int, ActuatorInput]:
    """By joint. Of several on one joint, a servo is taken."""
    if not m.nu:
        return {}
    data, found = mujoco.MjData(m), dict[int, ActuatorInput]()
    for index in np.flatnonzero(m.actuator_trntype == int(mujoco.mjtTrn.mjTRN_JOINT)).tolist():
        data.ctrl[:] = 0
        data.actuator(index).ctrl[0] = 1
        gain, pull = m.actuator_gainprm[index, 0], -m.actuator_biasprm[index, 1]
        affine = m.actuator_biastype[index] == int(mujoco.mjtBias.mjBIAS_AFFINE)
        integrates = m.actuator_dyntype[index] == int(mujoco.mjtDyn.mjDYN_INTEGRATOR)
        servo = bool(affine and not integrates and gain > 0 and pull > 0)
        scale = float(m.actuator(index).gear.flat[0] * pull / gain) if servo else 1.0
        if (joint := int(m.actuator_trnid[index, 0])) not in found or servo:
            found[joint] = ActuatorInput(index, int(data.ctrl.argmax()), servo, scale)
    return found


def colliding(m: mujoco.MjModel, body: int) -> Indices:
    """The geoms that move with a body, and can touch something."""
    able = (m.geom_contype | m.geom_conaffinity) != 0
    able[m.pair_geom1] = able[m.pair_geom2] = True
    return np.flatnonzero(able & (m.body_weldid[m.geom_bodyid] == body))


def hold(m: mujoco.MjModel, data: mujoco.MjData, actuator: ActuatorInput, command: float) -> None:
    """Sets an actuator as if it had long had this command."""
    data.ctrl[actuator.address] = control = command * actuator.scale
    if actuator.servo and m.actuator_actadr[actuator.id] >= 0:
        data.act[m.actuator_actadr[actuator.id]] = control
    if samples := m.actuator_history[actuator.id, 0]:
        mujoco.mj_initCtrlHistory(m, data, actuator.id, None, np.full(samples, control))


def to_xyzw(quaternions: Floats) -> Floats:
    return np.array(quaternions[..., [1, 2, 3, 0]])


def to_wxyz(quaternions: Floats) -> Floats:
    return np.array(quaternions[..., [3, 0, 1, 2]])


def _from_urdf(path: Path) -> mujoco.MjSpec:
    try:
        urdf = ModelFiles(path)
    except InputError:
        mujoco.MjSpec.from_file(str(path))
        raise
    draft = ModelEdits(urdf)
    for visual in urdf.every("visual"):
        draft[visual].remove(visual)
    for mesh in (mesh for shape in urdf.every("collision") for mesh in shape.below("mesh")):
        if found := model_files.locate(mesh.attributes.get("filename", ""), urdf.path.parent):
            draft.set(mesh, filename=str(found))
    if not urdf.root.at("mujoco"):
        options = '<mujoco><compiler strippath="false" fusestatic="false"/></mujoco>'
        draft[urdf.root].append(urdf.root, options)
    spec = mujoco.MjSpec.from_string(draft[urdf.root].edited().decode(errors="replace"))
    spec.modelfiledir = str(urdf.path.parent)
    if not spec.joints:
        _set_free(spec, urdf)
    m = spec.compile()
    for name, joint in joints(m).items():
        stiff = m.dof_M0[m.jnt_dofadr[joint]] * _SERVO_BANDWIDTH**2
        gain = max(stiff, m.jnt_actfrcrange[joint, 1] / _SATURATING_ERROR)
        servo = spec.add_actuator(name=name, target=name, trntype=mujoco.mjtTrn.mjTRN_JOINT)
        servo.set_to_position(kp=gain, kv=2 * gain / _SERVO_BANDWIDTH)
        # A saturated servo's damping is integrated explicitly, which a light link cannot bear.
        spec.joint(name).armature = max(
            spec.joint(name).armature, (gain - stiff) / _SERVO_BANDWIDTH**2
        )
        spec.option.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST
    if not free_bodies(m):
        for geom in spec.geoms:  # links overlap at their joints, and Gazebo lets them too
            geom.contype, geom.conaffinity = 1, 0
    spec.compile()
    return spec


def _set_free(spec: mujoco.MjSpec, urdf: ModelFiles) -> None:
    """A URDF without a moving joint is an object, which rests on a floor at z = 0."""
    body = spec.worldbody.first_body()
    if body is None:
        return
    body.add_freejoint()
    spec.worldbody.add_geom(name="floor", type=mujoco.mjtGeom.mjGEOM_PLANE, size=[0, 0, 1])
    for friction in urdf.every("mu1", "lateral_friction"):
        for geom in body.geoms:
            geom.friction[0] = float(friction.attributes.get("value", friction.text))
            geom.priority = 1
    m = spec.compile()
    data = mujoco.MjData(m)
    mujoco.mj_forward(m, data)
    body.pos[2] -= min(data.contact.dist, default=0.0)


# MERGED Which element of an MJCF's files each part of the compiled model came from.


class Elements:
    """Each is by id. MuJoCo numbers bodies depth first, and what they hold in the file's order."""

    def __init__(self, files: ModelFiles, spec: mujoco.MjSpec, model: mujoco.MjModel) -> None:
        self.files, self.spec, self.model = files, spec, model
        worlds = list(files.children(files.root, "worldbody"))
        nodes = [body for world in worlds for body in self._bodies_in(world)]
        # Bodies that the compiler has fused into their parents leave only names to go by.
        in_order = len(nodes) == model.nbody - 1
        named = {node.name: node for node in nodes if node.name}
        self.bodies: dict[int, Node] = {}
        self.geoms = self._within(worlds, 0, model.body_geomnum[0], "geom")
        self.joints: dict[int, Node] = {}
        for body in map(model.body, range(1, model.nbody)):
            if node := named.get(body.name) or (in_order and nodes[body.id - 1]):
                self.bodies[body.id] = node
                self.geoms |= self._within([node], body.geomadr[0], body.geomnum[0], "geom")
                self.joints |= self._within(
                    [node], body.jntadr[0], body.jntnum[0], "joint", "freejoint"
                )
        sections = list(files.children(files.root, "actuator"))
        self.actuators = dict(enumerate(one for part in sections for one in self._all_in(part)))

    def _bodies_in(self, parent: Node) -> Iterator[Node]:
        for body in self.files.children(parent, "body"):
            yield body
            yield from self._bodies_in(body)

    def _all_in(self, section: Node) -> Iterator[Node]:
        for child in section.children:
            if child in self.files.included:
                yield from self._all_in(self.files.documents[self.files.included[child]].root)
            else:
                yield child

    def _within(self, bodies: list[Node], first: int, count: int, *tags: str) -> dict[int, Node]:
        nodes = [node for body in bodies for node in self.files.children(body, *tags)]
        if len(nodes) != count:  # the compiler discarded visual geoms
            names = {self.model.geom(first + k).name: first + k for k in range(count)}
            return {names[node.name]: node for node in nodes if node.name and node.name in names}
        return dict(enumerate(nodes, int(first)))
