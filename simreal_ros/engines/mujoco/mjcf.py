"""Opens a user's MJCF or URDF in MuJoCo, and relates the compiled model to the files' elements.

``MjcfModel`` is how identification, export and ``run --model`` all open one.
"""

import math
import threading
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

import mujoco
import numpy as np

from simreal_ros.common.arrays import Flags, Floats, Indices
from simreal_ros.common.errors import InputError
from simreal_ros.common.text import read_bytes
from simreal_ros.engines import model_files
from simreal_ros.engines.model_files import ModelEdits, ModelFiles
from simreal_ros.engines.mujoco import from_urdf
from simreal_ros.engines.xml_edits import XmlNode

FREE, SLIDE, HINGE = (
    int(getattr(mujoco.mjtJoint, f"mjJNT_{kind}")) for kind in ("FREE", "SLIDE", "HINGE")
)
ORIENTATIONS = ("quat", "euler", "axisangle", "xyaxes", "zaxis")
GENERATORS = ("attach", "replicate", "composite", "flexcomp")
_MOST_GENERATED = 10_000  # elements


class MjcfModel:
    """A user's model as its files state it, and as MuJoCo compiles it.

    Each is worked out when first asked for, so the files can be edited without MuJoCo loading them.
    Whatever needs MuJoCo raises ``InputError`` with its reason, if it refuses the model.

    Attributes:
        path: An MJCF, or a URDF, which gets the floor or the servos that the format cannot hold.
        notes: What the user should know about how it was loaded.
        from_urdf: Whether ``files``, which were given to stand in for ``path``, are a URDF's MJCF.
        outlined: Whether they only outline ``compiled``, to which no element can be added.
    """

    def __init__(self, path: Path, files: ModelFiles | None = None) -> None:
        self.path, self._given, self.notes = path, files, list[str]()
        self.from_urdf = self.outlined = False
        self.scratch = uuid.uuid4().hex  # the name of the scratch folder for its edited copies

    @cached_property
    def files(self) -> ModelFiles:
        """The parsed files."""
        return self._given or ModelFiles(self.path)

    @property
    def urdf(self) -> ModelFiles:
        """The parsed file of a URDF. A malformed one gets MuJoCo's own message, if it has one."""
        try:
            return self.files
        except InputError:
            with loading(self.path):
                mujoco.MjSpec.from_file(str(self.path))
            raise

    @cached_property
    def spec(self) -> mujoco.MjSpec:
        """MuJoCo's editable description, which has been compiled once."""
        with loading(self.path):
            if self._given:
                spec = _parsed(self._given.documents[self._given.path].content, self._given.path)
            elif model_files.format_of(self.path) == model_files.URDF:
                spec = from_urdf.to_spec(self.urdf, None, self.notes)
            else:
                self._check_size()
                spec = read_spec(self.path)
            model_files.check_step(spec.option.timestep, self.path)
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

    def _check_size(self) -> None:
        try:
            files = self.files
        except InputError:
            return  # MuJoCo says better what is wrong with it
        count = _generated(files, files.root) - sum(1 for _ in files.every())
        if count > _MOST_GENERATED:
            raise InputError(
                f"{self.path} generates about {count:.3g} elements, and the limit is "
                f"{_MOST_GENERATED:,}: lower the counts of its <replicate> or other generators"
            )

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
    return _parsed(read_bytes(path, model_files.MAX_BYTES), path)


def free_bodies(m: mujoco.MjModel) -> dict[str, int]:
    """The ids of the bodies with a free joint, by name. One without a name is ``body<id>``."""
    ids = m.jnt_bodyid[m.jnt_type == FREE].tolist()
    return {m.body(body).name or f"body{body}": body for body in ids}


def joints(m: mujoco.MjModel) -> dict[str, int]:
    """The ids of the hinges and slides, by name. One without a name is ``joint<id>``."""
    ids = np.flatnonzero(np.isin(m.jnt_type, (SLIDE, HINGE))).tolist()
    return {m.joint(joint).name or f"joint{joint}": joint for joint in ids}


def link_name(m: mujoco.MjModel, body: int) -> str:
    """A body's name. One without goes by its last hinge or slide, or else as ``body<id>``."""
    own = [name for name, joint in joints(m).items() if m.jnt_bodyid[joint] == body]
    return str(m.body(body).name or (own[-1] if own else f"body{body}"))


def can_collide(m: mujoco.MjModel) -> Flags:
    """Which geoms can collide, by their masks or in a pair."""
    able = (m.geom_contype | m.geom_conaffinity) != 0
    able[m.pair_geom1] = able[m.pair_geom2] = True
    return np.asarray(able)


def colliding(m: mujoco.MjModel, body: int) -> Indices:
    """The ids of the geoms that move with a body and can collide. Body 0 is the world."""
    return np.flatnonzero(can_collide(m) & (m.body_weldid[m.geom_bodyid] == body))


def to_xyzw(quaternions: Floats) -> Floats:
    """Quaternions from MuJoCo's order to this package's."""
    return np.array(quaternions[..., [1, 2, 3, 0]])


def to_wxyz(quaternions: Floats) -> Floats:
    """Quaternions from this package's order to MuJoCo's."""
    return np.array(quaternions[..., [3, 0, 1, 2]])


def _parsed(content: bytes, path: Path) -> mujoco.MjSpec:
    spec = mujoco.MjSpec.from_string(content.decode(errors="replace"))
    spec.modelfiledir = str(path.absolute().parent)
    return spec


def _generated(files: ModelFiles, node: XmlNode, within: frozenset[Path] = frozenset()) -> float:
    """How many elements an element of an MJCF amounts to, once its generators have run."""
    if (file := files.included.get(node)) and file not in within:
        return _generated(files, files.documents[file].root, within | {file})
    counts = node.attributes.get("count", "").split() if node.tag in GENERATORS else []
    copies = math.prod(float(one) for one in counts if one.lstrip("+").isdecimal())
    return copies * (1 + sum(_generated(files, child, within) for child in node.children))
