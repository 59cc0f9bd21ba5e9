"""Reads a robot's structure from a compiled model: its rigid-body tree, its limbs and its feet."""

import itertools
from collections.abc import Collection, Iterator

import mujoco
import numpy as np

from simreal_ros.common.arrays import Floats
from simreal_ros.engines.mujoco import mjcf
from simreal_ros.engines.mujoco.drivetrain import Drivetrain
from simreal_ros.engines.rigid_body import (
    Inertial,
    LinearDrive,
    RigidBodyTree,
    Spheres,
    TreeJoint,
    TreeLink,
)

_GEOM, _SENSOR = mujoco.mjtGeom, mujoco.mjtSensor
_MASSLESS = Inertial(0.0, np.zeros(3), np.zeros((3, 3)))
_DIRECTIONS = np.array([one for one in itertools.product((-1, 0, 1), repeat=3) if any(one)])
_ALIKE = 0.1  # the fraction by which the masses that like joints move may differ


def rigid_body_tree(
    m: mujoco.MjModel, logged: Collection[str], qpos: Floats, free: bool
) -> RigidBodyTree | None:
    """The robot that has the ``logged`` joints, with its other joints locked as in ``qpos``.

    None if they are of several robots.
    """
    names = {joint: name for name, joint in mjcf.joints(m).items() if name in logged}
    if len(roots := set(m.body_rootid[m.jnt_bodyid[list(names)]].tolist())) != 1:
        return None
    (root,), data, drivetrain = roots, mujoco.MjData(m), Drivetrain(m)
    data.qpos[:], moving = qpos, m.jnt_qposadr[list(names)]
    data.qpos[moving] = m.qpos0[moving]
    mujoco.mj_kinematics(m, data)
    links = [TreeLink("", 0, np.zeros(3), data.xmat[root].reshape(3, 3).copy(), _MASSLESS)]
    origins, rotations, places = [data.xpos[root]], [links[0].rotation], {0: 0}

    def add(name: str, parent: int, origin: Floats, body: int, joint: TreeJoint | None) -> int:
        rotation, inward = data.xmat[body].reshape(3, 3), rotations[parent].T
        placed = inward @ (origin - origins[parent]), inward @ rotation
        links.append(TreeLink(name, parent, *placed, _MASSLESS, joint))
        origins.append(origin)
        rotations.append(rotation)
        return len(links) - 1

    for body in np.flatnonzero(m.body_rootid == root).tolist():
        place = places[m.body_parentid[body]]
        for joint in (joint for joint in names if m.jnt_bodyid[joint] == body):
            own = _joint(m, drivetrain, joint, names[joint])
            place = add("", place, data.xanchor[joint], body, own)
        shared = place != places[m.body_parentid[body]] or body == root
        if not (shared and np.allclose(origins[place], data.xpos[body])):
            place = add("", place, data.xpos[body], body, None)
        links[place] = links[place]._replace(
            name=mjcf.link_name(m, body), inertial=inertial(m, body)
        )
        places[body] = place
    spheres = [
        (places[m.geom_bodyid[geom]], centre, radius)
        for geom in (floor_geoms(m, root, floorless=True) if free else ())
        for centre, radius in spheres_of(m, geom)
    ]
    surface = Spheres(*(np.array([one[k] for one in spheres]) for k in range(3)))
    imu = _imu(m, data, root) if free else (np.zeros(3), np.eye(3))
    return RigidBodyTree(links, free, surface, imu)


def inertial(m: mujoco.MjModel, body: int) -> Inertial:
    """A body's own mass and inertia, without what is welded to it."""
    axes = _matrix(m.body_iquat[body])
    inertia = axes @ np.diag(m.body_inertia[body]) @ axes.T
    return Inertial(float(m.body_mass[body]), m.body_ipos[body].copy(), inertia)


def floor_geoms(m: mujoco.MjModel, root: int, floorless: bool = False) -> list[int]:
    """The geoms of a robot that can touch a fixed geom, or with ``floorless`` any that is added."""
    fixed, own = mjcf.colliding(m, 0), m.body_rootid[m.geom_bodyid] == root
    if floorless and not len(fixed):
        return np.flatnonzero(own & (m.geom_contype | m.geom_conaffinity != 0)).tolist()
    able = (m.geom_contype & np.bitwise_or.reduce(m.geom_conaffinity[fixed], initial=0)) != 0
    able |= (m.geom_conaffinity & np.bitwise_or.reduce(m.geom_contype[fixed], initial=0)) != 0
    for one, other in ((m.pair_geom1, m.pair_geom2), (m.pair_geom2, m.pair_geom1)):
        able[one[np.isin(other, fixed)]] = True
    return np.flatnonzero(able & own).tolist()


def foot_geoms(m: mujoco.MjModel, base: int) -> list[int]:
    """Those of a robot's ``floor_geoms`` that are on its last links."""
    return [
        geom
        for geom in floor_geoms(m, base)
        if m.body_weldid[body := m.geom_bodyid[geom]] != base and is_last_link(m, body)
    ]


def is_last_link(m: mujoco.MjModel, body: int) -> bool:
    """Whether no joint hangs from a body, or from what it is welded to."""
    return m.body_weldid[body] not in m.body_weldid[m.body_parentid[m.jnt_bodyid]]


def like_joints(m: mujoco.MjModel) -> dict[int, int]:
    """For each joint that has its like in another limb, the first joint of that kind.

    Like joints are as far from the body at which their limbs branch, and move about the same mass.
    """
    depths, sizes, found = np.zeros(m.nbody, int), m.body_jntnum.copy(), dict[int, int]()
    for body in range(1, m.nbody):
        depths[body] = depths[m.body_parentid[body]] + m.body_jntnum[body]
    for body in range(m.nbody - 1, 0, -1):
        sizes[m.body_parentid[body]] += sizes[body]

    def place(joint: int) -> tuple[int, ...]:
        body = m.jnt_bodyid[joint]
        within = joint - m.body_jntadr[body]
        return m.body_rootid[body], m.jnt_type[joint], depths[body], sizes[body], within

    for first, joint in itertools.combinations(mjcf.joints(m).values(), 2):
        masses = m.body_subtreemass[m.jnt_bodyid[[first, joint]]]
        alike = place(first) == place(joint) and np.ptp(masses) <= _ALIKE * masses.max()
        if alike and joint not in found:
            found[joint] = found.setdefault(first, first)
    return found


def _joint(m: mujoco.MjModel, drivetrain: Drivetrain, joint: int, name: str) -> TreeJoint:
    address = m.jnt_qposadr[joint]
    return TreeJoint(
        name,
        m.jnt_axis[joint].copy(),
        bool(m.jnt_type[joint] == mjcf.SLIDE),
        float(m.qpos0[address]),
        float(m.jnt_stiffness[joint]),
        float(m.qpos_spring[address]),
        _drive(m, drivetrain, joint),
    )


def _drive(m: mujoco.MjModel, drivetrain: Drivetrain, joint: int) -> LinearDrive | None:
    acting = [one for one in drivetrain.actuators if joint in one.moments]
    if len(drivetrain.groups[joint]) > 1 or len(acting) > 1 or any(a.integrates for a in acting):
        return None
    if not acting:
        return LinearDrive()
    (own,) = acting
    actuator, gear = m.actuator(own.id), own.moments[joint]
    gain, limits = float(actuator.gainprm.flat[0]) * gear, [np.inf]
    if actuator.forcelimited.flat[0]:
        limits.append(np.abs(actuator.forcerange * gear).max())
    if actuator.ctrllimited.flat[0] and not actuator.biasprm.any():
        limits.append(np.abs(actuator.ctrlrange * gain).max())
    if m.jnt_actfrclimited[joint]:
        limits.append(np.abs(m.jnt_actfrcrange[joint]).max())
    kp, kd = -actuator.biasprm.flat[1:3] * gear**2
    return LinearDrive(gain * own.scale, float(kp), float(kd), float(min(limits)))


def spheres_of(m: mujoco.MjModel, geom: int) -> Iterator[tuple[Floats, float]]:
    """Centres in its body's frame, and radii, of spheres whose hull is about the geom's."""
    kind, size, radius = _GEOM(m.geom_type[geom]), m.geom_size[geom], 0.0
    if kind == _GEOM.mjGEOM_SPHERE:
        centres, radius = np.zeros((1, 3)), size[0]
    elif kind == _GEOM.mjGEOM_CAPSULE:
        centres, radius = np.outer([-1, 1], [0, 0, size[1]]), size[0]
    elif kind == _GEOM.mjGEOM_CYLINDER:
        turns = np.arange(16) * np.pi / 4
        centres = np.c_[np.cos(turns), np.sin(turns), np.repeat([-1, 1], 8)] * size[[0, 0, 1]]
    elif kind == _GEOM.mjGEOM_ELLIPSOID:
        centres = _DIRECTIONS / np.linalg.norm(_DIRECTIONS, axis=1, keepdims=True) * size
    elif kind == _GEOM.mjGEOM_MESH:
        mesh = m.geom_dataid[geom]
        vertices = m.mesh_vert[m.mesh_vertadr[mesh] :][: m.mesh_vertnum[mesh]]
        centres = vertices[np.unique((vertices @ _DIRECTIONS.T).argmax(axis=0))]
    else:
        centres = _DIRECTIONS[_DIRECTIONS.all(axis=1)] * size
    for centre in centres @ _matrix(m.geom_quat[geom]).T + m.geom_pos[geom]:
        yield centre, float(radius)


def _imu(m: mujoco.MjModel, data: mujoco.MjData, root: int) -> tuple[Floats, Floats] | None:
    """The site of a gyro or an accelerometer, or else one named for an IMU, or else the base.

    None if a joint separates it from the base.
    """
    inertial_kinds = [int(_SENSOR.mjSENS_GYRO), int(_SENSOR.mjSENS_ACCELEROMETER)]
    sites = m.sensor_objid[np.isin(m.sensor_type, inertial_kinds)].tolist()
    sites += [site for site in range(m.nsite) if "imu" in m.site(site).name.lower()]
    sites = [site for site in sites if m.body_rootid[m.site_bodyid[site]] == root]
    if not sites:
        return np.zeros(3), np.eye(3)
    site = next((site for site in sites if m.body_weldid[m.site_bodyid[site]] == root), None)
    if site is None:
        return None
    inward = data.xmat[root].reshape(3, 3).T
    place = data.site_xpos[site] - data.xpos[root]
    return inward @ place, inward @ data.site_xmat[site].reshape(3, 3)


def _matrix(quaternion: Floats) -> Floats:
    found = np.empty(9)
    mujoco.mju_quat2Mat(found, quaternion)
    return found.reshape(3, 3)
