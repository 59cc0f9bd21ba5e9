"""The simulated arms that take a real one's place while a motion is recorded.

They alone read the model of the simulated world, whose values a fit is then to find.
"""

import math
from collections import deque
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, Protocol
from xml.etree import ElementTree
from xml.etree.ElementTree import SubElement

import mujoco
import numpy as np

from simreal_ros.common import paths
from simreal_ros.common.arrays import Floats
from simreal_ros.common.errors import InputError
from simreal_ros.drivers.emulator import physics
from simreal_ros.drivers.emulator.bench import ServoBench
from simreal_ros.engines import model_files
from simreal_ros.engines.model_files import ModelFiles
from simreal_ros.engines.mujoco import from_urdf, mjcf
from simreal_ros.engines.mujoco.drivetrain import Drivetrain
from simreal_ros.engines.mujoco.simulator import MujocoSimulator
from simreal_ros.robot import urdf
from simreal_ros.robot.config import RobotConfig
from simreal_ros.robot.trajectory import Trajectory

# Seconds between two cycles of the controller, or the next multiple of a model's step. Coarser
# steps in the commands would jolt a stiff servo by more than its joint's friction.
_PERIOD = 0.002
_VOLTS = 12.0
_GRAVITY = 9.81  # m/s²
_PAYLOAD = "simreal_payload"
# The ranges of an alteration: the payload as a fraction of the moving links' mass, and each joint's
# dry friction, and its damping at 1 rad/s, as fractions of the greatest load that it may bear.
_PAYLOADS, _FRICTIONS, _DAMPINGS = (0.03, 0.08), (0.01, 0.04), (0.02, 0.08)


class ArmState(NamedTuple):
    """The joints' positions, velocities and, if the engine gives them, efforts."""

    positions: Floats
    velocities: Floats
    efforts: Floats


class SimulatedArm(Protocol):
    """An arm of position servos in a physics engine, which takes a command every ``period`` s."""

    period: float

    def step(self, commands: Floats) -> ArmState:
        """Lets a period pass. Returns the state at its start, with the mean efforts during it."""

    def close(self) -> None:
        """Ends the engine."""


class MujocoArm:
    """The joints ``names`` of a URDF or an MJCF, as ``identify`` runs it, at rest at ``start``."""

    def __init__(self, path: Path, names: Sequence[str], start: Floats) -> None:
        with mjcf.silenced():
            self._m = m = MujocoSimulator(path).compiled({}, visuals=False)
        self._data, drivetrain, ids = mujoco.MjData(m), Drivetrain(m), mjcf.joints(m)
        for name in names:
            if name not in ids:
                raise InputError(f"{path} has no joint '{name}'")
        self._joints = [ids[name] for name in names]
        self._drivetrain, led = drivetrain, drivetrain.positions(self._by_joint(start))
        self._servos = [a for a in drivetrain.actuators if a.servo and led.keys() & a.moments]
        for name, joint in zip(names, self._joints, strict=True):
            if all(drivetrain.groups[joint].isdisjoint(one.moments) for one in self._servos):
                raise InputError(
                    f"'{name}' has no position servo in {path}, and a trajectory controller sends "
                    "positions. Give it a <position> actuator"
                )
        self._addresses, self._dofs = m.jnt_qposadr[self._joints], m.jnt_dofadr[self._joints]
        self._steps = math.ceil(_PERIOD / m.opt.timestep - 1e-9)
        self.period = self._steps * m.opt.timestep
        self._data.qpos[m.jnt_qposadr[list(led)]] = list(led.values())
        for servo in self._servos:
            servo.hold(m, self._data, float(servo.control(led)))

    def step(self, commands: Floats) -> ArmState:
        m, data = self._m, self._data
        led = self._drivetrain.positions(self._by_joint(commands))
        for servo in self._servos:
            data.ctrl[servo.address] = servo.control(led)
        positions, velocities, efforts = data.qpos[self._addresses], data.qvel[self._dofs], []
        for _ in range(self._steps):
            before, implicit = data.qvel.copy(), np.empty(m.nv)
            mujoco.mj_step(m, data)
            # A servo's damping acts on the velocity after the step, which its force leaves out.
            mujoco.mj_mulM(m, data, implicit, (data.qvel - before) / m.opt.timestep - data.qacc)
            efforts.append((data.qfrc_actuator + implicit)[self._dofs])
        if data.warning[mujoco.mjtWarning.mjWARN_BADQACC].number:
            raise InputError("the simulation has diverged: give the model a shorter time step")
        return ArmState(positions, velocities, sum(efforts) / self._steps)

    def close(self) -> None:
        pass

    def _by_joint(self, values: Floats) -> dict[int, Floats]:
        return dict(zip(self._joints, values, strict=True))


class SimulatedController:
    """Follows trajectories on a simulated arm, as ros2_control's trajectory controller does.

    The commands get the delay, and the encoders the offsets, that the model's ``files`` ask for.

    Attributes:
        commands: The positions that it sent in the last cycle.
    """

    def __init__(self, arm: SimulatedArm, files: ModelFiles, robot: RobotConfig) -> None:
        self.arm, self._names, self.commands = arm, robot.chain.names, robot.home
        self._offsets = np.array([files.offsets.get(name, 0.0) for name in self._names])
        self._on_the_way = deque([self.commands] * round(files.delay / arm.period))
        self._planned: deque[Floats] = deque()
        self._state = ArmState(self.commands, 0 * self.commands, np.empty(0))

    def follow(
        self, names: Sequence[str], times: Floats, positions: Floats, velocities: Floats | None
    ) -> None:
        """Goes from the measured state through these points: in straight lines, or else cubics."""
        if tuple(names) != self._names or not len(times) or times[0] <= 0:
            raise InputError("a trajectory must name the controller's joints, and begin after 0")
        here, rates, _ = self._state
        times, positions = np.r_[0.0, times], np.vstack([here, positions])
        cycles = self.arm.period * np.arange(1, times[-1] / self.arm.period + 2)
        if velocities is None:
            rows = np.column_stack([np.interp(cycles, times, one) for one in positions.T])
        else:
            spline = Trajectory(self._names, times, positions, np.vstack([rates, velocities]))
            rows = spline.sample(cycles)[0]
        self._planned = deque(rows)

    def cycle(self) -> ArmState:
        """Sends the next commands, and returns the state that was measured just before."""
        self.commands = self._planned.popleft() if self._planned else self.commands
        self._on_the_way.append(self.commands)
        true = self.arm.step(self._on_the_way.popleft() + self._offsets)
        self._state = true._replace(positions=true.positions - self._offsets)
        return self._state


def emulated_bench(robot: RobotConfig, world: Path) -> ServoBench:
    """Emulated servos that move the URDF ``world``, which has fallen limp onto the table."""
    if model_files.format_of(world) != model_files.URDF:
        raise InputError(f"the emulator puts its own servos into a URDF, and {world} is none")
    names, motor = robot.chain.names, physics.motor_of(robot, robot.hardware.supply or _VOLTS)
    with mjcf.loading(world), mjcf.silenced():
        spec = from_urdf.to_spec(ModelFiles(world), {}, [])
        from_urdf.remove_visuals(spec)
        table = spec.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_PLANE, size=[0, 0, 1])
        table.pos, table.contype, table.solref = robot.table.origin, 0, physics.FIRM
        for name in names:
            if not (joint := spec.joint(name)):
                raise InputError(f"{world} has no joint '{name}'")
            physics.add_drive(spec, joint, motor, backlash=0.0)
        m = spec.compile()
    own = m.dof_damping[[m.joint(name).dofadr[0] for name in names]]
    arm = physics.ArmPhysics(m, names, motor._replace(viscous=motor.viscous + own))
    zeros = np.array([robot.hardware.zeros.get(name, 0.0) for name in names])
    rest = robot.home if robot.rest is None else robot.rest
    volts = robot.hardware.supply or _VOLTS
    return ServoBench(robot, arm, zeros, volts, dict(zip(names, rest.tolist(), strict=True)))


def altered(robot: RobotConfig, seed: int, rubs: bool) -> str:
    """The robot's URDF with a payload at its tip and, if it ``rubs``, more friction in each joint.

    Its meshes are named by their full paths, so that it may be saved anywhere.
    """
    rng, described = np.random.default_rng(seed), urdf.parse(robot.urdf)
    for mesh in described.iter("mesh"):
        if "://" not in (name := mesh.get("filename", "")):
            mesh.set("filename", str(paths.resolve(name, robot.meshes)))
    weight = sum(body.mass for body in robot.links.bodies)
    mass, reach = weight * rng.uniform(*_PAYLOADS), np.linalg.norm(robot.chain.position(robot.home))
    urdf.attach(described, robot.arm.tip, _PAYLOAD, np.zeros(3), 0.0)
    inertial = SubElement(described.findall(f"link[@name='{_PAYLOAD}']")[0], "inertial")
    SubElement(inertial, "mass", value=f"{mass:.4g}")
    moments = dict.fromkeys(("ixx", "iyy", "izz"), f"{0.4 * mass * (0.04 * reach) ** 2:.4g}")
    SubElement(inertial, "inertia", moments, ixy="0", ixz="0", iyz="0")
    elements = {joint.get("name"): joint for joint in described.findall("joint")}
    for joint in robot.chain.leading if rubs else ():
        load = min(joint.max_effort, weight * _GRAVITY * (1.0 if joint.slides else reach))
        element = elements[joint.name]
        if element.find("dynamics") is None:
            SubElement(element, "dynamics")
        for key, fractions in (("friction", _FRICTIONS), ("damping", _DAMPINGS)):
            value = urdf.numbers(element, "dynamics", key, "0", 1)[0] + load * rng.uniform(
                *fractions
            )
            element.findall("dynamics")[0].set(key, f"{value:.4g}")
    return ElementTree.tostring(described, encoding="unicode")
