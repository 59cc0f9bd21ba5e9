"""Builds MuJoCo's model of a rig in a world. The world frame is the lane's, as it was laid out."""

import math
from xml.etree import ElementTree

import mujoco
import numpy as np

from simreal_ros.common.arrays import Floats
from simreal_ros.common.errors import InputError
from simreal_ros.drivers.emulator.motors import MotorModel
from simreal_ros.drivers.emulator.physics import FIRM, add_drive
from simreal_ros.pushing.rig import Rig
from simreal_ros.pushing.worlds import workbench
from simreal_ros.pushing.worlds.world import World

TABLE, BOX = "simreal/table", "simreal/box"

# rad/s, of the spring between the arm and the box: a blow lasts about 3 ms.
_BLOW_FREQUENCY = 1000.0
# A time constant in seconds, and a damping. If friction is as stiff as the table, a box hops.
_SLIDING = (0.02, 1.0)
# Without servos, each joint is a drive of this bandwidth in rad/s, limited by the URDF's effort.
_DRIVE_BANDWIDTH = 150.0


def build(rig: Rig, world: World, motor: MotorModel | None) -> mujoco.MjModel:
    """Compile the rig's arm, a table and the box.

    There is an actuator for each joint of the chain, in its order. With a ``motor``, an actuator's
    state is the servo's profile, and its control is that profile's speed.
    """
    try:
        spec = mujoco.MjSpec.from_string(arm_urdf(rig, world))
        # Identified inertias, such as the Panda's, may break the triangle inequality.
        spec.compiler.balanceinertia = True
        # The default cone is a pyramid: a slide at 45° to the axes would be 41% too long.
        spec.option.cone = mujoco.mjtCone.mjCONE_ELLIPTIC
        spec.option.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST
        spec.option.gravity = workbench.gravity(world)
        for geom in spec.geoms:  # the arm meets the table and the box, but not itself
            geom.contype, geom.conaffinity, geom.friction[0] = 1, 0, world.tip_friction
        add_table_and_box(spec, rig, world)
        for name in rig.chain.names:
            add_drive(spec, spec.joint(name), motor, world.backlash)
        model = spec.compile()
    except ValueError as error:
        raise InputError(f"MuJoCo cannot load the arm: {' '.join(str(error).split())}") from error
    if not any(model.body_weldid[model.geom_bodyid[model.geom_contype == 1]]):
        raise InputError("no moving link of the URDF has a <collision>, so none can strike the box")
    if motor is None:
        inertia = _inertia_at_contact(model, rig)
        model.actuator_gainprm[:, 0] = inertia * _DRIVE_BANDWIDTH**2
        model.actuator_biasprm[:, 1] = -inertia * _DRIVE_BANDWIDTH**2
        model.actuator_biasprm[:, 2] = -inertia * 2 * _DRIVE_BANDWIDTH
    return model


def drive_lead() -> float:
    """Seconds by which a drive's goal must lead, for its joint to be on time."""
    return 2 / _DRIVE_BANDWIDTH


def arm_urdf(rig: Rig, world: World) -> str:
    """The rig's URDF as MuJoCo needs it: anchored in the lane's frame, and without visuals."""
    robot = workbench.anchored_arm(rig, world)
    for link in robot.findall("link"):
        for collision in link.findall("collision"):
            collision.attrib.pop("name", None)  # MuJoCo wants them unique across links
    for extension in robot.findall("mujoco"):
        robot.remove(extension)
    ElementTree.SubElement(
        ElementTree.SubElement(robot, "mujoco"),
        "compiler",
        {"discardvisual": "true", "strippath": "false", "inertiafromgeom": "false"},
    )
    return ElementTree.tostring(robot, encoding="unicode")


def add_table_and_box(spec: mujoco.MjSpec, rig: Rig, world: World) -> None:
    """Add a level table and a free box, with an explicit pair for their contact."""
    touched = {"contype": 0, "conaffinity": 1, "priority": 1}
    spec.worldbody.add_geom(
        name=TABLE,
        type=mujoco.mjtGeom.mjGEOM_PLANE,
        size=[0, 0, 1],
        friction=[world.friction, 0, 0],
        solref=FIRM,
        **touched,
    )
    size, mass = np.array(rig.box.size), rig.box.mass
    box = spec.worldbody.add_body(
        name=BOX,
        explicitinertial=True,
        mass=mass,
        ipos=workbench.centre_of_mass(rig, world),
        inertia=mass * (size @ size - size**2) / 12,
    )
    box.add_freejoint(name=BOX)
    box.add_geom(
        name=BOX,
        type=mujoco.mjtGeom.mjGEOM_BOX,
        size=size / 2,
        friction=[world.tip_friction, 0, 0],
        solref=[-(_BLOW_FREQUENCY**2), -2 * _BLOW_FREQUENCY * _damping_ratio(world.restitution)],
        **touched,
    )
    spec.add_pair(geomname1=TABLE, geomname2=BOX, solref=FIRM, solreffriction=_SLIDING)


def _inertia_at_contact(model: mujoco.MjModel, rig: Rig) -> Floats:
    """The inertia that each joint moves in the striking pose.

    That at zero would not do: an upright arm has far less about its base.
    """
    data, given = mujoco.MjData(model), rig.arm.contact_pose | rig.arm.hold
    for name, position in given.items():
        data.joint(name).qpos = position
    mujoco.mj_forward(model, data)
    dofs, matrix = model.jnt_dofadr[model.actuator_trnid[:, 0]], np.zeros((model.nv, model.nv))
    for row, unit in zip(matrix, np.eye(model.nv), strict=True):
        mujoco.mj_mulM(model, data, row, unit)
    return np.asarray(matrix[dofs, dofs])


def _damping_ratio(restitution: float) -> float:
    """The damping ratio that gives this restitution, in a contact that can push but not pull."""
    ratios = np.linspace(0.01, 2.0, 200) + 1e-3
    roots = np.emath.sqrt(1 - ratios**2)
    losses = np.abs(2 * ratios * np.emath.arccos(ratios) / roots)
    return float(np.interp(-math.log(max(restitution, 1e-3)), losses, ratios))
