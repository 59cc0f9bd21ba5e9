"""Opens a user's MJCF or URDF in MuJoCo, and relates the compiled model to the files' elements.

``MjcfModel`` is how identification, export and ``run --model`` all open one.
"""

import threading
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import mujoco
import numpy as np

from simreal_ros.common.arrays import Floats, Indices
from simreal_ros.common.errors import InputError
from simreal_ros.common.text import read_bytes
from simreal_ros.data.recording import Interface
from simreal_ros.engines import model_files
from simreal_ros.engines.model_files import ModelEdits, ModelFiles
from simreal_ros.engines.xml_edits import XmlNode

FREE, SLIDE, HINGE = (
    int(getattr(mujoco.mjtJoint, f"mjJNT_{kind}")) for kind in ("FREE", "SLIDE", "HINGE")
)
_GENERATORS = ("attach", "replicate", "composite", "flexcomp")
_SERVO_BANDWIDTH = 60.0  # rad/s, of the servos that a URDF is given
_SATURATING_ERROR = 0.1  # rad or m, at which such a servo reaches the joint's effort limit


class MjcfModel:
    """A user's model as its files state it, and as MuJoCo compiles it.

    Each is worked out when first asked for, so the files can be edited without MuJoCo loading them.
    Whatever needs MuJoCo raises ``InputError`` with its reason, if it refuses the model.

    Args:
        path: An MJCF, or a URDF, which gets the floor or the servos that the format cannot hold.
        flatten: Whether ``files`` must state every element. For a URDF, or an MJCF that generates
            elements, they are then MuJoCo's own MJCF of the model, and ``notes`` says so.
    """

    def __init__(self, path: Path, flatten: bool = False) -> None:
        self.path, self.notes = path, list[str]()
        self.scratch = uuid.uuid4().hex  # the name of the scratch folder for its edited copies
        if flatten:
            self._flatten()

    @cached_property
    def files(self) -> ModelFiles:
        """The parsed files."""
        return ModelFiles(self.path)

    @cached_property
    def spec(self) -> mujoco.MjSpec:
        """MuJoCo's editable description, which has been compiled once."""
        with loading(self.path):
            if model_files.format_of(self.path) == model_files.URDF:
                return _from_urdf(self.path)
            spec = read_spec(self.path)
            spec.compile()
            return spec

    @cached_property
    def compiled(self) -> mujoco.MjModel:
        """The compiled model. It does not follow later changes to ``spec``."""
        return self.spec.compile()

    @cached_property
    def tree(self) -> dict[XmlNode, str]:
        """The files' bodies and geoms, depth first, each with how a message speaks of it."""
        worlds = self.files.children(self.files.root, "worldbody")
        return dict(one for world in worlds for one in self._described(world, "the world"))

    @cached_property
    def geom_nodes(self) -> dict[int, XmlNode]:
        """The element of each compiled geom, by id. A generated geom has none.

        The compiler discards, moves and adds geoms, so they are matched by name. Those without one
        are given one in a copy, which compiles to the same ids.
        """
        m, edits, nodes = self.compiled, ModelEdits(self.files), dict[str, XmlNode]()
        for index, node in enumerate(one for one in self.tree if one.tag == "geom"):
            nodes[node.name or f"simreal_{index}"] = node
            if not node.name:
                edits.set(node, name=f"simreal_{index}")
        if not all(node.name for node in nodes.values()):
            copy = edits.copy_into(model_files.scratch_folder(self.scratch))
            with loading(self.path):
                m = read_spec(model_files.lay_out(copy)).compile()
        return {
            geom: nodes[name] for geom in range(m.ngeom) if (name := m.geom(geom).name) in nodes
        }

    @cached_property
    def body_nodes(self) -> dict[int, XmlNode]:
        """The element of each compiled body, by id. MuJoCo numbers bodies depth first."""
        m, nodes = self.compiled, [one for one in self.tree if one.tag == "body"]
        # Once the compiler has fused some into their parents, there are only names to go by.
        found = dict(enumerate(nodes, 1)) if len(nodes) == m.nbody - 1 else {}
        named = {node.name: node for node in nodes if node.name}
        return found | {k: named[m.body(k).name] for k in range(m.nbody) if m.body(k).name in named}

    @cached_property
    def joint_nodes(self) -> dict[int, XmlNode]:
        """The element of each joint of ``body_nodes``, by id."""
        return {
            joint: node
            for body, parent in self.body_nodes.items()
            for joint, node in enumerate(
                self.files.children(parent, "joint", "freejoint"),
                int(self.compiled.body_jntadr[body]),
            )
        }

    @cached_property
    def actuator_nodes(self) -> list[XmlNode]:
        """The element of each actuator, in the order of their ids."""
        sections = self.files.children(self.files.root, "actuator")
        return [node for section in sections for node in self._expanded(section)]

    def after(self, seconds: float) -> mujoco.MjData:
        """The model's state when it has been left to itself for so long."""
        m, data = self.compiled, mujoco.MjData(self.compiled)
        with loading(self.path):
            mujoco.mj_step(m, data, round(seconds / m.opt.timestep))
        return data

    def _flatten(self) -> None:
        spec = self.spec  # first, so that a malformed file gets MuJoCo's own message
        if self.files.root.tag == model_files.URDF:
            self.notes.append(
                "a URDF cannot hold MuJoCo's contacts or servos, so it runs as MuJoCo's own MJCF "
                "of it, with a position servo on each joint, or else free on a floor at z = 0"
            )
        elif any(self.files.every(*_GENERATORS)):
            self.notes.append(
                f"{self.path.name} generates some of its elements, so it runs as MuJoCo saves it"
            )
        else:
            return
        with loading(self.files.path):
            self.files = self.files.saved_as(self.path.with_suffix(".xml"), spec.to_xml().encode())

    def _described(self, parent: XmlNode, owner: str) -> Iterator[tuple[XmlNode, str]]:
        for index, geom in enumerate(self.files.children(parent, "geom"), 1):
            yield geom, f"the geom '{geom.name}'" if geom.name else f"geom {index} of {owner}"
        for index, body in enumerate(self.files.children(parent, "body"), 1):
            label = f"'{body.name}'" if body.name else f"body {index} of {owner}"
            yield body, label
            yield from self._described(body, label)

    def _expanded(self, section: XmlNode) -> Iterator[XmlNode]:
        """An element's children, with each include replaced by what it includes."""
        for child in section.children:
            if child in self.files.included:
                yield from self._expanded(self.files.documents[self.files.included[child]].root)
            else:
                yield child


class ActuatorInput(NamedTuple):
    """How to command an actuator: a command times ``scale`` goes to ``ctrl[address]``.

    Positions and velocities are commanded in the joint's own units.
    """

    id: int
    address: int
    interface: Interface
    scale: float

    @property
    def servo(self) -> bool:
        """Whether it takes positions."""
        return self.interface is Interface.POSITION


class _MutedWarnings:
    """Calling it gives a context in which MuJoCo neither prints warnings nor logs them to a file.

    MuJoCo has one handler for all threads, so it is put back when the last of them leaves.
    """

    def __init__(self) -> None:
        self._lock, self._users, self._usual = threading.Lock(), 0, None

    @contextmanager
    def __call__(self) -> Iterator[None]:
        with self._lock:
            if not self._users:
                self._usual = mujoco.get_mju_user_warning()
                mujoco.set_mju_user_warning(lambda message: None)
            self._users += 1
        try:
            yield
        finally:
            with self._lock:
                self._users -= 1
                if not self._users:
                    mujoco.set_mju_user_warning(self._usual)


silenced = _MutedWarnings()


@contextmanager
def loading(path: Path) -> Iterator[None]:
    """Turn MuJoCo's errors into an ``InputError`` that names the model."""
    try:
        yield
    except InputError:
        raise
    except (ValueError, mujoco.FatalError) as error:
        raise InputError(f"MuJoCo cannot load {path}: {' '.join(str(error).split())}") from error


def read_spec(path: Path) -> mujoco.MjSpec:
    """Parse an MJCF, whatever its name ends in, without compiling it."""
    if path.suffix == ".xml":
        return mujoco.MjSpec.from_file(str(path.absolute()))
    spec = mujoco.MjSpec.from_string(
        read_bytes(path, model_files.MAX_BYTES).decode(errors="replace")
    )
    spec.modelfiledir = str(path.absolute().parent)
    return spec


def free_bodies(m: mujoco.MjModel) -> dict[str, int]:
    """The ids of the bodies with a free joint, by name. One without a name is ``body<id>``."""
    ids = m.jnt_bodyid[m.jnt_type == FREE].tolist()
    return {m.body(body).name or f"body{body}": body for body in ids}


def joints(m: mujoco.MjModel) -> dict[str, int]:
    """The ids of the hinges and slides, by name. One without a name is ``joint<id>``."""
    ids = np.flatnonzero(np.isin(m.jnt_type, (SLIDE, HINGE))).tolist()
    return {m.joint(joint).name or f"joint{joint}": joint for joint in ids}


def actuators(m: mujoco.MjModel) -> dict[int, ActuatorInput]:
    """Each driven joint's actuator, by the joint's id. Of several, a servo is preferred."""
    if not m.nu:
        return {}
    data, found = mujoco.MjData(m), dict[int, ActuatorInput]()
    for index in np.flatnonzero(m.actuator_trntype == int(mujoco.mjtTrn.mjTRN_JOINT)).tolist():
        data.ctrl[:] = 0
        data.actuator(index).ctrl[0] = 1
        gain, (stiffness, damping) = m.actuator_gainprm[index, 0], -m.actuator_biasprm[index, 1:3]
        interface, scale = Interface.EFFORT, 1.0
        if m.actuator_biastype[index] == int(mujoco.mjtBias.mjBIAS_AFFINE) and gain > 0:
            integrates = m.actuator_dyntype[index] == int(mujoco.mjtDyn.mjDYN_INTEGRATOR)
            gear = m.actuator(index).gear.flat[0]
            if stiffness > 0:
                interface = Interface.VELOCITY if integrates else Interface.POSITION
                scale = gear * stiffness / gain
            elif damping > 0 and not integrates:
                interface, scale = Interface.VELOCITY, gear * damping / gain
        actuator = ActuatorInput(index, int(data.ctrl.argmax()), interface, float(scale))
        if (joint := int(m.actuator_trnid[index, 0])) not in found or actuator.servo:
            found[joint] = actuator
    return found


def colliding(m: mujoco.MjModel, body: int) -> Indices:
    """The ids of the geoms that move with a body and can collide. Body 0 is the world."""
    able = (m.geom_contype | m.geom_conaffinity) != 0
    able[m.pair_geom1] = able[m.pair_geom2] = True
    return np.flatnonzero(able & (m.body_weldid[m.geom_bodyid] == body))


def hold(m: mujoco.MjModel, data: mujoco.MjData, actuator: ActuatorInput, command: float) -> None:
    """Set an actuator's control, state and history as if it had long had this command."""
    data.ctrl[actuator.address] = control = command * actuator.scale
    if actuator.servo and m.actuator_actadr[actuator.id] >= 0:
        data.act[m.actuator_actadr[actuator.id]] = control
    if samples := m.actuator_history[actuator.id, 0]:
        mujoco.mj_initCtrlHistory(m, data, actuator.id, None, np.full(samples, control))


def to_xyzw(quaternions: Floats) -> Floats:
    """Quaternions from MuJoCo's order to this package's."""
    return np.array(quaternions[..., [1, 2, 3, 0]])


def to_wxyz(quaternions: Floats) -> Floats:
    """Quaternions from this package's order to MuJoCo's."""
    return np.array(quaternions[..., [3, 0, 1, 2]])


def _from_urdf(path: Path) -> mujoco.MjSpec:
    """A URDF without its visuals, with a position servo on each joint."""
    try:
        urdf = ModelFiles(path)
    except InputError:
        mujoco.MjSpec.from_file(str(path))  # which raises with MuJoCo's own message, if it agrees
        raise
    edits = ModelEdits(urdf)
    for visual in urdf.every("visual"):
        edits[visual].remove(visual)
    for mesh in (mesh for shape in urdf.every("collision") for mesh in shape.below("mesh")):
        if found := model_files.locate(mesh.attributes.get("filename", ""), urdf.path.parent):
            edits.set(mesh, filename=str(found))
    if not urdf.root.at("mujoco"):
        options = '<mujoco><compiler strippath="false" fusestatic="false"/></mujoco>'
        edits[urdf.root].append(urdf.root, options)
    spec = mujoco.MjSpec.from_string(edits[urdf.root].edited().decode(errors="replace"))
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
    """Make a URDF without a moving joint a free body, resting on a floor at z = 0."""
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
