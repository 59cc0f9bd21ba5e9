"""Finds a differential drive in a compiled model, and writes its wheels' radius and track."""

import math
from collections.abc import Collection, Iterator
from dataclasses import replace

import mujoco
import numpy as np

from simreal_ros.common.arrays import Floats
from simreal_ros.common.errors import InputError
from simreal_ros.engines.differential_drive import DifferentialDrive, Wheel, WheelGeometry
from simreal_ros.engines.model_files import ModelEdits
from simreal_ros.engines.mujoco import mjcf
from simreal_ros.engines.mujoco.drivetrain import Drivetrain
from simreal_ros.engines.mujoco.mjcf import MjcfModel
from simreal_ros.engines.parameters import Parameter, ParameterSet, Values, written

CONTROLLER = "diff_drive_controller"  # a <numeric> with the controller's radius and track
GEOMETRY_KINDS = ("wheel_radius", "track", "radius_ratio")

_GEOM = mujoco.mjtGeom
_SPHERE, _ELLIPSOID = int(_GEOM.mjGEOM_SPHERE), int(_GEOM.mjGEOM_ELLIPSOID)
_ROUND = (_SPHERE, _ELLIPSOID, int(_GEOM.mjGEOM_CAPSULE), int(_GEOM.mjGEOM_CYLINDER))
_PARALLEL = 0.98  # the cosine between two axes
_SETTLING, _MOST_TILT = 1.5, 0.35  # s, and rad
_UNEQUAL = 1.15  # the ratio of two wheels' radii, beyond which one value cannot stand for both
_UP = np.array([0.0, 0.0, 1.0])
_OF_JOINT = ("gain", "gear", "force_limit", "damping", "dry_friction", "armature")


class NoDifferentialDrive(InputError):
    """A base has wheels, but is of another kind. The message is a clause that says why."""


def is_wheel(m: mujoco.MjModel, joint: int) -> bool:
    """Whether a hinge turns without limit, and ends in a shape that is centred on its axis."""
    return bool(m.jnt_type[joint] == mjcf.HINGE and not m.jnt_limited[joint] and _tyres(m, joint))


def wheeled_bases(m: mujoco.MjModel) -> list[str]:
    """The free bodies that carry two wheels or more."""
    roots = [m.body_rootid[m.jnt_bodyid[j]] for j in mjcf.joints(m).values() if is_wheel(m, j)]
    return [name for name, body in mjcf.free_bodies(m).items() if roots.count(body) > 1]


class Chassis:
    """The wheels that drive a free base, as the model places them.

    Attributes:
        drive: Its kinematics.
        tyres: By joint, the largest shape of each wheel that an actuator or a coupling drives.
        radii: Their radii, likewise.
        offsets: How far each is to the left of the middle, in metres.
        left: That direction, in the world's frame.
        placed: The model's first state.

    Raises:
        NoDifferentialDrive: It is steered, has mecanum wheels, or the like.
    """

    def __init__(self, m: mujoco.MjModel, base: str) -> None:
        self._m, self._root, self._drivetrain = m, mjcf.free_bodies(m)[base], Drivetrain(m)
        self._names = {joint: name for name, joint in mjcf.joints(m).items()}
        self.placed = data = mujoco.MjData(m)
        mujoco.mj_kinematics(m, data)
        joints = self._driven_wheels()
        self.tyres = {j: max(_tyres(m, j), key=lambda g: m.geom_rbound[g]) for j in joints}
        self.radii = {joint: self._radius(joint) for joint in joints}
        forward = np.cross(data.xaxis[joints[0]], _UP)
        own_axes = forward @ data.xmat[self._root].reshape(3, 3)
        forward *= np.sign(own_axes[np.abs(own_axes).argmax()]) / np.linalg.norm(forward)
        self.left = np.cross(_UP, forward)
        centres = data.geom_xpos[list(self.tyres.values())]
        across, radius = centres @ self.left, float(np.mean(list(self.radii.values())))
        across -= (across.max() + across.min()) / 2
        self.offsets = dict(zip(joints, across.tolist(), strict=True))
        wheels = {
            self._names[j]: Wheel(int(np.sign(at)), int(np.sign(data.xaxis[j] @ self.left)))
            for j, at in self.offsets.items()
            if j in self._drivetrain.driving
        }
        if np.abs(across).min() < radius / 10 or len({one.side for one in wheels.values()}) < 2:
            raise NoDifferentialDrive("its driven wheels are not to its left and its right")
        if max(self.radii.values()) > _UNEQUAL * min(self.radii.values()):
            raise NoDifferentialDrive("its driven wheels are of different sizes")
        geometry = WheelGeometry(radius, float(2 * np.abs(across).mean()))
        heading, skids = math.atan2(forward[1], forward[0]), np.ptp(centres @ forward) > radius
        controller = _stated_controller(m) or geometry
        self.drive = DifferentialDrive(base, wheels, heading, geometry, controller, bool(skids))

    def at_rest(self, qpos: Floats) -> Floats:
        """The ``qpos`` in which it comes to stand on the floor, from this one.

        Raises:
            NoDifferentialDrive: It does not stand on its wheels.
        """
        m, data = self._m, mujoco.MjData(self._m)
        data.qpos[:] = qpos
        with mjcf.silenced():
            mujoco.mj_step(m, data, round(_SETTLING / m.opt.timestep))
        bodies = m.body_weldid[m.geom_bodyid[data.contact.geom]]
        touching = {int(one) for one in bodies[(bodies == 0).any(axis=1)].max(axis=1, initial=0)}
        touching = {one for one in touching if m.body_rootid[one] == self._root}
        wheels = {int(m.jnt_bodyid[joint]) for joint in self.tyres}
        if len(touching & wheels) < 2:
            raise NoDifferentialDrive("the model has no floor that its driven wheels rest on")
        now, first = (one.xmat[self._root].reshape(3, 3)[2] for one in (data, self.placed))
        if now @ first < math.cos(_MOST_TILT) or not (self.drive.skids or touching - wheels):
            raise NoDifferentialDrive("it must balance on its wheels")
        return np.array(data.qpos)

    def _driven_wheels(self) -> list[int]:
        m, axes, drivetrain = self._m, self.placed.xaxis, self._drivetrain
        own = [j for j in self._names if m.body_rootid[m.jnt_bodyid[j]] == self._root]
        driven = {j for j in own if not drivetrain.groups[j].isdisjoint(drivetrain.driving)}
        level = {j for j in own if m.jnt_type[j] == mjcf.HINGE and abs(axes[j, 2]) < 0.5}
        rolling = [j for j in own if is_wheel(m, j)]
        for wheel in rolling:
            for joint in (j for j in self._above(wheel) if {j, wheel} & driven):
                name = self._names[joint]
                if joint in level and joint in driven and wheel not in driven:
                    if not m.jnt_limited[joint]:
                        raise NoDifferentialDrive(f"'{name}' is a mecanum or an omni wheel")
                elif wheel in level and m.jnt_type[joint] == mjcf.HINGE and joint not in level:
                    raise NoDifferentialDrive(f"it is steered by '{name}'")
                elif wheel in level and joint in driven:
                    raise NoDifferentialDrive(f"'{name}' moves a wheel, as a leg does")
        if len(wheels := [j for j in rolling if j in driven and j in level]) < 2:
            raise NoDifferentialDrive("fewer than two of its wheels have an actuator")
        paired = np.isin(m.geom_bodyid[[m.pair_geom1, m.pair_geom2]], m.jnt_bodyid[wheels])
        frictions = m.pair_friction[paired.any(axis=0)]
        parallel = np.abs(axes[wheels] @ axes[wheels[0]]).min() > _PARALLEL
        if not (parallel and np.allclose(frictions[:, 0], frictions[:, 1], rtol=0.5)):
            raise NoDifferentialDrive("it has mecanum or omni wheels")
        return wheels

    def _above(self, joint: int) -> Iterator[int]:
        """The hinges and slides between a joint and the base."""
        m, dof = self._m, self._m.jnt_dofadr[joint]
        while (dof := m.dof_parentid[dof]) >= 0:
            if (other := int(m.dof_jntid[dof])) in self._names:
                yield other

    def _radius(self, joint: int) -> float:
        m, geom = self._m, self.tyres[joint]
        if m.geom_type[geom] not in _ROUND:
            raise NoDifferentialDrive(
                f"'{self._names[joint]}' touches the floor with a mesh or a box, which has no "
                "radius (give it a cylinder or a sphere)"
            )
        return float(
            m.geom_size[geom].max() if m.geom_type[geom] == _ELLIPSOID else m.geom_size[geom, 0]
        )


class WheelGeometrySet(ParameterSet):
    """The wheels' radius, their track, and the left ones' radius over the right ones'.

    Only a base's recorded pose shows them. A model that is given compiled has none of them.
    """

    def __init__(self, model: MjcfModel, base: str) -> None:
        m, self._base = model.compiled, base
        try:
            chassis = Chassis(m, base)
        except NoDifferentialDrive:
            return
        bodies = {joint: int(m.jnt_bodyid[joint]) for joint in chassis.tyres}
        if model.outlined or not set(bodies.values()) <= model.body_nodes.keys():
            return
        self._geometry, self._shapes, self._places = chassis.drive.geometry, [], []
        for joint, body in bodies.items():
            node, offset = model.body_nodes[body], chassis.offsets[joint]
            stated = np.array(node.attributes.get("pos", "0 0 0").split(), float)
            if not np.allclose(stated, m.body_pos[body]):  # it is in a <frame>
                return
            outward = (
                offset * chassis.left @ chassis.placed.xmat[m.body_parentid[body]].reshape(3, 3)
            )
            self._places.append((node, stated, outward.round(9)))
            for geom in _centred(m, joint, np.flatnonzero(m.body_weldid[m.geom_bodyid] == body)):
                if m.geom_type[geom] in _ROUND and geom in model.geom_nodes:
                    count = {_SPHERE: 1, _ELLIPSOID: 3}.get(int(m.geom_type[geom]), 2)
                    size = m.geom_size[geom, :count].copy()
                    self._shapes.append((model.geom_nodes[geom], size, np.sign(offset)))
        starts = (*self._geometry, 1.0)
        owner = next(iter(chassis.drive.wheels))
        self.parameters = [
            replace(Parameter.around(owner, kind, start), name=f"wheels.{name}").within(
                start / reach, start * reach
            )
            for name, kind, start, reach in zip(
                ("radius", "track", "radius_ratio"),
                GEOMETRY_KINDS,
                starts,
                (2, 3, 1.1),
                strict=True,
            )
        ]

    def affects(self, recorded: Collection[str]) -> bool:
        return self._base in recorded and super().affects(recorded)

    def write(self, edits: ModelEdits, values: Values) -> None:
        changed = self.changed(values)
        if changed.keys() & {"radius", "radius_ratio"}:
            factor = changed.get("radius", self._geometry.radius) / self._geometry.radius
            for node, size, side in self._shapes:
                scaled = size * factor * changed.get("radius_ratio", 1.0) ** (side / 2)
                if len(size) == 2:  # a cylinder keeps its width
                    scaled[1] = size[1]
                edits.set(node, size=written(*scaled))
        if "track" in changed:
            growth = changed["track"] / self._geometry.track - 1
            for node, stated, outward in self._places:
                edits.set(node, pos=written(*stated + growth * outward))


def for_driving(offered: list[Parameter], drive: DifferentialDrive) -> list[Parameter]:
    """The parameters of a base that drives. Its masses set the scale of every force, and stay.

    The floor's become a wheel's: a rolling contact, unlike a loose body's, is smooth.
    """
    wheel, found = next(iter(drive.wheels)), []
    for one in offered:
        if one.group.startswith("feet"):
            found.append(
                replace(one, owner=wheel, by_default=drive.skids and one.kind == "friction")
            )
        elif one.kind not in ("tilt", "gravcomp"):
            usual = one.owner != drive.base and one.kind in (*GEOMETRY_KINDS, *_OF_JOINT)
            found.append(
                replace(one, by_default=one.by_default and (usual or one.kind == "velocity_gain"))
            )
    return found


def state_controller(edits: ModelEdits, geometry: WheelGeometry) -> None:
    """Writes into a model the radius and the track with which its twists became wheel speeds."""
    if all(one.name != CONTROLLER for one in edits.files.every("numeric")):
        root, numeric = edits.files.root, f'name="{CONTROLLER}" data="{written(*geometry)}"'
        edits[root].append(root, f"  <custom><numeric {numeric}/></custom>\n")


def _stated_controller(m: mujoco.MjModel) -> WheelGeometry | None:
    if mujoco.mj_name2id(m, mujoco.mjtObj.mjOBJ_NUMERIC, CONTROLLER) < 0:
        return None
    if len(stated := m.numeric(CONTROLLER).data) != 2 or not (stated > 0).all():
        raise InputError(f"the <numeric> '{CONTROLLER}' must hold a radius and a track, in metres")
    return WheelGeometry(*map(float, stated))


def _tyres(m: mujoco.MjModel, joint: int) -> list[int]:
    return _centred(m, joint, mjcf.colliding(m, m.jnt_bodyid[joint]))


def _centred(m: mujoco.MjModel, joint: int, geoms: Collection[int]) -> list[int]:
    """Those of some geoms, on a joint's body or welded to it, whose centres are on its axis."""
    found = []
    for geom in geoms:
        centre, body = m.geom_pos[geom].copy(), m.geom_bodyid[geom]
        while body != m.jnt_bodyid[joint]:
            mujoco.mju_rotVecQuat(centre, centre.copy(), m.body_quat[body])
            centre, body = centre + m.body_pos[body], m.body_parentid[body]
        aside = np.cross(centre - m.jnt_pos[joint], m.jnt_axis[joint])
        if np.linalg.norm(aside) < 0.1 * m.geom_rbound[geom]:
            found.append(int(geom))
    return found
