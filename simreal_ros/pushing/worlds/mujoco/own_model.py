"""The MuJoCo backend in a model of the user's own. The rig lends what it lacks: an arm or a box."""

import math
from collections import deque
from pathlib import Path

import mujoco
import numpy as np
from scipy.spatial.transform import Rotation

from simreal_ros.common.arrays import Floats
from simreal_ros.common.errors import InputError, SimrealError
from simreal_ros.engines import model_files
from simreal_ros.engines.mujoco import mjcf
from simreal_ros.engines.mujoco.drivetrain import Drivetrain
from simreal_ros.engines.mujoco.mjcf import MjcfModel
from simreal_ros.pushing.rig import Rig
from simreal_ros.pushing.task import PlanarPose, yaw_of
from simreal_ros.pushing.worlds import own_model
from simreal_ros.pushing.worlds.mujoco import model
from simreal_ros.pushing.worlds.scene import DrawnScene, SceneState, View
from simreal_ros.pushing.worlds.world import World
from simreal_ros.robot.trajectory import Trajectory

_LENT = "simreal/"  # before the name of each part that the rig lends
_SETTLE = 0.15  # s after a motion, on top of three lags
_FALL = 1.0  # s in which the box comes to lie
_AT_REST = 2e-3  # m/s
_BANDWIDTH = 0.5  # rad per step, of a lent arm's drives


class MujocoModelScene(DrawnScene):
    """The task in a user's MJCF or URDF, whose arm needs a position actuator on each joint."""

    def __init__(self, rig: Rig, world: World, home: Floats, view: View) -> None:
        super().__init__(rig, world, home, view)
        path = Path(world.model)
        own = MjcfModel(path)
        with mjcf.loading(path):
            self._lane, box, self._lead = _complete(own, rig, world)
            self._m = m = own.spec.compile()
        self._data, self._delay = mujoco.MjData(m), own.files.delay
        named, servos = mjcf.joints(m), Drivetrain(m).driving
        joints = [named[name if name in named else _LENT + name] for name in rig.chain.names]
        for joint in joints:
            if not (joint in servos and servos[joint].servo and len(servos[joint].moments) == 1):
                name = m.joint(joint).name
                raise InputError(f"{path}: the joint '{name}' needs a position actuator")
        self._servos = [servos[joint] for joint in joints]
        self._addresses, self._dofs = m.jnt_qposadr[joints], m.jnt_dofadr[joints]
        free = m.body_jntadr[mjcf.free_bodies(m)[box]]
        self._pose = self._data.qpos[m.jnt_qposadr[free] :][:7]
        self._twist = self._data.qvel[m.jnt_dofadr[free] :][:6]
        self._upright = Rotation.from_quat(mjcf.to_xyzw(self._pose[3:]))
        self._height = float(self._pose[2])
        self._steps = max(round(1 / world.frame_rate / m.opt.timestep), 1)
        self.frame_period_ns = round(self._steps * m.opt.timestep * 1e9)
        self._controls: deque[Floats] = deque()  # for each step to come
        self.reset(PlanarPose(0.0))

    @staticmethod
    def check(world: World) -> None:
        own_model.check(world)
        if model_files.format_of(Path(world.model)) == model_files.SDF:
            raise InputError(f"{world.model} is an SDF, so it needs the gazebo backend")
        MjcfModel(Path(world.model)).spec.compile()

    def reset(self, box: PlanarPose) -> None:
        m, data = self._m, self._data
        mujoco.mj_resetData(m, data)
        self._controls.clear()
        data.qpos[self._addresses] = self._home
        for servo, goal in zip(self._servos, self._home, strict=True):
            servo.hold(m, data, goal * servo.scale)
        x, y, _, _ = self._lane @ [box.x, box.y, 0, 1]
        rotation = Rotation.from_rotvec([0, 0, box.yaw]) * self._upright
        self._pose[:] = x, y, self._height, *mjcf.to_wxyz(rotation.as_quat())

    def follow(self, motion: Trajectory, rng: np.random.Generator) -> float:
        duration = motion.duration + self._delay + _SETTLE + 3 * self._rig.lag
        times = np.arange(0, duration, self._m.opt.timestep) + self._m.opt.timestep / 2
        goals = motion.sample(np.maximum(times + self._lead - self._delay, 0))[0]
        self._controls = deque(goals * [servo.scale for servo in self._servos])
        return duration

    def step(self) -> SceneState:
        data, addresses = self._data, [servo.address for servo in self._servos]
        for _ in range(self._steps):
            if self._controls:
                data.ctrl[addresses] = self._controls.popleft()
            mujoco.mj_step(self._m, data)
        if data.warning[mujoco.mjtWarning.mjWARN_BADQACC].number:
            raise SimrealError("the model diverged: shorten its time step, or soften its servos")
        x, y, _, _ = np.linalg.solve(self._lane, [*self._pose[:3], 1])
        rotation = Rotation.from_quat(mjcf.to_xyzw(self._pose[3:])) * self._upright.inv()
        self.box = PlanarPose(float(x), float(y), yaw_of(*rotation.as_quat()))
        self.box_lean = 2 * math.asin(min(math.hypot(*rotation.as_quat()[:2]), 1.0))
        rim = math.hypot(*self._twist[3:]) * self._rig.box.size[0] / 2
        moving = math.hypot(*self._twist[:3], rim) > _AT_REST
        positions, velocities = data.qpos[self._addresses], data.qvel[self._dofs]
        return SceneState(positions, velocities, self.box, moving, self.box_lean)


def _complete(own: MjcfModel, rig: Rig, world: World) -> tuple[Floats, str, float]:
    """Add to the model's spec what it lacks: the rig's arm, or its table and box.

    Returns:
        The lane's pose in the model, the box's name, and the seconds by which goals must lead.
    """
    spec, m, path = own.spec, own.compiled, own.path
    free = mjcf.free_bodies(m)
    armed, box = own_model.has_arm(rig, mjcf.joints(m), path), own_model.box_among(free, path)
    if armed and not any(
        len(mjcf.colliding(m, m.joint(name).bodyid[0])) for name in rig.chain.names
    ):
        raise InputError(
            f"no link of the arm in {path} has a geom that collides, so none can strike"
        )
    if box is None:
        if not armed:
            raise InputError(f"{path} has neither a free body nor the joints of the rig's arm")
        pose, bench = np.asarray(np.linalg.inv(rig.base_pose), float), mujoco.MjSpec()
        model.add_table_and_box(bench, rig, world)
        bench.body(model.BOX).pos = [0, 0, rig.box.size[2] / 2]
        bench.geom(model.TABLE).conaffinity = 0  # it meets the box alone, through their pair
        bench.pairs[0].friction[:2] = world.friction
        spec.option.cone = mujoco.mjtCone.mjCONE_ELLIPTIC
        _attach(spec, bench, pose)
        return pose, _LENT + model.BOX, 0.0
    position, size = _at_rest(own, free[box])
    own_model.check_size(rig, size, path)
    body = spec.bodies[free[box]]
    body.name = box
    body.pos[2] += position[2] - m.qpos0[m.jnt_qposadr[m.body_jntadr[free[box]]] + 2]
    if armed:
        return own_model.beside_arm(rig, position), box, 0.0
    pose, bandwidth = np.eye(4), _BANDWIDTH / m.opt.timestep
    pose[:3, 3] = position - [0, 0, size[2] / 2]
    _attach(spec, _lent_arm(rig, world, bandwidth), pose)
    return pose, box, 2 / bandwidth


def _at_rest(own: MjcfModel, body: int) -> tuple[Floats, Floats]:
    """Where a body comes to rest, and its size along the world's axes."""
    m, data = own.compiled, own.after(_FALL)
    geoms = mjcf.colliding(m, body)
    if not len(geoms) or abs(data.body(body).cvel[5]) > 0.1:
        raise InputError(f"the box of {own.path} falls: it needs a geom, and a floor under it")
    rotations = data.geom_xmat[geoms].reshape(-1, 3, 3)
    middles = data.geom_xpos[geoms] + (rotations @ m.geom_aabb[geoms, :3, None])[..., 0]
    halves = (np.abs(rotations) @ m.geom_aabb[geoms, 3:, None])[..., 0]
    return data.xpos[body].copy(), (middles + halves).max(axis=0) - (middles - halves).min(axis=0)


def _lent_arm(rig: Rig, world: World, bandwidth: float) -> mujoco.MjSpec:
    """The rig's arm, with stiff drives of this bandwidth in rad/s.

    Their damping is the joints' own, which every integrator but RK4 can bear.
    """
    arm = mujoco.MjSpec.from_string(model.arm_urdf(rig, world))
    arm.compiler.fusestatic = False
    for geom in arm.geoms:  # the blow is the arm's own, however soft the box is on its floor
        geom.contype, geom.conaffinity, geom.friction[0] = 1, 0, world.tip_friction
        geom.priority, geom.solref = 100, [1 / bandwidth, 1]
    m = arm.copy().compile()
    for name in rig.chain.names:
        joint = arm.joint(name)
        joint.armature = rotor = 10 * m.joint(name).M0[0]  # so that the blow hardly slows it
        inertia = m.joint(name).M0[0] + rotor
        joint.actfrclimited, joint.parent.gravcomp = mujoco.mjtLimited.mjLIMITED_FALSE, 1
        drive = arm.add_actuator(target=name, trntype=mujoco.mjtTrn.mjTRN_JOINT)
        drive.set_to_position(kp=inertia * bandwidth**2)
        damping = np.array(joint.damping)
        damping.flat[0] = 2 * inertia * bandwidth
        joint.damping = damping
    return arm


def _attach(spec: mujoco.MjSpec, part: mujoco.MjSpec, pose: Floats) -> None:
    """Add a part to a model at a 4×4 pose."""
    rotation = mjcf.to_wxyz(Rotation.from_matrix(pose[:3, :3]).as_quat())
    spec.attach(part, prefix=_LENT, frame=spec.worldbody.add_frame(pos=pose[:3, 3], quat=rotation))
