"""How gravity loads a robot in an MJCF: the tilt of its base, and gravity compensation."""

from collections.abc import Collection

import mujoco
import numpy as np

from simreal_ros.engines import parameters
from simreal_ros.engines.model_files import ModelEdits
from simreal_ros.engines.mujoco import mjcf
from simreal_ros.engines.mujoco.drivetrain import Drivetrain
from simreal_ros.engines.mujoco.mjcf import MjcfModel
from simreal_ros.engines.parameters import ParameterSet, Values, written

_STEEP = 0.5  # rad, beyond which a base cannot be standing on the floor


class _RobotSet(ParameterSet):
    """Parameters of the whole robot that hangs from a top-level body, and named after that body."""

    def __init__(self, model: MjcfModel, base: int) -> None:
        m = model.compiled
        self._name = m.body(base).name or f"body{base}"
        self._joints = {
            name: joint
            for name, joint in mjcf.joints(m).items()
            if m.body_rootid[m.jnt_bodyid[joint]] == base
        }

    def affects(self, recorded: Collection[str]) -> bool:
        return not set(self._joints).isdisjoint(recorded)


class GravityCompensationSet(_RobotSet):
    """The ``gravcomp`` of all the links that a driven robot's joints move."""

    def __init__(self, model: MjcfModel, base: int) -> None:
        super().__init__(model, base)
        m, joints = model.compiled, list(self._joints.values())
        moved = np.isin(m.body_weldid, m.jnt_bodyid[joints]) & (m.body_mass > 0)
        links = [body for body in np.flatnonzero(moved).tolist() if body in model.body_nodes]
        self._stated = {model.body_nodes[body]: float(m.body_gravcomp[body]) for body in links}
        if links and not set(joints).isdisjoint(Drivetrain(m).driving):
            start = float(np.average(m.body_gravcomp[links], weights=m.body_mass[links]))
            self.parameters = [parameters.gravity_compensation(self._name, start)]

    def write(self, edits: ModelEdits, values: Values) -> None:
        for fraction in self.changed(values).values():
            for node, stated in self._stated.items():
                edits.set(node, gravcomp=written(stated + fraction - self.parameters[0].start))


class MountingSet(_RobotSet):
    """The tilt of a fixed base about its own origin, which is written as that body's orientation.

    A base on a wall or a ceiling is also raised until the robot cannot reach the floor.
    """

    def __init__(self, model: MjcfModel, base: int) -> None:
        super().__init__(model, base)
        m, compiler = model.compiled, model.spec.compiler
        if base not in model.body_nodes or base in mjcf.free_bodies(m).values():
            return
        self._node, self._in_world = model.body_nodes[base], mjcf.to_xyzw(m.body_quat[base])
        self._degrees = bool(compiler.degree)
        stated = model.spec.bodies[base]  # whose pose is relative to any <frame> around it
        quaternion = stated.quat
        if stated.alt.type != mujoco.mjtOrientation.mjORIENTATION_QUAT:
            quaternion = model.spec.resolve_orientation(
                self._degrees, compiler.eulerseq, stated.alt
            )
        self._stated, self._position = mjcf.to_xyzw(np.array(quaternion)), np.array(stated.pos)
        self._lift = _lift(m, base)
        self.parameters = parameters.mounting(self._name)

    def write(self, edits: ModelEdits, values: Values) -> None:
        if not (changed := self.changed(values)):
            return
        from scipy.spatial.transform import Rotation  # slow to import

        tilt = Rotation.from_rotvec([changed.get("tilt_x", 0), changed.get("tilt_y", 0), 0])
        in_world = Rotation.from_quat(self._in_world)
        from_world = Rotation.from_quat(self._stated) * in_world.inv()
        rotation = from_world * tilt * in_world
        if "quat" in self._node.attributes or rotation.magnitude() < 1e-9:
            key, numbers = "quat", mjcf.to_wxyz(rotation.as_quat())
        else:  # Euler angles are singular on a wall
            turn = rotation.as_rotvec(self._degrees)
            key, numbers = "axisangle", np.r_[turn / np.linalg.norm(turn), np.linalg.norm(turn)]
        for other in mjcf.ORIENTATIONS:
            if other != key:
                edits[self._node].remove_attribute(self._node, other)
        edits.set(self._node, **{key: written(*numbers.round(9) + 0.0)})
        if self._lift and tilt.magnitude() > _STEEP:
            raised = self._position + from_world.apply([0, 0, self._lift])
            edits.set(self._node, pos=written(*raised.round(9)))


def _lift(m: mujoco.MjModel, base: int) -> float:
    """How far a base must be raised, in metres, for no link to reach a floor in any pose."""
    fixed = mjcf.colliding(m, 0)
    floors = fixed[m.geom_type[fixed] == int(mujoco.mjtGeom.mjGEOM_PLANE)]
    links = np.flatnonzero(m.body_rootid == base).tolist()
    geoms = [geom for link in links for geom in mjcf.colliding(m, link)]
    if not (len(floors) and geoms):
        return 0.0
    distances = np.zeros(m.nbody)
    for link in links[1:]:
        distances[link] = distances[m.body_parentid[link]] + np.linalg.norm(m.body_pos[link])
    reach = distances[m.geom_bodyid] + np.linalg.norm(m.geom_pos, axis=1) + m.geom_rbound
    return max(float(m.geom_pos[floors, 2].max() + reach[geoms].max() - m.body_pos[base, 2]), 0.0)
